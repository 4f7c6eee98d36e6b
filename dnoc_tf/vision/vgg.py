"""VGG-16, the paper's image encoder."""

import os
from typing import Any

import gin
import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.downloads import Download
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.vision.interfaces import Encoding, ImageEncoder

IMAGENET = Download(
    "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/"
    "vgg16_weights_tf_dim_ordering_tf_kernels.h5",
    checksum="md5:64373286793e3c8b2b4e3219cbf3544b",
)
_SHORT_SIDE, _CROP = 256, 224


def centre_crop(image: tf.Tensor) -> tf.Tensor:
    """The central 224 pixels of the photo at 256 on its short side."""
    shape = tf.shape(image)[:2]
    side = tf.maximum(1, (tf.reduce_min(shape) * _CROP + _SHORT_SIDE // 2) // _SHORT_SIDE)
    top, left = tf.unstack((shape - side) // 2)
    return tf.image.resize(image[top : top + side, left : left + side], [_CROP] * 2, antialias=True)


@gin.configurable
class Vgg16(ImageEncoder):
    """The image feature is fc7, which Keras calls fc2, after its ReLU.

    The crop hides a photo's edges, so the feature map comes from a second view: the whole photo,
    squeezed to the same size.

    Args:
      weights: "imagenet", the path of a Keras weights file, or "random" for trying the pipeline.
    """

    def __init__(self, weights: str = "imagenet") -> None:
        super().__init__()
        self.weights = os.path.expanduser(weights or "")
        if self.weights not in ("imagenet", "random") and not os.path.isfile(self.weights):
            raise DnocError(
                f"Vgg16.weights is {weights!r}. It must be 'imagenet', 'random' or a file's path."
            )

    def identity(self) -> dict[str, Any]:
        named = {"imagenet": IMAGENET.checksum, "random": "random"}
        return {
            "name": "VGG-16 fc7",
            "weights": named.get(self.weights) or f"md5:{files.digest(self.weights, 'md5')}",
        }

    def load(self) -> None:
        path = IMAGENET.file() if self.weights == "imagenet" else self.weights
        network = keras.applications.VGG16(weights=None)
        if path == "random":
            warn("VGG-16 has random weights, so scores mean nothing.")
            _randomize(network)
        else:
            try:
                network.load_weights(path)
            except (OSError, ValueError) as error:
                cause = " ".join(str(error).split())[:120]
                raise DnocError(
                    f"{path} does not hold VGG-16's weights with its top: {cause}"
                ) from None
        taps = [network.get_layer(name).output for name in ("fc2", "block5_conv3")]
        self.network = keras.Model(network.input, taps)

    def encode(self, image: tf.Tensor) -> Encoding:
        views = tf.stack([centre_crop(image), tf.image.resize(image, [_CROP] * 2, antialias=True)])
        features, maps = self.network(keras.applications.vgg16.preprocess_input(views))
        return Encoding(features[0], maps[1])


def _randomize(network: keras.Model) -> None:
    """The same weights in every process, so that records and exports agree."""
    random = np.random.default_rng(0)
    for weight in network.weights:
        if weight.ndim > 1:
            spread = np.float32(np.sqrt(18 / np.prod(weight.shape[:-1])))
            weight.assign((random.random(weight.shape, np.float32) - 0.5) * spread)
