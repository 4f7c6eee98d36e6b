"""SigLIP's two towers (Zhai et al. 2023) for inference, filled from the published weights.

Tokens of a whole batch are rows of one matrix, [B * N, W], so each layer is one product. A layer
norm's scale and bias are folded into the product that follows it. A tower's `precision` is that
of its blocks' products with their weights.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.eight_bits import EightBitModel, Function
from dnoc_tf.vision.transformer import (
    Pretrained,
    Published,
    Tree,
    attention_weights,
    children,
    linear,
    linear_weights,
    repeat,
    stacked,
)


def after_norm(weights: Published, norm: str, layer: Tree) -> Tree:
    kernel = layer["kernel"]
    return {
        "kernel": weights[f"{norm}.weight"][:, None] * kernel,
        "bias": layer["bias"] + weights[f"{norm}.bias"] @ kernel,
    }


def _mlp_weights(weights: Published, name: str, norm: str) -> Tree:
    return {
        "widen": after_norm(weights, norm, linear_weights(weights, f"{name}.fc1")),
        "narrow": linear_weights(weights, f"{name}.fc2"),
    }


class Blocks(NamedTuple):
    """Where a tower's blocks are among the published weights, and the precision to run them in."""

    weights: Any
    tower: str
    precision: str

    def names(self) -> list[str]:
        return children(self.weights, f"{self.tower}.encoder.layers")

    def one(self, heads: int, name: str) -> Tree:
        weights = self.weights
        tree = attention_weights(weights, f"{name}.self_attn", heads)
        for part in ("query", "key", "value"):
            tree[part] = after_norm(weights, f"{name}.layer_norm1", tree[part])
        return tree | _mlp_weights(weights, f"{name}.mlp", f"{name}.layer_norm2")


def _in_eight_bits(blocks: Blocks, heads: int, epsilon: float, width: int, f: Function) -> int:
    """`Tower.encode` of one image or text, [N, W]."""

    def standard(x: int) -> int:
        return f.unit_spread(f.elementwise("SUB", x, f.mean(x)), epsilon)

    x = f.input(1, width)
    for weights in map(functools.partial(blocks.one, heads), blocks.names()):
        rows = standard(x)
        q, k, v = (
            f.transpose(f.reshape(f.linear(rows, **weights[n]), -1, heads, width // heads), 1, 0, 2)
            for n in ("query", "key", "value")
        )
        mixed = f.transpose(f.matmul(f.softmax(f.matmul(q, k, transpose=True)), v), 1, 0, 2)
        x = f.elementwise("ADD", x, f.linear(f.reshape(mixed, -1, width), **weights["out"]))
        wide = f.gelu(f.linear(standard(x), **weights["widen"]), approximate=True)
        x = f.elementwise("ADD", x, f.linear(wide, **weights["narrow"]))
    return standard(x)


def patch_weights(weights: Published, tower: str) -> tuple[Tree, int]:
    """The embeddings of patches and of their positions, and a patch's side in pixels."""
    patches = weights[f"{tower}.embeddings.patch_embedding.weight"]
    positions = weights[f"{tower}.embeddings.position_embedding.weight"]
    (width, _, patch, _), side = patches.shape, round(len(positions) ** 0.5)
    kernel = patches.transpose(2, 3, 1, 0).reshape(-1, width)
    return {
        "patches": {"kernel": kernel, "bias": weights[f"{tower}.embeddings.patch_embedding.bias"]},
        "positions": positions.reshape(side, side, width),
    }, patch


class Tower(Pretrained):
    """A stack of SigLIP's transformer blocks, or of others like them."""

    approximate_gelu = True
    lanes = 2

    def __init__(
        self, tree: Tree, heads: int, epsilon: float, blocks: Blocks | None = None
    ) -> None:
        """The `blocks` are added to the `tree`, unless it has its own."""
        eight_bits = None
        if blocks and blocks.precision == "int8":
            width = tree["positions"].shape[-1]
            encode = functools.partial(_in_eight_bits, blocks, heads, epsilon, width)
            identity, lanes = [blocks.weights.digest(), blocks.tower], self.lanes
            eight_bits = EightBitModel(identity, {"encode": encode}, lanes)
        elif blocks:
            one = functools.partial(blocks.one, heads)
            tree = tree | {"blocks": stacked(blocks.names(), one, blocks.precision)}
        super().__init__(tree)
        self._eight_bits = eight_bits
        self.heads = heads
        self.epsilon = epsilon

    def _standard(self, x: tf.Tensor) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + self.epsilon)

    def _mlp(self, weights: Tree, x: tf.Tensor) -> tf.Tensor:
        wide = tf.nn.gelu(linear(weights["widen"], self._standard(x)), self.approximate_gelu)
        return x + tf.cast(linear(weights["narrow"], wide), x.dtype)

    def _by_head(self, rows: tf.Tensor, tokens: int | tf.Tensor) -> tf.Tensor:
        shape = [-1, tokens, self.heads, rows.shape[-1] // self.heads]
        return tf.transpose(tf.reshape(tf.cast(rows, tf.float32), shape), [0, 2, 1, 3])

    def encode(self, tokens: tf.Tensor) -> tf.Tensor:
        """[B, N, W] through every block."""
        if self._eight_bits:
            return self._eight_bits.each("encode", tokens)
        count, width = tokens.shape[1] or tf.shape(tokens)[1], tokens.shape[2]

        def block(weights: Tree, x: tf.Tensor) -> tf.Tensor:
            rows = self._standard(x)
            q, k, v = (
                self._by_head(linear(weights[n], rows), count) for n in ("query", "key", "value")
            )
            shares = tf.nn.softmax(tf.matmul(q, k, transpose_b=True))
            mixed = tf.reshape(tf.transpose(shares @ v, [0, 2, 1, 3]), [-1, width])
            return self._mlp(weights, x + tf.cast(linear(weights["out"], mixed), x.dtype))

        rows = repeat(block, self.tree["blocks"], tf.reshape(tokens, [-1, width]))
        return tf.reshape(self._standard(rows), [-1, count, width])


class ImageTower(Tower):
    """Square pixels from -1 to 1, [B, S, S, 3], to unit vectors [B, W]."""

    def __init__(
        self, weights: Published, heads: int, epsilon: float, precision: str = "float32"
    ) -> None:
        head, last = "vision_model.head", "vision_model.post_layernorm"
        embeddings, self.patch = patch_weights(weights, "vision_model")
        width = embeddings["positions"].shape[-1]
        query, key, value = (
            {"kernel": kernel.T, "bias": bias}
            for kernel, bias in zip(
                np.split(weights[f"{head}.attention.in_proj_weight"], 3),
                np.split(weights[f"{head}.attention.in_proj_bias"], 3),
                strict=True,
            )
        )
        # The head's one query is a constant, so its logits are a linear map of the tokens.
        probe = weights[f"{head}.probe"].ravel() @ query["kernel"] + query["bias"]
        keys = after_norm(weights, last, key)["kernel"] * probe * (width // heads) ** -0.5
        tree = {
            **embeddings,
            "probe": keys.reshape(width, heads, -1).sum(-1),
            "value": after_norm(weights, last, value),
            "out": linear_weights(weights, f"{head}.attention.out_proj"),
            **_mlp_weights(weights, f"{head}.mlp", f"{head}.layernorm"),
        }
        super().__init__(tree, heads, epsilon, Blocks(weights, "vision_model", precision))

    def tokens(self, pixels: tf.Tensor) -> tf.Tensor:
        """[B, S, S, 3] to each patch's last state, [B, N, W]."""
        patch, positions = self.patch, tf.convert_to_tensor(self.tree["positions"])
        side, width = positions.shape[1:]
        cells = tf.transpose(tf.reshape(pixels, [-1, patch, side, patch * 3]), [0, 2, 1, 3])
        x = linear(self.tree["patches"], tf.reshape(cells, [-1, patch * patch * 3]))
        return self.encode(tf.reshape(x, [-1, side**2, width]) + tf.reshape(positions, [-1, width]))

    def pool(self, tokens: tf.Tensor, cover: tf.Tensor) -> tf.Tensor:
        """The pooling head over regions: tokens [B, N, W] and weights [B, R, N] to [B, R, W]."""
        tree, width = self.tree, tokens.shape[-1]
        logits = tf.einsum("bnw,wh->bhn", tokens, tree["probe"])
        shares = tf.nn.softmax(logits[:, None] + tf.math.log(cover + 1e-30)[:, :, None])
        mixed = tf.einsum("brhn,bnw->brhw", shares, tokens)
        values = tf.reshape(tree["value"]["kernel"], [width, self.heads, -1])
        x = tf.reshape(tf.einsum("brhw,whd->brhd", mixed, values), [-1, width])
        x = self._mlp(tree, linear(tree["out"], x + tree["value"]["bias"]))
        return tf.reshape(tf.math.l2_normalize(x, -1), [*tf.unstack(tf.shape(cover)[:2]), width])

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        tokens = self.tokens(pixels)
        return self.pool(tokens, tf.ones_like(tokens[:, None, :, 0]))[:, 0]


class TextTower(Tower):
    """Token ids, padded to the full length, [B, T], to unit vectors [B, W]."""

    lanes = 1

    def __init__(
        self, weights: Published, heads: int, epsilon: float, precision: str = "float32"
    ) -> None:
        head = linear_weights(weights, "text_model.head")
        tree = {
            "words": weights["text_model.embeddings.token_embedding.weight"],
            "positions": weights["text_model.embeddings.position_embedding.weight"],
            "head": after_norm(weights, "text_model.final_layer_norm", head),
        }
        super().__init__(tree, heads, epsilon, Blocks(weights, "text_model", precision))

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        tokens = self.encode(tf.gather(self.tree["words"], ids) + self.tree["positions"])
        return tf.math.l2_normalize(linear(self.tree["head"], tokens[:, -1]), -1)
