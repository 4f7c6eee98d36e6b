"""What the preset `fluent` learns from: images of many kinds, with model-written sentences."""

import csv
import dataclasses
import importlib.resources
import os
import random

import gin

from dnoc_tf.datasets.coco_folder import CocoFolder
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.datasets.drawn_graphics import drawn_graphics
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detection, Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import nouns, word_lists

_COCO = "coco-mini"
_NAMED_BY_KIND = 0.4
"""How often a name stands for the broader noun, as "Rex" does for "dog" and not for "beagle"."""


def written() -> list[dict[str, str]]:
    """A row for each image. In its named sentences, "@" stands for a name of the subject."""
    tables = importlib.resources.files("dnoc_tf").joinpath("datasets/written").iterdir()
    texts = (table.read_text("utf-8") for table in sorted(tables, key=str))
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


def _sample(row: dict[str, str], folder: str, boxes: list[Detection]) -> Sample:
    """Its subject is one of its objects if a detector, the built-in list or a user might say so."""
    image, noun = row["image"], row["subject"].lower()
    captions, descriptions = [row["caption_1"], row["caption_2"]], [row["description"]]
    labels, kind = [box.label for box in boxes], row["kind"].lower()
    if row["named_caption"]:
        if noun not in labels and (
            kind in labels or random.Random(image).random() < _NAMED_BY_KIND
        ):
            noun = kind
        captions.append(row["named_caption"].replace("@", f"{word_lists.NAMING} {noun}"))
        descriptions.append(row["named_description"].replace("@", f"{word_lists.NAMING} {noun}"))
    is_thing = row["named_caption"] or {noun, kind} & nouns.built_in().keys()
    subject = [Detection(noun, WHOLE_PHOTO)] if is_thing and noun not in labels else []
    return Sample(
        image,
        image,
        tuple(captions),
        os.path.join(folder, image),
        detections=Detections.of(subject + boxes),
        descriptions=tuple(descriptions),
    )


@gin.configurable
@dataclasses.dataclass(frozen=True)
class VariedImages(Dataset):
    """The images of the tables in `written/`, and some graphics drawn on the spot.

    Attributes:
      graphics: How many charts, signs, windows and blank images are drawn.
      val_images: Validates on only the first of `coco-mini`'s validation photos, if given.
    """

    data_dir_holds = "the folders that the model card of `fluent` lists"

    graphics: int = 56
    val_images: int | None = dataclasses.field(default=None, compare=False)

    def read(self, data_dir: str | None) -> Splits:
        folder = data_dir or ""
        coco = CocoFolder("instances_{split}.json").read(os.path.join(folder, _COCO))
        boxes = {f"{_COCO}/images/{s.file_name}": s.detections for s in coco["train"]}
        train = [_sample(row, folder, [*(boxes.get(row["image"]) or ())]) for row in written()]
        return {
            "train": train + drawn_graphics(self.graphics),
            "val": coco["val"][: self.val_images],
        }
