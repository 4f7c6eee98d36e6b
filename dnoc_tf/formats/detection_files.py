"""Joins a file of detections to images."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, matching, photos, taxa
from dnoc_tf.formats.box_conventions import turned_upright
from dnoc_tf.formats.detection_formats import reading
from dnoc_tf.formats.detection_formats.parsed import written_classes
from dnoc_tf.formats.detections import Detections, check_limits
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.name_lists import MACHINE_ID
from dnoc_tf.formats.sample import Sample

_NOTHING = Detections.as_written([])
_NO_OBJECTS = frozenset({"N/A", "n/a"})
"""What fills the gaps in a list of classes, such as DETR's."""
_NO_WHOLE_NUMBER = re.compile(r"-\d+|-?(\d*\.\d+|inf|nan)")


class _Frame(NamedTuple):
    """The pixels that an image's boxes were drawn on.

    Attributes:
      orientation: The EXIF orientation that makes them upright.
      doubtful: Whether the photo is turned, and nothing shows if the boxes were drawn before that.
    """

    size: tuple[int, int]
    orientation: int = 1
    doubtful: bool = False


class DetectionFile:
    """Detections from a file or a folder in any of the `detection_formats`."""

    def __init__(self, path: str, labels: Labels | None = None) -> None:
        self.path = path
        self._labels = labels
        self._parsed = reading.read(path, labels)
        if not self._parsed.images:
            warn(f"{path} lists no images, and so no detections.")

    def class_names(self) -> set[str]:
        used = written_classes(self._parsed.images)
        return {*self._parsed.names.values(), *map(self._label, used)} - _NO_OBJECTS

    def samples(self) -> list[Sample]:
        """Every image of the file, without photos."""
        images = self._parsed.images
        return self._join([Sample(s.file_name, _name(s)) for s in images], images)

    def attach(self, samples: Sequence[Sample]) -> list[Sample]:
        """Gives each sample its detections, found by file name or else by id."""
        found = matching.match(samples, self._parsed.images, self.path)
        absent = [s.file_name for s, listed in zip(samples, found, strict=True) if listed is None]
        if absent and len(absent) == len(samples) and self._parsed.images:
            raise DnocError(
                f"{self.path} has none of these images. It has, for example, "
                f"{_name(self._parsed.images[0])!r}, and the first here is "
                f"{samples[0].path or absent[0]!r}."
            )
        if absent:
            warn(f"{self.path} has no detections for {len(absent):,} images, such as {absent[0]}.")
        matched = set(map(id, found))
        if failed := [s.fault for s in self._parsed.images if s.fault and id(s) not in matched]:
            warn(f"{failed[0]} {len(failed):,} such image(s) of {self.path} have no photo here.")
        return self._join(samples, [listed or Sample("", "") for listed in found])

    def _join(self, samples: Sequence[Sample], images: Sequence[Sample]) -> list[Sample]:
        """Gives each sample the file's image, with named classes and with boxes as fractions."""
        written = [listed.detections or _NOTHING for listed in images]
        counts = list(map(len, written))
        frames = [self._frame(*pair) for pair in zip(samples, images, strict=True)]
        if doubts := [s.path for s, frame in zip(samples, frames, strict=True) if frame.doubtful]:
            warn(
                f"{len(doubts):,} photo(s) are turned by their EXIF tag, such as {doubts[0]}. The "
                f"boxes in {self.path} are taken as drawn on the upright photo. Check one with "
                "caption --pictures."
            )
        values = np.concatenate([each.boxes for each in (_NOTHING, *written)])
        box_sizes = np.repeat(np.array([frame.size for frame in frames]).reshape(-1, 2), counts, 0)
        boxes = np.zeros(values.shape, np.float32)
        usable = box_sizes.all(1) | (not self._parsed.convention.pixels)
        boxes[usable] = self._parsed.convention.to_fractions(
            values[usable], box_sizes[usable], self.path
        )
        joined = []
        for sample, listed, found, (size, orientation, _), end in zip(
            samples, images, written, frames, np.cumsum(counts), strict=True
        ):
            labels, where = list(map(self._label, found.labels)), f"{self.path}, {sample.file_name}"
            check_limits(labels, where)
            own = boxes[end - len(found) : end]
            if orientation > 1:
                own, size = turned_upright(own, orientation), (size[1], size[0])
            if sample.path and len(found):
                own, size = _as_in_sidecar(sample.path, own, size)
            found = found.replace(labels=np.array(labels, object), boxes=own)
            if not _NO_OBJECTS.isdisjoint(labels):
                found = _without_placeholders(found)
            key = sample.image_id if listed.image_id == "" else listed.image_id
            sample = dataclasses.replace(sample, image_id=key, size=size, fault=listed.fault)
            joined.append(dataclasses.replace(sample, detections=found.inside(where)))
        return joined

    def _frame(self, sample: Sample, listed: Sample) -> _Frame:
        stated = next(filter(all, (listed.size, sample.size)), None)
        if not (listed.detections and (stated or self._parsed.convention.pixels)):
            return _Frame(stated or (0, 0))
        if sample.path is None:
            if stated:
                return _Frame(stated)
            raise DnocError(
                f"The boxes in {self.path} are in pixels, and the size of image {sample.file_name} "
                "is unknown. Give the photos too, or a COCO file that lists them as --labels."
            )
        try:
            upright, orientation = photos.size_and_orientation(sample.path)
        except photos.UnreadablePhoto:
            return _Frame(stated or (0, 0))  # It is named and skipped when its pixels are read.
        if stated and orientation > 4 and upright[0] != upright[1]:
            is_stored = (stated[0] > stated[1]) != (upright[0] > upright[1])
            return _Frame(stated, orientation if is_stored else 1)
        return _Frame(stated or upright, doubtful=orientation > 1)

    def _label(self, written: str) -> str:
        kind, labels = coco.image_id(written), self._labels or Labels("")
        if name := self._parsed.names.get(kind) or labels.aliases.get(written):
            return name
        if taxa.is_taxon(written):
            return "N/A" if (name := taxa.common_name(written)) == taxa.BLANK else name
        if _NO_WHOLE_NUMBER.fullmatch(written) and written not in labels.spoken:
            raise DnocError(f"{self.path} has class {written}, which is no name or class number.")
        if isinstance(kind, str) and not MACHINE_ID.fullmatch(kind):
            return written
        remedy = f"{labels.path} does not name it" if self._labels else "name it with --labels"
        raise DnocError(f"{self.path} has class {kind}: {remedy}.")


def _without_placeholders(found: Detections) -> Detections:
    kept = np.array([label not in _NO_OBJECTS for label in found.labels])
    return found.map(lambda column: column[kept])


def _name(listed: Sample) -> str:
    return listed.file_name or str(listed.image_id)


def attach_detections(samples: Sequence[Sample], path: str, labels: str | None) -> list[Sample]:
    """Gives a data set's samples their detections. They keep their ids."""
    joined = DetectionFile(path, read_labels(labels) if labels else None).attach(samples)
    for fault in filter(None, (sample.fault for sample in joined)):
        warn(f"{fault} It has no detections.")
    return [
        dataclasses.replace(new, image_id=old.image_id)
        for old, new in zip(samples, joined, strict=True)
    ]


def _as_in_sidecar(
    path: str, boxes: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, tuple[int, int]]:
    """Detectors read no sidecar, so boxes turn with their photo, unless `size` shows they have."""
    if turns := photos.sidecar_turns(path):
        width, height = photos.photo_size(path)
        if (size[0] - size[1]) * (width - height) >= 0:
            for turn in turns:
                boxes, size = turned_upright(boxes, turn), (size[1], size[0]) if turn > 4 else size
    return boxes, size
