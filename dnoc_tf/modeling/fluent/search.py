"""The fluent writer's beam search, over the decoder's words and the memory's placeholders.

Its tokens are the tokenizer's V ids, then each slot's singular, then each slot's plural, and last
one token that means "the noun goes on": the decoder reads a placeholder's noun a token at a time.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import gin
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.tensors import fit
from dnoc_tf.formats.detections import Origin
from dnoc_tf.modeling.beam_search import IMPOSSIBLE, Found, Next, beam_search
from dnoc_tf.modeling.fluent import rules
from dnoc_tf.modeling.fluent.hints import Hints
from dnoc_tf.modeling.fluent.prompt import OBJECT_SLOTS, SLOTS, Asked
from dnoc_tf.modeling.fluent.rules import Progress, TokenKinds
from dnoc_tf.modeling.fluent.tokenizer import END, Tokenizer
from dnoc_tf.modeling.paper.object_memory import Memory
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import Offer

_LONGEST_CAPTION, _LONGEST_DESCRIPTION = 48, 128
"""In tokens. A text that has not ended by then is cut."""
_NOUN_TOKENS = 16
_SHORTLIST = 16
"""How many of the likeliest words the rules are applied to."""


class Prompted(NamedTuple):
    """Each image after the decoder has read its prompt, but for the last colon."""

    cache: tf.Tensor
    memory: Memory


Network = Callable[..., tuple[tf.Tensor, tf.Tensor, Prompted]]
"""`FluentDnoc.step`."""


class _Image(NamedTuple):
    """What the sentences of an image share. P is the 2 * S placeholders."""

    prompted: Prompted
    noun_ids: tf.Tensor  # [A, P, _NOUN_TOKENS], padded with 0
    printed: tf.Tensor  # [A, P], after a space, and with no mark that `Progress` counts
    agrees: tf.Tensor  # [A, P]
    proper: tf.Tensor  # [A, P]
    quoted: tf.Tensor  # [A, P]
    binding: tf.Tensor  # [A, P]
    exact_count: tf.Tensor  # [A, P], the only numeral that may stand before it; 0 for any
    bonuses: tf.Tensor  # [A, P]
    required: tf.Tensor  # [A, P]
    readable: tf.Tensor  # [A, S]
    needs_person: tf.Tensor  # [A]
    allowed: tf.Tensor  # [A, V]


class _Sentence(NamedTuple):
    """The state of each sentence, before its last token."""

    visible: tf.Tensor  # [A, K, cached], its own tokens among the image's cache
    unread: tf.Tensor  # [A, K, _NOUN_TOKENS], the rest of a noun
    text: tf.Tensor  # [A, K]
    used: tf.Tensor  # [A, K, S], the slots named since the last full stop
    after_name: tf.Tensor  # [A, K], whether it ends with a caller's name in the singular


def _both(values: tf.Tensor) -> tf.Tensor:
    """A value for each slot, [..., S], as one for each placeholder."""
    return tf.concat([values, values], -1)


def by_placeholder(values: tf.Tensor) -> tf.Tensor:
    """[B, S, 2] to [B, 2 * S]."""
    return tf.concat(tf.unstack(values, 2, axis=2), 1)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class FluentSearch:
    """Finds the text with the best sum of log-probability and bonuses.

    Attributes:
      beam_width: 1 is greedy search.
      token_bonus: Added for each token of a caption, against beam search's liking for short ones.
      detail_bonus: The same for a description.
      hint_bonus: Added for naming a hint, times its score.
      novel_bonus: Takes its place for a name that is not one of the classes seen in training.
      quotation_bonus: Takes its place for a line of text. It counts twice for the first line of
        an image in which the detector found nothing, such as a chart.
      repeat_penalty: Subtracted where a caption uses a word again, unless it is a function word.
      capitals: Whether capital letters may stand outside quotes. Without them the model does not
        guess the names of places, brands and people.
      sure_of_sex: "man" needs this share of the probability of "man" or "woman", and so on.
        "left" needs the same against "right".
    """

    beam_width: int = 4
    token_bonus: float = 0.0
    detail_bonus: float = 0.4
    hint_bonus: float = 0.5
    novel_bonus: float = 2.5
    repeat_penalty: float = 1.0
    capitals: bool = False
    quotation_bonus: float = 2.5
    sure_of_sex: float = 0.8

    def __post_init__(self) -> None:
        if not isinstance(self.beam_width, int) or self.beam_width < 1:
            raise DnocError("FluentSearch.beam_width must be a whole number from 1.")

    def run(
        self,
        network: Network,
        tokenizer: Tokenizer,
        prompted: Prompted,
        is_real: tf.Tensor,
        hints: Hints,
        offer: Offer,
        request: RequestTensors,
    ) -> Found:
        """Finds the tokens of each image's best texts.

        Args:
          is_real: [B, cached], which places of the cache are not padding.
        """
        batch, found, asked = tf.shape(is_real)[0], hints.found, hints.asked != Asked.NO
        noun_ids = tokenizer.encode(" " + tf.reshape(by_placeholder(hints.nouns), [-1]))
        noun_ids = fit(noun_ids.to_tensor(), _NOUN_TOKENS)
        bonuses = tf.where(hints.novel, float(self.novel_bonus), float(self.hint_bonus))
        is_heading = tf.range(SLOTS) == OBJECT_SLOTS
        is_heading &= ~tf.reduce_any(found.sources == Origin.DETECTOR, 1, keepdims=True)
        for_lines = self.quotation_bonus * tf.where(is_heading, 2.0, 1.0)
        bonuses = tf.where(hints.quoted, for_lines, bonuses)
        printed = tf.strings.regex_replace(by_placeholder(found.names[..., :2]), '[".!?]', "")
        kinds = TokenKinds.of(tokenizer)
        image = _Image(
            prompted,
            tf.reshape(noun_ids, [batch, 2 * SLOTS, _NOUN_TOKENS]),
            " " + tf.where(_both(hints.quoted), "Q", printed),
            by_placeholder(hints.numbers),
            _both(hints.proper),
            _both(hints.quoted),
            _both(found.binding),
            _both(tf.where(hints.numbers[..., 0], 0, found.counts)),
            _both(tf.where(asked, 0.0, bonuses * found.scores)),
            _both(asked & hints.readable),
            hints.readable,
            tf.reduce_any(asked & ~hints.readable, 1),
            offer.allows(kinds.setting, kinds.people),
        )
        first = _Sentence(
            is_real,
            tf.zeros([batch, _NOUN_TOKENS], tf.int32),
            tf.fill([batch], ""),
            tf.zeros([batch, SLOTS], tf.bool),
            tf.zeros([batch], tf.bool),
        )
        required = tf.reduce_sum(tf.cast(asked & hints.readable, tf.int32), 1)
        required += tf.cast(image.needs_person, tf.int32)
        step = _Step(self, network, tokenizer, kinds, request.excluded, request.detail)
        return beam_search(
            step, first, image, required, _LONGEST_DESCRIPTION, self.beam_width, end=0, patience=1.0
        )


@dataclasses.dataclass
class _Step:
    """One step. Its choices are the end, the rest of a noun, the placeholders and a shortlist."""

    settings: FluentSearch
    network: Network
    tokenizer: Tokenizer
    kinds: TokenKinds
    excluded: tf.Tensor
    detail: tf.Tensor

    def __call__(
        self, time: tf.Tensor, tokens: tf.Tensor, before: _Sentence, image: _Image
    ) -> Next:
        size, kinds, texts = self.tokenizer.size, self.kinds, tf.constant(self.tokenizer.texts)
        read, now = self._after(time, tokens, before, image, texts)
        progress = Progress.of(now.text, self.detail)
        used = now.used & ~progress.between[..., None]
        words, placeholders, prompted = self.network(
            read,
            now.visible,
            image.prompted,
            image.noun_ids[..., 0],
            image.readable[:, None] & ~used,
        )

        said = tf.reduce_any(tokens[..., None] - size == tf.range(2 * SLOTS), 2)
        said = _both(said[..., :SLOTS] | said[..., SLOTS:])
        required = image.required[:, None] & ~said
        # A description names its subject in its first sentence.
        waits = tf.reduce_any(required, 2) & ~tf.reduce_any(image.required[:, None] & said, 2)
        after_noun = tokens[..., tf.maximum(time - 1, 0)] >= size

        words = rules.without_guesses(words, self.tokenizer, self.settings.sure_of_sex)
        allowed = self._allowed_words(progress, now, after_noun, waits) & image.allowed[:, None]
        of_words, shortlist = tf.math.top_k(tf.where(allowed, words, IMPOSSIBLE), _SHORTLIST)
        log_probs = [placeholders, of_words]
        of_words += self._word_penalties(time, tokens, shortlist, used, image)
        written = now.text[..., None] + tf.gather(texts, shortlist)
        has_name = tf.reduce_any(image.proper[:, None] & ~_both(used), 2, keepdims=True)
        unwanted = rules.ends_with_any(written, self.excluded) | rules.is_sensitive(written)
        unwanted |= rules.misquotes(written)
        of_words = tf.where(unwanted | (rules.is_naming(written) & ~has_name), IMPOSSIBLE, of_words)

        placeholders += tf.where(said, 0.0, image.bonuses[:, None])
        excluded = rules.ends_with_any(now.text[..., None] + image.printed[:, None], self.excluded)
        fits = self._fitting(progress, image) & (required | ~excluded)
        fits &= ~(said & image.quoted[:, None]) & ~now.after_name[..., None]
        fits &= ~(after_noun[..., None] & image.binding[:, None])
        placeholders = tf.where(fits, placeholders, IMPOSSIBLE)

        zero = tf.zeros_like(shortlist[..., :1])
        choices = tf.concat([zero + size + tf.range(2 * SLOTS), shortlist], 2)
        bonuses = float(self.settings.detail_bonus), float(self.settings.token_bonus)
        scores = tf.concat([placeholders, of_words], 2) + tf.where(self.detail, *bonuses)
        first, forced = self._end_and_noun(time, words, progress, now)
        banned = forced[..., None] | rules.repeats(tokens, time, choices, 3)

        def advances() -> tf.Tensor:
            people = tf.constant([*kinds.people, *[False] * (2 * SLOTS + 1)])
            unsaid = image.needs_person[:, None] & ~tf.reduce_any(tf.gather(people, tokens), 2)
            meets = tf.concat([required, unsaid[..., None] & tf.gather(people, shortlist)], 2)
            return tf.pad(meets, [[0, 0], [0, 0], [2, 0]])

        return Next(
            tf.concat([first, *log_probs], 2),
            tf.concat([first, tf.where(banned, IMPOSSIBLE, scores)], 2),
            advances,
            now._replace(used=used),
            image._replace(prompted=prompted),
            tf.concat([zero, zero + size + 2 * SLOTS, choices], 2),
        )

    def _allowed_words(
        self, progress: Progress, now: _Sentence, after_noun: tf.Tensor, waits: tf.Tensor
    ) -> tf.Tensor:
        """[A, K, V]. A caption has no full stop, and a name is never part of a longer noun."""
        kinds = self.kinds
        allowed = kinds.printable if self.settings.capitals else kinds.plain
        allowed = ~((waits | ~self.detail)[..., None] & kinds.stops) & allowed
        allowed &= ~(after_noun[..., None] & kinds.endings)
        allowed &= ~now.after_name[..., None] | kinds.after_noun
        return allowed & ~(progress.needs_name | progress.needs_quotation)[..., None]

    def _end_and_noun(
        self, time: tf.Tensor, words: tf.Tensor, progress: Progress, now: _Sentence
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The scores of the first two choices, [A, K, 2], and where there is no other, [A, K]."""
        in_noun = now.unread[..., 0] != 0
        too_long = time >= tf.where(self.detail, _LONGEST_DESCRIPTION, _LONGEST_CAPTION) - 1
        end = words[..., self.tokenizer.special[END]]
        end = tf.where((progress.may_end & ~in_noun) | too_long, end, IMPOSSIBLE)
        # A singular and its plural often begin alike. The rest of the noun tells which one fits.
        rest = tf.gather(words, now.unread[..., 0], batch_dims=2)
        scores = tf.stack([end, tf.where(in_noun, rest, IMPOSSIBLE)], 2)
        return scores, in_noun | progress.must_end | too_long

    def _after(
        self, time: tf.Tensor, tokens: tf.Tensor, before: _Sentence, image: _Image, texts: tf.Tensor
    ) -> tuple[tf.Tensor, _Sentence]:
        """The id that the decoder reads for each sentence's last token, and the state after it."""
        size, colon = self.tokenizer.size, list(self.tokenizer.texts).index(b":")
        last = tf.where(time > 0, tokens[..., tf.maximum(time - 1, 0)], colon)
        is_word, is_placeholder = last < size, (last >= size) & (last < size + 2 * SLOTS)
        choice = tf.where(is_placeholder, last - size, 0)
        noun = tf.gather(image.noun_ids, choice, batch_dims=1)
        unread = tf.where(is_placeholder[..., None], noun, before.unread)
        piece = tf.where(is_word & (time > 0), tf.gather(texts, tf.minimum(last, size - 1)), "")
        piece = tf.where(is_placeholder, tf.gather(image.printed, choice, batch_dims=1), piece)
        named = is_placeholder[..., None] & (choice[..., None] % SLOTS == tf.range(SLOTS))
        is_name = tf.gather(image.binding, choice, batch_dims=1) & (choice < SLOTS)
        batch, beams = tf.unstack(tf.shape(last))
        return tf.where(is_word, last, unread[..., 0]), _Sentence(
            tf.concat([before.visible, tf.eye(beams, batch_shape=[batch], dtype=tf.bool)], 2),
            tf.pad(unread[..., 1:], [[0, 0], [0, 0], [0, 1]]),
            before.text + piece,
            before.used | named,
            tf.where(is_placeholder, is_name, before.after_name & ~is_word),
        )

    def _fitting(self, progress: Progress, image: _Image) -> tf.Tensor:
        """[A, K, P], the placeholders whose number and article fit the text so far."""
        numeral, count = progress.numeral[..., None], image.exact_count[:, None]
        fits = image.agrees[:, None] & ((numeral == 0) | (count == 0) | (numeral == count))
        fits &= ~image.proper[:, None] | (progress.between | progress.after_article)[..., None]
        fits &= image.proper[:, None] | ~progress.needs_name[..., None]
        return fits & ~tf.where(
            image.quoted[:, None], progress.between[..., None], progress.needs_quotation[..., None]
        )

    def _word_penalties(
        self, time: tf.Tensor, tokens: tf.Tensor, words: tf.Tensor, used: tf.Tensor, image: _Image
    ) -> tf.Tensor:
        """[A, K, C]. Only the memory says a caller's one-token noun, and nothing is said twice."""
        free = _both(image.readable[:, None] & ~used) & (image.noun_ids[:, None, :, 1] == 0)
        free &= image.binding[:, None]
        is_noun = words[..., None] == image.noun_ids[:, None, None, :, 0]
        taken = tf.reduce_any(is_noun & free[..., None, :], -1)
        again = rules.repeats(tokens, time, words, 1) | tf.reduce_any(
            is_noun & _both(used)[..., None, :], -1
        )
        content = tf.constant([*self.kinds.content, *[False] * (2 * SLOTS + 1)])
        after_content = tf.gather(content, tokens[..., tf.maximum(time - 1, 0), None])
        taken |= rules.repeats(tokens, time, words, 2) & after_content & tf.gather(content, words)
        again &= tf.gather(content, words) & ~self.detail
        return tf.where(
            taken, IMPOSSIBLE, tf.where(again, -float(self.settings.repeat_penalty), 0.0)
        )
