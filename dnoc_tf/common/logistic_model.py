"""Turns named signals into a probability."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from dnoc_tf.common import files

Signals = Mapping[str, Any]
"""Measurements by name, in shapes that broadcast."""


@dataclasses.dataclass(frozen=True)
class LogisticModel:
    """A logistic regression, or a small network with tanh between its layers.

    Attributes:
      signals: The names of its inputs.
      layers: A kernel and a bias for each. The last has one output.
    """

    signals: Sequence[str]
    layers: Sequence[Sequence[Any]]

    def __call__(self, signals: Signals) -> tf.Tensor:
        (kernel, x), *later = self.layers
        for name, row in zip(self.signals, kernel, strict=True):
            x = x + tf.cast(signals[name], tf.float32)[..., None] * row
        for kernel, bias in later:
            x = tf.tensordot(tf.tanh(x), kernel, 1) + bias
        return tf.sigmoid(x[..., 0])


@functools.cache
def shipped() -> dict[str, LogisticModel]:
    """The scorers of recognition."""
    stored = files.read_json(files.bundled("scorers.json"))
    return {name: LogisticModel(**fields) for name, fields in stored.items()}
