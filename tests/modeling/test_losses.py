import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.modeling import losses
from dnoc_tf.modeling.dropout import Dropout


@pytest.mark.parametrize("spread", [2, 200])  # At 200, true words' probabilities underflow.
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_cross_entropy_and_its_gradient_are_tensorflows(smoothing, spread):
    logits = tf.constant(np.random.default_rng(0).normal(0, spread, (4, 7)), tf.float32)
    words, weights = tf.constant([3, 0, 6, 1]), tf.constant([0.5, 0.0, 0.2, 0.3])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        found = losses.sequence_loss(logits, words, weights, smoothing)
        targets = tf.one_hot(words, 7) * (1 - smoothing) + smoothing / 7
        expected = tf.reduce_sum(weights * tf.nn.softmax_cross_entropy_with_logits(targets, logits))
    assert float(found) == pytest.approx(float(expected), rel=1e-5)
    np.testing.assert_allclose(*(tape.gradient(x, logits) for x in (found, expected)), atol=1e-6)


def test_memory_accuracy_counts_placeholder_steps_only():
    reads = tf.constant([[2.0, 0], [2, 0], [2, 0]])
    found = losses.memory_loss(reads, tf.constant([0, 1, 0]), tf.constant([0.5, 0.5, 0]))
    assert (float(found.right_reads), float(found.reads)) == (1, 2)


@pytest.mark.parametrize("rate", [0.25, 0.5])
def test_dropout_keeps_the_mean_and_repeats_only_with_its_seed(rate):
    ones, drop = tf.ones([7, 5001]), Dropout(rate, tf.constant([1, 2]))
    first, second = drop(ones).numpy(), drop(ones).numpy()
    assert (first.mean(), (first == 0).mean()) == pytest.approx((1, rate), abs=0.02)
    assert abs(np.corrcoef(first.flat[1:], first.flat[:-1])[0, 1]) < 0.02
    assert (first != second).any()
    assert (first == Dropout(rate, tf.constant([1, 2]))(ones).numpy()).all()
