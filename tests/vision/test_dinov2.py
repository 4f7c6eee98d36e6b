import pathlib

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.vision.dinov2 import patches_graph
from tests.vision.make_dinov2_reference import image


def test_its_patches_are_those_of_transformers(real_dinov2):
    expected = np.load(pathlib.Path(__file__).with_name("dinov2_reference.npy"))
    found = patches_graph()(image()).numpy().reshape(-1, 384)[::100]
    assert (found * expected).sum(1).min() > 0.998  # Its bicubic kernel for positions differs.


@pytest.mark.parametrize(
    "size, grid", [((300, 300), (28, 28)), ((100, 900), (9, 84)), ((1, 5000), (4, 196))]
)
def test_a_photo_is_read_at_its_own_shape(size, grid):
    assert patches_graph()(tf.zeros([*size, 3], tf.uint8)).shape[:2] == grid
