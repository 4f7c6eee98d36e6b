"""Recognises things by their names' text vectors: the built-in nouns, or a user's list.

Some names, such as "bench" or "hat", match nearly every photo somewhat, and others none but their
own. So each name's logit is lowered by what it reaches on ordinary photos.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.text import backgrounds, names, nouns, word_lists
from dnoc_tf.vision.recognisers.recogniser import Recogniser, logits, unit

Vectors = Callable[[Sequence[str]], np.ndarray]
_USUAL_BASELINE, _SHARE_OF_HABIT = -9.0, 0.55


def prompts(things: Sequence[str]) -> list[str]:
    return [f"a photo of {'an' if name[0] in 'aeiou' else 'a'} {name}." for name in things]


def rivals_of(classes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*map(names.label_key, classes), *backgrounds.ALL]))


def _best(scores: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(scores, 1, keepdims=True)


def _habit(texts: tf.Tensor, usual_photos: np.ndarray) -> tf.Tensor:
    """What is taken from each name's logit, by its own on the 2% of photos that match it best."""
    usual = np.quantile(logits(unit(usual_photos), texts), 0.98, axis=0)
    return tf.constant(_SHARE_OF_HABIT * (usual - _USUAL_BASELINE), tf.float32)


class BuiltInNouns(Recogniser):
    """Names the one thing that a photo is of, if that is none of the detector's classes.

    Most photos hold a dozen of these nouns, so it takes no closer look, and when unsure says less.
    """

    source = "built-in"
    closer_looks = 0
    LEAST = -6.0
    OVER_RIVALS = 2.0
    OVER_DETECTED = 4.0
    """In place of `OVER_RIVALS`, where the detector has found people or what the photo is like."""
    UNANNOTATED = 1.0
    """The handicap of a noun that no data set of detections has: people say fox before dingo."""

    def __init__(self, vectors: Vectors, classes: Sequence[str], usual_photos: np.ndarray) -> None:
        rivals = rivals_of(classes)
        listed = {noun: source for noun, source in nouns.built_in().items() if noun not in rivals}
        super().__init__(list(listed))
        texts = [*listed, *rivals]
        both = unit(vectors([*texts, *prompts(texts)]))
        table = unit(both[: len(texts)] + both[len(texts) :])
        self._vectors, self._rivals = table[: len(listed)], table[len(listed) :]
        self._classes = tf.constant(rivals)
        rare = np.array([source == "WordNet" for source in listed.values()], np.float32)
        self._handicaps = _habit(self._vectors, usual_photos) + self.UNANNOTATED * rare

    def likeness(self, views: tf.Tensor) -> tf.Tensor:
        return logits(views, self._vectors)

    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        rivals = logits(views, self._rivals)
        is_detected = tf.reduce_any(self._classes[:, None] == detected, 1)
        explained = _best(tf.where(is_detected, rivals, -99.0)) > _best(rivals) - 3
        explained |= tf.reduce_any(detected[:, None] == word_lists.PERSON_LABELS)
        needed = _best(rivals) + tf.where(explained, self.OVER_DETECTED, self.OVER_RIVALS)
        return self.likeness(views) - self._handicaps - tf.maximum(needed, self.LEAST)


class ListedNames(Recogniser):
    """A user's names. One is said if no setting, class or built-in noun fits much better.

    Args:
      own: [N, F], the vectors of the names' `prompts`.
    """

    source = "objects"
    LEAST = -6.0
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
        usual_photos: np.ndarray,
    ) -> None:
        super().__init__(labels)
        rivals = rivals_of(classes)
        table = unit(vectors(prompts([*rivals, *nouns.built_in()])))
        self._vectors, self._nouns = unit(own), table[len(rivals) :]
        is_listed = tf.reduce_max(table[: len(rivals)] @ tf.transpose(self._vectors), 1) > 0.999
        self._rivals = tf.boolean_mask(table[: len(rivals)], ~is_listed)
        self._handicaps = _habit(self._vectors, usual_photos)
        self._luck = max(0.0, math.log(len(labels) / 100))  # The best of many is better by chance.

    def likeness(self, views: tf.Tensor) -> tf.Tensor:
        return logits(views, self._vectors)

    def leads(self, views: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        others = _best(logits(views, self._nouns)) - self.UNDER_NOUNS
        needed = tf.maximum(tf.maximum(_best(logits(views, self._rivals)), others), self.LEAST)
        return self.likeness(views) - self._handicaps - needed - self._luck / 2

    def promise(self, regions: tf.Tensor, detected: tf.Tensor) -> tf.Tensor:
        return self.leads(regions, detected) - self.PROMISE - self._luck / 2
