"""DETR (Carion et al. 2020) for inference, as two Keras layers filled from the published weights.

The Model Garden's DETR is Keras 2 with its own checkpoint layout, so the network is written here.
"""

import math

import numpy as np
import tensorflow as tf

from dnoc_tf.vision import detr_weights
from dnoc_tf.vision.convolution import convolve
from dnoc_tf.vision.transformer import Pretrained, Published, Tree, attend, linear, norm, repeat

_STAGE_STRIDES = (1, 2, 2, 2)


def _conv(weights: Tree, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    return tf.nn.bias_add(convolve(x, weights["kernel"], stride), weights["bias"])


def _bottleneck(weights: Tree, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    y = tf.nn.relu(_conv(weights["reduce"], x))
    y = tf.nn.relu(_conv(weights["spatial"], y, stride))
    shortcut = _conv(weights["shortcut"], x, stride) if "shortcut" in weights else x
    return tf.nn.relu(_conv(weights["expand"], y) + shortcut)


class ResNet(Pretrained):
    """Normalised pixels [1, H, W, 3] to the last feature map [1, H/32, W/32, 2048]."""

    def __init__(self, weights: Published) -> None:
        super().__init__(detr_weights.resnet(weights, _STAGE_STRIDES))

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        x = tf.nn.relu(_conv(self.tree["stem"], pixels, stride=2))
        x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
        for stage, stride in zip(self.tree["stages"], _STAGE_STRIDES, strict=True):
            x = repeat(_bottleneck, stage["others"], _bottleneck(stage["first"], x, stride))
        return x


def _sine_positions(height: tf.Tensor, width: tf.Tensor, depth: int) -> tf.Tensor:
    """[height * width, depth]: half of the channels for the row, half for the column."""
    half = depth // 2
    periods = (10000.0 ** (np.arange(0, half, 2) / half)).astype(np.float32)

    def along(count: tf.Tensor) -> tf.Tensor:
        steps = tf.cast(tf.range(1, count + 1), tf.float32)
        angles = (steps / (steps[-1] + 1e-6) * (2 * math.pi))[:, None] / periods
        return tf.reshape(tf.stack([tf.sin(angles), tf.cos(angles)], -1), [-1, half])

    return tf.concat([tf.repeat(along(height), width, 0), tf.tile(along(width), [height, 1])], -1)


class DetrTransformer(Pretrained):
    """One feature map [h, w, 2048] to each query's vector, class logits and box."""

    def __init__(self, weights: Published, heads: int) -> None:
        super().__init__(detr_weights.transformer(weights, heads))
        self.heads = heads

    def _attend(self, weights: Tree, x: tf.Tensor, *sources: tf.Tensor) -> tf.Tensor:
        """Multi-head attention from the `sources` of queries, keys and values, added to `x`."""
        return norm(weights["norm"], x + attend(weights, self.heads, *sources))

    def _blocks(
        self, stack: Tree, x: tf.Tensor, position: tf.Tensor, *image: tf.Tensor
    ) -> tf.Tensor:
        """The encoder, or the decoder, which also attends to the `image`'s keys and values."""

        def block(weights: Tree, x: tf.Tensor) -> tf.Tensor:
            placed = x + position
            x = self._attend(weights["own"], x, placed, placed, x)
            if image:
                x = self._attend(weights["cross"], x, x + position, *image)
            wide = tf.nn.relu(linear(weights["widen"], x))
            return norm(weights["norm"], x + linear(weights["narrow"], wide))

        return repeat(block, stack, x)

    def call(self, feature_map: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns vectors [Q, 256], logits [Q, classes + 1] and (cx, cy, w, h) boxes [Q, 4]."""
        tree, shape = self.tree, tf.shape(feature_map)
        queries = tf.convert_to_tensor(tree["queries"])
        position = _sine_positions(shape[0], shape[1], queries.shape[1])
        image = linear(tree["project"], tf.reshape(feature_map, [-1, feature_map.shape[-1]]))
        image = self._blocks(tree["encoder"], image, position)
        x = self._blocks(tree["decoder"], tf.zeros_like(queries), queries, image + position, image)
        x = boxes = norm(tree["norm"], x)
        *hidden, last = tree["locate"]
        for weights in hidden:
            boxes = tf.nn.relu(linear(weights, boxes))
        return x, linear(tree["classify"], x), tf.sigmoid(linear(last, boxes))
