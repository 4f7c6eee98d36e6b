"""Writes a run's best model as a SavedModel.

dnoc export --model_dir=runs/demo --export_dir=exports/demo
"""

from absl import flags

from dnoc_tf.common import cli, files, runtime

_MODEL_DIR = flags.DEFINE_string("model_dir", None, "The run folder.", required=True)
_EXPORT_DIR = flags.DEFINE_string("export_dir", None, "The folder to write.", required=True)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace a different export in that folder.")
_VISION = flags.DEFINE_bool(
    "vision", True, "Include the vision models. Without them, `caption` rebuilds them on loading."
)
_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=False)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    from dnoc_tf.training.exporting import export
    from dnoc_tf.training.run import Run

    run, folder = Run.open(files.absolute(_MODEL_DIR.value)), files.absolute(_EXPORT_DIR.value)
    export(run, folder, _GIN_FILES.value, _GIN_PARAMS.value, _VISION.value, _OVERWRITE.value)
    print(folder)


if __name__ == "__main__":
    cli.run(main, resumes=lambda: False)
