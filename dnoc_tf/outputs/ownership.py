"""Nothing of a user's is lost: a foreign file is refused, and their text is copied first."""

import os
from collections.abc import Callable

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError

COPIES = ".dnoc-replaced"
"""A hidden folder, so that no photo library or trainer takes a copy for a sidecar."""


def keep_copy(path: str) -> str:
    """Copies a file that is about to lose a user's text. Returns where the copy is."""
    folder, name = os.path.split(path)
    stem, suffix = os.path.splitext(name)
    copy = os.path.join(folder, COPIES, f"{stem[:50]}.{files.digest(path)[:8]}{suffix}")
    files.write_bytes(copy, files.read_bytes(path), like=path)
    return copy


def refuse_foreign(path: str | None, what: str, is_ours: Callable[[str], bool]) -> None:
    """Refuses, before the work, an output that would replace some other file."""
    if path and files.exists(path) and files.size_and_time(path)[0] and not is_ours(path):
        raise DnocError(f"{path} is not {what} that dnoc wrote. Move it, or choose another name.")
