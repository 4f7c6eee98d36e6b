"""A preset or an export, loaded: its vision models, and its writer as a graph."""

import contextlib
import functools
import json
import threading
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.photos import Photo, read_photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.modeling.writer import SEARCH_OUTPUTS
from dnoc_tf.serving import stored, tracing, version_2
from dnoc_tf.serving.export_info import THINGS_FILE, ExportInfo
from dnoc_tf.text.caption import Caption, captions_from
from dnoc_tf.vision.recognisers.things import Things
from dnoc_tf.vision.scene import Scene
from dnoc_tf.vision.sight import Sight
from dnoc_tf.vision.text_vectors import text_vectors
from dnoc_tf.vision.vision import Vision, VisionGraphs

_LISTS_KEPT = 8


def vision_of(info: ExportInfo) -> Vision:
    """The vision models that an export names, checked against those it was trained on."""
    vision = Vision.from_config(info.vision_config or {})
    for part, identity in vision.identity().items():
        info.check_vision(part, identity)
    return vision


def vectors_of(info: ExportInfo, texts: Sequence[str], encoder: Any = None) -> np.ndarray:
    """Texts' vectors. Unless it is given, the encoder is only made if a text is new."""

    def checked() -> Any:
        found = encoder or Vision.from_config(info.vision_config or {}).encoder
        info.check_vision("encoder", found and found.identity())
        return found

    return text_vectors(texts, info.vision["encoder"], checked)


class Export:
    """Loads each part when it is first needed. Several threads may use it.

    Args:
      examples: What to know by sight, in place of what the export was made with.
      min_score: The least score of a recognised thing.
    """

    def __init__(
        self,
        folder: str,
        info: ExportInfo,
        examples: ExamplePhotos | None = None,
        min_score: float = 0.0,
    ) -> None:
        self.info = info
        self.things = Things.read(f"{folder}/{THINGS_FILE}")
        self._folder = folder
        self._examples = examples
        self._min_score = min_score
        self._seeing, self._writing = threading.Lock(), threading.Lock()
        self._sights = functools.lru_cache(_LISTS_KEPT)(self._sight)
        self._module = stored.load_module(folder) if stored.is_traced(folder) else None

    def _writer(self) -> Any:
        with self._writing:
            self._module = self._module or tracing.traced(self._folder, self.info)
            return self._module.describe

    def _prepare_writer(self) -> None:
        with contextlib.suppress(DnocError):  # `describe` raises it again.
            self._writer()

    @functools.cached_property
    def _graphs(self) -> VisionGraphs:
        if self.info.holds_vision:
            return VisionGraphs(**{n: getattr(self._module, n, None) for n in vars(VisionGraphs())})
        vision = vision_of(self.info)
        if vision.encoder and vision.grid_encoder:  # The other presets keep their captions.
            fastest = runtime.fastest_precision()
            vision.encoder.default_precision = vision.grid_encoder.default_precision = fastest
        threading.Thread(target=self._prepare_writer).start()  # On another core, meanwhile.
        return vision.graphs()

    @functools.cached_property
    def _things_with_examples(self) -> Things:
        return self.things.with_examples(self._examples, self._graphs)

    @functools.cached_property
    def _encoder(self) -> Any:
        """For lists that change from call to call. It keeps its text tower once that is loaded."""
        if encoder := Vision.from_config(self.info.vision_config or {}).encoder:
            encoder.text_encoder = functools.cache(encoder.text_encoder)
        return encoder

    def _sight(self, objects_json: str) -> tuple[Sight, Things]:
        info, graphs = self.info, self._graphs
        # An older writer cannot be kept to the setting, and reads no photo without detections.
        stands_in = bool(info.vision["detector"]) and "allowed" not in info.options
        if not info.recognises:
            return Sight(graphs, None, stands_in), self.things
        is_first = not self._sights.cache_info().currsize  # One list alone need not keep the tower.
        vectors = functools.partial(vectors_of, info, encoder=None if is_first else self._encoder)
        things = self._things_with_examples.with_objects(json.loads(objects_json), vectors)
        calibration = stored.read_calibration(self._folder)
        recognition = things.recognition(graphs, vectors, info.labels, calibration, self._min_score)
        return Sight(graphs, recognition, stands_in), things

    def sight(self, objects: Objects | None) -> tuple[Sight, Things]:
        """What sees photos, and what it recognises: the `objects`, or else the export's own."""
        if not self.info.reads_photos:
            return Sight(), self.things
        with self._seeing:
            return self._sights(json.dumps(objects))

    def describe(
        self,
        scenes: Sequence[Scene],
        excluded: Collection[str] = (),
        allowed: Collection[str] = (),
        detail: bool = False,
    ) -> list[tuple[Caption, dict[str, float]]]:
        """Captions the scenes as one batch, each with the `SEARCH_OUTPUTS` that the graph gives."""
        options = {"excluded": list(excluded), "allowed": list(allowed), "detail": detail}
        graph = self._writer()
        inputs = {
            name: tf.constant(options[name], spec.dtype)
            if name in options
            else _padded([scene.named().get(name) for scene in scenes], spec, _rows(scenes, name))
            for name, spec in graph.input_signature[0].items()
        }
        written = dict(graph(inputs))
        if "sources" not in written:
            written["sources"] = version_2.sources_of(written, scenes)
        search = {
            name: written[name].numpy().tolist() for name in SEARCH_OUTPUTS if name in written
        }
        return [
            (caption, {name: column[row] for name, column in search.items()})
            for row, caption in enumerate(captions_from(written))
        ]

    @property
    def recognises_by_itself(self) -> bool:
        """Whether it is of format version 2, with its own recognition, and no other examples."""
        info, is_old = self.info, not self.info.options and self._examples is None
        return is_old and info.recognises and info.holds_vision and bool(info.vision["detector"])

    def own_caption(self, photo: Photo) -> Caption:
        return version_2.own_caption(self._module, read_photo(photo), self.things, self.info.labels)


def _rows(scenes: Sequence[Scene], name: str) -> int:
    return max(len(scene.grid if name == "grid" else scene.detections) for scene in scenes)


def _padded(values: Sequence[np.ndarray | None], spec: tf.TensorSpec, rows: int) -> tf.Tensor:
    """One input of a batch. What a scene lacks is zeros."""
    shape = [len(values), *(rows if side is None else side for side in spec.shape[1:])]
    batch = np.full(shape, "" if spec.dtype == tf.string else 0, spec.dtype.as_numpy_dtype)
    for row, value in enumerate(values if batch.size else ()):
        if value is not None and value.size:
            batch[row, : len(value)] = value
    return tf.constant(batch, spec.dtype)
