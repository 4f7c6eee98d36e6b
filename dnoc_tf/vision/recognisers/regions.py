"""Parts of a photo: the geometry of boxes, and their vectors. A box is as in `Detections`."""

import dataclasses
import functools
import itertools

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections
from dnoc_tf.vision.vision import VisionGraphs

_SIDE = 0.44
_CORNERS = itertools.product(np.linspace(0, 1 - _SIDE, 6), repeat=2)
HALVES = np.array([(0, 0, 0.5, 1), (0.5, 0, 1, 1), (0, 0, 1, 0.5), (0, 0.5, 1, 1)], np.float32)
WINDOWS = np.array([*((x, y, x + _SIDE, y + _SIDE) for x, y in _CORNERS), *HALVES], np.float32)
"""Where else than in the detector's boxes a thing is looked for."""
_PANORAMA, _MOST_TILES = 2.5, 12
"""A photo this many times as long as it is wide is also read in square tiles."""
_MARGIN = 0.08
SAME_PLACE = 0.6
"""Two boxes that overlap by more hold one thing."""


def areas(boxes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_prod(tf.nn.relu(boxes[..., 2:] - boxes[..., :2]), -1)


def _common(boxes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    near = tf.maximum(boxes[:, None, :2], others[:, :2])
    return areas(tf.concat([near, tf.minimum(boxes[:, None, 2:], others[:, 2:])], -1))


def inside(boxes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """[B, O], the share of each of the `boxes` that lies in each of the `others`."""
    return tf.math.divide_no_nan(_common(boxes, others), areas(boxes)[:, None])


def iou(boxes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """[B, O], intersection over union."""
    common = _common(boxes, others)
    return tf.math.divide_no_nan(common, areas(boxes)[:, None] + areas(others) - common)


def best(values: tf.Tensor, among: tf.Tensor | bool = True, empty: float = 0.0) -> tf.Tensor:
    """The largest along the last axis, of those `among` them. It is at least `empty`."""
    return tf.maximum(tf.reduce_max(tf.where(among, values, empty), -1), empty)


def crop(pixels: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    """With a margin, and at least one pixel."""
    size = tf.cast(tf.gather(tf.shape(pixels), [1, 0]), tf.float32)
    margin = (box[2:] - box[:2]) * _MARGIN
    near = tf.cast(tf.minimum(tf.nn.relu(box[:2] - margin) * size, size - 1), tf.int32)
    far = tf.maximum(tf.cast(tf.math.ceil((box[2:] + margin) * size), tf.int32), near + 1)
    return pixels[near[1] : far[1], near[0] : far[0]]


@dataclasses.dataclass
class Regions:
    """One photo, as recognisers read it.

    Attributes:
      feature: [F], the whole photo's vector.
      cells: The encoder's feature map.
      given: Whether the caller gave the detections.
    """

    graphs: VisionGraphs
    pixels: tf.Tensor
    feature: tf.Tensor
    cells: tf.Tensor
    given: bool

    @functools.cached_property
    def windows(self) -> tf.Tensor:
        """The vectors of `WINDOWS`, from the feature map. That is nearly free, but vague."""
        return self.graphs.pool(self.cells, WINDOWS)

    def encoded(self, boxes: tf.Tensor) -> tf.Tensor:
        """[B, F], with each box cut out and encoded on its own."""

        def add(place: tf.Tensor, done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scene = self.graphs.tensors(crop(self.pixels, boxes[place]), Detections.of([]))[0]
            return place + 1, tf.concat([done, scene.feature[None]], 0)

        shapes = tf.TensorShape([]), tf.TensorShape([None, width := self.feature.shape[0]])
        start, count = (0, tf.zeros([0, width])), tf.shape(boxes)[0]
        return tf.while_loop(lambda place, _: place < count, add, start, shapes)[1]

    @functools.cached_property
    def overview(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The boxes and the vectors of the whole photo, and then of a panorama's tiles."""
        height, width = tf.unstack(tf.cast(tf.shape(self.pixels)[:2], tf.float32))
        ratio = tf.maximum(width / height, height / width)
        count = tf.minimum(tf.math.ceil(ratio) + 1, _MOST_TILES)
        side = 1 / tf.minimum(ratio, count)
        starts = tf.range(tf.where(ratio < _PANORAMA, 0.0, count)) * (1 - side) / (count - 1)
        tiles = tf.stack([starts, 0 * starts, starts + side, 0 * starts + 1], 1)
        tiles = tf.where(width > height, tiles, tf.gather(tiles, [1, 0, 3, 2], axis=1))
        vectors = tf.concat([self.feature[None], self.encoded(tiles)], 0)
        return tf.concat([[WHOLE_PHOTO], tiles], 0), vectors
