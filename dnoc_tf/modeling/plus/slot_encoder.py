"""Turns an image and its slots into vectors that have seen each other."""

from typing import NamedTuple

import keras
import tensorflow as tf

from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layers import dense, embedding
from dnoc_tf.modeling.plus.attention import AttentionBlock, apply, unit_scale
from dnoc_tf.selection.grouping import GEOMETRY_WIDTH
from dnoc_tf.text import names
from dnoc_tf.vision.scene import Widths

EMPTY, UNKNOWN, PERSON, FIRST_KNOWN = -1, 0, 1, 2
_PHOTO_NORM = 8
"""The length of a photo's vectors. Adam moves each weight at one rate, so with a fixed length the
layers that start at zero catch up at the same pace for an encoder of any width and scale."""


class Inputs(NamedTuple):
    """An image and its slots. A vector that is not read is (): tf.data crashes on empty tensors."""

    feature: tf.Tensor  # [B, F]
    classes: tf.Tensor  # [B, S]: EMPTY, UNKNOWN, PERSON or a known label's number
    units: tf.Tensor  # [B, S]: the name's place in `names.UNITS`
    geometry: tf.Tensor  # [B, S, GEOMETRY_WIDTH]
    regions: tf.Tensor  # [B, S, C], the slots' `encoder_keys`
    meanings: tf.Tensor = ()  # [B, S], each name's row in an open model's `Meanings`, or -1
    name_vectors: tf.Tensor = ()  # [B, S, F], the text vector of a name that has no row, or zeros

    @property
    def visible(self) -> tf.Tensor:
        """[B, 1 + S]: the whole scene, and the slots that are filled."""
        return tf.pad(self.classes != EMPTY, [[0, 0], [1, 0]], constant_values=True)

    @property
    def readable(self) -> tf.Tensor:
        """[B, S], the slots that can fill a placeholder."""
        return (self.classes != EMPTY) & (self.classes != PERSON)


class SlotEncoder(keras.layers.Layer):
    """`Inputs` to [B, 1 + S, W]: a vector for the whole scene, then one for each slot.

    Args:
      known: How many labels have an embedding of their own.
    """

    def __init__(
        self, known: int, widths: Widths, width: int, hide_labels: float, hide_photos: float
    ) -> None:
        super().__init__(name="slot_encoder", autocast=False)
        self.hide_labels = hide_labels
        self.hide_photos = hide_photos
        spread = keras.initializers.RandomNormal(stddev=0.7)
        classes = FIRST_KNOWN + known + 1  # The last stands for the whole scene.
        shapes = GEOMETRY_WIDTH + len(names.UNITS)
        # These start at zero, so that a model trained on boxes can go on to learn from photos.
        zeros = {"kernel_initializer": "zeros", "use_bias": False}
        with keras.name_scope(self.name):
            self.labels = embedding("labels", classes, width, embeddings_initializer=spread)
            self.shape_in = dense("shape_in", shapes, width, activation="relu")
            self.shape_out = dense("shape_out", width, width)
            self.photo = widths.feature and dense("photo", widths.feature, width, **zeros)
            self.region = widths.encoder_key and dense("looks", widths.encoder_key, width, **zeros)
            self.among_slots = AttentionBlock("slots", width)
        self.built = True

    def call(self, inputs: Inputs, drop: Dropout, more: tf.Tensor | None = None) -> tf.Tensor:
        """`more`, [B, 1 + S, W], is added to the vectors before they see each other."""
        batch, classes = tf.shape(inputs.classes)[0], inputs.classes
        hidden = drop.chance(self.hide_labels, tf.shape(classes)) & (classes >= FIRST_KNOWN)
        classes = tf.where(hidden | (classes == EMPTY), UNKNOWN, classes)
        shape = tf.concat([inputs.geometry, tf.one_hot(inputs.units, len(names.UNITS))], -1)
        slots = self.labels(classes) + apply(self.shape_out, apply(self.shape_in, shape))
        whole = self.labels(tf.fill([batch, 1], self.labels.input_dim - 1))
        shown = tf.cast(~drop.chance(self.hide_photos, [batch, 1, 1]), tf.float32)

        def seen(layer: keras.layers.Dense, vectors: tf.Tensor) -> tf.Tensor:
            scale = shown * _PHOTO_NORM * vectors.shape[-1] ** -0.5
            vectors = unit_scale(tf.sqrt(tf.nn.relu(vectors))) * scale
            # A photo identifies its captions, so it is dropped harder: 0.36 where words get 0.2.
            return apply(layer, drop(vectors, 1 - (1 - drop.rate) ** 2))

        if self.photo:
            whole += seen(self.photo, inputs.feature[:, None])
        if self.region:
            slots += seen(self.region, inputs.regions)
        x = tf.concat([whole, slots], 1)
        x, block = unit_scale(x if more is None else x + more), self.among_slots
        found = block.attend(apply(block.query, x), block.keys_and_values(x), inputs.visible)
        return block.combine(x, found, drop)
