"""Decodes an image file in the graph, for `serving_default`."""

import tensorflow as tf


def decode_image(encoded: tf.Tensor) -> tf.Tensor:
    """A JPEG, PNG, WebP, GIF or BMP file as uint8 RGB. EXIF rotation is not applied."""
    image = tf.cond(
        tf.io.is_jpeg(encoded),
        # The default method is faster, but its pixels are not the ones that training saw.
        lambda: tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE"),
        lambda: _decode_other(encoded),
    )
    return tf.ensure_shape(image, [None, None, 3])


def _decode_other(encoded: tf.Tensor) -> tf.Tensor:
    image = tf.io.decode_image(encoded, channels=0, expand_animations=False)
    channels = tf.shape(image)[2]
    colour = tf.cast(tf.gather(image, tf.where(channels < 3, 0, [0, 1, 2]), axis=2), tf.float32)
    opacity = tf.where(channels % 2 == 0, tf.cast(image[..., -1:], tf.float32) / 255, 1.0)
    return tf.cast(tf.round(colour * opacity + 255 * (1 - opacity)), tf.uint8)  # Over white.
