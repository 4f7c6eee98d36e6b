"""Writes a captioner as a SavedModel that needs nothing but TensorFlow."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from dnoc_tf.formats.detections import Source
from dnoc_tf.modeling.tensors import fit, index_in
from dnoc_tf.modeling.writer import SEARCH_OUTPUTS, Writer
from dnoc_tf.serving import tracing
from dnoc_tf.serving.decoding import decode_image
from dnoc_tf.serving.tracing import Outputs
from dnoc_tf.vision.recognisers.things import Things
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.sight import Sight

Specs = Mapping[str, tf.TensorSpec]
_IMAGES = {"images": tf.TensorSpec([None], tf.string, "images")}


def _signature(function: Callable[..., Outputs], specs: Specs) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def _completed(given: Mapping[str, tf.Tensor], specs: Specs, detail: bool) -> dict[str, tf.Tensor]:
    """A signature's inputs with zeros for those it lacks, and with the detections best first."""
    batch, rows = tf.unstack(tf.shape(given["labels"]))
    whole = {
        "feature": tf.zeros([batch, specs["feature"].shape[1]]),
        "grid": None,
        "excluded": tf.zeros([0], tf.string),
        "allowed": tf.zeros([0], tf.string),
        "detail": tf.constant(detail),
    }
    columns = {
        name: given[name] if name in given else tf.zeros([batch, rows, *spec.shape[2:]], spec.dtype)
        for name, spec in specs.items()
        if name not in whole
    }
    if "sources" not in given:
        columns["sources"] = tf.fill([batch, rows], Source.DETECTIONS)
        columns["binding"] = columns["mention"] | (columns["names"][..., 0] != "")
    scores = tf.where(given["labels"] == "", -1.0, given["scores"])
    order = tf.argsort(scores, direction="DESCENDING", stable=True)
    columns = {name: tf.gather(column, order, batch_dims=1) for name, column in columns.items()}
    return columns | {name: given.get(name, whole[name]) for name in whole if name in specs}


def _marked(scene: Scene, things: Things) -> Scene:
    """With how each recognised thing is said, and that it must be, as in `Requests.marked`."""
    own = [(Source.OBJECTS, label) for label in things.objects or ()]
    own += [(Source.EXAMPLES, label) for label in things.examples]
    said = [[""] * 4, *(list(things.name_of(label, source)) for source, label in own)]
    found = scene.detections
    rows = index_in(found.sources + "/" + found.labels, list(map("/".join, own))) + 1
    recognised = index_in(found.sources, Source.RECOGNISED) >= 0
    return scene.with_detections(found.replace(names=tf.gather(said, rows), mention=recognised))


def _see_all(
    images: tf.Tensor, see: Callable[[tf.Tensor], Scene], specs: Specs, size: int
) -> dict[str, tf.Tensor]:
    """The scenes of encoded images, each with `size` rows of detections."""

    def padded(encoded: tf.Tensor) -> dict[str, tf.Tensor]:
        named = (scene := see(decode_image(encoded))).named()
        named |= scene.detections.map(lambda column: fit(column[None], size)[0]).columns()
        return {name: named[name] for name in specs}

    rows = {name: tf.TensorSpec(spec.shape[1:], spec.dtype) for name, spec in specs.items()}
    if "grid" in rows:
        rows["grid"] = tf.RaggedTensorSpec(rows["grid"].shape, ragged_rank=0)
    seen = dict(tf.map_fn(padded, images, fn_output_signature=rows, parallel_iterations=2))
    return {n: v.to_tensor() if isinstance(v, tf.RaggedTensor) else v for n, v in seen.items()}


def save(folder: str, writer: Writer, sight: Sight, things: Things, max_detections: int) -> None:
    """Traces the writer, and the vision models if `sight` has any, into an empty folder."""
    module, every = tracing.module_of(writer), tracing.describe_specs(writer)
    columns = {n: s for n, s in every.items() if n not in tracing.OPTIONS and s.shape[-1] != 0}
    features = {name: columns[name] for name in Scene.specs(writer.widths) if name in columns}

    def from_inputs(detail: bool = False, /, **given: tf.Tensor) -> Outputs:
        written = module.describe(_completed(given, every, detail))
        return {name: value for name, value in written.items() if name not in SEARCH_OUTPUTS}

    signatures = {"from_features": _signature(lambda **given: from_inputs(**given), features)}
    if writer.open_vocabulary:
        requests = features | {name: columns[name] for name in ("names", "mention")}
        signatures["with_requests"] = _signature(lambda **given: from_inputs(**given), requests)
    if writer.open_vocabulary and not writer.widths.grid:
        boxes = {name: columns[name] for name in ("labels", "boxes", "scores")}
        signatures["from_detections"] = _signature(lambda **given: from_inputs(**given), boxes)
    signatures["serving_default"] = signatures.get("from_detections", signatures["from_features"])

    for name, graph in vars(sight.graphs).items() if sight.graphs else ():
        if graph:
            setattr(module, name, graph)
            module.weights += graph.get_concrete_function().variables
    if sight.graphs and sight.graphs.see:
        plain = features | {"sources": columns["sources"]}

        @tf.function(input_signature=list(_IMAGES.values()), autograph=False)
        def see_all(images: tf.Tensor) -> dict[str, tf.Tensor]:
            if not sight.recognition:
                return _see_all(images, sight.tensors, plain, max_detections)
            return _see_all(
                images, lambda image: _marked(sight.tensors(image), things), columns, max_detections
            )

        def from_images(detail: bool, images: tf.Tensor) -> Outputs:
            return from_inputs(detail, **see_all(images))

        signatures["serving_default"] = _signature(functools.partial(from_images, False), _IMAGES)
        if "detail" in writer.options:
            signatures["detail"] = _signature(functools.partial(from_images, True), _IMAGES)
    module.weights = list({weight.ref(): weight for weight in module.weights}.values())
    tf.saved_model.save(module, folder, signatures, tracing.SAVE_OPTIONS)
