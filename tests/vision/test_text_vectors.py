from types import SimpleNamespace

import numpy as np
import pytest

from dnoc_tf.vision.text_vectors import text_vectors

ENCODER = SimpleNamespace(text_encoder=lambda: lambda texts: np.array([[2.0, -0.5]] * len(texts)))


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_cache_is_computed_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path))
    text_vectors(["yak"], "fake", lambda: ENCODER)
    (path,) = tmp_path.rglob("*.npz")
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        rest = bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] if damage == "flip" else b""
        path.write_bytes(whole[:at] + rest)
        assert text_vectors(["yak"], "fake", lambda: ENCODER).tolist() == [[127, -32]]
