"""Holds a search to a few given sentences, among which the model then chooses."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.modeling.beam_search import IMPOSSIBLE


class Candidates(NamedTuple):
    """Each image's sentences. One that has none is searched freely.

    Attributes:
      tokens: [B, C, T], with <EOS> and then padding.
      bonuses: [B, C], added to a sentence's score; `IMPOSSIBLE` in the rows that hold none.
    """

    tokens: tf.Tensor
    bonuses: tf.Tensor

    @property
    def given(self) -> tf.Tensor:
        """[B], which images have some."""
        return tf.reduce_any(self.bonuses > IMPOSSIBLE, 1)

    def without(self, banned: tf.Tensor) -> "Candidates":
        """Drops the sentences that have one of the `banned` tokens, [tokens]."""
        spoiled = tf.reduce_any(tf.gather(banned, self.tokens), 2)
        return self._replace(bonuses=tf.where(spoiled, IMPOSSIBLE, self.bonuses))

    def gains(self, time: tf.Tensor, tokens: tf.Tensor, stands_for: np.ndarray) -> tf.Tensor:
        """[B, K, tokens]: what each next token changes in the best bonus that can be reached.

        This spreads a sentence's bonus over its words, so that beam search does not prune the
        sentence before it ends.

        Args:
          tokens: [B, K, T], the sentences so far.
          stands_for: For each token, the one that a candidate writes in its place.
        """
        same = tf.gather(stands_for, tokens)[:, :, None] == self.tokens[:, None]
        begun = tf.reduce_all(same | (tf.range(tokens.shape[-1]) >= time), -1)
        bonuses = tf.where(begun, self.bonuses[:, None], IMPOSSIBLE)
        follows = self.tokens[:, None, :, time, None] == stands_for
        after = tf.reduce_max(tf.where(follows, bonuses[..., None], IMPOSSIBLE), 2)
        return tf.where(after > IMPOSSIBLE, after - tf.reduce_max(bonuses, 2, True), IMPOSSIBLE)
