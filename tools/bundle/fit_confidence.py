"""Fits each preset's `Caption.confidence` to its labelled captions of the tuning photos.

python -m tools.bundle.fit_confidence --data_dir=DATA --labels=docs/results/labels.csv

To label new captions, see caption_table.py, with --only=tuning, and blind_labels.py.
"""

import os
from typing import Any

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.serving import presets
from tools.bundle.fitting import fitted
from tools.quality.photo_sets import code_of, read_labels, truth_of

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of the sets.", required=True)
_LABELS = flags.DEFINE_string("labels", None, "The reader's table.", required=True)
_MODELS = flags.DEFINE_list("models", list(presets.PRESETS), "The presets to fit.")
_DOUBTS = "words", "detector's mentions"
"""More of these signals must lower the confidence, and more of the others must raise it."""


def _rows(preset: str, photos: list[str]) -> list[dict[str, float]]:
    from dnoc_tf.modeling.choosing import signals_of
    from dnoc_tf.serving.loaded_model import LoadedModel
    from dnoc_tf.serving.request import ImageInput, Request
    from dnoc_tf.text.caption import captions_from

    model, request = LoadedModel(preset, presets.PRESETS[preset]), Request()
    builder, lexicon = model.scene_builder(request), model.lexicon(request)
    rows, labels = [], read_labels(_LABELS.value)
    for number, photo in enumerate(photos):
        image = ImageInput(os.path.join(_DATA_DIR.value, photo), None)
        (outputs,) = model.describe([model.see(image, builder, lexicon)[0]], lexicon)
        if (code := code_of(photo, captions_from(outputs)[0].text)) in labels:
            signals = {name: float(column[0]) for name, column in signals_of(outputs).items()}
            rows.append({**signals, "true": labels[code].true, "photo": number})
    return rows


def _sensible(preset: str, rows: list[dict[str, float]]) -> dict[str, Any]:
    """So few rows can give a weak signal the wrong sign. It is then left out."""
    scorer = fitted(preset, rows)
    weights = zip(scorer["signals"], scorer["layers"][0][0], strict=True)
    if wrong := {name for name, (weight,) in weights if (weight > 0) == (name in _DOUBTS)}:
        return _sensible(preset, [{k: v for k, v in r.items() if k not in wrong} for r in rows])
    return scorer


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    from dnoc_tf.serving.stored import CONFIDENCE

    photos = list(truth_of(_DATA_DIR.value, "tuning"))
    for preset in _MODELS.value:
        fields = _sensible(preset, _rows(preset, photos))
        files.write_json(os.path.join(presets.PRESETS[preset], CONFIDENCE), fields)


if __name__ == "__main__":
    cli.run(main)
