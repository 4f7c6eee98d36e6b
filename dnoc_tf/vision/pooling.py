"""Pools a feature map at boxes."""

import tensorflow as tf


def coverage(feature_map: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """Each box's share in each cell of a map that covers the whole image.

    Args:
      feature_map: [h, w, C].
      boxes: [D, 4] `(left, top, right, bottom)` fractions. One without area reads a single cell.

    Returns:
      [D, h * w], with rows that sum to 1.
    """

    def along(start: tf.Tensor, end: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        cells = tf.cast(count, tf.float32)
        start = tf.clip_by_value(start * cells, 0.0, cells - 1e-2)[:, None]
        end = tf.maximum(end[:, None] * cells, start + 1e-2)
        edges = tf.range(cells)
        covered = tf.nn.relu(tf.minimum(end, edges + 1) - tf.maximum(start, edges))
        return covered / tf.reduce_sum(covered, 1, keepdims=True)

    height, width = tf.shape(feature_map)[0], tf.shape(feature_map)[1]
    rows = along(boxes[:, 1], boxes[:, 3], height)
    columns = along(boxes[:, 0], boxes[:, 2], width)
    return tf.reshape(rows[:, :, None] * columns[:, None, :], [-1, height * width])


def pool_boxes(feature_map: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """[D, C]: the map's average under each box, by `coverage`."""
    cells = tf.reshape(feature_map, [-1, feature_map.shape[-1]])
    return tf.matmul(coverage(feature_map, boxes), cells)
