"""Matrix products in the forms that a CPU does fastest. They differ only in rounding."""

from collections.abc import Callable

import keras
import tensorflow as tf

_PAGE = 1024
"""Numbers in 4 KB, the stride at which rows start to collide in the cache."""


def widened(matrix: tf.Tensor, if_multiple_of: int = 2 * _PAGE) -> tf.Tensor:
    """A kernel, bias or table with a few spare columns of zeros, if that is faster.

    Rows whose length is a large power of two all fall into the same lines of a CPU's cache, which
    can halve the speed of a product.
    """
    if matrix.shape[-1] % if_multiple_of:
        return tf.convert_to_tensor(matrix)
    return tf.pad(matrix, [[0, 0]] * (len(matrix.shape) - 1) + [[0, 16]])


def times(kernel: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """`x @ kernel` for many steps, which transposes the kernel only once for their gradients.

    The kernel's own gradient is left to the caller.
    """
    transposed = widened(tf.transpose(kernel), _PAGE)

    @tf.custom_gradient
    def product(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        return x @ kernel, lambda upstream: (upstream @ transposed)[:, : kernel.shape[0]]

    return product


def first_rows(x: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`x[:count]`, with a gradient that is several times as fast as a slice's."""
    return tf.split(x, [count, -1])[0]


def _operands(layer: keras.layers.Dense, x: tf.Tensor) -> list[tf.Tensor]:
    return [tf.cast(part, layer.compute_dtype) for part in (x, layer.kernel, layer.bias)]


def few_rows(layer: keras.layers.Dense, x: tf.Tensor) -> tf.Tensor:
    """A linear layer, on few rows of many numbers."""
    x, kernel, bias = _operands(layer, x)
    return tf.nn.bias_add((x @ widened(kernel, _PAGE))[:, : layer.units], bias)


def many_outputs(layer: keras.layers.Dense, x: tf.Tensor) -> tf.Tensor:
    """A linear layer with far more outputs than inputs.

    At the paper's width, the inputs' gradient is faster to make transposed.
    """
    if x.shape[-1] % _PAGE:
        return layer(x)

    @tf.custom_gradient
    def linear(
        x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
        return tf.nn.bias_add(x @ kernel, bias), lambda upstream: [
            tf.transpose(tf.matmul(kernel, upstream, transpose_b=True)),
            tf.matmul(x, upstream, transpose_a=True),
            tf.raw_ops.BiasAddGrad(out_backprop=upstream),
        ]

    return linear(*_operands(layer, x))
