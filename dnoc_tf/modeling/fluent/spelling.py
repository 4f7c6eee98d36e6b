"""Writes the search's tokens out: fills the placeholders, and mends the articles before them."""

import functools

import tensorflow as tf

from dnoc_tf.common.tensors import following, index_in, label_keys
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.modeling.choosing import Candidates, Sentences
from dnoc_tf.modeling.fluent.hints import Hints
from dnoc_tf.modeling.fluent.prompt import SLOTS
from dnoc_tf.modeling.fluent.search import by_placeholder
from dnoc_tf.modeling.fluent.shortening import Shortening
from dnoc_tf.modeling.fluent.tokenizer import Tokenizer
from dnoc_tf.selection import naming
from dnoc_tf.text import names, word_lists
from dnoc_tf.text.placeholders import PL, PL_PLURAL

_replace, _matches = tf.strings.regex_replace, tf.strings.regex_full_match


def _words(found: Found, tokenizer: Tokenizer) -> list[tf.Tensor]:
    """Tokens, [B, T], as words with their spaces, placeholders or -1, and log-probabilities."""
    tokens, log_probs = found.tokens, tf.where(found.tokens == 0, 0.0, found.log_probs)
    size, (batch, steps) = tokenizer.size, tf.unstack(tf.shape(tokens))
    pieces = tf.gather(tokenizer.texts, tf.where(tokens < size, tokens, 0))
    choices = tf.where((tokens >= size) & (tokens < size + 2 * SLOTS), tokens - size, -1)
    joins = _matches(pieces, r"\pL.*") & _matches(tf.roll(pieces, 1, 1), r".*\pL")
    begins = (choices >= 0) | ((pieces != "") & ~joins)
    places = (
        tf.maximum(tf.cumsum(tf.cast(begins, tf.int32), 1) - 1, 0)
        + steps * tf.range(batch)[:, None]
    )
    places, count = tf.reshape(places, [-1]), batch * steps
    words = tf.strings.unsorted_segment_join(tf.reshape(pieces, [-1]), places, count)
    choices = tf.maximum(tf.math.unsorted_segment_max(tf.reshape(choices, [-1]), places, count), -1)
    log_probs = tf.math.unsorted_segment_sum(tf.reshape(log_probs, [-1]), places, count)
    return [tf.reshape(column, tf.shape(tokens)) for column in (words, choices, log_probs)]


def _grounded(words: tf.Tensor, chosen: tf.Tensor, hints: Hints) -> tf.Tensor:
    """Gives a hint that no placeholder named to the first other word for it: "puppy", "woman"."""
    meanings = dict.fromkeys(sorted(word_lists.PEOPLE), "person")
    for label in word_lists.SYNONYMS:
        meanings |= dict.fromkeys(names.written_forms(label), label)
    meant = tf.gather(
        ["?", *meanings.values()], index_in(tf.strings.strip(words), list(meanings)) + 1
    )
    unnamed = ~tf.reduce_any(chosen[..., None] == tf.range(SLOTS), 1)
    unnamed &= ~hints.found.binding | ~hints.readable
    fits = (meant[..., None] == label_keys(hints.found.labels)[:, None]) & unnamed[:, None]
    fits &= tf.cumsum(tf.cast(fits, tf.int32), 1) == 1
    return tf.maximum(chosen, tf.reduce_max(tf.where(fits, tf.range(SLOTS), -1), 2))


def _capitalised(words: tf.Tensor, is_name: tf.Tensor) -> tf.Tensor:
    """With a capital at the start of each sentence, unless a caller's name stands there."""
    letters = _matches(words, r" \pL.*") | is_name
    stops = tf.cumsum(tf.cast(_matches(words, r".*[.!?]") & ~is_name, tf.int32), 1)  # Not "Rex Jr."
    earlier = tf.range(words.shape[1]) < tf.range(words.shape[1])[:, None]
    follows = tf.reduce_any((stops[:, None] == stops[..., None]) & letters[:, None] & earlier, 2)
    opens = letters & ~follows & ~is_name
    first = tf.strings.upper(_replace(words, r"^( .).*", r"\1"), "utf-8")
    return tf.where(opens, first + _replace(words, "^ .", ""), words)


def spell(
    found: Found, hints: Hints, tokenizer: Tokenizer, shortening: Shortening, detail: tf.Tensor
) -> Candidates:
    """Writes out each of `FluentSearch`'s texts, and shortens it where the writer is unsure."""
    count, steps = found.tokens.shape[1:]
    take = functools.partial(tf.repeat, repeats=count, axis=0)
    hints = Hints(hints.found.map(take), *map(take, hints[1:]))
    words, choices, log_probs = _words(
        Found(*(tf.reshape(x, [-1, steps]) for x in found)), tokenizer
    )
    chosen = tf.where(choices >= 0, choices % SLOTS, -1)

    def of_slot(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, tf.maximum(chosen, 0), batch_dims=1)

    template = tf.where(choices < 0, words, tf.where(choices < SLOTS, f" {PL}", f" {PL_PLURAL}"))
    printed = tf.gather(
        by_placeholder(hints.found.names[..., :2]), tf.maximum(choices, 0), batch_dims=1
    )
    words = tf.where(choices < 0, words, " " + printed)

    before_name = (chosen < 0) & following((chosen >= 0) & ~of_slot(hints.quoted))
    article = following(of_slot(hints.found.names[..., naming.ARTICLE]))
    is_article = before_name & _matches(words, f" (a|an|the|{word_lists.NAMING})")
    mended = tf.where(words == " the", words, " " + article)
    words = tf.where(is_article, tf.where(article == names.NO_ARTICLE, "", mended), words)
    # In "a red <PL>", the name "red fox" says the colour itself.
    first_word = following(_replace(tf.strings.lower(words, "utf-8"), r"^( \S+) .*", r"\1"))
    words = tf.where(before_name & (words == first_word), "", words)

    template = tf.where(template == f" {word_lists.NAMING}", "", template)

    chosen = _grounded(words, chosen, hints)
    is_name = (chosen >= 0) & of_slot((hints.found.binding & hints.readable) | hints.quoted)
    fixed = is_name | ((chosen >= 0) & of_slot(hints.found.mention))
    sentences = shortening(Sentences(template, words, chosen), log_probs, fixed, detail)
    kept = tf.where(sentences.words == words, log_probs, 0.0)
    words = tf.where(detail, _capitalised(sentences.words, is_name), sentences.words)
    *rows, kept = (
        tf.reshape(x, [-1, count, steps]) for x in (*sentences._replace(words=words), kept)
    )
    return Candidates(Sentences(*rows), found, kept)
