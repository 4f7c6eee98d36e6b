"""What a recogniser must provide."""

import abc
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel, Signals
from dnoc_tf.formats.detections import Detections
from dnoc_tf.vision.recognisers.regions import Regions

LIKELY = 0.5


def unit(vectors: np.ndarray) -> tf.Tensor:
    return tf.math.l2_normalize(tf.cast(vectors, tf.float32), -1)


class Proposals(NamedTuple):
    """Parts of a photo, each with the thing that it most looks like.

    Attributes:
      things: [V], places in the recogniser's `labels`.
      boxes: [V, 4].
      vectors: [V, F].
      signals: [V] each, from which a scorer tells how likely the thing is to be there.
    """

    things: tf.Tensor
    boxes: tf.Tensor
    vectors: tf.Tensor
    signals: Signals

    def take(self, places: tf.Tensor) -> "Proposals":
        taken: Proposals = tf.nest.map_structure(lambda column: tf.gather(column, places), self)
        return taken


class Recogniser(abc.ABC):
    """Measures how much parts of a photo look like its things. It decides nothing itself.

    It uses TensorFlow ops only, so that it runs eagerly and can also be exported.

    Attributes:
      source: What `Mention.source` says of its findings.
      scorer: The name of the scorer for the signals of its `views`.
      box_scorer: The name of the one that tells which of the detector's boxes hold a thing.
      particular: Whether each of its things exists once, and may be a person.
      name_vectors: [N, F], the text vector of each of its names, if it has them.
      nouns: [N], each name as a common noun, if its names are such.
    """

    source: str
    scorer: str
    box_scorer: str = "box of a name"
    particular: bool = False
    name_vectors: tf.Tensor | None = None
    nouns: tf.Tensor | None = None

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tf.constant(labels, tf.string)

    @abc.abstractmethod
    def views(self, photo: Regions, found: Detections) -> Proposals:
        """The parts of the photo that are worth a score, beside what is `found` there so far."""

    @abc.abstractmethod
    def margins(self, vectors: tf.Tensor) -> tf.Tensor:
        """[V, N]: how much more like each thing the vectors [V, F] are than like usual things."""

    def threshold(
        self, views: Proposals, scorers: Mapping[str, LogisticModel]
    ) -> tf.Tensor | float:
        """The score above which a view is likely enough to be named."""
        return LIKELY

    def named(self, views: Proposals, scores: tf.Tensor) -> tf.Tensor:
        """The places of the views to name. Their `scores`, [V], are 0 unless likely enough."""
        return tf.where(scores > 0)[:, 0]
