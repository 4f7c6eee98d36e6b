"""Says what kind of thing each box holds, so that a writer can speak sensibly of "Rex"."""

from collections.abc import Sequence

import tensorflow as tf

from dnoc_tf.text import names, nouns
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.names import Vectors, baselines, prompts
from dnoc_tf.vision.recognisers.recogniser import unit

_CLASS_BONUS = 2.0
"""In logits. A noun must fit clearly better than a class does: "dog" is safer than "corgi"."""


class CommonNouns:
    """Chooses among the detector's classes and the built-in nouns."""

    def __init__(self, vectors: Vectors, classes: Sequence[str], calibration: Calibration) -> None:
        keys = list(map(names.label_key, classes))
        every = list(dict.fromkeys([*keys, *nouns.built_in()]))
        self._calibration, self._nouns = calibration, tf.constant(every)
        self._vectors = unit(vectors(prompts(every)))
        self._offsets = tf.constant([_CLASS_BONUS * (noun in keys) for noun in every])
        self._offsets -= baselines(self._vectors, calibration)

    def __call__(self, regions: tf.Tensor, areas: tf.Tensor, photo: tf.Tensor) -> tf.Tensor:
        """[D] nouns. A box's vector, [D, F], is vague, so a large one borrows from the photo's."""
        views = tf.math.l2_normalize(regions + areas[:, None] * photo, -1)
        logits = self._calibration.logits(views, self._vectors) + self._offsets
        return tf.gather(self._nouns, tf.argmax(logits, 1))
