"""Writes a run's best model, or a preset, as a SavedModel.

dnoc export --model_dir=runs/demo --export_dir=exports/demo
dnoc export --model=open --objects=species.txt --examples=examples/ --export_dir=exports/mine
"""

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError

_MODEL_DIR = flags.DEFINE_string("model_dir", None, "The run folder.")
_MODEL = flags.DEFINE_string("model", None, "A preset or an export, in place of a run.")
_OBJECTS, _EXAMPLES = cli.things_flags()
_EXPORT_DIR = flags.DEFINE_string("export_dir", None, "The folder to write.", required=True)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace a different export in that folder.")
_VISION = flags.DEFINE_bool(
    "vision", True, "Include the vision models. Without them, `caption` rebuilds them on loading."
)
_WEIGHTS_ONLY = flags.DEFINE_bool(
    "weights_only", False, "Write a config and weights, as in a preset, and no SavedModel."
)
_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=False)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    from dnoc_tf.formats.things import read_examples, read_objects
    from dnoc_tf.serving import presets

    if bool(_MODEL_DIR.value) == bool(_MODEL.value):
        raise DnocError("Give either --model_dir, a run folder, or --model, a preset or an export.")
    if _MODEL.value and (_GIN_FILES.value or _GIN_PARAMS.value):
        raise DnocError(
            "--gin_file and --gin_param change a run's config, so they need --model_dir."
        )
    objects = None if _OBJECTS.value is None else read_objects(_OBJECTS.value)
    examples = None if _EXAMPLES.value is None else read_examples(_EXAMPLES.value)
    runtime.import_tensorflow()
    from dnoc_tf.training.exporting import Target, export, export_again
    from dnoc_tf.training.run import Run

    folder = files.absolute(_EXPORT_DIR.value)
    target = Target(folder, _VISION.value, _OVERWRITE.value, objects, examples, _WEIGHTS_ONLY.value)
    if _MODEL.value:
        export_again(presets.folder_of(_MODEL.value), target)
    else:
        run = Run.open(files.absolute(_MODEL_DIR.value))
        export(run, target, _GIN_FILES.value, _GIN_PARAMS.value)
    print(folder)


if __name__ == "__main__":
    cli.run(main, resumes=lambda: False)
