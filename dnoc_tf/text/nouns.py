"""The built-in nouns and the words for settings. tools/bundle/make_nouns.py draws both lists."""

import csv
import functools
from typing import NamedTuple

from dnoc_tf.common import files


class Noun(NamedTuple):
    """What is known of a built-in noun.

    Attributes:
      source: The list that it comes from.
      broader: The noun to say when this one is a guess, such as "parrot" for "macaw"; or "".
      unit: As `Name.unit`.
    """

    source: str
    broader: str = ""
    unit: str = ""


def _lines(name: str) -> list[str]:
    return files.read_bytes(files.bundled(name)).decode().splitlines()


@functools.cache
def built_in() -> dict[str, Noun]:
    return {row.pop("name"): Noun(**row) for row in csv.DictReader(_lines("nouns.csv"))}


@functools.cache
def setting_words() -> frozenset[str]:
    """Common words that name no animal, person, food or movable object."""
    return frozenset(_lines("setting_words.txt"))
