"""Runs an export's graphs on NumPy arrays."""

import functools
import threading
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.saved_model import describe_specs
from dnoc_tf.text.caption import Caption, captions_from
from dnoc_tf.vision.scene import Scene, Widths
from dnoc_tf.vision.vision import Vision, VisionGraphs


class Export:
    """A loaded SavedModel with its vision models. Several threads may use it."""

    def __init__(self, folder: str, info: ExportInfo) -> None:
        self._folder = folder
        self._info = info
        self._widths = Widths(**info.widths)
        self._lock = threading.Lock()
        try:
            self._module = tf.saved_model.load(folder)
        except (OSError, ValueError, tf.errors.OpError) as error:
            cause = " ".join(str(error).split())[:160]
            raise DnocError(f"The export in {folder} is damaged: {cause}") from None

    @functools.cached_property
    def _vision(self) -> VisionGraphs:
        """The vision models, which are only fetched once there is a photo."""
        # A graph's first run takes a second, which another core can spend meanwhile.
        threading.Thread(target=self.describe, args=([self.see(None, Detections.of([]))],)).start()
        if self._info.holds_vision:
            return VisionGraphs(getattr(self._module, "see", None), self._module.see_at)
        config, wanted = self._info.vision_config, self._info.vision
        if config is None or (vision := Vision.from_config(config)).identity() != wanted:
            raise DnocError(
                f"{self._folder} holds no vision models, and those at hand are not the ones that "
                f"it was trained on: {wanted['encoder']}, {wanted['detector']}. Export it with "
                "--vision."
            )
        return vision.graphs()

    def see(self, image: np.ndarray | None, given: Detections | None) -> Scene:
        """The scene of a photo, of given detections, best first, or of both."""
        if image is None or not self._widths.feature:
            return VisionGraphs()(None, given)
        with self._lock:
            vision = self._vision
        return vision(image, given)

    def describe(self, scenes: Sequence[Scene]) -> list[Caption]:
        """Captions the scenes as one batch. What a scene lacks is zeros."""
        size, inputs = max(len(scene.detections) for scene in scenes), {}
        for name, spec in describe_specs(self._widths).items():
            shape = [len(scenes), *(size if side is None else side for side in spec.shape[1:])]
            batch = np.full(shape, "" if spec.dtype == tf.string else 0, spec.dtype.as_numpy_dtype)
            for row, scene in enumerate(scenes if batch.size else ()):
                if (value := scene.named().get(name)) is not None and value.size:
                    batch[row, : len(value)] = value
            inputs[name] = tf.constant(batch, spec.dtype)
        return captions_from(self._module.describe(inputs))
