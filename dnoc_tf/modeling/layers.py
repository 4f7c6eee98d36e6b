"""Keras layers that are built at once. Their names are part of the names of stored weights."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras


@contextlib.contextmanager
def keras_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def dense(name: str, inputs: int, units: int, **options: Any) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, name=name, **options)
    layer.build((None, inputs))
    return layer


def embedding(name: str, count: int, width: int, **options: Any) -> keras.layers.Embedding:
    layer = keras.layers.Embedding(count, width, name=name, **options)
    layer.build((None,))
    return layer
