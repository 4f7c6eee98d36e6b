"""How well sentences match their photos, by an image-text encoder."""

import numpy as np
import tensorflow as tf

from dnoc_tf.vision.interfaces import ImageEncoder, ImageTextEncoder


class SentenceMatcher:
    """It runs in a graph, though not in one that is exported: its tokenizer is no TensorFlow op."""

    def __init__(self, encoder: ImageEncoder | None, precision: str) -> None:
        assert isinstance(encoder, ImageTextEncoder)
        self._encode = encoder.text_encoder(precision)
        self._scale, self._bias = encoder.scale_and_bias()

    def _logits(self, photos: np.ndarray, sentences: np.ndarray) -> np.ndarray:
        distinct = sorted(set(sentences.flat) - {b""})
        vectors = (
            self._encode([text.decode(errors="replace") for text in distinct]) if distinct else ()
        )
        known = dict(zip(distinct, vectors, strict=True)) | {b"": 0 * photos[0]}
        cosines = np.einsum(
            "bkf,bf->bk", [[known[text] for text in row] for row in sentences], photos
        )
        return np.array(cosines * self._scale + self._bias, np.float32)

    def __call__(self, photos: tf.Tensor, sentences: tf.Tensor) -> tf.Tensor:
        """The logits of photos' vectors, [B, F], and their sentences, [B, K]."""
        logits = tf.numpy_function(self._logits, [photos, sentences], tf.float32, stateful=False)
        return tf.ensure_shape(logits, sentences.shape)
