import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.training.config import configure
from dnoc_tf.training.experiment import Training
from dnoc_tf.training.optimizer import KerasOptimizer, Optimizer


def test_it_is_adam_with_an_l2_term_on_kernels_a_global_clip_and_a_warmed_up_average():
    weights = {"a/kernel": tf.Variable([3.0]), "a/bias": tf.Variable([-2.0])}
    optimizer = Optimizer(weights, Training(learning_rate=0.1, weight_decay=0.5), 10, ["a/kernel"])
    w, average, m, v = np.array([3.0, -2]), np.array([3.0, -2]), 0, 0
    for n, given in enumerate(([40.0, -9.0], [-2.0, 1.0], [0.5, 0.0]), 1):
        optimizer.apply([tf.constant([value]) for value in given])
        optimizer.step.assign_add(1)
        g = given + 0.5 * w * [1, 0]
        g *= min(1, 5 / np.linalg.norm(g))
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        w = w - 0.1 * m / (1 - 0.9**n) / np.sqrt(v / (1 - 0.999**n))
        average += (1 - (1 + n) / (10 + n)) * (w - average)
    np.testing.assert_allclose([x[0] for x in weights.values()], w, rtol=1e-5)
    np.testing.assert_allclose([optimizer.average[name][0] for name in weights], average, rtol=1e-5)


def test_an_overflow_in_float16_skips_the_step_and_halves_the_scale():
    weight = tf.Variable([1.0])
    optimizer = Optimizer({"a/bias": weight}, Training(precision="mixed_float16"), 10)
    optimizer.apply([tf.constant([np.inf])])
    assert (float(weight[0]), float(optimizer.loss_scale)) == (1, 2**14)


@pytest.mark.parametrize("kind", ["@SGD", "@keras.optimizers.SGD()"])
def test_gin_binds_a_keras_optimiser_under_the_same_schedule_and_clip(kind):
    bindings = f"Training.optimizer = {kind}", "SGD.momentum = 0.5", "Training.warmup_steps = 1"
    configure(["gin/paper.gin"], [*bindings, "Training.learning_rate = 0.2"])
    optimizer = KerasOptimizer({"a/bias": (weight := tf.Variable([1.0]))}, Training(), 10)
    for gradient in (50.0, 1.0):
        optimizer.apply([tf.constant([gradient])])
        optimizer.step.assign_add(1)
    assert float(weight[0]) == pytest.approx(1 - 0.1 * 5 - (0.5 * 0.1 * 5 + 0.2 * 1))


@pytest.mark.parametrize("name", "Adafactor AdamW Adamax Ftrl Lamb Lion Nadam RMSprop".split())
def test_each_moves_downhill_and_survives_an_overflow(name):
    bindings = f"Training.optimizer = @{name}", "Training.precision = 'mixed_float16'"
    configure(["gin/paper.gin"], bindings)
    optimizer = KerasOptimizer({"a/bias": (weight := tf.Variable([1.0]))}, Training(), 10)
    for gradient in (2.0**15, np.inf):
        optimizer.apply([tf.constant([gradient])])
    assert -1 < float(weight[0]) < 1
