"""The pretrained SigLIP: an image encoder whose vectors can be compared with those of texts."""

import contextlib
import functools
import os
import string
from collections.abc import Callable, Sequence
from typing import Any

import gin
import numpy as np
import sentencepiece
import tensorflow as tf

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.vision import hub
from dnoc_tf.vision.interfaces import Encoding, ImageTextEncoder
from dnoc_tf.vision.pooling import coverage
from dnoc_tf.vision.siglip_network import ImageTower, TextTower

HUB_MODEL = "google/siglip-base-patch16-224"
_DEFAULTS = {"num_attention_heads": 12, "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh"}
_END = 1
"""The token that ends a text and pads it."""


def token_ids(pieces: sentencepiece.SentencePieceProcessor, text: str, length: int) -> list[int]:
    """As SigLIP was trained: lower case, no ASCII punctuation, and padded to the full length."""
    plain = " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())
    return [*pieces.encode(plain)[: length - 1], *[_END] * length][:length]


@gin.configurable
class Siglip(ImageTextEncoder):
    """SigLIP. The image feature, and each box's vector, come from its pooling head.

    Args:
      source: A model on huggingface.co, or a folder with its `model.safetensors`, `config.json` and
        `spiece.model`. By default `$DNOC_SIGLIP`, or else `google/siglip-base-patch16-224`.
    """

    def __init__(self, source: str | None = None) -> None:
        super().__init__()
        self.source = source
        found = source or os.environ.get("DNOC_SIGLIP") or HUB_MODEL
        self.files = hub.HubModel(found, "DNOC_SIGLIP")

    def get_config(self) -> dict[str, Any]:
        return {"source": hub.portable(self.source)}

    def identity(self) -> dict[str, Any]:
        return {"name": "SigLIP", "weights": self.files.digest()}

    def _tower(self, kind: Callable[..., Any], name: str) -> Any:
        config = _DEFAULTS | self.files.config({"model_type": ["siglip"]}).get(f"{name}_config", {})
        if config["hidden_act"] != _DEFAULTS["hidden_act"]:
            raise DnocError(f"dnoc_tf cannot run a SigLIP with hidden_act {config['hidden_act']}.")
        weights = self.files.weights("logit_bias")
        return kind(weights, config["num_attention_heads"], config["layer_norm_eps"])

    def load(self) -> None:
        tower = functools.partial(ImageTower, precision=runtime.precision(self.default_precision))
        self.network = self._tower(tower, "vision")
        with contextlib.suppress(DnocError):  # Fetched now, a first new name needs no network.
            self.files.path("spiece.model")
        self.map_shape = tuple(self.network.tree["positions"].shape)

    def scale_and_bias(self) -> tuple[float, float]:
        weights = self.files.weights("logit_bias")
        if "logit_scale" not in weights:
            return super().scale_and_bias()
        return float(np.exp(weights["logit_scale"].item())), weights["logit_bias"].item()

    def resize(self, image: tf.Tensor) -> tf.Tensor:
        """Squashes to a square, from -1 to 1. Like Pillow, it rounds after each direction."""
        side = self.map_shape[0] * self.network.patch
        for size in ((tf.shape(image)[0], side), (side, side)):
            image = tf.image.resize(image, size, "bicubic", antialias=True)
            image = tf.round(tf.clip_by_value(image, 0.0, 255.0))
        return image / 127.5 - 1

    def encode(self, image: tf.Tensor) -> Encoding:
        tokens = self.network.tokens(self.resize(image)[None])
        feature = self.network.pool(tokens, tf.ones_like(tokens[:, None, :, 0]))[0, 0]
        return Encoding(feature, tf.reshape(tokens, self.map_shape))

    def pool(self, feature_map: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        tokens = tf.reshape(feature_map, [1, -1, feature_map.shape[-1]])
        return self.network.pool(tokens, coverage(feature_map, boxes)[None])[0]

    def text_encoder(self, precision: str = "float32") -> Callable[[Sequence[str]], np.ndarray]:
        tower = self._tower(functools.partial(TextTower, precision=precision), "text")
        length = tower.tree["positions"].shape[0]
        pieces = sentencepiece.SentencePieceProcessor(self.files.path("spiece.model"))
        # Eagerly: a graph may call this, and a graph inside it could wait for the same thread.
        return lambda texts: tower.call([token_ids(pieces, t, length) for t in texts]).numpy()
