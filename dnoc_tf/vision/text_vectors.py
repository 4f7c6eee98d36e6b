"""Texts' vectors, each computed once: they come with the package or from the cache, if they can.

A vector is kept as 8-bit numbers, whose direction is all that counts. Fresh ones are rounded too,
so that a result does not depend on what the cache holds.
"""

import contextlib
import io
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dnoc_tf.common import files
from dnoc_tf.common.progress import progress_bar, warn
from dnoc_tf.vision.interfaces import ImageTextEncoder

SHIPPED = files.bundled("text_vectors.npz")
_AT_ONCE, _IN_A_FILE = 16, 256


def write(path: str, identity: object, vectors: dict[str, np.ndarray]) -> None:
    fields: Any = {"encoder": files.fingerprint(identity), "texts": list(vectors)}
    np.savez_compressed(content := io.BytesIO(), **fields, vectors=list(vectors.values()))
    files.write_bytes(path, content.getvalue())


def _read(path: str, identity: object) -> dict[str, np.ndarray]:
    """Nothing of a file that is missing or damaged, so that its texts are computed again."""
    with contextlib.suppress(Exception):  # Zip, zlib and NumPy each raise several kinds.
        stored = np.load(io.BytesIO(files.read_bytes(path)))
        vectors = stored["vectors"]
        if stored["encoder"] == files.fingerprint(identity) and vectors.ndim == 2:
            return dict(zip(stored["texts"].tolist(), vectors, strict=True))
    return {}


def shipped_vectors(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """SigLIP's unit vectors of those of the texts that come with the package."""
    stored, wanted = np.load(SHIPPED), set(texts)
    rows = zip(stored["texts"].tolist(), stored["vectors"].astype(np.float32), strict=True)
    return {text: vector / np.linalg.norm(vector) for text, vector in rows if text in wanted}


def rounded(vectors: np.ndarray) -> np.ndarray:
    return np.round(vectors * 127 / (abs(vectors).max(1, keepdims=True) + 1e-30)).astype(np.int8)


def text_vectors(
    texts: Sequence[str], identity: object, encoder: Callable[[], ImageTextEncoder]
) -> np.ndarray:
    """[N, F] int8. The `encoder`, which has this `identity`, is made only if a text is new."""
    known, folder = _read(SHIPPED, identity), files.cache_dir("texts", files.fingerprint(identity))
    if not known.keys() >= set(texts):
        for name in files.list_dir(folder):
            known |= _read(os.path.join(folder, name), identity) if name.endswith(".npz") else {}
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        encode = encoder().text_encoder()
        with progress_bar("Reading new names, once", len(new), "name") as bar:
            for start in range(0, len(new), _IN_A_FILE):
                part: dict[str, np.ndarray] = {}
                for first in range(start, min(len(new), start + _IN_A_FILE), _AT_ONCE):
                    batch = new[first : first + _AT_ONCE]
                    part |= zip(batch, rounded(encode(batch)), strict=True)
                    bar.update(len(batch))
                known |= part
                try:
                    write(
                        os.path.join(folder, f"{files.fingerprint(list(part))}.npz"), identity, part
                    )
                except OSError as error:
                    warn(f"The names' vectors cannot be kept in {folder}: {error.strerror}.")
    return np.stack([known[text] for text in texts])
