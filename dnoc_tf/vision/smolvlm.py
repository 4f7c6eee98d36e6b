"""SmolVLM's image tower (Marafioti et al. 2025): a photo as tokens that its decoder can read."""

import os
from typing import Any

import gin
import tensorflow as tf

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.vision import hub
from dnoc_tf.vision.interfaces import GridEncoder
from dnoc_tf.vision.siglip_network import Blocks, Tower, after_norm, patch_weights
from dnoc_tf.vision.transformer import Published, linear

HUB_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CONNECTOR = "model.connector.modality_projection.proj.weight"
_TOWER = "model.vision_model"
_LONGEST_SHAPE = 4
"""An image that is more than this many times as long as it is wide is squashed to that."""


def smolvlm_files(source: str | None, backbone: str = HUB_MODEL) -> hub.HubModel:
    return hub.HubModel(source or os.environ.get("DNOC_SMOLVLM") or backbone, "DNOC_SMOLVLM")


class GridTower(Tower):
    """A SigLIP tower, a pixel shuffle that joins `factor` x `factor` patches, and a projection."""

    def __init__(
        self, weights: Published, heads: int, epsilon: float, factor: int, precision: str
    ) -> None:
        tree, self.patch = patch_weights(weights, _TOWER)
        self.factor = factor
        kernel = weights[CONNECTOR].T.reshape(factor**2, -1, len(weights[CONNECTOR]))
        joined = after_norm(weights, f"{_TOWER}.post_layernorm", {"kernel": kernel, "bias": 0})
        tree["connector"] = {
            "kernel": joined["kernel"].reshape(-1, kernel.shape[-1]),
            "bias": joined["bias"].sum(0),
        }
        super().__init__(tree, heads, epsilon, Blocks(weights, _TOWER, precision))

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        """Pixels from -1 to 1, [H, W, 3], to a token for each cell, row by row, [N, G]."""
        patch, factor, width = self.patch, self.factor, self.tree["positions"].shape[-1]
        rows, columns = tf.unstack(tf.shape(pixels)[:2] // patch)
        patches = tf.transpose(tf.reshape(pixels, [rows, patch, columns, patch * 3]), [0, 2, 1, 3])
        x = linear(self.tree["patches"], tf.reshape(patches, [-1, patch * patch * 3]))
        positions = tf.image.resize(self.tree["positions"], [rows, columns], "bicubic")
        x = self.encode((x + tf.reshape(positions, [-1, width]))[None])
        cells = tf.reshape(x, [rows // factor, factor, columns // factor, factor * width])
        cells = tf.reshape(tf.transpose(cells, [0, 2, 1, 3]), [-1, factor**2 * width])
        return linear(self.tree["connector"], cells)


@gin.configurable
class SmolVlmTower(GridEncoder):
    """Reads a photo as a grid of cells of 64 x 64 pixels.

    Args:
      source: A model on huggingface.co, or a folder with its `model.safetensors`, `config.json` and
        `tokenizer.json`. By default `$DNOC_SMOLVLM`, or else `backbone`.
      cells: The most cells in the grid. The time grows in step. SmolVLM was trained with 64.
      square: Whether photos are squashed to a square, as in SmolVLM's training.
    """

    def __init__(
        self,
        source: str | None = None,
        cells: int = 36,
        square: bool = False,
        backbone: str = HUB_MODEL,
    ) -> None:
        super().__init__()
        if not isinstance(cells, int) or cells < 1:
            raise DnocError(f"SmolVlmTower.cells must be a whole number from 1, not {cells!r}.")
        self.source = source
        self.cells = cells
        self.square = square
        self.backbone = backbone
        self.files = smolvlm_files(source, backbone)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "source": hub.portable(self.source)}

    def identity(self) -> dict[str, Any]:
        shape = {"cells": self.cells} | ({"square": True} if self.square else {})
        return {"name": "SmolVLM", "weights": self.files.digest(), **shape}

    def load(self) -> None:
        config = self.files.config({"model_type": ["idefics3", "smolvlm"]})
        tower = config["vision_config"]
        self.network = GridTower(
            self.files.weights(CONNECTOR),
            tower["num_attention_heads"],
            tower.get("layer_norm_eps", 1e-6),
            config["scale_factor"],
            runtime.precision(self.default_precision),
        )

    def grid_shape(self, image: tf.Tensor) -> tf.Tensor:
        """The rows and columns that come nearest to the image's shape."""
        sides = tf.cast(tf.shape(image)[:2], tf.float32)
        longest = 1 if self.square else _LONGEST_SHAPE
        ratio = tf.minimum(tf.reduce_max(sides) / tf.reduce_min(sides), longest)
        long = tf.minimum(tf.cast(tf.round(tf.sqrt(self.cells * ratio)), tf.int32), self.cells)
        short = self.cells // long
        return tf.where(sides[0] > sides[1], [long, short], [short, long])

    def grid(self, image: tf.Tensor) -> tf.Tensor:
        size = self.grid_shape(image) * self.network.patch * self.network.factor
        pixels = tf.image.resize(image, size, "lanczos3", antialias=True)
        return self.network.call(tf.clip_by_value(pixels, 0.0, 255.0) / 127.5 - 1)
