"""Joins an encoder and a detector into one function from a photo to a `Scene`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import gin
import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import warn
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.vision.interfaces import (
    Detector,
    Encoding,
    FrozenModel,
    GridEncoder,
    ImageEncoder,
    ImageTextEncoder,
)
from dnoc_tf.vision.scene import Scene, Widths
from dnoc_tf.vision.text_reader import TextReader

_IMAGE = tf.TensorSpec([None, None, 3], tf.uint8, "image")
_SPECS = Scene.specs(Widths(), ())


def _as_stored(vectors: tf.Tensor) -> tf.Tensor:
    """Rounds to the half precision of records, so that training and captioning see the same."""
    limited = tf.clip_by_value(vectors, tf.float16.min, tf.float16.max)
    return tf.cast(tf.cast(limited, tf.float16), tf.float32)


def _scene(encoder: ImageEncoder, encoding: Encoding, found: Detections) -> tuple[tf.Tensor, ...]:
    """A scene's tensors in the order of `Scene.specs`, which is how exports store these graphs.

    An image-text encoder's feature map comes last, for `VisionGraphs.pool`.
    """
    boxes, keys = tf.clip_by_value(found.boxes, 0.0, 1.0), found.detector_keys
    keys = tf.zeros([tf.size(found.scores), 0]) if keys is None else keys
    vectors = encoding.feature, keys, encoder.pool(encoding.feature_map, boxes)
    feature, detector_keys, encoder_keys = map(_as_stored, vectors)
    cells = [encoding.feature_map] if isinstance(encoder, ImageTextEncoder) else []
    return feature, found.labels, boxes, found.scores, detector_keys, encoder_keys, *cells


def _decoded(texts: np.ndarray) -> np.ndarray:
    return np.array([text.decode() for text in texts.flat], object).reshape(texts.shape)


def _load_in_turn(models: Sequence[FrozenModel | None]) -> None:
    for model in filter(None, models):
        model.load()


@gin.configurable
class Vision(FrozenModel):
    """The frozen models of an experiment.

    Args:
      encoder: Gives the image feature. None for an experiment on boxes alone.
      detector: None if the data set brings its own detections.
      max_detections: How many of an image's best detections are kept.
      min_score: Detections with a lower score are dropped.
      grid_encoder: Gives the image tokens that the fluent writer reads.
      text_reader: Adds the image's lines of text to its detections.
    """

    def __init__(
        self,
        encoder: ImageEncoder | None = None,
        detector: Detector | None = None,
        max_detections: int = 40,
        min_score: float = 0.1,
        grid_encoder: GridEncoder | None = None,
        text_reader: TextReader | None = None,
    ) -> None:
        super().__init__()
        for name, model in (("detector", detector), ("grid_encoder", grid_encoder)):
            if model is not None and encoder is None:
                raise DnocError(f"Vision.{name} is set, so Vision.encoder must be set too.")
        self.encoder = encoder
        self.detector = detector
        self.max_detections = max_detections
        self.min_score = min_score
        self.grid_encoder = grid_encoder
        self.text_reader = text_reader
        self._loaded = False

    def identity(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder and self.encoder.identity(),
            "detector": self.detector and self.detector.identity(),
            "max_detections": self.max_detections,
            "min_score": self.min_score,
            **({"grid_encoder": self.grid_encoder.identity()} if self.grid_encoder else {}),
            **({"text_reader": self.text_reader.identity()} if self.text_reader else {}),
        }

    def load(self) -> None:
        """Reads the weights, unless that is done."""
        if self._loaded:
            return
        detector, encoder = self.detector, self.encoder
        backbone = detector and detector.backbone
        if detector and backbone and encoder and backbone.identity() == encoder.identity():
            detector.backbone, backbone = encoder, None
        # These load side by side, but a detector comes after its backbone.
        groups = [[encoder], [backbone, detector]] if backbone else [[encoder, detector]]
        for loaded in map_ahead(_load_in_turn, [[self.grid_encoder, self.text_reader], *groups]):
            loaded.result()
        self._loaded = True

    def _see(self, image: tf.Tensor) -> tuple[tf.Tensor, ...]:
        assert self.encoder is not None and self.detector is not None
        encoding, backbone = self.encoder.encode(image), self.detector.backbone
        shared = encoding if backbone is self.encoder else backbone and backbone.encode(image)
        found = self.detector.detect(image, shared)
        named = tf.reduce_any(found.labels[:, None] == self.detector.class_names(), 1)
        best = tf.argsort(found.scores, direction="DESCENDING", stable=True)
        best = tf.boolean_mask(best, tf.gather(named & (found.scores >= self.min_score), best))
        found = found.map(lambda column: tf.gather(column, best[: self.max_detections]))
        return _scene(self.encoder, encoding, found)

    def _see_at(
        self, image: tf.Tensor, labels: tf.Tensor, boxes: tf.Tensor, scores: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        assert self.encoder is not None
        return _scene(self.encoder, self.encoder.encode(image), Detections(labels, boxes, scores))

    def graphs(self) -> "VisionGraphs":
        """Loads the weights, and returns functions that trace only once."""
        self.load()
        graphs = VisionGraphs(read_text=self.text_reader)
        given = [_SPECS[name] for name in ("labels", "boxes", "scores")]
        if self.encoder is not None:
            graphs.see_at = tf.function(self._see_at, [_IMAGE, *given], autograph=False)
        if self.detector is not None:
            graphs.see = tf.function(self._see, [_IMAGE], autograph=False)
        if isinstance(self.encoder, ImageTextEncoder):
            specs = [tf.TensorSpec(self.encoder.map_shape, tf.float32), _SPECS["boxes"]]
            graphs.pool = tf.function(self.encoder.pool, specs, autograph=False)
        if (grid_encoder := self.grid_encoder) is not None:
            graphs.grid = tf.function(
                lambda image: _as_stored(grid_encoder.grid(image)), [_IMAGE], autograph=False
            )
        return graphs


@dataclasses.dataclass
class VisionGraphs:
    """Runs a `Vision`'s graphs, fresh or from an export, on NumPy arrays.

    Attributes:
      see: Runs both models on one uint8 image, [height, width, 3].
      see_at: Takes also labels, boxes and scores, best first, in the detector's place.
      pool: An image-text encoder's `pool`.
      grid: A grid encoder's `grid`.
      patches: `Dinov2`, which is loaded only for example photos.
      read_text: A `TextReader`. It is no graph, so only `with_text` runs it.
    """

    EXPORTED: ClassVar = "see", "see_at", "pool", "grid", "patches"

    see: Any = None
    see_at: Any = None
    pool: Any = None
    grid: Any = None
    patches: Any = None
    read_text: Any = None

    def tensors(self, image: tf.Tensor, given: Detections | None) -> tuple[Scene, tf.Tensor | None]:
        """A photo's scene as tensors, and the feature map if there is a `pool` for it."""
        if given is None:
            tensors = self.see(image)
        else:
            labels = tf.convert_to_tensor(given.labels, tf.string)
            tensors = self.see_at(image, labels, given.boxes, given.scores)
        return Scene.of(dict(zip(_SPECS, tensors, strict=False))), self.pool and tensors[-1]

    def __call__(self, image: np.ndarray | None, given: Detections | None = None) -> Scene:
        """The scene of a photo, of given detections or of both."""
        if image is None and given is not None:
            none = np.zeros((len(given), 0), np.float32)
            return Scene(none.sum(0), given.replace(detector_keys=none, encoder_keys=none))
        pixels = tf.constant(image)
        return self.with_text(
            as_arrays(self.with_grid(self.tensors(pixels, given)[0], pixels)), image
        )

    def with_text(self, scene: Scene, image: np.ndarray | None) -> Scene:
        """A scene of NumPy arrays, with the image's lines of text after its other detections."""
        if self.read_text is None or not (lines := self.read_text(image)):
            return scene
        own, rows = lines.replace(sources=np.full(len(lines), Origin.TEXT, object)).columns(), {}
        for name, column in scene.detections.columns().items():
            blank = np.full((len(lines), *column.shape[1:]), "" if column.dtype == object else 0)
            rows[name] = np.concatenate([column, own.get(name, blank).astype(column.dtype)])
        return scene.with_detections(Detections(**rows))

    def with_grid(self, scene: Scene, image: tf.Tensor) -> Scene:
        return dataclasses.replace(scene, grid=self.grid(image)) if self.grid else scene

    def grid_only(self, image: np.ndarray | None, given: Detections | None) -> Scene:
        """The scene of given detections, the photo's grid and its text, and no other vectors."""
        if image is None or given is None:
            return self(image, given)
        scene = dataclasses.replace(self(None, given), grid=self.grid(image).numpy())
        return self.with_text(scene, image)

    def widths(self) -> Widths:
        if self.see_at is None:
            return Widths()
        tensors = (self.see or self.see_at).get_concrete_function().structured_outputs
        grid = self.grid.get_concrete_function().structured_outputs if self.grid else None
        return Scene.of(dict(zip(_SPECS, tensors, strict=False), grid=grid)).widths


def as_arrays(scene: Scene) -> Scene:
    """A scene of eager tensors as one of NumPy arrays."""
    return Scene.of(
        {
            name: _decoded(tensor.numpy()) if tensor.dtype == tf.string else tensor.numpy()
            for name, tensor in scene.named().items()
        }
    )


def run_alone(detector: Detector, min_score: float) -> Callable[[np.ndarray], Detections]:
    """A detector without an encoder, whose findings a captioner then takes as given ones.

    Classes that its labels do not name are left out, with a warning if they reach `min_score`.
    """
    backbone, known = detector.backbone, set(detector.class_names())
    _load_in_turn([backbone, detector])

    @tf.function(input_signature=[_IMAGE], autograph=False)
    def detect(image: tf.Tensor) -> tuple[tf.Tensor, ...]:
        found = detector.detect(image, backbone and backbone.encode(image))
        return found.labels, tf.clip_by_value(found.boxes, 0.0, 1.0), found.scores

    @functools.cache
    def tell_of(label: str) -> None:
        warn(f"The detector found {label}, which its labels do not name. It is left out.")

    def find(image: np.ndarray) -> Detections:
        labels, boxes, scores = (tensor.numpy() for tensor in detect(image))
        found = Detections(_decoded(labels), boxes, scores)
        named = np.array([label in known for label in found.labels], bool)
        for label in found.labels[~named & (scores >= min_score)]:
            tell_of(label)
        return found.map(lambda column: column[named])

    return find
