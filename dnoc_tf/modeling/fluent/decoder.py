"""SmolVLM's frozen Llama decoder, and the low-rank adapter (Hu et al. 2022) that is trained."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.modeling.fluent.tokenizer import Tokenizer
from dnoc_tf.vision.hub import HubModel
from dnoc_tf.vision.transformer import Pretrained, Published, Tree, children, stacked

_TEXT = "model.text_model"
_SUPPORTED = {"model_type": ["idefics3", "smolvlm"]}
ADAPTER_GAIN = 2.0
"""LoRA's alpha over its rank."""


class Sizes(NamedTuple):
    """A decoder's shape."""

    tokens: int
    layers: int
    width: int
    heads: int
    shared_heads: int  # Each has the keys and values for a group of `heads`.
    depth: int
    inner: int
    epsilon: float
    theta: float

    @classmethod
    def of(cls, model: HubModel) -> "Sizes":
        text: Mapping[str, Any] = model.config(_SUPPORTED)["text_config"]
        text = {**(text.get("rope_parameters") or {}), **text}  # Where transformers 5 has theta.
        names = """vocab_size num_hidden_layers hidden_size num_attention_heads num_key_value_heads
        head_dim intermediate_size rms_norm_eps rope_theta""".split()
        return cls(*(text[name] for name in names))


class Adapter(keras.layers.Layer):
    """For three of each block's matrices, a product of two thin ones that is added to it."""

    def __init__(self, sizes: Sizes, rank: int) -> None:
        super().__init__(name="adapter", dtype="float32")
        shapes = {
            "attend": (sizes.width, (sizes.heads + 2 * sizes.shared_heads) * sizes.depth),
            "out": (sizes.heads * sizes.depth, sizes.width),
            "narrow": (sizes.inner, sizes.width),
        }
        for name, (inputs, outputs) in shapes.items():
            spread = keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)
            self.add_weight((sizes.layers, inputs, rank), spread, name=f"{name}_down")
            self.add_weight((sizes.layers, rank, outputs), "zeros", name=f"{name}_up")
        self.built = True

    def tree(self) -> Tree:
        return {weight.name: tf.convert_to_tensor(weight.value) for weight in self.weights}


def block_names(weights: Published) -> list[str]:
    return children(weights, f"{_TEXT}.layers")


def head_kernel(weights: Published) -> np.ndarray:
    return np.array(weights["lm_head.weight"] * weights[f"{_TEXT}.norm.weight"]).T


def block_weights(weights: Published, name: str) -> Tree:
    def kernel(*parts: str) -> np.ndarray:
        return np.concatenate([weights[f"{name}.{part}_proj.weight"] for part in parts]).T

    return {
        "attention_norm": weights[f"{name}.input_layernorm.weight"],
        "attend": kernel("self_attn.q", "self_attn.k", "self_attn.v"),
        "out": kernel("self_attn.o"),
        "mlp_norm": weights[f"{name}.post_attention_layernorm.weight"],
        "gate": kernel("mlp.gate"),
        "widen": kernel("mlp.up"),
        "narrow": kernel("mlp.down"),
    }


class _Tokens(NamedTuple):
    """Where the N real tokens among [B, Q] stand, and what they may attend to."""

    shape: tuple[tf.Tensor, tf.Tensor]  # B and Q
    places: tf.Tensor  # [N, 2]
    cos: tf.Tensor  # [N, 1, depth], of the rotary embedding's angles
    sin: tf.Tensor
    hidden: tf.Tensor  # [B, 1, group * Q, keys], added to attention's logits


class Decoder(Pretrained):
    """The language model. One method serves training, the prompt and each step of a search.

    A cache is [B, layers, 2 * shared_heads, tokens, depth]: the keys and values of earlier tokens.
    Tokens need not form one line. Each says which it can see, and its position is how many those
    are. So the captions of a photo in training, and its beams in a search, share one prompt.
    """

    def __init__(self, weights: Published, sizes: Sizes) -> None:
        super().__init__({"words": weights[f"{_TEXT}.embed_tokens.weight"], **self._held(weights)})
        self.sizes = sizes

    def _held(self, weights: Published) -> Tree:
        blocks = stacked(block_names(weights), functools.partial(block_weights, weights))
        return {"blocks": blocks, "head": head_kernel(weights)}

    def embed(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.tree["words"]), ids)

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        """[N, W] to [N, tokens]."""
        return states @ self.tree["head"]

    def _norm(self, x: tf.Tensor) -> tf.Tensor:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + self.sizes.epsilon)

    def states(
        self, x: tf.Tensor, visible: tf.Tensor, adapter: Adapter, cache: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Passes embeddings, [B, Q, W], through all blocks.

        Args:
          visible: [B, Q, cached + Q], what each token attends to. Padding sees nothing.
          cache: None in training, where the blocks are unrolled for the gradient's sake.

        Returns:
          The last states, [B, Q, W], with a root mean square of 1; and the cache with these tokens.
        """
        sizes, tokens = self.sizes, self._tokens(visible)
        stack = tf.nest.map_structure(tf.convert_to_tensor, self._stack(adapter))
        rows = tf.gather_nd(x, tokens.places)
        if cache is None:
            for parts in zip(*map(tf.unstack, stack.values()), strict=True):
                rows = self._block(dict(zip(stack, parts, strict=True)), rows, tokens, None)[0]
        else:
            earlier = cache

            def step(layer: tf.Tensor, rows: tf.Tensor, new: tf.TensorArray) -> tuple[Any, ...]:
                weights = {name: whole[layer] for name, whole in stack.items()}
                changed, own = self._block(weights, rows, tokens, earlier[:, layer])
                return layer + 1, tf.ensure_shape(changed, rows.shape), new.write(layer, own)

            start = 0, rows, tf.TensorArray(tf.float32, sizes.layers)
            _, rows, new = tf.while_loop(lambda layer, *_: layer < sizes.layers, step, start)
            cache = tf.concat([cache, tf.transpose(new.stack(), [1, 0, 2, 3, 4])], 3)
        return tf.scatter_nd(tokens.places, self._norm(rows), [*tokens.shape, sizes.width]), cache

    def _stack(self, adapter: Adapter) -> Tree:
        """What `_project` and `_finish` need of each block, along a first axis."""
        return {**self.tree["blocks"], **adapter.tree()}

    def empty_cache(self, batch: tf.Tensor) -> tf.Tensor:
        return tf.zeros(
            [batch, self.sizes.layers, 2 * self.sizes.shared_heads, 0, self.sizes.depth]
        )

    def _tokens(self, visible: tf.Tensor) -> _Tokens:
        sizes, seen = self.sizes, tf.reduce_sum(tf.cast(visible, tf.float32), 2)
        places = tf.cast(tf.where(seen > 0), tf.int32)
        speeds = sizes.theta ** -(np.arange(0, sizes.depth, 2) / sizes.depth)
        angles = (tf.gather_nd(seen, places) - 1)[:, None, None] * np.tile(speeds, 2)
        signs = np.repeat([-1.0, 1.0], len(speeds))
        hidden = tf.tile(tf.where(visible, 0.0, -1e9), [1, sizes.heads // sizes.shared_heads, 1])
        shape = tf.shape(visible)[0], tf.shape(visible)[1]
        return _Tokens(shape, places, tf.cos(angles), tf.sin(angles) * signs, hidden[:, None])

    def _block(
        self, weights: Tree, x: tf.Tensor, tokens: _Tokens, earlier: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """One block over the real tokens, [N, W]. Also gives their keys and values."""
        heads, shared, depth = self.sizes.heads, self.sizes.shared_heads, self.sizes.depth
        (batch, count), every = tokens.shape, heads + 2 * shared
        joined = self._project(weights, x)
        turning, values = tf.split(
            tf.reshape(joined, [-1, every, depth]), [heads + shared, shared], 1
        )
        swapped = tf.concat(tf.split(turning, 2, 2)[::-1], 2)
        joined = tf.concat([turning * tokens.cos + swapped * tokens.sin, values], 1)
        padded = tf.scatter_nd(tokens.places, joined, [batch, count, every, depth])
        queries, own = tf.split(tf.transpose(padded, [0, 2, 1, 3]), [heads, 2 * shared], 1)

        keys, values = tf.split(own if earlier is None else tf.concat([earlier, own], 2), 2, 1)
        queries = tf.reshape(queries * depth**-0.5, [batch, shared, heads // shared * count, depth])
        mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + tokens.hidden) @ values
        mixed = tf.transpose(tf.reshape(mixed, [batch, heads, count, depth]), [0, 2, 1, 3])
        mixed = tf.reshape(tf.gather_nd(mixed, tokens.places), [-1, heads * depth])
        return self._finish(weights, x, mixed), own

    def _times(self, x: tf.Tensor, frozen: tf.Tensor) -> tf.Tensor:
        return x @ frozen

    def _adapted(self, weights: Tree, name: str, x: tf.Tensor) -> tf.Tensor:
        change = (x @ weights[f"{name}_down"] * ADAPTER_GAIN) @ weights[f"{name}_up"]
        return self._times(x, weights[name]) + change

    def _project(self, weights: Tree, x: tf.Tensor) -> tf.Tensor:
        """A block before attention: the queries, keys and values, side by side."""
        return self._adapted(weights, "attend", self._norm(x) * weights["attention_norm"])

    def _finish(self, weights: Tree, x: tf.Tensor, mixed: tf.Tensor) -> tf.Tensor:
        """A block after attention."""
        x += self._adapted(weights, "out", mixed)
        rows = self._norm(x) * weights["mlp_norm"]
        wide = tf.nn.silu(self._times(rows, weights["gate"])) * self._times(rows, weights["widen"])
        return x + self._adapted(weights, "narrow", wide)


@functools.cache
def tokenizer_of(model: HubModel) -> Tokenizer:
    return Tokenizer(files.read_json(model.path("tokenizer.json")), Sizes.of(model).tokens)


@functools.cache
def pretrained(model: HubModel, kind: type[Decoder] = Decoder) -> Decoder:
    """Reads a model's decoder, once for all the writers that use it."""
    with tf.init_scope():
        return kind(model.weights("lm_head.weight"), Sizes.of(model))
