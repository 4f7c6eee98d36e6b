"""Seeing, from a photo to its scene: the vision models, recognition, then text."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import VisionGraphs, as_arrays


class SceneBuilder(NamedTuple):
    """Loaded vision models. With none, it gives the scene of the given boxes alone."""

    graphs: VisionGraphs | None = None
    recognition: Recognition | None = None

    def see(
        self,
        pixels: np.ndarray | None,
        given: Detections | None = None,
        required: Collection[str] = (),
    ) -> Scene:
        """`tensors` on NumPy arrays. Nothing is looked for in a photo that `given` calls empty."""
        if pixels is None or self.graphs is None:
            return VisionGraphs()(None, given)
        if given is not None and not given:
            return as_arrays(self._replace(recognition=None).tensors(tf.constant(pixels), given))
        scene = as_arrays(self.tensors(tf.constant(pixels), given, required))
        return self.graphs.with_text(scene, pixels)

    def tensors(
        self, image: tf.Tensor, given: Detections | None = None, required: Collection[str] = ()
    ) -> Scene:
        """A photo's scene, eagerly or in an export's graph.

        Args:
          given: The caller's detections, best first and with their `sources`, in place of the
            detector's.
          required: Labels, in lower case, of which recognition must leave a detection in place.
        """
        assert self.graphs is not None
        scene, cells = self.graphs.tensors(image, given)
        rows = tf.shape(scene.detections.scores)
        sources = tf.fill(rows, Origin.DETECTOR) if given is None else given.sources
        found = scene.detections.replace(
            sources=tf.convert_to_tensor(sources, tf.string),
            binding=tf.fill(rows, given is not None),
        )
        scene = scene.with_detections(found)
        if self.recognition is not None:
            scene = self.recognition(image, scene, cells, given is not None, required)
        return self.graphs.with_grid(scene, image)
