"""Keeps two processes from writing one folder or file.

The system lets go of a lock when its process ends, however it ends. Object stores have no locks, so
there nothing is held.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError

LOCK_FILE = ".lock"


def exclusive(folder: str, wait: bool = False) -> AbstractContextManager[None]:
    """Makes `folder` and holds it. If it is taken, waits or refuses."""
    return _hold(folder, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def shared(folder: str) -> AbstractContextManager[None]:
    """Holds `folder` together with other jobs that each write their own files in it."""
    return _hold(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)


@contextlib.contextmanager
def _hold(folder: str, mode: int) -> Iterator[None]:
    files.make_dirs(folder)
    if files.is_remote(folder):
        yield
        return
    with _locked(os.path.join(folder, LOCK_FILE), mode, folder, "folder") as file:
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield


@contextlib.contextmanager
def turn_in(folder: str) -> Iterator[None]:
    """Waits for a turn in a user's folder. It leaves no file there."""
    with contextlib.ExitStack() as stack:
        if not files.is_remote(folder):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def appending(path: str, owner: str) -> AbstractContextManager[IO[str]]:
    """Opens a local file to read and add to, and holds it for the output `owner`."""
    files.make_dirs(os.path.dirname(path))
    return _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB, owner, "name")


@contextlib.contextmanager
def _locked(path: str, mode: int, owner: str, kind: str) -> Iterator[IO[str]]:
    with open(path, "a+", encoding="utf-8", errors="replace") as file:
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            file.seek(0)
            process = f" ({holder})" if (holder := file.read(20).strip()).isdigit() else ""
            raise DnocError(
                f"{owner} is in use by another process{process}. "
                f"Wait for it, or choose another {kind}."
            ) from None
        yield file
