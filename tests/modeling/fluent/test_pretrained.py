"""The real SmolVLM, against what `transformers` gave in make_reference.py."""

import json
import os
import pathlib

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.modeling.fluent import prompt
from dnoc_tf.modeling.fluent.decoder import Adapter, pretrained
from dnoc_tf.modeling.fluent.tokenizer import IMAGE
from dnoc_tf.vision.smolvlm import SmolVlmTower, smolvlm_files
from tests.modeling.fluent.make_reference import PIECES, TEXTS, image


@pytest.mark.parametrize("size", os.environ.get("DNOC_TEST_SMOLVLMS", "256M").split())
def test_token_ids_and_logits_are_those_of_transformers(size, downloads):
    expected = json.loads(pathlib.Path(__file__).with_name(f"smolvlm_{size}.json").read_text())
    source = f"HuggingFaceTB/SmolVLM-{size}-Instruct"
    tokenizer, decoder = pretrained(smolvlm_files(source))
    ids = tokenizer.lay_out(tf.constant([PIECES]))[0]
    assert tokenizer.encode(tf.constant(TEXTS)).to_list() + ids.numpy().tolist() == expected["ids"]

    (tower := SmolVlmTower(source, cells=64)).load()
    grid = tower.grid(tf.constant(image()))[None]
    x = prompt.with_image(decoder.embed(ids), ids == tokenizer.special[IMAGE], grid)
    visible, adapter = np.tri(ids.shape[1], dtype=bool)[None], Adapter(decoder.sizes, 2)
    cache = decoder.states(x[:, :-4], visible[:, :-4, :-4], adapter, decoder.empty_cache(1))[1]
    states = decoder.states(x[:, -4:], visible[:, -4:], adapter, cache)[0]
    logits, best = tf.math.top_k(decoder.logits(states[0]), 8)
    assert best.numpy().tolist() == expected["best"]
    np.testing.assert_allclose(logits, expected["logits"], atol=5e-3)
