"""The list and the examples that a captioner recognises, as vectors. An export may store them."""

import dataclasses
import functools
import io
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common import files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.photos import Photo, read_photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.text import names
from dnoc_tf.vision.recognisers.examples import Examples
from dnoc_tf.vision.recognisers.names import BuiltInNouns, ListedNames, prompts
from dnoc_tf.vision.recognisers.recogniser import Recogniser
from dnoc_tf.vision.recognisers.recognition import Recognition
from dnoc_tf.vision.text_vectors import text_vectors
from dnoc_tf.vision.vision import Vision, VisionGraphs

_FILE = os.path.join("assets.extra", "things.npz")
_NONE = np.zeros((0, 0), np.float32)


@dataclasses.dataclass(frozen=True)
class Things:
    """What is looked for.

    Attributes:
      objects: None for the built-in list.
      object_vectors: [objects, F], the text vectors of their names.
      example_vectors: [examples, F], the mean vector of each thing's photos.
      encoder: What reads new names. By default it is rebuilt from the export's config.
    """

    objects: Objects | None = None
    object_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    examples: Sequence[str] = ()
    example_vectors: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    encoder: Any = None

    def _vectors(self, info: ExportInfo, texts: Sequence[str]) -> np.ndarray:
        def encoder() -> Any:
            found = self.encoder or Vision.from_config(info.vision_config or {}).encoder
            info.check_vision("encoder", found and found.identity())
            return found

        return text_vectors(texts, info.vision["encoder"], encoder)

    @classmethod
    def read(cls, folder: str) -> "Things":
        """Those that an export was made with."""
        if not files.exists(path := os.path.join(folder, _FILE)):
            return cls()
        stored = dict(np.load(io.BytesIO(files.read_bytes(path))))
        return cls(**json.loads(str(stored.pop("names"))), **stored)

    def write(self, folder: str) -> None:
        if self.objects is not None or self.examples:
            named = json.dumps({"objects": self.objects, "examples": self.examples})
            vectors: Any = {n: getattr(self, n) for n in ("object_vectors", "example_vectors")}
            np.savez(content := io.BytesIO(), names=named, **vectors)
            files.write_bytes(os.path.join(folder, _FILE), content.getvalue())

    def with_objects(self, objects: Objects | None, info: ExportInfo) -> "Things":
        """With another list, if one is given."""
        if objects is None:
            return self
        texts = [names.label_key(said[0] or label) for label, said in objects.items()]
        vectors = self._vectors(info, prompts(texts)) if texts else _NONE
        return dataclasses.replace(self, objects=objects, object_vectors=vectors)

    def with_examples(self, examples: ExamplePhotos | None, graphs: VisionGraphs) -> "Things":
        """With other examples, if some are given."""
        if examples is None:
            return self

        def vector(photo: Photo) -> np.ndarray:
            return graphs(read_photo(photo), Detections.of([])).feature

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
        return ("",) * 4

    def recognition(
        self,
        graphs: VisionGraphs,
        info: ExportInfo,
        weights: Mapping[str, tf.Variable],
        min_score: float = 0.0,
    ) -> Recognition:
        """What recognises these things, given the caption model's `weights` by their paths."""
        vectors, classes = functools.partial(self._vectors, info), info.labels
        mean, usual = (
            weights[f"meanings/{name}"].numpy() for name in ("mean_photo", "usual_photos")
        )
        recognisers: list[Recogniser] = []
        if self.examples:
            recognisers.append(Examples(self.examples, self.example_vectors, mean))
        if self.objects is None:
            recognisers.append(BuiltInNouns(vectors, classes, usual))
        elif self.objects:
            labels, own = list(self.objects), self.object_vectors
            recognisers.append(ListedNames(labels, own, vectors, classes, usual))
        keys = list(map(names.label_key, classes))
        return Recognition(graphs, recognisers, classes, vectors(prompts(keys)), min_score)
