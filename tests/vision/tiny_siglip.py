"""A SigLIP of width 16 with random weights, in the hub's layout."""

import json

import numpy as np
import safetensors.numpy
import sentencepiece

from dnoc_tf.text import nouns


def write(folder, **config):
    random, weights = np.random.default_rng(0), {"logit_bias": np.zeros(1)}

    def layer(name, *shape):
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, 0.3, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    def mlp(name):
        layer(f"{name}.mlp.fc1", 24, 16)
        layer(f"{name}.mlp.fc2", 16, 24)

    for tower, places in (("vision_model", 16), ("text_model", 24)):
        layer(f"{tower}.embeddings.position_embedding", places, 16)
        block = f"{tower}.encoder.layers.0"
        mlp(block)
        for part in ("q", "k", "v", "out"):
            layer(f"{block}.self_attn.{part}_proj", 16, 16)
        for norm in ("layer_norm1", "layer_norm2"):
            layer(f"{block}.{norm}", 16)
    for norm in "vision_model.post_layernorm vision_model.head.layernorm".split():
        layer(norm, 16)
    layer("vision_model.embeddings.patch_embedding", 16, 3, 4, 4)
    layer("vision_model.head.attention.out_proj", 16, 16)
    mlp("vision_model.head")
    for name, shape in (("probe", 16), ("attention.in_proj_weight", (48, 16))):
        weights[f"vision_model.head.{name}"] = random.normal(0, 0.3, shape)
    weights["vision_model.head.attention.in_proj_bias"] = np.zeros(48)
    layer("text_model.embeddings.token_embedding", 60, 16)
    layer("text_model.final_layer_norm", 16)
    layer("text_model.head", 16, 16)

    folder.mkdir()
    arrays = {name: array.astype(np.float32) for name, array in weights.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    tower = {"num_attention_heads": 2, **config}
    fields = {"model_type": "siglip", "vision_config": tower, "text_config": tower}
    (folder / "config.json").write_text(json.dumps(fields))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(nouns.built_in()),
        model_prefix=folder / "spiece",
        vocab_size=60,
        minloglevel=2,
    )
    return folder
