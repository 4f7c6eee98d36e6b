"""What a recogniser must provide."""

import abc
from collections.abc import Sequence

import numpy as np
import tensorflow as tf


def unit(vectors: np.ndarray) -> tf.Tensor:
    return tf.math.l2_normalize(tf.cast(vectors, tf.float32), -1)


class Recogniser(abc.ABC):
    """Tells which of its things a view shows. A view is the vector of a photo or of a part of one.

    It uses TensorFlow ops only, so that it runs eagerly and can also be exported.

    Attributes:
      source: What `Mention.source` says of its findings.
      closer_looks: How many parts of a photo it may have encoded on their own.
      takes_people: Whether one of its things may be what a detector calls a person.
      name_vectors: [N, F], the text vector of each of its names, if it has them.
      nouns: [N], each name as a common noun, if its names are such.
    """

    source: str
    closer_looks: int = 2
    takes_people: bool = False
    name_vectors: tf.Tensor | None = None
    nouns: tf.Tensor | None = None

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tf.constant(labels, tf.string)

    @abc.abstractmethod
    def similarity(self, views: tf.Tensor) -> tf.Tensor:
        """[V, N]: how like each thing the views, [V, F], are, as logits of the encoder."""

    @abc.abstractmethod
    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        """[V, N]: by how much each thing passes what it takes to be named. Below 0 it is not.

        Args:
          detected: The labels of which the detector is sure.
        """

    def promise(self, regions: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        """[R, N]: above 0 where a region's pooled vector, which is vague, earns a closer look."""
        return self.leads(regions, detected)
