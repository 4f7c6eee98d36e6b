"""The form of the fluent writer's text: where it may end, and what it may not write next.

These rules know punctuation, function words and words for people. The rest is left to the model.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import index_in
from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.modeling.fluent.tokenizer import Tokenizer
from dnoc_tf.text import nouns, word_lists

_SENTENCES = 2, 4
"""The fewest and the most in a description."""
_FEWEST_WORDS = 3
_replace, _matches = tf.strings.regex_replace, tf.strings.regex_full_match


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words)))


_NEUTRAL: dict[str, Iterable[Iterable[str]]] = {
    " person": word_lists.BY_SEX,
    " people": word_lists.BY_SEX_IN_PLURAL,
    " side": (["left"], ["right"]),
}
_PEOPLE = [word for sex in (*word_lists.BY_SEX, *word_lists.BY_SEX_IN_PLURAL) for word in sex]
_PEOPLE += "person people child children kid kids baby couple family skin".split()
_SENSITIVE = (
    rf"(?i).*\b({_any_of(word_lists.SENSITIVE)}|({_any_of(word_lists.SENSITIVE_BEFORE_PEOPLE)}|fair"
    rf"|light|olive)( young| old| elderly| little)? ({_any_of(_PEOPLE)}))"
)


class TokenKinds(NamedTuple):
    """Masks over the tokenizer's ids.

    Attributes:
      printable: Whole characters with no line break, double space or opening quote: only the
        memory writes a quotation.
      plain: Those with no capital letter, and so no proper noun.
      stops: Those with a mark that ends a sentence.
      endings: Those that would run on from the word before them.
      after_noun: Those that do not make a modifier of the noun before them.
      people: Words for people.
      content: Whole words that are not function words.
      setting: Words for a setting, and punctuation. A word of several tokens is not among them,
        since the search could not be kept from misspelling it.
    """

    printable: np.ndarray
    plain: np.ndarray
    stops: np.ndarray
    endings: np.ndarray
    after_noun: np.ndarray
    people: np.ndarray
    content: np.ndarray
    setting: np.ndarray

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "TokenKinds":
        texts = [text.decode(errors="replace") for text in tokenizer.texts]

        def mask(pattern: str) -> np.ndarray:
            return np.array(list(map(bool, map(re.compile(pattern).fullmatch, texts))))

        printable = mask(r' | ?[^\s"“”‘`«„\ufffd\x00-\x1f]+') & ~mask(r"[ (]['’].*")
        words = {f" {word}" for word in nouns.setting_words()}
        return cls(
            printable=printable,
            plain=printable & np.array([text == text.lower() for text in texts]),
            stops=mask(r".*[.!?].*"),
            endings=mask(r"\w.*"),
            after_noun=mask(rf"[,.]| ({word_lists.AFTER_A_NOUN})"),
            people=mask(f" ({_any_of(word_lists.PEOPLE)})"),
            content=mask(r" \w+") & ~mask(f" ({_any_of(word_lists.UNFINISHED)})"),
            setting=np.array([text in words for text in texts]) | mask(r"[ -/:-@]+"),
        )


class Progress(NamedTuple):
    """How far texts have come. All fields have the texts' shape.

    Attributes:
      between: Whether a sentence has just ended, or none has begun.
      after_article: Whether a proper noun may follow, since its article can be dropped.
      needs_name: Whether one must follow.
      needs_quotation: Whether one must follow, as after "titled".
      numeral: The number that opens the present noun phrase, as in "two brown", or 0.
    """

    between: tf.Tensor
    after_article: tf.Tensor
    needs_name: tf.Tensor
    needs_quotation: tf.Tensor
    numeral: tf.Tensor
    may_end: tf.Tensor
    must_end: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor, detail: tf.Tensor) -> "Progress":
        between, needs_name = _matches(texts, r"|.*[.!?]"), is_naming(texts)
        needs_quotation = _matches(
            texts, r".* (titled|entitled|says|saying|(with|and|has) the text)"
        )
        sentences = tf.strings.length(_replace(_replace(texts, r"[.!?]( |$)", "\n"), ".", ""))
        finished = _matches(texts, rf"( \S+){{{_FEWEST_WORDS},}}") & ~needs_name & ~needs_quotation
        finished &= ~_matches(texts, rf".* ({_any_of(word_lists.UNFINISHED)}|another)|.*[ ,;:-]")
        finished &= ~_matches(
            texts, rf".* an?( ({_any_of(word_lists.ADJECTIVES - {'orange'})}|and))+"
        )

        opens = word_lists.UNFINISHED - set(word_lists.NUMERALS) - {"and"}
        phrase = _replace(texts, rf"^.* ({_any_of(opens)}|\w+ing)\b", "")
        numeral = _replace(phrase, rf"^.*\b({_any_of(word_lists.NUMERALS)})\b.*$", r"\1")
        values = [0, *word_lists.NUMERALS.values()]
        return cls(
            between=between,
            after_article=needs_name | _matches(texts, rf".* ({_any_of(word_lists.ARTICLES)})"),
            needs_name=needs_name,
            needs_quotation=needs_quotation,
            numeral=tf.gather(values, index_in(numeral, list(word_lists.NUMERALS)) + 1),
            may_end=tf.where(detail, between & (sentences >= _SENTENCES[0]), finished),
            must_end=detail & between & (sentences >= _SENTENCES[1]),
        )


def is_naming(texts: tf.Tensor) -> tf.Tensor:
    """Which texts end with the word that stands before a proper noun."""
    return _matches(texts, f".* {word_lists.NAMING}")


def misquotes(texts: tf.Tensor) -> tf.Tensor:
    """Which texts open a quotation themselves, or run from one, "Q", straight towards another."""
    return _matches(texts, r".* (['’]|Q (headed|titled|labeled))")


def is_sensitive(texts: tf.Tensor) -> tf.Tensor:
    """Which texts end with a person's race, skin colour, religion or disability."""
    return _matches(texts, _SENSITIVE)


def without_guesses(words: tf.Tensor, tokenizer: Tokenizer, least: float) -> tf.Tensor:
    """Log-probabilities, [A, K, V], with "person" for "man" and "side" for "left" where unsure.

    That is where the words of one half of a pair have less than the `least` share of both halves.
    """
    ids = {text.decode(errors="replace"): place for place, text in enumerate(tokenizer.texts)}
    for neutral, pair in _NEUTRAL.items():
        halves = [[ids[f" {word}"] for word in half if f" {word}" in ids] for half in pair]
        if not (all(halves) and neutral in ids):
            continue
        sums = [tf.reduce_logsumexp(tf.gather(words, half, axis=2), 2, True) for half in halves]
        shares = tf.sigmoid(sums[0] - sums[1]), tf.sigmoid(sums[1] - sums[0])
        every = tf.reduce_logsumexp(tf.concat([*sums, words[..., ids[neutral], None]], 2), 2, True)
        places = np.arange(tokenizer.size)
        words = tf.where((tf.maximum(*shares) < least) & (places == ids[neutral]), every, words)
        for half, share in zip(halves, shares, strict=True):
            words = tf.where((share < least) & np.isin(places, half), IMPOSSIBLE, words)
    return words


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
