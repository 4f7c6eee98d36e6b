"""Writes what recognisers find into a scene: a thing takes over the box that had a wrong label."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections, Source
from dnoc_tf.text import names, word_lists
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.common_nouns import CommonNouns
from dnoc_tf.vision.recognisers.names import Vectors, prompts
from dnoc_tf.vision.recognisers.recogniser import Recogniser, unit
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import VisionGraphs

_SIDE = 0.44
_WINDOWS = np.array(
    [
        (x, y, x + _SIDE, y + _SIDE)
        for x, y in itertools.product(np.linspace(0, 1 - _SIDE, 6), repeat=2)
    ],
    np.float32,
)
"""Where else than in the detector's boxes a small thing is looked for."""
_SMALLEST_PART, _LARGEST_PART = 0.01, 0.6
_PART_HANDICAP = 1.0
"""A part was chosen for looking like a thing, so it must do so more than a whole photo."""
_SURE, _LEAST_SCORE = 0.9, 0.2
_FILLS_THE_PHOTO = 0.85
_LEAST_FOR_A_BOX = -7.0
"""A box that looks less like its own label than this is dropped beside a recognised thing."""


class _Photo(NamedTuple):
    pixels: tf.Tensor
    windows: tf.Tensor  # [W, F], pooled
    detected: tf.Tensor  # The labels of which the detector is sure.
    trusted: bool  # Whether the caller gave the detections.
    required: Sequence[str]


class _Thing(NamedTuple):
    """The best that a recogniser makes of one view. It is only named if `lead` is above 0."""

    number: tf.Tensor
    lead: tf.Tensor
    box: tf.Tensor
    view: tf.Tensor


def _areas(boxes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_prod(tf.nn.relu(boxes[..., 2:] - boxes[..., :2]), -1)


def _inside(boxes: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """The share of each of the `boxes` that lies in the `other`."""
    near, far = (
        tf.maximum(boxes[..., :2], other[..., :2]),
        tf.minimum(boxes[..., 2:], other[..., 2:]),
    )
    return tf.math.divide_no_nan(_areas(tf.concat([near, far], -1)), _areas(boxes))


def _overlap(boxes: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """The share of the smaller of each pair that lies in the larger."""
    return tf.maximum(_inside(boxes, other), _inside(other, boxes))


def _near_the_middle(boxes: tf.Tensor, view: tf.Tensor) -> tf.Tensor:
    """Which boxes reach into the middle fifth of a view."""
    middle, reach = (view[:2] + view[2:]) / 2, (view[2:] - view[:2]) / 10
    return tf.reduce_all((boxes[:, :2] < middle + reach) & (boxes[:, 2:] > middle - reach), 1)


def _crop(pixels: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    size = tf.cast(tf.gather(tf.shape(pixels), [1, 0]), tf.float32)
    margin = (box[2:] - box[:2]) * 0.05
    near = tf.cast(tf.nn.relu(box[:2] - margin) * size, tf.int32)
    far = tf.cast(tf.math.ceil((box[2:] + margin) * size), tf.int32)
    return pixels[near[1] : far[1], near[0] : far[0]]


def _among(labels: tf.Tensor, wanted: Sequence[str]) -> tf.Tensor:
    return tf.reduce_any(labels[:, None] == tf.constant(list(wanted), tf.string, [len(wanted)]), 1)


def _keys(labels: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(tf.strings.regex_replace(labels, "_", " "), "utf-8")


class Recognition:
    """Runs recognisers in turn. An earlier one's thing is not named again by a later one.

    Args:
      classes: The detector's labels.
      vectors: Gives texts' vectors.
      min_score: A thing with a lower score is not named, and so replaces nothing.
    """

    def __init__(
        self,
        graphs: VisionGraphs,
        recognisers: Sequence[Recogniser],
        classes: Sequence[str],
        vectors: Vectors,
        calibration: Calibration,
        min_score: float = 0.0,
    ) -> None:
        self._graphs = graphs
        self._min_score = min_score
        self._recognisers = recognisers
        self._logits = calibration.logits
        self._classes = tf.constant(classes)
        self._class_vectors = unit(vectors(prompts(list(map(names.label_key, classes)))))
        self._common_nouns = CommonNouns(vectors, classes, calibration)

    def __call__(
        self,
        image: tf.Tensor,
        scene: Scene,
        cells: tf.Tensor,
        trusted: bool,
        required: Collection[str] = (),
    ) -> Scene:
        """A photo's scene of tensors, with the recognised things and with each row's common noun.

        Args:
          cells: The encoder's feature map.
          trusted: Whether the caller gave the scene's detections.
          required: Labels, in lower case, whose last detection no thing may take away.
        """
        found = scene.detections
        found = found.replace(
            name_vectors=tf.zeros_like(found.encoder_keys), nouns=tf.zeros_like(found.labels)
        )
        in_parts = any(recogniser.closer_looks for recogniser in self._recognisers)
        sure = (found.scores >= _SURE) & (_areas(found.boxes) > 0.02)
        windows = self._graphs.pool(cells, _WINDOWS) if in_parts else None
        photo = _Photo(image, windows, tf.boolean_mask(found.labels, sure), trusted, list(required))
        for recogniser in self._recognisers:
            if photo.trusted and recogniser.source not in Source.ASKED_FOR:
                continue  # Only a name that the caller asked for may replace the caller's own.
            whole = tf.constant(WHOLE_PHOTO), scene.feature
            found = self._with_thing(recogniser, photo, found, *whole, 0.0)
            found = self._with_parts(recogniser, photo, found, tf.zeros([0, 4]))
        seen = self._common_nouns(found.encoder_keys, _areas(found.boxes), scene.feature)
        found = found.replace(nouns=tf.where(found.nouns == "", seen, found.nouns))
        order = tf.argsort(found.scores, direction="DESCENDING", stable=True)
        return scene.with_detections(found.map(lambda column: tf.gather(column, order)))

    def _left_to_detector(
        self, recogniser: Recogniser, photo: _Photo, labels: tf.Tensor
    ) -> tf.Tensor:
        """Which are listed names of the detector's own classes, in a photo that it has searched."""
        is_class = tf.reduce_any(tf.strings.lower(labels)[:, None] == self._classes, 1)
        return is_class & (recogniser.source == Source.OBJECTS and not photo.trusted)

    def _with_parts(
        self, recogniser: Recogniser, photo: _Photo, found: Detections, tried: tf.Tensor
    ) -> Detections:
        """The detections with what the promising parts show, once each is encoded on its own."""
        if tried.shape[0] == recogniser.closer_looks:
            return found
        box, promise = self._best_part(recogniser, photo, found, tried)

        def look() -> dict[str, tf.Tensor]:
            view = self._graphs.tensors(_crop(photo.pixels, box), Detections.of([]))[0].feature
            more = self._with_thing(recogniser, photo, found, box, view, _PART_HANDICAP)
            return self._with_parts(recogniser, photo, more, tf.concat([tried, [box]], 0)).columns()

        return Detections(**tf.cond(promise > 0, look, found.columns))

    def _best_part(
        self, recogniser: Recogniser, photo: _Photo, found: Detections, tried: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The box of the most promising part that is still free, and its promise."""
        boxes, named = (
            tf.concat([found.boxes, _WINDOWS], 0),
            _among(found.sources, Source.RECOGNISED),
        )
        regions = tf.concat([found.encoder_keys, photo.windows], 0)
        promise = recogniser.promise(regions, photo.detected)
        likely = tf.gather(recogniser.labels, tf.argmax(promise, 1))
        taken = tf.concat([tried, tf.boolean_mask(found.boxes, named)], 0)
        free = tf.reduce_all(_overlap(boxes[:, None], taken[None]) < 0.25, 1)
        free &= tf.reduce_all(likely[:, None] != tf.boolean_mask(found.labels, named), 1)
        free &= ~self._left_to_detector(recogniser, photo, likely)
        free &= (_areas(boxes) > _SMALLEST_PART) & (_areas(boxes) < _LARGEST_PART)
        # Beside a named thing, a window's vector mostly echoes that thing.
        free &= ~tf.reduce_any(named) | (tf.range(tf.shape(boxes)[0]) < tf.size(named))
        promise = tf.where(free, tf.reduce_max(promise, 1), -1.0)
        return boxes[tf.argmax(promise)], tf.reduce_max(promise)

    def _with_thing(
        self,
        recogniser: Recogniser,
        photo: _Photo,
        found: Detections,
        box: tf.Tensor,
        view: tf.Tensor,
        handicap: float,
    ) -> Detections:
        """The detections with the thing that a view shows, if it shows one that is new."""
        leads = recogniser.leads(view[None], photo.detected)[0] - handicap
        thing = _Thing(tf.argmax(leads), tf.reduce_max(leads), box, view)

        def written() -> dict[str, tf.Tensor]:
            return self._written(recogniser, photo, found, thing).columns()

        left = self._left_to_detector(recogniser, photo, recogniser.labels[thing.number][None])[0]
        named = (tf.sigmoid(thing.lead) > max(0.5, self._min_score)) & ~left
        return Detections(**tf.cond(named, written, found.columns))

    def _written(
        self, recogniser: Recogniser, photo: _Photo, found: Detections, thing: _Thing
    ) -> Detections:
        """Gives the thing the box that fits it best, and drops the wrong labels around it.

        Each box has two logits: `as_thing`, and `as_label` for the label that it has.
        """
        views = tf.concat([thing.view[None], found.encoder_keys], 0)
        similarity = recogniser.similarity(views)[:, thing.number]
        in_view, as_thing = similarity[0], similarity[1:]
        label, earlier = recogniser.labels[thing.number], _among(found.sources, Source.RECOGNISED)
        inside = _inside(found.boxes, thing.box) > 0.6
        alike = as_thing > in_view - 3
        inside |= alike & (_inside(thing.box, found.boxes) > 0.6)  # The view is a part of it.
        is_new = ~tf.reduce_any(earlier & inside & alike)

        is_class = found.labels[:, None] == self._classes
        as_classes = self._logits(found.encoder_keys, self._class_vectors)
        as_label = tf.reduce_max(tf.where(is_class, as_classes, -99.0), 1)
        person = _among(found.labels, word_lists.PERSON_LABELS)
        open_to_it = inside & ~earlier & (~person | recogniser.takes_people) & is_new
        fits = (
            open_to_it
            & (as_thing > in_view - 8)
            & ((as_thing > as_label - 0.1) | recogniser.takes_people)
        )
        # A pooled vector echoes its whole photo, so a doubtful box at the edge may seem to fit.
        likely = _near_the_middle(found.boxes, thing.box) & (found.scores >= _LEAST_SCORE)
        fits &= likely | (found.scores >= _SURE) | photo.trusted
        # The table under a thing fills the photo, and so looks just as much like the thing.
        areas = _areas(found.boxes)
        rank = (
            as_thing + 3 * found.scores + tf.where(areas > _FILLS_THE_PHOTO, -2.0, 3 * areas**0.5)
        )
        best = tf.argmax(tf.concat([[-98.0], tf.where(fits, rank, -99.0)], 0))
        box = tf.concat([thing.box[None], found.boxes], 0)[best]
        old_label = tf.concat([[""], found.labels], 0)[best]
        replaced = tf.range(1, tf.size(similarity, tf.int64)) == best
        same_place = open_to_it & (found.labels == old_label) & (_overlap(found.boxes, box) > 0.6)

        # A detector counts animals well even when it has no word for them, but not other things.
        counts = _among(found.labels, word_lists.ANIMAL_LABELS) & (found.scores >= _SURE)
        others = (
            fits & (found.labels == old_label) & ~same_place & (as_thing > similarity[best] - 3)
        )
        others &= (counts | photo.trusted) & (not recogniser.takes_people)
        doubtful = open_to_it & ~person & ((as_label < as_thing) | (as_label < _LEAST_FOR_A_BOX))
        kept = others | ~(replaced | same_place | (doubtful & (not photo.trusted)))

        # A required label keeps its last box. The thing then gives way, unless it is required too.
        is_required = _among(_keys(found.labels), photo.required) & ~earlier
        stays = (found.labels[:, None] == found.labels) & kept & ~others
        lost = is_required & ~tf.reduce_any(stays, 1)
        gives_way = tf.reduce_any(lost & replaced) & ~_among(_keys(label[None]), photo.required)[0]
        kept, others = kept | lost | gives_way, others & ~lost & ~gives_way
        row = _row(recogniser, thing, box, found)
        rows = _with_row(found, row, others)
        kept = tf.concat([[is_new & ~gives_way], kept], 0)
        return rows.map(lambda column: tf.boolean_mask(column, kept))


def _with_row(found: Detections, row: dict[str, tf.Tensor], others: tf.Tensor) -> Detections:
    """With a thing's row in front. The `others` of its kind take its name, and keep their boxes."""
    renamed = {
        name: tf.where(tf.reshape(others, [-1, *[1] * row[name].shape.rank]), row[name], column)
        for name, column in found.columns().items()
        if name not in ("boxes", "detector_keys", "encoder_keys")
    }
    columns = found.replace(**renamed).columns()
    return Detections(**{n: tf.concat([[row[n]], column], 0) for n, column in columns.items()})


def _row(
    recogniser: Recogniser, thing: _Thing, box: tf.Tensor, found: Detections
) -> dict[str, tf.Tensor]:
    """A recognised thing as a row of the detections' columns."""
    label, vectors = recogniser.labels[thing.number], recogniser.name_vectors
    row = Detections(
        label,
        box,
        tf.sigmoid(thing.lead),
        tf.zeros(found.detector_keys.shape[1:]),
        thing.view,
        sources=tf.constant(recogniser.source),
        binding=tf.constant(recogniser.source in Source.ASKED_FOR),
        name_vectors=tf.zeros_like(thing.view) if vectors is None else vectors[thing.number],
        nouns=tf.constant("") if recogniser.nouns is None else recogniser.nouns[thing.number],
    )
    return row.columns()
