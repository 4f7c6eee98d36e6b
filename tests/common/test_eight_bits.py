import numpy as np

from dnoc_tf.common.eight_bits import EightBitModel

KERNEL, BIAS = np.random.default_rng(0).normal(size=(48, 20)), np.arange(20)


def layer(f):
    return f.linear(f.unit_spread(f.input(1, 48), 0.0), KERNEL, BIAS)


def error_of(model, rows):
    x = np.random.default_rng(rows).normal(size=(rows, 48)).astype(np.float32)
    expected = x / np.sqrt((x * x).mean(1, keepdims=True)) @ KERNEL + BIAS
    return abs(model("layer", x).numpy() - expected).max() / expected.std()


def test_a_product_is_numpys_but_for_rounding_for_any_number_of_rows():
    model = EightBitModel("rows", {"layer": layer})
    assert all(0 < error_of(model, rows) < 0.04 for rows in (1, 7, 300, 3))


def test_one_large_channel_does_not_round_the_others_away():
    kernel, x = np.eye(32), np.random.default_rng(0).normal(size=(50, 32)).astype(np.float32)
    x[:, 0] = 400  # Unmixed, a level is 1.6 wide, and the error's standard deviation is 0.45.
    model = EightBitModel("outlier", {"layer": lambda f: f.linear(f.input(1, 32), kernel)})
    assert (model("layer", x).numpy() - x)[:, 1:].std() < 0.1


def test_it_is_converted_once_and_also_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    EightBitModel("once", {"layer": layer})
    assert error_of(EightBitModel("once", {"layer": None}), 2) < 0.04
    (tmp_path / "file").touch()
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path / "file"))
    assert error_of(EightBitModel("once", {"layer": layer}), 2) < 0.04
