"""Named NumPy arrays in one `.npz` file, local or remote."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError


def write(path: str, arrays: Mapping[str, Any]) -> None:
    np.savez(content := io.BytesIO(), **arrays)
    files.write_bytes(path, content.getvalue())


def read(path: str) -> dict[str, np.ndarray]:
    try:
        return dict(np.load(io.BytesIO(files.read_bytes(path))))
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise DnocError(f"{path} is damaged: {error}.") from None
