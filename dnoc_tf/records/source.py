"""A data set with its vision models, and how the two become records."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import gin

from dnoc_tf.common import files, locks
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import progress_bar, say, warn
from dnoc_tf.datasets.caption_nouns import with_caption_noun
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, HeldOut
from dnoc_tf.formats.sample import Sample
from dnoc_tf.records import manifest
from dnoc_tf.records.manifest import Records, Split
from dnoc_tf.records.shards import Shard
from dnoc_tf.vision.interfaces import ImageTextEncoder
from dnoc_tf.vision.vision import Vision

_GIVEN_BOXES = (
    "The boxes came from a file. If they are annotations, they act as a perfect detector."
)
_OPEN = "This model is open: its image-text encoder has read about the held-out objects."
_FOR_ANNOTATED = ("annotated_train", "keep_photoless", "caption_nouns")
_NOTHING = "no captions, or no photos for them"
_BOXES_PER_PHOTO = 16
"""How many more images a shard takes when there are no pixels to process."""


@gin.configurable("Source")
@dataclasses.dataclass(frozen=True)
class RecordSource:
    """All that decides what records hold. Gin calls it `Source`.

    Attributes:
      shard_size: Photos in a shard, and so the most that an interruption can lose.
      annotated_train: Whether the training split's own boxes stand in for the detector's.
      keep_photoless: With that, whether training images that have no photo are kept, and teach
        captions from boxes alone. If not, they are passed over.
      caption_nouns: With that, the share of training images that also get a noun of their captions
        as an object.
      grid_only: With that, whether records keep only the grid, text and objects of a training
        photo, which is all that the fluent writer reads. Photos that have boxes then need no
        other model, which halves the time.
    """

    dataset: Dataset = gin.REQUIRED
    vision: Vision = dataclasses.field(default_factory=Vision)
    held_out: HeldOut = dataclasses.field(default_factory=HeldOut)
    shard_size: int = 256
    annotated_train: bool = False
    keep_photoless: bool = True
    caption_nouns: float = 0.0
    grid_only: bool = False

    def __post_init__(self) -> None:
        if self.shard_size < 1:
            raise DnocError(f"Source.shard_size must be at least 1, not {self.shard_size}.")
        if self.grid_only and not (self.annotated_train and self.vision.grid_encoder):
            raise DnocError("Source.grid_only needs Source.annotated_train and a grid encoder.")

    def description(self) -> dict[str, Any]:
        notices = [self.dataset.notice or (_GIVEN_BOXES if self.vision.detector is None else "")]
        notices += [_OPEN] if isinstance(self.vision.encoder, ImageTextEncoder) else []
        boxes = {name: getattr(self, name) for name in _FOR_ANNOTATED}
        return {
            "dataset": self.dataset.description() | (boxes if self.annotated_train else {}),
            "notice": " ".join(notices).strip(),
            "held_out": list(self.held_out.objects),
            "vision": self.vision.identity(),
        }

    def default_records_dir(self, data_dir: str | None) -> str:
        """A folder in the cache that all experiments on this source and data share."""
        data_dir = data_dir and files.absolute(data_dir)
        name = os.path.basename(data_dir) if data_dir else type(self.dataset).__name__.lower()
        return files.cache_dir(
            "records", f"{name}-{files.fingerprint([data_dir, self.description()])[:8]}"
        )

    def records(self, data_dir: str | None, records_dir: str | None = None) -> Records:
        """Returns up-to-date records. Given records but no data, it takes them as they are."""
        if records_dir is None:
            self.dataset.check(data_dir)
        folder = files.absolute(records_dir or self.default_records_dir(data_dir))
        if records_dir and not data_dir and "splits" in (manifest.read_manifest(folder) or {}):
            self._check_owns(folder)
            records = Records.open(folder)
        else:
            records = self.prepare(data_dir, folder)
        return dataclasses.replace(records, vision_config=self.vision.get_config())

    def prepare(self, data_dir: str | None, records_dir: str) -> Records:
        """Makes the shards that are missing or stale, in this process."""
        plan = self.plan(data_dir, records_dir)
        if unfinished := plan.unfinished():
            with locks.exclusive(records_dir):
                plan.begin(unfinished)
                plan.extract(unfinished)
        return plan.finish()

    def plan(self, data_dir: str | None, records_dir: str) -> "Plan":
        """Reads the annotations and checks all that can be checked before extraction."""
        self.dataset.check(data_dir)
        splits = self._read(data_dir and files.absolute(data_dir))
        self._check_owns(records_dir)
        size = self.shard_size * (1 if self.vision.encoder else _BOXES_PER_PHOTO)
        shards = {
            split: [
                Shard(
                    os.path.join(records_dir, f"{split}-{start // size:05d}.tfrecord"),
                    tuple(samples[start : start + size]),
                    self.grid_only and split == "train",
                )
                for start in range(0, len(samples), size)
            ]
            for split, samples in splits.items()
        }
        return Plan(self, records_dir, shards)

    def _check_owns(self, records_dir: str) -> None:
        found = manifest.read_manifest(records_dir)
        if found is None:
            names = files.list_dir(records_dir)
            if any(
                name != locks.LOCK_FILE and not name.startswith(manifest.MANIFEST) for name in names
            ):
                raise DnocError(f"{records_dir} holds other files. Choose an empty --records_dir.")
            return
        manifest.check_same_vision(records_dir, found["vision"], self.vision.identity())
        if sorted(found["held_out"]) != sorted(self.held_out.objects):
            raise DnocError(
                f"The records in {records_dir} hold out {found['held_out']}, and this experiment "
                f"holds out {list(self.held_out.objects)}. Use another --records_dir."
            )

    def _read(self, data_dir: str | None) -> Splits:
        splits = {
            split: [sample for sample in samples if sample.captions]
            for split, samples in self.dataset.read(data_dir).items()
        }
        before = len(splits["train"])
        splits["train"] = self.held_out.keep(splits["train"])
        if self.annotated_train:
            train = [
                s if files.exists(s.path or "") else _without_photo(s) for s in splits.pop("train")
            ]
            kept = (sample for sample in train if sample.path or self.keep_photoless)
            train = [with_caption_noun(sample, self.caption_nouns) for sample in kept]
            splits = {"train": train, **_with_photos(splits)}
        elif self.vision.encoder is not None:
            splits = _with_photos(splits)
        for split, samples in splits.items():
            if not samples:
                dropped = split == "train" and before
                why = "every image's captions name a held-out object" if dropped else _NOTHING
                raise DnocError(f"The {split} split is empty: {why}.")
            expected = self.dataset.expected_images.get(split, len(samples))
            if len(samples) != expected and set(self.held_out.objects) == set(BENCHMARK_OBJECTS):
                warn(f"The {split} split has {len(samples):,} images, not the usual {expected:,}.")
            splits[split] = self._for_vision(samples, self.annotated_train and split == "train")
        return splits

    def _for_vision(self, samples: list[Sample], annotated: bool) -> list[Sample]:
        """Keeps of each sample what the vision models take."""
        if self.vision.detector is not None and not annotated:
            samples = [dataclasses.replace(sample, detections=None) for sample in samples]
        elif samples[0].detections is None:
            other = "" if annotated else "Vision.detector or "
            raise DnocError(f"No detections: set {other}{type(self.dataset).__name__}.detections.")
        else:
            limits = self.vision.max_detections, self.vision.min_score
            samples = [
                dataclasses.replace(s, detections=s.detections and s.detections.best(*limits))
                for s in samples
            ]
        if self.vision.encoder is None:
            return list(map(_without_photo, samples))
        return samples


def _without_photo(sample: Sample) -> Sample:
    return dataclasses.replace(sample, path=None)


def _with_photos(splits: Splits) -> Splits:
    """Leaves out entries without a photo. If those are most, the folder must be the wrong one."""
    every = [sample for samples in splits.values() for sample in samples]
    missing = dict.fromkeys(s.path for s in every if not (s.path and files.exists(s.path)))
    if missing:
        first = next(s.path or s.file_name for s in every if s.path in missing)
        lacking = sum(sample.path in missing for sample in every)
        fault = f"{lacking:,} of {len(every):,} photos do not exist, starting with {first}."
        if 2 * lacking > len(every):
            raise DnocError(fault)
        warn(f"{fault} Their captions are left out.")
    return {name: [s for s in samples if s.path not in missing] for name, samples in splits.items()}


@dataclasses.dataclass(frozen=True)
class Plan:
    """The shards that a source's records consist of. Any process may extract any of them."""

    source: RecordSource
    folder: str
    splits: dict[str, list[Shard]]

    @property
    def shards(self) -> list[Shard]:
        return [shard for shards in self.splits.values() for shard in shards]

    def unfinished(self, index: int = 0, count: int = 1) -> list[Shard]:
        """The missing and stale shards among those of job `index` out of `count`."""
        return [shard for shard in self.shards[index::count] if shard.receipt() is None]

    def skipped(self, index: int, count: int) -> list[str]:
        """The photos that a finished job could not read."""
        receipts = (files.read_json(shard.receipt_path) for shard in self.shards[index::count])
        return [photo for receipt in receipts for photo in receipt["skipped"]]

    def begin(self, shards: Sequence[Shard]) -> None:
        """Marks the records as unfinished, so that nothing reads a mixture of old and new."""
        if stale := [shard.path for shard in shards if files.exists(shard.receipt_path)]:
            warn(
                f"{len(stale)} shards, starting with {stale[0]}, are truncated or older than "
                "their photos or annotations. They will be made again."
            )
        manifest.write_manifest(self.folder, self.source.description())

    def extract(self, shards: Sequence[Shard]) -> None:
        total = sum(len(shard.samples) for shard in shards)
        say(f"Extracting {total:,} images into {self.folder}")
        see = self.source.vision.graphs()
        with progress_bar("Extracting", total, "image") as bar:
            for shard in shards:
                shard.extract(see, bar.update)

    def finish(self) -> Records:
        """Writes the manifest. Every shard must be whole."""
        splits = {name: _summarize(name, shards) for name, shards in self.splits.items()}
        if "splits" in (manifest.read_manifest(self.folder) or {}):
            records = Records.open(self.folder)
            if records.splits == splits:
                return records
            widths = records.widths
        else:
            widths = self.source.vision.graphs().widths()
        records = Records(
            self.folder,
            **self.source.description(),
            vision_config=self.source.vision.get_config(),
            widths=widths,
            classes=self._classes(),
            splits=splits,
        )
        records.save()
        return records

    def _classes(self) -> list[str]:
        if self.source.vision.detector is not None:
            return self.source.vision.detector.class_names()
        given = (sample.detections for shard in self.shards for sample in shard.samples)
        return sorted({label for found in given if found for label in found.labels})


def _summarize(name: str, shards: Sequence[Shard]) -> Split:
    receipts = [files.read_json(shard.receipt_path) for shard in shards]
    if not any(receipt["images"] for receipt in receipts):
        raise DnocError(f"The {name} split is empty: none of its photos could be read.")
    first = shards[0].samples[0]
    return Split(
        images=sum(receipt["images"] for receipt in receipts),
        captions=sum(receipt["captions"] for receipt in receipts),
        shards={
            os.path.basename(shard.path): {key: receipt[key] for key in ("bytes", "images")}
            for shard, receipt in zip(shards, receipts, strict=True)
        },
        content=files.fingerprint([receipt["sha256"] for receipt in receipts]),
        skipped=[photo for receipt in receipts for photo in receipt["skipped"]],
        photo_dir=first.path and first.path[: len(first.path) - len(first.file_name)],
    )
