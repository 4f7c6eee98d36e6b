"""A transformer block, for slots that attend to each other and words that attend to slots."""

import keras
import tensorflow as tf

from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layers import dense

_HIDDEN = -1e4  # Finite in half precision.


def masked(logits: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, logits, tf.cast(_HIDDEN, logits.dtype))


def unit_scale(x: tf.Tensor) -> tf.Tensor:
    """Scales each vector to a root mean square of 1. Zeros stay zeros."""
    wide = tf.cast(x, tf.float32)
    return x * tf.cast(tf.math.rsqrt(tf.reduce_mean(wide * wide, -1, True) + 1e-6), x.dtype)


def apply(layer: keras.layers.Dense, x: tf.Tensor) -> tf.Tensor:
    """A dense layer on any number of leading axes, as one matrix product."""
    y = layer(tf.reshape(x, [-1, x.shape[-1]]))
    y = tf.reshape(y, tf.concat([tf.shape(x)[:-1], [layer.units]], 0))
    return tf.ensure_shape(y, [*x.shape[:-1], layer.units])


class AttentionBlock(keras.layers.Layer):
    """Multi-head attention and a feed-forward layer, each added to its input.

    The three stages are separate so that keys are made once for all of a search's steps, and so
    that only `attend` needs padded rows.
    """

    def __init__(self, name: str, width: int, heads: int = 4) -> None:
        super().__init__(name=name)
        self.width = width
        self.heads = heads
        with keras.name_scope(name):
            self.query = dense("query", width, width)
            self.key = dense("key", width, width, use_bias=False)
            self.value = dense("value", width, width)
            self.widen = dense("widen", width, 2 * width, activation="relu")
            self.narrow = dense("narrow", 2 * width, width)
        self.built = True

    def _split(self, x: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(x)[0], tf.shape(x)[1], self.heads, self.width // self.heads]
        return tf.transpose(tf.reshape(x, shape), [0, 2, 1, 3])

    def keys_and_values(self, slots: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, S, W] to two [B, heads, S, W / heads]."""
        keys = apply(self.key, slots) * (self.width // self.heads) ** -0.5
        return self._split(keys), self._split(apply(self.value, slots))

    def attend(
        self, queries: tf.Tensor, keys_and_values: tuple[tf.Tensor, tf.Tensor], filled: tf.Tensor
    ) -> tf.Tensor:
        """What queries [B, Q, W] find in the `filled`, [B, S], slots: [B, Q, W]."""
        keys, values = keys_and_values
        logits = tf.matmul(self._split(queries), keys, transpose_b=True)
        found = tf.nn.softmax(masked(logits, filled[:, None, None, :])) @ values
        return tf.reshape(tf.transpose(found, [0, 2, 1, 3]), tf.shape(queries))

    def combine(self, x: tf.Tensor, found: tf.Tensor, drop: Dropout) -> tf.Tensor:
        x = unit_scale(x + found)
        return unit_scale(x + drop(apply(self.narrow, apply(self.widen, x))))
