"""Recognises particular things from example photos."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Source
from dnoc_tf.vision.recognisers.recogniser import Recogniser, unit

_SCALE = 20.0
"""Puts cosines on the scale of logits, where what is surely there has about 0."""


class Examples(Recogniser):
    """Compares a view with the mean of each thing's examples.

    The usual photo's vector is first taken from both, since what all photos share would make a
    look-alike seem nearly as close as the thing itself.

    Args:
      vectors: [N, F], the mean of each thing's example photos' vectors.
    """

    source = Source.EXAMPLES
    takes_people = True
    THRESHOLD = 0.73
    THRESHOLD_FOR_A_LOOK = 0.45

    def __init__(self, labels: Sequence[str], vectors: np.ndarray, mean_photo: np.ndarray) -> None:
        super().__init__(labels)
        self._vectors, self._mean = unit(vectors - mean_photo), tf.constant(mean_photo)

    def similarity(self, views: tf.Tensor) -> tf.Tensor:
        views = tf.math.l2_normalize(views - self._mean, -1)
        return (tf.matmul(views, self._vectors, transpose_b=True) - self.THRESHOLD) * _SCALE

    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        return self.similarity(views)

    def promise(self, regions: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        return self.similarity(regions) + (self.THRESHOLD - self.THRESHOLD_FOR_A_LOOK) * _SCALE
