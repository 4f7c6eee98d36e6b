"""Recognises things by their names' text vectors: the built-in nouns, or a user's list.

Some names, such as "bench" or "hat", match nearly every photo somewhat, and others none but their
own. So a name's logit is measured against what it reaches on ordinary photos.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.common.logistic_model import LogisticModel
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.text import backgrounds, names, nouns, word_lists
from dnoc_tf.vision.recognisers import regions
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.recogniser import LIKELY, Proposals, Recogniser, unit
from dnoc_tf.vision.recognisers.regions import HALVES, WINDOWS, Regions, best

Vectors = Callable[[Sequence[str]], np.ndarray]
LOWEST = -20.0
"""Stands for the logit of a rival that does not exist."""
_USUAL_BASELINE, _SHARE_OF_BASELINE = -9.0, 0.55
_DETECTED_LOOKS, _GIVEN_LOOKS, _WINDOW_LOOKS = 3, 8, 2
"""How many parts of a photo are cut out and encoded, at most. Each costs as much as the photo."""
MIN_BOX_SCORE, _SAME_LOOK = 0.3, 0.5
"""The least score of a box that is cut out, and the IoU above which two boxes share one look."""
UNUSUAL_SCORER = "photo of another thing"
_SURELY_UNUSUAL, _WORTH_A_GUESS = 0.9, 0.2
"""Where a photo is this likely of none of the detector's classes, a noun needs only this score."""


def prompts(things: Sequence[str]) -> list[str]:
    return [f"a photo of {'an' if name[0] in 'aeiou' else 'a'} {name}." for name in things]


def rivals_of(classes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*map(names.label_key, classes), *backgrounds.ALL]))


def baselines(texts: tf.Tensor, calibration: Calibration) -> tf.Tensor:
    """What is taken from each name's logit, by its own on the 2% of photos that match it best."""
    usual = np.quantile(calibration.logits(unit(calibration.usual_photos), texts), 0.98, axis=0)
    return tf.constant(_SHARE_OF_BASELINE * (usual - _USUAL_BASELINE), tf.float32)


def is_person(labels: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any(labels[:, None] == word_lists.PERSON_LABELS, 1)


class _Names(Recogniser):
    """Names compete with the detector's classes, and with people, places and activities."""

    def __init__(
        self,
        labels: Sequence[str],
        own: tf.Tensor,
        rivals: tf.Tensor,
        classes: Sequence[str],
        calibration: Calibration,
    ) -> None:
        super().__init__(labels)
        self._logits, self._vectors, self._rivals = calibration.logits, own, rivals
        self._baselines = baselines(own, calibration)
        self._rival_names = tf.constant(rivals_of(classes))
        self._is_setting = tf.reduce_any(self._rival_names[:, None] == backgrounds.ALL, 1)
        self._is_own = tf.matmul(own, rivals, transpose_b=True) > 0.999

    def _similarity(self, vectors: tf.Tensor) -> tf.Tensor:
        return self._logits(vectors, self._vectors) - self._baselines

    def _best_rival(self, vectors: tf.Tensor, among: tf.Tensor | bool = True) -> tf.Tensor:
        """[V, N]. A name is not its own rival."""
        logits = tf.where(among, self._logits(vectors, self._rivals), LOWEST)
        values, places = tf.math.top_k(logits, 2)
        is_first = tf.gather(tf.transpose(self._is_own), places[:, 0])
        return tf.where(is_first, values[:, 1:], values[:, :1])

    def margins(self, vectors: tf.Tensor) -> tf.Tensor:
        return self._similarity(vectors) - self._best_rival(vectors)

    def _signals(
        self, things: tf.Tensor, boxes: tf.Tensor, vectors: tf.Tensor, found: Detections
    ) -> dict[str, tf.Tensor]:
        def own(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, things, batch_dims=1)

        every, overlaps = self._similarity(vectors), regions.inside(found.boxes, boxes)
        similarity, others = own(every), tf.range(tf.size(self.labels)) != things[:, None]
        detected = tf.transpose(overlaps) * found.scores
        as_detected = best(
            detected[..., None] * (self._logits(vectors, self._rivals) - LOWEST)[:, None],
            found.labels[:, None] == self._rival_names,
        )
        return {
            "similarity": similarity,
            "baseline": tf.gather(self._baselines, things),
            "over settings": similarity - own(self._best_rival(vectors, self._is_setting)),
            "over classes": similarity - own(self._best_rival(vectors, ~self._is_setting)),
            "over detected": similarity - LOWEST - best(as_detected),
            "over other names": similarity - best(every, others, LOWEST),
            "person": best(detected, is_person(found.labels)),
            "size": tf.sqrt(regions.areas(boxes)),
        }


class BuiltInNouns(_Names):
    """Names the one thing that a photo is of, if that is none of the detector's classes.

    Most photos hold a dozen of these nouns, so it takes no closer look. Its first view has the noun
    that fits best. A second has the broader noun, which is said if it is twice as likely.
    """

    source, scorer = Origin.BUILT_IN, "built-in noun"

    def __init__(self, vectors: Vectors, classes: Sequence[str], calibration: Calibration) -> None:
        rivals = rivals_of(classes)
        listed = {name: noun for name, noun in nouns.built_in().items() if name not in rivals}
        texts, places = [*listed, *rivals], {name: n for n, name in enumerate(listed)}
        both = unit(vectors([*texts, *prompts(texts)]))
        table = unit(both[: len(texts)] + both[len(texts) :])
        super().__init__(
            [*listed], table[: len(listed)], table[len(listed) :], classes, calibration
        )
        self._broader = tf.constant([places.get(n.broader, places[k]) for k, n in listed.items()])
        self._rare = tf.constant([float(noun.source == "WordNet") for noun in listed.values()])
        self._baselines += self._rare  # People say fox before dingo.

    def views(self, photo: Regions, found: Detections) -> Proposals:
        boxes, vectors = photo.overview
        view = tf.argmax(best(self.margins(vectors), empty=LOWEST))
        shares = tf.nn.softmax(self._similarity(vectors)[view])
        narrow = tf.argmax(shares, output_type=tf.int32)
        things = tf.unique([narrow, self._broader[narrow]])[0]
        boxes, vectors = (tf.gather(x, tf.fill(tf.shape(things), view)) for x in (boxes, vectors))
        kinds = (tf.range(tf.size(shares)) == things[:, None]) | (self._broader == things[:, None])
        signals = self._signals(things, boxes, vectors, found) | {
            "share": tf.reduce_sum(tf.where(kinds, shares, 0.0), 1),
            "rare": tf.gather(self._rare, things),
            "broader": tf.cast(things != narrow, tf.float32),
        }
        return Proposals(things, boxes, vectors, signals)

    def threshold(self, views: Proposals, scorers: Mapping[str, LogisticModel]) -> tf.Tensor:
        """It must be likely both that the noun is right, and that no class is the photo's subject.

        Where the second is sure, the detector's label is mostly wrong, so a guess does better.
        """
        unusual = scorers[UNUSUAL_SCORER](views.signals)[0]
        return tf.where(unusual > _SURELY_UNUSUAL, _WORTH_A_GUESS, LIKELY / unusual)

    def named(self, views: Proposals, scores: tf.Tensor) -> tf.Tensor:
        return super().named(views, tf.where(scores > LIKELY * best(scores), scores, 0.0))[:1]


class ListedNames(_Names):
    """A user's names. The photo, some of its boxes and some windows are each named on their own.

    Args:
      own: [N, F], the vectors of the names' `prompts`.
      spoken: The names as common nouns, if the labels are not those.
    """

    source, scorer = Origin.OBJECTS, "listed name"

    def __init__(
        self,
        labels: Sequence[str],
        own: np.ndarray,
        vectors: Vectors,
        classes: Sequence[str],
        calibration: Calibration,
        spoken: Sequence[str] = (),
    ) -> None:
        rivals = rivals_of(classes)
        table = unit(vectors(prompts([*rivals, *nouns.built_in()])))
        super().__init__(labels, unit(own), table[: len(rivals)], classes, calibration)
        self.nouns, self._nouns = tf.constant(spoken or labels), table[len(rivals) :]
        # A writer knows nouns by their bare vectors, so what the prompt adds is taken off.
        bare = unit(vectors(list(nouns.built_in())))
        self.name_vectors = unit(self._vectors - tf.reduce_mean(self._nouns - bare, 0))

    def closer_looks(self, photo: Regions, found: Detections) -> tf.Tensor:
        """The boxes and windows that most look like a listed thing, and one half of the photo.

        That is the half with least of the photo's main thing, which would hide a second one.
        """
        promise = tf.reduce_max(self.margins(found.encoder_keys), 1)
        worth = (found.scores >= MIN_BOX_SCORE) | photo.given
        worth &= ~is_person(found.labels) & (found.sources != Origin.EXAMPLES)
        count = _GIVEN_LOOKS if photo.given else _DETECTED_LOOKS
        ranks = tf.where(worth, promise + found.scores * -LOWEST / 4, -math.inf)
        chosen = tf.image.non_max_suppression(found.boxes, ranks, count, _SAME_LOOK)

        margins = self.margins(photo.windows)
        in_photo = self.margins(photo.feature[None])[0]
        gains = tf.reduce_max(margins, 0) - tf.nn.relu(in_photo)
        gains, things = tf.math.top_k(gains, min(_WINDOW_LOOKS, len(self.labels)))
        windows = tf.gather(WINDOWS, tf.gather(tf.argmax(margins, 0), things)[gains > 0])
        half = tf.gather(HALVES, [tf.argmin(margins[-len(HALVES) :, tf.argmax(in_photo)])])
        may_hide = (tf.reduce_max(in_photo) > 0) & (len(self.labels) > 1)
        return tf.concat([tf.gather(found.boxes, chosen), windows, half[may_hide[None]]], 0)

    def views(self, photo: Regions, found: Detections) -> Proposals:
        looks = self.closer_looks(photo, found)
        return self.views_of(photo, found, looks, photo.encoded(looks))

    def named(self, views: Proposals, scores: tf.Tensor) -> tf.Tensor:
        """One thing gets one name, the surer.

        Two views with different names show one thing if they overlap, and one has as much of the
        other's name as the other does. A view is exempt if a view inside it bears out its name.
        """
        margins = tf.gather(self.margins(views.vectors), views.things, axis=1)
        inside = regions.inside(views.boxes, views.boxes)
        same = views.things[:, None] == views.things
        smaller = regions.areas(views.boxes)[:, None] < regions.areas(views.boxes)
        confirmed = tf.reduce_any(same & smaller & (inside > _SAME_LOOK) & (scores[:, None] > 0), 0)
        has_it = (margins >= tf.linalg.diag_part(margins)) & ~confirmed & ~same
        rivals = (has_it | tf.transpose(has_it)) & (inside + tf.transpose(inside) > _SAME_LOOK)
        suppressed = tf.reduce_any(rivals & (scores > scores[:, None]), 1)
        return super().named(views, tf.where(suppressed, 0.0, scores))

    def views_of(
        self, photo: Regions, found: Detections, looks: tf.Tensor, encoded: tf.Tensor
    ) -> Proposals:
        """The views of the overview and of these `closer_looks`."""
        boxes, vectors = (
            tf.concat(x, 0) for x in zip(photo.overview, (looks, encoded), strict=True)
        )
        similarity = self._similarity(vectors)
        things = tf.argmax(similarity, 1, tf.int32)
        signals = self._signals(things, boxes, vectors, found)
        # [V, V]: how each view's name does in every view.
        margins = tf.transpose(tf.gather(self.margins(vectors), things, axis=1))
        ranks = tf.transpose(tf.gather(similarity, things, axis=1)) - signals["similarity"]
        elsewhere = ~tf.eye(tf.size(things), dtype=tf.bool)
        over_nouns = signals["similarity"] + signals["baseline"]
        over_nouns -= tf.reduce_max(self._logits(vectors, self._nouns), 1)
        # A name that fits every window alike may only fit the setting, as "elk" fits a forest.
        in_windows = tf.gather(self._similarity(photo.windows), things, axis=1)
        within = tf.transpose(regions.inside(found.boxes, boxes))
        boxed = regions.iou(boxes, found.boxes) * found.scores
        agrees = tf.gather(self.nouns, things)[:, None] == found.labels
        signals |= {
            "under nouns": tf.minimum(over_nouns, 0.0),
            "lead in the photo": margins[:, 0],
            "rank in the photo": ranks[:, 0],
            "lead elsewhere": best(margins, elsewhere, LOWEST),
            "rank in the clearest view": ranks[:, tf.argmax(tf.linalg.diag_part(margins))],
            "boxed": best(boxed),
            "holds a box": best(within * found.scores, ~is_person(found.labels)),
            "stands out": tf.reduce_max(in_windows, 0) - tf.reduce_mean(in_windows, 0),
            "everywhere": tf.reduce_min(in_windows, 0) - signals["similarity"],
            "detector agrees": best(boxed, agrees),
            "names": tf.fill(tf.shape(things), math.log(len(self.labels))),
        }
        return Proposals(things, boxes, vectors, signals)
