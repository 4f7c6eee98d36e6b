"""From a run folder, or from a preset, to an export."""

import dataclasses
import json

import gin
import keras

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.serving import saved_model
from dnoc_tf.serving.export_info import INFO_FILE, ExportInfo
from dnoc_tf.serving.things import Things
from dnoc_tf.training import config
from dnoc_tf.training.run import Run
from dnoc_tf.vision.vision import Vision


def export(
    run: Run,
    folder: str,
    gin_files: list[str],
    bindings: list[str],
    with_vision: bool = True,
    overwrite: bool = False,
    objects: Objects | None = None,
    examples: ExamplePhotos | None = None,
) -> None:
    """Exports the run's best model. Repeating an export needs no `overwrite`."""
    model = run.restore(gin_files, bindings)
    vision = Vision() if with_vision and run.vision["encoder"] else None
    for part, identity in vision.identity().items() if vision else ():
        if identity != run.vision[part]:
            raise DnocError(
                f"The run was trained with {part} {json.dumps(run.vision[part])}, and the one at "
                f"hand is {json.dumps(identity)}."
            )
    settings = config.bindings_of(gin.config_str())
    info = ExportInfo(
        recipe=type(model).__name__,
        origin=files.fingerprint([files.digest(run.best_path), settings]),
        open_vocabulary=model.open_vocabulary,
        widths=model.widths._asdict(),
        vision=run.vision,
        vision_config=vision.get_config() if vision else run.vision_config,
        holds_vision=vision is not None,
        labels=list(model.vocabulary.labels),
        held_out=run.held_out,
        max_mentions=model.max_mentions,
        recognises=model.recognises,
    )
    things = _things(Things(), info, vision, objects, examples)
    _write(folder, model, vision, info, things, overwrite)


def export_again(
    source: str,
    folder: str,
    with_vision: bool,
    overwrite: bool,
    objects: Objects | None,
    examples: ExamplePhotos | None,
) -> None:
    """Exports a preset or an export anew, such as with its vision models and other things."""
    config.configure([])  # Which also imports the recipes.
    info, (settings, weights) = ExportInfo.read(source), saved_model.read_model(source)
    if (recipe := keras.saving.get_registered_object(f"dnoc_tf>{info.recipe}")) is None:
        raise DnocError(f"{source} holds a {info.recipe}. Export it from its run folder.")
    gin.clear_config()
    model = recipe.from_config(settings)
    for weight in model.weights:
        weight.assign(weights[weight.path])
    vision = None
    if with_vision and info.vision["encoder"]:
        vision = Vision.from_config(info.vision_config or {})
        for part, identity in vision.identity().items():
            info.check_vision(part, identity)
    info = dataclasses.replace(info, holds_vision=vision is not None)
    things = _things(Things.read(source), info, vision, objects, examples)
    _write(folder, model, vision, info, things, overwrite)


def _things(
    things: Things,
    info: ExportInfo,
    vision: Vision | None,
    objects: Objects | None,
    examples: ExamplePhotos | None,
) -> Things:
    things = dataclasses.replace(things, encoder=vision and vision.encoder)
    if objects is None and examples is None:
        return things
    info.require_open("--objects" if examples is None else "--examples")
    things = things.with_objects(objects, info)
    if examples is None:
        return things
    seeing = (vision or Vision.from_config(info.vision_config or {})).graphs()
    return things.with_examples(examples, seeing)


def _write(
    folder: str,
    model: Writer,
    vision: Vision | None,
    info: ExportInfo,
    things: Things,
    overwrite: bool,
) -> None:
    if things.objects is not None or things.examples:
        own = [things.objects, things.examples, things.example_vectors.round(3).tolist()]
        info = dataclasses.replace(info, origin=files.fingerprint([info.origin, own]))
    files.recover_folder(folder)
    repeated = (
        files.exists(f"{folder}/{INFO_FILE}") and not overwrite and ExportInfo.read(folder) == info
    )
    saved_model.check_target(folder, overwrite or repeated)
    saved_model.write(folder, model, vision and vision.graphs(), info, things)
