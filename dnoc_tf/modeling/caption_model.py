"""What every recipe provides to the trainer, the evaluation and the export."""

import abc
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling import losses
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layouts import Layout, Padded
from dnoc_tf.modeling.sequence_model import Lstm
from dnoc_tf.records.reading import Photographed
from dnoc_tf.text.tokens import POSSESSIVE
from dnoc_tf.text.vocabulary import PAD_ID, PL_ID, PL_PLURAL_ID, Vocabulary
from dnoc_tf.vision.scene import Scene, Widths


class Batch(NamedTuple):
    """Captions to train on. It holds no strings, so it can go to any device.

    Attributes:
      inputs: What `CaptionModel.training_inputs` made of each caption's image.
      words: [B, T] target words, then padding.
      objects: [B, T], what the memory should answer at each word, or -1.
      weights: [B], one over the number of captions in the global batch; 0 for a padding row.
    """

    inputs: Any
    words: tf.Tensor
    objects: tf.Tensor
    weights: tf.Tensor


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


def fit(x: tf.Tensor, size: int) -> tf.Tensor:
    """Cuts or pads the second axis to exactly `size`."""
    x = x[:, :size]
    missing = tf.zeros([tf.shape(x)[0], size - tf.shape(x)[1], *x.shape[2:]], x.dtype)
    return tf.ensure_shape(tf.concat([x, missing], 1), [None, size, *x.shape[2:]])


def index_in(strings: tf.Tensor, known: Sequence[str]) -> tf.Tensor:
    """Each string's place in `known`, or -1. Unlike a lookup table, it needs no initialiser."""
    matches = strings[..., None] == tf.constant(known, tf.string, [len(known)])
    first = tf.concat([~tf.reduce_any(matches, -1, keepdims=True), matches], -1)
    return tf.argmax(tf.cast(first, tf.int8), -1, tf.int32) - 1


def outputs(
    template: tf.Tensor, words: tf.Tensor, slots: Detections, chosen: tf.Tensor
) -> dict[str, tf.Tensor]:
    """`describe`'s named outputs, which are also the SavedModel's.

    Args:
      template: [B, T] strings with placeholders, "" for padding.
      words: [B, T], the same with the placeholders filled.
      slots: [B, S], the objects in the memory.
      chosen: [B, T], the slot behind each word, or -1.
    """

    def sentence(tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.regex_replace(tf.strings.reduce_join(tokens, 1, separator=" "), " +", " ")
        return tf.strings.regex_replace(tf.strings.strip(text), rf" {POSSESSIVE}\b", POSSESSIVE)

    def behind(field: tf.Tensor) -> tf.Tensor:
        nothing = fit(field[:, :0], 1)
        return tf.gather(tf.concat([nothing, field], 1), chosen + 1, batch_dims=1)

    grounding = {n: behind(getattr(slots, n)) for n in ("labels", "boxes", "scores", "counts")}
    return {"caption": sentence(words), "template": sentence(template), "words": words, **grounding}


class CaptionModel(keras.Model, abc.ABC):
    """A recipe. Gin chooses the class, and the trainer gives it a vocabulary and the widths.

    Runs store each weight under its Keras path, so every layer needs a name.

    Attributes:
      given_widths: The vectors that the records have.
      widths: Those of them that it reads.
      lstm: Its size; by default gin's.
      max_detections: How many of an image's best detections it looks at; None for all.
      max_mentions: How many objects `Detections.mention` may require of one caption.
    """

    open_vocabulary: ClassVar[bool] = False
    """Whether it takes any label, works without a photo, and follows names and mentions."""
    reads_meanings: ClassVar[bool] = False
    """Whether it needs `Vocabulary.nouns` and `fill_constants`, from an image-text encoder."""

    widths: Widths
    max_detections: int | None = None
    max_mentions: int = 0
    smoothing: float = 0.0

    def __init__(
        self, vocabulary: Vocabulary, widths: Widths, dropout: float, lstm: Lstm | None
    ) -> None:
        super().__init__(name=type(self).__name__, autocast=False)
        self.vocabulary = vocabulary
        self.given_widths = widths
        self.dropout = dropout
        self.lstm = lstm or Lstm()
        self.steps = self.lstm.steps
        self.built = True

    @abc.abstractmethod
    def training_inputs(self, scene: Scene) -> tuple[Any, tf.Tensor]:
        """A nest of numeric [B, ...] tensors with fixed shapes, and the memory's labels [B, S]."""

    @abc.abstractmethod
    def targets(self, tokens: Sequence[str], memory: Sequence[str]) -> tuple[list[int], list[int]]:
        """One caption's `Batch.words` and `Batch.objects`, given its memory's labels."""

    @abc.abstractmethod
    def forward(self, batch: Batch, layout: Layout, drop: Dropout) -> Logits:
        """The network, with the true words as its inputs."""

    @abc.abstractmethod
    def describe(self, scene: Scene) -> dict[str, tf.Tensor]:
        """Writes a caption for each scene of a batch, in the graph. Returns `outputs`."""

    def fill_constants(
        self, text_vectors: Callable[[Sequence[str]], np.ndarray], photos: Sequence[Photographed]
    ) -> None:
        """Sets the weights that are not trained. A run does this once, and stores them."""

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
            asked = tf.where(is_placeholder(words), weights, 0.0)  # a_t of Eq. 12.
            read = losses.memory_loss(logits.reads, layout.pack(batch.objects), asked)
            found = read._replace(sequence=found.sequence)
        if logits.mentions is not None:
            mention = losses.mention_loss(logits.mentions, batch.objects, batch.weights)
            found = found._replace(mention=mention)
        return found

    def get_config(self) -> dict[str, Any]:
        return {
            "vocabulary": json.loads(json.dumps(self.vocabulary.to_json())),  # Lists for tuples.
            "widths": self.given_widths._asdict(),
            "dropout": self.dropout,
            "lstm": dataclasses.asdict(self.lstm),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CaptionModel":
        parts = {
            "vocabulary": Vocabulary.from_json(config["vocabulary"]),
            "widths": Widths(**config["widths"]),
            "lstm": Lstm(**config["lstm"]),
        }
        return cls(**{**config, **parts})
