"""A SmolVLM of width 32 with random weights, in the hub's layout. Its tokens are a few words."""

import json

import numpy as np
import safetensors.numpy

from dnoc_tf.modeling.fluent.tokenizer import SPECIAL

WORDS = """a an the and on in of to next is two three red blue green orange brown left right middle
circle square triangle star dog dogs cat fox otter man woman person puppy grass sits
some Paris my""".split()


def tokenizer_file():
    """Every printable ASCII character is a token, and so is each of `WORDS` after a space."""
    tokens, merges = ["<|endoftext|>", *SPECIAL, "Ġ", "Ċ", *map(chr, range(33, 127))], []
    for word in WORDS:
        for end in range(1, len(word) + 1):
            if f"Ġ{word[:end]}" not in tokens:
                tokens.append(f"Ġ{word[:end]}")
                merges.append([f"Ġ{word[: end - 1]}", word[end - 1]])
    ids = {token: number for number, token in enumerate(tokens)}
    added = [{"content": token, "id": ids[token]} for token in tokens[: 1 + len(SPECIAL)]]
    return {"added_tokens": added, "model": {"vocab": ids, "merges": merges}}


def write(folder, seed=0):
    random, weights, tokenizer = np.random.default_rng(seed), {}, tokenizer_file()
    size = len(tokenizer["model"]["vocab"])

    def layer(name, *shape, spread=0.15, bias=False):
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, spread, shape)
        if bias:
            weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    tower, block = "model.vision_model", "model.vision_model.encoder.layers.0"
    layer(f"{tower}.embeddings.position_embedding", 16, 16)
    layer(f"{tower}.embeddings.patch_embedding", 16, 3, 4, 4, bias=True)
    for name in (f"{block}.layer_norm1", f"{block}.layer_norm2", f"{tower}.post_layernorm"):
        layer(name, 16, bias=True)
    for name in ("q", "k", "v", "out"):
        layer(f"{block}.self_attn.{name}_proj", 16, 16, bias=True)
    layer(f"{block}.mlp.fc1", 24, 16, bias=True)
    layer(f"{block}.mlp.fc2", 16, 24, bias=True)
    layer("model.connector.modality_projection.proj", 32, 64)

    layer("model.text_model.embed_tokens", size, 32, spread=1)
    layer("model.text_model.norm", 32)
    layer("lm_head", size, 32, spread=0.5)
    for block in (f"model.text_model.layers.{number}" for number in range(2)):
        layer(f"{block}.input_layernorm", 32)
        layer(f"{block}.post_attention_layernorm", 32)
        for name, rows in (("q", 32), ("k", 16), ("v", 16), ("o", 32)):
            layer(f"{block}.self_attn.{name}_proj", rows, 32)
        for name, shape in (("gate", (48, 32)), ("up", (48, 32)), ("down", (32, 48))):
            layer(f"{block}.mlp.{name}_proj", *shape)

    text = {"vocab_size": size, "num_hidden_layers": 2, "hidden_size": 32, "head_dim": 8}
    text |= {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48}
    text |= {"rms_norm_eps": 1e-5, "rope_theta": 100}
    config = {"model_type": "idefics3", "scale_factor": 2, "text_config": text}
    folder.mkdir()
    arrays = {name: array.astype(np.float32) for name, array in weights.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    config["vision_config"] = {"num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
