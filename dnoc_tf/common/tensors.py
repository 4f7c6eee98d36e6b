"""Operations on padded batches that TensorFlow lacks."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def fit(x: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
    """Cuts or pads the second axis to exactly `size`."""
    x = x[:, :size]
    missing = tf.zeros([tf.shape(x)[0], size - tf.shape(x)[1], *x.shape[2:]], x.dtype)
    return tf.ensure_shape(
        tf.concat([x, missing], 1), [None, tf.get_static_value(size), *x.shape[2:]]
    )


def any_length(tensors: Any, axes: int = 1) -> Any:
    """Shape invariants for a loop in which the first `axes` sizes of `tensors` change."""
    return tf.nest.map_structure(
        lambda t: tf.TensorShape([None] * axes + list(t.shape[axes:])), tensors
    )


def index_in(strings: tf.Tensor, known: Sequence[str]) -> tf.Tensor:
    """Each string's place in `known`, or -1. Unlike a lookup table, it needs no initialiser."""
    matches = strings[..., None] == tf.constant(known, tf.string, [len(known)])
    first = tf.concat([~tf.reduce_any(matches, -1, keepdims=True), matches], -1)
    return tf.argmax(tf.cast(first, tf.int8), -1, tf.int32) - 1


def places_in(strings: tf.Tensor, distinct: tf.Tensor) -> tf.Tensor:
    """`index_in` for a tensor of `distinct` strings. Both may be long."""
    places = tf.unique(tf.concat([distinct, tf.reshape(strings, [-1])], 0))[1][tf.size(distinct) :]
    return tf.reshape(tf.where(places < tf.size(distinct), places, -1), tf.shape(strings))


def following(x: tf.Tensor) -> tf.Tensor:
    """At each place of [B, T], the next place's value."""
    return tf.concat([x[:, 1:], tf.zeros_like(x[:, :1])], 1)


def spoken(labels: tf.Tensor) -> tf.Tensor:
    """`names.spoken` in the graph. The class holds every space that Python splits at."""
    return tf.strings.strip(tf.strings.regex_replace(labels, r"[_\pZ\t-\r\x1c-\x1f\x85]+", " "))


def label_keys(labels: tf.Tensor) -> tf.Tensor:
    """`names.label_key` in the graph."""
    return tf.strings.lower(spoken(labels), "utf-8")
