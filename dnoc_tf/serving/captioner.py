"""The Python API. It checks its arguments, chooses the model, and cuts a stream into batches."""

import itertools
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.photos import Photo
from dnoc_tf.formats.things import read_examples
from dnoc_tf.outputs import notebook
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.request import DETECTOR_MIN_SCORE, MIN_SCORE, ImageInput, Request
from dnoc_tf.text.caption import Caption, Result

if TYPE_CHECKING:
    from dnoc_tf.serving.loaded_model import LoadedModel

Path = str | os.PathLike[str]
Names = Path | Mapping[Any, Any] | Collection[str]
PHOTOS_AT_ONCE, _BOXES_AT_ONCE = 8, 128
_NOTHING: Any = object()


class Captioner:
    """Writes captions with a preset or an exported model. Several threads may share one.

    Args:
      model: A preset's name or an export's folder. By default "fluent" for photos, and "open" for
        detections alone. The first photo downloads the pretrained models.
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
      subject: The name of every photo's main subject. It is said as typed, with no article.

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
        subject: str = "",
    ) -> None:
        self._model, detector = _path(model, "model"), _path(detector, "detector")
        self._request = Request(min_score=DETECTOR_MIN_SCORE if detector else MIN_SCORE).replace(
            labels=labels,
            min_score=min_score,
            objects=objects,
            subject=subject,
            exclude=exclude,
            only_listed=only_listed,
            detail=detail,
            sentence=sentence,
            prefix=prefix,
        )
        self._info = ExportInfo.read(presets.choose(self._model)[1])
        self._info.check(self._request)
        if detector and not labels:
            raise DnocError("--detector needs --labels, such as the detector's .pbtxt label map.")
        if examples is not None:
            self._info.require_recognition("--examples")
        self._examples = None if examples is None else read_examples(examples)
        runtime.import_tensorflow()
        from dnoc_tf.vision.exported_detectors import ExportedDetector
        from dnoc_tf.vision.vision import run_alone

        found = ExportedDetector(detector, labels) if detector else None
        self._detect = found and run_alone(found, self._request.min_score)
        self._lock = threading.Lock()
        self._models: dict[str, LoadedModel] = {}
        if self._model:
            self._loaded(*presets.choose(self._model))  # A damaged export is reported at once.

    def caption(
        self,
        photo: Photo | None = None,
        detections: Iterable[Detection] | None = None,
        **options: Any,
    ) -> Caption:
        """Describes one image, from its photo, its detections or both.

        Args:
          photo: A path, a file's bytes, a Pillow image, or uint8 RGB pixels.
          detections: Take the place of the model's detector. If there are none, the caption names
            no object and describes the setting; without a photo it is empty.
          options: For this call alone, any of `objects`, `subject`, `exclude`, `only_listed`,
            `detail`, `sentence` and `prefix`. Also `mention`: labels that the sentence must name,
            each of which must be detected or recognised.
        """
        return self.caption_batch([photo], [detections], **options)[0]

    def caption_batch(
        self,
        photos: Sequence[Photo | None] | None = None,
        detections: Sequence[Iterable[Detection] | None] | None = None,
        **options: Any,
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
        for result in self.stream(photos, detections, **options):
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
        **options: Any,
    ) -> Iterator[Result]:
        """Yields a `Result` for each image, in order. A bad image costs only its own result.

        It takes any iterables, and reads at most a batch ahead. The arguments are `caption`'s, with
        an item for each image in the first two.
        """
        if isinstance(photos, str | bytes) or not isinstance(photos, Iterable | None):
            raise DnocError("stream takes an iterable of photos. For one, use caption.")
        if isinstance(detections, Detections) or not isinstance(detections, Iterable | None):
            raise DnocError("stream takes an iterable with each image's detections.")
        self._info.check(request := self._request.replace(**options))
        batches = _batches(_paired(photos, detections))
        return (result for batch in batches for result in self._results(batch, request))

    def _loaded(self, name: str, folder: str) -> "LoadedModel":
        from dnoc_tf.serving.loaded_model import LoadedModel

        with self._lock:
            if name not in self._models:
                self._models[name] = LoadedModel(name, folder, self._examples, self._detect)
            return self._models[name]

    def _results(self, images: Sequence[ImageInput], request: Request) -> Iterator[Result]:
        model = self._loaded(
            *presets.choose(self._model, images[0].photo is not None, request.detail)
        )
        for result, (photo, _) in zip(model.results(images, request), images, strict=True):
            yield result._replace(
                caption=result.caption and notebook.shown_with(result.caption, photo)
            )


def _paired(photos: Iterable[Any] | None, detections: Iterable[Any] | None) -> Iterator[ImageInput]:
    if photos is None:
        yield from (ImageInput(None, rows) for rows in (() if detections is None else detections))
    elif detections is None:
        yield from map(ImageInput, photos)
    else:
        for photo, rows in itertools.zip_longest(photos, detections, fillvalue=_NOTHING):
            if photo is _NOTHING or rows is _NOTHING:
                raise DnocError("There must be as many lists of detections as there are photos.")
            yield ImageInput(photo, rows)


def _batches(images: Iterable[ImageInput]) -> Iterator[list[ImageInput]]:
    """Images with a photo and those without go apart, since their default models differ."""
    for no_photo, alike in itertools.groupby(images, lambda image: image.photo is None):
        while batch := list(
            itertools.islice(alike, _BOXES_AT_ONCE if no_photo else PHOTOS_AT_ONCE)
        ):
            yield batch


def _path(value: Any, name: str) -> str | None:
    if not isinstance(value, str | os.PathLike | None):
        raise DnocError(f"{name} must be a path, not {type(value).__name__}.")
    return os.fspath(value) if value else None
