"""What words and names mean to an image-text encoder. Nothing here is learned from captions."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.modeling.caption_model import index_in
from dnoc_tf.text import names
from dnoc_tf.text.vocabulary import SPECIAL, Vocabulary
from dnoc_tf.vision.text_vectors import rounded

USUAL_PHOTOS = 768
"""How many training photos' vectors are kept, as the measure of what is ordinary."""
_SHARPNESS = 60.0
"""Of the softmax over cosines by which a box that has no known name is taken for some nouns."""
_SPREAD = 40.0
"""Brings a photo's match with a word to a standard deviation of about 1."""


class Meanings(keras.layers.Layer):
    """The text vectors of the vocabulary's words and nouns.

    All photos' vectors lie close together, and so do all texts'. What tells them apart is what
    remains once each side's mean is taken away.
    """

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__(name="meanings", trainable=False, dtype="float32", autocast=False)
        self.names = list(
            dict.fromkeys([*map(names.label_key, vocabulary.labels), *vocabulary.nouns])
        )
        words = vocabulary.words[len(SPECIAL) :]
        self.texts = list(dict.fromkeys([*self.names, *words]))
        rows = {text: row for row, text in enumerate(self.texts)}
        self._word_rows = np.array([rows[word] for word in words])
        frozen = {"initializer": "zeros", "trainable": False}
        with keras.name_scope(self.name):
            shape = len(self.texts), width
            self.table = self.add_weight(shape, dtype="int8", name="table", **frozen)
            self.lengths = self.add_weight(shape[:1], name="lengths", **frozen)
            self.mean_text = self.add_weight((width,), name="mean_text", **frozen)
            self.mean_photo = self.add_weight((width,), name="mean_photo", **frozen)
            shape = USUAL_PHOTOS, width
            self.usual_photos = self.add_weight(shape, dtype="int8", name="usual_photos", **frozen)
        self.built = True

    def fill(self, text_vectors: Callable[[Sequence[str]], np.ndarray], photos: np.ndarray) -> None:
        self.table.assign(table := text_vectors(self.texts))
        self.lengths.assign(lengths := np.linalg.norm(table.astype(np.float32), axis=1))
        self.mean_text.assign((table / lengths[:, None]).mean(0))
        self.mean_photo.assign(photos.mean(0))
        self.usual_photos.assign(rounded(photos[np.arange(USUAL_PHOTOS) % len(photos)]))

    def rows_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Each name's row, or else that of its last two words or its last word, or -1."""
        ends = (
            tf.strings.regex_replace(keys, rf"^.* ({end})$", r"\1") for end in (r"\S+ \S+", r"\S+")
        )
        whole, two, one = tf.unstack(index_in(tf.stack([keys, *ends]), self.names))
        return tf.where(whole >= 0, whole, tf.where(two >= 0, two, one))

    def _vectors(self, rows: tf.Tensor) -> tf.Tensor:
        vectors = tf.cast(tf.gather(self.table.value, rows), tf.float32)
        return tf.math.divide_no_nan(vectors, tf.gather(self.lengths.value, rows)[..., None])

    def of_names(self, rows: tf.Tensor) -> tf.Tensor:
        """Unit vectors, [..., F], for rows from `rows_of`. Zeros for -1."""
        vectors = tf.math.l2_normalize(self._vectors(tf.maximum(rows, 0)) - self.mean_text, -1)
        return tf.where(rows[..., None] >= 0, vectors, 0.0)

    def of_looks(self, looks: tf.Tensor) -> tf.Tensor:
        """The meaning of the nouns that image vectors, [N, F], look most like."""
        nouns = self._vectors(tf.range(len(self.names)))
        shares = tf.nn.softmax(tf.matmul(looks, nouns, transpose_b=True) * _SHARPNESS)
        return tf.math.l2_normalize(shares @ nouns - self.mean_text, -1)

    def centred(self, vectors: tf.Tensor) -> tf.Tensor:
        """Image vectors without their mean. Zeros, which stand for no photo, stay."""
        return tf.where(tf.reduce_any(vectors != 0, -1, True), vectors - self.mean_photo, 0.0)

    def matches(self, photos: tf.Tensor) -> tf.Tensor:
        """How much more than the usual photo `centred` ones, [B, F], match each word: [B, N_t]."""
        words = tf.cast(tf.gather(self.table.value, self._word_rows), tf.float32)
        lengths = tf.gather(self.lengths.value, self._word_rows)
        cosines = tf.math.divide_no_nan(tf.matmul(photos, words, transpose_b=True), lengths)
        cosines -= tf.reduce_mean(cosines, 1, keepdims=True)
        return tf.pad(cosines * _SPREAD, [[0, 0], [len(SPECIAL), 0]])
