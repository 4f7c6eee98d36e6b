"""Detections as slots: one for each box, as in the paper, or one for each class."""

import tensorflow as tf

from dnoc_tf.common.tensors import fit, label_keys
from dnoc_tf.formats.detections import Detections
from dnoc_tf.selection.naming import ARTICLE
from dnoc_tf.text.names import NO_ARTICLE

GEOMETRY_WIDTH = 25


def top_boxes(found: Detections, count: int) -> Detections:
    """The first `count` rows. A count of 0 leaves one empty slot."""
    top = found.map(lambda column: fit(column[:, :count], max(count, 1)))
    return top.replace(counts=tf.cast(top.labels != "", tf.int32))


def group_by_label(
    found: Detections, size: int, min_share: float, foreign: tf.Tensor
) -> tuple[Detections, tf.Tensor]:
    """Groups a batch's detections into `size` slots, most prominent first.

    Scores are taken relative to the image's best, since detectors are calibrated differently.
    Detections below `min_share` on that scale are ignored, unless they must be mentioned. Where
    labels are `foreign`, [B, D], nothing more is known of their scores, so all the others count.

    Returns:
      The most prominent detection of each class, with its class's `counts` and `mention`; and
      [B, S, GEOMETRY_WIDTH], each slot's confidence, count, size and position.
    """
    found = found.map(lambda column: _at_least(column, size))
    boxes = found.boxes
    mention = tf.zeros_like(found.scores, tf.bool) if found.mention is None else found.mention
    keys = label_keys(found.labels)
    real = keys != ""
    if found.names is not None:  # A cat called Mouse is not one of the mice.
        keys = tf.where(found.names[..., ARTICLE] == NO_ARTICLE, "\t" + found.labels, keys)
    scores = tf.where(real, found.scores, 0.0)
    scores = tf.math.divide_no_nan(scores, tf.reduce_max(scores, 1, keepdims=True))
    real &= (scores >= min_share) | mention
    same = (keys[:, :, None] == keys[:, None, :]) & real[:, None, :]

    def over_class(values: tf.Tensor, members: tf.Tensor) -> tf.Tensor:
        return tf.where(members, values[:, None, :], 0.0)

    # An object counts if it is nearly as sure as the best of its class, or sure in itself.
    best = tf.reduce_max(over_class(scores, same), 2)
    counted = real & ((scores >= tf.minimum(0.8, 0.85 * best)) | _at_least(foreign, size))
    sides = tf.nn.relu(boxes[..., 2:] - boxes[..., :2])
    areas = sides[..., 0] * sides[..., 1]
    prominence = tf.where(counted, 1 + scores**4 * areas**0.25, 0.0)
    lead = tf.argmax(over_class(prominence, same), 2, tf.int32)
    is_lead = counted & (lead == tf.range(tf.shape(keys)[1]))
    required = tf.reduce_any(same & mention[:, None, :], 2)
    rank = tf.where(is_lead, prominence + 2 * tf.cast(required, tf.float32), 0.0)
    rank, leads = tf.math.top_k(rank, size)

    def take(field: tf.Tensor) -> tf.Tensor:
        return tf.gather(field, leads, batch_dims=1)

    filled = rank > 0
    members = take(same) & counted[:, None, :] & filled[:, :, None]
    count = tf.reduce_sum(tf.cast(members, tf.float32), 2)
    side, area, score = take(sides), take(areas), take(best)
    total = tf.minimum(tf.reduce_sum(over_class(areas, members), 2), 1.0)
    near = [1 - tf.reduce_max(over_class(1 - boxes[..., i], members), 2) for i in (0, 1)]
    far = [tf.reduce_max(over_class(boxes[..., i], members), 2) for i in (2, 3)]
    centre = take(boxes[..., :2] + boxes[..., 2:]) - 1
    scalars = [
        *(2 * value - 1 for value in (score, *near, *far)),
        -tf.math.log(1.001 - score) / 3.5 - 1,
        tf.math.log(tf.maximum(count, 1.0)),
        3 * tf.sqrt(area) - 1,
        3 * tf.sqrt(total) - 1,
        tf.math.log(area + 1e-4) / 2 + 1.5,
        tf.math.log((side[..., 0] + 0.01) / (side[..., 1] + 0.01)),
        2 * tf.sqrt(tf.math.divide_no_nan(total, tf.reduce_max(total, 1, True))) - 1,
        2 * tf.sqrt(tf.math.divide_no_nan(area, tf.reduce_sum(over_class(areas, members), 2))) - 1,
        2 * tf.norm(centre, axis=-1) - 1,
    ]
    counts = tf.cast(count, tf.int32)
    few = tf.one_hot(tf.minimum(counts, 5) - 1, 5)
    geometry = tf.concat(
        [tf.stack(scalars, -1), few, 2 * centre, 3 * side - 1, 2 * tf.abs(centre)], -1
    )
    labels = tf.where(filled, take(found.labels), "")
    slots = found.map(take).replace(labels=labels, counts=counts, mention=take(required) & filled)
    return slots, tf.where(filled[..., None], geometry, 0.0)


def _at_least(x: tf.Tensor, size: int) -> tf.Tensor:
    """Pads the second axis so that `size` slots can be chosen from it."""
    return tf.concat([x, fit(x[:, :0], size)[:, : tf.maximum(0, size - tf.shape(x)[1])]], 1)
