"""Recognition: propose boxes, embed each, score them, and suppress overlaps."""

from collections.abc import Collection, Mapping, Sequence

import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel, Signals, shipped
from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.recognisers.names import Usual, is_person
from dnoc_tf.vision.recognisers.recogniser import LIKELY, Recogniser, Views
from dnoc_tf.vision.recognisers.regions import SAME_PLACE, Regions, areas, best, inside, iou
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import VisionGraphs

BOX_SCORER, LABEL_SCORER = "box", "detector's label"
_CONTRADICTED = 0.7
"""A label is dropped if its chance is this far under the detector's own score."""
_SURE_BOX = 0.8
"""The detector's least score for a box that makes a thing several."""
_CONFUSED = 4.0
"""Two names whose logits are closer than this in each other's views are of one thing."""


def _outdone(recogniser: Recogniser, views: Views, scores: tf.Tensor) -> tf.Tensor:
    """One thing gets one name, the surer."""
    margins = tf.gather(recogniser.margins(views.vectors), views.things, axis=1)
    gaps, nested = tf.linalg.diag_part(margins)[:, None] - margins, inside(views.boxes, views.boxes)
    rivals = (gaps + tf.transpose(gaps) < 2 * _CONFUSED) & (views.things[:, None] != views.things)
    rivals &= tf.maximum(nested, tf.transpose(nested)) > SAME_PLACE
    return tf.reduce_any(rivals & (scores > scores[:, None]), 1)


def _margins_in_boxes(recogniser: Recogniser, views: Views, found: Detections) -> tf.Tensor:
    return tf.transpose(tf.gather(recogniser.margins(found.encoder_keys), views.things, axis=1))


def box_signals(recogniser: Recogniser, views: Views, found: Detections) -> Signals:
    """What tells whether a detection's box holds a view's thing. They broadcast to [V, D]."""
    own = tf.gather(recogniser.margins(views.vectors), views.things, batch_dims=1)
    margins = _margins_in_boxes(recogniser, views, found)
    return {
        "under the view": margins - own[:, None],
        "under the best box": margins - tf.reduce_max(margins, 1, keepdims=True),
        "inside the view": tf.transpose(inside(found.boxes, views.boxes)),
        "covers the view": inside(views.boxes, found.boxes),
        "detector's score": found.scores,
    }


def _of_its_kind(by: Recogniser, views: Views, found: Detections, signals: Signals) -> tf.Tensor:
    """[V, D]. A view of Rex may be only his face, and the sure box of a dog around it is he."""
    kinds = tf.gather(by.labels if by.nouns is None else by.nouns, views.things)[:, None]
    nested = tf.maximum(signals["inside the view"], signals["covers the view"]) > SAME_PLACE
    is_kind = (kinds == label_keys(found.labels)) | (kinds == found.nouns)
    return is_kind & nested & (found.scores > _SURE_BOX)


class Recognition:
    """Runs recognisers in turn. An earlier one's thing is not named again by a later one.

    Args:
      min_score: A thing with a lower score is not named, and so replaces nothing.
      scorers: By default those that ship.
    """

    def __init__(
        self,
        graphs: VisionGraphs,
        recognisers: Sequence[Recogniser],
        usual: Usual,
        min_score: float = 0.0,
        scorers: Mapping[str, LogisticModel] | None = None,
    ) -> None:
        self._graphs, self._recognisers, self._usual = graphs, recognisers, usual
        self._min_score, self._scorers = min_score, scorers or shipped()

    def __call__(
        self,
        image: tf.Tensor,
        scene: Scene,
        cells: tf.Tensor,
        given: bool,
        required: Collection[str] = (),
    ) -> Scene:
        """A photo's scene of tensors, with the recognised things and with each row's common noun.

        Args:
          cells: The encoder's feature map.
          given: Whether the caller gave the scene's detections.
          required: Labels, in lower case, whose last detection no thing may take away.
        """
        found, photo = scene.detections, Regions(self._graphs, image, scene.feature, cells, given)
        keys, wanted = found.encoder_keys, list(required)
        # A box's vector is vague, so a large one borrows from the photo's.
        nouns = self._usual.kinds(keys + areas(found.boxes)[:, None] * scene.feature)
        found = found.replace(name_vectors=tf.zeros_like(keys), nouns=nouns)
        for recogniser in self._recognisers:
            if recogniser.source in Origin.ASKED_FOR or not given:
                views = recogniser.views(photo, found)
                scores = self._scorers[recogniser.scorer](views.signals)
                is_named = scores > max(recogniser.least, self._min_score)
                places = tf.where(is_named & ~_outdone(recogniser, views, scores))[:, 0]
                named = views.take(places), tf.gather(scores, places)
                found = self._placed(recogniser, *named, found, given, wanted)
        chances = self._scorers[LABEL_SCORER](self._usual.label_signals(scene.feature, found))
        wrong = (found.scores - chances > _CONTRADICTED) & (found.sources == Origin.DETECTOR)
        wrong &= (index_in(label_keys(found.labels), wanted) < 0) & (not given)
        found = found.map(lambda column: column[~wrong])
        order = tf.argsort(found.scores, direction="DESCENDING", stable=True)
        return scene.with_detections(found.map(lambda column: tf.gather(column, order)))

    def _placed(
        self,
        recogniser: Recogniser,
        views: Views,
        scores: tf.Tensor,
        found: Detections,
        given: bool,
        required: Sequence[str],
    ) -> Detections:
        """The detections with these views. Each takes the boxes that hold it, or keeps its own."""
        labels, keys = (
            label_keys(tf.gather(recogniser.labels, views.things)),
            label_keys(found.labels),
        )
        signals = box_signals(recogniser, views, found)
        shared = iou(views.boxes, found.boxes)
        holds = tf.where(shared > 0.99, 1.0, self._scorers[BOX_SCORER](signals))
        if recogniser.particular:
            holds = tf.where(_of_its_kind(recogniser, views, found, signals), 1 + shared, holds)
        alike = signals["inside the view"] > SAME_PLACE
        alike &= (_margins_in_boxes(recogniser, views, found) > 0) & (not recogniser.particular)
        fit = (is_person(labels)[:, None] == is_person(keys)) | recogniser.particular
        same = fit & ((holds > LIKELY) | alike)

        # A view gives way to an earlier name of its thing, and to a required label's last box.
        earlier = index_in(found.sources, Origin.RECOGNISED) >= 0
        spare = tf.reduce_any((keys[:, None] == keys) & ~tf.reduce_any(same, 0), 1)
        needed = (
            (index_in(keys, required) >= 0) & ~spare & ~tf.reduce_any(keys == labels[:, None], 0)
        )
        has_choice = tf.reduce_any((holds > LIKELY) & ~needed, 1) | (
            index_in(labels, required) >= 0
        )
        yields = earlier | (needed & (holds > LIKELY) & ~has_choice[:, None])
        scores = tf.where(tf.reduce_any(same & yields, 1), 0.0, scores)
        same &= ~earlier & ~needed & (scores > 0)[:, None]
        claims = tf.where(same & (holds > LIKELY), holds * scores[:, None], 0.0)

        # The candidates are each detection's box under its best view, and then each view's own.
        count, claimed = tf.size(scores), best(tf.transpose(claims))
        beaten = (best(claims) > 0) & ~tf.reduce_any((claims > 0) & (claims == claimed), 1)
        scores = tf.where(beaten & recogniser.particular, 0.0, scores)  # One dog, one name.
        owners = tf.argmax(tf.pad(claims, [[0, 1], [0, 0]]), 0, tf.int32)
        owners, boxes = (
            tf.concat([owners, tf.range(count)], 0),
            tf.concat([found.boxes, views.boxes], 0),
        )
        ranks = tf.concat([tf.sign(claimed) + claimed, scores], 0)
        things = tf.gather(tf.pad(views.things, [[0, 1]]), owners)
        # A false number is worse than a singular, so only sure boxes with one label are counted.
        sure = found.scores > _SURE_BOX
        twins = (sure[:, None] & sure & (keys[:, None] == keys)) | given
        twins = tf.pad(twins & (not recogniser.particular), [[0, count]] * 2)
        nested, overlaps = inside(boxes, boxes), iou(boxes, boxes)
        nested = overlaps if given else tf.maximum(nested, tf.transpose(nested))
        overlaps = tf.where(things[:, None] == things, tf.where(twins, nested, 1.0), overlaps)
        chosen = tf.image.non_max_suppression_overlaps(
            overlaps, ranks, tf.size(ranks), SAME_PLACE, 0
        )

        owners, boxes = tf.gather(owners, chosen), tf.gather(boxes, chosen)
        covered = best(iou(found.boxes, boxes)) > SAME_PLACE
        gone = tf.reduce_any(same, 0) & (covered | (not (given or recogniser.particular)))
        rows = self._rows(recogniser, views.take(owners), boxes, tf.gather(scores, owners), found)
        left = found.map(lambda column: column[~gone]).columns()
        return Detections(**{n: tf.concat([c, left[n]], 0) for n, c in rows.columns().items()})

    def _rows(
        self, by: Recogniser, views: Views, boxes: tf.Tensor, scores: tf.Tensor, found: Detections
    ) -> Detections:
        vectors, nouns, things = by.name_vectors, by.nouns, views.things
        return Detections(
            tf.gather(by.labels, things),
            boxes,
            scores,
            tf.zeros([tf.size(scores), found.detector_keys.shape[1]]),
            views.vectors,
            sources=tf.fill(tf.shape(scores), by.source),
            binding=tf.fill(tf.shape(scores), by.source in Origin.ASKED_FOR),
            name_vectors=0 * views.vectors if vectors is None else tf.gather(vectors, things),
            nouns=tf.gather(by.labels if nouns is None else nouns, things),
        )
