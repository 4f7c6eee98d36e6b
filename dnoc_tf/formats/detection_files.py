"""Joins a file of detections to images."""

import collections
import dataclasses
import os
import unicodedata
from collections.abc import Sequence

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, detection_formats, photos
from dnoc_tf.formats.detections import Detections, check_limits
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.sample import Sample

_NOTHING = Detections.as_written([])


def _parts(path: str) -> tuple[str, ...]:
    """A path's folders and its name without a photo's extension. macOS decomposes accents."""
    stem, extension = os.path.splitext(path := unicodedata.normalize("NFC", path))
    name = stem if extension.lower() in photos.EXTENSIONS else path
    return tuple(part for part in name.split("/") if part not in ("", "."))


def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return len(os.path.commonprefix([first[::-1], second[::-1]]))


class DetectionFile:
    """Detections from COCO instances or results, a folder of YOLO files, or a table."""

    def __init__(self, path: str, labels: Labels | None = None) -> None:
        self.path = path
        self._labels = labels
        self._parsed = detection_formats.parse(path, labels)
        self._by_id = {s.image_id: s for s in self._parsed.images if s.image_id != ""}
        self._by_name: dict[str, list[Sample]] = collections.defaultdict(list)
        for listed in self._parsed.images:
            self._by_name[(_parts(_name(listed)) or ("",))[-1]].append(listed)

    def class_names(self) -> set[str]:
        used = {kind for s in self._parsed.images for kind in (s.detections or _NOTHING).labels}
        return {*self._parsed.names.values(), *map(self._label, used)}

    def samples(self) -> list[Sample]:
        """Every image of the file, without photos."""
        images = self._parsed.images
        return self._join([Sample(s.file_name, _name(s)) for s in images], images)

    def attach(self, samples: Sequence[Sample]) -> list[Sample]:
        """Gives each sample its detections, found by file name or else by id."""
        found = [self._find(sample) for sample in samples]
        absent = [s.file_name for s, listed in zip(samples, found, strict=True) if listed is None]
        if absent and len(absent) == len(samples) and self._parsed.images:
            raise DnocError(
                f"{self.path} has none of these images. It has, for example, "
                f"{_name(self._parsed.images[0])!r}, and the first here is {absent[0]!r}."
            )
        if absent:
            warn(f"{self.path} has no detections for {len(absent):,} images, such as {absent[0]}.")
        return self._join(samples, [listed or Sample("", "") for listed in found])

    def _find(self, sample: Sample) -> Sample | None:
        parts = _parts(sample.path or sample.file_name)
        fits = [
            (_shared_ending(parts, _parts(listed.file_name)), listed)
            for listed in self._by_name.get(parts[-1], [])
        ]
        best = [listed for fit, listed in fits if fit == max(fit for fit, _ in fits)]
        if len(best) > 1:  # a.jpg and a.png
            name = os.path.basename(sample.file_name)
            best = [s for s in best if os.path.basename(s.file_name) == name] or best
        if len(best) > 1 and sample.image_id not in self._by_id:
            raise DnocError(
                f"{sample.file_name} could be any of {len(best)} images in {self.path}."
            )
        if len(best) == 1:
            return best[0]
        return self._by_id.get(sample.image_id) or self._by_id.get(coco.image_id(parts[-1]))

    def _join(self, samples: Sequence[Sample], images: Sequence[Sample]) -> list[Sample]:
        """Gives each sample the file's image, with named classes and with boxes as fractions."""
        written = [listed.detections or _NOTHING for listed in images]
        counts = list(map(len, written))
        sizes = [self._size(*pair) for pair in zip(samples, images, strict=True)]
        values = np.concatenate([each.boxes for each in (_NOTHING, *written)])
        box_sizes = np.repeat(np.array(sizes).reshape(-1, 2), counts, 0)
        boxes = np.zeros(values.shape, np.float32)
        usable = box_sizes.all(1) | (not self._parsed.convention.pixels)
        boxes[usable] = self._parsed.convention.to_fractions(
            values[usable], box_sizes[usable], self.path
        )
        joined = []
        for sample, listed, found, size, end in zip(
            samples, images, written, sizes, np.cumsum(counts), strict=True
        ):
            labels = list(map(self._label, found.labels))
            check_limits(labels, f"{self.path}, {sample.file_name}")
            found = Detections(
                np.array(labels, object), boxes[end - len(found) : end], found.scores
            )
            key = sample.image_id if listed.image_id == "" else listed.image_id
            joined.append(dataclasses.replace(sample, image_id=key, size=size, detections=found))
        return joined

    def _size(self, sample: Sample, listed: Sample) -> tuple[int, int]:
        for size in (listed.size, sample.size):
            if all(size):
                return size
        if not (self._parsed.convention.pixels and listed.detections):
            return 0, 0
        if sample.path is None:
            raise DnocError(
                f"The boxes in {self.path} are in pixels, and the size of image {sample.file_name} "
                "is unknown. Give the photos too, or a COCO file that lists them as --labels."
            )
        try:
            return photos.photo_size(sample.path)
        except photos.UnreadablePhoto:
            return 0, 0  # It is named and skipped when its pixels are read.

    def _label(self, written: str) -> str:
        kind = coco.image_id(written)
        if kind in self._parsed.names or isinstance(kind, str):
            return self._parsed.names.get(kind, written)
        remedy = (
            f"{self._labels.path} does not name it" if self._labels else "name it with --labels"
        )
        raise DnocError(f"{self.path} has class {kind}: {remedy}.")


def _name(listed: Sample) -> str:
    return listed.file_name or str(listed.image_id)


def attach_detections(samples: Sequence[Sample], path: str, labels: str | None) -> list[Sample]:
    """Gives a data set's samples their detections. They keep their ids."""
    joined = DetectionFile(path, read_labels(labels) if labels else None).attach(samples)
    return [
        dataclasses.replace(new, image_id=old.image_id)
        for old, new in zip(samples, joined, strict=True)
    ]
