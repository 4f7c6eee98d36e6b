"""DNOC+ on an image-text encoder, which tells it what names mean and which words fit the photo."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import gin
import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common import migrations
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.dropout import Dropout
from dnoc_tf.modeling.layers import dense
from dnoc_tf.modeling.layouts import Layout, State
from dnoc_tf.modeling.losses import Losses
from dnoc_tf.modeling.paper.caption_batches import Batch
from dnoc_tf.modeling.plus.attention import apply
from dnoc_tf.modeling.plus.meanings import Meanings
from dnoc_tf.modeling.plus.model import DnocPlus, Encoded
from dnoc_tf.modeling.plus.penalties import Penalties
from dnoc_tf.modeling.plus.slot_encoder import EMPTY, PERSON, Inputs
from dnoc_tf.modeling.writer import TextVectors, Writer
from dnoc_tf.records.reading import Photographed
from dnoc_tf.selection import naming
from dnoc_tf.text import names, nouns, tokens
from dnoc_tf.text.placeholders import MentionFinder
from dnoc_tf.text.vocabulary import UNK_ID, Vocabulary
from dnoc_tf.vision.scene import Widths

_NORM = 8.0
"""Scales the vectors that layers which start at zero read, so that these catch up in time."""
_BEST_WORDS = 16


@keras.saving.register_keras_serializable("dnoc_tf")
@gin.configurable(denylist=["vocabulary", "widths", "caution"])
class OpenDnocPlus(DnocPlus):
    """An *open* DNOC+. Its other settings are `DnocPlus`'s.

    The photo reaches a sentence in two ways. Its vector is an input like any other. And each word's
    logit gains the evidence of that word's match with the photo, which takes few captions to learn:
    "lake" can be said of a lake that no training photo showed.

    Args:
      hide_meanings: How often a slot's meaning is withheld in training, for names that have none.
      hide_people: The share of training captions whose people get no slot. A user's detector may
        not report people, and a kimono should still be worn by someone.
      photo_dropout: A photo identifies its captions, so its vectors are dropped harder than words.
      caution: The search's `Penalties`; by default gin's.
    """

    recognises = True

    def __init__(
        self,
        vocabulary: Vocabulary,
        widths: Widths,
        hide_meanings: float = 0.15,
        hide_people: float = 0.1,
        caution: Penalties | None = None,
        photo_dropout: float = 0.5,
        **settings: Any,
    ) -> None:
        super().__init__(vocabulary, Widths(), **settings)
        self.given_widths, self.widths = widths, Widths(widths.feature, 0, widths.encoder_key)
        self.hide_meanings = hide_meanings
        self.hide_people = hide_people
        self.photo_dropout = photo_dropout
        self.penalties = caution or Penalties()
        self.meanings = Meanings(vocabulary, widths.feature)
        width, zeros = self.lstm.units, {"kernel_initializer": "zeros", "use_bias": False}
        self.meaning_in = dense("meaning_in", widths.feature, width, **zeros)
        self.region_in = dense("looks_in", widths.encoder_key, width, **zeros)
        self.photo_in = dense("photo_in", widths.feature, width, **zeros)
        self.photo_seen = dense("photo_seen", 1, width, **zeros)
        self.words_in = dense("words_in", width, width, **zeros)
        self.context = dense("context", width, width, use_bias=False)
        self.gate = dense("gate", width, 1, kernel_initializer="zeros")

    @classmethod
    def own_vocabulary(cls, counted: Vocabulary) -> Vocabulary:
        """With the nouns that it knows by their text vectors."""
        return dataclasses.replace(
            counted, nouns=[*dict.fromkeys([*counted.nouns, *nouns.built_in()])]
        )

    def fill_constants(self, text_vectors: TextVectors, photos: Sequence[Photographed]) -> None:
        if not photos:
            raise DnocError("None of the training images has a photo. Check --data_dir.")
        meanings, features = self.meanings, np.stack([photo.feature for photo in photos])
        meanings.fill(text_vectors, features)
        rows = np.full((len(photos), self.max_slots), -1)
        said = np.zeros((len(photos), len(self.vocabulary)), bool)
        row_of = {name: row for row, name in enumerate(meanings.names)}
        for number, (_, labels, captions) in enumerate(photos):
            keys = list(dict.fromkeys(map(names.label_key, labels)))[: self.max_slots]
            rows[number, : len(keys)] = [row_of.get(key, -1) for key in keys]
            said[number, self.vocabulary.encode(tokens.tokenize(" ".join(captions)))] = True
        matches = meanings.matches(meanings.centred(features), meanings.of_names(rows))
        said[:, UNK_ID] = False  # So that a word which training on adds starts from the prior.
        meanings.calibrate(matches.numpy(), said)

    def inputs(self, feature: tf.Tensor, slots: Detections, geometry: tf.Tensor) -> Inputs:
        rows = self.meanings.rows_of(keys := label_keys(slots.labels))
        spoken = self.meanings.rows_of(label_keys(slots.names[..., naming.SINGULAR]))
        rows = tf.where(rows >= 0, rows, spoken)
        # A dog called Bear is no bear.
        rows = tf.where(slots.names[..., naming.ARTICLE] == names.NO_ARTICLE, -1, rows)
        inputs = super().inputs(feature, slots, geometry)._replace(meanings=rows)
        if slots.name_vectors is None:
            return inputs
        has_row = index_in(keys, self.meanings.names) >= 0
        return inputs._replace(name_vectors=tf.where(has_row[..., None], 0.0, slots.name_vectors))

    def training_losses(self, batch: Batch, layout: Layout, seed: tf.Tensor | None) -> Losses:
        """First takes the people's slot from some of the captions, which differ at each step."""
        classes, draws = batch.inputs.classes, Dropout(seed=None if seed is None else seed[::-1])
        hidden = (classes == PERSON) & draws.chance(self.hide_people, [tf.shape(classes)[0], 1])
        of_hidden = tf.gather(hidden, tf.maximum(batch.objects, 0), batch_dims=1)
        batch = batch._replace(
            inputs=batch.inputs._replace(classes=tf.where(hidden, EMPTY, classes)),
            objects=tf.where(of_hidden, -1, batch.objects),
        )
        return super().training_losses(batch, layout, seed)

    def finder(self, memory: Sequence[str]) -> MentionFinder:
        return self._finder_with(frozenset(memory) - {"", *self.vocabulary.labels})

    @functools.cached_property
    def _finder_with(self) -> Callable[[frozenset[str]], MentionFinder]:
        """Also finds the nouns that `Source.caption_nouns` has put in a memory."""
        return functools.cache(lambda more: MentionFinder([*self.readable_labels, *more]))

    def encode(self, inputs: Inputs, drop: Dropout) -> tuple[Encoded, State]:
        meanings, filled = self.meanings, (inputs.classes != EMPTY)[..., None]
        shown = ~drop.chance(self.hide_photos, [tf.shape(filled)[0], 1])
        photo = tf.where(shown, meanings.centred(inputs.feature), 0.0)
        regions = tf.where(shown[..., None] & filled, meanings.centred(inputs.regions), 0.0)

        meant = meanings.of_names(inputs.meanings, inputs.name_vectors)
        if drop.seed is None:  # Every name of training has a meaning.
            places = tf.where(tf.reduce_all(meant == 0, -1) & tf.reduce_any(regions != 0, -1))
            by_region = meanings.of_regions(tf.gather_nd(inputs.regions, places))
            meant = tf.tensor_scatter_nd_update(meant, places, by_region)
        hidden = drop.chance(self.hide_meanings, tf.shape(filled))

        evidence = meanings.evidence(meanings.matches(photo, meant))
        best, words = tf.math.top_k(evidence, _BEST_WORDS)
        likely = self.sequence_model.embed(words)
        likely = tf.einsum("bk,bkw->bw", tf.cast(best / _BEST_WORDS, likely.dtype), likely)

        whole = self.photo_in(drop(photo, self.photo_dropout) * _NORM) + self.words_in(drop(likely))
        whole += self.photo_seen(tf.cast(tf.reduce_any(photo != 0, 1, True), tf.float32) * _NORM)
        slots = apply(self.meaning_in, drop(tf.where(hidden, 0.0, meant)) * _NORM)
        slots += apply(self.region_in, drop(regions, self.photo_dropout) * _NORM / 2)
        x = self.slot_encoder(inputs, drop=drop, more=tf.concat([whole[:, None], slots], 1))
        encoded, state = self.remember(x, inputs)
        return encoded._replace(context=self.context(whole), evidence=evidence, meant=meant), state

    def recalled(self, words: tf.Tensor, slots: tf.Tensor, encoded: Encoded) -> tf.Tensor:
        return super().recalled(words, slots, encoded) + encoded.context[:, None]

    def word_logits(self, x: tf.Tensor, encoded: Encoded, images: tf.Tensor) -> tf.Tensor:
        evidence = tf.gather(tf.cast(encoded.evidence, x.dtype), images)
        return super().word_logits(x, encoded, images) + tf.nn.softplus(self.gate(x)) * evidence

    def costs(
        self, encoded: Encoded, inputs: Inputs, slots: Detections
    ) -> tuple[tf.Tensor, tf.Tensor]:
        meanings, seen = self.meanings, tf.reduce_any(inputs.feature != 0, 1, keepdims=True)
        foreign = naming.is_foreign(slots.labels, self.vocabulary) & (inputs.classes != EMPTY)
        meant = meanings.of_names(inputs.meanings, inputs.name_vectors)
        in_photo, in_box = (
            tf.reduce_sum(meanings.centred(vectors) * meant, -1)
            for vectors in (inputs.feature[:, None], inputs.regions)
        )
        distrust = self.penalties.of_slots(slots.scores, in_photo, in_box)
        novel = tf.reduce_any(seen & foreign, 1)
        alone = tf.math.count_nonzero(inputs.classes != EMPTY, 1) == 1
        of_words = self.penalties.of_words(self.vocabulary, encoded.evidence, novel, alone)
        of_words += tf.where(seen, 0.0, self.penalties.of_guesses(self.vocabulary))
        return of_words, tf.where(seen & ~foreign, distrust, 0.0)

    def get_config(self) -> dict[str, Any]:
        own = {n: getattr(self, n) for n in ("hide_meanings", "hide_people", "photo_dropout")}
        return {**super().get_config(), **own, "caution": dataclasses.asdict(self.penalties)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Writer:
        caution = Penalties(**migrations.current(config["caution"]))
        return super().from_config({**config, "caution": caution})
