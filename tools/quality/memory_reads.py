"""Prints what the fluent writer's memory earns: how often its reads choose the right slot.

python -m tools.quality.memory_reads --data_dir=DATA

The photos are those of `coco-mini`'s validation split with two large boxes of one class. The boxes
get two names, which the writer reads as the same noun. It was taught to name the left one first.
"""

import functools
import os
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import flags

from dnoc_tf import Captioner, Detection
from dnoc_tf.common import arrays, cli, runtime
from dnoc_tf.formats import coco
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.sample import Sample
from dnoc_tf.serving import presets

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of coco-mini/.", required=True)
_MODEL = flags.DEFINE_string("model", "fluent", "A preset, or an export of weights only.")
_PHOTOS = flags.DEFINE_integer("photos", 30, "How many photos to take.", 1)
_LARGE = 0.05


def _pair(sample: Sample) -> list[Detection]:
    """From left to right, under names that tell their class."""
    large = [
        d for d in sample.detections or () if np.prod(np.subtract(d.box[2:], d.box[:2])) > _LARGE
    ]
    if len(large) != 2 or large[0].label != large[1].label or large[0].label == "person":
        return []
    large.sort(key=lambda each: each.box[0] + each.box[2])
    return [Detection(f"{name} {d.label}", d.box) for name, d in zip("AB", large, strict=True)]


def _left_first(model: str, photos: Sequence[str], pairs: Sequence[list[Detection]]) -> int:
    labels = sorted({each.label for pair in pairs for each in pair})
    kinds: Any = [{"label": label, "kind": label[2:]} for label in labels]
    captions = Captioner(model, labels=kinds).caption_batch(photos, pairs)
    return sum(caption.mentions[0].label.startswith("A ") for caption in captions)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.be_lean()
    path = functools.partial(os.path.join, _DATA_DIR.value, "coco-mini")
    boxes = DetectionFile(path("instances_val.json"))
    samples = list(filter(_pair, boxes.attach(coco.read_captions(path("captions_val.json")))))
    photos = [path("images", sample.file_name) for sample in samples[: _PHOTOS.value]]
    pairs = list(map(_pair, samples[: _PHOTOS.value]))
    with tempfile.TemporaryDirectory() as zeroed:
        shutil.copytree(presets.folder_of(_MODEL.value), zeroed, dirs_exist_ok=True)
        weights = arrays.read(stored := os.path.join(zeroed, "weights.npz"))
        arrays.write(stored, {name: w * ("/query/" not in name) for name, w in weights.items()})
        for title, model in (("with its reads", _MODEL.value), ("with them zeroed", zeroed)):
            cli.print_row(title, f"{_left_first(model, photos, pairs)} of {len(photos)} right")


if __name__ == "__main__":
    cli.run(main)
