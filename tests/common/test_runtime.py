import subprocess
import sys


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
