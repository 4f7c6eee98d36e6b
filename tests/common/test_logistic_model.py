import numpy as np

from dnoc_tf.common.logistic_model import LogisticModel


def test_signals_are_taken_by_name_and_broadcast():
    scorer = LogisticModel(["a", "b"], [[[[2.0], [-1.0]], [0.5]]])
    found = scorer({"b": np.array([[0.5], [2.5]]), "a": np.array([0.0, 1.0]), "unused": 9})
    np.testing.assert_allclose(found, 1 / (1 + np.exp([[0, -2], [2, 0]])), 1e-6)


def test_a_hidden_layer_has_tanh():
    scorer = LogisticModel(["a"], [[[[1.0, 2.0]], [0.0, 0.0]], [[[1.0], [-1.0]], [0.25]]])
    logit = np.tanh(0.5) - np.tanh(1) + 0.25
    np.testing.assert_allclose(scorer({"a": 0.5}), 1 / (1 + np.exp(-logit)), 1e-6)
