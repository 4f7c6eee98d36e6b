"""Reads records: in order for vocabularies and evaluation, and shuffled for training."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco
from dnoc_tf.formats.sample import Sample
from dnoc_tf.records import schema
from dnoc_tf.records.manifest import Records
from dnoc_tf.vision.scene import Scene, Widths

_OPEN_SHARDS = 8
no_autograph = tf.autograph.experimental.do_not_convert
"""For functions given to tf.data. None branches on a tensor, and converting them takes seconds."""


def _read(
    records: Records, split: str, parse: Callable[..., Any], limit: int | None
) -> Iterator[Any]:
    serialized = tf.data.TFRecordDataset(records.paths(split)).take(limit or -1).batch(128)
    try:
        yield from serialized.map(no_autograph(parse)).prefetch(1).as_numpy_iterator()
    except tf.errors.DataLossError as error:
        raise damaged(error) from None


def epoch_seed(seed: int, epoch: tf.Tensor) -> tf.Tensor:
    """A seed for tf.data that differs in each epoch, and is never 0."""
    return seed * 100_003 + epoch + 1


def shuffled_shards(records: Records, seed: tf.Tensor) -> tf.data.Dataset:
    """Each training image's number and record, from several shards at once, in random order."""
    sizes = [shard["images"] for shard in records.split("train").shards.values()]

    @no_autograph
    def numbered(path: tf.Tensor, first: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(path).enumerate(first)

    return (
        tf.data.Dataset.from_tensor_slices((records.paths("train"), np.cumsum([0, *sizes[:-1]])))
        .shuffle(len(sizes), seed, reshuffle_each_iteration=False)
        .interleave(numbered, _OPEN_SHARDS)
    )


def scenes(
    records: Records,
    split: str,
    widths: Widths,
    max_detections: int | None = None,
    limit: int | None = None,
) -> Iterator[tuple[list[Sample], Scene]]:
    """Batches of the first `limit` images of a split."""

    def parse(serialized: tf.Tensor) -> tuple[schema.Header, dict[str, tf.Tensor]]:
        header, scene = schema.parse(serialized, widths, max_detections)
        return header, scene.named()

    for header, named in _read(records, split, parse, limit):
        yield _samples(header, records.split(split).photo_dir), Scene.of(named)


def _strings(row: Any) -> list[str]:
    """A padded row of encoded strings, without the padding."""
    return [text.decode() for text in row if text]


def _samples(header: Sequence[Any], photo_dir: str | None) -> list[Sample]:
    """The samples in a `Header` of NumPy arrays."""
    result = []
    for image_id, encoded_name, size, captions, _ in zip(*header, strict=True):
        name = encoded_name.decode()
        path = None if photo_dir is None else photo_dir + name
        key = coco.image_id(image_id.decode())
        result.append(Sample(key, name, tuple(_strings(captions)), path, tuple(size.tolist())))
    return result


def damaged(error: tf.errors.DataLossError) -> DnocError:
    cause = error.message.split("}}")[-1].split("[Op:")[0].strip().splitlines()[0]
    return DnocError(f"A shard is damaged: {cause}. Delete it and run `dnoc prepare` again.")


def captions_and_labels(
    records: Records,
    labels_of: Callable[[Scene], tf.Tensor],
    widths: Widths,
    max_detections: int | None = None,
) -> Iterator[tuple[list[str], list[str]]]:
    """Each training image's captions, and the labels that `labels_of` takes from its scene."""

    def parse(serialized: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        header, scene = schema.parse(serialized, widths, max_detections)
        return header.captions, labels_of(scene)

    for batch in _read(records, "train", parse, None):
        for captions, labels in zip(*batch, strict=True):
            yield _strings(captions), [label.decode() for label in labels]


class Photographed(NamedTuple):
    """A training image that has a photo."""

    feature: np.ndarray
    labels: list[str]
    captions: list[str]


def some_photos(records: Records, count: int = 8192) -> list[Photographed]:
    """Up to `count` of the training images that have a photo, drawn evenly, in random order."""

    def parse(serialized: tf.Tensor) -> tuple[tf.Tensor, ...]:
        header, scene = schema.parse(serialized, Widths(records.widths.feature))
        return scene.feature, scene.detections.labels, header.captions

    rows = (
        row for batch in _read(records, "train", parse, None) for row in zip(*batch, strict=True)
    )
    photos = (Photographed(f.copy(), *map(_strings, texts)) for f, *texts in rows if f.any())
    draws = random.Random(0)
    return heapq.nsmallest(count, photos, key=lambda _: draws.random())
