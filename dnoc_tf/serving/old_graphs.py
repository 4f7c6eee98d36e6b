"""Runs the writer in a SavedModel of format version 3 or earlier.

Such a graph takes detections that a request has already been applied to, and fills its own slots.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel
from dnoc_tf.modeling.choosing import Outputs, with_confidence
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import offered
from dnoc_tf.serving.tracing import COLUMNS
from dnoc_tf.text import nouns, word_lists
from dnoc_tf.text.placeholders import PL
from dnoc_tf.vision.scene import Scene, batched


def describe(
    graph: Any,
    scenes: Sequence[Scene],
    request: RequestTensors,
    max_mentions: int,
    confidence: LogisticModel | None,
) -> list[Outputs]:
    """It takes one list of allowed words for a batch, so images that have one go alone."""
    if len(scenes) > 1 and tf.reduce_any(request.setting_only):
        flags = tf.broadcast_to(request.setting_only, [len(scenes)])[:, None]
        alone = (
            ([s], request._replace(setting_only=f)) for s, f in zip(scenes, flags, strict=True)
        )
        return [describe(graph, *each, max_mentions, confidence)[0] for each in alone]
    specs = graph.input_signature[0]
    columns = {n: s for n, s in specs.items() if n not in ("excluded", "allowed", "detail")}
    scene = Scene.of(batched(scenes, COLUMNS | columns))
    offer = offered(scene.detections, request, max_mentions)
    words = nouns.setting_words() | (word_lists.PEOPLE if offer.has_people[0] else set())
    allowed = tf.constant(list(words) if offer.setting_only[0] else [], tf.string)
    inputs = request._asdict() | scene.with_detections(offer.found).named() | {"allowed": allowed}
    outputs = dict(graph({name: inputs[name] for name in specs}))
    for name in ("caption", "words") if not max_mentions else ():  # The paper's recipe.
        outputs[name] = tf.strings.regex_replace(outputs[name], PL, request.unfilled)
    if "sources" not in outputs:  # Each word's label and box identify its row.
        same = outputs["labels"][:, :, None] == offer.found.labels[:, None]
        same &= tf.reduce_all(outputs["boxes"][:, :, None] == offer.found.boxes[:, None], 3)
        rows = tf.argmax(tf.pad(same, [[0, 0], [0, 0], [0, 1]]), 2)
        sources = tf.pad(offer.found.sources, [[0, 0], [0, 1]], constant_values="")
        outputs["sources"] = tf.gather(sources, rows, batch_dims=1)
    return [
        with_confidence(outputs, confidence) | {"offered": offer.found.labels, "unmet": offer.unmet}
    ]
