"""Fits the scorers that decide what is recognised, and draws DINOv2's usual patches.

DNOC_PRECISION=int8 python -m tools.bundle.fit_scorers --data_dir=DATA \\
    --wordnet=/usr/share/wordnet --rows=rows.json

DATA holds things-more/ and coco-mini/. Reading the photos takes about 20 minutes on one core.
Their signals are kept in --rows, and a second run only fits. It prints how each scorer does on
photos that it was not fitted to.
"""

import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from tools.bundle.fitting import fitted

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of the two sets.", required=True)
_WORDNET = flags.DEFINE_string("wordnet", None, "WordNet 3.0's database.", required=True)
_ROWS = flags.DEFINE_string("rows", None, "Where the signals are kept.", required=True)
_HIDDEN_UNITS = {"box": 4, "detector's label": 4}
"""The others are logistic regressions."""
_USUAL_PHOTOS, _USUAL_PATCHES, _LISTED_THINGS = 48, 2048, 110


def _each(title: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    results = []
    with progress_bar(title, len(items), "photo") as bar:
        for future in map_ahead(work, items):
            results.append(future.result())
            bar.update()
    return results


def _rows() -> dict[str, Any]:
    runtime.import_tensorflow()
    from dnoc_tf.vision.recognisers import examples, parts
    from dnoc_tf.vision.text_vectors import rounded
    from tools.bundle.scorer_cases import Cases
    from tools.bundle.scorer_rows import Rows
    from tools.bundle.wordnet import WordNet

    rows = Rows(cases := Cases(_DATA_DIR.value, WordNet(_WORDNET.value)))
    usual = [np.array(case.image) for case in cases.scenes[:_USUAL_PHOTOS]]
    patches = np.concatenate(
        [np.concatenate(p.numpy()) for p in _each("Usual", rows.graphs.patches, usual)]
    )
    drawn = np.random.default_rng(0).choice(patches, _USUAL_PATCHES, replace=False)
    np.save(content := io.BytesIO(), rounded(drawn))
    files.write_bytes(files.bundled(parts.USUAL_FILE), content.getvalue())

    subjects = list(cases.subjects())
    taught = _each("Examples", lambda subject: examples.teach(subject[0], rows.graphs), subjects)
    _each("Subjects", lambda n: rows.add_subject(taught, n, subjects[n][1]), range(len(subjects)))
    listed = [*cases.scenes, *cases.things[:_LISTED_THINGS], *cases.made(), *cases.wild()]
    _each("Lists", rows.add_lists, listed)
    _each("Built-in", rows.add_default, [*cases.scenes, *cases.things])
    return rows.rows


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    if not files.exists(_ROWS.value):
        files.write_json(_ROWS.value, _rows())
    scorers = {
        name: fitted(name, rows, _HIDDEN_UNITS.get(name, 0))
        for name, rows in sorted(files.read_json(_ROWS.value).items())
    }
    files.write_json(files.bundled("scorers.json"), scorers)


if __name__ == "__main__":
    cli.run(main)
