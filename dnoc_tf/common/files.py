"""Reading and atomic writing, on the local disk or any `tf.io.gfile` file system.

Local paths never import TensorFlow, so commands that only read JSON start at once.
"""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn

PARTIAL = ".partial-"
"""Marks a file or folder that is still being written."""
_REPLACED = ".being-replaced"
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@tmp"}  # Synology
    | {"@recycle", "@recently-snapshot", "@__thumb"}  # QNAP
    | {"$recycle.bin", "system volume information"}  # Windows
    | {"__macosx", "network trash folder", "lost+found"}
)


def is_remote(path: str) -> bool:
    return "://" in path


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile


def _open(path: str, mode: str) -> Any:
    return _gfile().GFile(path, mode) if is_remote(path) else open(path, mode)


def bundled(*parts: str) -> str:
    """The path of a file or folder that comes with the package."""
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "bundled", *parts)


def absolute(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def cache_dir(*parts: str) -> str:
    """A path under `$DNOC_CACHE`, by default `~/.cache/dnoc_tf`."""
    base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("DNOC_CACHE") or os.path.join(base, "dnoc_tf")
    return os.path.join(absolute(root), *parts)


def exists(path: str) -> bool:
    return bool(_gfile().exists(path)) if is_remote(path) else os.path.exists(path)


def is_dir(path: str) -> bool:
    return bool(_gfile().isdir(path)) if is_remote(path) else os.path.isdir(path)


def list_dir(path: str) -> list[str]:
    """The sorted names in a folder; none if it does not exist."""
    if not is_dir(path):
        return []
    names = _gfile().listdir(path) if is_remote(path) else os.listdir(path)
    if path.startswith("ram://"):  # It also lists siblings whose names start with the folder's.
        names = [name for name in names if exists(os.path.join(path, name))]
    return sorted(name.strip("/") for name in names)


def is_hidden(name: str) -> bool:
    """Whether a file manager hides this name: a dot file, a system's thumbnails or recycle bin."""
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def walk(folder: str, skip: Iterable[str] = ()) -> Iterator[str]:
    """Every file under a folder, in sorted order, but for what is hidden or in a `skip` folder."""
    return _walk(folder, tuple({*map(os.path.realpath, skip)} - {os.path.realpath(folder)}))


def _walk(folder: str, closed: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in closed:
        return  # It is skipped, or a link back up.
    for name in list_dir(folder):
        path = os.path.join(folder, name)
        if is_hidden(name):
            continue
        if not is_dir(path):
            yield path
        elif is_remote(path) or os.access(path, os.R_OK | os.X_OK):
            yield from _walk(path, (*closed, real))
        else:
            warn(f"The folder {path} may not be read. It is left out.")


def size_and_time(path: str) -> tuple[int, int]:
    """A file's length in bytes and its modification time in nanoseconds."""
    if not is_remote(path):
        stat = os.stat(path)
        return stat.st_size, stat.st_mtime_ns
    if not exists(path):
        raise FileNotFoundError(2, "No such file", path)
    remote = _gfile().stat(path)
    return remote.length, remote.mtime_nsec


def make_dirs(path: str) -> None:
    if is_remote(path):
        _gfile().makedirs(path)
    elif path:
        os.makedirs(path, exist_ok=True)


def remove(path: str) -> None:
    """Removes a file or a whole folder, if it is there."""
    if is_dir(path) and is_remote(path):
        import tensorflow as tf

        with contextlib.suppress(tf.errors.NotFoundError):  # A folder goes with its last object.
            tf.io.gfile.rmtree(path)
    elif is_dir(path):
        shutil.rmtree(path)
    elif exists(path):
        (_gfile().remove if is_remote(path) else os.remove)(path)


def rename(source: str, target: str) -> None:
    if not is_remote(target):
        os.replace(source, target)
    elif is_dir(source):  # Object stores have no folders to rename.
        make_dirs(target)
        for name in list_dir(source):
            rename(os.path.join(source, name), os.path.join(target, name))
        remove(source)
    else:
        _gfile().rename(source, target, overwrite=True)


def read_bytes(path: str) -> bytes:
    if not exists(path):
        raise DnocError(f"{path} does not exist.")
    if is_dir(path):
        raise DnocError(f"{path} is a folder, and a file is needed.")
    with _open(path, "rb") as file:
        return bytes(file.read())


def read_start(path: str, size: int) -> bytes:
    with _open(path, "rb") as file:
        return bytes(file.read(size))


def read_json(path: str) -> Any:
    """Reads JSON that this package wrote. Users' files go through `formats.text_files`."""
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DnocError(f"{path} is damaged: {error}.") from None


def resolved(path: str) -> str:
    """The one path of a file or folder, through any links."""
    return absolute(path) if is_remote(path) else os.path.realpath(path)


def create_like(path: str, model: str | None) -> None:
    """Makes an empty file with the permissions and the owner of `model`, if that is a file."""
    if model and os.path.isfile(model) and not is_remote(path) and not os.path.exists(path):
        stat = os.stat(model)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        for owner in ((-1, stat.st_gid), (stat.st_uid, -1)):
            with contextlib.suppress(OSError):  # Only root may give a file away.
                os.chown(path, *owner)
        with contextlib.suppress(OSError):  # FAT and some network shares have no permissions.
            os.chmod(path, stat.st_mode & 0o666 | 0o200)


@contextlib.contextmanager
def atomic(path: str, like: str | None = None) -> Iterator[str]:
    """Yields a temporary path that becomes `path` only if the block finishes.

    A link is followed, and a file keeps its permissions. A new one takes those of `like`.
    """
    path = resolved(path)
    make_dirs(os.path.dirname(path))
    temporary = f"{path}{PARTIAL}{uuid.uuid4().hex[:8]}"
    try:
        create_like(temporary, path if os.path.isfile(path) else like)
        yield temporary
        with contextlib.suppress(OSError):
            shutil.copymode(path, temporary)
        if not is_remote(path) and os.path.isfile(temporary):
            with open(temporary, "rb") as file:
                os.fsync(file.fileno())
        rename(temporary, path)
    finally:
        remove(temporary)


@contextlib.contextmanager
def atomic_folder(path: str) -> Iterator[str]:
    """Like `atomic`, for a folder that may replace another.

    No file system swaps folders everywhere, so the old one is moved aside first. If the process is
    killed between the two moves, `recover_folder` puts it back.
    """
    parent, name = os.path.split(path)
    make_dirs(parent)
    recover_folder(path)
    remove_leftovers(parent, name + PARTIAL)
    temporary = f"{path}{PARTIAL}{uuid.uuid4().hex[:8]}"
    try:
        yield temporary
        remove(path + _REPLACED)
        if exists(path):
            rename(path, path + _REPLACED)
        rename(temporary, path)
        remove(path + _REPLACED)
    finally:
        remove(temporary)
        recover_folder(path)


def recover_folder(path: str) -> None:
    if not exists(path) and exists(path + _REPLACED):
        rename(path + _REPLACED, path)


def remove_leftovers(folder: str, prefix: str = "") -> None:
    """Removes what killed writers left. Only the owner of those names may call this."""
    for name in list_dir(folder):
        if name.startswith(prefix) and PARTIAL in name:
            remove(os.path.join(folder, name))


def write_bytes(path: str, content: bytes, like: str | None = None) -> None:
    with atomic(path, like) as temporary, _open(temporary, "wb") as file:
        file.write(content)


def write_text(path: str, text: str, like: str | None = None) -> None:
    write_bytes(path, text.encode(errors="replace"), like)


def write_json(path: str, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def fingerprint(value: Any) -> str:
    """A short stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest(path: str, algorithm: str = "sha256") -> str:
    hashed = hashlib.new(algorithm, usedforsecurity=False)
    with _open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            hashed.update(chunk)
    return hashed.hexdigest()


def state_of(path: str | None) -> Any:
    """What changes when the content of a file or a folder does. Any other text is itself."""
    if not (path and exists(path)):
        return path
    if not is_dir(path):
        return digest(path)
    return [(os.path.relpath(each, path), digest(each)) for each in filter(exists, walk(path))]
