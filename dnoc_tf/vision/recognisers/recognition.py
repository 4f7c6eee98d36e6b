"""Runs the recognisers on a photo, and lets fitted scorers decide what is named."""

from collections.abc import Collection, Mapping, Sequence

import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel, Signals, shipped
from dnoc_tf.common.tensors import label_keys
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.recognisers import regions
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.common_nouns import CommonNouns
from dnoc_tf.vision.recognisers.names import LOWEST, Vectors, is_person, prompts, rivals_of
from dnoc_tf.vision.recognisers.placing import SAME_PLACE, Named, box_signals, placed
from dnoc_tf.vision.recognisers.recogniser import LIKELY, Proposals, Recogniser, unit
from dnoc_tf.vision.recognisers.regions import Regions, best
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import VisionGraphs

DETECTION_SCORER = "detector's label"
_OWN_VIEW = 0.99
"""The IoU of a box and the view that was cut out for it."""
_CONTRADICTED = 0.7
"""A label is dropped anywhere if its chance is this far under the detector's own score."""


def _may_hold(
    recogniser: Recogniser, views: Proposals, places: tf.Tensor, is_own: tf.Tensor
) -> tf.Tensor:
    """[T, D], false where a box has a view of its own, and that does not show a named view's thing.

    A box's pooled vector carries some of the whole photo, so a table can pass for what is on it.

    Args:
      places: [T], which of the V views are named.
      is_own: [D, V], whether a view was cut out for a box.
    """
    itself = places[:, None] == tf.range(tf.size(views.things, places.dtype))
    margins = tf.gather(recogniser.margins(views.vectors), tf.gather(views.things, places), axis=1)
    shows = itself | ((tf.transpose(margins) > 0) & ~tf.reduce_any(itself, 0))
    return tf.reduce_any(shows[:, None] & is_own, 2) | ~tf.reduce_any(is_own, 1)


class Recognition:
    """Runs recognisers in turn. An earlier one's thing is not named again by a later one.

    Args:
      classes: The detector's labels.
      vectors: Gives texts' vectors.
      min_score: A thing with a lower score is not named, and so replaces nothing.
      scorers: By default those that ship.
    """

    def __init__(
        self,
        graphs: VisionGraphs,
        recognisers: Sequence[Recogniser],
        classes: Sequence[str],
        vectors: Vectors,
        calibration: Calibration,
        min_score: float = 0.0,
        scorers: Mapping[str, LogisticModel] | None = None,
    ) -> None:
        self._graphs = graphs
        self._recognisers = recognisers
        self._min_score = min_score
        self._scorers = shipped() if scorers is None else scorers
        self._logits = calibration.logits
        self._rivals = tf.constant(rivals_of(classes))
        self._rival_vectors = unit(vectors(prompts(rivals_of(classes))))
        self._common_nouns = CommonNouns(vectors, classes, calibration)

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
        found = found.replace(
            name_vectors=tf.zeros_like(found.encoder_keys), nouns=tf.zeros_like(found.labels)
        )
        for recogniser in self._recognisers:
            if recogniser.source in Origin.ASKED_FOR or not given:
                named = self._named(recogniser, photo, found)
                doubted = self._doubted(recogniser, named, photo, found)
                found = placed(recogniser, named, found, doubted, given, list(required))
        seen = self._common_nouns(found.encoder_keys, regions.areas(found.boxes), scene.feature)
        found = found.replace(nouns=tf.where(found.nouns == "", seen, found.nouns))
        order = tf.argsort(found.scores, direction="DESCENDING", stable=True)
        return scene.with_detections(found.map(lambda column: tf.gather(column, order)))

    def _named(self, recogniser: Recogniser, photo: Regions, found: Detections) -> Named:
        views = recogniser.views(photo, found)
        scores = self._scorers[recogniser.scorer](views.signals)
        least = tf.maximum(recogniser.threshold(views, self._scorers), self._min_score)
        scores = tf.where(scores > least, scores, 0.0)
        places = recogniser.named(views, scores)
        is_own = regions.iou(found.boxes, views.boxes) > _OWN_VIEW
        named, refuted = views.take(places), tf.reduce_any(is_own & (scores == 0), 1)
        holds = self._scorers[recogniser.box_scorer](box_signals(recogniser, named, found))
        if not photo.given:
            holds = tf.where(_may_hold(recogniser, views, places, is_own), holds, 0.0)
        return Named(named, tf.gather(scores, places), holds, refuted)

    def label_signals(self, photo: Regions, found: Detections) -> Signals:
        """What tells whether each of the detector's labels is right."""
        is_own = label_keys(found.labels)[:, None] == self._rivals
        in_box = self._logits(found.encoder_keys, self._rival_vectors)
        in_photo = self._logits(photo.feature[None], self._rival_vectors)
        similarity = best(in_box, is_own, LOWEST)
        return {
            "detector's logit": tf.math.log(found.scores / (1.001 - found.scores) + 1e-3),
            "similarity": similarity,
            "lead": similarity - best(in_box, ~is_own, LOWEST),
            "lead in the photo": best(in_photo, is_own, LOWEST) - best(in_photo, ~is_own, LOWEST),
            "person": tf.cast(is_person(found.labels), tf.float32),
            "size": tf.sqrt(regions.areas(found.boxes)),
        }

    def _doubted(
        self, recogniser: Recogniser, named: Named, photo: Regions, found: Detections
    ) -> tf.Tensor:
        """Labels to drop. That happens more readily near a recognised object or with a list."""
        signals = self.label_signals(photo, found)
        chances = self._scorers[DETECTION_SCORER](signals)
        unlikely, contradicted = chances < LIKELY, found.scores - chances > _CONTRADICTED
        around = box_signals(recogniser, named.views, found)
        in_view = around["inside the view"] > SAME_PLACE
        other = label_keys(tf.gather(recogniser.labels, named.views.things))[:, None] != label_keys(
            found.labels
        )
        like_it = (around["lead"] > signals["lead"]) & (not recogniser.particular)
        beside = in_view & other & (unlikely | like_it) & ~is_person(found.labels)
        anywhere = contradicted | (unlikely & (recogniser.source == Origin.OBJECTS))
        return tf.reduce_any(beside, 0) | anywhere
