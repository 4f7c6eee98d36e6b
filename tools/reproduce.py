#!/usr/bin/env python3
"""Trains and scores everything in the paper, and writes its tables and figures.

python tools/reproduce.py --gin_file=gin/mini_paper.gin --data_dir=coco-mini

What is finished is skipped, so it can be stopped and run again.
"""

import dataclasses
import io
import os
import pathlib
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

_GIN_FILES, _GIN_PARAMS = cli.gin_flags(required=True)
_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder with the photos and captions.")
_RECORDS_DIR = flags.DEFINE_string(
    "records_dir", None, "Where records are kept. By default in the cache."
)
_OUTPUT_DIR = flags.DEFINE_string(
    "output_dir", None, "Gets the runs and results. By default in runs/."
)
_SPLIT = flags.DEFINE_string("split", None, "By default test if there is one, and else val.")
_PROTOCOL = flags.DEFINE_enum(
    "protocol",
    None,
    ["all_forms", "dcc", "authors"],
    "By default dcc on the full benchmark, else all_forms.",
)


def train(folder: str, variant: Sequence[str] = (), bindings: Sequence[str] = ()) -> Any:
    """Trains in a process of its own, which checks the folder's config and resumes or just ends."""
    from dnoc_tf.training.run import Run

    command = [sys.executable, "-m", "dnoc_tf.train", f"--model_dir={folder}"]
    command += [f"--gin_file={name}" for name in (*_GIN_FILES.value, *variant)]
    command += [f"--gin_param={binding}" for binding in (*_GIN_PARAMS.value, *bindings)]
    command += [f"--{flag.name}={flag.value}" for flag in (_DATA_DIR, _RECORDS_DIR) if flag.value]
    if subprocess.run(command, stdout=sys.stderr).returncode not in (0, cli.INCOMPLETE):
        raise DnocError(f"Training in {folder} failed.")
    return Run.open(folder)


@dataclasses.dataclass
class Evaluations:
    """Scores variants of runs on one split, and keeps each result in a file."""

    folder: str
    split: str
    protocol: str

    def result(
        self, run: Any, variant: Sequence[str] = (), bindings: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The "scores" with their intervals, and the "captions" of a few telling images."""
        import gin

        from dnoc_tf.evaluation.predictions import predict
        from dnoc_tf.evaluation.scores import CaptionMetrics
        from dnoc_tf.training import config
        from dnoc_tf.training.evaluator import scored_objects, telling_images

        model, records = run.restore(variant, bindings), run.records()
        settings = config.bindings_of(gin.config_str())
        key = [
            files.digest(run.best_path),
            settings,
            records.split(self.split).content,
            self.protocol,
        ]
        path = os.path.join(self.folder, "scores", f"{files.fingerprint(key)}.json")
        if files.exists(path) and "METEOR" in (kept := files.read_json(path))["scores"]:
            return dict(kept)
        say(f"Scoring {' '.join([os.path.basename(run.folder), *variant, *bindings])}")
        found = predict(model, records, self.split)
        scorer = CaptionMetrics.of(found, scored_objects(run.held_out))
        shown = [found[i] for i in telling_images(scorer.outcomes().wanted)]
        result = {
            "scores": scorer.with_intervals(self.protocol),
            "captions": [
                {"path": s.path, "reference": s.captions[0], **dataclasses.asdict(c)}
                for s, c in shown
            ],
        }
        files.write_json(path, result)
        return dict(files.read_json(path))


def write_gallery(path: str, dnoc: list[dict[str, Any]], lrcn: list[dict[str, Any]]) -> None:
    """Figure 4: for each novel object, the first photo whose references name it."""
    from dnoc_tf.formats.sample import Sample
    from dnoc_tf.outputs import drawing
    from dnoc_tf.text.caption import Caption, Mention

    panels = []
    for ours, baseline in zip(dnoc, lrcn, strict=True):
        caption = Caption(
            f"DNOC: {ours['text']}", "", tuple(Mention(**m) for m in ours["mentions"])
        )
        notes = [
            f"SM-P: {ours['template']}",
            f"LRCN: {baseline['text']}",
            f"GT: {ours['reference']}",
        ]
        panels.append(drawing.annotate(Sample("", "", path=ours["path"]), caption, 420, notes))
    drawing.sheet(panels, columns=4).save(content := io.BytesIO(), "JPEG", quality=90)
    files.write_bytes(path, content.getvalue())


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    from dnoc_tf.datasets.held_out_coco import is_full_benchmark
    from dnoc_tf.modeling.paper.dnoc import Dnoc
    from dnoc_tf.training import config
    from dnoc_tf.training.experiment import NDetSweep, Training
    from tools.experiments import paper_tables as paper

    config.configure(["gin/n_det_sweep.gin", *_GIN_FILES.value], _GIN_PARAMS.value)
    if Training().recipe is not Dnoc:
        raise DnocError("The paper's results need an experiment with Training.recipe = @Dnoc.")
    sweep = NDetSweep()
    name = os.path.splitext(os.path.basename(_GIN_FILES.value[0]))[0]
    folder = files.absolute(_OUTPUT_DIR.value or os.path.join("runs", f"reproduce-{name}"))
    dnoc = train(os.path.join(folder, "dnoc"))
    lrcn = train(os.path.join(folder, "lrcn"), ["gin/lrcn.gin"])

    records = dnoc.records()
    split = _SPLIT.value or ("test" if "test" in records.splits else "val")
    sizes = {name: about.images for name, about in records.splits.items()}
    full = is_full_benchmark(records.dataset["name"], records.held_out, sizes, split)
    evaluations = Evaluations(folder, split, _PROTOCOL.value or ("dcc" if full else "all_forms"))
    novel = {
        paper.LRCN: evaluations.result(lrcn),
        paper.NO_DETECTOR: evaluations.result(dnoc, ["gin/no_detector.gin"]),
        paper.NO_MEMORY: evaluations.result(dnoc, ["gin/no_memory.gin"]),
        paper.DNOC: evaluations.result(dnoc),
    }
    known = {
        title: evaluations.result(run, ["gin/known_objects.gin"])["scores"]
        for title, run in ((paper.LRCN, lrcn), (paper.DNOC, dnoc))
    }
    curve = {}
    for n in sweep.values:
        run = (
            train(os.path.join(folder, f"n_det_{n}"), bindings=[f"Dnoc.n_det = {n}"])
            if sweep.retrain
            else dnoc
        )
        curve[n] = evaluations.result(run, bindings=[f"Dnoc.caption_n_det = {n}"])["scores"]

    caveat = "This is not the full benchmark, so the figures cannot be set beside the paper's."
    about = (
        f"# The paper's experiments with {name}\n\n{sizes[split]:,} images of the {split} split, "
        f"F1 in the `{evaluations.protocol}` protocol, with 95% bootstrap intervals over images. "
        f"Figure 5 uses {'a model for each value' if sweep.retrain else 'one model throughout'}. "
        f"{'' if full else caveat} {records.notice}"
    )
    scores = {title: result["scores"] for title, result in novel.items()}
    text = f"{about.strip()}\n\n{paper.tables(scores, known, curve, full)}"
    files.write_text(
        os.path.join(folder, "results.md"), f"{text}\n## Figure 4\n\n![Examples](figure4.jpg)\n"
    )
    paper.plot_sweep(os.path.join(folder, "figure5.png"), curve)
    write_gallery(
        os.path.join(folder, "figure4.jpg"),
        novel[paper.DNOC]["captions"],
        novel[paper.LRCN]["captions"],
    )
    print(text)
    say(f"Wrote results.md, figure4.jpg and figure5.png in {folder}")


if __name__ == "__main__":
    sys.path.insert(0, str(pathlib.Path(__file__).parents[1]))  # For `tools`.
    cli.run(main)
