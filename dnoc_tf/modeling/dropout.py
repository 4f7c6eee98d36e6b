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

    def __call__(self, x: tf.Tensor, rate: float | None = None) -> tf.Tensor:
        rate = self.rate if rate is None else rate
        if self.seed is None or not rate:
            return x
        return x * (tf.cast(~self.chance(rate, tf.shape(x)), x.dtype) / (1 - rate))

    def chance(self, probability: float, shape: tf.Tensor) -> tf.Tensor:
        """Booleans that are true with `probability` in training, and never in inference."""
        if self.seed is None:
            return tf.zeros(shape, tf.bool)
        self._uses += 1
        seed = tf.cast(self.seed, tf.int64) + [self._uses << 40, 0]
        return tf.random.stateless_uniform(shape, seed) < probability


NO_DROPOUT = Dropout()
