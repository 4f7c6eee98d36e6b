"""What the vision models make of an image: all that a captioner ever sees of it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from dnoc_tf.formats.detections import Detections


class Widths(NamedTuple):
    """How wide a scene's vectors are. 0 means that there is no such vector."""

    feature: int = 0
    detector_key: int = 0
    encoder_key: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """One image, or with a leading batch axis, several.

    Attributes:
      feature: [F], the image feature. All zeros stands for "no photo".
      detections: By falling score, with both kinds of key.
    """

    feature: Any
    detections: Detections

    def named(self) -> dict[str, Any]:
        """The scene as graphs and signatures pass it."""
        return {"feature": self.feature, **self.detections.columns()}

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> "Scene":
        return cls(named["feature"], Detections(**{k: named[k] for k in named if k != "feature"}))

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
        return {
            name: tf.TensorSpec(
                [*batch, *shape], tf.string if name == "labels" else tf.float32, name
            )
            for name, shape in shapes.items()
        }

    @property
    def widths(self) -> Widths:
        vectors = (self.feature, self.detections.detector_keys, self.detections.encoder_keys)
        return Widths(*(vector.shape[-1] for vector in vectors))
