"""How a label is said: its singular, its plural and its article."""

import functools
from typing import Any, NamedTuple

from dnoc_tf.text import tokens, word_lists

UNITS = ("", "piece", "pair", "some")
NO_ARTICLE = "none"


class Name(NamedTuple):
    """An object's name.

    Attributes:
      article: "a" or "an", as before `singular`; `NO_ARTICLE` for a proper noun.
      unit: One of `UNITS`. "" for a noun that is counted; "piece" or "pair" for one counted in
        those, like luggage and scissors; "some" for one that is never counted, like smoke.
    """

    singular: str
    plural: str
    article: str
    unit: str = ""


@functools.cache
def _inflect() -> Any:
    import inflect  # Takes seconds, so only on first need.

    return inflect.engine()


def spoken(label: str) -> str:
    """`robot_vacuum` as "robot vacuum". Case is kept."""
    return " ".join(label.replace("_", " ").split())


def label_key(label: str) -> str:
    """What two spellings of one label have in common."""
    return spoken(label).lower()


def article_for(word: str) -> str:
    if word[:1].isdigit():  # As it is read out: an 8, an 18, a 180.
        digits = word[: len(word) - len(word.lstrip("0123456789"))]
        return "an" if digits[:1] == "8" or digits in ("11", "18") else "a"
    return "an" if word and _inflect().a(word).startswith("an ") else "a"


@functools.cache
def name_of(label: str, plural: str | None = None, as_typed: bool = False) -> Name:
    """The name for a label or a spoken name. A given `plural` makes it a noun that is counted.

    A label that looks like a plural is made singular, unless it is `as_typed` or has a capital
    letter: "Canis latrans" and "AirPods" are whole names.
    """
    singular = spoken(label) or label
    article = article_for(singular)
    if plural:
        return Name(singular, plural, article)
    lead, of, rest = singular.partition(" of ")
    start, space, head = lead.rpartition(" ")
    for unit, nouns in (
        ("piece", word_lists.MASS_NOUNS),
        ("pair", word_lists.PAIR_NOUNS),
        ("some", word_lists.SUBSTANCES),
    ):
        if head.lower() in nouns:
            return Name(singular, singular, article, unit)

    def with_head(word: str) -> str:
        # Inflect treats capitalised words as proper names, so it sees lower case.
        kept = next(
            (i for i, (a, b) in enumerate(zip(head.lower(), word, strict=False)) if a != b),
            len(word),
        )
        return f"{start}{space}{head[:kept]}{word[min(kept, len(head)) :]}{of}{rest}"

    lower = head.lower()
    many = _inflect().plural_noun(lower) if lower[-1:].isalpha() and len(lower) > 1 else f"{lower}s"
    if lower.endswith("s") and many == f"{lower}s":  # The label is a plural already.
        one = with_head(_inflect().singular_noun(lower) or lower)
        return Name(
            singular if as_typed or singular != singular.lower() else one, singular, article
        )
    if many == f"{lower}es" and lower.endswith("o") and not lower.endswith(word_lists.TAKE_OES):
        many = f"{lower}s"
    return Name(singular, singular if lower in word_lists.HERD_NOUNS else with_head(many), article)


def proper(label: str) -> Name:
    """The name of one particular thing: as typed, with no article and no plural."""
    return Name(label, label, NO_ARTICLE)


@functools.cache
def written_forms(label: str) -> dict[str, tuple[Name, bool]]:
    """Each way that a caption may write a label, with its name and whether it is the plural."""
    forms: dict[str, tuple[Name, bool]] = {}
    key = label_key(label)
    for name in map(name_of, (key, *word_lists.SYNONYMS.get(key, ()))):
        forms.setdefault(" ".join(tokens.words(name.singular)), (name, name.unit == "pair"))
        forms.setdefault(" ".join(tokens.words(name.plural)), (name, True))
    forms.pop("", None)
    return forms
