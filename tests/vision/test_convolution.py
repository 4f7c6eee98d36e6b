import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.vision.convolution import as_unfolded, as_winograd, convolve
from dnoc_tf.vision.pooling import pool_boxes


@pytest.mark.parametrize("shape", [(1, 1), (4, 8), (7, 13)])
@pytest.mark.parametrize(
    "form, size, stride",
    [
        (np.asarray, 7, 2),
        (np.asarray, 1, 2),
        (as_unfolded, 3, 1),
        (as_unfolded, 3, 2),
        (as_winograd, 3, 1),
    ],
)
def test_each_form_is_a_convolution_with_half_padding(form, size, stride, shape):
    random = np.random.default_rng(0)
    x, kernel = (random.normal(size=s).astype("f") for s in ((*shape, 3), (size, size, 3, 5)))
    padded = np.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))
    expected = np.einsum("hwcij,ijck->hwk", windows[::stride, ::stride], kernel)
    found = convolve(tf.constant(x[None]), tf.constant(form(kernel)), stride)
    np.testing.assert_allclose(found[0], expected, atol=1e-3)


def test_a_box_averages_the_cells_by_how_much_of_them_it_covers():
    feature_map = tf.constant([[[0.0], [3]], [[6], [9]]])
    boxes = tf.constant([[0, 0, 1, 1], [0.5, 0, 1, 0.5], [0.25, 0, 1, 0.5], [1, 1, 1, 1.0]])
    np.testing.assert_allclose(pool_boxes(feature_map, boxes)[:, 0], [4.5, 3, 2, 9], atol=1e-4)
