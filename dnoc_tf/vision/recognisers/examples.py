"""Recognises particular things from example photos."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.recognisers import parts
from dnoc_tf.vision.recognisers.parts import Parts
from dnoc_tf.vision.recognisers.recogniser import Recogniser, Views, unit
from dnoc_tf.vision.recognisers.regions import Regions, crop
from dnoc_tf.vision.vision import VisionGraphs

_MOST_FOUND = 3
"""How many things, those whose parts match best, are cut out of a photo and compared."""
_LEAST_MATCH = 0.35
"""Where the parts match less, that time is saved."""
_SCALE = 20.0
"""Puts cosines on the scale of logits."""
_LEAST_GAIN = 0.05
"""Keeps a part that the examples hardly share from being divided by zero."""


class Prototypes(NamedTuple):
    """What examples teach of a thing, or with a leading axis, of several.

    Attributes:
      crops: [F], the encoder's mean vector of the thing, cut out of each example.
    """

    parts: Parts
    crops: np.ndarray


def stacked(things: Sequence[Prototypes]) -> Prototypes:
    several: Prototypes = tf.nest.map_structure(lambda *each: np.stack(each), *things)
    return several


def _gains(matches: tf.Tensor, known: Parts, top: np.ndarray | float = 1.0) -> tf.Tensor:
    """Cosines from 0, as in unrelated photos, to 1 at the `top`."""
    return (matches - known.usual) / tf.maximum(top - known.usual, _LEAST_GAIN)


def _box(patches: tf.Tensor, matched: tf.Tensor, gains: tf.Tensor) -> tf.Tensor:
    return parts.box_of(patches, matched, tf.nn.softmax(gains * _SCALE / 2))


def vector_of(image: tf.Tensor, graphs: VisionGraphs) -> np.ndarray:
    return np.array(graphs.tensors(image, Detections.of([]))[0].feature)


def teach(images: Sequence[np.ndarray], graphs: VisionGraphs) -> Prototypes:
    """From a thing's photos. A single one is paired with its mirror image."""
    shown = [*images, images[0][:, ::-1]] if len(images) == 1 else images
    patches = [graphs.patches(tf.constant(image)) for image in shown]
    known, crops = parts.shared_parts(list(map(np.array, patches))), []
    for image, own in zip(images, patches, strict=False):
        matches, matched = known.matches(own)
        box = _box(own, matched, _gains(matches, known))
        crops.append(vector_of(crop(tf.constant(image), box), graphs))
    return Prototypes(known, np.mean(crops, 0))


class WholeExamples(Recogniser):
    """Compares the whole photo with each thing's examples, of which version 2 stored only the mean.

    The usual photo's vector is first taken from both, since what all photos share would make a
    look-alike seem nearly as close as the thing itself.

    Args:
      vectors: [N, F], the mean of each thing's example photos' vectors.
    """

    source, scorer, particular = Origin.EXAMPLES, "whole example", True

    def __init__(self, labels: Sequence[str], vectors: np.ndarray, mean_photo: np.ndarray) -> None:
        super().__init__(labels)
        self._vectors, self._mean = unit(vectors - mean_photo), tf.constant(mean_photo)

    def margins(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.matmul(unit(vectors - self._mean), self._vectors, transpose_b=True) * _SCALE

    def views(self, photo: Regions, found: Detections) -> Views:
        boxes, vectors = photo.overview
        margins = self.margins(vectors)
        signals = {"similarity": tf.reduce_max(margins, 1)}
        return Views(tf.argmax(margins, 1, tf.int32), boxes, vectors, signals)


class Examples(WholeExamples):
    """Finds each thing by its parts, and compares that place with the thing in its examples.

    A place that is more like another taught thing, or like one of the `others`, [O, F], is not it.
    """

    scorer = "example"

    def __init__(
        self,
        labels: Sequence[str],
        prototypes: Prototypes,
        mean_photo: np.ndarray,
        others: Sequence[np.ndarray] = (),
    ) -> None:
        super().__init__(labels, prototypes.crops, mean_photo)
        self._parts = prototypes.parts
        self._rivals = unit(np.array([*prototypes.crops, *others]) - mean_photo)

    def places(self, photo: Regions) -> Views:
        patches, known = photo.graphs.patches(photo.pixels), self._parts
        matches, matched = known.matches(patches)
        gains, count = _gains(matches, known), min(_MOST_FOUND, len(known.patches))
        as_shared = tf.reduce_mean(tf.minimum(_gains(matches, known, known.shared), 1.0), 1)
        things = tf.math.top_k(tf.reduce_mean(gains, 1) + as_shared, count)[1]
        boxes = tf.stack([_box(patches, matched[n], gains[n]) for n in tf.unstack(things, count)])
        worth = tf.gather(as_shared, things) > _LEAST_MATCH
        things, boxes = things[worth], boxes[worth]
        vectors = photo.encoded(boxes)
        signals = {
            "parts": tf.gather(tf.reduce_mean(gains, 1), things),
            "parts, as among the examples": tf.gather(as_shared, things),
            "similarity": tf.gather(self.margins(vectors), things, batch_dims=1),
        }
        return Views(things, boxes, vectors, signals)

    def views(self, photo: Regions, found: Detections) -> Views:
        views = self.places(photo)
        likeness = tf.matmul(views.vectors - self._mean, self._rivals, transpose_b=True)
        return views.take(tf.where(tf.argmax(likeness, 1, tf.int32) == views.things)[:, 0])
