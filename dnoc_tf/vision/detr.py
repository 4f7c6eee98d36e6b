"""The pretrained DETR as an image encoder and as a detector."""

import os
from typing import Any

import gin
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detections import Detections
from dnoc_tf.vision import hub
from dnoc_tf.vision.convolution import imagenet_normalised
from dnoc_tf.vision.detr_network import DetrTransformer, ResNet
from dnoc_tf.vision.interfaces import Detector, Encoding, ImageEncoder

HUB_MODEL = "facebook/detr-resnet-50"
_STRIDE = 32
_STEM = "model.backbone.conv_encoder.model.conv1.weight"
_SUPPORTED: dict[str, list[Any]] = {
    "model_type": ["detr"],
    "backbone": ["resnet50", "resnet101", "resnet152"],
    "dilation": [False],
    "position_embedding_type": ["sine"],
    "activation_function": ["relu"],
}


@gin.configurable
class DetrEncoder(ImageEncoder):
    """DETR's ResNet-50. The image feature is the mean of its last map.

    Args:
      source: A model on huggingface.co, or a folder with its `model.safetensors` and
        `config.json`. By default `$DNOC_DETR`, or else `facebook/detr-resnet-50`.
      input_size: Photos are scaled, up or down, to about this many pixels squared, keeping their
        shape to the nearest 32 pixels. So each costs the same time. None leaves them as they are.
    """

    def __init__(self, source: str | None = None, input_size: int | None = 512) -> None:
        super().__init__()
        if input_size is not None and input_size < _STRIDE:
            raise DnocError(f"DetrEncoder.input_size must be {_STRIDE} or more, not {input_size}.")
        self.source = source
        self.input_size = input_size
        self.files = hub.HubModel(source or os.environ.get("DNOC_DETR") or HUB_MODEL, "DNOC_DETR")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "source": hub.portable(self.source)}

    def identity(self) -> dict[str, Any]:
        return {
            "name": "DETR ResNet",
            "weights": self.files.digest(),
            "input_size": self.input_size,
        }

    def load(self) -> None:
        self.files.config(_SUPPORTED)
        self.network = ResNet(self.files.weights(_STEM, lambda name: ".backbone." in name))

    def encode(self, image: tf.Tensor) -> Encoding:
        feature_map = self.network.call(imagenet_normalised(self.resize(image))[None])[0]
        return Encoding(tf.reduce_mean(feature_map, [0, 1]), feature_map)

    def resize(self, image: tf.Tensor) -> tf.Tensor:
        if self.input_size is None:
            return tf.cast(image, tf.float32)
        cells = self.input_size / _STRIDE
        shape = tf.cast(tf.shape(image)[:2], tf.float32)
        grid = tf.round(shape * cells / tf.sqrt(tf.reduce_prod(shape)))
        size = tf.cast(tf.clip_by_value(grid, 1, cells**2), tf.int32) * _STRIDE
        return tf.image.resize(image, size, antialias=True)


@gin.configurable
class DetrDetector(Detector):
    """DETR's transformer on a `DetrEncoder`. Each detection's key is its 256-wide query vector."""

    backbone: DetrEncoder

    def __init__(self, backbone: DetrEncoder | None = None) -> None:
        super().__init__()
        self.backbone = backbone or DetrEncoder()

    def identity(self) -> dict[str, Any]:
        return {**self.backbone.identity(), "name": "DETR"}

    def _classes(self) -> dict[int, str]:
        slots = self.backbone.files.config(_SUPPORTED)["id2label"]
        names = {int(slot): name for slot, name in slots.items()}
        if COCO_CLASSES.items() <= names.items():  # It also names slots that COCO never used.
            return COCO_CLASSES
        return {slot: name for slot, name in sorted(names.items()) if name != "N/A"}

    def class_names(self) -> list[str]:
        return list(self._classes().values())

    def load(self) -> None:
        files = self.backbone.files
        heads = files.config(_SUPPORTED)["decoder_attention_heads"]
        files.config({"encoder_attention_heads": [heads]})
        weights = files.weights(_STEM, lambda name: ".backbone." not in name)
        self.network = DetrTransformer(weights, heads)

    def detect(self, image: tf.Tensor, encoding: Encoding | None) -> Detections:
        assert encoding is not None
        keys, logits, boxes = self.network.call(encoding.feature_map)
        scores = tf.gather(tf.nn.softmax(logits), list(self._classes()), axis=1)
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        return Detections(
            labels=tf.gather(self.class_names(), tf.argmax(scores, -1)),
            boxes=tf.concat([centres - sizes / 2, centres + sizes / 2], -1),
            scores=tf.reduce_max(scores, -1),
            detector_keys=keys,
        )
