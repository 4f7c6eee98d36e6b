"""The fluent writer's memory of an image: what each slot prints, and what the decoder reads."""

from typing import NamedTuple

import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.fluent.lessons import PERSON
from dnoc_tf.modeling.fluent.prompt import SLOTS, Asked
from dnoc_tf.modeling.plus import naming
from dnoc_tf.modeling.plus.slots import group_by_label
from dnoc_tf.modeling.tensors import index_in
from dnoc_tf.text import names, word_lists
from dnoc_tf.text.vocabulary import Vocabulary

_ANY_THING = "object"
_MOST_ALWAYS_SAID = 3
"""How many of a caller's names a sentence must say, besides those that the caller requires."""


class Slots(NamedTuple):
    """A batch's memories. Every field but `found` is [B, S], or [B, S, 2] for two numbers.

    Attributes:
      found: Each slot's most prominent detection, with `names`, `counts` and `binding`.
      printed: The singular and the plural that a caption shows, such as "Rex".
      nouns: Those that the decoder reads in their place, such as "dog".
      readable: Which can fill a placeholder. People are named by ordinary words.
      proper: Which names are proper nouns, with no article and no plural.
      numbers: Whether the singular, and whether the plural, agrees with the boxes.
      asked: `Asked` values, which are not `NO` where a sentence must name the slot.
      novel: Which labels no training memory held as one of the detector's classes.
    """

    found: Detections
    printed: tf.Tensor
    nouns: tf.Tensor
    readable: tf.Tensor
    proper: tf.Tensor
    numbers: tf.Tensor
    asked: tf.Tensor
    novel: tf.Tensor


def _completed(found: Detections) -> Detections:
    """With the columns that records lack: their detections are hints."""
    no, empty = tf.zeros_like(found.scores, tf.bool), tf.zeros_like(found.labels)
    return Detections(**{"mention": no, "binding": no, "nouns": empty} | found.columns())


def _stand_ins(found: Detections, proper: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """For each name that may mean nothing to the decoder, a common noun; for the others "".

    "Rex" gets "dog" from its box, "Zorvex drill" gets "drill", and "red fox" needs none.
    """
    spoken = found.names[..., naming.SINGULAR]
    key = naming.names_of(naming.label_keys(spoken), vocabulary, None)[..., naming.SINGULAR]
    last = tf.strings.regex_replace(key, ".* ", "")
    people = [*word_lists.ONE_PERSON, *word_lists.PERSON_LABELS]
    known = [*map(names.label_key, vocabulary.labels), *vocabulary.nouns, *sorted(people)]
    whole, ending = tf.unstack(index_in(tf.stack([key, last]), known) >= 0)
    plain = tf.strings.regex_full_match(spoken, r"[\p{Ll} '-]+")
    understood = (
        ~found.binding | whole | (plain & ending) | (found.nouns == naming.label_keys(spoken))
    )
    seen = tf.where(found.nouns != "", found.nouns, _ANY_THING)
    return tf.where(proper, seen, tf.where(understood, "", tf.where(ending, last, seen)))


def slots_of(found: Detections, vocabulary: Vocabulary, min_score: float) -> Slots:
    """Fills the memories. A detector's hint needs `min_score`, and a built-in noun does not."""
    found = _completed(found)
    sure = found.binding | found.mention | (found.scores >= min_score)
    found = found.replace(labels=tf.where(sure, found.labels, ""))
    found = found.replace(names=naming.names_of(found.labels, vocabulary, found.names))
    found = group_by_label(found, SLOTS, 0.0, found.binding)[0]
    filled, article = found.labels != "", found.names[..., naming.ARTICLE]
    proper, printed = filled & (article == names.NO_ARTICLE), found.names[..., :2]

    stand_in = tf.where(filled, _stand_ins(found, proper, vocabulary), "")
    as_printed = stand_in == ""
    nouns = naming.names_of(stand_in, vocabulary, None)[..., :2]
    nouns = tf.where(as_printed[..., None], naming.label_keys(printed), nouns)
    readable = filled & ~(as_printed & (nouns[..., 0] == PERSON))

    # One box may hold a heap of lemons, but a name that is new to the decoder follows its boxes.
    uncounted = found.names[..., naming.UNIT] != ""
    only_plural = found.binding & ~proper & ((found.counts > 1) | (uncounted & ~as_printed))
    only_singular = ~as_printed & ~only_plural
    number = tf.where(only_plural, Asked.PLURAL, tf.where(only_singular, Asked.SINGULAR, Asked.ANY))

    # A caller's own names are the point of the sentence. Of COCO's classes, the first will do.
    callers = found.binding & readable
    callers &= (
        proper
        | naming.is_foreign(found.labels, vocabulary)
        | (tf.cumsum(tf.cast(callers, tf.int32), 1) == 1)
    )
    required = found.binding & found.mention & filled
    required |= callers & (tf.cumsum(tf.cast(callers, tf.int32), 1) <= _MOST_ALWAYS_SAID)
    trained = list(map(names.label_key, vocabulary.known))
    return Slots(
        found=found.replace(counts=tf.where(proper, 1, found.counts)),
        printed=printed,
        nouns=tf.where(filled[..., None], nouns, ""),
        readable=readable,
        proper=proper,
        numbers=tf.stack([~only_plural, ~only_singular], 2),
        asked=tf.where(required, tf.where(readable, number, Asked.ANY), Asked.NO),
        novel=index_in(naming.label_keys(found.labels), trained) < 0,
    )
