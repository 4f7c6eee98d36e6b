"""DETR (Carion et al. 2020) for inference, as two Keras layers filled from the published weights.

The Model Garden's DETR is Keras 2 with its own checkpoint layout, so the network is written here.
A user waits for its graph to be traced and optimised before the first caption. So blocks are plain
functions, and those of the same shape are the body of one loop.
"""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.vision import detr_weights
from dnoc_tf.vision.convolution import convolve
from dnoc_tf.vision.detr_weights import EPSILON, Published, Tree

_STAGE_STRIDES = (1, 2, 2, 2)


class _Pretrained(keras.layers.Layer):
    """A frozen layer that is complete at construction."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(trainable=False, dtype="float32")
        self.tree = tf.nest.map_structure(
            lambda value: tf.Variable(np.ascontiguousarray(value, np.float32), trainable=False),
            tree,
        )
        self.built = True


def _repeat(block: Callable[[Tree, tf.Tensor], tf.Tensor], stack: Tree, x: tf.Tensor) -> tf.Tensor:
    """Passes `x` through the block with each of the stacked weights in turn."""
    count, one = tf.nest.flatten(stack)[0].shape[0], tf.constant([1])

    def step(number: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        following = number + 1

        def own(stacked: tf.Variable) -> tf.Tensor:  # `stacked[number]`, in fewer ops.
            part = tf.strided_slice(stacked, number, following, one, shrink_axis_mask=1)
            return tf.ensure_shape(part, stacked.shape[1:])

        return following, tf.ensure_shape(block(tf.nest.map_structure(own, stack), x), x.shape)

    return tf.while_loop(lambda number, _: number[0] < count, step, (tf.constant([0]), x))[1]


def _conv(weights: Tree, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    return tf.nn.bias_add(convolve(x, weights["kernel"], stride), weights["bias"])


def _bottleneck(weights: Tree, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    y = tf.nn.relu(_conv(weights["reduce"], x))
    y = tf.nn.relu(_conv(weights["spatial"], y, stride))
    shortcut = _conv(weights["shortcut"], x, stride) if "shortcut" in weights else x
    return tf.nn.relu(_conv(weights["expand"], y) + shortcut)


class ResNet(_Pretrained):
    """Normalised pixels [1, H, W, 3] to the last feature map [1, H/32, W/32, 2048]."""

    def __init__(self, weights: Published) -> None:
        super().__init__(detr_weights.resnet(weights, _STAGE_STRIDES))

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        x = tf.nn.relu(_conv(self.tree["stem"], pixels, stride=2))
        x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
        for stage, stride in zip(self.tree["stages"], _STAGE_STRIDES, strict=True):
            x = _repeat(_bottleneck, stage["others"], _bottleneck(stage["first"], x, stride))
        return x


def _linear(weights: Tree, x: tf.Tensor) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights["kernel"]), weights["bias"])


def _norm(weights: Tree, x: tf.Tensor) -> tf.Tensor:
    x -= tf.reduce_mean(x, -1, keepdims=True)
    variance = tf.reduce_mean(x * x, -1, keepdims=True)
    return x * tf.math.rsqrt(variance + EPSILON) * weights["scale"] + weights["bias"]


def _sine_positions(height: tf.Tensor, width: tf.Tensor, depth: int) -> tf.Tensor:
    """[height * width, depth]: half of the channels for the row, half for the column."""
    half = depth // 2
    periods = (10000.0 ** (np.arange(0, half, 2) / half)).astype(np.float32)

    def along(count: tf.Tensor) -> tf.Tensor:
        steps = tf.cast(tf.range(1, count + 1), tf.float32)
        angles = (steps / (steps[-1] + 1e-6) * (2 * math.pi))[:, None] / periods
        return tf.reshape(tf.stack([tf.sin(angles), tf.cos(angles)], -1), [-1, half])

    return tf.concat([tf.repeat(along(height), width, 0), tf.tile(along(width), [height, 1])], -1)


class DetrTransformer(_Pretrained):
    """One feature map [h, w, 2048] to each query's vector, class logits and box."""

    def __init__(self, weights: Published, heads: int) -> None:
        super().__init__(detr_weights.transformer(weights, heads))
        self.heads = heads

    def _attend(self, weights: Tree, x: tf.Tensor, *sources: tf.Tensor) -> tf.Tensor:
        """Multi-head attention from the `sources` of queries, keys and values, added to `x`."""
        width = x.shape[-1]
        split = [-1, self.heads, width // self.heads]
        q, k, v = (
            tf.transpose(tf.reshape(_linear(weights[name], rows), split), [1, 0, 2])
            for name, rows in zip(("query", "key", "value"), sources, strict=True)
        )
        mixed = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)), v)
        mixed = tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, width])
        return _norm(weights["norm"], x + _linear(weights["out"], mixed))

    def _blocks(
        self, stack: Tree, x: tf.Tensor, position: tf.Tensor, *image: tf.Tensor
    ) -> tf.Tensor:
        """The encoder, or the decoder, which also attends to the `image`'s keys and values."""

        def block(weights: Tree, x: tf.Tensor) -> tf.Tensor:
            placed = x + position
            x = self._attend(weights["own"], x, placed, placed, x)
            if image:
                x = self._attend(weights["cross"], x, x + position, *image)
            wide = tf.nn.relu(_linear(weights["widen"], x))
            return _norm(weights["norm"], x + _linear(weights["narrow"], wide))

        return _repeat(block, stack, x)

    def call(self, feature_map: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns vectors [Q, 256], logits [Q, classes + 1] and (cx, cy, w, h) boxes [Q, 4]."""
        tree, shape = self.tree, tf.shape(feature_map)
        queries = tf.convert_to_tensor(tree["queries"])
        position = _sine_positions(shape[0], shape[1], queries.shape[1])
        image = _linear(tree["project"], tf.reshape(feature_map, [-1, feature_map.shape[-1]]))
        image = self._blocks(tree["encoder"], image, position)
        x = self._blocks(tree["decoder"], tf.zeros_like(queries), queries, image + position, image)
        x = boxes = _norm(tree["norm"], x)
        *hidden, last = tree["locate"]
        for weights in hidden:
            boxes = tf.nn.relu(_linear(weights, boxes))
        return x, _linear(tree["classify"], x), tf.sigmoid(_linear(last, boxes))
