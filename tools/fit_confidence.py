#!/usr/bin/env python3
"""Fits each preset's `Caption.confidence` to its labelled captions of the tuning photos.

python tools/fit_confidence.py --data_dir=DATA --labels=docs/results/labels.csv

To label new captions, see tools/fluent_table.py, with --only=tuning, and tools/blind_labels.py.
"""

import os
from collections.abc import Mapping
from typing import Any

from absl import flags
from fitting import BUNDLED, fitted
from photo_sets import code_of, read_labels, truth_of

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.requests import MIN_SCORE, Settings

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of the sets.", required=True)
_LABELS = flags.DEFINE_string("labels", None, "The reader's table.", required=True)
_AT_ONCE = 8
_DOUBTS = "words", "detector's mentions", "surest thing left unsaid"
"""More of these signals must lower the confidence, and more of the others must raise it."""


def _rows(preset: str, photos: list[str]) -> list[dict[str, float]]:
    from dnoc_tf.serving.pipeline import Pipeline

    signals: list[Mapping[str, float]] = []
    pipeline = Pipeline(
        preset, presets.PRESETS[preset], Settings(Labels(""), MIN_SCORE), None, None
    )
    pipeline.confidence, codes, labels = signals.append, [], read_labels(_LABELS.value)
    for start in range(0, len(photos), _AT_ONCE):
        batch = photos[start : start + _AT_ONCE]
        results = pipeline.results(
            [(os.path.join(_DATA_DIR.value, p), None) for p in batch], (), None
        )
        codes += [code_of(p, str(result.caption)) for p, result in zip(batch, results, strict=True)]
    return [
        {**row, "true": labels[code][0], "photo": number}
        for number, (code, row) in enumerate(zip(codes, signals, strict=True))
        if code in labels
    ]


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
    from dnoc_tf.serving import confidence

    photos = list(truth_of(_DATA_DIR.value, "tuning"))
    scorers = {
        ExportInfo.read(folder).recipe: _sensible(preset, _rows(preset, photos))
        for preset, folder in presets.PRESETS.items()
    }
    files.write_json(os.path.join(BUNDLED, confidence.FILE), scorers)


if __name__ == "__main__":
    cli.run(main)
