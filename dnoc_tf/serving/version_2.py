"""What exports of format versions 1 and 2 need, so that they keep their captions."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Source
from dnoc_tf.text.caption import Caption, captions_from
from dnoc_tf.vision.recognisers.things import Things
from dnoc_tf.vision.scene import Scene


def sources_of(written: Mapping[str, tf.Tensor], scenes: Sequence[Scene]) -> tf.Tensor:
    """Their graphs give each word's label and box, which identify its row."""
    sources = []
    for scene, labels, boxes in zip(scenes, written["labels"], written["boxes"], strict=True):
        found = scene.detections
        rows = zip(found.labels, found.boxes.astype(np.float32), found.sources, strict=True)
        known = {(label.encode(), *box): source for label, box, source in rows}
        words = zip(labels.numpy(), boxes.numpy(), strict=True)
        sources.append([known.get((label, *box), "") for label, box in words])
    return tf.constant(sources, tf.string)


def own_caption(module: Any, pixels: np.ndarray, things: Things, classes: Sequence[str]) -> Caption:
    """From the recognition that is traced into the export, which today's would not repeat."""
    images = tf.io.encode_png(pixels, compression=1)[None]
    (caption,) = captions_from(module.signatures["serving_default"](images=images))
    sources = dict.fromkeys(things.objects or (), Source.OBJECTS)
    sources |= dict.fromkeys(classes, Source.DETECTOR)
    sources |= dict.fromkeys(things.examples, Source.EXAMPLES)
    mentions = (
        dataclasses.replace(mention, source=sources.get(mention.label, Source.BUILT_IN))
        for mention in caption.mentions
    )
    return dataclasses.replace(caption, mentions=tuple(mentions))
