"""A DINOv2 of one block with random weights, in the hub's layout."""

import json

import numpy as np
import safetensors.numpy

WIDTH = 384


def write(folder):
    random = np.random.default_rng(0)
    weights = {f"embeddings.{name}_token": np.zeros((1, 1, WIDTH)) for name in ("cls", "mask")}
    weights["embeddings.position_embeddings"] = np.zeros((1, 5, WIDTH))

    def layer(name, *shape):
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, 0.05, shape)
        weights[f"{name}.bias"] = np.zeros(shape[0])

    block = "encoder.layer.0"
    layer("embeddings.patch_embeddings.projection", WIDTH, 3, 2, 2)
    for name in ("layernorm", f"{block}.norm1", f"{block}.norm2"):
        layer(name, WIDTH)
    for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
        layer(f"{block}.attention.{name}", WIDTH, WIDTH)
    layer(f"{block}.mlp.fc1", 8, WIDTH)
    layer(f"{block}.mlp.fc2", WIDTH, 8)
    weights |= {f"{block}.layer_scale{n}.lambda1": np.full(WIDTH, 0.1) for n in (1, 2)}
    arrays = {name: array.astype(np.float32) for name, array in weights.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    config = {"model_type": "dinov2", "num_attention_heads": 2, "layer_norm_eps": 1e-6}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
