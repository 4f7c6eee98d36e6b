"""The fast paths against the benchmark's plain model, and against each other."""

import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow import rnn

from dnoc_tf.modeling.layouts import Packed, Padded
from dnoc_tf.modeling.paper.dnoc import Dnoc
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.training.distribution import Tpu
from dnoc_tf.training.experiment import Machine, Training
from dnoc_tf.training.loop import make_trainer
from tests.builders import batch_of, describe, favour, model_of, scene_of, weights_of
from tools.benchmarks.plain import PlainDnoc


def loss_and_gradients(model, layout):
    batch = batch_of(model)
    weights = {name: weight.value for name, weight in weights_of(model).items()}
    with tf.GradientTape() as tape:
        loss = model.training_losses(batch, layout(batch.words > 0), None).total
    return {"loss": loss, **tape.gradient(loss, weights)}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name in found:
        pair = (tf.convert_to_tensor(side[name]) for side in (found, expected))
        np.testing.assert_allclose(*pair, atol=2e-5, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("layout", [Packed, Padded])
def test_loss_and_gradients_are_the_plain_models(layout):
    expected = loss_and_gradients(model_of(PlainDnoc), Padded)
    assert_same(loss_and_gradients(model_of(Dnoc), layout), expected)


def test_dnoc_plus_is_the_same_in_both_layouts():
    model = model_of(DnocPlus)
    assert_same(loss_and_gradients(model, Packed), loss_and_gradients(model, Padded))


def test_captions_are_the_plain_models():
    scene, models = (
        scene_of([["dog", "zebra"]] * 60),
        [model_of(r) for r in (Dnoc, PlainDnoc)],
    )
    for model in models:
        favour(model, "<EOS>", 0.01)
        favour(model, "<PL>", 0.01)
    fast, plain = (describe(model, scene) for model in models)
    assert fast == plain
    assert len({len(caption.text.split()) for caption in fast}) > 2


@pytest.mark.parametrize("recipe", [Dnoc, DnocPlus])
def test_the_padded_step_compiles_with_xla_as_a_tpu_needs(recipe):
    model, strategy = model_of(recipe), tf.distribute.OneDeviceStrategy("CPU")
    with strategy.scope():
        trainer, optimizer = make_trainer(model, Training(recipe=recipe), Machine(Tpu()), 1)
    step = tf.function(trainer._replica_step, jit_compile=True)
    assert np.isfinite(strategy.run(step, (batch_of(model),))).all()
    assert any(
        (w.numpy() != weights_of(model)[n].numpy()).any() for n, w in optimizer.weights.items()
    )


@pytest.mark.parametrize("recipe", [Dnoc, DnocPlus])
def test_the_padded_layout_meets_cudnns_conditions(recipe, monkeypatch):
    calls = []

    def cudnn(inputs, h, c, kernel, recurrent, bias, mask, *others):
        calls.append(mask)
        raise NotImplementedError  # Keras then takes its own loop.

    model = model_of(recipe)
    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
    monkeypatch.setattr(rnn, "_cudnn_lstm", cudnn)
    batch = batch_of(model)
    model.training_losses(batch, Padded(batch.words > 0), tf.constant([1, 2]))
    assert calls == [None]
