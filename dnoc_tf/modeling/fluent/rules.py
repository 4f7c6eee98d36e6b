"""The form of the fluent writer's text: where it may end, and what it may not write next.

These rules know punctuation and function words. What is said of a photo is left to the model.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import index_in
from dnoc_tf.modeling.fluent.tokenizer import Tokenizer
from dnoc_tf.text import nouns, word_lists

_SENTENCES = 2, 4
"""The fewest and the most in a description."""
_FEWEST_WORDS = 3
_replace, _matches = tf.strings.regex_replace, tf.strings.regex_full_match


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words)))


class TokenKinds(NamedTuple):
    """Masks over the tokenizer's ids.

    Attributes:
      quotable: Whole characters with no line break and no double space.
      plain: Those that may also stand outside quotes: no capital letter, and so no proper noun.
      stops: Those with a mark that ends a sentence.
      endings: Those that would run on from the word before them.
      people: Words for people.
      content: Whole words that are not function words.
      setting: Words for a setting, and punctuation. A word of several tokens is not among them,
        since the search could not be kept from misspelling it.
    """

    quotable: np.ndarray
    plain: np.ndarray
    stops: np.ndarray
    endings: np.ndarray
    people: np.ndarray
    content: np.ndarray
    setting: np.ndarray

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "TokenKinds":
        texts = [text.decode(errors="replace") for text in tokenizer.texts]

        def mask(pattern: str) -> np.ndarray:
            return np.array(list(map(bool, map(re.compile(pattern).fullmatch, texts))))

        quotable = mask(r" | ?[^\s\ufffd\x00-\x1f]+")
        plain = quotable & np.array([text == text.lower() for text in texts])
        people = mask(f" ({_any_of(word_lists.PEOPLE)})")
        content = mask(r" \w+") & ~mask(f" ({_any_of(word_lists.UNFINISHED)})")
        words = {f" {word}" for word in nouns.setting_words()}
        setting = np.array([text in words for text in texts]) | mask(r"[ -/:-@]+")
        return cls(quotable, plain, mask(r".*[.!?].*"), mask(r"\w.*"), people, content, setting)


class Progress(NamedTuple):
    """How far texts have come. All fields have the texts' shape.

    Attributes:
      between: Whether a sentence has just ended, or none has begun.
      after_article: Whether a proper noun may follow, since its article can be dropped.
      numeral: The number that opens the present noun phrase, as in "two brown", or 0.
    """

    quoting: tf.Tensor
    between: tf.Tensor
    after_article: tf.Tensor
    numeral: tf.Tensor
    may_end: tf.Tensor
    must_end: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor, detail: tf.Tensor) -> "Progress":
        bare = _replace(_replace(texts, r'"[^"]*[.!?]"', "Q."), '"[^"]*"', "Q")
        quoting = _matches(bare, '.*".*')
        between = _matches(bare, r"|.*[.!?]") & ~quoting
        sentences = tf.strings.length(_replace(_replace(bare, r"[.!?]( |$)", "\n"), ".", ""))
        finished = _matches(bare, rf"( \S+){{{_FEWEST_WORDS},}}") & ~quoting
        finished &= ~_matches(bare, rf".* ({_any_of(word_lists.UNFINISHED)})|.*[ ,;:-]")

        opens = word_lists.UNFINISHED - set(word_lists.NUMERALS) - {"and"}
        phrase = _replace(bare, rf"^.* ({_any_of(opens)}|\w+ing)\b", "")
        numeral = _replace(phrase, rf"^.*\b({_any_of(word_lists.NUMERALS)})\b.*$", r"\1")
        values = [0, *word_lists.NUMERALS.values()]
        return cls(
            quoting=quoting,
            between=between,
            after_article=_matches(bare, rf".* ({_any_of(word_lists.ARTICLES)})"),
            numeral=tf.gather(values, index_in(numeral, list(word_lists.NUMERALS)) + 1),
            may_end=tf.where(detail, between & (sentences >= _SENTENCES[0]), finished),
            must_end=detail & between & (sentences >= _SENTENCES[1]),
        )


def ends_with_any(texts: tf.Tensor, phrases: tf.Tensor) -> tf.Tensor:
    """Which texts end with one of the lower-case `phrases`, [E], as whole words.

    A text may go on, so "cat" also bans a longer word whose first token is "cat".
    """
    literal = _replace(phrases, r"[[:punct:]]", r"\\\0")
    pattern = r"(?i).*[^\pL\pN](" + tf.strings.reduce_join(literal, separator="|") + ")"
    return tf.cond(
        tf.size(phrases) > 0,
        lambda: tf.raw_ops.RegexFullMatch(input=texts, pattern=pattern),
        lambda: tf.zeros_like(texts, tf.bool),
    )


def repeats(tokens: tf.Tensor, time: tf.Tensor, choices: tf.Tensor, length: int) -> tf.Tensor:
    """Which choices, [A, K, C], would end a run of `length` that the tokens [A, K, T] have."""
    places = tf.range(tokens.shape[-1])
    same = (places < time) & (places >= length - 1)
    for back in range(1, length):
        same &= tf.roll(tokens, back, 2) == tokens[..., tf.maximum(time - back, 0), None]
    return tf.reduce_any(same[..., None, :] & (tokens[..., None, :] == choices[..., None]), -1)
