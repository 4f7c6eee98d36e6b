"""The penalties by which an open model's search keeps to what the photo supports.

Training does not change them: `_PRESENCE` was fitted on COCO, and the rest were set by hand.
"""

import dataclasses

import gin
import numpy as np
import tensorflow as tf

from dnoc_tf.text import names, word_lists
from dnoc_tf.text.vocabulary import SPECIAL, Vocabulary

_PADS, _PADDING = {"with", "its", "and", "that", "picture", "wearing", "middle"}, 2.0
"""Through these a sentence takes in any word that matches: "a tractor with a red front on it"."""
_GUESSED_COLOUR = 10.0
COLOURS = "black white gray grey red orange yellow green blue purple pink brown".split()
_PRESENCE = (0.8, 5.0, 8.0, -2.5)
"""A logistic regression of whether a class that DETR reports is annotated, on COCO: by its score's
surprise, by the photo's match with its name, and by its box's; then the bias."""


@gin.configurable("Caution", module="dnoc_tf.modeling.plus.caution")
@dataclasses.dataclass(frozen=True)
class Penalties:
    """Costs that the search subtracts from log-probabilities. Gin calls this class `Caution`.

    Captions of COCO teach where its objects usually are, which is no guide to a new one. So a
    sentence about a foreign label needs evidence for each word, and is shorter where there is none.

    Attributes:
      doubt: For each unit of a word's evidence below zero.
      novel_doubt: In its place beside a foreign label, for each unit below `novel_evidence`.
      novel_length: For each word of such a sentence; a third of it if there are other objects.
      undetected: For naming one of the detector's classes that is not in the memory.
      distrust: Times minus the log-probability that a detected class is really there.
    """

    doubt: float = 1.0
    novel_doubt: float = 0.9
    novel_evidence: float = 2.5
    novel_length: float = 0.9
    undetected: float = 2.0
    distrust: float = 2.3

    def of_words(
        self,
        vocabulary: Vocabulary,
        evidence: tf.Tensor,
        novel: tf.Tensor,
        alone: tf.Tensor,
    ) -> tf.Tensor:
        """[B, N_t], from each word's `evidence`.

        Args:
          novel: [B], which photos show a foreign label.
          alone: [B], which have one object. The others need room for a verb.
        """
        words, costs = vocabulary.words, np.zeros(len(vocabulary), np.float32)
        labels = (label for label in vocabulary.labels if label not in word_lists.PERSON_LABELS)
        classes = {form for label in labels for form in names.written_forms(label)}
        costs += [self.undetected * (word in classes) for word in words]
        costs += [2.0 * (word == "that") for word in words]  # As in "a cat that is sitting".
        is_word = np.arange(len(words)) >= len(SPECIAL)
        claims = is_word & np.array([word not in word_lists.CLAIM_NOTHING for word in words])
        lacking = tf.nn.relu(self.novel_evidence - evidence) * claims.astype(np.float32)
        padding = np.array([_PADDING * (word in _PADS) for word in words], np.float32)
        each = is_word.astype(np.float32)
        length = self.novel_length * tf.where(alone[:, None], each, each / 3)
        strict = self.novel_doubt * lacking + padding + length
        return costs + tf.where(novel[:, None], strict, self.doubt * tf.nn.relu(-evidence))

    def of_guesses(self, vocabulary: Vocabulary) -> np.ndarray:
        """[N_t], besides, for an image without a photo: boxes tell no colour."""
        return _GUESSED_COLOUR * np.isin(vocabulary.words, COLOURS).astype("f")

    def of_slots(self, scores: tf.Tensor, in_photo: tf.Tensor, in_box: tf.Tensor) -> tf.Tensor:
        """[B, S], from the detector's scores and each name's cosine with the photo and its box."""
        signs = -tf.math.log(1.001 - tf.minimum(scores, 1.0)), in_photo, in_box, 1.0
        present = sum(weight * sign for weight, sign in zip(_PRESENCE, signs, strict=True))
        return self.distrust * tf.nn.softplus(-present)
