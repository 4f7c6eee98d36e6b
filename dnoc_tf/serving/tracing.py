"""A writer's `describe` as one graph. Tracing is slow, so it is cached, but for fluent's."""

import contextlib
import functools
import os
import pathlib
from typing import Any

import tensorflow as tf

from dnoc_tf.common import files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.logistic_model import LogisticModel
from dnoc_tf.modeling.choosing import Outputs, with_confidence
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.selection.request_tensors import SPECS, RequestTensors
from dnoc_tf.serving import stored
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.vision.matching import SentenceMatcher
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import Vision

SAVE_OPTIONS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
COLUMNS = {
    name: tf.TensorSpec([None, None, *[4] * (name == "names")], kind, name)
    for kind, names in (("string", ("names", "sources", "nouns")), ("bool", ("mention", "binding")))
    for name in names
}
"""What a scene's detections may have beside those of a record."""


def scene_specs(writer: Writer) -> dict[str, tf.TensorSpec]:
    width = writer.widths.feature * writer.recognises
    vectors = {"name_vectors": tf.TensorSpec([None, None, width], name="name_vectors")}
    return Scene.specs(writer.widths) | COLUMNS | vectors


def module_of(
    writer: Writer, confidence: LogisticModel | None, matcher: SentenceMatcher | None = None
) -> tf.Module:
    """A module whose function `describe` is the writer's. With no `matcher` it can be saved."""
    specs = scene_specs(writer)
    if matcher:
        specs["feature"] = Scene.specs(writer.given_widths)["feature"]

    def describe(scene: Outputs, request: Outputs) -> Outputs:
        match = functools.partial(matcher, scene["feature"]) if matcher else None
        outputs = writer.describe(Scene.of(scene), RequestTensors(**request), match)
        return with_confidence(outputs, confidence)

    module = tf.Module()
    module.trained = {weight.path: weight.value for weight in writer.weights}
    module.describe = tf.function(describe, [specs, SPECS._asdict()], autograph=False)
    module.weights = list(module.describe.get_concrete_function().variables)
    return module


@functools.cache
def _source_digest() -> str:
    package = pathlib.Path(__file__).parents[1]
    return files.fingerprint([files.digest(str(path)) for path in sorted(package.rglob("*.py"))])


def traced(folder: str, info: ExportInfo) -> Any:
    """`module_of` a writer that is stored as a config and weights."""
    confidence = stored.read_confidence(folder, info)
    if info.frozen:  # As in `fluent`. A cached graph would hold a copy of the pretrained weights.
        writer, precision = (
            stored.build(folder, info),
            runtime.precision(runtime.fastest_precision()),
        )
        if precision == "int8":
            writer.use_eight_bits()
        encoder = Vision.from_config(info.vision_config or {}).encoder
        return module_of(writer, confidence, SentenceMatcher(encoder, precision))
    content = [files.digest(os.path.join(folder, name)) for name in (stored.CONFIG, stored.WEIGHTS)]
    shelf = files.cache_dir("graphs", files.fingerprint(content))
    kept = os.path.join(
        shelf, files.fingerprint([_source_digest(), tf.__version__, repr(confidence)])
    )
    with contextlib.suppress(DnocError):
        return stored.load_module(kept)
    module = module_of(stored.build(folder, info), confidence)
    # A cache may be read-only. The new shelf replaces the graphs of older source.
    unwritable = contextlib.suppress(OSError, DnocError, tf.errors.OpError)
    with unwritable, files.atomic_folder(shelf) as temporary:
        path = os.path.join(temporary, os.path.basename(kept))
        tf.saved_model.save(module, path, options=SAVE_OPTIONS)
    return module
