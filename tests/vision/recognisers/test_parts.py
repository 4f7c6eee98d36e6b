import numpy as np
import tensorflow as tf

from dnoc_tf.vision.recognisers import parts

EYE, TOY = np.eye(384, dtype=np.float32), 0


def photo(background, toy=None):
    """10 x 20 patches, each of which is one of `EYE`. The toy covers 3 x 4."""
    kinds = np.full((10, 20), background)
    if toy:
        kinds[toy[0] : toy[0] + 3, toy[1] : toy[1] + 4] = TOY
    return EYE[kinds]


def test_what_the_examples_share_is_found_and_boxed_in_another_photo():
    known = parts.shared_parts([photo(1, (1, 2)), photo(2, (6, 15))])
    assert (known.patches == EYE[TOY]).all() and (known.shared == 1).all()
    assert not known.matches(tf.constant(photo(1)))[0].numpy().any()
    matches, matched = known.matches(patches := tf.constant(photo(3, (7, 0))))
    assert matches.numpy().all()
    np.testing.assert_allclose(parts.box_of(patches, matched, matches), [0, 0.7, 0.2, 1])
