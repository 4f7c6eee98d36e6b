"""A user's folder of photos with a file of captions."""

import dataclasses
import os
import unicodedata
from collections.abc import Sequence

import gin

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.formats import photos
from dnoc_tf.formats.caption_files import read_captions
from dnoc_tf.formats.detection_files import attach_detections
from dnoc_tf.formats.sample import Sample

_USUAL_NAMES = ("captions.", "metadata.", "dataset_", "flickr8k.token", "results_20130124")


@gin.configurable
@dataclasses.dataclass(frozen=True)
class OwnData(Dataset):
    """Photos anywhere under --data_dir. Files are looked for there, then in the working folder.

    Attributes:
      captions: By default the one `captions.*`, `metadata.*` or `dataset_*.json` in the folder.
      detections: For an experiment without a detector.
      labels: Names the classes of `detections`.
      val_fraction: The share of images kept for validation, if the captions give no such split.
      seed: Chooses those images. An image keeps its split when others are added.
    """

    data_dir_holds = "your photos"

    captions: str | None = None
    detections: str | None = None
    labels: str | None = None
    val_fraction: float = 0.1
    seed: int = 0

    def read(self, data_dir: str | None) -> Splits:
        folder = data_dir or ""
        if not 0 < self.val_fraction < 1:
            raise DnocError(
                f"OwnData.val_fraction must be between 0 and 1, not {self.val_fraction}."
            )

        def find(name: str) -> str:
            return inside if files.exists(inside := os.path.join(folder, name)) else name

        captioned = read_captions(find(self.captions or _usual_captions(folder)))
        samples = _with_photos([sample for sample, _ in captioned], folder)
        if self.detections:
            samples = attach_detections(
                samples, find(self.detections), self.labels and find(self.labels)
            )
        splits: Splits = {"train": [], "val": []}
        for sample, (_, split) in zip(samples, captioned, strict=True):
            splits.setdefault(split or "train", []).append(sample)
        if not splits["val"]:
            draws = [
                int(files.fingerprint([self.seed, s.file_name]), 16) / 16**16
                for s in splits["train"]
            ]
            limit = max(self.val_fraction, min(draws, default=0))  # At least one image.
            drawn = list(zip(splits["train"], draws, strict=True))
            splits["train"] = [sample for sample, draw in drawn if draw > limit]
            splits["val"] = [sample for sample, draw in drawn if draw <= limit]
        return splits


def _usual_captions(folder: str) -> str:
    found = [name for name in files.list_dir(folder) if name.lower().startswith(_USUAL_NAMES)]
    if len(found) != 1:
        has = (
            f"several files of captions ({', '.join(found)})"
            if found
            else "no captions.* or metadata.* file"
        )
        raise DnocError(f"{folder} has {has}. Name one: --gin_param=\"OwnData.captions = 'FILE'\".")
    return found[0]


def _with_photos(samples: Sequence[Sample], folder: str) -> list[Sample]:
    """Finds each photo by its path, or else by its name in any subfolder, in any case."""

    def key(path: str) -> str:
        return unicodedata.normalize("NFC", os.path.basename(path)).lower()

    by_name: dict[str, list[str]] = {}
    for path in photos.find_photos(folder):
        for name in {key(path), os.path.splitext(key(path))[0]}:
            by_name.setdefault(name, []).append(path)
    found = []
    for sample in samples:
        path = os.path.join(folder, sample.file_name)
        options = [path] if files.exists(path) else by_name.get(key(path), [path])
        if len(options) > 1:
            raise DnocError(
                f"{sample.file_name} could be {options[0]} or {options[1]}. Give its folder."
            )
        name = options[0].removeprefix(os.path.join(folder, ""))
        found.append(dataclasses.replace(sample, file_name=name, path=options[0]))
    return found
