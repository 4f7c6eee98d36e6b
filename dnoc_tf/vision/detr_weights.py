"""DETR's published weights, rearranged as `detr_network` reads them.

Batch norm is folded into the convolutions.
"""

from collections.abc import Sequence

import numpy as np

from dnoc_tf.vision import convolution
from dnoc_tf.vision.transformer import (
    Published,
    Tree,
    attention_weights,
    children,
    linear_weights,
    norm_weights,
    stacked,
)


def _conv(weights: Published, conv: str, norm: str, stride: int = 1) -> Tree:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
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
        first, *rest = children(weights, f"{name}.layer{number}")
        others = stacked(rest, lambda block: _bottleneck(weights, block))
        stages.append({"first": _bottleneck(weights, first, stride), "others": others})
    return {"stem": _conv(weights, f"{name}.conv1", f"{name}.bn1", 2), "stages": stages}


def _attention(weights: Published, name: str, heads: int) -> Tree:
    after = norm_weights(weights, f"{name}_layer_norm")
    return {**attention_weights(weights, name, heads), "norm": after}


def _block(weights: Published, name: str, heads: int) -> Tree:
    block = {
        "own": _attention(weights, f"{name}.self_attn", heads),
        "widen": linear_weights(weights, f"{name}.fc1"),
        "narrow": linear_weights(weights, f"{name}.fc2"),
        "norm": norm_weights(weights, f"{name}.final_layer_norm"),
    }
    if f"{name}.encoder_attn.q_proj.bias" in weights:
        block["cross"] = _attention(weights, f"{name}.encoder_attn", heads)
    return block


def transformer(weights: Published, heads: int) -> Tree:
    """Everything after the ResNet."""
    encoder, decoder = (
        stacked(children(weights, layers), lambda name: _block(weights, name, heads))
        for layers in ("model.encoder.layers", "model.decoder.layers")
    )
    return {
        "project": linear_weights(weights, "model.input_projection"),
        "encoder": encoder,
        "decoder": decoder,
        "queries": weights["model.query_position_embeddings.weight"],
        "norm": norm_weights(weights, "model.decoder.layernorm"),
        "classify": linear_weights(weights, "class_labels_classifier"),
        "locate": [
            linear_weights(weights, name) for name in children(weights, "bbox_predictor.layers")
        ],
    }
