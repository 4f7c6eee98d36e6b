"""`names.name_of` as two small tables, for a graph that cannot call it.

Each is made by asking about many words, and keeps a key only if no shorter key gives its answer.
So the longest key that fits a label is the one that holds.
"""

import functools
import itertools
import os
import string

from dnoc_tf.text import names, word_lists

_PAIRS = ["".join(pair) for pair in itertools.product(string.ascii_lowercase, repeat=2)]
_ENDINGS = """person man men mouse mice louse lice goose geese foot feet tooth teeth knife wife
life alf elf olf eaf oaf arf ies ves ches shes sses xes zes oes ois""".split()
_BEGINNINGS = "hour hono honest heir one- once unin unim unid ewe x- 8 11- 18-".split()
"""These two lists only say what else to ask about: inflect has it in code and not in its lists."""
_STEM = "bdb"


def _inflects_words() -> set[str]:
    import inflect

    lists = (found for name, found in vars(inflect).items() if name[:6] in ("pl_sb_", "si_sb_"))
    words = {word for found in lists if not isinstance(found, str | int) for word in found}
    return {word for word in words if isinstance(word, str) and word.isalpha() and word.islower()}


@functools.cache
def endings() -> dict[str, tuple[str, ...]]:
    """For a noun's ending: what to cut, what the singular and the plural add, and two units.

    The second unit is that of a name with a capital letter, which is never made singular. A key
    that starts with a space is a whole word.
    """
    words = _inflects_words().union(
        word_lists.MASS_NOUNS,
        word_lists.PAIR_NOUNS,
        word_lists.SUBSTANCES,
        word_lists.PLURAL_ONLY,
        word_lists.WORN_IN_PAIRS,
        word_lists.HERD_NOUNS,
        word_lists.SINGULAR_OF,
        word_lists.SINGULAR_IN_S,
    )
    keys = {"", *string.ascii_lowercase, *_PAIRS, *_ENDINGS, *words, *word_lists.TAKE_OES}
    keys |= {names.name_of(ending).plural for ending in _ENDINGS}
    table: dict[str, tuple[str, ...]] = {}
    for key in sorted(
        keys | {f" {word}" for word in words | set(_ENDINGS)}, key=lambda k: (len(k), k)
    ):
        word = key[1:] if key.startswith(" ") else _STEM + (key or "-")
        name = names.name_of(word)
        kept = len(os.path.commonprefix([word, name.singular, name.plural]))
        units = name.unit, names.name_of(word.capitalize()).unit
        rule = word[kept:], name.singular[kept:], name.plural[kept:], *units
        shorter = next((table[key[i:]] for i in range(len(key) + 1) if key[i:] in table), None)
        if rule != shorter and key.endswith(rule[0]):
            table[key] = rule
    return table


@functools.cache
def beginnings() -> dict[str, tuple[str]]:
    """For the beginning of a name, in the case that it is written in, its article."""
    lower = {*string.ascii_lowercase, *_PAIRS, *(f"u{pair}" for pair in _PAIRS), *_BEGINNINGS}
    lower |= {key.replace("-", " ") for key in _BEGINNINGS}
    keys = {"", *lower, *map(str.capitalize, lower), *map(str.upper, _PAIRS)}
    table: dict[str, tuple[str]] = {}
    for key in sorted(keys, key=lambda key: (len(key), key)):
        article = (names.article_for(key + (_STEM.upper() if key[1:].isupper() else _STEM)),)
        if article != next(
            (table[key[:i]] for i in range(len(key), -1, -1) if key[:i] in table), 0
        ):
            table[key] = article
    return table
