"""Operations on padded batches that TensorFlow lacks."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def fit(x: tf.Tensor, size: int) -> tf.Tensor:
    """Cuts or pads the second axis to exactly `size`."""
    x = x[:, :size]
    missing = tf.zeros([tf.shape(x)[0], size - tf.shape(x)[1], *x.shape[2:]], x.dtype)
    return tf.ensure_shape(tf.concat([x, missing], 1), [None, size, *x.shape[2:]])


def any_length(tensors: Any, axes: int = 1) -> Any:
    """Shape invariants for a loop in which the first `axes` sizes of `tensors` change."""
    return tf.nest.map_structure(
        lambda t: tf.TensorShape([None] * axes + list(t.shape[axes:])), tensors
    )


def index_in(strings: tf.Tensor, known: Sequence[str]) -> tf.Tensor:
    """Each string's place in `known`, or -1. Unlike a lookup table, it needs no initialiser."""
    matches = strings[..., None] == tf.constant(known, tf.string, [len(known)])
    first = tf.concat([~tf.reduce_any(matches, -1, keepdims=True), matches], -1)
    return tf.argmax(tf.cast(first, tf.int8), -1, tf.int32) - 1


def among(strings: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Which of the `strings`, [N], are among the `others`. Both may be long."""
    return tf.unique(tf.concat([others, strings], 0))[1][tf.size(others) :] < tf.size(
        tf.unique(others)[0]
    )
