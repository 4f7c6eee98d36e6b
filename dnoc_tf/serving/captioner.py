"""The Python API. A photo's way: pixels, a `Scene` with the caller's wishes, a `Caption`."""

import dataclasses
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import warn
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.photos import Photo, UnreadablePhoto, read_photo
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.things import read_examples, read_objects
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.wishes import Wishes
from dnoc_tf.text.caption import Caption, Mention, as_sentence
from dnoc_tf.text.placeholders import PL

if TYPE_CHECKING:
    from dnoc_tf.vision.scene import Scene

Path = str | os.PathLike[str]
_BATCH = 128
_ASKED_FOR = ("objects", "examples")
MIN_SCORE, DETECTOR_MIN_SCORE = 0.2, 0.3


class _Job(NamedTuple):
    """An image that waits for its sentence.

    Attributes:
      name: What warnings call it.
      unmet: Why a required object cannot be mentioned, if one cannot.
      grounded: False if the caller's detections were none, and the model's own stand in for them.
    """

    name: str
    scene: "Scene"
    unmet: str
    grounded: bool


class Captioner:
    """Writes captions with an exported model.

    Args:
      model: A preset's name or an export's folder. By default "open", whose vision models are
        downloaded when the first photo needs them; or "small", if only its own can be had.
      objects: Things to look for, in place of the built-in list: names, or anything like `labels`.
      examples: Things to know by sight: a dict from a name to photos, or a folder of subfolders.
      labels: Gives labels' spoken names and plurals, or names numbered classes: a file, a list of
        names, or a dict from an id or a label to a name or to `(name, plural)`.
      detector: An Object Detection API or Model Garden export to use as the detector.
      min_score: Weaker detections are not named, unless `mention` requires them. By default 0.2,
        and with `detector` 0.3.
      sentence: Whether captions get a capital letter and a full stop.

    Raises:
      DnocError: Here and in every method, for input that cannot be used.
    """

    def __init__(
        self,
        model: Path | None = None,
        *,
        labels: Path | Mapping[Any, Any] | Sequence[str] | None = None,
        detector: Path | None = None,
        min_score: float | None = None,
        sentence: bool = False,
        objects: Path | Mapping[Any, Any] | Collection[str] | None = None,
        examples: Path | Mapping[str, Photo | Sequence[Photo]] | None = None,
    ) -> None:
        folder, detector = presets.folder_of(_path(model, "model")), _path(detector, "detector")
        if min_score is None:
            min_score = DETECTOR_MIN_SCORE if detector else MIN_SCORE
        if not (isinstance(min_score, int | float | np.floating) and 0 <= min_score <= 1):
            raise DnocError(f"min_score must be a number from 0 to 1, not {min_score!r}.")
        self._info = ExportInfo.read(folder)
        unset = labels is None or isinstance(labels, str) and not labels
        named = Labels("") if unset else read_labels(labels)
        self._wishes = Wishes(self._info, named, min_score)
        self._sentence = sentence
        if detector and not labels:
            raise DnocError("--detector needs --labels, such as the detector's .pbtxt label map.")
        if objects is not None or examples is not None:
            self._info.require_open("--objects" if examples is None else "--examples")
        listed = None if objects is None else read_objects(objects)
        shown = None if examples is None else read_examples(examples)
        self._may_fall_back = not model and listed is None and shown is None
        self._lock = threading.Lock()
        runtime.import_tensorflow()
        from dnoc_tf.serving.export import Export
        from dnoc_tf.vision.exported_detectors import ExportedDetector
        from dnoc_tf.vision.vision import run_alone

        self._detect = detector and run_alone(ExportedDetector(detector, labels), min_score)
        self._export = Export(folder, self._info, listed, shown, min_score)
        self._wishes.say_as(self._export.things.objects or {})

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
          detections: Take the place of the model's detector. If there are none, the model describes
            the photo in its own terms, with no mentions; without a photo the caption is empty.
          mention: Labels that the sentence must name. Each must be detected or recognised.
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
        if isinstance(photos, str | bytes) or not isinstance(photos, Collection | None):
            raise DnocError("caption_batch takes a list of photos. For one, use caption.")
        if isinstance(detections, Detections) or not isinstance(detections, Collection | None):
            raise DnocError("caption_batch takes a list with each image's detections.")
        photos = [None] * len(detections or ()) if photos is None else photos
        detections = [None] * len(photos) if detections is None else detections
        if len(photos) != len(detections):
            raise DnocError(
                f"There are {len(photos)} photos and {len(detections)} lists of detections."
            )
        is_list = isinstance(mention, Iterable) and not isinstance(mention, str)
        wanted: list[Any] = list(mention) if is_list else [mention]
        if not all(isinstance(name, str) for name in wanted):
            raise DnocError(f"mention must be a label or a list of labels, not {mention!r}.")
        jobs = []
        for number, (photo, rows) in enumerate(zip(photos, detections, strict=True), 1):
            name = f"Image {number} of the batch" if len(photos) > 1 else "The image"
            jobs.append(
                self._see(name, photo, None if rows is None else Detections.of(rows), wanted)
            )
            if jobs[-1].unmet:
                raise DnocError(jobs[-1].unmet)
        batches = (jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH))
        return [caption for batch in batches for caption in self._describe(batch)]

    def _see(
        self, name: str, photo: Photo | None, given: Detections | None, wanted: Collection[str]
    ) -> _Job:
        """Finds the objects, and marks how each is said and which must be."""
        if photo is None and given is None:
            raise DnocError("Nothing to caption: give a photo, detections or both.")
        info, wishes = self._info, self._wishes
        info.check(photo is not None, given is not None or bool(self._detect), wanted)
        image = None if photo is None else read_photo(photo)
        if given is None and image is not None and self._detect:
            given = self._detect(image)
        given = None if given is None else wishes.chosen(given, wanted)
        # A model that has always had its detector's help cannot read a photo without it.
        own = given is None or (not given and image is not None and bool(info.vision["detector"]))
        plain, scene = self._scenes(image, None if own else given)
        found, grounded = scene.detections, given is None or bool(given)
        if found.sources is None:
            found = found.replace(sources=np.full(len(found), "", object))
        found = wishes.chosen(found, wanted if grounded else ())
        if grounded:
            found = wishes.restored(found, plain.detections, wanted)
        theirs = found.map(lambda column: column[grounded | np.isin(found.sources, _ASKED_FOR)])
        met = [name for name in wanted if not wishes.why_unmet(theirs, [name])]
        found = wishes.marked(found, met, self._export.things)
        usual = "detector" if own or self._detect else "detections"
        found = found.replace(sources=np.where(found.sources == "", usual, found.sources))
        return _Job(
            name,
            dataclasses.replace(scene, detections=found),
            wishes.why_unmet(theirs, wanted),
            grounded,
        )

    def _scenes(
        self, image: np.ndarray | None, given: Detections | None
    ) -> tuple["Scene", "Scene"]:
        """`Export.see`. A program that names no model goes on working where it worked before."""
        from dnoc_tf.serving.export import Export
        from dnoc_tf.vision.hub import Unavailable

        export = self._export
        try:
            return export.see(image, given)
        except Unavailable as error:
            if not self._may_fall_back:
                raise
            with self._lock:
                if self._export is export:
                    folder = presets.PRESETS[presets.FALLBACK]
                    (small := Export(folder, ExportInfo.read(folder))).see(image, given)
                    warn(f"{error} Until then the model 'small' is used, which names fewer things.")
                    self._export = small
            return self._export.see(image, given)

    def _describe(self, jobs: Sequence[_Job]) -> list[Caption]:
        captions = self._export.describe([job.scene for job in jobs]) if jobs else []
        return list(map(self._finished, jobs, captions))

    def _finished(self, job: _Job, caption: Caption) -> Caption:
        """The caption as the caller gets it, with a warning if little stands behind it."""
        if not (job.scene.detections or job.scene.feature.size):
            warn(f"{job.name}: no photo was seen and no object is sure enough, so no caption.")
            return Caption("", "")
        if PL in caption.text and not self._info.open_vocabulary:
            warn(
                f"{job.name}: nothing was detected, and with an empty memory the paper's recipe "
                f"leaves {PL} in the sentence. A DNOC+ model does not."
            )
        elif not job.scene.detections and self._info.open_vocabulary:
            warn(f"{job.name}: no object is sure enough, so its caption is only a guess.")
        elif not job.grounded:
            warn(f"{job.name}: no given detection is sure enough, so the model's own are used.")
        mentions = (_with_source(mention, job.scene.detections) for mention in caption.mentions)
        kept = tuple(m for m in mentions if job.grounded or m.source in _ASKED_FOR)
        caption = dataclasses.replace(caption, mentions=kept)
        return as_sentence(caption) if self._sentence else caption


def _with_source(mention: Mention, found: Detections) -> Mention:
    distances = abs(found.boxes - mention.box).sum(1) + 9 * (found.labels != mention.label)
    return dataclasses.replace(mention, source=found.sources[distances.argmin()])


def _path(value: Any, name: str) -> str | None:
    if not isinstance(value, str | os.PathLike | None):
        raise DnocError(f"{name} must be a path, not {type(value).__name__}.")
    return os.fspath(value) if value else None


def caption_samples(
    captioner: Captioner, samples: Sequence[Sample], wanted: Collection[str]
) -> Iterator[tuple[Caption | None, bool]]:
    """`dnoc caption`'s loop, which reads ahead and warns where `Captioner` would raise.

    Yields:
      For each sample in order, its caption, or None if it cannot be read; and whether a `wanted`
      object was not detected.
    """

    def see(sample: Sample) -> _Job:
        if sample.fault:
            raise UnreadablePhoto(sample.fault)
        return captioner._see(
            sample.path or sample.file_name, sample.path, sample.detections, wanted
        )

    batch: list[_Job | None] = []
    for count, (sample, seen) in enumerate(zip(samples, map_ahead(see, samples), strict=True), 1):
        try:
            batch.append(job := seen.result())
            if job.unmet:
                warn(f"{job.name}: {job.unmet}")
        except UnreadablePhoto as error:
            warn(f"{error} It is skipped.")
            batch.append(None)
        # A photo's line is not kept waiting.
        if sample.path or len(batch) == _BATCH or count == len(samples):
            captions = iter(captioner._describe(list(filter(None, batch))))
            yield from ((next(captions), bool(j.unmet)) if j else (None, False) for j in batch)
            batch = []
