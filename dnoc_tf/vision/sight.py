"""Seeing, from photos to scenes: the vision models, then recognition. It knows of no writer."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.formats.detections import Detections, Source
from dnoc_tf.formats.photos import Photo, read_photo
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.vision import VisionGraphs, as_arrays


class View(NamedTuple):
    """One image to look at.

    Attributes:
      given: From its pixels, gives the caller's detections, best first and with their `sources`.
        If it gives None, the model's own detector looks.
    """

    photo: Photo | None
    given: Callable[[np.ndarray | None], Detections | None]


class Seen(NamedTuple):
    """A view's scene, and whether the caller's detections called the photo empty."""

    scene: Scene
    is_empty: bool = False


class Sight(NamedTuple):
    """Loaded vision models. With none, it gives the scenes of the given boxes alone.

    Attributes:
      stands_in: Whether the detector looks where the caller's detections are empty.
        Otherwise nothing is looked for there.
    """

    graphs: VisionGraphs | None = None
    recognition: Recognition | None = None
    stands_in: bool = False

    def see(self, views: Iterable[View], required: Collection[str] = ()) -> Iterator[Future[Seen]]:
        """Looks at several views at once. A view that fails raises only from its own future.

        Args:
          required: Labels, in lower case, of which recognition must leave a detection in place.
        """
        return map_ahead(lambda view: self._see(view, required), views)

    def _see(self, view: View, required: Collection[str]) -> Seen:
        image = None if view.photo is None else read_photo(view.photo)
        given = view.given(image)
        if image is None or self.graphs is None:
            return Seen(VisionGraphs()(None, given))
        is_empty = given is not None and not given
        sight = self._replace(recognition=None) if is_empty and not self.stands_in else self
        given = None if is_empty and self.stands_in else given
        return Seen(as_arrays(sight.tensors(tf.constant(image), given, required)), is_empty)

    def tensors(
        self, image: tf.Tensor, given: Detections | None = None, required: Collection[str] = ()
    ) -> Scene:
        """A photo's scene, eagerly or in an export's graph."""
        assert self.graphs is not None
        scene, cells = self.graphs.tensors(image, given)
        rows = tf.shape(scene.detections.scores)
        sources = tf.fill(rows, Source.DETECTOR) if given is None else given.sources
        found = scene.detections.replace(
            sources=tf.convert_to_tensor(sources, tf.string),
            binding=tf.fill(rows, given is not None),
        )
        scene = scene.with_detections(found)
        if self.recognition is not None:
            scene = self.recognition(image, scene, cells, given is not None, required)
        return self.graphs.with_grid(scene, image)
