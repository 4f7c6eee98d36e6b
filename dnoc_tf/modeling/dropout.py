"""Training's randomness, as a pure function of a seed."""

import tensorflow as tf


class Dropout:
    """Drops units. Each use draws new noise, and the same seed gives the same uses again.

    With no state to save, a resumed run drops exactly what an uninterrupted one would.

    Args:
      seed: [2] integers. None for inference, where nothing is dropped.
    """

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self.rate = rate
        self.seed = seed
        self._uses = 0

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        if self.seed is None or not self.rate:
            return x
        return x * (tf.cast(~self.chance(self.rate, tf.shape(x)), x.dtype) / (1 - self.rate))

    def chance(self, probability: float, shape: tf.Tensor) -> tf.Tensor:
        """Booleans that are true with `probability` in training, and never in inference."""
        if self.seed is None:
            return tf.zeros(shape, tf.bool)
        self._uses += 1
        seed = tf.cast(self.seed, tf.int64) + [self._uses << 40, 0]
        if probability == 0.5:
            return _coins(shape, seed)
        return tf.random.stateless_uniform(shape, seed) < probability


def _coins(shape: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Even chances, as the signs of random bytes: a quarter of the numbers to draw."""
    count = tf.reduce_prod(shape)
    numbers = tf.random.stateless_uniform([(count + 3) // 4], seed, None, None, tf.int32)
    return tf.reshape(tf.reshape(tf.bitcast(numbers, tf.int8), [-1])[:count] < 0, shape)


NO_DROPOUT = Dropout()
