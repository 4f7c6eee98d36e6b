"""DETR's published weights, rearranged as `detr_network` reads them.

Batch norm is folded into the convolutions, and attention's scale into the query projection. Blocks
of the same shape are stacked along a first axis, for a loop to run.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.vision import convolution

Published = Mapping[str, np.ndarray]
Tree = Any
"""Nested dicts and lists of weights."""

EPSILON = 1e-5


def _children(weights: Published, prefix: str) -> list[str]:
    """The names of the numbered children of `prefix`."""
    start = len(prefix) + 1
    numbers = {name[start:].split(".")[0] for name in weights if name.startswith(f"{prefix}.")}
    return [f"{prefix}.{number}" for number in range(len(numbers))]


def _stacked(blocks: Sequence[Tree]) -> Tree:
    return tf.nest.map_structure(lambda *parts: np.stack(parts), *blocks)


def _conv(weights: Published, conv: str, norm: str, stride: int = 1) -> Tree:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + EPSILON)
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
    return {
        "kernel": convolution.fastest_form(kernel, stride),
        "bias": weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale,
    }


def _bottleneck(weights: Published, name: str, stride: int = 1) -> Tree:
    block = {
        "reduce": _conv(weights, f"{name}.conv1", f"{name}.bn1"),
        "spatial": _conv(weights, f"{name}.conv2", f"{name}.bn2", stride),
        "expand": _conv(weights, f"{name}.conv3", f"{name}.bn3"),
    }
    if f"{name}.downsample.0.weight" in weights:
        block["shortcut"] = _conv(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return block


def resnet(weights: Published, strides: Sequence[int]) -> Tree:
    """The stem, and for each stage its first block, which has the stride, and the others."""
    name, stages = "model.backbone.conv_encoder.model", []
    for number, stride in enumerate(strides, 1):
        first, *rest = _children(weights, f"{name}.layer{number}")
        others = _stacked([_bottleneck(weights, block) for block in rest])
        stages.append({"first": _bottleneck(weights, first, stride), "others": others})
    return {"stem": _conv(weights, f"{name}.conv1", f"{name}.bn1", 2), "stages": stages}


def _linear(weights: Published, name: str, scale: float = 1.0) -> Tree:
    kernel = weights[f"{name}.weight"]
    return {
        "kernel": kernel.reshape(len(kernel), -1).T * scale,
        "bias": weights[f"{name}.bias"] * scale,
    }


def _norm(weights: Published, name: str) -> Tree:
    return {"scale": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}


def _attention(weights: Published, name: str, heads: int) -> Tree:
    depth = len(weights[f"{name}.q_proj.bias"]) // heads
    return {
        "query": _linear(weights, f"{name}.q_proj", depth**-0.5),
        "key": _linear(weights, f"{name}.k_proj"),
        "value": _linear(weights, f"{name}.v_proj"),
        "out": _linear(weights, f"{name}.out_proj"),
        "norm": _norm(weights, f"{name}_layer_norm"),
    }


def _block(weights: Published, name: str, heads: int) -> Tree:
    block = {
        "own": _attention(weights, f"{name}.self_attn", heads),
        "widen": _linear(weights, f"{name}.fc1"),
        "narrow": _linear(weights, f"{name}.fc2"),
        "norm": _norm(weights, f"{name}.final_layer_norm"),
    }
    if f"{name}.encoder_attn.q_proj.bias" in weights:
        block["cross"] = _attention(weights, f"{name}.encoder_attn", heads)
    return block


def transformer(weights: Published, heads: int) -> Tree:
    """Everything after the ResNet."""
    encoder, decoder = (
        _stacked([_block(weights, name, heads) for name in _children(weights, layers)])
        for layers in ("model.encoder.layers", "model.decoder.layers")
    )
    return {
        "project": _linear(weights, "model.input_projection"),
        "encoder": encoder,
        "decoder": decoder,
        "queries": weights["model.query_position_embeddings.weight"],
        "norm": _norm(weights, "model.decoder.layernorm"),
        "classify": _linear(weights, "class_labels_classifier"),
        "locate": [_linear(weights, name) for name in _children(weights, "bbox_predictor.layers")],
    }
