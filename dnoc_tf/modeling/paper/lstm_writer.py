"""The base of the writers that learn their words from the captions, with an LSTM."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from dnoc_tf.modeling import losses
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layouts import Layout, Padded
from dnoc_tf.modeling.paper.caption_batches import Batch, CaptionBatches
from dnoc_tf.modeling.paper.sequence_model import Lstm
from dnoc_tf.modeling.writer import TrainingData, Writer
from dnoc_tf.records.manifest import Records
from dnoc_tf.text.vocabulary import PAD_ID, PL_ID, PL_PLURAL_ID, Vocabulary
from dnoc_tf.vision.scene import Scene, Widths


class Logits(NamedTuple):
    """What a model makes of a `Batch`. N is the token rows of its layout.

    Attributes:
      words: [N, N_t], for each target word.
      reads: [N, N_D], Eq. 6. Only the rows whose target is a placeholder count.
      mentions: [B, S], whether the caption names each slot. DNOC+ only.
    """

    words: tf.Tensor
    reads: tf.Tensor | None = None
    mentions: tf.Tensor | None = None


def is_placeholder(words: tf.Tensor) -> tf.Tensor:
    return (words == PL_ID) | (words == PL_PLURAL_ID)


class LstmWriter(Writer):
    """A writer whose tokens are the words of its `Vocabulary`.

    Attributes:
      lstm: Its size; by default gin's.
      shuffle_buffer: How many captions are shuffled at a time, after the shards have been.
    """

    smoothing: float = 0.0
    shuffle_buffer: int = 4096

    def __init__(
        self, vocabulary: Vocabulary, widths: Widths, dropout: float, lstm: Lstm | None
    ) -> None:
        super().__init__(vocabulary, widths)
        self.dropout = dropout
        self.lstm = lstm or Lstm()
        self.steps = self.lstm.steps

    @abc.abstractmethod
    def training_inputs(self, scene: Scene) -> tuple[Any, tf.Tensor]:
        """A nest of numeric [B, ...] tensors with fixed shapes, and the memory's labels [B, S]."""

    @abc.abstractmethod
    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        """One caption's `Batch.words` and `Batch.objects`, given its memory's labels."""

    @abc.abstractmethod
    def forward(self, batch: Batch, layout: Layout, drop: Dropout) -> Logits:
        """The network, with the true words as its inputs."""

    def read_weights(self, batch: Batch) -> tf.Tensor:
        """a_t of Eq. 12 after averaging, [B, T]. Here a read weighs as much as a word."""
        weights = losses.step_weights(batch.words != PAD_ID, batch.weights)
        return tf.where(is_placeholder(batch.words), weights, 0.0)

    def training_data(self, records: Records, batch_size: int, seed: int) -> TrainingData:
        batches = CaptionBatches(records, self, batch_size, seed)
        return TrainingData(batches.steps_per_epoch, batches.epoch)

    def replica_losses(
        self, batch: Batch, layout: type[Layout], seed: tf.Tensor | None
    ) -> losses.Losses:
        return self.training_losses(batch, layout(batch.words != PAD_ID), seed)

    def call(
        self,
        batch: Batch,
        training: bool = False,
        layout: Layout | None = None,
        seed: tf.Tensor | None = None,
    ) -> Logits:
        """`forward`. By default N is B * T, caption by caption, and training draws its own seed."""
        if training and seed is None:
            seed = tf.random.uniform([2], maxval=1 << 30, dtype=tf.int64)
        drop = Dropout(self.dropout, seed if training else None)
        return self.forward(batch, layout or Padded(batch.words != PAD_ID), drop)

    def training_losses(
        self, batch: Batch, layout: Layout, seed: tf.Tensor | None
    ) -> losses.Losses:
        """The losses, with dropout drawn from `seed`, or with none if that is None."""
        logits = self(batch, training=seed is not None, layout=layout, seed=seed)
        words = layout.pack(batch.words)
        weights = layout.pack(losses.step_weights(batch.words != PAD_ID, batch.weights))
        found = losses.Losses(losses.sequence_loss(logits.words, words, weights, self.smoothing))
        if logits.reads is not None:
            asked = layout.pack(self.read_weights(batch))
            read = losses.memory_loss(logits.reads, layout.pack(batch.objects), asked)
            found = read._replace(sequence=found.sequence)
        if logits.mentions is not None:
            mention = losses.mention_loss(logits.mentions, batch.objects, batch.weights)
            found = found._replace(mention=mention)
        return found

    def get_config(self) -> dict[str, Any]:
        own = {"dropout": self.dropout, "lstm": dataclasses.asdict(self.lstm)}
        return {**super().get_config(), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Writer:
        lstm = Lstm(**{"shared_state": True, **config["lstm"]})  # Stored since format version 4.
        return super().from_config({**config, "lstm": lstm})
