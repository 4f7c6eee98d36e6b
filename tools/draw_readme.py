#!/usr/bin/env python3
"""Redraws the README's picture from real output, and prints its sentences.

python tools/draw_readme.py --subjects=FOLDER --output=docs/showcase.jpg

FOLDER is DreamBooth's data set (Ruiz et al. 2023, CC BY 4.0), with a subfolder a subject.
"""

import io
import os

from absl import flags

from dnoc_tf import Captioner
from dnoc_tf.common import cli, files
from dnoc_tf.formats.photos import find_photos
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import drawing

_SUBJECTS = flags.DEFINE_string("subjects", None, "DreamBooth's folder.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "The JPEG to write.", required=True)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    cli.check_outputs([_OUTPUT.value], [])

    def photos(subject: str) -> list[str]:
        return list(find_photos(os.path.join(_SUBJECTS.value, subject)))

    shown = [
        ("--examples", Captioner(examples={"Rex": photos("dog6")[:2]}), photos("dog6")[2]),
        ("--objects", Captioner(objects=["beer can", "goblet", "teapot"]), photos("can")[5]),
        ("no option", Captioner(), os.path.join(os.path.dirname(__file__), "../docs/figure5.png")),
    ]
    panels = []
    for how, captioner, path in shown:
        cli.print_row(how, path, (caption := captioner.caption(path)).text)
        panels.append(drawing.annotate(Sample(path, path, path=path), caption, 300, [f"({how})"]))
    drawing.sheet(panels, len(panels)).save(content := io.BytesIO(), "JPEG", quality=85)
    files.write_bytes(_OUTPUT.value, content.getvalue())


if __name__ == "__main__":
    cli.run(main)
