"""A writer's `describe` as one graph. A preset's graph is kept in the cache, as tracing is slow."""

import contextlib
import functools
import os
import pathlib
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.serving import stored
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.vision.scene import Scene

Outputs = Mapping[str, tf.Tensor]
_WORDS = tf.TensorSpec([None], tf.string)
OPTIONS = {"excluded": _WORDS, "allowed": _WORDS, "detail": tf.TensorSpec([], tf.bool)}
SAVE_OPTIONS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)


def describe_specs(writer: Writer) -> dict[str, tf.TensorSpec]:
    """The inputs of the graph: a batch of scenes with all their columns, and the options."""
    columns = {
        "names": ([4], tf.string),
        "mention": ([], tf.bool),
        "sources": ([], tf.string),
        "binding": ([], tf.bool),
        "nouns": ([], tf.string),
        "name_vectors": ([writer.widths.feature * writer.recognises], tf.float32),
    }
    specs = {
        n: tf.TensorSpec([None, None, *shape], kind, n) for n, (shape, kind) in columns.items()
    }
    return Scene.specs(writer.widths) | specs | {name: OPTIONS[name] for name in writer.options}


def _describe(writer: Writer, named: Mapping[str, tf.Tensor]) -> Outputs:
    """The writer's outputs. Those of an image with no photo and no detection are empty."""
    scene = Scene.of({name: value for name, value in named.items() if name not in OPTIONS})
    written = writer.describe(scene, **{name: named[name] for name in writer.options})
    if writer.widths.grid or not writer.open_vocabulary:  # It always has a photo.
        return written
    seen = tf.reduce_any(named["labels"] != "", 1) | tf.reduce_any(named["feature"] != 0, 1)
    return {
        name: tf.where(tf.reshape(seen, [-1, *[1] * (x.shape.rank - 1)]), x, tf.zeros_like(x))
        for name, x in written.items()
    }


def module_of(writer: Writer) -> tf.Module:
    """A module whose function `describe` is the writer. It holds variables and no Keras object."""
    module = tf.Module()
    module.trained = {weight.path: weight.value for weight in writer.weights}
    module.describe = tf.function(
        lambda named: _describe(writer, named), [describe_specs(writer)], autograph=False
    )
    module.weights = list(module.describe.get_concrete_function().variables)
    return module


@functools.cache
def _source_digest() -> str:
    package = pathlib.Path(__file__).parents[1]
    return files.fingerprint([files.digest(str(path)) for path in sorted(package.rglob("*.py"))])


def traced(folder: str, info: ExportInfo) -> Any:
    """`module_of` a writer that is stored as a config and weights."""
    if info.frozen:  # A cached graph would hold a copy of the pretrained weights.
        return module_of(stored.build(folder, info))
    content = [files.digest(os.path.join(folder, name)) for name in (stored.CONFIG, stored.WEIGHTS)]
    shelf = files.cache_dir("graphs", files.fingerprint(content))
    kept = os.path.join(shelf, files.fingerprint([_source_digest(), tf.__version__]))
    with contextlib.suppress(DnocError):
        return stored.load_module(kept)
    module = module_of(stored.build(folder, info))
    # A cache may be read-only. The new shelf replaces the graphs of older source.
    unwritable = contextlib.suppress(OSError, DnocError, tf.errors.OpError)
    with unwritable, files.atomic_folder(shelf) as temporary:
        path = os.path.join(temporary, os.path.basename(kept))
        tf.saved_model.save(module, path, options=SAVE_OPTIONS)
    return module
