"""What DNOC+ may say next, and how its tokens are written out.

The search's tokens are the vocabulary's words, then a singular placeholder for each slot, then a
plural one for each slot.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import following, index_in
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import IMPOSSIBLE
from dnoc_tf.selection.naming import ARTICLE, PLURAL, SINGULAR, UNIT, is_foreign
from dnoc_tf.text import nouns, word_lists
from dnoc_tf.text.names import NO_ARTICLE
from dnoc_tf.text.vocabulary import EOS_ID, PAD_ID, PL_ID, PL_PLURAL_ID, SPECIAL, Vocabulary

_MIN_WORDS = 3
_SEVERAL_OF_THE_MAIN, _SEVERAL = 2, 3


class Exclusion(NamedTuple):
    """The words that a caller has excluded. A phrase is kept out by its last two words."""

    before: tf.Tensor  # [E], the token before the last of a phrase; PAD_ID for a single word
    last: tf.Tensor  # [E, tokens], one-hot

    def after(self, tokens: tf.Tensor) -> tf.Tensor:
        """[A, K, tokens], those that may not follow the `tokens`, [A, K]."""
        applies = (self.before == PAD_ID) | (self.before == tokens[..., None])
        return tf.tensordot(tf.cast(applies, tf.float32), self.last, 1) > 0


class Grammar:
    """The rules for one model.

    Args:
      terse: Whether it also rules out a noun or an adjective said twice, and an adjective as the
        last word. A search that is paid for words which match the photo would write those.
    """

    def __init__(self, vocabulary: Vocabulary, slots: int, steps: int, terse: bool = False) -> None:
        self._vocabulary = vocabulary
        self._size = size = len(vocabulary)
        self.steps = steps
        self.tokens = size + 2 * slots
        self._words = np.array([*range(size), *[PL_ID] * slots, *[PL_PLURAL_ID] * slots], np.int32)
        self._slots = np.array([-1] * size + 2 * list(range(slots)), np.int32)
        quantities = {"a": 1, "one": 1, **word_lists.NUMERALS}
        self._quantity = np.array(
            [quantities.get(vocabulary.words[w], 0) for w in self._words], np.int32
        )
        self._unfinished = self._among(word_lists.UNFINISHED)
        self._once = ~self._unfinished & terse
        self._unfinished |= self._among(word_lists.TRAILING) & terse
        self._modifier = self._among(set(vocabulary.modifiers))
        self._and, self._of = self._among({"and"}), self._among({"of"})
        self._article, self._relative = self._among({"a", "the"}), self._among({"that", "which"})
        self._collective = self._among(word_lists.COLLECTIVES)
        self.people = self._among(word_lists.PEOPLE)
        self.of_setting = self._among({*nouns.setting_words(), *SPECIAL})
        self._never = self._among({*SPECIAL, "an"} - {SPECIAL[EOS_ID]}) & (self._slots < 0)

    def _among(self, words: Collection[str]) -> np.ndarray:
        return np.array([self._vocabulary.words[word] in words for word in self._words])

    def exclusion(self, excluded: tf.Tensor) -> Exclusion:
        """For [E] words and phrases. Those that the vocabulary lacks need no rule."""
        words = ["", *self._vocabulary.words[1:]]
        start = tf.strings.regex_replace(excluded, r" ?\S+$", "")
        before, last = (
            index_in(tf.strings.regex_replace(text, "^.* ", ""), words)
            for text in (start, excluded)
        )
        return Exclusion(before, tf.one_hot(last, self.tokens))

    def split(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each token's word, and its slot or -1."""
        return tf.gather(self._words, tokens), tf.gather(self._slots, tokens)

    def by_token(self, values: tf.Tensor) -> tf.Tensor:
        """Each slot's value, [B, S], at both its placeholders, and zero at words: [B, tokens]."""
        return tf.pad(tf.tile(values, [1, 2]), [[0, 0], [self._size, 0]])

    def counted_by(self, tokens: tf.Tensor) -> tf.Tensor:
        """For each place of [..., T] tokens, the place of the word that opens its noun phrase.

        In "two big brown bears" that is the place of "two". Places count from 1; 0 is none.
        """
        modifier = tf.gather(self._modifier, tokens)
        modifier |= tf.gather(self._and, tokens) & tf.roll(modifier, 1, -1)
        opens = tf.where(modifier, 0, tf.range(1, self.steps + 1))
        return tf.reduce_max(opens[..., None, :] * np.tri(self.steps, k=-1, dtype=np.int32), -1)

    def _quantities(self, tokens: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """1 where the word at a place from `counted_by` is "a", 2 for "two", and otherwise 0."""
        return _at(tf.gather(self._quantity, tokens), places)

    def word_penalties(self, counts: tf.Tensor) -> tf.Tensor:
        """[B, tokens]: rules out special tokens, and numerals that no slot's count, [B, S], has."""
        some_has = tf.reduce_any(counts[:, :, None] == tf.range(11), 1) | (tf.range(11) < 2)
        return tf.where(tf.gather(some_has, self._quantity, axis=1) & ~self._never, 0.0, IMPOSSIBLE)

    def only_plural(self, slots: Detections) -> tf.Tensor:
        """Which slots, [B, S], are too many for a singular.

        A model has learned from captions when its own detector's classes are worth counting. Of a
        foreign label it cannot know, and would call five "an elk".
        """
        least = [_SEVERAL_OF_THE_MAIN, *[_SEVERAL] * (slots.counts.shape[1] - 1)]
        return is_foreign(slots.labels, self._vocabulary) & (slots.counts >= least)

    def placeholder_choices(
        self, time: tf.Tensor, tokens: tf.Tensor, counts: tf.Tensor, countable: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Which slots, [A, K, S], agree with the sentence as a singular, and which as a plural."""
        quantity = self._quantities(tokens, self.counted_by(tokens)[..., time, None])
        counts, countable = counts[:, None], countable[:, None]
        singular = tf.broadcast_to(quantity <= 1, tf.shape(quantity + counts))
        plural = tf.where(quantity > 1, counts == quantity, (quantity == 0) & (counts > 1))
        return singular, plural | (~countable & (quantity <= 1))

    def proper_choices(
        self, time: tf.Tensor, tokens: tf.Tensor, proper: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The model writes "a Rex", never "a brown Rex that", and `write` drops the article.

        Returns:
          Which slots, [A, K, S], may come next as far as the `proper` ones, [A, S], go; and which
          tokens, [A, K, tokens], may not.
        """
        last = tokens[..., tf.maximum(time - 1, 0)]
        allowed = ~proper[:, None] | tf.gather(self._article, last)[..., None]
        just_said = tf.gather(self.by_token(proper), last, batch_dims=1)
        return allowed, just_said[..., None] & self._relative

    def restrict(self, scores: tf.Tensor, time: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """Rules out, among scores [A, K, tokens], repeats and ends that leave a phrase open."""
        last, before = (tokens[..., tf.maximum(time - back, 0), None] for back in (1, 2))
        earlier = tf.range(self.steps) < time
        repeats = earlier & (tf.roll(tokens, 1, -1) == last) & (tf.roll(tokens, 2, -1) == before)
        repeats |= tf.range(self.steps) == time - 1  # Nor a word twice in a row.
        repeats |= tf.gather(self._once, tokens)
        unfinished = tf.gather(self._unfinished, last) | (time < min(_MIN_WORDS, self.steps - 1))
        banned = tf.concat(
            [tf.where(repeats, tokens, PAD_ID), tf.where(unfinished, EOS_ID, PAD_ID)], -1
        )
        places = tf.where(banned != PAD_ID)
        places = tf.concat(
            [places[:, :2], tf.cast(tf.gather_nd(banned, places), tf.int64)[:, None]], 1
        )
        scores = tf.tensor_scatter_nd_update(
            scores, places, tf.fill(tf.shape(places)[:1], IMPOSSIBLE)
        )
        return tf.cond(
            time == self.steps - 2,
            lambda: tf.where(self._unfinished, IMPOSSIBLE, scores),
            lambda: scores,
        )

    def write(self, tokens: tf.Tensor, names: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Spells tokens [B, T] with the slots' names [B, S, 4]. Returns template and words."""
        words, slots = self.split(tokens)
        template = tf.gather(["", *self._vocabulary.words[1:]], words)
        name = tf.gather(names, tf.maximum(slots, 0), batch_dims=1)
        opener = self.counted_by(tokens)
        # Training reads "a herd of sheep" as a singular, but other nouns need their plural there.
        gathers = tf.gather(self._of, tokens) & tf.roll(tf.gather(self._collective, tokens), 1, -1)
        plural = (words == PL_PLURAL_ID) | _at(gathers, opener)
        noun = tf.where(plural, name[..., PLURAL], name[..., SINGULAR])
        unit = tf.where(slots >= 0, name[..., UNIT], "")

        # "a luggage" becomes "a piece of luggage", and "a smoke" becomes "some smoke".
        quantity = self._quantities(tokens, opener)
        measured = (quantity > 0) & (unit != "") & (unit != "some")
        noun = tf.where(measured, unit + tf.where(quantity > 1, "s of ", " of ") + noun, noun)
        written = tf.where(slots >= 0, noun, template)
        uncounted = tf.where((quantity > 0) & (unit == "some"), opener, 0)
        loosened = tf.reduce_any(uncounted[:, None, :] == tf.range(1, self.steps + 1)[:, None], 2)
        written = tf.where(loosened, "some", written)

        # In "a tennis <PL>", a name that starts with "tennis" says that word itself.
        first_word = tf.strings.lower(tf.strings.regex_replace(written, " .*", ""), "utf-8")
        doubled = (slots < 0) & following(slots >= 0) & (written == following(first_word))
        written = tf.where(doubled, "", written)

        proper = (slots >= 0) & (name[..., ARTICLE] == NO_ARTICLE)
        written = tf.where(following(proper) & tf.gather(self._article, tokens), "", written)

        takes_an = tf.gather(self._among(set(self._vocabulary.after_an)), tokens)
        takes_an = tf.where(slots >= 0, (name[..., ARTICLE] == "an") & ~measured, takes_an)
        is_article = (written == "a") & (slots < 0)
        return template, tf.where(is_article & following(takes_an), "an", written)


def _at(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """The values, [..., T], at places from `counted_by`. Zero where there is none."""
    values = tf.concat([tf.zeros_like(values[..., :1]), values], -1)
    return tf.gather(values, places, batch_dims=values.shape.rank - 1)
