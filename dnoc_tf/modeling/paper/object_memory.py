"""The key-value object memory (section 3.3)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dnoc_tf.modeling.dropout import NO_DROPOUT, Dropout
from dnoc_tf.modeling.layers import dense


class Memory(NamedTuple):
    """M_obj, for each image of a batch.

    Attributes:
      keys: K, [B, N_det, H].
      values: V, [B, N_det, N_D], one-hot. An empty slot's row is zero, so no read sees it.
    """

    keys: tf.Tensor
    values: tf.Tensor

    def gather(self, images: tf.Tensor) -> "Memory":
        return Memory(tf.gather(self.keys, images), tf.gather(self.values, images))


class ObjectMemory(keras.layers.Layer):
    """Maps a hidden state to a label by the features of the detected objects.

    Args:
      feature_width: N_f, the width of a detection's feature.
      units: The width of the query and the keys.
      num_classes: N_D.
      state_width: That of the hidden state, if it is not `units`.
      query_map: Whether the state has a map of its own, besides that of the keys.
      key_activation: Such as "relu".
    """

    def __init__(
        self,
        feature_width: int,
        units: int,
        num_classes: int,
        state_width: int | None = None,
        query_map: bool = True,
        key_activation: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "memory", **kwargs})
        self.feature_width = feature_width
        self.units = units
        self.num_classes = num_classes
        self.state_width = state_width
        self.query_map = query_map
        self.key_activation = key_activation
        with keras.name_scope(self.name):
            self.to_key = dense("key", feature_width, units, activation=key_activation)
            if query_map:
                self.to_query = dense("query", state_width or units, units, use_bias=False)
        self.built = True

    def write(self, features: tf.Tensor, classes: tf.Tensor, drop: Dropout = NO_DROPOUT) -> Memory:
        """Eq. 4 for each detection: features [B, N_det, N_f] and classes [B, N_det], -1 if none."""
        keys = drop(self.to_key(drop(features)))
        return Memory(keys, tf.one_hot(classes, self.num_classes, dtype=keys.dtype))

    def query(self, states: tf.Tensor) -> tf.Tensor:
        """Eq. 3, for the state h that emits <PL>. As (w h) · f = h · (wᵀ f), the keys hold w."""
        return self.to_query(states) if self.query_map else states

    def address(self, queries: tf.Tensor, memory: Memory) -> tf.Tensor:
        """q Kᵀ: how well each of [B, Q, H] queries fits each slot, [B, Q, N_det]."""
        return tf.matmul(queries, memory.keys, transpose_b=True)

    def read(self, queries: tf.Tensor, memory: Memory) -> tf.Tensor:
        """Eq. 5 and 6: w_obj = (q Kᵀ) V, [B, Q, N_D]. There is no softmax over the slots."""
        return self.address(queries, memory) @ memory.values

    def call(self, states: tf.Tensor, features: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return self.read(self.query(states), self.write(features, classes))

    def get_config(self) -> dict[str, Any]:
        names = "feature_width units num_classes state_width query_map key_activation".split()
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
