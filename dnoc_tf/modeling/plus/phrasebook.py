"""Finds the phrases that a photo confirms of a thing.

Single words cannot tell "in the water" from "near the water", and captions of COCO say nothing of
where an otter or an abacus belongs. A phrase's evidence is how much better the photo matches "an
animal in the water" than "an animal", beyond what the other phrases for that kind of thing gain.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.plus.candidates import Candidates
from dnoc_tf.modeling.plus.penalties import Penalties
from dnoc_tf.text import names, phrases, word_lists
from dnoc_tf.text.vocabulary import EOS_ID, PAD_ID, Vocabulary
from dnoc_tf.vision.text_vectors import rounded

_CANDIDATES = 6
_BACKDROP = 1.5
"""The handicap of a coloured background, which the thing's own colour also matches."""
_CLOSE_UP = 0.3
"""The handicap of that opening, which captions use too gladly."""
_NO_ONE_DETECTED, _SOMEONE_DETECTED = -1.0, 2.5
"""Added to the evidence of a phrase with a person in it."""
_COLOURED = ("object", "animal", "garment")
_COLOUR_LEAD = 4.0
"""A colour must lead the next by this much, or the thing has several."""


class Subject(NamedTuple):
    """The one thing of each image that its sentence is about. All are [B] or [B, F].

    Attributes:
      photo: With `region`, the vector of its box: both centred.
      name: As it is said in the singular, in lower case.
      token: Its placeholder, in the singular or the plural as `count` has it.
      with_person: Whether a person was detected.
      needs_person: Whether the sentence must speak of that person.
    """

    photo: tf.Tensor
    region: tf.Tensor
    meaning: tf.Tensor
    name: tf.Tensor
    token: tf.Tensor
    count: tf.Tensor
    proper: tf.Tensor
    with_person: tf.Tensor
    needs_person: tf.Tensor


def _one(words: str) -> str:
    return f"{names.article_for(words)} {words}"


def _handicap(words: Sequence[str]) -> float:
    coloured = "background" in words and "white" not in words
    return _BACKDROP * coloured + _CLOSE_UP * ("close" in words)


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


class Phrasebook(keras.layers.Layer):
    """The vectors of `Vocabulary.phrases`, of the kinds of things and of colours."""

    def __init__(self, vocabulary: Vocabulary, width: int, steps: int) -> None:
        super().__init__(name="phrasebook", trainable=False, dtype="float32", autocast=False)
        self.vocabulary, self.steps = vocabulary, steps
        self.nouns = sorted(vocabulary.phrases)
        self.rows = [(n, text) for n in self.nouns for text in vocabulary.phrases[n]["phrases"]]
        frozen = {"initializer": "zeros", "trainable": False}
        shape = len(self.rows), width
        self.table = self.add_weight(shape, dtype="int8", name="table", **frozen)
        self.scales = self.add_weight(shape[:1], name="scales", **frozen)
        self.kinds = self.add_weight((len(self.nouns), width), name="kinds", **frozen)
        self.colours = self.add_weight((len(phrases.COLOURS), width), name="colours", **frozen)
        self.built = True

    def texts(self) -> list[list[str]]:
        """What the encoder reads: the phrases, the colours, and then each kind's nouns."""
        return [
            [text.format(_one(noun)) for noun, text in self.rows],
            [_one(f"{colour} {noun}") for colour in phrases.COLOURS for noun in _COLOURED],
            *(list(self.vocabulary.phrases[noun]["like"]) for noun in self.nouns),
        ]

    def fill(
        self, text_vectors: Callable[[Sequence[str]], np.ndarray], mean: np.ndarray, scale: float
    ) -> None:
        """`mean` is the mean text vector of the model's words. `scale` makes a cosine a logit."""
        groups = self.texts()
        vectors = _unit(text_vectors([text for group in groups for text in group]))
        table, colours, *like = np.split(vectors, np.cumsum(list(map(len, groups)))[:-1])
        kinds = np.array([noun for noun, _ in self.rows])
        for noun in self.nouns:
            table[kinds == noun] -= table[kinds == noun].mean(0)
        self.table.assign(rounded(table))
        self.scales.assign(abs(table).max(1) / 127 * scale)
        self.kinds.assign(_unit(np.stack([_unit(nouns - mean).mean(0) for nouns in like])))
        colours = colours.reshape(len(phrases.COLOURS), len(_COLOURED), -1).mean(1)
        self.colours.assign((colours - colours.mean(0)) * scale)

    def candidates(self, subject: Subject, penalties: Penalties) -> Candidates:
        """The sentences about each subject that have most evidence, and one that needs none."""
        thing = subject.meaning + subject.region
        kind = tf.argmax(tf.matmul(thing, self.kinds.value, transpose_b=True), 1)
        words = [text.split() for _, text in self.rows]
        safe = np.array([text in phrases.SAFE for _, text in self.rows])
        has_person = np.array([phrases.SOMEONE in phrase for phrase in words])
        handicaps = np.array(list(map(_handicap, words)), np.float32)

        table = tf.cast(self.table.value, tf.float32)
        evidence = tf.matmul(subject.photo, table, transpose_b=True) * self.scales.value
        someone = tf.where(subject.with_person, _SOMEONE_DETECTED, _NO_ONE_DETECTED)
        evidence += tf.where(has_person, someone[:, None], -handicaps)
        evidence = tf.where(safe, float(penalties.phrase_evidence), evidence)

        allowed = kind[:, None] == [self.nouns.index(noun) for noun, _ in self.rows]
        allowed &= np.array([len(phrase) + 3 <= self.steps for phrase in words])
        head = tf.strings.regex_replace(subject.name, ".* ", "")  # No "a frying pan in a pan".
        allowed &= safe | (head[:, None] != [phrase[-1] for phrase in words])
        # A name may be that of the only person there.
        alone = subject.proper & ~subject.with_person
        allowed &= ~tf.where(has_person, alone[:, None], subject.needs_person[:, None])
        allowed &= ~(safe & has_person) | subject.needs_person[:, None]
        bonuses = tf.where(allowed, penalties.phrase_weight * evidence, IMPOSSIBLE)
        first = tf.where(allowed & safe, -IMPOSSIBLE, bonuses)
        rows = tf.math.top_k(first, min(_CANDIDATES, len(self.rows))).indices

        colourless = subject.proper | tf.gather([n == phrases.BEINGS for n in self.nouns], kind)
        colour = tf.where(colourless, PAD_ID, self._colour(subject.region, penalties))
        return Candidates(
            self._written(rows, subject, colour), tf.gather(bonuses, rows, batch_dims=1)
        )

    def _colour(self, region: tf.Tensor, penalties: Penalties) -> tf.Tensor:
        """[B]: the word for each box's one colour, or padding."""
        best, colours = tf.math.top_k(tf.matmul(region, self.colours.value, transpose_b=True), 2)
        sure = (best[:, 0] >= penalties.colour_evidence) & (best[:, 0] >= best[:, 1] + _COLOUR_LEAD)
        sayable = {word: self.vocabulary.ids[word] for word in self.vocabulary.modifiers}
        words = tf.gather([sayable.get(word, PAD_ID) for word in phrases.COLOURS], colours[:, 0])
        return tf.where(sure, words, PAD_ID)

    def _written(self, rows: tf.Tensor, subject: Subject, colour: tf.Tensor) -> tf.Tensor:
        """The tokens, [B, C, T], of the phrases in `rows` with the subject in its place."""
        ids, sides = self.vocabulary.ids, np.zeros((2, len(self.rows), self.steps), np.int32)
        for row, (_, text) in enumerate(self.rows):
            for side, part in zip(sides, text.split(phrases.THING), strict=True):
                said = [ids["a" if word == "an" else word] for word in part.split()][: self.steps]
                side[row, : len(said)] = said
        before, after = tf.gather(sides[0], rows), tf.gather(sides[1], rows)
        colour = colour[:, None, None]
        colour = tf.where(tf.reduce_any(after == colour, 2, True), PAD_ID, colour)
        # "a red tractor" needs no "a photo of".
        bare = tf.gather([text == phrases.ANY_PHOTO for _, text in self.rows], rows)
        before = tf.where(bare[..., None] & (colour != PAD_ID), PAD_ID, before)

        several = ids.get("some", ids["a"])
        numerals = [ids["a"], *(ids.get(word, several) for word in word_lists.NUMERALS), several]
        number = tf.gather(numerals, tf.clip_by_value(subject.count, 1, len(numerals)) - 1)
        number, thing = (x[:, None, None] + 0 * colour for x in (number, subject.token))
        tokens = tf.concat([before, number, colour, thing, after, EOS_ID + 0 * colour], 2)
        order = tf.argsort(tf.cast(tokens == PAD_ID, tf.int32), stable=True)
        return tf.gather(tokens, order[..., : self.steps], batch_dims=2)
