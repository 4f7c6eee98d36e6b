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
    "flags, variables, expected",
    [
        ("avx2 avx512f avx512_bf16 amx_bf16", {}, "bfloat16"),
        ("avx2 avx512f", {}, "float32"),
        (None, {}, "float32"),
        ("avx512_bf16", {"TF_ENABLE_ONEDNN_OPTS": "0"}, "float32"),
        ("avx512_bf16", {"DNOC_PRECISION": "float32"}, "float32"),
        ("avx2", {"DNOC_PRECISION": "bfloat16"}, "bfloat16"),
    ],
)
def test_the_processor_chooses_the_precision_unless_the_user_does(
    flags, variables, expected, tmp_path, monkeypatch
):
    if flags:
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    monkeypatch.setattr(runtime, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])
    monkeypatch.delenv("DNOC_PRECISION", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert runtime.precision(runtime.fastest_precision()) == expected
