"""Holds a search to a few given sentences, among which the model then chooses."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.modeling.beam_search import IMPOSSIBLE


class Candidates(NamedTuple):
    """Each image's sentences. One that has none is searched freely.

    Attributes:
      tokens: [B, C, T], with <EOS> and then padding.
      worths: [B, C], added to a sentence's score; `IMPOSSIBLE` in the rows that hold none.
    """

    tokens: tf.Tensor
    worths: tf.Tensor

    @property
    def given(self) -> tf.Tensor:
        """[B], which images have some."""
        return tf.reduce_any(self.worths > IMPOSSIBLE, 1)

    def gains(self, time: tf.Tensor, tokens: tf.Tensor, stands_for: np.ndarray) -> tf.Tensor:
        """[B, K, tokens]: what each next token changes in the best worth that can be reached.

        Paid as it goes, a worth keeps a narrow beam from dropping the best candidate early.

        Args:
          tokens: [B, K, T], the sentences so far.
          stands_for: For each token, the one that a candidate writes in its place.
        """
        same = tf.gather(stands_for, tokens)[:, :, None] == self.tokens[:, None]
        begun = tf.reduce_all(same | (tf.range(tokens.shape[-1]) >= time), -1)
        worths = tf.where(begun, self.worths[:, None], IMPOSSIBLE)
        follows = self.tokens[:, None, :, time, None] == stands_for
        after = tf.reduce_max(tf.where(follows, worths[..., None], IMPOSSIBLE), 2)
        return tf.where(after > IMPOSSIBLE, after - tf.reduce_max(worths, 2, True), IMPOSSIBLE)
