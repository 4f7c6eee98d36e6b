"""Recognises things by their names' text vectors: the built-in nouns, or a user's list."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.common.logistic_model import Signals
from dnoc_tf.common.tensors import index_in, label_keys
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.text import backgrounds, names, nouns, word_lists
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.recogniser import LIKELY, Recogniser, Views, unit
from dnoc_tf.vision.recognisers.regions import HALVES, WINDOWS, Regions, areas, best, iou

Vectors = Callable[[Sequence[str]], np.ndarray]
_LOWEST = -20.0
"""Stands for the logit of a rival that does not exist."""
_CLASS_BONUS = 2.0
"""In logits. As a thing's kind, "dog" is safer than "corgi"."""
_DETECTED_LOOKS, _GIVEN_LOOKS, _WINDOW_LOOKS = 3, 8, 2
"""How many parts of a photo are cut out and encoded, at most. Each costs as much as the photo."""
_LEAST_BOX_SCORE = 0.3


def prompts(things: Sequence[str]) -> list[str]:
    return [f"a photo of {'an' if name[0] in 'aeiou' else 'a'} {name}." for name in things]


def rivals_of(classes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*map(names.label_key, classes), *backgrounds.ALL]))


def is_person(labels: tf.Tensor) -> tf.Tensor:
    return index_in(labels, word_lists.PERSON_LABELS) >= 0


class Usual:
    """What a name competes with: the detector's classes, backgrounds and the built-in nouns."""

    def __init__(self, vectors: Vectors, classes: Sequence[str], calibration: Calibration) -> None:
        self.vectors, self.calibration, self.rivals = vectors, calibration, rivals_of(classes)
        self.rival_vectors = unit(vectors(prompts(self.rivals)))
        keys = list(map(names.label_key, classes))
        self._nouns = list(dict.fromkeys([*keys, *nouns.built_in()]))
        self.noun_vectors = unit(vectors(prompts(self._nouns)))
        self._offsets = tf.constant([_CLASS_BONUS * (noun in keys) for noun in self._nouns])
        self._offsets -= calibration.baselines(self.noun_vectors)
        # A writer knows nouns by their bare vectors. This is what the prompt adds to one.
        self.prompt = tf.reduce_mean(self.noun_vectors - unit(vectors(self._nouns)), 0)

    def _noun_logits(self, views: tf.Tensor) -> tf.Tensor:
        return self.calibration.logits(unit(views), self.noun_vectors) + self._offsets

    def kinds(self, views: tf.Tensor) -> tf.Tensor:
        """The common noun of each view, so that a writer can speak sensibly of "Rex"."""
        return tf.gather(self._nouns, tf.argmax(self._noun_logits(views), 1))

    def label_signals(self, photo: tf.Tensor, found: Detections) -> Signals:
        """What tells whether each of the detector's labels is right.

        Only other nouns speak against a label. A setting or an activity does not exclude it.
        """
        own = label_keys(found.labels)[:, None] == self._nouns
        in_box, in_photo = map(self._noun_logits, (found.encoder_keys, photo[None]))
        return {
            "detector's logit": tf.math.log(found.scores / (1.001 - found.scores) + 1e-3),
            "lead": best(in_box, own, _LOWEST) - best(in_box, ~own, _LOWEST),
            "lead in the photo": best(in_photo, own, _LOWEST) - best(in_photo, ~own, _LOWEST),
            "person": tf.cast(is_person(found.labels), tf.float32),
            "size": tf.sqrt(areas(found.boxes)),
        }


class _Names(Recogniser):
    def __init__(
        self, labels: Sequence[str], own: tf.Tensor, rivals: tf.Tensor, usual: Usual
    ) -> None:
        super().__init__(labels)
        self._logits, self._vectors, self._rivals = usual.calibration.logits, own, rivals
        self._baselines = usual.calibration.baselines(own)
        self._is_own = tf.matmul(rivals, own, transpose_b=True) > 0.999

    def _similarity(self, vectors: tf.Tensor) -> tf.Tensor:
        return self._logits(vectors, self._vectors) - self._baselines

    def margins(self, vectors: tf.Tensor, among: tf.Tensor | bool = True) -> tf.Tensor:
        """A name is not its own rival."""
        top, places = tf.math.top_k(
            tf.where(among, self._logits(vectors, self._rivals), _LOWEST), 2
        )
        rival = tf.where(tf.gather(self._is_own, places[:, 0]), top[:, 1:], top[:, :1])
        return self._similarity(vectors) - rival


class BuiltInNouns(_Names):
    """Names the one thing that a photo is of, if that is none of the detector's classes.

    Most photos hold a dozen of these nouns, so it takes no closer look. A noun that is likely
    enough to be said at all is mostly better than the detector's label, hence its low `least`.
    """

    source, scorer, least = Origin.BUILT_IN, "built-in noun", 0.3

    def __init__(self, usual: Usual) -> None:
        listed = {name: noun for name, noun in nouns.built_in().items() if name not in usual.rivals}
        texts, places = [*listed, *usual.rivals], {name: n for n, name in enumerate(listed)}
        table = unit(unit(usual.vectors(texts)) + unit(usual.vectors(prompts(texts))))
        super().__init__([*listed], table[: len(listed)], table[len(listed) :], usual)
        self._broader = tf.constant([places.get(n.broader, places[k]) for k, n in listed.items()])
        # People say fox before dingo.
        self._baselines += [float(noun.source == "WordNet") for noun in listed.values()]
        self._is_setting = tf.constant([rival in backgrounds.ALL for rival in usual.rivals])

    def views(self, photo: Regions, found: Detections) -> Views:
        """One view. It has the broader noun where the narrow one is less likely than not."""
        view = tf.argmax(best(self.margins(photo.overview[1]), empty=_LOWEST))[None]
        boxes, vectors = (tf.gather(x, view) for x in photo.overview)
        shares = tf.nn.softmax(self._similarity(vectors)[0])
        with_kinds = tf.where(self._broader == tf.range(tf.size(shares)), 0.0, shares)
        with_kinds = shares + tf.math.unsorted_segment_sum(
            with_kinds, self._broader, tf.size(shares)
        )
        narrow = tf.argmax(shares, output_type=tf.int32)
        is_sure = with_kinds[narrow] > LIKELY * with_kinds[self._broader[narrow]]
        thing = tf.where(is_sure, narrow, self._broader[narrow])[None]
        signals = {
            "over settings": self.margins(vectors, self._is_setting)[0],
            "over classes": self.margins(vectors, ~self._is_setting)[0],
            "baseline": self._baselines,
            "share": with_kinds,
        }
        return Views(thing, boxes, vectors, {n: tf.gather(x, thing) for n, x in signals.items()})


class ListedNames(_Names):
    """A user's names. The photo, some of its boxes and some windows are each named on their own.

    Args:
      own: [N, F], the vectors of the names' `prompts`.
      kinds: The names as common nouns, if the labels are not those.
    """

    source, scorer = Origin.OBJECTS, "listed name"

    def __init__(
        self, labels: Sequence[str], own: np.ndarray, usual: Usual, kinds: Sequence[str] = ()
    ) -> None:
        super().__init__(labels, unit(own), usual.rival_vectors, usual)
        self.nouns, self._noun_vectors = tf.constant(kinds or labels), usual.noun_vectors
        self.name_vectors = unit(self._vectors - usual.prompt)
        self._is_product = tf.constant(list(map(names.is_product, labels)))

    def closer_looks(self, photo: Regions, found: Detections) -> tf.Tensor:
        """The boxes and windows that most look like a listed thing, and one half of the photo.

        That is the half with least of the photo's main thing, which would hide a second one.
        """
        worth = (found.scores >= _LEAST_BOX_SCORE) | photo.given
        worth &= ~is_person(found.labels) & (found.sources != Origin.EXAMPLES)
        ranks = tf.reduce_max(self.margins(found.encoder_keys), 1) + 5 * found.scores
        count = _GIVEN_LOOKS if photo.given else _DETECTED_LOOKS
        chosen = tf.image.non_max_suppression(found.boxes, tf.where(worth, ranks, -math.inf), count)

        margins, in_photo = self.margins(photo.windows), self.margins(photo.feature[None])[0]
        gains = tf.reduce_max(margins, 0) - tf.nn.relu(in_photo)
        gains, things = tf.math.top_k(gains, min(_WINDOW_LOOKS, len(self.labels)))
        windows = tf.gather(WINDOWS, tf.gather(tf.argmax(margins, 0), things)[gains > 0])
        half = tf.gather(HALVES, [tf.argmin(margins[-len(HALVES) :, tf.argmax(in_photo)])])
        may_hide = (tf.reduce_max(in_photo) > 0) & (len(self.labels) > 1)
        return tf.concat([tf.gather(found.boxes, chosen), windows, half[may_hide[None]]], 0)

    def views(self, photo: Regions, found: Detections) -> Views:
        looks = self.closer_looks(photo, found)
        return self.views_of(photo, found, looks, photo.encoded(looks))

    def views_of(self, photo: Regions, found: Detections, *looks: tf.Tensor) -> Views:
        """The views of the overview, and of the boxes and vectors of some `closer_looks`."""
        boxes, vectors = (tf.concat(x, 0) for x in zip(photo.overview, looks, strict=True))
        similarity, count = self._similarity(vectors), len(self.labels)
        things, own = tf.argmax(similarity, 1, tf.int32), tf.reduce_max(similarity, 1)
        baselines = tf.gather(self._baselines, things)
        over_nouns = own + baselines - tf.reduce_max(self._logits(vectors, self._noun_vectors), 1)
        everywhere = tf.transpose(tf.gather(self.margins(vectors), things, axis=1))
        in_windows = tf.gather(self._similarity(photo.windows), things, axis=1)
        signals = {
            "baseline": baselines,
            "over other names": own - best(similarity, tf.range(count) != things[:, None], _LOWEST),
            "under nouns": tf.minimum(over_nouns, 0.0),
            "lead in the photo": everywhere[:, 0],
            "lead elsewhere": best(everywhere, ~tf.eye(tf.size(things), dtype=tf.bool), _LOWEST),
            # A name that fits every window alike may only fit the setting, as "elk" fits a forest.
            "stands out": tf.reduce_max(in_windows, 0) - tf.reduce_mean(in_windows, 0),
            "boxed": best(iou(boxes, found.boxes) * found.scores),
            "names": tf.fill(tf.shape(things), math.log(count)),
        }
        # Any sneaker looks somewhat like a make of sneaker, which must fit better than that noun.
        plausible = ~tf.gather(self._is_product, things) | (over_nouns > _CLASS_BONUS)
        return Views(things, boxes, vectors, signals).take(tf.where(plausible)[:, 0])
