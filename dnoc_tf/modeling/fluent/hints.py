"""The slots as the fluent writer's decoder reads them: "Rex" is "dog" to it."""

from typing import NamedTuple

import tensorflow as tf

from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.modeling.fluent.prompt import LEFT, RIGHT, Asked
from dnoc_tf.modeling.fluent.training_memory import PERSON
from dnoc_tf.selection import naming
from dnoc_tf.text import names, quotations, word_lists
from dnoc_tf.text.vocabulary import Vocabulary

_ANY_THING = "object"


class Hints(NamedTuple):
    """Every field but `found`, which is `Slots.found`, is [B, S], or [B, S, 2] for two numbers.

    Attributes:
      nouns: The singular and the plural that the decoder reads in place of each name.
      readable: Which can fill a placeholder. People are named by ordinary words.
      proper: Which names are proper nouns, with no article and no plural.
      quoted: Which are lines of text.
      sides: As `prompt.opening` takes them.
      numbers: Whether the singular, and whether the plural, agrees with the boxes.
      asked: `Asked` values, which are not `NO` where a sentence must name the slot.
      novel: Which labels no training memory held as one of the detector's classes.
    """

    found: Detections
    nouns: tf.Tensor
    readable: tf.Tensor
    proper: tf.Tensor
    quoted: tf.Tensor
    sides: tf.Tensor
    numbers: tf.Tensor
    asked: tf.Tensor
    novel: tf.Tensor


def _stand_ins(found: Detections, proper: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """For each name that may mean nothing to the decoder, a common noun; for the others "".

    "Rex" gets "dog" from its box, "sks dog" from its last word, and "red fox" needs none.
    """
    spoken = found.names[..., naming.SINGULAR]
    key = naming.names_of(label_keys(spoken), vocabulary)[..., naming.SINGULAR]
    last = tf.strings.regex_replace(key, ".* ", "")
    people = [*word_lists.ONE_PERSON, *word_lists.PERSON_LABELS]
    known = [*map(names.label_key, vocabulary.labels), *vocabulary.nouns, *sorted(people)]
    whole, ending = tf.unstack(index_in(tf.stack([key, last]), known) >= 0)
    plain = tf.strings.regex_full_match(spoken, r"[\p{Ll} '-]+")
    understood = ~found.binding | whole | (plain & ending) | (found.nouns == label_keys(spoken))
    seen = tf.where(found.nouns != "", found.nouns, _ANY_THING)
    seen = tf.where(ending & tf.strings.regex_full_match(spoken, r".* \p{Ll}+"), last, seen)
    return tf.where(proper | ~understood, seen, "")


def _sides(nouns: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """Of the slots with one noun, such as two pets' names, the leftmost is on the left."""
    same = (nouns[..., None] == nouns[:, None]) & (nouns != "")[:, None]
    middles = boxes[..., 0] + boxes[..., 2]
    has_one_left = tf.reduce_any(same & (middles[:, None] < middles[..., None]), 2)
    return tf.where(tf.math.count_nonzero(same, 2) > 1, tf.where(has_one_left, RIGHT, LEFT), 0)


def hints_of(found: Detections, vocabulary: Vocabulary) -> Hints:
    filled, printed = found.labels != "", found.names[..., :2]
    proper = filled & (found.names[..., naming.ARTICLE] == names.NO_ARTICLE)

    stand_in = tf.where(filled, _stand_ins(found, proper, vocabulary), "")
    as_printed = stand_in == ""
    nouns = naming.names_of(stand_in, vocabulary)[..., :2]
    nouns = tf.where(as_printed[..., None], label_keys(printed), nouns)
    quoted = found.sources == Origin.TEXT
    first_words = tf.strings.regex_replace(printed, *quotations.FIRST_WORDS)
    nouns = tf.where(quoted[..., None], first_words, nouns)
    readable = filled & ~(as_printed & (nouns[..., 0] == PERSON))

    # One box may hold a heap of lemons, but a name that is new to the decoder follows its boxes.
    uncounted = found.names[..., naming.UNIT] != ""
    only_plural = found.binding & ~proper & ((found.counts > 1) | (uncounted & ~as_printed))
    only_singular = (~as_printed | quoted) & ~only_plural
    number = tf.where(only_plural, Asked.PLURAL, tf.where(only_singular, Asked.SINGULAR, Asked.ANY))
    number = tf.where(proper, Asked.NAMED, tf.where(quoted, Asked.ANY, number))

    trained = list(map(names.label_key, vocabulary.known))
    return Hints(
        found=found,
        nouns=tf.where(filled[..., None], nouns, ""),
        readable=readable,
        proper=proper,
        quoted=quoted,
        sides=_sides(tf.where(filled & ~quoted, nouns[..., 0], ""), found.boxes),
        numbers=tf.stack([~only_plural, ~only_singular], 2),
        asked=tf.where(found.mention, tf.where(readable, number, Asked.ANY), Asked.NO),
        novel=index_in(label_keys(found.labels), trained) < 0,
    )
