"""Importing TensorFlow quietly, with oneDNN on, and the precision that it is asked to use."""

import contextlib
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

from dnoc_tf.common.errors import DnocError

_HIDDEN_FROM_KERAS: list[str] = []
_STDERR_TURN = threading.RLock()


@contextlib.contextmanager
def stderr_without(start: bytes = b"") -> Iterator[None]:
    """Drops the lines of stderr that begin with `start`, unless there is a failure.

    Native libraries log whatever the log level, so this catches the descriptor. All threads share
    that: they take turns, or the last to leave would put back another's temporary file for good.
    """
    with _STDERR_TURN, tempfile.TemporaryFile() as held:
        sys.stderr.flush()
        saved, failed = os.dup(2), False
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            failed = True
            raise
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)
            held.seek(0)
            os.write(2, b"".join(line for line in held if failed or not line.startswith(start)))


@contextlib.contextmanager
def _hidden(packages: Sequence[str]) -> Iterator[None]:
    """Makes packages look as if they were not installed."""
    absent: dict[str, Any] = {name: None for name in packages if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            sys.modules.pop(name, None)


def be_lean() -> None:
    """Saves seconds of imports: Keras's optional packages, and inflect's run-time type checks.

    The two then lack these for good, so this is only for a command, never for a user's process.
    """
    _HIDDEN_FROM_KERAS[:] = ("cv2", "matplotlib", "pandas", "scipy", "sklearn")
    with mock.patch("typeguard.typechecked", lambda function: function):
        import inflect  # noqa: F401


def import_tensorflow() -> None:
    """Imports TensorFlow with this project's defaults. Variables already set are respected."""
    precision()  # A mistake in it need not wait for the import.
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Off by default on AMD processors.
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with stderr_without() if quiet else contextlib.nullcontext(), _hidden(_HIDDEN_FROM_KERAS):
        import tensorflow as tf

        tf.config.list_physical_devices()
    if quiet:
        tf.get_logger().setLevel(logging.ERROR)


def cores() -> int:
    """How many this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def precision(default: str = "float32") -> str:
    """The precision of the frozen models. It suits a processor, so no run or preset stores it."""
    wanted = os.environ.get("DNOC_PRECISION") or default
    if wanted not in ("float32", "bfloat16", "int8"):
        raise DnocError(f"DNOC_PRECISION must be float32, bfloat16 or int8, not {wanted!r}.")
    return wanted


def without_eight_bits() -> contextlib.AbstractContextManager[Any]:
    """For models that are loaded to be exported: a SavedModel cannot hold LiteRT's."""
    wanted = {"DNOC_PRECISION": "float32"} if precision() == "int8" else {}
    return mock.patch.dict(os.environ, wanted)


def fastest_precision() -> str:
    """Eight bits, unless there is a GPU."""
    import tensorflow as tf

    return "float32" if tf.config.get_visible_devices("GPU") else "int8"
