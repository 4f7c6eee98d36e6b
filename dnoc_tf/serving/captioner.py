"""The Python API. A photo's way: pixels, a `Scene` with the caller's wishes, a `Caption`."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import warn
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.formats.photos import Photo, UnreadablePhoto, read_photo
from dnoc_tf.formats.sample import Sample
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.text import names
from dnoc_tf.text.caption import Caption

if TYPE_CHECKING:
    from dnoc_tf.vision.scene import Scene

Path = str | os.PathLike[str]
_BATCH = 128
_MAX_DETECTIONS = 300
"""Of those that a caller gives, this many of the best are used, and all that must be mentioned."""
_DETECTOR_MIN_SCORE = 0.3


class Captioner:
    """Writes captions with an exported model.

    Args:
      model: A preset's name or an export's folder. By default "small", the bundled DNOC+
        captioner, whose detector is downloaded when the first photo needs it.
      labels: A file that gives labels' spoken names and plurals, or names `detector`'s classes.
      detector: An Object Detection API or Model Garden export to use as the detector.

    Raises:
      DnocError: Here and in every method, for input that cannot be used.
    """

    def __init__(
        self, model: Path | None = None, *, labels: Path | None = None, detector: Path | None = None
    ) -> None:
        folder = presets.folder_of(os.fspath(model) if model else None)
        self._info = ExportInfo.read(folder)
        spoken = read_labels(os.fspath(labels)).spoken if labels else {}
        self._spoken = {names.label_key(label): said for label, said in spoken.items()}
        if spoken:
            self._info.require_plus("says labels as they are, without spoken names")
        if detector and not labels:
            raise DnocError("--detector needs --labels, such as the detector's .pbtxt label map.")
        runtime.import_tensorflow()
        from dnoc_tf.serving.export import Export
        from dnoc_tf.vision.exported_detectors import ExportedDetector
        from dnoc_tf.vision.vision import run_alone

        self._detect = None
        if detector and labels:
            own = ExportedDetector(os.fspath(detector), os.fspath(labels))
            self._detect = run_alone(own, _DETECTOR_MIN_SCORE)
        self._export = Export(folder, self._info)

    def caption(
        self,
        photo: Photo | None = None,
        detections: Iterable[Detection] | None = None,
        *,
        mention: str | Iterable[str] = (),
    ) -> Caption:
        """Describes one image, from its photo, its detections or both.

        Args:
          photo: A path, a file's bytes, a Pillow image, or uint8 RGB pixels.
          detections: Take the place of the model's detector.
          mention: Labels that the sentence must name. Each must be among the detections.
        """
        return self.caption_batch([photo], [detections], mention=mention)[0]

    def caption_batch(
        self,
        photos: Sequence[Photo | None] | None = None,
        detections: Sequence[Iterable[Detection] | None] | None = None,
        *,
        mention: str | Iterable[str] = (),
    ) -> list[Caption]:
        """`caption` for several images at once, which is faster. The captions are the same."""
        if isinstance(photos, str | bytes | os.PathLike):
            raise DnocError("caption_batch takes a list of photos. For one, use caption.")
        photos = [None] * len(detections or ()) if photos is None else photos
        detections = [None] * len(photos) if detections is None else detections
        if len(photos) != len(detections):
            raise DnocError(
                f"There are {len(photos)} photos and {len(detections)} lists of detections."
            )
        wanted = [mention] if isinstance(mention, str) else list(mention)
        scenes = []
        for photo, rows in zip(photos, detections, strict=True):
            scenes.append(self._see(photo, None if rows is None else Detections.of(rows), wanted))
            if fault := self._why_unmet(scenes[-1], wanted):
                raise DnocError(fault)
        batches = (scenes[start : start + _BATCH] for start in range(0, len(scenes), _BATCH))
        return [caption for batch in batches for caption in self._export.describe(batch)]

    def _see(
        self, photo: Photo | None, given: Detections | None, wanted: Collection[str]
    ) -> "Scene":
        """Finds the objects, and marks how each is said and which must be."""
        if photo is None and given is None:
            raise DnocError("Nothing to caption: give a photo, detections or both.")
        self._info.check(photo is not None, given is not None or bool(self._detect), wanted)
        image = None if photo is None else read_photo(photo)
        if given is None and image is not None and self._detect:
            given = self._detect(image)
        scene = self._export.see(image, None if given is None else self._usable(given, wanted))
        labels = scene.detections.labels
        said = np.array([self._name(label) for label in labels], object)
        found = scene.detections.replace(names=said, mention=self._required(labels, wanted))
        return dataclasses.replace(scene, detections=found)

    def _usable(self, given: Detections, wanted: Collection[str]) -> Detections:
        given = given.best()
        kept = (np.arange(len(given)) < _MAX_DETECTIONS) | self._required(given.labels, wanted)
        given = given.map(lambda column: column[kept])
        if self._info.open_vocabulary:
            return given
        labels = [self._info.trained.get(names.label_key(label)) for label in given.labels]
        if None in labels:
            self._info.require_plus(f"does not know the label '{given.labels[labels.index(None)]}'")
        return given.replace(labels=np.array(labels, object))

    def _first(self, labels: Sequence[str], wanted: str) -> int | None:
        """The first detection that `wanted` names: by label, spoken name or a label's last word."""
        key, keys = names.label_key(wanted), [names.label_key(label) for label in labels]
        spoken = [names.label_key(self._spoken.get(k, ("",))[0]) for k in keys]
        ways = keys, spoken, [k.rpartition(" ")[2] for k in keys]
        return next((options.index(key) for options in ways if key in options), None)

    def _required(self, labels: Sequence[str], wanted: Collection[str]) -> np.ndarray:
        places = {self._first(labels, name) for name in wanted}
        return np.array([place in places for place in range(len(labels))], bool)

    def _why_unmet(self, scene: "Scene", wanted: Collection[str]) -> str:
        labels = scene.detections.labels
        for name in wanted:
            if self._first(labels, name) is None:
                found = ", ".join(dict.fromkeys(labels)) or "nothing"
                return f"'{name}' cannot be mentioned, since it was not detected (found: {found})."
        return ""

    def _name(self, label: str) -> Sequence[str]:
        """A label's `Name`, or empty strings where the export knows it."""
        key = names.label_key(label)
        if not self._info.open_vocabulary or (
            key in self._info.trained and key not in self._spoken
        ):
            return ("",) * 4
        spoken, plural = self._spoken.get(key, ("", ""))
        return names.name_of(spoken or label, plural or None)


def caption_samples(
    captioner: Captioner, samples: Sequence[Sample], wanted: Collection[str]
) -> Iterator[tuple[Sample, Caption | None, bool]]:
    """`dnoc caption`'s loop, which reads ahead and warns where `Captioner` would raise.

    Yields:
      Each sample in order; its caption, or None if its photo cannot be read; and whether a
      `wanted` object was not detected.
    """
    seeing = map_ahead(lambda s: captioner._see(s.path, s.detections, wanted), samples)
    batch = []
    for count, (sample, seen) in enumerate(zip(samples, seeing, strict=True), 1):
        try:
            if fault := captioner._why_unmet(scene := seen.result(), wanted):
                warn(f"{sample.path or sample.file_name}: {fault}")
            batch.append((sample, scene, bool(fault)))
        except UnreadablePhoto as error:
            warn(f"{error} It is skipped.")
            yield sample, None, False
        # A photo's line is not kept waiting.
        if batch and (sample.path or len(batch) == _BATCH or count == len(samples)):
            done, scenes, unmet = zip(*batch, strict=True)
            yield from zip(done, captioner._export.describe(scenes), unmet, strict=True)
            batch = []
