"""Captions a split of records with a model's present weights."""

from collections.abc import Callable

import tensorflow as tf

from dnoc_tf.common.progress import progress_bar
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.records import reading
from dnoc_tf.records.manifest import Records
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.text.caption import Caption, captions_from
from dnoc_tf.text.placeholders import PL
from dnoc_tf.vision.scene import Scene


def traced(model: Writer) -> Callable[[Scene], list[Caption]]:
    """`model.describe` as a graph that is traced once, from a batch of scenes to its captions."""
    # The paper's tables are scored with an unfilled placeholder left in the sentence.
    request, specs = RequestTensors(unfilled=PL).converted(), [Scene.specs(model.widths)]
    graph = tf.function(lambda x: model.describe(Scene.of(x), request), specs, autograph=False)
    return lambda scene: captions_from(graph(scene.named()))


def predict(
    model: Writer,
    records: Records,
    split: str,
    limit: int | None = None,
    describe: Callable[[Scene], list[Caption]] | None = None,
) -> Captioned:
    """Captions the first `limit` images. Give `describe` to use one `traced` model many times."""
    describe, total = describe or traced(model), records.split(split).images
    captioned: list[tuple[Sample, Caption]] = []
    with progress_bar("Captioning", min(total, limit or total), "image") as bar:
        for samples, scene in reading.scenes(
            records, split, model.widths, model.max_detections, limit
        ):
            captioned += zip(samples, describe(scene), strict=True)
            bar.update(len(samples))
    return captioned
