"""Writes a captioner as a SavedModel that needs nothing but TensorFlow."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from dnoc_tf.common.tensors import fit
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.modeling.choosing import GROUNDING, Outputs
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import sure_or_required
from dnoc_tf.serving import tracing
from dnoc_tf.serving.decoding import decode_image
from dnoc_tf.serving.request import MIN_SCORE
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.scene_builder import SceneBuilder
from dnoc_tf.vision.vision import VisionGraphs

Specs = Mapping[str, tf.TensorSpec]
_IMAGES = {"images": tf.TensorSpec([None], tf.string, "images")}
_PUBLIC = "caption", "template", "words", *GROUNDING, "confidence"


def _completed(given: Outputs, specs: Specs) -> Outputs:
    """A signature's inputs, with zeros for those that it lacks."""
    batch, rows = tf.unstack(tf.shape(given["labels"]))
    zeros = {
        name: tf.zeros([batch, *(rows if n is None else n for n in spec.shape[1:])], spec.dtype)
        for name, spec in specs.items()
    }
    return zeros | {"sources": tf.fill([batch, rows], Origin.DETECTIONS)} | given


def _see_all(
    builder: SceneBuilder, specs: Specs, size: int, images: tf.Tensor, given: Detections | None
) -> Outputs:
    """The scenes of encoded images, each with `size` rows of detections beside the `given`."""
    size = size if given is None else size + tf.shape(given.labels)[1]
    absent = ("names", "mention", *(() if builder.recognition else ("nouns", "name_vectors")))
    specs = {n: spec for n, spec in specs.items() if n not in absent and spec.shape[-1] != 0}

    def see(place: tf.Tensor) -> Outputs:
        own = None if given is None else given.map(lambda c: c[place][given.labels[place] != ""])
        scene = builder.tensors(decode_image(images[place]), own)
        found = scene.detections.map(lambda column: fit(column[None], size)[0])
        return {name: scene.with_detections(found).named()[name] for name in specs}

    rows = {name: tf.TensorSpec(spec.shape[1:], spec.dtype) for name, spec in specs.items()}
    if "grid" in rows:
        rows["grid"] = tf.RaggedTensorSpec(rows["grid"].shape, ragged_rank=0)
    seen = tf.map_fn(
        see, tf.range(tf.size(images)), fn_output_signature=rows, parallel_iterations=2
    )
    return {n: v.to_tensor() if isinstance(v, tf.RaggedTensor) else v for n, v in seen.items()}


def save(
    folder: str,
    writer: Writer,
    module: tf.Module,
    builder: SceneBuilder,
    request: RequestTensors,
    size: int,
) -> None:
    """Traces the signatures, with the vision models if the `builder` has any, into an empty folder.

    Args:
      module: `tracing.module_of` the writer.
      request: What every call asks. It says how the export's own things are spoken.
      size: How many detections the vision models give at most.
    """
    every, graphs = tracing.scene_specs(writer), builder.graphs
    features = {n: every[n] for n in Scene.specs(writer.widths) if every[n].shape[-1] != 0}
    boxes = {name: every[name] for name in ("labels", "boxes", "scores")}
    signatures: dict[str, Any] = {}

    def add(name: str, function: Callable[..., Outputs], specs: Specs) -> None:
        signatures[name] = tf.function(function, autograph=False).get_concrete_function(**specs)

    def describe(scene: Outputs, **changes: Any) -> Outputs:
        asked = request._replace(**changes).converted()._asdict()
        outputs = module.describe(_completed(scene, every), asked)
        return {name: outputs[name] for name in _PUBLIC if name in outputs}

    @tf.function(input_signature=[_IMAGES["images"]], autograph=False)
    def see_all(images: tf.Tensor) -> Outputs:
        return _see_all(builder, every, size, images, None)

    def from_images(detail: bool, images: tf.Tensor) -> Outputs:
        return describe(see_all(images), detail=detail)

    def with_detections(images: tf.Tensor, **columns: tf.Tensor) -> Outputs:
        """As `caption` does it: weak boxes are dropped, and a photo that has none left is empty."""
        given = Detections(
            **columns, sources=tf.fill(tf.shape(columns["labels"]), Origin.DETECTIONS)
        )
        given = sure_or_required(given, request._replace(min_score=MIN_SCORE).converted())[0]
        empty = tf.reduce_all(given.labels == "", 1)
        scene = _see_all(builder, every, size, images, given)
        scene["labels"] = tf.where(empty[:, None], "", scene["labels"])
        return describe(scene, min_score=MIN_SCORE, setting_only=empty)

    add("from_features", lambda **scene: describe(scene), features)
    if writer.open_vocabulary:
        requests = {name: every[name] for name in ("names", "mention")}
        add("with_requests", lambda **scene: describe(scene), features | requests)
    if writer.open_vocabulary and not writer.widths.grid:
        add("from_detections", lambda **scene: describe(scene), boxes)
    signatures["serving_default"] = signatures.get("from_detections", signatures["from_features"])

    for name in VisionGraphs.EXPORTED:
        if graph := getattr(graphs, name, None):
            setattr(module, name, graph)
            module.weights += graph.get_concrete_function().variables
    if graphs and not writer.widths.detector_key:
        add("with_detections", with_detections, _IMAGES | boxes)
    if graphs and graphs.see:
        add("serving_default", functools.partial(from_images, False), _IMAGES)
        if "detail" in writer.options:
            add("detail", functools.partial(from_images, True), _IMAGES)
    module.weights = list({weight.ref(): weight for weight in module.weights}.values())
    tf.saved_model.save(module, folder, signatures, tracing.SAVE_OPTIONS)
