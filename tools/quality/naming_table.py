"""Prints how well a captioner names things: by default, from a list, and from examples.

python -m tools.quality.naming_table --data_dir=DATA [--only=things,flickr] [--json=OUT]

DATA holds the folders that docs/quality.md describes. Each figure is also given for two halves
of its data, to show the noise. All rows take about two hours on two cores, half of it for `coco`.
"""

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of the sets.", required=True)
_MODEL = flags.DEFINE_string("model", "fluent", "A preset or an export.")
_ONLY = flags.DEFINE_list("only", None, "Which rows to measure, if not all.")
_COCO_PHOTOS = flags.DEFINE_integer("coco_photos", None, "Shortens the row `coco` to so many.", 4)
_JSON = flags.DEFINE_string("json", None, "Writes the figures, and every caption.")


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    cli.check_outputs([_JSON.value], [])
    runtime.import_tensorflow()
    from tools.quality.naming_trials import Trials

    trials, figures = Trials(_DATA_DIR.value, _MODEL.value, _COCO_PHOTOS.value), {}
    if unknown := set(_ONLY.value or ()) - set(trials.ROWS):
        raise DnocError(f"--only has {unknown.pop()}. It takes any of {','.join(trials.ROWS)}.")
    print("| Data | Measure | All | First half | Second half |\n|---|---|---|---|---|")
    for name in _ONLY.value or trials.ROWS:
        for measure, values in getattr(trials, name)():
            figures[f"{name}: {measure}"] = values
            print(
                f"| {name} | {measure} |", " | ".join(f"{v:.1f}" for v in values), "|", flush=True
            )
    if _JSON.value:
        files.write_json(_JSON.value, {"figures": figures, "captions": trials.captions})


if __name__ == "__main__":
    cli.run(main)
