"""Reads the words that no caption may say."""

from typing import Any

from dnoc_tf.formats.things import read_objects
from dnoc_tf.text import names


def read_excluded(given: Any) -> tuple[str, ...]:
    """Each word or phrase of a list, of "a,b" or of a file, in lower case and in all its forms."""
    listed = read_objects(given) or {} if given else {}
    keys = map(names.label_key, listed)
    return tuple(dict.fromkeys(form for key in keys for form in (key, *names.name_of(key)[:2])))
