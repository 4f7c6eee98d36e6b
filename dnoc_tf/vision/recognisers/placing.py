"""Writes named things into the detections: each takes over the boxes that had a wrong label."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from dnoc_tf.common.logistic_model import Signals
from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.recognisers import regions
from dnoc_tf.vision.recognisers.names import LOWEST, is_person
from dnoc_tf.vision.recognisers.recogniser import LIKELY, Proposals, Recogniser
from dnoc_tf.vision.recognisers.regions import best

SAME_PLACE = 0.6
"""Two boxes that overlap by more hold one thing."""
_SURE_BOX = 0.8
"""The detector's least score for a box that makes a thing several."""


class Named(NamedTuple):
    """The T views whose things are named, beside a photo's D detections.

    Attributes:
      scores: [T], the probability that each thing is there.
      holds: [T, D], the probability that a detection's box is that of the thing.
      refuted: [D], the boxes that had a view of their own, which was not named.
    """

    views: Proposals
    scores: tf.Tensor
    holds: tf.Tensor
    refuted: tf.Tensor


def among(labels: tf.Tensor, wanted: Sequence[str]) -> tf.Tensor:
    return index_in(labels, wanted) >= 0


def box_signals(recogniser: Recogniser, views: Proposals, found: Detections) -> Signals:
    """What tells whether a detection's box holds a view's thing. They broadcast to [T, D]."""
    every = recogniser.margins(found.encoder_keys)
    margins = tf.transpose(tf.gather(every, views.things, axis=1))
    in_view = tf.gather(recogniser.margins(views.vectors), views.things, batch_dims=1)
    growth = tf.math.log(
        (regions.areas(found.boxes) + 1e-4) / (regions.areas(views.boxes)[:, None] + 1e-4)
    )
    return {
        "lead": margins,
        "under the view": margins - in_view[:, None],
        "under the best box": margins - best(margins, empty=LOWEST)[:, None],
        "under the best thing": margins - tf.reduce_max(every, 1),
        "inside the view": tf.transpose(regions.inside(found.boxes, views.boxes)),
        "larger than the view": tf.nn.relu(growth),
        "covers the view": regions.inside(views.boxes, found.boxes),
        "detector's score": found.scores,
        "person": tf.cast(is_person(found.labels), tf.float32),
        "size": tf.sqrt(regions.areas(found.boxes)),
    }


def placed(
    recogniser: Recogniser,
    named: Named,
    found: Detections,
    doubted: tf.Tensor,
    given: bool,
    required: Sequence[str],
) -> Detections:
    """The detections with the things. A thing that no box holds keeps the box of its view.

    Args:
      doubted: [D], the detections to drop even if no thing takes their box.
      given: Whether the detections are the caller's, each of which is a thing of its own.
      required: Labels, in lower case, whose last detection no thing may take away.
    """
    (views, scores, holds, refuted), count = named, tf.size(found.scores)
    labels = tf.gather(recogniser.labels, views.things)
    earlier = among(found.sources, Origin.RECOGNISED)
    if given:
        holds = tf.maximum(holds, tf.floor(regions.iou(views.boxes, found.boxes) + 1e-4))
    if not recogniser.particular:
        holds *= tf.cast(
            is_person(label_keys(labels))[:, None] == is_person(found.labels), tf.float32
        )
    is_new = ~tf.reduce_any(earlier & _is_alike(recogniser, named, found), 1)
    claims = tf.where((holds > LIKELY) & ~earlier & is_new[:, None], holds * scores[:, None], 0.0)

    # The candidates are each detection's box under its best thing, and then each view's own.
    owners = tf.argmax(tf.pad(claims, [[0, 1], [0, 0]]), 0, tf.int32)
    owners = tf.concat([owners, tf.range(tf.size(scores))], 0)
    boxes, taken = tf.concat([found.boxes, views.boxes], 0), best(tf.transpose(claims)) > 0
    ranks = tf.concat(
        [
            tf.where(taken, 1 + best(tf.transpose(claims)), 0.0),
            scores * tf.cast(is_new, tf.float32),
        ],
        0,
    )
    things = tf.gather(tf.pad(views.things, [[0, 1]]), owners)
    same_thing, nested = things[:, None] == things, regions.inside(boxes, boxes)
    nested = regions.iou(boxes, boxes) if given else tf.maximum(nested, tf.transpose(nested))
    # A false number is worse than a singular, so only sure boxes with one label are counted.
    sure = ((found.scores > _SURE_BOX) & ~refuted) | given
    twins = sure[:, None] & sure & ((found.labels[:, None] == found.labels) | given)
    once = ~tf.pad(twins, [[0, tf.size(scores)]] * 2) | recogniser.particular
    overlaps = tf.where(same_thing, tf.where(once, 1.0, nested), regions.iou(boxes, boxes))
    chosen = tf.image.non_max_suppression_overlaps(overlaps, ranks, tf.size(ranks), SAME_PLACE, 0.0)

    is_chosen = tf.reduce_any(tf.range(count)[:, None] == chosen, 1)
    covered = best(regions.iou(found.boxes, tf.gather(boxes, chosen))) > SAME_PLACE
    gone = taken & (is_chosen | covered | (not (given or recogniser.particular)))
    gone |= (doubted | (covered & ~is_person(found.labels))) & ~earlier & (not given)
    rows = _rows(recogniser, named, tf.gather(owners, chosen), tf.gather(boxes, chosen), found)

    # A required label keeps its last box. The thing then gives way, unless it is required too.
    left = tf.concat([label_keys(found.labels)[~gone], label_keys(rows.labels)], 0)
    lost = among(label_keys(found.labels), required) & ~tf.reduce_any(
        label_keys(found.labels)[:, None] == left, 1
    )
    dropped = tf.gather(tf.pad(lost, [[0, tf.size(scores)]]), chosen) & ~among(
        label_keys(rows.labels), required
    )
    kept = tf.concat([~dropped, ~gone | lost], 0)
    columns = found.columns()
    return Detections(**{n: tf.concat([c, columns[n]], 0)[kept] for n, c in rows.columns().items()})


def _is_alike(recogniser: Recogniser, named: Named, found: Detections) -> tf.Tensor:
    """[T, D], whether a detection may be what a view shows. Rex is not also named "corgi"."""
    signals = box_signals(recogniser, named.views, found)
    looks_so = (signals["under the best thing"] == 0) | (signals["under the view"] >= 0)
    overlaps = tf.maximum(signals["inside the view"], signals["covers the view"]) > SAME_PLACE
    return (named.holds > LIKELY) | (looks_so & overlaps)


def _rows(
    recogniser: Recogniser, named: Named, owners: tf.Tensor, boxes: tf.Tensor, found: Detections
) -> Detections:
    """Each box under the name of the view that owns it."""
    views, count = named.views.take(owners), tf.shape(owners)
    vectors, nouns = recogniser.name_vectors, recogniser.nouns
    return Detections(
        tf.gather(recogniser.labels, views.things),
        boxes,
        tf.gather(named.scores, owners),
        tf.zeros([count[0], found.detector_keys.shape[1]]),
        views.vectors,
        sources=tf.fill(count, recogniser.source),
        binding=tf.fill(count, recogniser.source in Origin.ASKED_FOR),
        name_vectors=0 * views.vectors if vectors is None else tf.gather(vectors, views.things),
        nouns=tf.fill(count, "") if nouns is None else tf.gather(nouns, views.things),
    )
