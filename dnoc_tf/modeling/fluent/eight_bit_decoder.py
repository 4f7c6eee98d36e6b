"""The decoder with its products in eight bits: one for writing, and one for learning."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common.eight_bits import EightBitModel, Function
from dnoc_tf.modeling.fluent import decoder
from dnoc_tf.modeling.fluent.decoder import Adapter, Decoder, Sizes
from dnoc_tf.vision.hub import HubModel
from dnoc_tf.vision.transformer import Published, Tree, stacked


class EightBitDecoder(Decoder):
    """One adapter is merged into it, so it cannot learn.

    Attention and its cache stay in TensorFlow. All between them is a LiteRT signature.
    """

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


class LearningDecoder(Decoder):
    """Each frozen matrix of a block is two signatures: its product, and its gradient's.

    The head stays in float32, since rounding would hide all words of low probability from the loss.
    """

    _MATRICES = "attend", "out", "gate", "widen", "narrow"

    def __init__(self, weights: Any, sizes: Sizes) -> None:
        super().__init__(weights, sizes)
        block = functools.lru_cache(1)(functools.partial(decoder.block_weights, weights))

        def product(name: str, matrix: str, back: str, f: Function) -> int:
            kernel = block(name)[matrix].T if back else block(name)[matrix]
            return f.linear(f.input(1, len(kernel)), kernel)

        definitions = {
            f"{matrix}{layer}{back}": functools.partial(product, name, matrix, back)
            for layer, name in enumerate(decoder.block_names(weights))
            for matrix in self._MATRICES
            for back in ("", "back")
        }
        self._model = EightBitModel([weights.digest(), "learning"], definitions)
        block.cache_clear()

    def _held(self, weights: Published) -> Tree:
        def norms(name: str) -> Tree:
            tree = decoder.block_weights(weights, name)
            return {key: value for key, value in tree.items() if key not in self._MATRICES}

        blocks = stacked(decoder.block_names(weights), norms)
        return {"blocks": blocks, "head": decoder.head_kernel(weights)}

    def _stack(self, adapter: Adapter) -> Tree:
        layers = range(self.sizes.layers)
        return super()._stack(adapter) | {
            m: tf.constant([f"{m}{n}" for n in layers]) for m in self._MATRICES
        }

    def _times(self, x: tf.Tensor, frozen: tf.Tensor) -> tf.Tensor:
        def run(name: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(self._model(name, rows), [None, None])

        @tf.custom_gradient
        def product(rows: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return run(frozen, rows), lambda gradient: run(frozen + "back", gradient)

        return product(x)
