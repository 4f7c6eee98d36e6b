"""One model's way from images to captions: see, apply the caller's requests, write, and warn."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detection, Detections, Source
from dnoc_tf.formats.photos import Photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.serving.export import Export
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.requests import Requests, Settings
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
      missing: For each required name that was not detected, why it cannot be mentioned.
    """

    scene: Scene
    stood_in: bool
    missing: dict[str, str]


class Pipeline:
    """Captions batches of images with one preset or export.

    Args:
      name: What `Result.model` says.
      detect: A caller's detector, for photos that come without detections.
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

    def results(
        self, images: Sequence[Image], mention: Collection[str], objects: Objects | None
    ) -> list[Result]:
        """A fault in one image is that image's result. A fault in the model is raised."""
        has_photos = any(photo is not None for photo, _ in images)
        sight, things = self._export.sight(objects) if has_photos else (Sight(), Things())
        listed = self._export.things.objects if objects is None else objects
        requests = Requests(self._info, self._settings, listed or {}, mention)
        views = [
            View(image[0], functools.partial(self._given, image, requests)) for image in images
        ]
        ready: list[_Ready | DnocError] = []
        for seen in sight.see(views, requests.required_labels):
            try:
                ready.append(_marked(seen.result(), requests, things))
            except DnocError as error:
                ready.append(error)

        scenes = [image.scene for image in ready if isinstance(image, _Ready)]
        options = self._settings.excluded, self._settings.detail
        captions = iter(self._export.describe(scenes, *options) if scenes else ())
        return [
            Result(self._finished(image, next(captions)), None, image.missing, self._name)
            if isinstance(image, _Ready)
            else Result(None, image, {}, self._name)
            for image in ready
        ]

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

    def _finished(self, image: _Ready, caption: Caption) -> Caption:
        """With the reasons to doubt it, and without the mentions of a detector that stood in."""
        scene, info, warnings = image.scene, self._info, list(image.missing.values())
        if not (scene.detections or scene.feature.size):
            warnings.append("no photo was seen and no object is sure enough, so no caption.")
            caption = Caption("", "")  # The graph of format version 1 makes one up.
        elif PL in caption.text and not info.open_vocabulary:
            warnings.append(
                "nothing was detected, and with an empty memory the paper's recipe "
                f"leaves {PL} in the sentence. A DNOC+ model does not."
            )
        elif not scene.detections and info.open_vocabulary and not info.reads_grid:
            warnings.append("no object is sure enough, so its caption is only a guess.")
        elif image.stood_in:
            warnings.append("no given detection is sure enough, so the model's own are used.")
        kept = (m for m in caption.mentions if not image.stood_in or m.source in Source.ASKED_FOR)
        return dataclasses.replace(caption, mentions=tuple(kept), warnings=tuple(warnings))


def _marked(seen: Seen, requests: Requests, things: Things) -> _Ready:
    """A detector that stood in for the caller's detections cannot meet the caller's requests."""
    found = seen.scene.detections
    eligible = np.isin(found.sources, Source.ASKED_FOR) | (not seen.stood_in)
    found, missing = requests.marked(found, eligible, things)
    return _Ready(seen.scene.with_detections(found), seen.stood_in, missing)
