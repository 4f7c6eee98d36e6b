"""Text in an image is an object whose label stands in double quotes, such as `"NO ENTRY"`."""

import re
from typing import Any

QUOTATION = '"[^"]+"'
FIRST_WORDS = r'^"((?:[^ ]+ ){3}[^ ]+) .*"$', r'"\1"'
"""A pattern and its replacement. The writer reads only so much of a quotation."""
MOST_LINES = 4
"""How many lines of an image the memory holds."""
_TOP_BONUS, _TOP_SHARE = 1.0, 0.1


def is_quotation(label: str) -> bool:
    return bool(re.fullmatch(QUOTATION, label))


def prominence(top: Any, bottom: Any) -> Any:
    """Ranks lines as headings: large letters, near the top. It takes numbers, arrays or tensors."""
    return (bottom - top) * (1 + _TOP_BONUS / (1 + top / _TOP_SHARE))
