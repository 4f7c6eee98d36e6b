"""The list and the examples that a captioner recognises, as vectors. An export may store them."""

import dataclasses
import json
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from dnoc_tf.common import arrays, files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.photos import Photo, read_photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.text import names
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.examples import Examples
from dnoc_tf.vision.recognisers.names import BuiltInNouns, ListedNames, Vectors, prompts
from dnoc_tf.vision.recognisers.recogniser import Recogniser
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.vision import VisionGraphs

_NONE = np.zeros((0, 0), np.float32)


@dataclasses.dataclass(frozen=True)
class Things:
    """What is looked for.

    Attributes:
      objects: None for the built-in list.
      object_vectors: [objects, F], the text vectors of their names.
      example_vectors: [examples, F], the mean vector of each thing's photos.
    """

    objects: Objects | None = None
    object_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    examples: Sequence[str] = ()
    example_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)

    @classmethod
    def read(cls, path: str) -> "Things":
        """Those that an export was made with. With no file, the built-in list."""
        if not files.exists(path):
            return cls()
        stored = arrays.read(path)
        return cls(**json.loads(str(stored.pop("names"))), **stored)  # type: ignore[arg-type]

    def write(self, path: str) -> None:
        if self.objects is not None or self.examples:
            named = json.dumps({"objects": self.objects, "examples": self.examples})
            vectors = {n: getattr(self, n) for n in ("object_vectors", "example_vectors")}
            arrays.write(path, {"names": named, **vectors})

    def with_objects(self, objects: Objects | None, vectors: Vectors) -> "Things":
        """With another list, if one is given."""
        if objects is None:
            return self
        found = vectors(prompts(_spoken(objects))) if objects else _NONE
        return dataclasses.replace(self, objects=objects, object_vectors=found)

    def with_examples(self, examples: ExamplePhotos | None, graphs: VisionGraphs) -> "Things":
        """With other examples, if some are given."""
        if examples is None:
            return self

        def vector(photo: Photo) -> np.ndarray:
            return graphs.tensors(tf.constant(read_photo(photo)), Detections.of([]))[
                0
            ].feature.numpy()

        every, means = [photo for photos in examples.values() for photo in photos], []
        vectors = map_ahead(vector, every)
        with progress_bar("Looking at the examples", len(every), "photo") as bar:
            for photos in examples.values():
                means.append(np.mean([next(vectors).result() for _ in photos], 0))
                bar.update(len(photos))
        return dataclasses.replace(self, examples=list(examples), example_vectors=np.array(means))

    def name_of(self, label: str, source: str) -> Sequence[str]:
        """How a recognised thing is said: a `Name`, or empty strings to leave it to the model."""
        if source == Examples.source:
            return names.proper(label) if label[0].isupper() else names.name_of(label, None, True)
        if source == ListedNames.source and self.objects:
            spoken, plural = self.objects[label]
            return names.name_of(spoken or label, plural or None, bool(spoken))
        return names.UNSET

    def recognition(
        self,
        graphs: VisionGraphs,
        vectors: Vectors,
        classes: Sequence[str],
        calibration: Calibration,
        min_score: float = 0.0,
    ) -> Recognition:
        """What recognises these things, beside a detector that has the `classes`."""
        recognisers: list[Recogniser] = []
        if self.examples:
            mean = calibration.mean_photo
            recognisers.append(Examples(self.examples, self.example_vectors, mean))
        if self.objects is None:
            recognisers.append(BuiltInNouns(vectors, classes, calibration))
        elif self.objects:
            labels, own, spoken = list(self.objects), self.object_vectors, _spoken(self.objects)
            recognisers.append(ListedNames(labels, own, vectors, classes, calibration, spoken))
        return Recognition(graphs, recognisers, classes, vectors, calibration, min_score)


def _spoken(objects: Objects) -> list[str]:
    return [names.label_key(said[0] or label) for label, said in objects.items()]
