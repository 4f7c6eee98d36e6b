"""Shuffled batches of captions for an LSTM writer, from records, in tf.data alone.

Captions are turned into numbers once, before training. The pipeline then only looks them up.
"""

import array
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import fit
from dnoc_tf.records import reading, schema
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.reading import no_autograph
from dnoc_tf.text import tokens
from dnoc_tf.text.vocabulary import PAD_ID
from dnoc_tf.vision.scene import Scene, Widths

_IMAGES_AT_ONCE = 16


class Batch(NamedTuple):
    """Captions to train on. It holds no strings, so it can go to any device.

    Attributes:
      inputs: What `Learner.training_inputs` made of each caption's image.
      words: [B, T] target words, then padding.
      objects: [B, T], what the memory should answer at each word, or -1.
      weights: [B], one over the number of captions in the global batch; 0 for a padding row.
    """

    inputs: Any
    words: tf.Tensor
    objects: tf.Tensor
    weights: tf.Tensor


class Learner(Protocol):
    """What batches need of the writer that they are for. `LstmWriter` describes each part."""

    widths: Widths
    max_detections: int | None
    steps: int
    shuffle_buffer: int

    def training_inputs(self, scene: Scene) -> tuple[Any, tf.Tensor]: ...

    def targets(
        self, tokens: Sequence[str], memory: Sequence[str]
    ) -> tuple[list[int], list[int]]: ...


class CaptionBatches:
    """The training split as a model's targets.

    Attributes:
      words: [captions, T].
      objects: [captions, T].
    """

    def __init__(self, records: Records, model: Learner, batch_size: int, seed: int) -> None:
        self._records = records
        self._model = model
        self._batch_size = batch_size
        self._seed = seed
        words, objects, counts = array.array("i"), array.array("i"), [0]
        for captions, memory in reading.captions_and_labels(
            records,
            lambda scene: model.training_inputs(scene)[1],
            model.widths,
            model.max_detections,
        ):
            counts.append(len(captions))
            for caption in captions:
                said, read = model.targets(tokens.tokenize(caption), memory)
                words.extend(said + [PAD_ID] * (model.steps - len(said)))
                objects.extend(read + [-1] * (model.steps - len(read)))
        self.words, self.objects = (
            np.array(a, np.int32).reshape(-1, model.steps) for a in (words, objects)
        )
        self._tables = list(map(tf.constant, (np.cumsum(counts), self.words, self.objects)))
        self.steps_per_epoch = math.ceil(len(self.words) / batch_size)

    def epoch(self, epoch: tf.Tensor) -> tf.data.Dataset:
        """Each caption once. The last batch is filled with rows of no weight."""
        model, seed = self._model, reading.epoch_seed(self._seed, epoch)
        first_captions, words, objects = self._tables

        @no_autograph
        def with_captions(images: tf.Tensor, serialized: tf.Tensor) -> tuple[Any, tf.Tensor]:
            inputs, _ = model.training_inputs(
                schema.parse(serialized, model.widths, model.max_detections)[1]
            )
            captions = tf.ragged.range(
                tf.gather(first_captions, images), tf.gather(first_captions, images + 1)
            )
            rows = captions.value_rowids()
            return tf.nest.map_structure(lambda x: tf.gather(x, rows), inputs), captions.values

        @no_autograph
        def as_batch(inputs: Any, captions: tf.Tensor) -> Batch:
            weights = tf.ones(tf.shape(captions)) / tf.cast(tf.size(captions), tf.float32)
            batch = Batch(
                inputs, tf.gather(words, captions), tf.gather(objects, captions) + 1, weights
            )
            batch = tf.nest.map_structure(lambda x: fit(x[None], self._batch_size)[0], batch)
            return batch._replace(objects=batch.objects - 1)

        return (
            reading.shuffled_shards(self._records, seed)
            .batch(_IMAGES_AT_ONCE if model.widths.feature else 8 * _IMAGES_AT_ONCE)
            .map(with_captions)
            .unbatch()
            .shuffle(model.shuffle_buffer, seed, reshuffle_each_iteration=False)
            .batch(self._batch_size)
            .map(as_batch)
        )
