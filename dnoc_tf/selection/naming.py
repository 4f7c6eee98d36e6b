"""`text.names` in the graph, so that an export can say any label without Python.

No rule of English is written here: the tables come from `text.name_tables`, which asks inflect.
"""

import re
from collections.abc import Mapping, Sequence

import tensorflow as tf

from dnoc_tf.common.tensors import index_in, label_keys, spoken
from dnoc_tf.text import name_tables, names
from dnoc_tf.text.vocabulary import Vocabulary

SINGULAR, PLURAL, ARTICLE, UNIT = range(4)
_replace = tf.strings.regex_replace


def _look_up(keys: tf.Tensor, table: Mapping[str, Sequence[str]]) -> tf.Tensor:
    """Each key's row; empty strings where the table has none."""
    rows = [list(row) for row in table.values()]
    return tf.gather([[""] * (len(rows[0]) if rows else 4), *rows], index_in(keys, list(table)) + 1)


def trained_names(labels: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Each label's `Name`, [..., 4], as in training, or empty strings."""
    table = {names.label_key(label): name for label, name in vocabulary.labels.items()}
    return _look_up(label_keys(labels), table)


def is_foreign(labels: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Which labels the detector of training does not have. Held-out ones are not among them."""
    return index_in(label_keys(labels), list(map(names.label_key, vocabulary.labels))) < 0


def names_of(
    labels: tf.Tensor, vocabulary: Vocabulary, given: tf.Tensor | None = None
) -> tf.Tensor:
    """Each label's `Name`: the `given` one, or else that of training, or else by the tables.

    Without `given`, the labels are taken for nouns, and a plural is made singular.
    """
    name = trained_names(labels, vocabulary)
    if given is not None:
        name = tf.where(given[..., :1] != "", given, name)
    places = tf.where((name[..., SINGULAR] == "") & (labels != ""))
    found = _by_tables(tf.gather_nd(labels, places), as_typed=given is not None)
    return tf.tensor_scatter_nd_update(name, places, found)


def _longest(texts: tf.Tensor, table: Mapping[str, Sequence[str]], pattern: str) -> tf.Tensor:
    """The row of the longest key that stands where `pattern` has its "{}"."""
    keys = "|".join(re.escape(key).replace("\\ ", " ") for key in sorted(table, key=len)[::-1])
    return _look_up(_replace(texts, pattern.format(keys), r"\1", False), table)


def articles_of(texts: tf.Tensor) -> tf.Tensor:
    """For each of [N] texts, "a" or "an"."""
    return _longest(texts + " ", name_tables.beginnings(), "^({}).*")[:, 0]


def _by_tables(labels: tf.Tensor, as_typed: bool) -> tf.Tensor:
    text = spoken(labels)
    lead, rest = _replace(text, r" of .*", ""), _replace(text, r"^.*?( of |$)", r"\1", False)
    rule = _longest(" " + label_keys(lead), name_tables.endings(), "^.*?({})$")
    cut, one, many, unit, unit_if_whole = tf.unstack(rule, 5, axis=-1)
    kept = tf.strings.length(lead) - tf.strings.length(cut)
    stem = tf.strings.substr(lead, tf.zeros_like(kept), kept)
    article = articles_of(text)
    whole = text != label_keys(text)  # A name with capitals is not made singular.
    if as_typed:  # Nor is "grapes", which is then "some grapes".
        is_plural = ~whole & (cut != one)
        is_known = index_in(_replace(stem + one, ".* ", ""), sorted(names.known_nouns())) >= 0
        some = is_plural & is_known & (unit_if_whole == "")
        whole, unit_if_whole = whole | is_plural, tf.where(some, "some", unit_if_whole)
    singular, unit = tf.where(whole, text, stem + one + rest), tf.where(whole, unit_if_whole, unit)
    return tf.stack([singular, stem + many + rest, article, unit], -1)
