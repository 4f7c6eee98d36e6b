"""A plain list, "an anvil, a pagoda and a zither", for more names than a sentence can carry."""

import tensorflow as tf

from dnoc_tf.common.tensors import fit
from dnoc_tf.modeling.choosing import Sentences
from dnoc_tf.modeling.fluent.hints import Hints
from dnoc_tf.modeling.fluent.prompt import SLOTS, Asked
from dnoc_tf.selection import naming
from dnoc_tf.text.placeholders import PL, PL_PLURAL

_MOST_IN_A_SENTENCE = 3


def needs_a_list(hints: Hints) -> tf.Tensor:
    """[B]."""
    return tf.math.count_nonzero(hints.asked != Asked.NO, 1) > _MOST_IN_A_SENTENCE


def listed(hints: Hints, detail: tf.Tensor, length: int) -> Sentences:
    """The names that must be said, as [B, length] words."""
    asked, names = hints.asked != Asked.NO, hints.found.names
    before, after = (
        tf.cumsum(tf.cast(asked, tf.int32), 1, exclusive=True, reverse=back)
        for back in (False, True)
    )
    is_plural = ~hints.numbers[..., 0]
    bare = hints.proper | hints.quoted | is_plural | (names[..., naming.UNIT] != "")
    article = tf.where(bare, "", " " + names[..., naming.ARTICLE])
    article = tf.where(
        detail & (before == 0), tf.strings.regex_replace(article, "^ a", " A"), article
    )
    joint = tf.where(before == 0, "", tf.where(after == 0, " and", ","))
    stop = tf.where(detail & (after == 0), ".", "")
    name = " " + tf.where(is_plural, names[..., naming.PLURAL], names[..., naming.SINGULAR])
    slot, none = tf.zeros_like(before) + tf.range(SLOTS), tf.zeros_like(before)

    def row(*cells: tf.Tensor) -> tf.Tensor:
        every = tf.stack(cells, 2)
        every = tf.where(asked[..., None], every, tf.zeros_like(every))
        return fit(tf.reshape(every, [-1, SLOTS * len(cells)]), length)

    return Sentences(
        row(joint, article, tf.where(is_plural, f" {PL_PLURAL}", f" {PL}"), stop),
        row(joint, article, name, stop),
        row(none, none, slot + 1, none) - 1,
    )
