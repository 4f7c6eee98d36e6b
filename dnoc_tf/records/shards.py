"""Extracts one shard. Every way of running `prepare` comes down to `Shard.extract`."""

import dataclasses
import hashlib
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import warn
from dnoc_tf.formats.photos import UnreadablePhoto, read_photo
from dnoc_tf.formats.sample import Sample
from dnoc_tf.records import schema
from dnoc_tf.vision.vision import VisionGraphs


@dataclasses.dataclass(frozen=True)
class Shard:
    """A run of samples and the file that they go to.

    A receipt beside the file, written after it, says that it is whole and what it was made from.

    Attributes:
      grid_only: Whether only the grid encoder sees its photos.
    """

    path: str
    samples: tuple[Sample, ...]
    grid_only: bool = False

    @property
    def receipt_path(self) -> str:
        return self.path.removesuffix(".tfrecord") + ".json"

    def _annotations(self) -> str:
        digest = hashlib.sha256(b"grid only" * self.grid_only)
        for s in self.samples:
            digest.update(ascii((s.image_id, s.file_name, s.captions, s.size)).encode())
            digest.update("".join(map(ascii, s.descriptions)).encode())
            if (found := s.detections) is not None:
                digest.update(ascii(tuple(found.labels)).encode())
                digest.update(found.boxes.tobytes() + found.scores.tobytes())
        return digest.hexdigest()[:16]

    def _photos(self, describe: Callable[[str], Any]) -> str:
        def described(path: str) -> Any:
            try:
                return describe(path)
            except OSError as error:  # It is named and left out when its pixels are read.
                return error.errno

        return files.fingerprint([described(s.path) for s in self.samples if s.path])

    def receipt(self) -> dict[str, Any] | None:
        """The receipt, if the shard is whole and its photos and annotations have not changed."""
        if not (files.exists(self.receipt_path) and files.exists(self.path)):
            return None
        receipt: dict[str, Any] = files.read_json(self.receipt_path)
        if (receipt["bytes"], receipt["annotations"]) != (
            files.size_and_time(self.path)[0],
            self._annotations(),
        ):
            return None
        times = self._photos(files.size_and_time)
        if receipt["photo_times"] != times:  # A copy changes times but not contents.
            if receipt["photos"] != self._photos(files.digest):
                return None
            files.write_json(self.receipt_path, {**receipt, "photo_times": times})
        return receipt

    def extract(self, graphs: VisionGraphs, advance: Callable[[], object] = lambda: None) -> None:
        """Writes the shard and its receipt. Unreadable photos are named and left out."""
        see = graphs.grid_only if self.grid_only else graphs

        def record(sample: Sample) -> bytes:
            if sample.path is None:
                return schema.serialize(sample, sample.size, see(None, sample.detections))
            image = read_photo(sample.path)
            size = (image.shape[1], image.shape[0])
            return schema.serialize(sample, size, see(image, sample.detections))

        files.remove(self.receipt_path)
        folder, name = os.path.split(self.receipt_path)
        files.remove_leftovers(folder, name.removesuffix("json"))
        times, photos = self._photos(files.size_and_time), self._photos(files.digest)
        kept, skipped = [], []
        with files.atomic(self.path) as temporary, tf.io.TFRecordWriter(temporary) as writer:
            for sample, result in zip(self.samples, map_ahead(record, self.samples), strict=True):
                try:
                    writer.write(result.result())
                    kept.append(sample)
                except UnreadablePhoto as error:
                    warn(f"{error} It is left out.")
                    skipped.append(sample.file_name)
                advance()
        receipt = {
            "bytes": files.size_and_time(self.path)[0],
            "sha256": files.digest(self.path),
            "images": len(kept),
            "captions": sum(len(sample.captions) for sample in kept),
            "skipped": skipped,
            "annotations": self._annotations(),
            "photos": photos,
            "photo_times": times,
        }
        files.write_json(self.receipt_path, receipt)
