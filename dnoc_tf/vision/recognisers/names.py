"""Recognises things by their names' text vectors: the built-in nouns, or a user's list.

Some names, such as "bench" or "hat", match nearly every photo somewhat, and others none but their
own. So each name's logit is lowered by what it reaches on ordinary photos.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Source
from dnoc_tf.text import backgrounds, names, nouns, word_lists
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.recogniser import Recogniser, unit

Vectors = Callable[[Sequence[str]], np.ndarray]
_USUAL_BASELINE, _SHARE_OF_BASELINE = -9.0, 0.55


def prompts(things: Sequence[str]) -> list[str]:
    return [f"a photo of {'an' if name[0] in 'aeiou' else 'a'} {name}." for name in things]


def rivals_of(classes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*map(names.label_key, classes), *backgrounds.ALL]))


def _best(scores: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(scores, 1, keepdims=True)


def baselines(texts: tf.Tensor, calibration: Calibration) -> tf.Tensor:
    """What is taken from each name's logit, by its own on the 2% of photos that match it best."""
    usual = np.quantile(calibration.logits(unit(calibration.usual_photos), texts), 0.98, axis=0)
    return tf.constant(_SHARE_OF_BASELINE * (usual - _USUAL_BASELINE), tf.float32)


class BuiltInNouns(Recogniser):
    """Names the one thing that a photo is of, if that is none of the detector's classes.

    Most photos hold a dozen of these nouns, so it takes no closer look, and when unsure says less.
    """

    source = Source.BUILT_IN
    closer_looks = 0
    THRESHOLD = -6.0
    OVER_RIVALS = 2.0
    OVER_DETECTED = 4.0
    """In place of `OVER_RIVALS`, where the detector has found people or what the photo is like."""
    UNANNOTATED = 1.0
    """The handicap of a noun that no data set of detections has: people say fox before dingo."""

    def __init__(self, vectors: Vectors, classes: Sequence[str], calibration: Calibration) -> None:
        rivals = rivals_of(classes)
        listed = {noun: source for noun, source in nouns.built_in().items() if noun not in rivals}
        super().__init__(list(listed))
        self._logits = calibration.logits
        texts = [*listed, *rivals]
        both = unit(vectors([*texts, *prompts(texts)]))
        table = unit(both[: len(texts)] + both[len(texts) :])
        self._vectors, self._rivals = table[: len(listed)], table[len(listed) :]
        self._classes = tf.constant(rivals)
        rare = np.array([source == "WordNet" for source in listed.values()], np.float32)
        self._handicaps = baselines(self._vectors, calibration) + self.UNANNOTATED * rare

    def similarity(self, views: tf.Tensor) -> tf.Tensor:
        return self._logits(views, self._vectors)

    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        rivals = self._logits(views, self._rivals)
        is_detected = tf.reduce_any(self._classes[:, None] == detected, 1)
        explained = _best(tf.where(is_detected, rivals, -99.0)) > _best(rivals) - 3
        explained |= tf.reduce_any(detected[:, None] == word_lists.PERSON_LABELS)
        needed = _best(rivals) + tf.where(explained, self.OVER_DETECTED, self.OVER_RIVALS)
        return self.similarity(views) - self._handicaps - tf.maximum(needed, self.THRESHOLD)


class ListedNames(Recogniser):
    """A user's names. One is said if no setting, class or built-in noun fits much better.

    Args:
      own: [N, F], the vectors of the names' `prompts`.
      spoken: The names as they are said, if the labels are not those.
    """

    source = Source.OBJECTS
    THRESHOLD = -6.0
    UNDER_NOUNS = 4.0
    """A built-in noun may be another word for the same thing, so it must lead by this much."""
    PROMISE = 1.5
    """The lead that earns a region a closer look."""

    def __init__(
        self,
        labels: Sequence[str],
        own: np.ndarray,
        vectors: Vectors,
        classes: Sequence[str],
        calibration: Calibration,
        spoken: Sequence[str] = (),
    ) -> None:
        super().__init__(labels)
        self.nouns = tf.constant(spoken or labels)
        self._logits = calibration.logits
        rivals = rivals_of(classes)
        table = unit(vectors(prompts([*rivals, *nouns.built_in()])))
        self._vectors, self._nouns = unit(own), table[len(rivals) :]
        # A writer knows nouns by their bare vectors, so what the prompt adds is taken off.
        bare = unit(vectors(list(nouns.built_in())))
        self.name_vectors = unit(self._vectors - tf.reduce_mean(self._nouns - bare, 0))
        is_listed = tf.reduce_max(table[: len(rivals)] @ tf.transpose(self._vectors), 1) > 0.999
        self._rivals = tf.boolean_mask(table[: len(rivals)], ~is_listed)
        self._handicaps = baselines(self._vectors, calibration)
        # The best of many names is better by chance.
        self._length_penalty = max(0.0, math.log(len(labels) / 100))

    def similarity(self, views: tf.Tensor) -> tf.Tensor:
        return self._logits(views, self._vectors)

    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        others = _best(self._logits(views, self._nouns)) - self.UNDER_NOUNS
        needed = tf.maximum(
            tf.maximum(_best(self._logits(views, self._rivals)), others), self.THRESHOLD
        )
        return self.similarity(views) - self._handicaps - needed - self._length_penalty / 2

    def promise(self, regions: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        return self.leads(regions, detected) - self.PROMISE - self._length_penalty / 2
