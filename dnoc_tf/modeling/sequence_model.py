"""The Sequence Model with the Placeholder, SM-P (section 3.2)."""

import dataclasses
from typing import Any

import gin
import keras
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling import products
from dnoc_tf.modeling.dropout import NO_DROPOUT, Dropout
from dnoc_tf.modeling.layers import dense, embedding
from dnoc_tf.modeling.layouts import Layout, State
from dnoc_tf.text.vocabulary import GO_ID


def previous(tokens: tf.Tensor, first: int = GO_ID) -> tf.Tensor:
    """Targets [B, T] as the inputs that lead to them."""
    return tf.pad(tokens[:, :-1], [[0, 0], [1, 0]], constant_values=first)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Lstm:
    """The size of every recipe's sequence model. The defaults are the paper's.

    Attributes:
      units: The width of the LSTM and of the word embedding.
      steps: How many steps it is unrolled.
      feature_scale: Multiplies the image feature before its linear map, in DNOC and LRCN. The map
        can learn the same either way, but Adam is slow to do so from very small numbers.
    """

    units: int = 1024
    steps: int = 15
    feature_scale: float = 1.0

    def __post_init__(self) -> None:
        if self.units < 1 or self.steps < 3:
            raise DnocError("Lstm.units must be at least 1, and Lstm.steps at least 3.")


class SequenceModel(keras.layers.Layer):
    """An LSTM language model for which <PL> is a word like any other, as input and as output.

    Args:
      vocabulary_size: N_t.
      feature_width: The width of φ_e(I).
      units: The width of the LSTM and of the word embedding.
      feature_scale: `Lstm.feature_scale`.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_width: int,
        units: int,
        feature_scale: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.feature_width = feature_width
        self.units = units
        self.feature_scale = feature_scale
        self.image = dense("image", feature_width, units)
        self.embedding = embedding("words", vocabulary_size, units)
        # Keras's defaults are the conditions for cuDNN, so dropout is applied outside the layer.
        self.lstm = keras.layers.LSTM(units, return_sequences=True, name="lstm")
        self.lstm.build((None, None, units))
        with keras.name_scope(self.name):
            self._build_output()
        self.built = True

    def _build_output(self) -> None:
        self.output_layer = dense("output", self.units, self.vocabulary_size)

    def initial_state(self, feature: tf.Tensor) -> State:
        """One linear map of the image, [B, F], is both h and c."""
        state = products.few_rows(self.image, feature * self.feature_scale)
        return state, state

    def states(
        self, feature: tf.Tensor, targets: tf.Tensor, layout: Layout, drop: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """Eq. 2 with the true words as inputs: the state, [N, H], that must emit each target."""
        inputs = drop(self.embedding(layout.pack(previous(targets))))
        return drop(layout.run(self.lstm, inputs, self.initial_state(drop(feature))))

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        """The next word's logits, [N, N_t]."""
        return products.many_outputs(self.output_layer, states)

    def input_gates(self) -> tf.Tensor:
        """Each word's share of the LSTM's gates, [N_t, 4H]: a look-up in place of a product."""
        cell = self.lstm.cell
        return tf.matmul(self.embedding.embeddings, cell.kernel) + cell.bias

    def get_config(self) -> dict[str, Any]:
        names = ("vocabulary_size", "feature_width", "units", "feature_scale")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
