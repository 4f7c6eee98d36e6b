"""VGG-16, the paper's image encoder."""

import os
from collections.abc import Sequence
from typing import Any

import gin
import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.downloads import Download
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.vision import hub
from dnoc_tf.vision.convolution import convolve, fastest_form, imagenet_normalised
from dnoc_tf.vision.interfaces import Encoding, ImageEncoder
from dnoc_tf.vision.transformer import Pretrained, linear

IMAGENET = Download(
    "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/"
    "vgg16_weights_tf_dim_ordering_tf_kernels.h5",
    checksum="md5:64373286793e3c8b2b4e3219cbf3544b",
)
_SHORT_SIDE, _CROP = 256, 224
_POOLED = (2, 4, 7, 10)
"""The convolutions whose input is max-pooled."""
_TIMM_LAYERS = [f"features.{n}" for n in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)]
_TIMM_LAYERS += ["pre_logits.fc1", "pre_logits.fc2"]
_KERAS_FILES = (".h5", ".hdf5", ".keras")

Layers = Sequence[tuple[np.ndarray, np.ndarray]]
"""The kernels and biases up to fc7, in Keras's layout."""


class VggNetwork(Pretrained):
    def __init__(self, layers: Layers) -> None:
        convolutions = [{"kernel": fastest_form(k, 1, 512), "bias": b} for k, b in layers[:-2]]
        dense = [{"kernel": k.reshape(-1, len(b)), "bias": b} for k, b in layers[-2:]]
        super().__init__({"convolutions": convolutions, "dense": dense})

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Normalised pixels [1, 224, 224, 3] to conv5_3, [1, 14, 14, 512]."""
        for number, weights in enumerate(self.tree["convolutions"]):
            x = tf.nn.max_pool2d(x, 2, 2, "VALID") if number in _POOLED else x
            x = tf.nn.relu(tf.nn.bias_add(convolve(x, weights["kernel"], 1), weights["bias"]))
        return tf.ensure_shape(x, [1, 14, 14, 512])

    def fc7(self, maps: tf.Tensor) -> tf.Tensor:
        x = tf.reshape(tf.nn.max_pool2d(maps, 2, 2, "VALID"), [-1, 7 * 7 * 512])
        for weights in self.tree["dense"]:
            x = tf.nn.relu(linear(weights, x))
        return x


class _KerasWeights:
    """Simonyan and Zisserman's own, or others in that layout. They take BGR less the mean."""

    def __init__(self, source: str) -> None:
        self.source = source

    def digest(self) -> str | None:
        named = {"imagenet": IMAGENET.checksum, "random": "random"}
        return named.get(self.source) or f"md5:{files.digest(self.source, 'md5')}"

    def layers(self) -> Layers:
        path = IMAGENET.file() if self.source == "imagenet" else self.source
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
        return [layer.get_weights() for layer in network.layers[:-1] if layer.weights]

    def normalise(self, pixels: tf.Tensor) -> tf.Tensor:
        return keras.applications.vgg16.preprocess_input(pixels)

    def centre(self, image: tf.Tensor) -> tf.Tensor:
        shape = tf.shape(image)[:2]
        side = tf.maximum(1, (tf.reduce_min(shape) * _CROP + _SHORT_SIDE // 2) // _SHORT_SIDE)
        top, left = tf.unstack((shape - side) // 2)
        return _squeezed(image[top : top + side, left : left + side])


class _TorchvisionWeights:
    """As timm stores them, with fc6 and fc7 as convolutions. They take standardised RGB."""

    def __init__(self, source: str) -> None:
        self.files = hub.HubModel(source, "Vgg16.weights")

    def digest(self) -> str | None:
        return self.files.digest()

    def layers(self) -> Layers:
        self.files.config({"architecture": ["vgg16"]})
        found = self.files.weights("pre_logits.fc2.weight", lambda name: "head" not in name)
        return [
            (found[f"{n}.weight"].transpose(2, 3, 1, 0), found[f"{n}.bias"]) for n in _TIMM_LAYERS
        ]

    def normalise(self, pixels: tf.Tensor) -> tf.Tensor:
        return imagenet_normalised(pixels)

    def centre(self, image: tf.Tensor) -> tf.Tensor:
        """Resizing and cropping with torchvision's rounding: across, then down, to whole values."""
        shape, x = tf.shape(image, tf.int64)[:2], image[None]
        resized = tf.cast(shape * _SHORT_SIDE // tf.reduce_min(shape), tf.float32)
        scale, shift = resized / tf.cast(shape, tf.float32), -tf.round((resized - _CROP) / 2)
        for axis in ([False, True], [True, False]):
            x = tf.raw_ops.ScaleAndTranslate(
                images=x,
                size=tf.where(axis, _CROP, tf.shape(x)[1:3]),
                scale=tf.where(axis, scale, 1.0),
                translation=tf.where(axis, shift, 0.0),
                kernel_type="triangle",
            )
            x = tf.floor(x + 0.5)
        return tf.ensure_shape(x[0], [_CROP, _CROP, 3])


@gin.configurable
class Vgg16(ImageEncoder):
    """The image feature is fc7, after its ReLU, of the central 224 pixels of the photo at 256.

    The crop hides a photo's edges, so the feature map comes from a second view: the whole photo,
    squeezed to the same size.

    Args:
      weights: "imagenet" or the path of a Keras weights file; "timm/vgg16.tv_in1k" or a folder with
        that model's files; or "random" for trying the pipeline.
    """

    def __init__(self, weights: str = "imagenet") -> None:
        super().__init__()
        self.weights = source = os.path.expanduser(weights or "")
        self._kind: _KerasWeights | _TorchvisionWeights
        if source in ("imagenet", "random") or os.path.isfile(source):
            self._kind = _KerasWeights(source)
        elif os.path.isdir(source) or (
            hub.is_hub_name(source) and not source.endswith(_KERAS_FILES)
        ):
            self._kind = _TorchvisionWeights(source)
        else:
            raise DnocError(
                f"Vgg16.weights is {weights!r}. It must be 'imagenet', 'random' or a file's path, "
                "or 'timm/vgg16.tv_in1k' or a folder with that model."
            )

    def get_config(self) -> dict[str, Any]:
        local = os.path.exists(self.weights) and self.weights not in ("imagenet", "random")
        return {"weights": files.absolute(self.weights) if local else self.weights}

    def identity(self) -> dict[str, Any]:
        return {"name": "VGG-16 fc7", "weights": self._kind.digest()}

    def load(self) -> None:
        self.network = VggNetwork(self._kind.layers())

    def encode(self, image: tf.Tensor) -> Encoding:
        views = self._kind.centre(image), _squeezed(image)
        centre, whole = (self.network.call(self._kind.normalise(view)[None]) for view in views)
        return Encoding(self.network.fc7(centre)[0], whole[0])


def _squeezed(image: tf.Tensor) -> tf.Tensor:
    return tf.image.resize(image, [_CROP] * 2, antialias=True)


def _randomize(network: keras.Model) -> None:
    """The same weights in every process, so that records and exports agree."""
    random = np.random.default_rng(0)
    for weight in network.weights:
        if weight.ndim > 1:
            spread = np.float32(np.sqrt(18 / np.prod(weight.shape[:-1])))
            weight.assign((random.random(weight.shape, np.float32) - 0.5) * spread)
