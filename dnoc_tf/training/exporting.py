"""From a run folder to an export."""

import json

import gin

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.serving import saved_model
from dnoc_tf.serving.export_info import INFO_FILE, ExportInfo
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
    )
    files.recover_folder(folder)
    repeated = (
        files.exists(f"{folder}/{INFO_FILE}") and not overwrite and ExportInfo.read(folder) == info
    )
    saved_model.check_target(folder, overwrite or repeated)
    saved_model.write(folder, model, vision, info)
