"""One model's way from images to captions: see, apply the caller's requests, write, and warn."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detection, Detections, Source
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.formats.photos import Photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.serving.confidence import confidence_of, signals_of
from dnoc_tf.serving.export import Export
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.requests import MIN_SCORE, Requests, Settings
from dnoc_tf.text import names, nouns, word_lists
from dnoc_tf.text.caption import Caption, Result
from dnoc_tf.text.placeholders import PL
from dnoc_tf.vision.recognisers.things import Things
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.sight import Seen, Sight, View

Image = tuple[Photo | None, Iterable[Detection] | None]
"""A photo, the caller's detections, or both."""
Detect = Callable[[np.ndarray], Detections]


class _Ready(NamedTuple):
    """An image that waits for its sentence.

    Attributes:
      is_empty: Whether the caller's detections called its photo empty.
      stood_in: Whether the model's detector then took their place, as older exports need.
      missing: For each required name that was not detected, why it cannot be mentioned.
    """

    scene: Scene
    is_empty: bool
    stood_in: bool
    missing: dict[str, str]


class Pipeline:
    """Captions batches of images with one preset or export.

    Args:
      name: What `Result.model` says.
      detect: A caller's detector, for photos that come without detections.

    Attributes:
      confidence: Gives a caption's, from its signals.
    """

    def __init__(
        self,
        name: str,
        folder: str,
        settings: Settings,
        examples: ExamplePhotos | None,
        detect: Detect | None,
    ) -> None:
        self._name = name
        self._info = ExportInfo.read(folder)
        self._settings = settings
        self._detect = detect
        self._export = Export(folder, self._info, examples, settings.min_score)
        self.confidence: Callable[..., float | None] = functools.partial(
            confidence_of, self._info.recipe
        )

    def results(
        self, images: Sequence[Image], mention: Collection[str], objects: Objects | None
    ) -> list[Result]:
        """A fault in one image is that image's result. A fault in the model is raised."""
        settings, labels = self._settings, self._settings.labels
        adds = mention or objects is not None or self._detect or labels != Labels("")
        plain = not adds and settings.min_score == MIN_SCORE
        if (
            plain
            and self._export.recognises_by_itself
            and all(p is not None and d is None for p, d in images)
        ):
            return [self._own_result(photo) for photo, _ in images if photo is not None]
        has_photos = any(photo is not None for photo, _ in images)
        sight, things = self._export.sight(objects) if has_photos else (Sight(), Things())
        listed = self._export.things.objects if objects is None else objects
        requests = Requests(self._info, settings, listed, mention)
        views = [
            View(image[0], functools.partial(self._given, image, requests)) for image in images
        ]
        results: dict[int, Result] = {}
        batches: dict[frozenset[str], dict[int, _Ready]] = collections.defaultdict(dict)
        for place, seen in enumerate(sight.see(views, requests.required_labels)):
            try:
                image = _marked(seen.result(), sight.stands_in, requests, things)
                batches[self._allowed(image)][place] = image
            except DnocError as error:
                results[place] = Result(None, error, {}, self._name)
        for allowed, batch in batches.items():
            scenes = [image.scene for image in batch.values()]
            written = self._export.describe(scenes, settings.excluded, allowed, settings.detail)
            for (place, image), each in zip(batch.items(), written, strict=True):
                results[place] = Result(
                    self._finished(image, *each), None, image.missing, self._name
                )
        return [results[place] for place in range(len(images))]

    def _own_result(self, photo: Photo) -> Result:
        try:
            return Result(self._export.own_caption(photo), None, {}, self._name)
        except DnocError as error:
            return Result(None, error, {}, self._name)

    def _allowed(self, image: _Ready) -> frozenset[str]:
        """The only words for an image, beside its memory's names. With none, it may write any."""
        if not (self._settings.only_listed or image.is_empty):
            return frozenset()
        labels = map(names.label_key, image.scene.detections.labels)
        has_people = not set(labels).isdisjoint(word_lists.PERSON_LABELS)
        return nouns.setting_words() | (word_lists.PEOPLE if has_people else set())

    def _given(
        self, image: Image, requests: Requests, pixels: np.ndarray | None
    ) -> Detections | None:
        """The caller's detections or those of the caller's detector, if there are any."""
        photo, rows = image
        if photo is None and rows is None:
            raise DnocError("Nothing to caption: give a photo, detections or both.")
        self._info.check(
            photo is not None, rows is not None or bool(self._detect), requests.mention
        )
        if rows is not None:
            return requests.chosen(Detections.of(rows).of_caller(Source.DETECTIONS))
        if pixels is not None and self._detect:
            return requests.chosen(self._detect(pixels).of_caller(Source.DETECTOR))
        return None

    def _finished(self, image: _Ready, caption: Caption, search: Mapping[str, float]) -> Caption:
        """With its confidence and warnings, and no mentions from a detector that stood in."""
        scene, info, warnings = image.scene, self._info, list(image.missing.values())
        if not (scene.detections or scene.feature.size):
            warnings.append("no photo was seen and no object is sure enough, so no caption.")
            caption = Caption("", "")  # The graph of format version 1 makes one up.
        elif PL in caption.text and not info.open_vocabulary:
            warnings.append(
                "nothing was detected, and with an empty memory the paper's recipe "
                f"leaves {PL} in the sentence. A DNOC+ model does not."
            )
        elif image.is_empty and not image.stood_in:
            warnings.append("no given detection is sure enough, so only the setting is described.")
        elif not scene.detections and self._settings.only_listed:
            warnings.append("nothing listed was found, so only the setting is described.")
        elif not scene.detections and info.open_vocabulary and not info.reads_grid:
            warnings.append("no object is sure enough, so its caption is only a guess.")
        elif image.stood_in:
            warnings.append("no given detection is sure enough, so the model's own are used.")
        kept = (m for m in caption.mentions if not image.stood_in or m.source in Source.ASKED_FOR)
        sure = (
            self.confidence(signals_of(caption, scene, search)) if search and caption.text else None
        )
        return dataclasses.replace(
            caption, mentions=(*kept,), warnings=(*warnings,), confidence=sure
        )


def _marked(seen: Seen, stands_in: bool, requests: Requests, things: Things) -> _Ready:
    """A detector that stood in for the caller's detections cannot meet the caller's requests."""
    found, stood_in = seen.scene.detections, seen.is_empty and stands_in
    eligible = np.isin(found.sources, Source.ASKED_FOR) | (not stood_in)
    found, missing = requests.marked(found, eligible, things)
    return _Ready(seen.scene.with_detections(found), seen.is_empty, stood_in, missing)
