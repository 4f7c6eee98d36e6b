"""What the preset `fluent` learns from: COCO photos, and images of the kinds that COCO lacks."""

import csv
import dataclasses
import importlib.resources
import os

import gin

from dnoc_tf.datasets.coco_folder import CocoFolder
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.datasets.drawn_graphics import drawn_graphics
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detection, Detections
from dnoc_tf.formats.sample import Sample

_COCO = "coco-mini"
_FEWEST_CAPTIONS = 4
"""Reading a photo costs more than learning its captions, so COCO photos with few are left out."""


def _written() -> list[dict[str, str]]:
    """Model-written sentences, by the path of their image."""
    table = importlib.resources.files("dnoc_tf").joinpath("datasets/written_captions.csv")
    return list(csv.DictReader(table.read_text("utf-8").splitlines()))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class VariedImages(Dataset):
    """`coco-mini`, the images of `written_captions.csv`, and some graphics drawn on the spot.

    Attributes:
      graphics: How many blank images, charts and signs are drawn.
      val_images: Validates on only the first of `coco-mini`'s validation photos, if given.
    """

    data_dir_holds = "coco-mini/, things-more/ and web-more/"

    graphics: int = 72
    val_images: int | None = dataclasses.field(default=None, compare=False)

    def read(self, data_dir: str | None) -> Splits:
        folder, written = data_dir or "", {row["image"]: row for row in _written()}
        coco = CocoFolder("instances_{split}.json").read(os.path.join(folder, _COCO))
        train = []
        for sample in sorted(coco["train"], key=lambda sample: max(sample.size)):
            row = written.pop(f"{_COCO}/images/{sample.file_name}", None)
            if len(sample.captions) >= _FEWEST_CAPTIONS:
                descriptions = (row["description"],) if row else ()
                train.append(dataclasses.replace(sample, descriptions=descriptions))
        for name, row in written.items():
            subject = [Detection(row["subject"], WHOLE_PHOTO)] if row["subject"] else []
            train.append(
                Sample(
                    name,
                    name,
                    tuple(row[f"caption_{number}"] for number in (1, 2, 3)),
                    os.path.join(folder, name),
                    detections=Detections.of(subject),
                    descriptions=(row["description"],),
                )
            )
        train += drawn_graphics(self.graphics)
        return {"train": train, "val": coco["val"][: self.val_images]}
