"""Says less where the writer is unsure: it drops or broadens words of low probability."""

import dataclasses
from collections.abc import Iterable

import gin
import tensorflow as tf

from dnoc_tf.common.tensors import following, index_in
from dnoc_tf.modeling.choosing import Sentences
from dnoc_tf.selection import naming
from dnoc_tf.text import names, nouns, word_lists

_FEWEST_WORDS, _FEWEST_SENTENCES = 5, 2
_IN_PREPOSITIONS = "front top middle edge side center end close".split()
_NOT_PARTICIPLES = """building ceiling clothing crossing drawing filling frosting icing lettering
opening painting railing siding string thing topping wedding wing writing""".split()
_IRREGULAR = "built cut drawn held hung laid lit made seen set shown spread stuck worn".split()
_OWNING, _ANYWHERE = ("has", "have", "wears", "with"), ("background", "ground", "surface")
_SHADES = "bright dark deep light pale".split()


def _among(words: tf.Tensor, known: Iterable[str]) -> tf.Tensor:
    return tf.strings.regex_full_match(words, f" ?({'|'.join(sorted(known))})")


def _preceding(x: tf.Tensor) -> tf.Tensor:
    return following(x[:, ::-1])[:, ::-1]


def _after(mask: tf.Tensor) -> tf.Tensor:
    """How many of the later places are true."""
    return tf.cumsum(tf.cast(mask, tf.int32), 1, exclusive=True, reverse=True)


def _is_the_point(words: tf.Tensor) -> tf.Tensor:
    """Adjectives without which a phrase says nothing: "has a black nose", "on a red surface"."""
    places, after = tf.range(words.shape[1]), following(words)
    opens = _among(words, [*word_lists.PREPOSITIONS, *_OWNING, "is", "are", r"\."])
    last = tf.reduce_max(tf.where(opens[:, None] & (places < places[:, None]), places, 0), 2)
    is_bare = _among(tf.gather(words, last, batch_dims=1), _OWNING) | _among(after, _ANYWHERE)
    return _among(words, word_lists.ADJECTIVES) & ~_among(after, word_lists.ADJECTIVES) & is_bare


def _replaced(sentences: Sentences, where: tf.Tensor, new: tf.Tensor | str) -> Sentences:
    blanks = new, new, -1
    return Sentences(*(tf.where(where, x, old) for x, old in zip(blanks, sentences, strict=True)))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Shortening:
    """Each attribute is the log-probability under which something counts as a guess.

    Attributes:
      clause: Of a caption's last phrase, such as "on a table". It is dropped.
      sentence: The mean for the words of a description's weakest later sentence. It is dropped.
      adjective: Of a colour or a size. It is dropped.
      number: Of a number from three. It becomes "several".
      noun: Of a built-in noun that has a broader one, as "macaw" has "parrot". That is said.
    """

    clause: float = -2.5
    sentence: float = -1.0
    adjective: float = -1.2
    number: float = -1.2
    noun: float = -2.0

    def __call__(
        self, sentences: Sentences, log_probs: tf.Tensor, fixed: tf.Tensor, detail: tf.Tensor
    ) -> Sentences:
        """Rows of words, [N, T], with each one's log-probability. Those that are `fixed` stay."""
        words = tf.where(fixed, " Name", sentences.words)
        clause = self._doubtful_clause(words, log_probs, fixed) & ~detail
        sentence = self._doubtful_sentence(words, log_probs, fixed) & detail
        # "a, b and c" becomes "a and b".
        lost_and = tf.reduce_any(clause & ~_preceding(clause) & (words == " and"), 1, True)
        commas = (words == ",") & ~clause & ~following(clause)
        sentences = _replaced(sentences, lost_and & commas & (_after(commas) == 0), " and")
        return _replaced(self._vaguer(sentences, words, log_probs), clause | sentence, "")

    def _doubtful_clause(
        self, words: tf.Tensor, log_probs: tf.Tensor, fixed: tf.Tensor
    ) -> tf.Tensor:
        participle = tf.strings.regex_full_match(words, r" \w\w+(ing|ed)")
        participle |= _among(words, _IRREGULAR)
        participle &= ~_among(words, [*_NOT_PARTICIPLES, *filter(str.isalpha, names.known_nouns())])
        unfinished = [
            *word_lists.UNFINISHED,
            *word_lists.TRAILING,
            *_IN_PREPOSITIONS,
            *_SHADES,
            ",",
        ]
        opens = _among(words, [*word_lists.PREPOSITIONS - {"of"}, "and", ","])
        opens |= participle & following(_among(words, word_lists.UNFINISHED - {"and"}))
        opens &= _preceding(~participle & ~_among(words, unfinished) & (words != ""))
        clause = (_after(opens) == 0) & tf.reduce_any(opens, 1, True)
        left = tf.math.count_nonzero(~clause & (words != "") & (words != ","), 1, keepdims=True)
        is_guess = tf.reduce_sum(tf.where(clause, log_probs, 0.0), 1, True) < self.clause
        doubted = clause & _is_the_point(words) & (log_probs < self.adjective)
        is_guess |= tf.reduce_any(doubted, 1, True)
        needed = tf.reduce_any((clause & fixed) | (~clause & (words == " between")), 1, True)
        return clause & is_guess & ~needed & (left >= _FEWEST_WORDS)

    def _doubtful_sentence(
        self, words: tf.Tensor, log_probs: tf.Tensor, fixed: tf.Tensor
    ) -> tf.Tensor:
        stops = tf.cast(words == ".", tf.int32)
        number = tf.cumsum(stops, 1, exclusive=True)
        same = tf.cast((number[..., None] == number[:, None]) & (words != "")[:, None], tf.float32)
        means = tf.math.divide_no_nan(tf.linalg.matvec(same, log_probs), tf.reduce_sum(same, 2))
        needed = (number == 0) | (tf.linalg.matvec(same, tf.cast(fixed, tf.float32)) > 0)
        means = tf.where(needed, 0.0, means)
        worst = tf.gather(number, tf.argmin(means, 1)[:, None], batch_dims=1)
        enough = tf.reduce_sum(stops, 1, True) > _FEWEST_SENTENCES
        return (number == worst) & (means < self.sentence) & enough

    def _vaguer(self, sentences: Sentences, words: tf.Tensor, log_probs: tf.Tensor) -> Sentences:
        """Without guessed adjectives, and with broader words for guessed numbers and nouns."""
        before, after = _preceding(words), following(words)
        modifies = tf.strings.regex_full_match(after, r" \pL.*")
        modifies &= ~_among(after, word_lists.UNFINISHED)
        opened = _among(before, word_lists.UNFINISHED - {"and", "is", "are", "very"})
        adjective = _among(words, word_lists.ADJECTIVES) & opened & modifies & ~_is_the_point(words)
        adjective &= ~tf.strings.regex_full_match(after, r" \w+ing") & (log_probs < self.adjective)
        sentences = _replaced(sentences, adjective, "")

        number = _among(words, word_lists.NUMERALS.keys() - {"two"}) & (log_probs < self.number)
        sentences = _replaced(sentences, number & (_after(words == " Name") == 0), " several")

        broader = {
            f" {n}": f" {noun.broader}" for n, noun in nouns.built_in().items() if noun.broader
        }
        places = index_in(words, list(broader))
        noun = (places >= 0) & (log_probs < self.noun)
        noun &= _among(before, ["a", "an", *word_lists.ADJECTIVES])
        noun &= tf.strings.regex_full_match(after, rf"[,.]?| ({word_lists.AFTER_A_NOUN})")
        sentences = _replaced(sentences, noun, tf.gather(["", *broader.values()], places + 1))

        article = _among(words, ["a", "an"]) & following(adjective | noun)
        then = following(sentences.words + following(sentences.words))
        at = tf.where(article)
        mended = " " + naming.articles_of(tf.strings.strip(tf.gather_nd(then, at)))
        return _replaced(sentences, article, tf.tensor_scatter_nd_update(words, at, mended))
