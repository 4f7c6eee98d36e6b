"""The pretrained DINOv2 (Oquab et al. 2023), whose patches tell particular things apart."""

import os
from typing import Any

import tensorflow as tf

from dnoc_tf.vision import hub
from dnoc_tf.vision.convolution import imagenet_normalised
from dnoc_tf.vision.siglip_network import Tower, after_norm
from dnoc_tf.vision.transformer import (
    Published,
    Tree,
    children,
    linear,
    linear_weights,
    norm_weights,
    stacked,
)

HUB_MODEL = "facebook/dinov2-small"
_SUPPORTED: dict[str, list[Any]] = {
    "model_type": ["dinov2"],
    "hidden_size": [384],
    "use_swiglu_ffn": [False],
}
_PATCHES = 784
"""About this many cover a photo, at its own shape."""
_FEWEST_ACROSS = 4


def _block_weights(weights: Published, name: str, heads: int) -> Tree:
    """With the norms, attention's scale and the layer scales folded into the products."""

    def after(norm: str, layer: str, scale: float = 1.0) -> Tree:
        return after_norm(
            weights, f"{name}.{norm}", linear_weights(weights, f"{name}.{layer}", scale)
        )

    first, second = (weights[f"{name}.layer_scale{n}.lambda1"] for n in (1, 2))
    return {
        "query": after("norm1", "attention.attention.query", (len(first) // heads) ** -0.5),
        "key": after("norm1", "attention.attention.key"),
        "value": after("norm1", "attention.attention.value"),
        "out": linear_weights(weights, f"{name}.attention.output.dense", first),
        "widen": after("norm2", "mlp.fc1"),
        "narrow": linear_weights(weights, f"{name}.mlp.fc2", second),
    }


class Dinov2(Tower):
    """Its weights come from `$DNOC_DINOV2`, a folder, or else from huggingface.co."""

    approximate_gelu = False

    def __init__(self) -> None:
        files = hub.HubModel(os.environ.get("DNOC_DINOV2") or HUB_MODEL, "DNOC_DINOV2")
        config, weights = files.config(_SUPPORTED), files.weights("embeddings.mask_token")
        heads, patches = config["num_attention_heads"], "embeddings.patch_embeddings.projection"
        kernel, places = weights[f"{patches}.weight"], weights["embeddings.position_embeddings"][0]
        side, self.patch = round((len(places) - 1) ** 0.5), kernel.shape[-1]
        tree = {
            "patches": {
                "kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
                "bias": weights[f"{patches}.bias"],
            },
            "first": weights["embeddings.cls_token"][0] + places[:1],
            "positions": places[1:].reshape(side, side, -1),
            "blocks": stacked(
                children(weights, "encoder.layer"), lambda n: _block_weights(weights, n, heads)
            ),
            "last": norm_weights(weights, "layernorm"),
        }
        super().__init__(tree, heads, config["layer_norm_eps"])

    def call(self, image: tf.Tensor) -> tf.Tensor:
        """A uint8 photo's patches as unit vectors, [rows, columns, 384]."""
        patch, tree, sides = self.patch, self.tree, tf.cast(tf.shape(image)[:2], tf.float32)
        counts = tf.round(sides * tf.sqrt(_PATCHES / tf.reduce_prod(sides)))
        counts = tf.cast(
            tf.clip_by_value(counts, _FEWEST_ACROSS, _PATCHES / _FEWEST_ACROSS), tf.int32
        )
        rows, columns = tf.unstack(counts)
        pixels = tf.image.resize(image, counts * patch, "bicubic", antialias=True)
        pixels = imagenet_normalised(pixels)
        cells = tf.transpose(tf.reshape(pixels, [rows, patch, columns, patch * 3]), [0, 2, 1, 3])
        x = linear(tree["patches"], tf.reshape(cells, [-1, patch * patch * 3]))
        x += tf.reshape(tf.image.resize(tree["positions"], counts, "bicubic"), [-1, x.shape[-1]])
        states = self.encode(tf.concat([tree["first"], x], 0)[None])[0, 1:]
        states = tf.math.l2_normalize(states * tree["last"]["scale"] + tree["last"]["bias"], -1)
        return tf.reshape(states, [rows, columns, x.shape[-1]])


def patches_graph() -> tf.types.experimental.PolymorphicFunction:
    """Loads the weights."""
    image = tf.TensorSpec([None, None, 3], tf.uint8, "image")
    return tf.function(Dinov2().call, [image], autograph=False)
