"""What a recogniser must provide."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.logistic_model import Signals
from dnoc_tf.formats.detections import Detections
from dnoc_tf.vision.recognisers.regions import Regions

LIKELY = 0.5


def unit(vectors: np.ndarray) -> tf.Tensor:
    return tf.math.l2_normalize(tf.cast(vectors, tf.float32), -1)


class Views(NamedTuple):
    """V parts of a photo, each with the thing that it most looks like."""

    things: tf.Tensor  # Places in the recogniser's `labels`.
    boxes: tf.Tensor
    vectors: tf.Tensor
    signals: Signals  # From which a scorer tells how likely the thing is to be there.

    def take(self, places: tf.Tensor) -> "Views":
        taken: Views = tf.nest.map_structure(lambda column: tf.gather(column, places), self)
        return taken


class Recogniser(abc.ABC):
    """Proposes boxes and embeds them. It uses TensorFlow ops only, so that it can be exported.

    Attributes:
      source: What `Mention.source` says of its findings.
      scorer: The name of the scorer for its views. A view is named if that gives over `least`.
      particular: Whether each of its things exists once, and may be a person.
      name_vectors: [N, F], the text vector of each of its names, if it has them.
      nouns: [N], each name as a common noun, if that is known.
    """

    source: str
    scorer: str
    least = LIKELY
    particular = False
    name_vectors: tf.Tensor | None = None
    nouns: tf.Tensor | None = None

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tf.constant(labels, tf.string)

    @abc.abstractmethod
    def views(self, photo: Regions, found: Detections) -> Views:
        """The parts of the photo that are worth a score, beside what is `found` there so far."""

    @abc.abstractmethod
    def margins(self, vectors: tf.Tensor) -> tf.Tensor:
        """[V, N]: how much more like each thing the vectors [V, F] are than like usual things."""
