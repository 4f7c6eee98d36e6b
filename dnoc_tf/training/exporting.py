"""From a run folder, or from a preset, to an export."""

import dataclasses
import functools
import os

import gin

from dnoc_tf.common import files, migrations, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Origin
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.serving import saved_model, stored, tracing
from dnoc_tf.serving.export_info import INFO_FILE, THINGS_FILE, ExportInfo
from dnoc_tf.serving.lexicon import Lexicon
from dnoc_tf.serving.request import Request
from dnoc_tf.serving.stored import vectors_of, vision_of
from dnoc_tf.training import config
from dnoc_tf.training.run import Run
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.queries import Queries
from dnoc_tf.vision.scene_builder import SceneBuilder
from dnoc_tf.vision.vision import Vision


@dataclasses.dataclass(frozen=True)
class Target:
    """Where an export goes, and what it holds.

    Attributes:
      overwrite: Whether another export there is replaced. Repeating an export does not need it.
      weights_only: Whether it is a config and weights, as a preset is, in place of a SavedModel.
    """

    folder: str
    with_vision: bool = True
    overwrite: bool = False
    objects: Objects | None = None
    examples: ExamplePhotos | None = None
    weights_only: bool = False

    @property
    def holds_vision(self) -> bool:
        return self.with_vision and not self.weights_only


def export(run: Run, target: Target, gin_files: list[str], bindings: list[str]) -> None:
    """Exports the run's best model."""
    model = run.restore(gin_files, bindings)
    vision = Vision() if target.holds_vision and run.vision["encoder"] else None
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
        max_mentions=model.memory_rules.max_mentions,
        recognises=model.recognises,
        options=list(model.options),
        frozen=model.frozen(),
        backbone=model.backbone,
    )
    info.check_vision(vision.identity() if vision else {})
    _write(target, run.folder, model, vision, info, run.calibration())


def export_again(source: str, target: Target) -> None:
    """Exports a preset or an export anew, such as with its vision models and other things."""
    info = ExportInfo.read(source)
    model = stored.build(source, info)
    vision = vision_of(info) if target.holds_vision and info.vision["encoder"] else None
    info = dataclasses.replace(
        info,
        holds_vision=vision is not None,
        options=list(model.options),
        backbone=info.backbone or model.backbone,
        version=migrations.VERSIONS["export"],
    )
    calibration = stored.read_calibration(source) if info.recognises else None
    _write(target, source, model, vision, info, calibration)


def _check_folder(folder: str, overwrite: bool, info: ExportInfo) -> None:
    files.recover_folder(folder)
    if files.exists(folder) and not files.is_dir(folder):
        raise DnocError(f"{folder} is a file. --export_dir must be a folder.")
    if not files.list_dir(folder):
        return
    if not files.exists(os.path.join(folder, INFO_FILE)):
        raise DnocError(f"{folder} holds other files. Choose an empty --export_dir.")
    if not overwrite and ExportInfo.read(folder) != info:
        raise DnocError(f"{folder} holds another export. Add --overwrite, or choose a new folder.")


def _write(
    target: Target,
    source: str,
    model: Writer,
    vision: Vision | None,
    info: ExportInfo,
    calibration: Calibration | None,
) -> None:
    """It keeps the `source` folder's things. What the target held stays until the new is whole."""
    queries = Queries.read(os.path.join(source, THINGS_FILE))
    confidence = stored.read_confidence(source, info)
    vectors = functools.partial(vectors_of, info, encoder=vision and vision.encoder)
    if target.objects is not None or target.examples is not None:
        info.require_recognition("--objects" if target.examples is None else "--examples")
    queries = queries.with_objects(target.objects, vectors)
    with runtime.without_eight_bits():
        graphs = vision.graphs() if vision else None
    if target.examples is not None:
        queries = queries.with_examples(target.examples, graphs or vision_of(info).graphs())
    if queries.objects is not None or queries.examples:
        things = [queries.objects, queries.examples, queries.example_vectors.round(3).tolist()]
        things += queries.other_vectors.round(3).tolist()
        info = dataclasses.replace(info, origin=files.fingerprint([info.origin, things]))
    _check_folder(target.folder, target.overwrite, info)

    recognition = None
    if graphs and calibration:
        recognition = queries.recognition(graphs, vectors, info.labels, calibration)
    builder = SceneBuilder(graphs, recognition)
    with files.atomic_folder(target.folder) as temporary:
        if target.weights_only:
            stored.write_weights(temporary, model)
        else:
            own = {(Origin.OBJECTS, label): True for label in queries.objects or ()}
            own |= {(Origin.EXAMPLES, label): True for label in queries.examples}
            request = Lexicon(Request(min_score=0), info, queries.objects).tensors(own)
            module, size = tracing.module_of(model, confidence), info.vision["max_detections"]
            saved_model.save(temporary, model, module, builder, request, size)
        stored.write_config(temporary, model, calibration, confidence)
        queries.write(os.path.join(temporary, THINGS_FILE))
        info.write(temporary)
