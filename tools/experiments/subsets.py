"""Cuts `coco-mini`, `coco-boxes` and `coco-open`, the data of the docs, from official COCO."""

import dataclasses
import gzip
import io
import json
import os
import random
from collections.abc import Sequence
from typing import Any

from PIL import Image

from dnoc_tf.common import files
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.datasets import held_out_coco
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.formats import photos
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.sample import Sample

_BOXES_SIDE = 1000
_CLASS_IDS = {name: number for number, name in COCO_CLASSES.items()}


@dataclasses.dataclass(frozen=True)
class Subset:
    """A subset's size. `sides` are the longest sides of its photos by split; None for no photos."""

    name: str
    train_images: int
    train_captions: int
    val_images: int
    sides: dict[str, int] | None


MINI = Subset("coco-mini", 6_000, 14_676, 2_012, {"train": 320, "val": 448})
BOXES = Subset("coco-boxes", 36_520, 52_457, 20_252, None)
OPEN = Subset("coco-open", 36_520, 52_457, 2_012, {"train": 320, "val": 448})


def cut(data_dir: str | None, output_dir: str, subsets: Sequence[Subset], seed: int = 0) -> None:
    """Writes each subset into its own folder. A smaller one's images are among a larger one's."""
    parts = held_out_coco.locate(data_dir, ["instances"])
    annotated = (DetectionFile(path) for part, path in parts.items() if "instances" in part)
    boxes = {s.image_id: s.detections for file in annotated for s in file.samples()}
    splits = held_out_coco.HeldOutCoco().read(data_dir)
    for split, samples in (("train", HeldOut().keep(splits["train"])), ("val", splits["val"])):
        shuffled = random.Random(seed).sample(samples, len(samples))
        for subset in subsets:
            chosen = shuffled[: subset.train_images if split == "train" else subset.val_images]
            if split == "train":
                chosen = _with_fewer_captions(chosen, subset.train_captions)
            chosen = [dataclasses.replace(s, detections=boxes[s.image_id]) for s in chosen]
            _write(os.path.join(output_dir, subset.name), split, chosen, subset)


def _with_fewer_captions(samples: Sequence[Sample], total: int) -> list[Sample]:
    """Gives every image one caption, and the first ones all of theirs until `total` is reached."""
    spare, result = total - len(samples), []
    for sample in samples:
        extra = max(0, min(spare, len(sample.captions) - 1))
        result.append(dataclasses.replace(sample, captions=sample.captions[: 1 + extra]))
        spare -= extra
    return result


def _shrink(sample: Sample, path: str, side: int) -> tuple[int, int]:
    if not files.exists(path):
        image = Image.fromarray(photos.read_photo(sample.path or ""))
        image.thumbnail((side, side))
        image.save(content := io.BytesIO(), "JPEG", quality=90)
        files.write_bytes(path, content.getvalue())
    return photos.photo_size(path)


def _write(folder: str, split: str, samples: Sequence[Sample], subset: Subset) -> None:
    images: list[dict[str, Any]] = []
    captions: list[dict[str, Any]] = []
    instances: list[dict[str, Any]] = []
    with progress_bar(f"{subset.name} {split}", len(samples), "image") as bar:
        for sample in sorted(samples, key=lambda s: int(s.image_id)):
            name, key = f"{sample.image_id:012d}.jpg", {"image_id": sample.image_id}
            width = height = _BOXES_SIDE
            if subset.sides:
                width, height = _shrink(
                    sample, os.path.join(folder, "images", name), subset.sides[split]
                )
            images.append(
                {"id": sample.image_id, "file_name": name, "width": width, "height": height}
            )
            captions += [{**key, "caption": caption} for caption in sample.captions]
            for found in sample.detections or ():
                left, top, right, bottom = (
                    v * s for v, s in zip(found.box, (width, height) * 2, strict=True)
                )
                box = [round(value, 1) for value in (left, top, right - left, bottom - top)]
                fields = {"category_id": _CLASS_IDS[found.label], "bbox": box, "iscrowd": 0}
                instances.append({**key, **fields, "area": round(box[2] * box[3], 1)})
            bar.update()
    categories = [{"id": number, "name": name} for number, name in COCO_CLASSES.items()]
    for kind, entries, more in (
        ("captions", captions, {}),
        ("instances", instances, {"categories": categories}),
    ):
        numbered = [{"id": number, **entry} for number, entry in enumerate(entries, 1)]
        info = {"description": "A subset of COCO 2014"}
        content = json.dumps(
            {"info": info, "images": images, "annotations": numbered, **more}
        ).encode()
        path = os.path.join(folder, f"{kind}_{split}.json")
        files.write_bytes(
            *((path, content) if subset.sides else (f"{path}.gz", gzip.compress(content, mtime=0)))
        )
