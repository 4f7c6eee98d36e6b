"""The losses of section 3.5.

Each sum is a mean within its caption and then over the global batch, so it depends neither on the
batch size nor on how many devices share the batch.
"""

from typing import NamedTuple

import tensorflow as tf


class Losses(NamedTuple):
    """One device's share of a step's losses, and of the counts behind the memory's accuracy."""

    sequence: tf.Tensor
    memory: tf.Tensor = 0.0
    mention: tf.Tensor = 0.0
    right_reads: tf.Tensor = 0.0
    reads: tf.Tensor = 0.0

    @property
    def total(self) -> tf.Tensor:
        """Eq. 13. Only DNOC+ has a mention loss."""
        return self.sequence + self.memory + self.mention


def step_weights(counted: tf.Tensor, caption_weights: tf.Tensor) -> tf.Tensor:
    """Spreads each caption's weight, [B], evenly over its `counted` steps, [B, T]."""
    counted = tf.cast(counted, tf.float32)
    return (
        tf.math.divide_no_nan(counted, tf.reduce_sum(counted, 1, True)) * caption_weights[:, None]
    )


def sequence_loss(
    logits: tf.Tensor, words: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """Eq. 10, from logits [N, N_t], true words [N] and `step_weights` [N]."""
    return _cross_entropy(logits, words, weights, smoothing)


def memory_loss(reads: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor) -> Losses:
    """Eq. 11 and 12, from reads [N, N_D] and true classes [N].

    `weights`, [N], is a_t after averaging: zero wherever the word is not a placeholder.
    """
    asked = weights > 0
    right = asked & (tf.argmax(reads, -1, tf.int32) == classes)
    return Losses(
        sequence=0.0,
        memory=_cross_entropy(reads, tf.maximum(classes, 0), weights),
        right_reads=tf.reduce_sum(tf.cast(right, tf.float32)),
        reads=tf.reduce_sum(tf.cast(asked, tf.float32)),
    )


def mention_loss(logits: tf.Tensor, objects: tf.Tensor, caption_weights: tf.Tensor) -> tf.Tensor:
    """For DNOC+: whether each slot, [B, S], is among a caption's `objects`, [B, T]."""
    slots = logits.shape[1]
    mentioned = tf.reduce_max(tf.one_hot(objects, slots), 1)
    errors = tf.nn.sigmoid_cross_entropy_with_logits(mentioned, logits)
    return tf.reduce_sum(errors * caption_weights[:, None]) / slots


def _cross_entropy(
    logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """The weighted sum of cross-entropies. A share `smoothing` of each target is spread evenly."""
    logits = tf.cast(logits, tf.float32)
    each = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)
    if smoothing:
        each += smoothing * (tf.gather(logits, targets, batch_dims=1) - tf.reduce_mean(logits, 1))
    return tf.reduce_sum(weights * each)
