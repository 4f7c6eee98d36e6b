"""The decoder with one adapter merged into it, and its products in eight bits. It cannot learn."""

import functools
import hashlib
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dnoc_tf.common.eight_bits import EightBitModel, Function
from dnoc_tf.modeling.fluent import decoder
from dnoc_tf.modeling.fluent.decoder import Adapter, Decoder, Sizes
from dnoc_tf.vision.hub import HubModel
from dnoc_tf.vision.transformer import Published, Tree


class EightBitDecoder(Decoder):
    """Attention and its cache stay in TensorFlow. All between them is a LiteRT signature."""

    def __init__(self, model: HubModel, adapter: Adapter) -> None:
        super().__init__(weights := model.weights("lm_head.weight"), sizes := Sizes.of(model))
        thin = {name: value.numpy() for name, value in adapter.tree().items()}

        @functools.lru_cache(1)
        def merged(layer: int) -> Tree:
            tree = decoder.block_weights(weights, decoder.block_names(weights)[layer])
            for name in (name for name in tree if f"{name}_up" in thin):
                change = thin[f"{name}_down"][layer] @ thin[f"{name}_up"][layer]
                tree[name] = tree[name] + decoder.ADAPTER_GAIN * change
            return tree

        def normed(f: Function, x: int, scale: np.ndarray) -> int:
            return f.elementwise("MUL", f.unit_spread(x, sizes.epsilon), f.constant(scale))

        def project(layer: int, f: Function) -> int:
            tree = merged(layer)
            rows = normed(f, f.input(1, sizes.width), tree["attention_norm"])
            return f.linear(rows, tree["attend"])

        def finish(layer: int, f: Function) -> int:
            tree, x, mixed = (
                merged(layer),
                f.input(1, sizes.width),
                f.input(1, sizes.heads * sizes.depth),
            )
            x = f.elementwise("ADD", x, f.linear(mixed, tree["out"]))
            rows = normed(f, x, tree["mlp_norm"])
            gate = f.linear(rows, tree["gate"])
            gate = f.elementwise("MUL", gate, f.elementwise("LOGISTIC", gate))
            wide = f.elementwise("MUL", gate, f.linear(rows, tree["widen"]))
            return f.elementwise("ADD", x, f.linear(wide, tree["narrow"]))

        definitions: dict[str, Callable[[Function], int]] = {
            f"{part.__name__}{layer}": functools.partial(part, layer)
            for layer in range(sizes.layers)
            for part in (project, finish)
        }
        definitions["head"] = lambda f: f.linear(
            f.input(1, sizes.width), decoder.head_kernel(weights)
        )
        learned = hashlib.sha256(b"".join(each.tobytes() for each in thin.values())).hexdigest()
        self._model = EightBitModel([weights.digest(), learned], definitions)
        merged.cache_clear()

    def _held(self, weights: Published) -> Tree:
        return {}

    def _stack(self, adapter: Adapter) -> Tree:
        layers = range(self.sizes.layers)
        return {part: tf.constant([f"{part}{n}" for n in layers]) for part in ("project", "finish")}

    def _project(self, weights: Tree, x: tf.Tensor) -> tf.Tensor:
        return self._model(weights["project"], x)

    def _finish(self, weights: Tree, x: tf.Tensor, mixed: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self._model(weights["finish"], x, mixed), x.shape)

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self._model("head", states), [None, self.sizes.tokens])
