"""Runs an export's graphs on NumPy arrays."""

import functools
import threading
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.saved_model import describe_specs
from dnoc_tf.serving.things import Things
from dnoc_tf.text.caption import Caption, captions_from
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.scene import Scene, Widths
from dnoc_tf.vision.vision import Vision, VisionGraphs, as_arrays


class Export:
    """A loaded SavedModel with its vision models. Several threads may use it.

    Args:
      objects: With `examples`, what to recognise in place of what the export was made with.
      min_score: The least score of a recognised thing.
    """

    def __init__(
        self,
        folder: str,
        info: ExportInfo,
        objects: Objects | None = None,
        examples: ExamplePhotos | None = None,
        min_score: float = 0.0,
    ) -> None:
        self.info = info
        self._widths = Widths(**info.widths)
        self._lock = threading.Lock()
        self._examples = examples
        self._min_score = min_score
        self.things = Things.read(folder).with_objects(objects, info)
        try:
            self._module = tf.saved_model.load(folder)
        except (OSError, ValueError, tf.errors.OpError) as error:
            cause = " ".join(str(error).split())[:160]
            raise DnocError(f"The export in {folder} is damaged: {cause}") from None

    @functools.cached_property
    def _vision(self) -> tuple[VisionGraphs, Recognition | None]:
        """The vision models, which are only fetched once there is a photo."""
        # A graph's first run takes a second, which another core can spend meanwhile.
        nothing = VisionGraphs()(None, Detections.of([]))
        threading.Thread(target=self.describe, args=([nothing],)).start()
        if self.info.holds_vision:
            graphs = VisionGraphs(
                *(getattr(self._module, n, None) for n in ("see", "see_at", "pool"))
            )
        else:
            vision = Vision.from_config(self.info.vision_config or {})
            for part, identity in vision.identity().items():
                self.info.check_vision(part, identity)
            graphs = vision.graphs()
        if not self.info.recognises:
            return graphs, None
        self.things = self.things.with_examples(self._examples, graphs)
        weights = self._module.trained
        return graphs, self.things.recognition(graphs, self.info, weights, self._min_score)

    def see(self, image: np.ndarray | None, given: Detections | None) -> tuple[Scene, Scene]:
        """The scene of a photo, of given detections, best first, or of both.

        Returns:
          The scene without the things that were recognised in it, and with them.
        """
        if image is None or not self._widths.feature:
            return (VisionGraphs()(None, given),) * 2
        with self._lock:
            graphs, recognition = self._vision
        if recognition is None:
            return (graphs(image, given),) * 2
        before, after = recognition(tf.constant(image), given)
        return as_arrays(before), as_arrays(after)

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
