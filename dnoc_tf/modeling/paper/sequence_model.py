"""The Sequence Model with the Placeholder, SM-P (section 3.2)."""

import dataclasses
from typing import Any

import gin
import keras
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.dropout import NO_DROPOUT, Dropout
from dnoc_tf.modeling.layers import dense, embedding
from dnoc_tf.modeling.layouts import Layout, State, apply_gates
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
      shared_state: Whether, in DNOC and LRCN, one map of the image is both the first h and the
        first c. By default each has its own, as in the authors' release.
    """

    units: int = 1024
    steps: int = 15
    feature_scale: float = 1.0
    shared_state: bool = False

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
      shared_state: `Lstm.shared_state`.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_width: int,
        units: int,
        feature_scale: float = 1.0,
        shared_state: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "sequence_model", **kwargs})
        self.vocabulary_size = vocabulary_size
        self.feature_width = feature_width
        self.units = units
        self.feature_scale = feature_scale
        self.shared_state = shared_state
        with keras.name_scope(self.name):
            self.image = dense("image", feature_width, units if shared_state else 2 * units)
            self.embedding = embedding("words", vocabulary_size, units)
            # Keras's defaults are the conditions for cuDNN, so dropout is applied outside it.
            self.lstm = keras.layers.LSTM(units, return_sequences=True, name="lstm")
            self.lstm.build((None, None, units))
            self._build_output()
        self.built = True

    def _build_output(self) -> None:
        self.output_layer = dense("output", self.units, self.vocabulary_size)

    def initial_state(self, feature: tf.Tensor) -> State:
        """h and c are linear maps of the image, [B, F]."""
        state = self.image(feature * self.feature_scale)
        return state[:, : self.units], state[:, -self.units :]

    def step(self, x: tf.Tensor, state: State) -> State:
        """Eq. 2: o_t, h_t = LSTM(x_t, h_{t-1}). The output o_t is the new state's first part."""
        _, (h, c) = self.lstm.cell(x, state)
        return h, c

    def step_from_words(self, words: tf.Tensor, state: State) -> State:
        """`step` on embedded words, tuned: each different word's product is made only once."""
        kernel, recurrent, bias = self.lstm.cell.weights
        different, places = tf.unique(words)
        shares = tf.matmul(self.embedding(different), kernel) + bias
        return apply_gates(tf.gather(shares, places) + tf.matmul(state[0], recurrent), state[1])

    def states(
        self, feature: tf.Tensor, targets: tf.Tensor, layout: Layout, drop: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """`step` over the true words (Eq. 1): the state, [N, H], that must emit each target.

        The states have had no dropout, since the output and the query each draw their own.
        """
        inputs = drop(self.embedding(layout.pack(previous(targets))))
        return layout.run(self.lstm, inputs, self.initial_state(drop(feature)))

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        """The next word's logits, [N, N_t]."""
        return self.output_layer(states)

    def get_config(self) -> dict[str, Any]:
        names = ("vocabulary_size", "feature_width", "units", "feature_scale", "shared_state")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
