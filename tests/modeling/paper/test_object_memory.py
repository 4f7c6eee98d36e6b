import keras
import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.modeling.paper.object_memory import ObjectMemory

RANDOM = np.random.default_rng(0)
STATES, FEATURES = (RANDOM.normal(size=s).astype("f") for s in ((1, 2, 4), (1, 3, 5)))


@pytest.mark.parametrize(
    "classes", [[2, 0, 5], [2, 2, 1], [4, -1, -1], [-1, -1, -1]], ids=str
)  # Full, a class twice, part-filled, empty.
@pytest.mark.parametrize("as_released", [False, True])
def test_a_read_adds_each_slots_match_to_its_class(classes, as_released):
    layer = ObjectMemory(5, 4, 6, None, *((False, "relu") if as_released else (True, None)))
    layer.to_key.bias.assign([0.5, -1, 2, 0])
    key_kernel, key_bias = layer.to_key.get_weights()
    queries = STATES[0] if as_released else STATES[0] @ layer.to_query.get_weights()[0]
    expected = np.zeros((2, 6))
    for feature, kind in zip(FEATURES[0], classes, strict=True):
        if kind >= 0:
            key = feature @ key_kernel + key_bias
            expected[:, kind] += queries @ (key.clip(0) if as_released else key)
    found = layer(STATES, FEATURES, tf.constant([classes]))
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_the_layer_survives_saving_and_loading(tmp_path):
    inputs = [keras.Input((2, 4)), keras.Input((3, 5)), keras.Input((3,), dtype="int32")]
    model = keras.Model(inputs, ObjectMemory(5, 4, 6)(*inputs))
    model.save(tmp_path / "memory.keras")
    loaded = keras.saving.load_model(tmp_path / "memory.keras", {"ObjectMemory": ObjectMemory})
    given = [STATES, FEATURES, np.array([[1, 2, -1]])]
    np.testing.assert_array_equal(loaded(given), model(given))
