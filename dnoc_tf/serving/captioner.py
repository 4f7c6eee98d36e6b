"""The Python API. It checks its arguments, chooses the model, and cuts a stream into batches."""

import itertools
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.exclusions import read_excluded
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.photos import Photo
from dnoc_tf.formats.things import Objects, read_examples, read_objects
from dnoc_tf.outputs import notebook
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.requests import DETECTOR_MIN_SCORE, MIN_SCORE, Settings
from dnoc_tf.text.caption import Caption, Result, as_sentence, with_prefix

if TYPE_CHECKING:
    from dnoc_tf.serving.pipeline import Image, Pipeline

Path = str | os.PathLike[str]
Names = Path | Mapping[Any, Any] | Collection[str]
_PHOTOS_AT_ONCE, _BOXES_AT_ONCE = 8, 128
_NOTHING: Any = object()


class Captioner:
    """Writes captions with a preset or an exported model.

    Args:
      model: A preset's name or an export's folder. By default "fluent" for photos, and "open" for
        detections alone. The first photo downloads the pretrained models. If they cannot be had,
        the default falls back to "open" and then to "small", with a warning.
      objects: Things to look for, in place of the built-in list: names, or anything like `labels`.
      examples: Things to know by sight: a dict from a name to photos, or a folder of subfolders.
      labels: Gives labels' spoken names and plurals, or names numbered classes: a file, a list of
        names, or a dict from an id or a label to a name or to `(name, plural)`.
      detector: An Object Detection API or Model Garden export to use as the detector.
      min_score: Weaker detections are not named, unless `mention` requires them. By default 0.2,
        and with `detector` 0.3.
      sentence: Whether captions get a capital letter and a full stop.
      detail: Whether to write two to four sentences, with colours, pose, setting and legible text.
      exclude: Words that no caption may say, in any inflection: a list, "man,woman" or a file.
      prefix: Text to put before each caption, such as a trigger word.
      only_listed: Of animals, people and objects, names only those of `objects`, `examples` and the
        caller's detections. With none in sight, the caption describes the setting.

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
        objects: Names | None = None,
        examples: Path | Mapping[str, Photo | Sequence[Photo]] | None = None,
        detail: bool = False,
        exclude: Path | Collection[str] | None = None,
        prefix: str = "",
        only_listed: bool = False,
    ) -> None:
        self._model, detector = _path(model, "model"), _path(detector, "detector")
        if min_score is None:
            min_score = DETECTOR_MIN_SCORE if detector else MIN_SCORE
        if not (isinstance(min_score, int | float | np.floating) and 0 <= min_score <= 1):
            raise DnocError(f"min_score must be a number from 0 to 1, not {min_score!r}.")
        if not isinstance(prefix, str):
            raise DnocError(f"prefix must be text, not {type(prefix).__name__}.")
        self._info = ExportInfo.read(presets.folder_of(self._model))
        unset = labels is None or isinstance(labels, str) and not labels
        named = Labels("") if unset else read_labels(labels)
        options = read_excluded(exclude), bool(detail), bool(only_listed)
        self._settings = Settings(named, min_score, *options)
        self._settings.check(self._info)
        self._sentence, self._prefix = sentence, prefix
        if detector and not labels:
            raise DnocError("--detector needs --labels, such as the detector's .pbtxt label map.")
        if examples is not None:
            self._info.require_recognition("--examples")
        self._objects = self._listed(objects)
        self._examples = None if examples is None else read_examples(examples)
        runtime.import_tensorflow()
        from dnoc_tf.vision.exported_detectors import ExportedDetector
        from dnoc_tf.vision.vision import run_alone

        self._detect = (
            run_alone(ExportedDetector(detector, labels), min_score) if detector else None
        )
        self._lock = threading.Lock()
        self._pipelines: dict[str, Pipeline] = {}
        self._unavailable: set[str] = set()
        if self._model:
            self._pipeline(self._model)  # A damaged export is reported at once.

    def caption(
        self,
        photo: Photo | None = None,
        detections: Iterable[Detection] | None = None,
        *,
        mention: str | Iterable[str] = (),
        objects: Names | None = None,
    ) -> Caption:
        """Describes one image, from its photo, its detections or both.

        Args:
          photo: A path, a file's bytes, a Pillow image, or uint8 RGB pixels.
          detections: Take the place of the model's detector. If there are none, the caption names
            no object and describes the setting; without a photo it is empty.
          mention: Labels that the sentence must name. Each must be detected or recognised.
          objects: Takes the place of the captioner's own `objects`, for this call.
        """
        return self.caption_batch([photo], [detections], mention=mention, objects=objects)[0]

    def caption_batch(
        self,
        photos: Sequence[Photo | None] | None = None,
        detections: Sequence[Iterable[Detection] | None] | None = None,
        *,
        mention: str | Iterable[str] = (),
        objects: Names | None = None,
    ) -> list[Caption]:
        """`caption` for several images at once, which is faster. An error says which it is of."""
        if isinstance(photos, str | bytes) or not isinstance(photos, Collection | None):
            raise DnocError("caption_batch takes a list of photos. For one, use caption.")
        if isinstance(detections, Detections) or not isinstance(detections, Collection | None):
            raise DnocError("caption_batch takes a list with each image's detections.")
        photos = [None] * len(detections or ()) if photos is None else photos
        if detections is not None and len(photos) != len(detections):
            raise DnocError(
                f"There are {len(photos)} photos and {len(detections)} lists of detections."
            )
        captions: list[Caption] = []
        for result in self.stream(photos, detections, mention=mention, objects=objects):
            if result.caption is None or result.missing:
                error = result.error or DnocError(next(iter(result.missing.values())))
                if len(photos) > 1:
                    error.args = (f"Image {len(captions) + 1} of the batch: {error}",)
                raise error
            captions.append(result.caption)
        return captions

    def stream(
        self,
        photos: Iterable[Photo | None] | None = None,
        detections: Iterable[Iterable[Detection] | None] | None = None,
        *,
        mention: str | Iterable[str] = (),
        objects: Names | None = None,
    ) -> Iterator[Result]:
        """Yields a `Result` for each image, in order. A bad image costs only its own result.

        It takes any iterables, and reads at most a batch ahead. The arguments are `caption`'s, with
        an item for each image in the first two.
        """
        if isinstance(photos, str | bytes) or not isinstance(photos, Iterable | None):
            raise DnocError("stream takes an iterable of photos. For one, use caption.")
        if isinstance(detections, Detections) or not isinstance(detections, Iterable | None):
            raise DnocError("stream takes an iterable with each image's detections.")
        is_list = isinstance(mention, Iterable) and not isinstance(mention, str)
        wanted: list[Any] = list(mention) if is_list else [mention]
        if not all(isinstance(name, str) for name in wanted):
            raise DnocError(f"mention must be a label or a list of labels, not {mention!r}.")
        self._info.check_mention(wanted)
        listed = self._objects if objects is None else self._listed(objects)
        batches = _batches(_paired(photos, detections))
        return (
            self._formatted(result, photo)
            for batch in batches
            for result, (photo, _) in zip(self._results(batch, wanted, listed), batch, strict=True)
        )

    def _listed(self, objects: Names | None) -> Objects | None:
        if objects is None:
            return None
        self._info.require_recognition("--objects")
        return read_objects(objects)

    def _pipeline(self, model: str) -> "Pipeline":
        from dnoc_tf.serving.pipeline import Pipeline

        with self._lock:
            if model not in self._pipelines:
                folder = presets.folder_of(model) if self._model else presets.PRESETS[model]
                parts = self._settings, self._examples, self._detect
                self._pipelines[model] = Pipeline(model, folder, *parts)
            return self._pipelines[model]

    def _results(
        self, images: Sequence["Image"], mention: Collection[str], objects: Objects | None
    ) -> list[Result]:
        """A program that names no model goes on working where only an older one's can be had."""
        from dnoc_tf.vision.hub import Unavailable

        recognises = objects is not None or self._examples is not None
        choices = presets.defaults(images[0][0] is not None, recognises, self._settings.detail)
        *better, last = [self._model] if self._model else choices
        for model, following in itertools.pairwise([*better, last]):
            try:
                if model not in self._unavailable:
                    return self._pipeline(model).results(images, mention, objects)
            except Unavailable as error:
                self._unavailable.add(model)
                warn(f"{error} Until then the model '{following}' is used, which says less.")
        return self._pipeline(last).results(images, mention, objects)

    def _formatted(self, result: Result, photo: Photo | None) -> Result:
        if (caption := result.caption) is None:
            return result
        caption = with_prefix(as_sentence(caption) if self._sentence else caption, self._prefix)
        return result._replace(caption=notebook.shown_with(caption, photo))


def _paired(photos: Iterable[Any] | None, detections: Iterable[Any] | None) -> Iterator["Image"]:
    if photos is None:
        yield from ((None, rows) for rows in (() if detections is None else detections))
    elif detections is None:
        yield from ((photo, None) for photo in photos)
    else:
        for photo, rows in itertools.zip_longest(photos, detections, fillvalue=_NOTHING):
            if photo is _NOTHING or rows is _NOTHING:
                raise DnocError("There must be as many lists of detections as there are photos.")
            yield photo, rows


def _batches(images: Iterable["Image"]) -> Iterator[list["Image"]]:
    """Images with a photo and those without go apart, since their default models differ."""
    for no_photo, alike in itertools.groupby(images, lambda image: image[0] is None):
        while batch := list(
            itertools.islice(alike, _BOXES_AT_ONCE if no_photo else _PHOTOS_AT_ONCE)
        ):
            yield batch


def _path(value: Any, name: str) -> str | None:
    if not isinstance(value, str | os.PathLike | None):
        raise DnocError(f"{name} must be a path, not {type(value).__name__}.")
    return os.fspath(value) if value else None
