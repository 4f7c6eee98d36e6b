"""Measures what each ingredient of DNOC+ is worth, and prints a table. Finished rows are kept.

python -m tools.experiments.ablate --boxes_dir=coco-boxes
python -m tools.experiments.ablate --mini_dir=coco-mini --boxes_run=runs/boxes_plus
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence

from absl import flags

from dnoc_tf.common import cli, files, runtime

_BOXES_DIR = flags.DEFINE_string("boxes_dir", None, "coco-boxes, for the rows on boxes.")
_MINI_DIR = flags.DEFINE_string("mini_dir", None, "coco-mini, for the rows on photos.")
_BOXES_RUN = flags.DEFINE_string("boxes_run", "runs/boxes_plus", "Where those on photos start.")
_OUTPUT_DIR = flags.DEFINE_string("output_dir", "runs/ablations", "Gets the runs and scores.")
_SCORED_IMAGES = 4000
_SHORT = ("Lstm.units = 128", "Training.epochs = 1", "Training.learning_rate = 5e-3")


@dataclasses.dataclass(frozen=True)
class Change:
    """Bindings for training, and further ones for the search."""

    training: Sequence[str] = ()
    search: Sequence[str] = ()


ON_BOXES = {
    "Everything": Change(),
    "Everything, another seed": Change(["Training.seed = 1"]),
    "No hiding of known labels": Change(["DnocPlus.hide_labels = 0"]),
    "Held-out classes left in training memories": Change(["DnocPlus.drop_novel = False"]),
    "No score, count, size or position": Change(["Training.recipe = @NoGeometry"]),
    "Slots do not attend to each other": Change(["Training.recipe = @NoSlotAttention"]),
    "The decoder does not attend to slots": Change(["Training.recipe = @NoDecoderAttention"]),
    "The chosen slot is not fed back": Change(["Training.recipe = @NoFeedback"]),
    "No mention head": Change(
        search=["BeamDescriber.mention_weight = 0", "BeamDescriber.novel_weight = 0"]
    ),
    "Greedy search": Change(search=["BeamDescriber.beam_width = 1"]),
    "No bonus for words": Change(search=["BeamDescriber.word_bonus = 0"]),
}
ON_PHOTOS = {
    "Everything": Change(),
    "Keys do not use the box's vector": Change(["DnocPlus.use_looks = False"]),
    "No training on photos": Change(["Training.learning_rate = 0", "Training.epochs = 1"]),
}


def measure(gin_file: str, data_dir: str, base: Sequence[str], change: Change) -> dict[str, float]:
    import gin

    from dnoc_tf.evaluation.predictions import predict
    from dnoc_tf.evaluation.scores import CaptionMetrics
    from dnoc_tf.records.source import RecordSource
    from dnoc_tf.training import config, loop

    config.configure([gin_file], [*base, *change.training])
    name = files.fingerprint([config.bindings_of(gin.config_str()), data_dir])
    folder = files.absolute(os.path.join(_OUTPUT_DIR.value, name))
    path = os.path.join(folder, f"scores-{files.fingerprint(change.search)}.json")
    if not files.exists(path):
        run, records = loop.train(folder, lambda: RecordSource().records(data_dir))
        found = predict(run.restore((), change.search), records, "val", _SCORED_IMAGES)
        scores = CaptionMetrics.of(found, run.held_out).quick_scores()
        files.write_json(path, {**scores["f1"]["all_forms"], "CIDEr": scores["CIDEr"]})
    return dict(files.read_json(path))


def rows(gin_file: str, data_dir: str, base: Sequence[str], changes: Mapping[str, Change]) -> None:
    for title, change in changes.items():
        scores = measure(gin_file, files.absolute(data_dir), base, change)
        data = os.path.basename(files.absolute(data_dir))
        figures = " | ".join(f"{scores[name]:.1f}" for name in ("average", "pooled", "CIDEr"))
        print(f"| `{data}` | {title} | {figures} |", flush=True)


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    from tools.experiments import ablated_models  # noqa: F401  # It gives gin their names.

    print("| Data | Model | Average F1 | Pooled F1 | CIDEr |\n|---|---|---|---|---|")
    if _BOXES_DIR.value:
        base = [*_SHORT, "Training.validation_images = 8"]
        rows("gin/boxes_plus.gin", _BOXES_DIR.value, base, ON_BOXES)
    if _MINI_DIR.value:
        base = [f"Training.warm_start = '{files.absolute(_BOXES_RUN.value)}'"]
        rows("gin/bundled.gin", _MINI_DIR.value, base, ON_PHOTOS)


if __name__ == "__main__":
    cli.run(main)
