"""Fits each preset's `Caption.confidence` to its labelled captions of the tuning photos.

python -m tools.bundle.fit_confidence --data_dir=DATA --labels=docs/results/labels.csv

To label new captions, see caption_table.py, with --only=tuning, and blind_labels.py.
"""

import os
from typing import Any

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.serving import presets
from dnoc_tf.serving.captioner import PHOTOS_AT_ONCE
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
    for start in range(0, len(photos), PHOTOS_AT_ONCE):  # As `caption` does, for the same words.
        batch = photos[start : start + PHOTOS_AT_ONCE]
        images = (ImageInput(os.path.join(_DATA_DIR.value, photo)) for photo in batch)
        (outputs,) = model.describe([model.see(x, builder, lexicon)[0] for x in images], lexicon)
        for row, (photo, caption) in enumerate(zip(batch, captions_from(outputs), strict=True)):
            if label := labels.get(code_of(photo, caption.text)):
                signals = {name: float(x[row]) for name, x in signals_of(outputs).items()}
                rows.append({**signals, "true": label.true, "photo": start + row})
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
