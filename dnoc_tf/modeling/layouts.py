"""Two ways to lay a batch of captions out as rows of tokens. They give the same results.

Models are written once, on [N, ...] token rows. `Packed` leaves out the padding, which is fastest
on a CPU. `Padded` keeps every shape static, which cuDNN and TPUs need.
"""

import abc
from collections.abc import Callable

import keras
import tensorflow as tf

State = tuple[tf.Tensor, tf.Tensor]
"""An LSTM's `(h, c)`."""


def apply_gates(gates: tf.Tensor, cell: tf.Tensor) -> State:
    """The end of `SequenceModel.step`, for the tuned forms that make the gates' products apart."""
    write, forget, candidate, output = tf.split(gates, 4, axis=-1)
    cell = tf.sigmoid(forget) * cell + tf.sigmoid(write) * tf.tanh(candidate)
    return tf.sigmoid(output) * tf.tanh(cell), cell


class Layout(abc.ABC):
    """The layout of one batch.

    Args:
      real: [B, T], true for each caption's tokens and false for the padding after them.

    Attributes:
      rows: [N], the caption that each token row belongs to.
    """

    rows: tf.Tensor

    def __init__(self, real: tf.Tensor) -> None:
        self.batch = tf.shape(real)[0]
        self.steps = real.shape[1]

    @abc.abstractmethod
    def pack(self, x: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] to [N, ...]."""

    @abc.abstractmethod
    def unpack(self, x: tf.Tensor) -> tf.Tensor:
        """[N, ...] to [B, T, ...]."""

    @abc.abstractmethod
    def only(self, wanted: tf.Tensor, compute: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        """`compute` of token rows' numbers, [N, C]. Rows that are not `wanted` may be zeros."""

    @abc.abstractmethod
    def run(self, lstm: keras.layers.LSTM, x: tf.Tensor, state: State) -> tf.Tensor:
        """Runs the LSTM over inputs [N, E] from `state`. Returns its outputs, [N, H]."""


class Padded(Layout):
    """Every step of every caption, through Keras's own LSTM."""

    def __init__(self, real: tf.Tensor) -> None:
        super().__init__(real)
        self.rows = tf.range(self.batch * self.steps) // self.steps

    def pack(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(x, [-1, *x.shape[2:]])

    def unpack(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(x, [-1, self.steps, *x.shape[1:]])

    def only(self, wanted: tf.Tensor, compute: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        return compute(tf.range(tf.size(wanted)))

    def run(self, lstm: keras.layers.LSTM, x: tf.Tensor, state: State) -> tf.Tensor:
        # No mask: padding comes last and has no weight in any loss, and cuDNN refuses empty rows.
        return self.pack(lstm(self.unpack(x), initial_state=list(state)))


class Packed(Layout):
    """Real tokens only, step by step, with the longest captions first in each step."""

    def __init__(self, real: tf.Tensor) -> None:
        super().__init__(real)
        counts = tf.cast(real, tf.int32)
        self._order = tf.argsort(tf.reduce_sum(counts, 1), direction="DESCENDING", stable=True)
        self._sizes = tf.reduce_sum(counts, 0)
        places = tf.cast(tf.where(tf.transpose(tf.gather(real, self._order))), tf.int32)
        self.rows = tf.gather(self._order, places[:, 1])
        self._index = tf.stack([self.rows, places[:, 0]], 1)

    def pack(self, x: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(x, self._index)

    def unpack(self, x: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(self._index, x, [self.batch, self.steps, *x.shape[1:]])

    def only(self, wanted: tf.Tensor, compute: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        places = tf.cast(tf.where(wanted), tf.int32)
        found = compute(places[:, 0])
        return tf.scatter_nd(places, found, [tf.size(wanted), found.shape[-1]])

    def run(self, lstm: keras.layers.LSTM, x: tf.Tensor, state: State) -> tf.Tensor:
        kernel, recurrent, bias = (tf.cast(w, x.dtype) for w in lstm.cell.weights)
        h, c = (tf.gather(part, self._order) for part in state)
        # The input's share of the gates is one product for all steps.
        gates, outputs = tf.nn.bias_add(x @ kernel, bias), []
        for step in tf.split(gates, self._sizes, num=self.steps):
            h, c = (tf.split(part, [tf.shape(step)[0], -1])[0] for part in (h, c))
            h, c = apply_gates(step + h @ recurrent, c)
            outputs.append(h)
        return tf.ensure_shape(tf.concat(outputs, 0), [None, lstm.units])
