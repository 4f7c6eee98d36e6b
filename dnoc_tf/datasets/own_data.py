"""A user's folder of photos with a file of captions."""

import dataclasses
import os
import re
import unicodedata
from collections.abc import Sequence

import gin

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.formats import photos
from dnoc_tf.formats.caption_files import SPLITS, Captioned, read_captions, read_sidecars
from dnoc_tf.formats.detection_files import attach_detections
from dnoc_tf.formats.sample import Sample

_USUAL_NAME = re.compile(
    r"captions\.|metadata\.|flickr8k\.token|results_20130124"
    r"|dataset_(?!infos?\.|dict\.|.*\.(toml|ya?ml)$)"  # Karpathy's, and not other tools' settings.
)
_SPLIT_WORD = re.compile(rf"(?:^|[-._ 0-9])({'|'.join(SPLITS)})(?:$|[-._ 0-9])")
"""Hugging Face's rule for a split's folder: `train`, `train2` and `my_eval`, but not `trains`."""
_REMEDY = "Name one: --gin_param=\"OwnData.captions = 'FILE'\"."


@gin.configurable
@dataclasses.dataclass(frozen=True)
class OwnData(Dataset):
    """Photos anywhere under --data_dir. Files are looked for there, then in the working folder.

    Attributes:
      captions: By default the one `captions.*`, `metadata.*` or `dataset_*.json` in the folder,
        else those in its subfolders, such as `train/`, else a `.txt` for each photo.
      detections: For an experiment without a detector.
      labels: Names the classes of `detections`.
      val_fraction: The share of images kept for validation, if neither the captions nor the
        photos' folders give such a split.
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

        captioned = _read(folder, find(self.captions)) if self.captions else _usual_captions(folder)
        samples = _with_photos([sample for sample, _ in captioned], folder)
        if self.detections:
            samples = attach_detections(
                samples, find(self.detections), self.labels and find(self.labels)
            )
        splits: Splits = {"train": [], "val": []}
        stated = [split for _, split in captioned]
        for sample, split in zip(samples, _splits_of(samples, stated), strict=True):
            splits.setdefault(split or "train", []).append(sample)
        if not splits["val"]:
            draws = [
                int(files.fingerprint([self.seed, s.file_name]), 16) / 16**16
                for s in splits["train"]
            ]
            drawn = list(zip(splits["train"], draws, strict=True))
            there = [draw for sample, draw in drawn if files.exists(sample.path or "")]
            limit = max(self.val_fraction, min(there or draws, default=0))  # At least one image.
            splits["train"] = [sample for sample, draw in drawn if draw > limit]
            splits["val"] = [sample for sample, draw in drawn if draw <= limit]
        return splits


def _split_of(folder: str) -> str | None:
    """The split that the outermost folder of a relative path is named for, if any is."""
    words = () if os.path.isabs(folder) else map(_SPLIT_WORD.search, folder.lower().split("/"))
    return next((SPLITS[word[1]] for word in words if word), None)


def _splits_of(samples: Sequence[Sample], stated: list[str | None]) -> list[str | None]:
    """The captions' splits. If they give none, the folders', unless nothing is left to train on."""
    folders = [os.path.dirname(sample.file_name) for sample in samples]
    by_folder = {folder: _split_of(folder) for folder in folders}
    apart = {folder: split for folder, split in by_folder.items() if split in ("val", "test")}
    if any(stated) or not 0 < len(apart) < len(by_folder):
        return stated
    shown = ", ".join(f"{folder}/ ({split})" for folder, split in list(apart.items())[:4])
    say(f"Kept out of training for their folders' names: {shown}{', ...' * (len(apart) > 4)}")
    return [by_folder[folder] for folder in folders]


def _usual_file(folder: str) -> str | None:
    names = (name for name in files.list_dir(folder) if _USUAL_NAME.match(name.lower()))
    found = [name for name in names if not name.lower().endswith(photos.EXTENSIONS)]
    if len(found) > 1:
        raise DnocError(f"{folder} has several files of captions ({', '.join(found)}). {_REMEDY}")
    return os.path.join(folder, found[0]) if found else None


def _usual_captions(folder: str) -> list[Captioned]:
    if path := _usual_file(folder):
        return read_captions(path)
    # A Hugging Face image folder, with a file of captions in each split or deeper.
    inside = (os.path.split(p.removeprefix(os.path.join(folder, ""))) for p in files.walk(folder))
    homes = {
        home: _split_of(home)
        for home, name in inside
        if name in ("metadata.csv", "metadata.jsonl")
        or (_USUAL_NAME.match(name.lower()) and _split_of(home))
    }
    if not any(homes.values()) and (beside := read_sidecars(folder)):
        return beside
    captioned: list[Captioned] = [
        (sample, split or of_home)
        for home, of_home in homes.items()
        if (path := _usual_file(os.path.join(folder, home)))
        for sample, split in _read(folder, path)
    ]
    if captioned:
        return captioned
    raise DnocError(
        f"{folder} has no captions.* or metadata.* file, and no .txt beside its photos. {_REMEDY}"
    )


def _read(folder: str, path: str) -> list[Captioned]:
    """A file's captions. One in a subfolder names its photos from there."""
    home, root = os.path.dirname(path), os.path.join(folder, "")
    captioned = read_captions(path)
    if not home.startswith(root):
        return captioned
    for place, (sample, split) in enumerate(captioned):
        if files.exists(photo := os.path.join(home, sample.file_name)):
            name = photo.removeprefix(root)
            key = name if sample.image_id == sample.file_name else sample.image_id
            captioned[place] = dataclasses.replace(sample, image_id=key, file_name=name), split
    return captioned


def _with_photos(samples: Sequence[Sample], folder: str) -> list[Sample]:
    """Finds each photo by its path, or else by its name in any subfolder, in any case."""

    def key(path: str) -> str:
        return unicodedata.normalize("NFC", os.path.basename(path)).lower()

    by_name: dict[str, list[str]] = {}
    taken = {os.path.join(folder, sample.file_name) for sample in samples}
    for path in photos.find_photos(folder):
        if path not in taken and path.lower().endswith(photos.DECODED):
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
