#!/usr/bin/env python3
"""Measures speed and memory. Run it on an idle machine.

python tools/benchmark.py [--json=OUT]
python tools/benchmark.py --only=caption,beam,detr --photos=FOLDER --torch_python=PYTHON
"""

import itertools
from collections.abc import Callable

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.photos import find_photos

_ONLY = flags.DEFINE_list("only", "train,decode", "Any of train,decode,caption,beam,detr,memory.")
_ROUNDS = flags.DEFINE_integer("rounds", 9, "How many timings a median is taken of.", 1)
_PHOTOS = flags.DEFINE_string("photos", None, "For caption, beam and detr: a folder of photos.")
_TORCH = flags.DEFINE_string("torch_python", None, "For detr: a Python that has transformers.")
_JSON = flags.DEFINE_string("json", None, "Writes the results.")
_PHOTO_COUNT = 16


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    cli.check_outputs([_JSON.value], [])
    photos = list(itertools.islice(find_photos(_PHOTOS.value or ""), _PHOTO_COUNT))
    if len(photos) < 2 and {"caption", "beam", "detr"} & set(_ONLY.value):
        raise DnocError("That needs --photos, a folder with two or more photos.")
    if "detr" in _ONLY.value and not _TORCH.value:
        raise DnocError("detr needs --torch_python.")
    runtime.import_tensorflow()
    from benchmarks import commands, paper_size, real_photos

    rounds = _ROUNDS.value
    measures: dict[str, Callable[[], dict[str, float]]] = {
        "train": lambda: paper_size.training(rounds),
        "decode": lambda: paper_size.decoding(rounds),
        "caption": lambda: commands.captioning(photos, rounds),
        "beam": lambda: real_photos.beam_search(photos, rounds),
        "detr": lambda: real_photos.detr(photos, rounds, _TORCH.value),
        "memory": commands.memory,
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
    cli.run(main)
