"""The parts that pretrained networks share, for inference, and their published weights.

A user waits for a graph to be traced and optimised before the first caption. So blocks are plain
functions of a `Tree`, and those of the same shape are stacked and run as the body of one loop.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Published = Mapping[str, np.ndarray]
"""PyTorch's arrays by name."""
Tree = Any
"""Nested dicts and lists of weights."""
_BFLOAT16 = tf.bfloat16.as_numpy_dtype
_ALIGNMENT, _STRIP = 64, 64


class Pretrained(keras.layers.Layer):
    """A frozen layer that is complete at construction. Weights are float32, unless bfloat16."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(trainable=False, dtype="float32")
        self.tree = tf.nest.map_structure(_variable, tree)
        self.built = True


def _aligned(shape: Sequence[int], dtype: Any) -> np.ndarray:
    """An empty array that starts where TensorFlow wants a tensor to."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """A transposed matrix is copied in strips that fit the cache, which is twice as fast."""
    if source.ndim != 2 or source.flags.c_contiguous:
        target[...] = source
        return
    for start in range(0, source.shape[1], _STRIP):
        target[:, start : start + _STRIP] = source[:, start : start + _STRIP]


def _variable(value: np.ndarray) -> tf.Variable:
    """It shares the memory of a `stacked` array, which `tf.Variable` would copy twice."""
    dtype, bits = (_BFLOAT16, np.uint16) if value.dtype == _BFLOAT16 else (np.float32, np.uint32)
    is_ready = value.dtype == dtype and value.flags.carray and not value.ctypes.data % _ALIGNMENT
    if not is_ready:
        source, value = value, _aligned(value.shape, dtype)
        _copy(source, value)
    raw: np.ndarray = value.view(bits)
    tensor = tf.experimental.dlpack.from_dlpack(raw.__dlpack__())
    return tf.Variable(tf.bitcast(tensor, dtype), trainable=False)


def repeat(block: Callable[[Tree, tf.Tensor], tf.Tensor], stack: Tree, x: tf.Tensor) -> tf.Tensor:
    """Passes `x` through the block with each of the stacked weights in turn."""
    count, one = tf.nest.flatten(stack)[0].shape[0], tf.constant([1])

    def step(number: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        following = number + 1

        def own(stacked: tf.Variable) -> tf.Tensor:  # `stacked[number]`, in fewer ops.
            part = tf.strided_slice(stacked, number, following, one, shrink_axis_mask=1)
            return tf.ensure_shape(part, stacked.shape[1:])

        return following, tf.ensure_shape(block(tf.nest.map_structure(own, stack), x), x.shape)

    return tf.while_loop(lambda number, _: number[0] < count, step, (tf.constant([0]), x))[1]


def linear(weights: Tree, x: tf.Tensor) -> tf.Tensor:
    """In the precision of the weights."""
    kernel = weights["kernel"]
    return tf.nn.bias_add(tf.matmul(tf.cast(x, kernel.dtype), kernel), weights["bias"])


def norm(weights: Tree, x: tf.Tensor, epsilon: float = 1e-5) -> tf.Tensor:
    x -= tf.reduce_mean(x, -1, keepdims=True)
    variance = tf.reduce_mean(x * x, -1, keepdims=True)
    return x * tf.math.rsqrt(variance + epsilon) * weights["scale"] + weights["bias"]


def attend(weights: Tree, heads: int, *sources: tf.Tensor) -> tf.Tensor:
    """Multi-head attention, from the rows [N, W] that give the queries, keys and values."""
    width = sources[0].shape[-1]
    q, k, v = (
        tf.transpose(
            tf.reshape(linear(weights[name], rows), [-1, heads, width // heads]), [1, 0, 2]
        )
        for name, rows in zip(("query", "key", "value"), sources, strict=True)
    )
    mixed = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)), v)
    return linear(weights["out"], tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, width]))


def children(weights: Published, prefix: str) -> list[str]:
    """The names of the numbered children of `prefix`."""
    start = len(prefix) + 1
    numbers = {name[start:].split(".")[0] for name in weights if name.startswith(f"{prefix}.")}
    return [f"{prefix}.{number}" for number in range(len(numbers))]


def stacked(names: Sequence[str], block: Callable[[str], Tree], precision: str = "float32") -> Tree:
    """The named blocks' weights along a new first axis. Only one block is held besides them."""
    stack, dtype = None, tf.as_dtype(precision).as_numpy_dtype
    for number, tree in enumerate(map(block, names)):
        if stack is None:
            stack = tf.nest.map_structure(lambda x: _aligned((len(names), *x.shape), dtype), tree)
        for whole, part in zip(tf.nest.flatten(stack), tf.nest.flatten(tree), strict=True):
            _copy(part, whole[number, ...])
    return stack


def linear_weights(weights: Published, name: str, scale: float | np.ndarray = 1.0) -> Tree:
    kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return {"kernel": kernel.reshape(len(kernel), -1).T * scale, "bias": bias * scale}


def norm_weights(weights: Published, name: str) -> Tree:
    return {"scale": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}


def attention_weights(weights: Published, name: str, heads: int) -> Tree:
    """Attention's scale is folded into the query projection."""
    depth = len(weights[f"{name}.q_proj.bias"]) // heads
    return {
        "query": linear_weights(weights, f"{name}.q_proj", depth**-0.5),
        "key": linear_weights(weights, f"{name}.k_proj"),
        "value": linear_weights(weights, f"{name}.v_proj"),
        "out": linear_weights(weights, f"{name}.out_proj"),
    }
