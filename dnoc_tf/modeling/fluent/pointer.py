"""Scores the placeholders of the fluent writer, with the paper's object memory."""

import keras
import tensorflow as tf

from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.fluent.prompt import SLOTS
from dnoc_tf.modeling.layers import dense
from dnoc_tf.modeling.paper.object_memory import Memory, ObjectMemory

_UNITS = 64
_STATE_SCALE = 0.1
"""Keeps the first reads near zero, and Adam's first steps from throwing them far."""


class Pointer(keras.layers.Layer):
    """Gives each slot a singular and a plural placeholder, which compete with the decoder's words.

    A placeholder's logit is the memory's read of its slot (Eq. 6), plus the decoder's own logit for
    the first token of the slot's noun. So what the decoder knows of "zebra" counts, though no
    training caption has that word.
    """

    def __init__(self, width: int) -> None:
        super().__init__(name="pointer", dtype="float32", autocast=False)
        with keras.name_scope(self.name):
            self.memory = ObjectMemory(width, _UNITS, SLOTS, width, query_map=True)
            self.number = dense("number", width, 2, kernel_initializer="zeros")
        self.built = True

    def write(self, states: tf.Tensor, slot_ends: tf.Tensor) -> Memory:
        """Eq. 4. A key is made from the decoder's state, [B, T, W], at the end of a slot's hint."""
        features = tf.gather(states, slot_ends, batch_dims=1) * _STATE_SCALE
        return self.memory.write(features, tf.zeros_like(slot_ends) + tf.range(SLOTS))

    def placeholders(
        self, states: tf.Tensor, memory: Memory, of_nouns: tf.Tensor, free: tf.Tensor
    ) -> tf.Tensor:
        """The logits, [B, Q, 2 * S], of every slot's singular and then every slot's plural.

        Args:
          states: [B, Q, W].
          of_nouns: [B, Q, 2 * S], the decoder's logits for their nouns' first tokens.
          free: [B, Q, S], the slots that may be named.
        """
        states *= _STATE_SCALE
        reads = tf.cast(self.memory.read(self.memory.query(states), memory), tf.float32)
        number = tf.repeat(tf.cast(self.number(states), tf.float32), SLOTS, -1)
        logits = of_nouns + tf.tile(reads, [1, 1, 2]) + number
        return tf.where(tf.tile(free, [1, 1, 2]), logits, IMPOSSIBLE)
