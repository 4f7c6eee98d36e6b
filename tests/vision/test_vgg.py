import os

import keras
import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.vision.hub import HubModel
from dnoc_tf.vision.vgg import Vgg16
from dnoc_tf.vision.vision import Vision


def test_fc7_is_keras_fc2_on_the_central_crop_in_bgr_less_the_mean(tmp_path):
    network = keras.applications.VGG16(weights=None)
    network.save_weights(path := tmp_path / "vgg.weights.h5")
    encoder = Vgg16(str(path))
    encoder.load()
    path.unlink()
    image = np.random.default_rng(0).integers(0, 256, (256, 300, 3), np.uint8)
    pixels = image[None, 16:240, 38:262, ::-1] - np.float32([103.939, 116.779, 123.68])
    expected = keras.Model(network.input, network.get_layer("fc2").output)(pixels)[0].numpy()
    found = encoder.encode(tf.constant(image))
    assert expected.shape == (4096,) and expected.max() > 0.01
    np.testing.assert_allclose(found.feature, expected, atol=1e-3 * expected.max())
    assert found.feature_map.shape == (14, 14, 512)


def test_weights_are_imagenets_unless_asked_and_never_random_by_accident(tmp_path):
    assert Vgg16().identity()["weights"].startswith("md5:")
    for weights in (None, "models/missing.h5", str(tmp_path / "missing.h5")):
        with pytest.raises(DnocError, match="'imagenet', 'random' or"):
            Vgg16(weights)


def test_timms_weights_give_the_imagenet_classes_and_the_confidence_that_timm_gives(
    shared, downloads
):
    """The expected values are those of timm 1.0.32 with its own preprocessing."""
    encoder = Vgg16("timm/vgg16.tv_in1k")
    see, given = Vision(encoder).graphs(), Detections.of([])
    files = HubModel(encoder.weights, "")
    head = files.weights("head.fc.bias", lambda name: "head" in name)
    # A goldfish, an American lobster, an abacus and a radiator.
    for name, kind, chance in [(0, 1, 0.999), (10, 122, 0.718), (30, 398, 0.662), (70, 753, 0.817)]:
        fc7 = see(read_photo(shared / f"things/images/{name:03d}.jpg"), given).feature
        chances = tf.nn.softmax(head["head.fc.weight"] @ fc7 + head["head.fc.bias"]).numpy()
        assert (chances.argmax(), chances.max()) == (kind, pytest.approx(chance, abs=0.02))
    for shape in ((1, 1, 3), (2, 9000, 3)):
        assert np.isfinite(see(np.zeros(shape, np.uint8), given).feature).all()
    folder = os.path.dirname(files.path("config.json"))
    assert Vgg16(folder).identity() == encoder.identity() != Vgg16().identity()


def test_a_folder_with_another_of_timms_models_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "vgg16_bn"}')
    with pytest.raises(DnocError, match="sets architecture to 'vgg16_bn'"):
        Vgg16(str(tmp_path)).load()
