"""The built-in nouns and the words for settings. tools/bundle/make_nouns.py draws both lists."""

import csv
import functools
import importlib.resources
from typing import NamedTuple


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
    return (
        importlib.resources.files("dnoc_tf")
        .joinpath(f"bundled/{name}")
        .read_text("utf-8")
        .splitlines()
    )


@functools.cache
def built_in() -> dict[str, Noun]:
    return {row.pop("name"): Noun(**row) for row in csv.DictReader(_lines("nouns.csv"))}


@functools.cache
def setting_words() -> frozenset[str]:
    """Common words that name no animal, person, food or movable object."""
    return frozenset(_lines("setting_words.txt"))
