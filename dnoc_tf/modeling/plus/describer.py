"""DNOC+'s beam search, over words and slots together. It knows the network only by its step."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import gin
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import IMPOSSIBLE, Next, beam_search
from dnoc_tf.modeling.choosing import Candidates, Sentences
from dnoc_tf.modeling.plus.grammar import Exclusion, Grammar
from dnoc_tf.modeling.plus.slot_encoder import PERSON, UNKNOWN, Inputs
from dnoc_tf.selection.naming import ARTICLE
from dnoc_tf.text.names import NO_ARTICLE
from dnoc_tf.text.vocabulary import EOS_ID, GO_ID, PL_ID, PL_PLURAL_ID

Network = Callable[[tf.Tensor, tf.Tensor, Any, Any], tuple[tf.Tensor, tf.Tensor, Any]]
"""Maps each sentence's last word and slot [A, K], its state and its encoded image to the logits of
the words [A, K, N_t] and of the slots [A, K, S], and to the next state."""


class _Context(NamedTuple):
    encoded: Any
    bonuses: tf.Tensor  # [B, tokens], added to every step's log-probabilities
    counts: tf.Tensor  # [B, S]
    readable: tf.Tensor  # [B, S]
    countable: tf.Tensor  # [B, S]
    several: tf.Tensor  # [B, S], the slots that may not be said in the singular
    proper: tf.Tensor  # [B, S], the slots with a proper noun
    required: tf.Tensor  # [B, S]
    needs_person: tf.Tensor  # [B]


@gin.configurable
@dataclasses.dataclass(frozen=True)
class BeamDescriber:
    """Finds the sentence with the best sum of log-probability and bonuses.

    Attributes:
      beam_width: 1 is greedy search.
      word_bonus: Added for each word, against beam search's liking for short sentences.
      mention_weight: Naming a slot earns this times the mention head's log-odds, counted from those
        of `mention_threshold`. So likely objects are drawn in, and unlikely ones kept out.
      novel_weight: Takes `mention_weight`'s place for labels that the model was not trained on.
    """

    beam_width: int = 4
    word_bonus: float = 0.5
    mention_weight: float = 0.5
    novel_weight: float = 2.0
    mention_threshold: float = 0.07

    def __post_init__(self) -> None:
        if self.beam_width < 1 or not 0 < self.mention_threshold < 1:
            raise DnocError(
                "BeamDescriber needs a beam_width from 1, and a mention_threshold between 0 and 1."
            )

    def search(
        self,
        network: Network,
        state: Any,
        encoded: Any,
        grammar: Grammar,
        inputs: Inputs,
        slots: Detections,
        mention_logits: tf.Tensor,
        costs: tf.Tensor,
        excluded: tf.Tensor,
    ) -> Candidates:
        """Searches among the grammar's tokens, and writes the best sentences out.

        Args:
          costs: [B, tokens], the model's own, which each use of a token loses.
          excluded: [E], words and phrases that it must not write.
        """
        person, threshold = inputs.classes == PERSON, self.mention_threshold
        odds = mention_logits - tf.math.log(threshold / (1 - threshold))
        weights = float(self.novel_weight), float(self.mention_weight)
        bonus = tf.where(inputs.classes == UNKNOWN, *weights) * tf.clip_by_value(odds, -3.0, 3.0)
        proper = slots.names[..., ARTICLE] == NO_ARTICLE
        context = _Context(
            encoded,
            grammar.by_token(bonus)
            + self.word_bonus
            + grammar.word_penalties(slots.counts)
            - costs,
            slots.counts,
            inputs.readable,
            countable=inputs.units == 0,
            several=grammar.only_plural(slots) & ~proper,
            proper=proper,
            required=slots.mention & ~person,
            needs_person=tf.reduce_any(slots.mention & person, 1),
        )
        required = tf.reduce_sum(tf.cast(context.required, tf.int32), 1)
        required += tf.cast(context.needs_person, tf.int32)
        step = functools.partial(_step, network, grammar, grammar.exclusion(excluded))
        found = beam_search(
            step, state, context, required, grammar.steps, self.beam_width, EOS_ID, patience=1.0
        )

        def spell(tokens: tf.Tensor, images: tf.Tensor) -> Sentences:
            """The first word for people points to the people's slot."""
            is_person = tf.gather(person, images)
            people = tf.gather(grammar.people, tokens) & tf.reduce_any(is_person, 1, keepdims=True)
            people &= tf.cumsum(tf.cast(people, tf.int32), 1) == 1
            person_slot = tf.argmax(tf.cast(is_person, tf.int32), 1, tf.int32)[:, None]
            template, words = grammar.write(tokens, tf.gather(slots.names, images))
            chosen = tf.where(people, person_slot, grammar.split(tokens)[1])
            return Sentences(" " + template, " " + words, chosen)

        return Candidates.of(found, spell)


def _step(
    network: Network,
    grammar: Grammar,
    exclusion: Exclusion,
    time: tf.Tensor,
    tokens: tf.Tensor,
    state: Any,
    context: _Context,
) -> Next:
    (words, slots), back = grammar.split(tokens), tf.maximum(time - 1, 0)
    last = tf.where(time > 0, words[..., back], GO_ID)
    logits, reads, state = network(last, slots[..., back], state, context.encoded)
    word_scores, reads = tf.math.log(tf.nn.softmax(logits) + 1e-30), tf.nn.log_softmax(reads)

    used = tf.reduce_any(slots[..., None] == tf.range(reads.shape[-1]), 2)
    free = context.readable[:, None] & ~used
    singular, plural = grammar.placeholder_choices(time, tokens, context.counts, context.countable)
    allowed, banned = grammar.proper_choices(time, tokens, context.proper)
    agreeing = singular & allowed & ~context.several[:, None], plural & ~context.proper[:, None]
    of_slots = [
        word_scores[..., placeholder, None] + reads for placeholder in (PL_ID, PL_PLURAL_ID)
    ]
    log_probs = tf.concat([word_scores, *of_slots], -1)
    unfit = tf.concat([tf.zeros_like(word_scores, tf.bool), *(~(free & a) for a in agreeing)], -1)
    banned |= unfit | exclusion.after(tokens[..., back])
    scores = tf.where(banned, IMPOSSIBLE, log_probs + context.bonuses[:, None])

    def advances() -> tf.Tensor:
        said = tf.reduce_any(tf.gather(grammar.people, tokens), 2)
        unsaid = ~said & context.needs_person[:, None]
        return grammar.by_token(context.required)[:, None] | (unsaid[..., None] & grammar.people)

    return Next(log_probs, grammar.restrict(scores, time, tokens), advances, state)
