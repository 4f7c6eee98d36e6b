"""Scores a run's best model, or a file of captions: F1 by object, METEOR, CIDEr, BLEU-4, ROUGE-L.

dnoc evaluate --model_dir=runs/demo --report=report.html
dnoc evaluate --predictions=results.json --references=captions_val.json
"""

import dataclasses
import os
from typing import TYPE_CHECKING

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError

if TYPE_CHECKING:
    from dnoc_tf.formats.sample import Captioned

_MODEL_DIR = flags.DEFINE_string("model_dir", None, "The run folder.")
_SPLIT = flags.DEFINE_string("split", "val", "The split of the run's records.")
_RECORDS_DIR = flags.DEFINE_string(
    "records_dir", None, "Other records from the same vision models."
)
_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=False)
_PREDICTIONS = flags.DEFINE_string("predictions", None, "A COCO results list, in place of a run.")
_REFERENCES = flags.DEFINE_string("references", None, "The true captions for --predictions.")
_PHOTOS = flags.DEFINE_string("photos", None, "The folder of the photos, for --report.")
_OBJECTS = flags.DEFINE_list(
    "objects",
    None,
    "The objects to give F1 for. By default the run's held-out ones, or the benchmark's.",
)
_INSTANCES = flags.DEFINE_string("instances", None, "Annotated boxes, to measure CHAIR against.")
_JSON = flags.DEFINE_string("json", None, "Writes the scores as JSON.")
_REPORT = flags.DEFINE_string("report", None, "Writes the scores and a gallery as one HTML page.")
_OUTPUT = flags.DEFINE_string("output", None, "Writes the captions, as `caption --output` does.")


def _from_run() -> tuple["Captioned", list[str], str]:
    runtime.import_tensorflow()
    from dnoc_tf.evaluation.predictions import predict
    from dnoc_tf.training.evaluator import scored_objects
    from dnoc_tf.training.run import Run

    run = Run.open(files.absolute(_MODEL_DIR.value))
    records = run.records(_RECORDS_DIR.value)
    records.paths(_SPLIT.value)
    model = run.restore(_GIN_FILES.value, _GIN_PARAMS.value)
    return predict(model, records, _SPLIT.value), scored_objects(run.held_out), records.notice


def _from_files() -> tuple["Captioned", list[str], str]:
    from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS
    from dnoc_tf.formats.caption_files import read_captions
    from dnoc_tf.formats.predictions import join_predictions

    references = [sample for sample, _ in read_captions(_REFERENCES.value)]
    return join_predictions(_PREDICTIONS.value, references), list(BENCHMARK_OBJECTS), ""


def _refuse_foreign_files() -> None:
    from dnoc_tf.outputs import report, tables
    from dnoc_tf.outputs.output_file import journal_of
    from dnoc_tf.outputs.ownership import refuse_foreign

    report.check_page(_REPORT.value)
    refuse_foreign(_JSON.value, "a file of scores", lambda p: b'"CIDEr"' in files.read_bytes(p))
    refuse_foreign(_OUTPUT.value, "a table", tables.is_table)
    if (path := _OUTPUT.value) and files.exists(path) and files.exists(journal_of(path)):
        raise DnocError(f"{path} is a table of `dnoc caption`, which may hold your corrections.")


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    from_files = bool(_PREDICTIONS.value)
    if bool(_MODEL_DIR.value) == from_files or bool(_REFERENCES.value) != from_files:
        raise DnocError("Give either --model_dir, or --predictions with --references.")
    inputs = [_PREDICTIONS.value, _REFERENCES.value, _INSTANCES.value]
    cli.check_outputs([_JSON.value, _REPORT.value, _OUTPUT.value], inputs)
    from dnoc_tf.datasets.held_out import HeldOut
    from dnoc_tf.evaluation import faults
    from dnoc_tf.evaluation.scores import CaptionMetrics, format_scores
    from dnoc_tf.formats.detection_files import DetectionFile
    from dnoc_tf.outputs import report, tables

    _refuse_foreign_files()
    tables.check_suffix(_OUTPUT.value)
    annotated = DetectionFile(_INSTANCES.value) if _INSTANCES.value else None
    captioned, objects, notice = _from_files() if from_files else _from_run()
    if _OBJECTS.value is not None:
        objects = list(HeldOut([name.strip() for name in _OBJECTS.value]).objects)
    if _PHOTOS.value:
        captioned = [
            (dataclasses.replace(s, path=os.path.join(_PHOTOS.value, s.file_name)), c)
            for s, c in captioned
        ]
    scorer = CaptionMetrics.of(captioned, objects)
    scores = scorer.scores() | {"notice": notice}
    if by_domain := scorer.cider_by_domain([sample.domain for sample, _ in captioned]):
        scores["CIDEr by domain"] = by_domain
    if annotated:
        attached = annotated.attach([sample for sample, _ in captioned])
        present = [[found.label for found in s.detections or ()] for s in attached]
        scores["CHAIR"] = faults.chair(scorer.captions, present, annotated.class_names())
    print(format_scores(scores))
    if _JSON.value:
        files.write_json(_JSON.value, scores)
    if _OUTPUT.value:
        tables.write_results(_OUTPUT.value, captioned)
    if _REPORT.value:
        report.write_report(_REPORT.value, captioned, scorer.outcomes(), scores)


if __name__ == "__main__":
    cli.run(main, resumes=lambda: False)
