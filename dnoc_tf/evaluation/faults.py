"""Checks that need no references: broken grammar, and objects that are not there."""

from collections.abc import Collection, Sequence

from dnoc_tf.datasets.held_out import BENCHMARK_FORMS
from dnoc_tf.text import names, tokens, word_lists
from dnoc_tf.text.placeholders import MentionFinder

_OPEN_ENDINGS = word_lists.ARTICLES | word_lists.PREPOSITIONS | {"and", "is"}


def grammar_faults(caption: str) -> set[str]:
    """Which of "open end", "wrong article", "repeat" and "special token" a caption has."""
    words = tokens.tokenize(caption)
    pairs = zip(words, words[1:], strict=False)
    runs = list(zip(words, words[1:], words[2:], strict=False))
    found = {
        "open end": not words or words[-1] in _OPEN_ENDINGS,
        "wrong article": any(a in ("a", "an") and names.article_for(b) != a for a, b in pairs),
        "repeat": len(set(runs)) < len(runs),
        "special token": "<" in caption,
    }
    return {fault for fault, present in found.items() if present}


def chair(
    captions: Sequence[str], present: Sequence[Collection[str]], classes: Collection[str]
) -> dict[str, float]:
    """CHAIR (Rohrbach et al. 2018), against annotated boxes only, with this package's synonyms.

    Returns:
      The percentage of "captions" that name a class which the image's boxes do not have, and the
      percentage of "mentions" that are such.
    """
    finder = MentionFinder(classes)
    spellings = {
        form: label
        for label in classes
        for word in tokens.words(label)
        for form in BENCHMARK_FORMS.get(word, ())
    }
    spellings |= {word: "person" for word in word_lists.PEOPLE if "person" in classes}
    mentions = wrong = wrong_captions = 0
    for caption, there in zip(captions, present, strict=True):
        words = tokens.words(caption)
        right = {span.start: span.label for span in finder.find(words, there)}
        said = {right.get(span.start, span.label) for span in finder.find(words, classes)}
        said |= {spellings[word] for word in words if word in spellings}
        absent = said - set(there)
        mentions = mentions + len(said)
        wrong = wrong + len(absent)
        wrong_captions = wrong_captions + bool(absent)
    return {
        "captions": 100 * wrong_captions / len(captions),
        "mentions": 100 * wrong / max(mentions, 1),
    }
