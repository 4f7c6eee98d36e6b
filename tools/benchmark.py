#!/usr/bin/env python3
"""Measures speed and memory. Run it on an idle machine.

python tools/benchmark.py [--json=OUT]
python tools/benchmark.py --only=fluent,caption --photos=FOLDER --torch_python=PYTHON
"""

import itertools
import pathlib
import sys
from collections.abc import Callable

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.photos import find_photos

_AGAINST_TORCH = ("fluent", "open", "detr")
_ON_PHOTOS = (*_AGAINST_TORCH, "caption", "caption_memory", "serve", "list", "bfloat16", "beam")
_ONLY = flags.DEFINE_list(
    "only", "train,decode", f"Any of train,decode,memory,rerun,{','.join(_ON_PHOTOS)}."
)
_ROUNDS = flags.DEFINE_integer("rounds", 5, "How many timings a median is taken of.", 1)
_PHOTOS = flags.DEFINE_string("photos", None, f"For {', '.join(_ON_PHOTOS)}: a folder of photos.")
_TORCH = flags.DEFINE_string(
    "torch_python", None, f"For {', '.join(_AGAINST_TORCH)}: a Python with transformers."
)
_OBJECTS = flags.DEFINE_string("objects", None, "For list: a file of names.")
_COUNTS = flags.DEFINE_list("counts", "200,2000", "For caption_memory: how many photos to caption.")
_MODEL = flags.DEFINE_string("model", "fluent", "For caption_memory: a preset or an export.")
_JSON = flags.DEFINE_string("json", None, "Writes the results.")
_PHOTO_COUNT = 16


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    cli.check_outputs([_JSON.value], [])
    photos = list(itertools.islice(find_photos(_PHOTOS.value or ""), _PHOTO_COUNT))
    if len(photos) < 2 and set(_ON_PHOTOS) & set(_ONLY.value):
        raise DnocError("That needs --photos, a folder with two or more photos.")
    if set(_AGAINST_TORCH) & set(_ONLY.value) and not _TORCH.value:
        raise DnocError("That needs --torch_python.")
    if "list" in _ONLY.value and not _OBJECTS.value:
        raise DnocError("That needs --objects.")
    runtime.import_tensorflow()
    from tools.benchmarks import commands, fluent, paper_size, real_photos, rerun

    rounds = _ROUNDS.value
    measures: dict[str, Callable[[], dict[str, float]]] = {
        "train": lambda: paper_size.training(rounds),
        "decode": lambda: paper_size.decoding(rounds),
        "caption": lambda: commands.captioning(photos, rounds),
        "serve": lambda: commands.server(photos, rounds),
        "fluent": lambda: fluent.against_transformers(photos, rounds, _TORCH.value),
        "open": lambda: real_photos.open_captioner(photos, rounds, _TORCH.value),
        "list": lambda: real_photos.long_list(photos, rounds, _OBJECTS.value),
        "bfloat16": lambda: real_photos.bfloat16(photos, rounds),
        "caption_memory": lambda: commands.caption_memory(
            _PHOTOS.value, _COUNTS.value, _MODEL.value
        ),
        "beam": lambda: real_photos.beam_search(photos, rounds),
        "detr": lambda: real_photos.detr(photos, rounds, _TORCH.value),
        "memory": commands.memory,
        "rerun": rerun.rerun,
    }
    if unknown := set(_ONLY.value) - set(measures):
        raise DnocError(f"--only has {unknown.pop()}. It takes any of {','.join(measures)}.")
    results: dict[str, float] = {}
    for name in _ONLY.value:
        results |= (found := measures[name]())
        print("\n".join(f"{key:34}{value:9.2f}" for key, value in found.items()), flush=True)
    if _JSON.value:
        files.write_json(_JSON.value, results)


if __name__ == "__main__":
    sys.path.insert(0, str(pathlib.Path(__file__).parents[1]))  # For `tools`.
    cli.run(main)
