"""The real SmolVLM, against what `transformers` gave in make_reference.py."""

import json
import os
import pathlib

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.modeling.fluent import prompt
from dnoc_tf.modeling.fluent.decoder import Adapter, pretrained, tokenizer_of
from dnoc_tf.modeling.fluent.eight_bit_decoder import EightBitDecoder
from dnoc_tf.modeling.fluent.tokenizer import IMAGE
from dnoc_tf.vision.smolvlm import SmolVlmTower, smolvlm_files
from tests.modeling.fluent.make_reference import PIECES, TEXTS, image

SOURCES = {
    "256M": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "500M": "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
}


@pytest.mark.parametrize("size", os.environ.get("DNOC_TEST_SMOLVLMS", "500M").split())
def test_token_ids_and_logits_are_those_of_transformers(size, downloads):
    expected = json.loads(pathlib.Path(__file__).with_name(f"smolvlm_{size}.json").read_text())
    source = SOURCES[size]
    tokenizer, decoder = tokenizer_of(files := smolvlm_files(source)), pretrained(files)
    ids = tokenizer.lay_out(tf.constant([PIECES]))[0]
    assert tokenizer.encode(tf.constant(TEXTS)).to_list() + ids.numpy().tolist() == expected["ids"]

    (tower := SmolVlmTower(source, cells=64)).load()
    grid = tower.grid(tf.constant(image()))[None]
    x = prompt.with_image(decoder.embed(ids), ids == tokenizer.special[IMAGE], grid)
    visible, adapter = np.tri(ids.shape[1], dtype=bool)[None], Adapter(decoder.sizes, 2)

    def last_logits(decoder):
        empty = decoder.empty_cache(1)
        cache = decoder.states(x[:, :-4], visible[:, :-4, :-4], adapter, empty)[1]
        return decoder.logits(decoder.states(x[:, -4:], visible[:, -4:], adapter, cache)[0][0])

    logits, best = tf.math.top_k(plain := last_logits(decoder), 8)
    assert best.numpy().tolist() == expected["best"]
    np.testing.assert_allclose(logits, expected["logits"], atol=5e-3)

    # In eight bits, little of the probability moves to other words.
    rounded = last_logits(EightBitDecoder(files, adapter))
    moved = np.abs(tf.nn.softmax(plain) - tf.nn.softmax(rounded)).sum(1) / 2
    assert moved.max() < 0.15, moved
