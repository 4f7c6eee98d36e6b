"""An encoder and a detector for drawn scenes. They are the smallest examples, with no weights."""

from typing import Any

import gin
import numpy as np
import tensorflow as tf
from PIL import Image

from dnoc_tf.datasets.drawn_scenes import CELL_SIZE, CELLS, COLOURS, OUTLINES, draw_shape
from dnoc_tf.formats.detections import Detections
from dnoc_tf.vision.interfaces import Detector, Encoding, ImageEncoder

_TEMPLATE = 24


def _colours(image: tf.Tensor) -> tf.Tensor:
    """Which colour each pixel of each cell has, [cells, size, size, colours]; none for white."""
    pixels = tf.image.resize(image, [CELL_SIZE, CELLS * CELL_SIZE])
    cells = tf.stack(tf.split(pixels, CELLS, axis=1))
    distances = tf.norm(cells[..., None, :] - np.array(list(COLOURS.values()), np.float32), axis=-1)
    return tf.cast(distances < 50, tf.float32)


@gin.configurable
class ColourEncoder(ImageEncoder):
    """Says which colour is in which cell."""

    def identity(self) -> dict[str, Any]:
        return {"name": "colours of drawn scenes"}

    def encode(self, image: tf.Tensor) -> Encoding:
        present = tf.minimum(1.0, 20 * tf.reduce_mean(_colours(image), [1, 2]))
        return Encoding(tf.reshape(present, [-1]), present[None])


@gin.configurable
class ShapeDetector(Detector):
    """Matches each cell's silhouette against the outlines. A key is a colour and a place."""

    def identity(self) -> dict[str, Any]:
        return {"name": "shapes of drawn scenes"}

    def class_names(self) -> list[str]:
        return list(OUTLINES)

    def detect(self, image: tf.Tensor, encoding: Encoding | None) -> Detections:
        colours = _colours(image)
        ink = tf.reduce_max(colours, -1)
        (left, right), (top, bottom) = (_extent(tf.reduce_max(ink, axis)) for axis in (1, 2))
        crops = tf.image.crop_and_resize(
            ink[..., None],
            tf.stack([top, left, bottom, right], 1),
            tf.range(CELLS),
            [_TEMPLATE] * 2,
        )
        templates = np.stack([_template(kind) for kind in OUTLINES], -1)
        shared, either = (
            tf.reduce_sum(f(crops, templates), [1, 2]) for f in (tf.minimum, tf.maximum)
        )
        cell = tf.range(float(CELLS))
        return Detections(
            labels=tf.gather(self.class_names(), tf.argmax(shared / either, 1)),
            boxes=tf.stack([(cell + left) / CELLS, top, (cell + right) / CELLS, bottom], 1),
            scores=tf.reduce_max(shared / either, 1),
            detector_keys=tf.concat([tf.reduce_max(colours, [1, 2]), tf.eye(CELLS)], 1),
        )


def _extent(inked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The first and last inked place of each row of [cells, size], as fractions."""
    places = tf.linspace(0.0, 1.0, CELL_SIZE)
    return 1 - tf.reduce_max(inked * (1 - places), 1), tf.reduce_max(inked * places, 1)


def _template(kind: str) -> np.ndarray:
    image = Image.new("L", (_TEMPLATE, _TEMPLATE))
    draw_shape(image, kind, (0, 0, _TEMPLATE, _TEMPLATE), 1)
    return np.asarray(image, np.float32)
