"""The list and the examples that a captioner recognises, as vectors. An export may store them."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common import arrays, files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.formats.photos import Photo, read_photo
from dnoc_tf.formats.things import OTHERS, ExamplePhotos, Objects
from dnoc_tf.text import names
from dnoc_tf.vision import dinov2
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.recognisers.examples import Examples, Prototypes, stacked, teach, vector_of
from dnoc_tf.vision.recognisers.names import BuiltInNouns, ListedNames, Usual, Vectors, prompts
from dnoc_tf.vision.recognisers.parts import PARTS, Parts
from dnoc_tf.vision.recognisers.recogniser import Recogniser
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.vision import VisionGraphs

_NONE = np.zeros((0, 0), np.float32)


@dataclasses.dataclass(frozen=True)
class Queries:
    """What is looked for.

    Attributes:
      objects: None for the built-in list.
      object_vectors: [objects, F], the text vectors of their names.
      example_vectors: [examples, F], the mean vector of each thing's photos.
      prototypes: Their parts. None in format version 2.
      other_vectors: [O, F], the vector of each look-alike.
    """

    objects: Objects | None = None
    object_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    examples: Sequence[str] = ()
    example_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    prototypes: Prototypes | None = None
    other_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)

    @classmethod
    def read(cls, path: str) -> "Queries":
        """Those that an export was made with. With no file, the built-in list."""
        if not files.exists(path):
            return cls()
        stored: dict[str, Any] = arrays.read(path)
        if "crops" in stored:
            stored["prototypes"] = Prototypes(
                Parts(*map(stored.pop, Parts._fields)), stored.pop("crops")
            )
        return cls(**json.loads(str(stored.pop("names"))), **stored)

    def write(self, path: str) -> None:
        if self.objects is not None or self.examples:
            named = json.dumps({"objects": self.objects, "examples": self.examples})
            vectors = {
                n: getattr(self, n) for n in ("object_vectors", "example_vectors", "other_vectors")
            }
            if self.prototypes:
                vectors |= {**self.prototypes.parts._asdict(), "crops": self.prototypes.crops}
            arrays.write(path, {"names": named, **vectors})

    def with_objects(self, objects: Objects | None, vectors: Vectors) -> "Queries":
        """With another list, if one is given."""
        if objects is None:
            return self
        found = vectors(prompts(_spoken(objects))) if objects else _NONE
        return dataclasses.replace(self, objects=objects, object_vectors=found)

    def with_examples(self, examples: ExamplePhotos | None, graphs: VisionGraphs) -> "Queries":
        """With other examples, if some are given."""
        if examples is None:
            return self

        if examples:
            _load_patches(graphs)

        def learn(photos: Sequence[Photo]) -> tuple[np.ndarray, Prototypes]:
            images = [read_photo(photo) for photo in photos[:PARTS]]
            mean = np.mean([vector_of(tf.constant(image), graphs) for image in images], 0)
            return mean, teach(images, graphs)

        things = {name: photos for name, photos in examples.items() if name != OTHERS}
        every, learned = [*things.values(), *([photo] for photo in examples.get(OTHERS, ()))], []
        with progress_bar("Looking at the examples", len(every), "thing") as bar:
            for future in map_ahead(learn, every):
                learned.append(future.result())
                bar.update()
        learned, others = learned[: len(things)], [each.crops for _, each in learned[len(things) :]]
        means = np.array([mean for mean, _ in learned])
        prototypes = stacked([each for _, each in learned]) if learned else None
        return dataclasses.replace(
            self,
            examples=[*things],
            example_vectors=means,
            prototypes=prototypes,
            other_vectors=np.array(others),
        )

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
        usual, taught = Usual(vectors, classes, calibration), self.prototypes
        if self.examples:
            if taught:
                _load_patches(graphs)
            own = taught.crops if taught else self.example_vectors
            every, mean = np.array([*own, *self.other_vectors]), calibration.mean_photo
            recognisers.append(Examples(self.examples, every, mean, taught and taught.parts))
            # One kind for all photos. A crop may be only a paw, so it borrows from the examples.
            recognisers[0].nouns = usual.kinds(own + self.example_vectors / 3)
        if self.objects is None:
            recognisers.append(BuiltInNouns(usual))
        elif self.objects:
            labels, own, spoken = list(self.objects), self.object_vectors, _spoken(self.objects)
            kinds_given = [names.label_key("".join(said[2:])) for said in self.objects.values()]
            nouns = [kind or name for kind, name in zip(kinds_given, spoken, strict=True)]
            recognisers.append(ListedNames(labels, own, usual, nouns))
        return Recognition(graphs, recognisers, usual, min_score)


def _load_patches(graphs: VisionGraphs) -> None:
    graphs.patches = graphs.patches or dinov2.patches_graph()


def _spoken(objects: Objects) -> list[str]:
    return [names.label_key(said[0] or label) for label, said in objects.items()]
