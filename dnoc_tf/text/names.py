"""How a label is said: its singular, its plural and its article."""

import functools
from typing import Any, NamedTuple

from dnoc_tf.text import nouns, tokens, word_lists

UNITS = ("", "piece", "pair", "some")
NO_ARTICLE = "none"
UNSET = "", "", "", ""
"""In place of a `Name`, leaves it to the writer how a label is said."""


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
    letter. It then gets a unit, as in "some geese" and "a pair of Chelsea boots". There only a
    known noun's plural counts as one: "canis latrans" and "AirPods" are whole names.
    """
    singular = spoken(label) or label
    article = article_for(singular)
    if plural:
        return Name(singular, plural, article)
    lead, of, rest = singular.partition(" of ")
    start, space, head = lead.rpartition(" ")
    for unit, heads in (
        ("piece", word_lists.MASS_NOUNS),
        ("pair", word_lists.PAIR_NOUNS),
        ("some", word_lists.SUBSTANCES),
        ("some", word_lists.PLURAL_ONLY),
    ):
        if head.lower() in heads:
            return Name(singular, singular, article, unit)
    if (noun := nouns.built_in().get(singular)) and noun.unit:
        return Name(singular, singular, article, noun.unit)

    def with_head(word: str) -> str:
        # Inflect treats capitalised words as proper names, so it sees lower case.
        kept = next(
            (i for i, (a, b) in enumerate(zip(head.lower(), word, strict=False)) if a != b),
            len(word),
        )
        return f"{start}{space}{head[:kept]}{word[min(kept, len(head)) :]}{of}{rest}"

    lower, capitals = head.lower(), singular != singular.lower()
    one = _singular_of(lower)
    if one and not set(one) & set("aeiouy") and one not in known_nouns():
        return Name(singular, singular, article)  # Letters, as in "gps", and not a plural.
    if one is None:
        return Name(singular, with_head(_plural_of(lower)), article)
    if not (as_typed or capitals):
        return Name(with_head(one), singular, article)
    if lower in word_lists.WORN_IN_PAIRS:
        return Name(singular, singular, article, "pair")
    is_plural = lower in word_lists.SINGULAR_OF or one in known_nouns()
    is_plural = is_plural or (not capitals and _in_dictionary(lower))
    return Name(singular, singular, article, "some" if is_plural else "")


def _plural_of(word: str) -> str:
    if word in word_lists.HERD_NOUNS:
        return word
    if word in word_lists.SINGULAR_IN_S:
        return f"{word}es"
    many = _inflect().plural_noun(word) if word[-1:].isalpha() and len(word) > 1 else f"{word}s"
    if many == f"{word}es" and word.endswith("o") and not word.endswith(word_lists.TAKE_OES):
        return f"{word}s"
    return str(many)


def _singular_of(word: str) -> str | None:
    """None unless the word is a plural. Inflect adds a bare "s" to one that ends in "s"."""
    if word.endswith("s") and word not in word_lists.SINGULAR_OF and _plural_of(word) == f"{word}s":
        return str(_inflect().singular_noun(word) or word)
    return word_lists.SINGULAR_OF.get(word)


@functools.cache
def known_nouns() -> frozenset[str]:
    listed = (*nouns.built_in(), *word_lists.SYNONYMS, *word_lists.ANIMAL_LABELS)
    return frozenset(noun.rpartition(" ")[2] for noun in listed)


def _in_dictionary(noun: str) -> bool:
    import lemminflect

    return bool(lemminflect.getAllLemmas(noun, "NOUN"))


def is_coined(name: str) -> bool:
    """Whether a name is someone's own: "Rex" and "sks dog", but not "Red Fox" or "okapi"."""
    import lemminflect

    first, *rest = label_key(name).split()
    if first in known_nouns() or lemminflect.getAllLemmas(first) or not first.isalpha():
        return False
    return name != name.lower() or bool(rest) and rest[-1] in known_nouns()


def is_product(name: str) -> bool:
    """Whether a name is a make, as "Puma Future Rider" is, and not "Red Fox" or "Billy"."""
    first, *rest = spoken(name).split()
    return bool(rest) and rest[-1][0].isupper() and rest[-1].lower() not in known_nouns()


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
