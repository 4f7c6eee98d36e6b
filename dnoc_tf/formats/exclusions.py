"""Reads the words that no caption may say, and inflects them."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import name_lists, text_files
from dnoc_tf.text import names, tokens, word_lists

_LIKE_A_FILE = re.compile(r".*\.(txt|csv|tsv|jsonl?|ya?ml|xlsx?|gz)|[.~]*/.*|.*://.*", re.I)


def read_excluded(given: Any) -> tuple[str, ...]:
    """Each word or phrase of a list, of "a,b" or of a file, in lower case and in all its forms.

    "man" brings "he" and "his" with it, and "woman" brings "she" and "her".
    """
    forms = [form for phrase in _listed(given) for form in _forms(phrase)]
    pronouns = [word for noun in forms for word in word_lists.PRONOUNS.get(noun, ())]
    return tuple(dict.fromkeys(forms + pronouns))


def _listed(given: Any) -> list[str]:
    if given is None:
        return []
    if isinstance(given, os.PathLike):
        return _in_file(os.fspath(given))
    if isinstance(given, str):
        if os.path.isfile(given) or files.is_remote(given):
            return _in_file(given)
        words = name_lists.split_names(given)
        if paths := list(filter(_LIKE_A_FILE.fullmatch, words)):
            raise DnocError(f"--exclude takes words or one file, and {paths[0]} is neither.")
        return words
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(word, str) for word in listed):
        raise DnocError(f"exclude must be words or a file, not {given!r}.")
    return sorted(listed)


def _in_file(path: str) -> list[str]:
    """One on each line or several between commas, or else a JSON list. `#` starts a comment."""
    text = text_files.read_text(path)
    if text_files.looks_like_json(text):
        listed = text_files.parse_json(text, path)
        if not (isinstance(listed, list) and all(isinstance(word, str) for word in listed)):
            raise DnocError(f"{path} must be a list of words to exclude.")
        return listed
    return name_lists.split_names(re.sub(r"(?m)(^|\s)#.*", "", text))


def _forms(phrase: str) -> Iterator[str]:
    """A phrase is inflected at both ends, as in "held hands" and "glasses of wine"."""
    key = re.sub(r"['’]s?$", "", names.label_key(text_files.tidy(phrase)))
    if not tokens.words(key):
        raise DnocError(f"--exclude takes words, and {phrase!r} has no letters.")
    parts = re.split(r"([ -])", key)
    choices = [
        _inflections(part) if place in (0, len(parts) - 1) else [part]
        for place, part in enumerate(parts)
    ]
    for form in map("".join, itertools.product(*choices)):
        yield form
        yield " ".join(tokens.words(form))  # A writer of whole words has "t-shirt" as "t shirt".


def _inflections(word: str) -> list[str]:
    """Its forms as a noun, a verb or an adjective. A word that no dictionary has is a noun."""
    import lemminflect

    if len(word) < 2:
        return [word]
    forms = [word, *names.name_of(word)[:2]]
    for kind, lemmas in lemminflect.getAllLemmas(word).items():
        for lemma in lemmas:
            forms += itertools.chain(*lemminflect.getAllInflections(lemma, kind).values())
    return list(dict.fromkeys(forms))
