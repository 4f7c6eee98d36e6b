"""What the vision models make of an image: all that a writer ever sees of it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dnoc_tf.formats.detections import Detections


class Widths(NamedTuple):
    """How wide a scene's vectors are. 0 means that there is no such vector."""

    feature: int = 0
    detector_key: int = 0
    encoder_key: int = 0
    grid: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """One image, or with a leading batch axis, several.

    Attributes:
      feature: [F], the image feature. All zeros stands for "no photo".
      detections: By falling score, with both kinds of key.
      grid: [N, G], the image tokens of a `GridEncoder`, if there is one. Rows of zeros are padding.
    """

    feature: Any
    detections: Detections
    grid: Any = None

    def named(self) -> dict[str, Any]:
        """The scene as graphs and signatures pass it."""
        grid = {} if self.grid is None else {"grid": self.grid}
        return {"feature": self.feature, **self.detections.columns(), **grid}

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> "Scene":
        columns = {name: named[name] for name in named if name not in ("feature", "grid")}
        return cls(named["feature"], Detections(**columns), named.get("grid"))

    def with_detections(self, detections: Detections) -> "Scene":
        return dataclasses.replace(self, detections=detections)

    @staticmethod
    def specs(widths: Widths, batch: tuple[None, ...] = (None,)) -> dict[str, tf.TensorSpec]:
        shapes: dict[str, list[int | None]] = {
            "feature": [widths.feature],
            "labels": [None],
            "boxes": [None, 4],
            "scores": [None],
            "detector_keys": [None, widths.detector_key],
            "encoder_keys": [None, widths.encoder_key],
        }
        shapes |= {"grid": [None, widths.grid]} if widths.grid else {}
        return {
            name: tf.TensorSpec(
                [*batch, *shape], tf.string if name == "labels" else tf.float32, name
            )
            for name, shape in shapes.items()
        }

    @property
    def widths(self) -> Widths:
        vectors = (self.feature, self.detections.detector_keys, self.detections.encoder_keys)
        return Widths(*(v.shape[-1] for v in (*vectors, self.grid) if v is not None))


def batched(scenes: Sequence[Scene], specs: Mapping[str, tf.TensorSpec]) -> dict[str, tf.Tensor]:
    """Scenes of NumPy arrays as one padded batch. What a scene lacks is zeros."""
    batch = {}
    for name, spec in specs.items():
        rows = max(len(scene.grid if name == "grid" else scene.detections) for scene in scenes)
        shape = [len(scenes), *(rows if side is None else side for side in spec.shape[1:])]
        values = np.full(shape, "" if spec.dtype == tf.string else 0, spec.dtype.as_numpy_dtype)
        for row, scene in enumerate(scenes if values.size else ()):
            if (value := scene.named().get(name)) is not None and value.size:
                values[row, : len(value)] = value
        batch[name] = tf.constant(values, spec.dtype)
    return batch
