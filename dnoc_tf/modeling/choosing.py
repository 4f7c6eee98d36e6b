"""Choosing: from a writer's candidates to one caption, with its grounding and its confidence."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel
from dnoc_tf.common.tensors import fit
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.text.placeholders import PL
from dnoc_tf.text.tokens import POSSESSIVE

Outputs = dict[str, tf.Tensor]
GROUNDING = "labels", "boxes", "scores", "counts", "sources"
_LOWEST = -50.0
"""Of a search's score. A search that found no sentence reports a huge negative number."""
Match = Callable[[tf.Tensor], tf.Tensor]
"""An image-text encoder's logit for each of [B, K] sentences and its photo."""
_USUAL = {"match": 0.0, "mean": -0.6, "has slots": True}
"""Signals where there is no encoder, as in an export, or where an older export lacks them."""
_REACH = 3.0
"""A candidate whose score is this far behind is not worth the encoder's time."""


class Sentences(NamedTuple):
    """Sentences written out, word by word. Each word brings the space before it, if it has one.

    Attributes:
      template: [..., W] strings with placeholders, "" for padding.
      words: The same with the placeholders filled.
      slots: The slot behind each word, or -1.
    """

    template: tf.Tensor
    words: tf.Tensor
    slots: tf.Tensor


class Candidates(NamedTuple):
    """What a writer proposes: K `sentences` for each image, and their tokens.

    Attributes:
      word_log_probs: [B, K, W], if shortening has changed the words. Those it dropped have 0.
    """

    sentences: Sentences
    found: Found
    word_log_probs: tf.Tensor | None = None

    @classmethod
    def of(cls, found: Found, spell: Callable[[tf.Tensor, tf.Tensor], Sentences]) -> "Candidates":
        """`spell` takes rows of tokens, [N, T], and the image that each is for, [N]."""
        (count, steps), batch = found.tokens.shape[1:], tf.shape(found.tokens)[0]
        rows = spell(tf.reshape(found.tokens, [-1, steps]), tf.range(batch * count) // count)
        return cls(Sentences(*(tf.reshape(x, [batch, count, steps]) for x in rows)), found)


def _text(pieces: tf.Tensor) -> tf.Tensor:
    joined = tf.strings.regex_replace(tf.strings.reduce_join(pieces, -1), " +", " ")
    return tf.strings.regex_replace(tf.strings.strip(joined), rf" {POSSESSIVE}\b", POSSESSIVE)


def choose(
    candidates: Candidates,
    slots: Detections,
    unfilled: tf.Tensor,
    match: Match | None = None,
    match_weight: float = 0.0,
) -> Outputs:
    """Takes the candidate with the best sum of the search's score and the weighted `match`.

    Gives the SavedModel's outputs, and signals for the confidence.
    """
    totals = tf.reduce_sum(candidates.found.scores, 2)
    matches = tf.zeros_like(totals) + _USUAL["match"]
    if match:
        in_reach = totals > tf.reduce_max(totals, 1, keepdims=True) - _REACH
        matches = match(tf.where(in_reach, _text(candidates.sentences.words), ""))
        matches = tf.where(in_reach, matches, _LOWEST)
    best = tf.argmax(totals + match_weight * matches, 1)
    sentences, found, log_probs = candidates
    every = sentences, found, found.log_probs if log_probs is None else log_probs, matches
    chosen, found, log_probs, matches = tf.nest.map_structure(
        lambda x: tf.gather(x, best, batch_dims=1), every
    )
    counted = tf.math.count_nonzero(log_probs, 1, dtype=tf.float32)
    is_unfilled = (chosen.slots < 0) & (chosen.words == f" {PL}")
    words = tf.where(is_unfilled, " " + unfilled, chosen.words)

    def behind(column: tf.Tensor) -> tf.Tensor:
        with_nothing = tf.concat([fit(column[:, :0], 1), column], 1)
        return tf.gather(with_nothing, chosen.slots + 1, batch_dims=1)

    return {
        "caption": _text(words),
        "template": _text(chosen.template),
        "words": tf.strings.strip(words),
        **{name: behind(getattr(slots, name)) for name in GROUNDING},
        "total": tf.reduce_sum(found.scores, 1),
        "weakest": tf.reduce_min(found.scores, 1),
        "mean": tf.math.divide_no_nan(tf.reduce_sum(log_probs, 1), counted),
        "match": matches,
        "has slots": tf.reduce_any(slots.labels != "", 1),
    }


def signals_of(outputs: Mapping[str, tf.Tensor]) -> Outputs:
    """Features of the confidence model, [B] each."""
    said, words = outputs["labels"] != "", tf.strings.split(outputs["caption"])
    by_detector = said & (outputs["sources"] == Origin.DETECTOR)
    return {
        **{name: tf.maximum(outputs[name], _LOWEST) for name in ("total", "weakest")},
        **{name: outputs.get(name, usual) for name, usual in _USUAL.items()},
        "words": words.row_lengths(),
        "least sure mention": tf.reduce_min(tf.where(said, outputs["scores"], 1.0), 1),
        "detector's mentions": tf.math.count_nonzero(by_detector, 1),
    }


def with_confidence(outputs: Outputs, model: LogisticModel | None) -> Outputs:
    """Adds the chance that each caption is true, which is 0 for an empty one."""
    if model is None or "total" not in outputs:
        return outputs
    chances = tf.where(outputs["caption"] == "", 0.0, model(signals_of(outputs)))
    return outputs | {"confidence": chances}
