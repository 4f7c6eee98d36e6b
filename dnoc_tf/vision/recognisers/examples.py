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

_MOST_FOUND, _DETECTED_LOOKS = 3, 2
"""How many places are cut out and compared: where parts match best, and of the detector's."""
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


class Examples(Recogniser):
    """Finds each thing by its parts, and compares that place with the thing in its examples.

    The usual photo's vector is first taken from both, since what all photos share would make a
    look-alike seem nearly as close as the thing itself.

    Args:
      vectors: [N + O, F]: each thing's mean vector, and then those of look-alikes.
      parts: Without them, as in format version 2, the whole photo is compared.
    """

    source, scorer, least, particular = Origin.EXAMPLES, "example", 0.68, True

    def __init__(
        self,
        labels: Sequence[str],
        vectors: np.ndarray,
        mean_photo: np.ndarray,
        parts: Parts | None = None,
    ) -> None:
        super().__init__(labels)
        self._vectors, self._mean, self._parts = unit(vectors - mean_photo), mean_photo, parts

    def margins(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.matmul(unit(vectors - self._mean), self._vectors, transpose_b=True) * _SCALE

    def views(self, photo: Regions, found: Detections) -> Views:
        boxes, vectors = self._looks(photo, found, self._parts) if self._parts else photo.overview
        things = tf.argmax(margins := self.margins(vectors), 1, tf.int32)
        views = Views(things, boxes, vectors, {"similarity": tf.reduce_max(margins, 1)})
        return views.take(tf.where(things < len(self.labels))[:, 0])

    def _looks(
        self, photo: Regions, found: Detections, known: Parts
    ) -> tuple[tf.Tensor, tf.Tensor]:
        patches = photo.graphs.patches(photo.pixels)
        matches, matched = known.matches(patches)
        gains, count = _gains(matches, known), min(_MOST_FOUND, len(known.patches))
        as_shared = tf.reduce_mean(tf.minimum(_gains(matches, known, known.shared), 1.0), 1)
        things = tf.math.top_k(tf.reduce_mean(gains, 1) + as_shared, count)[1]
        boxes = tf.stack([_box(patches, matched[n], gains[n]) for n in tf.unstack(things, count)])
        boxes = boxes[tf.gather(as_shared, things) > _LEAST_MATCH]
        promise = tf.reduce_max(self.margins(found.encoder_keys), 1)
        detected = tf.image.non_max_suppression(found.boxes, promise, _DETECTED_LOOKS)
        boxes = tf.concat([boxes, tf.gather(found.boxes, detected)], 0)
        return boxes, photo.encoded(boxes)
