import subprocess
import sys

import pytest

from dnoc_tf.common import runtime


def test_a_lean_import_leaves_out_kerass_optional_packages_but_not_for_later_imports():
    script = """
import sys
from dnoc_tf.common import runtime
runtime.be_lean()
runtime.import_tensorflow()
import keras
print({"scipy", "pandas", "matplotlib"} & set(sys.modules), keras.layers.Dense(2).units)
import scipy.linalg
print(round(scipy.linalg.det([[2, 0], [0, 3]])))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() 2\n6\n"


@pytest.mark.parametrize(
    "gpus, wanted, expected",
    [([], "", "int8"), (["GPU:0"], "", "float32"), ([], "bfloat16", "bfloat16")],
)
def test_a_cpu_runs_in_eight_bits_unless_the_user_chooses(gpus, wanted, expected, monkeypatch):
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: gpus)
    monkeypatch.setenv("DNOC_PRECISION", wanted)
    assert runtime.precision(runtime.fastest_precision()) == expected


def test_an_export_is_never_in_eight_bits(monkeypatch):
    monkeypatch.setenv("DNOC_PRECISION", "int8")
    with runtime.without_eight_bits():
        assert runtime.precision() == "float32"
    assert runtime.precision() == "int8"
