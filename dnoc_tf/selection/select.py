"""The one decision about each object. `caption`, `evaluate` and exports all call `select`."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import index_in, label_keys, places_in
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.selection import naming
from dnoc_tf.selection.grouping import group_by_label, top_boxes
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.text import names, quotations, word_lists
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.scene import Scene

_MAX_DETECTIONS = 300
"""This many of the best are used, and all that must be mentioned."""
_MOST_ALWAYS_SAID = 3
"""How many of a caller's names a sentence must say, besides those that the caller requires."""


class MemoryRules(NamedTuple):
    """What a writer's memory can hold.

    Attributes:
      size: The number of slots.
      by_class: Whether a slot holds all the boxes of a label. In the paper it holds one box.
      min_share: A detection needs this share of its image's best score.
      max_mentions: How many objects one sentence can be required to name.
      min_hint_score: If set, names that are not the caller's are only hints, and the detector's
        need this score.
      lines: With hints, how many further slots hold lines of text.
    """

    vocabulary: Vocabulary
    size: int
    by_class: bool = False
    min_share: float = 0.0
    max_mentions: int = 0
    min_hint_score: float | None = None
    lines: int = 0


class Offer(NamedTuple):
    """The detections that may enter a batch's memories, best first.

    Attributes:
      unmet: [B, M], the names of `mention` that no detection fits.
      setting_only: [B], as in the request.
      has_people: [B], whether a person is among them.
    """

    found: Detections
    unmet: tf.Tensor
    setting_only: tf.Tensor
    has_people: tf.Tensor

    def allows(self, of_setting: np.ndarray, of_people: np.ndarray) -> tf.Tensor:
        """[B, V]: which words may be written, given those for settings and for people, [V]."""
        return ~self.setting_only[:, None] | of_setting | (self.has_people[:, None] & of_people)


class Slots(NamedTuple):
    """A batch's memories.

    Attributes:
      found: [B, S], each slot's most prominent detection. Its `names` say how it is spoken, its
        `counts` how many there are, and its `mention` whether the sentence must name it.
      geometry: [B, S, GEOMETRY_WIDTH], for slots by class without hints.
    """

    found: Detections
    offer: Offer
    geometry: Any = ()


def select(scene: Scene, request: RequestTensors, rules: MemoryRules) -> Slots:
    """Fills the memories of a batch of scenes. It is pure, and can be traced."""
    offer = offered(scene.detections, request, rules.max_mentions)
    found = offer.found
    if not rules.by_class:  # The paper's recipe.
        return Slots(top_boxes(found, rules.size), offer)
    found = found.replace(names=naming.names_of(found.labels, rules.vocabulary, found.names))
    if rules.min_hint_score is None:  # DNOC+. What follows this branch is the fluent writer's.
        foreign = naming.is_foreign(found.labels, rules.vocabulary)
        slots, geometry = group_by_label(found, rules.size, rules.min_share, foreign)
        return Slots(slots, offer, geometry)
    is_text = tf.strings.regex_full_match(found.labels, quotations.QUOTATION)
    lines = _lines(_only(found, is_text), rules.lines).columns()
    is_sure = found.binding | found.mention | (found.scores >= rules.min_hint_score)
    found = _only(found, is_sure & ~is_text)
    slots = group_by_label(found, rules.size, rules.min_share, found.binding)[0]
    proper = slots.names[..., naming.ARTICLE] == names.NO_ARTICLE
    mention, counts = _callers_own(slots, proper, rules.vocabulary), tf.minimum(slots.counts, 1)
    slots = slots.replace(mention=mention, counts=tf.where(proper, counts, slots.counts))
    both = {name: tf.concat([column, lines[name]], 1) for name, column in slots.columns().items()}
    return Slots(Detections(**both), offer)


def _lines(text: Detections, count: int) -> Detections:
    """The slots of the most prominent lines. Each is said as it stands, or not at all."""
    ranks = quotations.prominence(text.boxes[..., 1], text.boxes[..., 3])
    order = tf.argsort(tf.where(text.labels == "", -1.0, ranks), -1, "DESCENDING", True)
    text = top_boxes(text.map(lambda column: tf.gather(column, order, batch_dims=1)), count)
    empty = tf.zeros_like(text.labels)
    return text.replace(
        names=tf.stack([text.labels, text.labels, empty, empty], 2),
        sources=tf.where(text.labels == "", "", Origin.TEXT),
        binding=tf.zeros_like(text.binding),
    )


def sure_or_required(found: Detections, request: RequestTensors) -> tuple[Detections, tf.Tensor]:
    """The detections that reach `min_score` or that `mention` asks for, and `Offer.unmet`.

    Seeing looks only at those of a caller's detections that pass this.
    """
    order = tf.argsort(tf.where(found.labels == "", -1.0, found.scores), -1, "DESCENDING", True)
    found = _completed(found).map(lambda column: tf.gather(column, order, batch_dims=1))
    places = tf.range(tf.shape(order)[1])
    meanings = tf.pad(_look_up(found, request, request.meanings), [[0, 0], [0, 1], [0, 0]])
    best, unmet = tf.argmax(meanings, 1, tf.int32), tf.reduce_max(meanings, 1) == 0
    mention = found.mention | tf.reduce_any((best[:, None] == places[:, None]) & ~unmet[:, None], 2)
    sure = (found.scores >= request.min_score) & (places < _MAX_DETECTIONS)
    return _only(found.replace(mention=mention), sure | mention), unmet


def offered(found: Detections, request: RequestTensors, max_mentions: int) -> Offer:
    """Applies the request, whatever the writer."""
    found, unmet = sure_or_required(found, request)
    is_named = found.names[..., naming.SINGULAR] != ""
    found = found.replace(
        names=tf.where(is_named[..., None], found.names, _look_up(found, request, request.names)),
        binding=found.binding
        | found.mention
        | is_named
        | _look_up(found, request, request.renamed),
    )
    found = _only(found, found.mention | ~_look_up(found, request, request.unwanted))
    found = found.replace(mention=found.mention | _recognised(found, max_mentions))
    has_people = tf.reduce_any(index_in(label_keys(found.labels), word_lists.PERSON_LABELS) >= 0, 1)
    setting_only = tf.broadcast_to(request.setting_only, tf.shape(has_people))
    return Offer(found, unmet, setting_only, has_people)


def _recognised(found: Detections, max_mentions: int) -> tf.Tensor:
    """A thing that was looked for and found must be said, while there is room for its label.

    Where names are hints, `_callers_own` then lets a built-in noun off.
    """
    recognised = index_in(found.sources, Origin.RECOGNISED) >= 0
    places = tf.range(tf.shape(found.labels)[1])
    same, earlier = found.labels[:, :, None] == found.labels[:, None], places < places[:, None]

    def firsts(among: tf.Tensor, after: tf.Tensor | bool) -> tf.Tensor:
        repeats = tf.reduce_any(same & ((earlier & among[:, None]) | after), 2)
        return tf.cast(among & ~repeats, tf.int32)

    count = tf.reduce_sum(firsts(found.mention, False), 1, keepdims=True)
    count += tf.cumsum(firsts(recognised, found.mention[:, None]), 1, exclusive=True)
    return recognised & (count < max_mentions)


def _callers_own(slots: Detections, proper: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """A caller's names are the point of the sentence. Of COCO's classes, the first will do."""
    own = slots.binding & (slots.labels != "")
    things = own & (proper | (label_keys(slots.names[..., naming.SINGULAR]) != "person"))
    first = tf.cumsum(tf.cast(things, tf.int32), 1) == 1
    things &= proper | naming.is_foreign(slots.labels, vocabulary) | first
    things &= tf.cumsum(tf.cast(things, tf.int32), 1) <= _MOST_ALWAYS_SAID
    return things | (own & slots.mention)


def _completed(found: Detections) -> Detections:
    """With the columns that records lack: their detections are the detector's hints."""
    no, empty = tf.zeros_like(found.scores, tf.bool), tf.zeros_like(found.labels)
    plain = {"mention": no, "binding": no, "nouns": empty, "sources": empty + Origin.DETECTOR}
    return Detections(**plain | {"names": tf.stack([empty] * 4, -1)} | found.columns())


def _look_up(found: Detections, request: RequestTensors, column: tf.Tensor) -> tf.Tensor:
    """A column of the request's table for each detection, or zeros where it has no row."""
    blank = tf.zeros(tf.concat([[1], tf.shape(column)[1:]], 0), column.dtype)
    rows = places_in(found.sources + "/" + found.labels, request.keys) + 1
    return tf.gather(tf.concat([blank, column], 0), rows)


def _only(found: Detections, kept: tf.Tensor) -> Detections:
    """The `kept` rows in their order, and then as little padding as the batch needs."""
    kept &= found.labels != ""
    most = tf.reduce_max(tf.pad(tf.reduce_sum(tf.cast(kept, tf.int32), 1), [[0, 1]]))
    order = tf.argsort(tf.cast(~kept, tf.int32), stable=True)[:, :most]
    found = found.replace(
        labels=tf.where(kept, found.labels, ""),
        sources=tf.where(kept, found.sources, ""),
        names=tf.where(kept[..., None], found.names, ""),
        mention=found.mention & kept,
    )
    return found.map(lambda column: tf.gather(column, order, batch_dims=1))
