"""Runs the recognisers on the cases of fit_scorers.py, and notes their signals and truth."""

import collections
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.datasets.held_out import forms_of
from dnoc_tf.formats.detections import Detections
from dnoc_tf.serving import presets, stored
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.stored import vectors_of, vision_of
from dnoc_tf.text import nouns, tokens
from dnoc_tf.vision import dinov2
from dnoc_tf.vision.recognisers import examples, names, regions
from dnoc_tf.vision.recognisers.recogniser import Recogniser, Views
from dnoc_tf.vision.recognisers.recognition import BOX_SCORER, LABEL_SCORER, box_signals
from tools.bundle.scorer_cases import Case, Cases, Thing

_LIST_LENGTHS = 1, 3, 10, 30, 100, 300
_WILD_LENGTHS = 3, 10, 30
_LISTS = (True, False), (True, True), *[(False, False)] * 3, (False, True)
"""For each, whether it has the photo's own things, and whether its other names are all animals.

Most lack the photo's things, as in a library of which few photos show anything of a list.
"""
_SAME_BOX, _IN_VIEW, _LARGE = 0.5, 0.4, 0.1


def _boxes(things: Iterable[Thing]) -> tf.Tensor:
    return tf.reshape(tf.constant([thing.box for thing in things], tf.float32), [-1, 4])


def _shows(views: tf.Tensor, things: tf.Tensor) -> bool:
    nested = regions.inside(views, things), tf.transpose(regions.inside(things, views))
    return bool(tf.reduce_any(tf.maximum(*nested) > _IN_VIEW))


class Rows:
    """For each scorer, a list of rows: signals, with `true` and the number of their `photo`."""

    def __init__(self, cases: Cases) -> None:
        self.rows: dict[str, list[dict[str, float]]] = collections.defaultdict(list)
        self._info = info = ExportInfo.read(folder := presets.PRESETS["open"])
        self._calibration, self.graphs = stored.read_calibration(folder), vision_of(info).graphs()
        self.graphs.patches = dinov2.patches_graph()
        self._pool = sorted({name for case in cases.things for name in case.things[0].names})
        self._animals = cases.animals
        texts = [*self._pool, *names.rivals_of(info.labels), *nouns.built_in()]
        texts = [*texts[len(self._pool) :], *names.prompts(texts)]
        self._known = dict(zip(texts, vectors_of(info, texts), strict=True))
        self._usual = names.Usual(self._vectors, info.labels, self._calibration)
        self._built_in = names.BuiltInNouns(self._usual)

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([self._known[text] for text in texts])

    def _seen(self, case: Case) -> tuple[regions.Regions, Detections]:
        scene, cells = self.graphs.tensors(pixels := tf.constant(np.array(case.image)), None)
        found = scene.detections.replace(sources=tf.zeros_like(scene.detections.labels))
        return regions.Regions(self.graphs, pixels, scene.feature, cells, False), found

    def _add(self, scorer: str, case: Case, signals: Mapping[str, Any], truth: Any) -> None:
        columns = np.broadcast_arrays(truth, *map(np.array, signals.values()))
        photo = hash(tuple(case.image.resize((4, 4)).tobytes())) % 2**20
        for row in np.stack(columns, -1).reshape(-1, len(columns)).tolist():
            self.rows[scorer].append(dict(zip(["true", *signals], row, strict=True), photo=photo))

    def _add_boxes(
        self,
        recogniser: Recogniser,
        case: Case,
        view: Views,
        found: Detections,
        own: list[Thing],
    ) -> None:
        """A loose box tells only that the detections outside it are not the thing."""
        fits = regions.best(regions.iou(found.boxes, _boxes(own))) > _SAME_BOX
        if not own[0].is_tight:
            found = found.map(
                lambda c: c[regions.best(regions.inside(found.boxes, _boxes(own))) < _SAME_BOX]
            )
            fits = tf.zeros_like(found.scores)
        self._add(BOX_SCORER, case, box_signals(recogniser, view, found), fits)

    def add_default(self, case: Case) -> None:
        """A noun is right of a COCO photo if its captions say it."""
        photo, found = self._seen(case)
        views, words = self._built_in.views(photo, found), tokens.words(" ".join(case.captions))
        said = [name.decode() for name in tf.gather(self._built_in.labels, views.things).numpy()]
        truth = [
            tokens.has_phrase(words, forms_of(name)) if words else name in case.things[0].right
            for name in said
        ]
        self._add(self._built_in.scorer, case, views.signals, truth)
        if case.captions:
            same = found.labels[:, None] == tf.constant(
                [t.names[0] for t in case.things], tf.string
            )
            fits = regions.best(regions.iou(found.boxes, _boxes(case.things)), same) > _IN_VIEW
        else:  # In a photo of one thing, a large box is that thing's, unless it is a person's.
            large = (regions.areas(found.boxes) > _LARGE) & ~names.is_person(found.labels)
            found, right = found.map(lambda column: column[large]), case.things[0].right
            labels = (label.decode() for label in found.labels.numpy())
            fits = [bool({label, label.split()[-1]} & right) for label in labels]
        self._add(LABEL_SCORER, case, self._usual.label_signals(photo.feature, found), fits)

    def add_lists(self, case: Case) -> None:
        """Lists of several lengths, with the photo's things and without."""
        (photo, found), draws = self._seen(case), random.Random(case.image.tobytes())
        pool = [*self._pool, *(self._info.labels if case.captions else ())]
        lengths = _WILD_LENGTHS if case.is_wild else _LIST_LENGTHS
        present = [t for t in case.things if t.names[0] != "person" and not t.is_tight]
        present = present or [t for t in case.things if t.names[0] != "person"][:2]
        looks = None
        for with_own, of_animals in _LISTS:
            own = [draws.choice(thing.names) for thing in present] * with_own
            names_from = self._animals if of_animals or case.is_wild else pool
            labels = sorted(
                {*own, *draws.sample(names_from, min(len(names_from), draws.choice(lengths)))}
            )
            listed = names.ListedNames(labels, self._vectors(names.prompts(labels)), self._usual)
            if looks is None:  # Encoding them is the cost, so the lists share them.
                looks = (boxes := listed.closer_looks(photo, found)), photo.encoded(boxes)
            views, truth = listed.views_of(photo, found, *looks), []
            for place, number in enumerate(views.things.numpy()):
                meant = [thing for thing in case.things if labels[number] in thing.right]
                truth.append(_shows(views.boxes[place : place + 1], _boxes(meant)))
                if truth[-1] and not sum(truth[:-1]) > 1 and with_own:
                    self._add_boxes(listed, case, views.take([place]), found, meant)
            self._add(listed.scorer, case, views.signals, truth)

    def add_subject(self, taught: Sequence[examples.Prototypes], number: int, case: Case) -> None:
        """Each view of subject `number`, against its own examples and against the likest others."""
        (photo, found), mean = self._seen(case), self._calibration.mean_photo
        labels, each = list(map(str, range(len(taught)))), examples.stacked(taught)
        recogniser = examples.Examples(labels, each.crops, mean, each.parts)
        views = recogniser.views(photo, found)
        views = views.take(
            tf.where(regions.iou(views.boxes, _boxes(case.things)) > _SAME_BOX)[:, 0]
        )
        margins = recogniser.margins(views.vectors).numpy()
        both = np.stack([margins[:, number], np.delete(margins, number, 1).max(1, initial=0)], 1)
        self._add(recogniser.scorer, case, {"similarity": both}, [True, False])
        own = views.take(tf.where(views.things == number)[:1, 0])
        self._add_boxes(recogniser, case, own, found, list(case.things))
