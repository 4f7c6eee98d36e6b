"""The one exception that stands for a user's mistake."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any


class DnocError(Exception):
    """Bad input or set-up. The message names the cause and, where there is one, the remedy."""


def check_same(stored: Mapping[str, Any], found: Mapping[str, Any], fact: str, remedy: str) -> None:
    """Refuses pretrained models other than those that something was made with, part by part."""
    for part, identity in found.items():
        if (theirs := stored.get(part)) != identity:
            raise DnocError(f"{fact} with {part} {theirs}, and here it is {identity}. {remedy}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest known name, or "" if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
