"""What words and names mean to an image-text encoder.

No gradient reaches these weights. Only `calibrate` reads captions, once, when a run begins.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common.tensors import index_in
from dnoc_tf.text import names
from dnoc_tf.text.vocabulary import SPECIAL, Vocabulary

_SHARPNESS = 60.0
"""Of the softmax over cosines by which a box that has no known name is taken for some nouns."""
_PRIOR_MATCH, _PRIOR_PHOTOS = 1.5, 4
"""What is assumed of a word's match where it is true, and how many photos that is worth."""
_SUREST = 4.0
_SPREAD = 53.0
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
        shape = len(self.texts), width
        self.table = self.add_weight(shape, dtype="int8", name="table", **frozen)
        self.lengths = self.add_weight(shape[:1], name="lengths", **frozen)
        self.mean_text = self.add_weight((width,), name="mean_text", **frozen)
        self.mean_photo = self.add_weight((width,), name="mean_photo", **frozen)
        self.when_true = self.add_weight((len(vocabulary),), name="when_true", **frozen)
        self.built = True

    def fill(self, text_vectors: Callable[[Sequence[str]], np.ndarray], photos: np.ndarray) -> None:
        self.table.assign(table := text_vectors(self.texts))
        self.lengths.assign(lengths := np.linalg.norm(table.astype(np.float32), axis=1))
        self.mean_text.assign((table / lengths[:, None]).mean(0))
        self.mean_photo.assign(photos.mean(0))

    def calibrate(self, matches: np.ndarray, said: np.ndarray) -> None:
        """Learns how well each word matches a photo of which it is true: "lake" well, "a" not.

        Args:
          matches: [N, N_t], from `matches`.
          said: [N, N_t], whether a caption of the photo has the word.
        """
        total = (matches * said).sum(0) + _PRIOR_PHOTOS * _PRIOR_MATCH
        self.when_true.assign(np.maximum(total / (said.sum(0) + _PRIOR_PHOTOS), 0))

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

    def of_names(self, rows: tf.Tensor, own: tf.Tensor | tuple[()] = ()) -> tf.Tensor:
        """Unit vectors, [..., F], for rows from `rows_of`. Zeros for -1.

        A name's `own` text vector, where that is not zeros, takes the place of its row.
        """
        vectors = tf.where(rows[..., None] >= 0, self._vectors(tf.maximum(rows, 0)), 0.0)
        if tf.is_tensor(own):
            vectors = tf.where(tf.reduce_any(own != 0, -1, True), own, vectors)
        centred = tf.math.l2_normalize(vectors - self.mean_text, -1)
        return tf.where(tf.reduce_any(vectors != 0, -1, True), centred, 0.0)

    def of_regions(self, regions: tf.Tensor) -> tf.Tensor:
        """The meaning of the nouns that image vectors, [N, F], look most like."""
        nouns = self._vectors(tf.range(len(self.names)))
        shares = tf.nn.softmax(tf.matmul(regions, nouns, transpose_b=True) * _SHARPNESS)
        return tf.math.l2_normalize(shares @ nouns - self.mean_text, -1)

    def centred(self, vectors: tf.Tensor) -> tf.Tensor:
        """Image vectors without their mean. Zeros, which stand for no photo, stay."""
        return tf.where(tf.reduce_any(vectors != 0, -1, True), vectors - self.mean_photo, 0.0)

    def matches(self, photos: tf.Tensor, meant: tf.Tensor) -> tf.Tensor:
        """[B, N_t]: how much more than the usual photo `centred` ones, [B, F], match each word.

        What is `meant` by the slots, [B, S, F], is first taken away: the memory names those things,
        so words that only say them again should gain nothing.
        """
        for meaning in tf.unstack(meant, axis=1):
            photos -= tf.nn.relu(tf.reduce_sum(photos * meaning, 1, True)) * meaning
        products = tf.matmul(photos, tf.cast(self.table.value, tf.float32), transpose_b=True)
        cosines = tf.gather(tf.math.divide_no_nan(products, self.lengths), self._word_rows, axis=1)
        cosines -= tf.reduce_mean(cosines, 1, keepdims=True)
        return tf.pad(cosines * _SPREAD, [[0, 0], [len(SPECIAL), 0]])

    def evidence(self, matches: tf.Tensor) -> tf.Tensor:
        """Each word's log-likelihood ratio of being true, if its matches are normal both ways."""
        ratios = self.when_true * (matches - self.when_true / 2)
        return tf.where(matches != 0, tf.clip_by_value(ratios, -_SUREST, _SUREST), 0.0)
