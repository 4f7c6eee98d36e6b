"""Frozen convolutions, written as the matrix products that a CPU does fastest.

On processors without AVX-512, TensorFlow's oneDNN convolution reaches a third of the speed of its
matrix product for 3x3 kernels. So a kernel [size, size, C, K] is first put into one of three forms.
"""

import numpy as np
import tensorflow as tf

# Winograd's F(4, 3), as given by Lavin and Gray (2016).
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_KERNEL = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32)
    / 24
)
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)


def imagenet_normalised(pixels: tf.Tensor) -> tf.Tensor:
    """RGB from 0 to 255, as torchvision's networks take it."""
    mean, spread = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
    return (pixels - mean) / spread


def as_unfolded(kernel: np.ndarray) -> np.ndarray:
    """A 3x3 kernel as [9 C, K], for one product with all windows."""
    return kernel.reshape(-1, kernel.shape[-1])


def as_winograd(kernel: np.ndarray) -> np.ndarray:
    """A 3x3 kernel for stride 1 as [36, C, K], which takes a quarter of the multiplications."""
    return (np.kron(_KERNEL, _KERNEL) @ kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])


def fastest_form(kernel: np.ndarray, stride: int, widest: int = 256) -> np.ndarray:
    """The form of a kernel that is fastest on this machine."""
    size, _, channels, _ = kernel.shape
    if size != 3 or channels <= 3 or tf.config.get_visible_devices("GPU"):
        return kernel
    # Winograd's kernel is four times as large, which wide layers on small maps do not repay.
    return as_winograd(kernel) if stride == 1 and channels <= widest else as_unfolded(kernel)


def convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    """PyTorch's `Conv2d` with `padding=size // 2`, on one image [1, H, W, C], in any form."""
    if len(kernel.shape) == 2:
        return _unfolded(x, kernel, stride)
    return _winograd(x, kernel) if len(kernel.shape) == 3 else _direct(x, kernel, stride)


def _windows(x: tf.Tensor, size: int, stride: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Pads `x`. Returns its pixels as rows, and each window's row numbers, [h, w, size²]."""
    x = tf.pad(x[0], [[1, size - 2], [1, size - 2], [0, 0]])
    height, width = tf.unstack(tf.shape(x)[:2])
    tops, lefts = (tf.range(0, length - size + 1, stride) for length in (height, width))
    inside = np.arange(size * size, dtype=np.int32)
    corners = tops[:, None, None] * width + lefts[None, :, None]
    return tf.reshape(x, [-1, x.shape[-1]]), corners + (inside // size * width + inside % size)


def _direct(x: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    pad = kernel.shape[0] // 2
    if pad == 0:
        x = x if stride == 1 else tf.nn.max_pool2d(x, 1, stride, "VALID")  # Skips.
        return tf.nn.conv2d(x, kernel, 1, "VALID")
    return tf.nn.conv2d(x, kernel, stride, [[0, 0], [pad, pad], [pad, pad], [0, 0]])


def _unfolded(x: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    pixels, windows = _windows(x, 3, stride)
    y = tf.reshape(tf.gather(pixels, windows), [-1, kernel.shape[0]]) @ kernel
    return tf.reshape(y, [1, tf.shape(windows)[0], tf.shape(windows)[1], y.shape[-1]])


def _winograd(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """On tiles of 4x4."""
    _, inputs, outputs = kernel.shape
    pixels, windows = _windows(x, 6, 4)
    tiles = tf.gather(pixels, tf.transpose(tf.reshape(windows, [-1, 36])))
    tiles = tf.matmul(np.kron(_INPUT, _INPUT), tf.reshape(tiles, [36, -1]))
    tiles = tf.reshape(tiles, [36, -1, inputs]) @ kernel
    tiles = tf.matmul(np.kron(_OUTPUT, _OUTPUT), tf.reshape(tiles, [36, -1]))
    down, across = tf.unstack(tf.shape(windows)[:2])
    rows, columns = tf.range(tf.shape(x)[1])[:, None], tf.range(tf.shape(x)[2])
    place = ((rows % 4 * 4 + columns % 4) * down + rows // 4) * across + columns // 4
    return tf.gather(tf.reshape(tiles, [-1, outputs]), place[None])
