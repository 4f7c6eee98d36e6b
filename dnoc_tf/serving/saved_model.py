"""Writes a captioner as a SavedModel that needs nothing but TensorFlow."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.tensors import fit, index_in
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.serving.decoding import decode_image
from dnoc_tf.serving.export_info import INFO_FILE, ExportInfo
from dnoc_tf.serving.things import Things
from dnoc_tf.vision.scene import Scene, Widths
from dnoc_tf.vision.vision import VisionGraphs

Outputs = Mapping[str, tf.Tensor]
_MODEL_FILE = os.path.join("assets.extra", "model.json")


def describe_specs(widths: Widths) -> dict[str, tf.TensorSpec]:
    """The inputs of `describe`, the one graph that holds the model. Every signature calls it."""
    return Scene.specs(widths) | {
        "names": tf.TensorSpec([None, None, 4], tf.string, "names"),
        "mention": tf.TensorSpec([None, None], tf.bool, "mention"),
    }


def _signature(function: Callable[..., Outputs], specs: Mapping[str, tf.TensorSpec]) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def _completed(given: Mapping[str, tf.Tensor], widths: Widths) -> dict[str, tf.Tensor]:
    """A signature's inputs with zeros for those it lacks, and with the detections best first."""
    shape = tf.unstack(tf.shape(given["labels"]))
    inputs = {
        "detector_keys": tf.zeros([*shape, widths.detector_key]),
        "encoder_keys": tf.zeros([*shape, widths.encoder_key]),
        "names": tf.fill([*shape, 4], ""),
        "mention": tf.zeros(shape, tf.bool),
        **given,
    }
    feature = inputs.pop("feature", tf.zeros([shape[0], widths.feature]))
    scores = tf.where(given["labels"] == "", -1.0, given["scores"])
    order = tf.argsort(scores, direction="DESCENDING", stable=True)
    return {"feature": feature, **{k: tf.gather(v, order, batch_dims=1) for k, v in inputs.items()}}


def _describe(model: Writer, named: Mapping[str, tf.Tensor]) -> Outputs:
    """The model's outputs. Those of an image with no photo and no detection are empty."""
    if not model.open_vocabulary:  # It always has a photo.
        return model.describe(Scene.of(named))
    seen = tf.reduce_any(named["labels"] != "", 1) | tf.reduce_any(named["feature"] != 0, 1)
    return {
        name: tf.where(tf.reshape(seen, [-1, *[1] * (x.shape.rank - 1)]), x, tf.zeros_like(x))
        for name, x in model.describe(Scene.of(named)).items()
    }


def _build(
    model: Writer, seeing: VisionGraphs | None, info: ExportInfo, things: Things
) -> tuple[tf.Module, dict[str, Any]]:
    module = tf.Module()
    module.trained = {weight.path: weight.value for weight in model.weights}
    module.describe = describe = tf.function(
        lambda named: _describe(model, named), [describe_specs(model.widths)], autograph=False
    )
    with_requests = {n: s for n, s in describe_specs(model.widths).items() if s.shape[-1] != 0}
    specs = {name: spec for name, spec in with_requests.items() if name not in ("names", "mention")}

    def from_inputs(**given: tf.Tensor) -> Outputs:
        return describe(_completed(given, model.widths))

    signatures = {"from_features": _signature(from_inputs, specs)}
    if model.open_vocabulary:
        boxes_only = {name: specs[name] for name in ("labels", "boxes", "scores")}
        signatures["from_detections"] = _signature(from_inputs, boxes_only)
        signatures["with_requests"] = _signature(from_inputs, with_requests)
    default = signatures.get("from_detections", signatures["from_features"])

    graphs = {name: graph for name, graph in vars(seeing or VisionGraphs()).items() if graph}
    for name, graph in graphs.items():
        setattr(module, name, graph)
    if seeing and seeing.see:
        see = _with_things(seeing, info, things, module.trained) if info.recognises else None

        def from_images(images: tf.Tensor) -> Outputs:
            size = info.vision["max_detections"]
            if see is None:
                return from_inputs(**_see_all(images, _plain(seeing), specs, size))
            return from_inputs(**_see_all(images, see, with_requests, size))

        default = _signature(from_images, {"images": tf.TensorSpec([None], tf.string, "images")})
    # Only the variables that the graphs read are saved, and no Keras object is.
    read = (graph.get_concrete_function().variables for graph in (describe, *graphs.values()))
    module.weights = list({v.ref(): v for variables in read for v in variables}.values())
    return module, {"serving_default": default, **signatures}


def _plain(seeing: VisionGraphs) -> Callable[[tf.Tensor], Scene]:
    return lambda image: seeing.tensors(image, None)[0]


def _with_things(
    seeing: VisionGraphs, info: ExportInfo, things: Things, weights: Mapping[str, tf.Variable]
) -> Callable[[tf.Tensor], Scene]:
    """Sees a photo, and marks what is recognised in it as `Wishes.marked` does."""
    recognition = things.recognition(seeing, info, weights)
    own = [("objects", label) for label in things.objects or ()]
    own += [("examples", label) for label in things.examples]
    said = [("",) * 4, *(things.name_of(label, source) for source, label in own)]

    def see(image: tf.Tensor) -> Scene:
        found = (scene := recognition(image, None)[1]).detections
        rows = index_in(found.sources + "/" + found.labels, list(map("/".join, own))) + 1
        names = tf.gather(list(map(list, said)), rows)
        return Scene(scene.feature, found.replace(names=names, mention=found.sources != ""))

    return see


def _see_all(
    images: tf.Tensor, see: Callable[[tf.Tensor], Scene], specs: Mapping[str, Any], size: int
) -> dict[str, tf.Tensor]:
    def padded(encoded: tf.Tensor) -> dict[str, tf.Tensor]:
        named = see(decode_image(encoded)).named()
        return {n: named[n] if n == "feature" else fit(named[n][None], size)[0] for n in specs}

    rows = {name: tf.TensorSpec(spec.shape[1:], spec.dtype) for name, spec in specs.items()}
    return dict(tf.map_fn(padded, images, fn_output_signature=rows, parallel_iterations=2))


def check_target(folder: str, overwrite: bool) -> None:
    if files.exists(folder) and not files.is_dir(folder):
        raise DnocError(f"{folder} is a file. --export_dir must be a folder.")
    if not files.list_dir(folder):
        return
    if not files.exists(os.path.join(folder, INFO_FILE)):
        raise DnocError(f"{folder} holds other files. Choose an empty --export_dir.")
    if not overwrite:
        raise DnocError(f"{folder} holds another export. Add --overwrite, or choose a new folder.")


def write(
    folder: str, model: Writer, seeing: VisionGraphs | None, info: ExportInfo, things: Things
) -> None:
    """Writes the export. Whatever `folder` held stays until the new one is whole."""
    module, signatures = _build(model, seeing, info, things)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with files.atomic_folder(folder) as temporary:
        tf.saved_model.save(module, temporary, signatures, options)
        info.write(temporary)
        things.write(temporary)
        files.write_text(os.path.join(temporary, _MODEL_FILE), json.dumps(model.get_config()))


def read_model(folder: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """An export's `Writer.get_config()`, and that model's weights by their Keras paths."""
    if not files.exists(path := os.path.join(folder, _MODEL_FILE)):
        raise DnocError(
            f"{folder} is an export of format version 1, which cannot be taken apart. "
            "Give its run folder, or export that run again."
        )
    weights = tf.saved_model.load(folder).trained
    return files.read_json(path), {name: weight.numpy() for name, weight in weights.items()}
