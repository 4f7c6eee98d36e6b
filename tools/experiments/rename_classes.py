"""Checks that a DNOC+ run is zero-shot, by giving its held-out classes made-up names.

python -m tools.experiments.rename_classes --model_dir=runs/boxes_plus
"""

import collections

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError

_MODEL_DIR = flags.DEFINE_string("model_dir", None, "A DNOC+ run folder.", required=True)
_IMAGES = flags.DEFINE_integer("images", None, "How many validation images. By default all.", 1)
_MADE_UP = ("wug", "ontril", "blicket", "fep snark", "dax", "izzle", "toma_pod", "Glorp")


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    import tensorflow as tf

    from dnoc_tf.common.tensors import index_in
    from dnoc_tf.evaluation.predictions import predict, traced
    from dnoc_tf.text.caption import Caption
    from dnoc_tf.training.run import Run
    from dnoc_tf.vision.scene import Scene

    run = Run.open(files.absolute(_MODEL_DIR.value))
    model = run.restore()
    novel = list(model.vocabulary.novel)
    if not model.open_vocabulary or not 0 < len(novel) <= len(_MADE_UP):
        raise DnocError(f"That needs a DNOC+ run with 1 to {len(_MADE_UP)} held-out classes.")

    def describe_renamed(scene: Scene) -> list[Caption]:
        place = index_in(labels := scene.detections.labels, novel)
        made_up = tf.gather(_MADE_UP, tf.maximum(place, 0))
        renamed = scene.detections.replace(labels=tf.where(place >= 0, made_up, labels))
        return describe(Scene(scene.feature, renamed))

    def mentions(made_up: bool) -> collections.Counter[tuple[int, int]]:
        """Each mention of a held-out class, as its image and that class's number."""
        labels, how = (_MADE_UP, describe_renamed) if made_up else (novel, describe)
        captions = [c for _, c in predict(model, run.records(), "val", _IMAGES.value, how)]
        said = ((i, m.label) for i, caption in enumerate(captions) for m in caption.mentions)
        return collections.Counter((i, labels.index(label)) for i, label in said if label in labels)

    describe = traced(model)
    before, after = mentions(made_up=False), mentions(made_up=True)
    same, either = (before & after).total(), (before | after).total()
    print(f"{same:,} of {either:,} mentions are unchanged ({100 * same / max(either, 1):.1f}%).")


if __name__ == "__main__":
    cli.run(main)
