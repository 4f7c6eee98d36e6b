#!/usr/bin/env python3
"""Cuts coco-mini, coco-open and coco-boxes from official COCO 2014, downloading it if need be.

python tools/cut_subsets.py --output_dir=data [--data_dir=an/existing/coco]

They have the sizes and the layout of the subsets in the docs, but other images.
"""

import os
import pathlib
import sys

from absl import flags

from dnoc_tf.common import cli, files
from dnoc_tf.common.errors import DnocError

_DATA_DIR = flags.DEFINE_string("data_dir", None, "An existing copy of COCO 2014 or 2017.")
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "Gets the three folders.", required=True)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    from tools.experiments import subsets

    wanted = (subsets.MINI, subsets.OPEN, subsets.BOXES)
    folders = [os.path.join(_OUTPUT_DIR.value, subset.name) for subset in wanted]
    if files.exists(os.path.join(folders[-1], "instances_val.json.gz")):  # The last one written.
        raise DnocError(f"{_OUTPUT_DIR.value} already holds the subsets.")
    subsets.cut(_DATA_DIR.value, _OUTPUT_DIR.value, wanted)
    print("\n".join(folders))


if __name__ == "__main__":
    sys.path.insert(0, str(pathlib.Path(__file__).parents[1]))  # For `tools`.
    cli.run(main)
