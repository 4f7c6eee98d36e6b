"""What an image encoder and a detector must provide.

Both take one upright uint8 RGB image, [height, width, 3], of any size, and use TensorFlow ops only,
so that they can be traced once and exported. Constructors are cheap: weights are read by `load`.
"""

import abc
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.vision.pooling import pool_boxes

_Model = TypeVar("_Model", bound="FrozenModel")


class Encoding(NamedTuple):
    """An encoder's view of one image.

    Attributes:
      feature: [F], the paper's φ_e(I).
      feature_map: [h, w, C], covering the whole image.
    """

    feature: tf.Tensor
    feature_map: tf.Tensor


class FrozenModel(tf.Module, abc.ABC):
    """A pretrained network. Attributes that hold variables are saved with an export.

    Attributes:
      default_precision: For a model that has a choice, unless `$DNOC_PRECISION` is set.
    """

    default_precision = "float32"

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON. By default the attributes of the same names."""
        names = inspect.signature(type(self).__init__).parameters
        values = {name: getattr(self, name) for name in names if name not in ("self", "name")}
        return {
            name: {"class": _path(type(value)), "config": value.get_config()}
            if isinstance(value, FrozenModel)
            else value
            for name, value in values.items()
        }

    @classmethod
    def from_config(cls: type[_Model], config: dict[str, Any]) -> _Model:
        arguments = {
            name: _class_at(value["class"]).from_config(value["config"])
            if isinstance(value, dict) and "class" in value
            else value
            for name, value in config.items()
        }
        return cls(**arguments)

    @abc.abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything that decides the outputs, as JSON: a name, a hash of the weights, settings.

        Records and models are matched by this, so it must not hold paths.
        """

    def load(self) -> None:
        """Reads the weights. Called once, eagerly, before the first image."""


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _class_at(path: str) -> type[FrozenModel]:
    """A stored file may name any class, so only this package's modules are imported for it."""
    module, _, name = path.rpartition(".")
    if module.startswith("dnoc_tf.vision."):
        importlib.import_module(module)
    found = getattr(sys.modules.get(module), name, None)
    if not (isinstance(found, type) and issubclass(found, FrozenModel)):
        raise DnocError(f"This needs the vision model {path}. Import it, or export with --vision.")
    return found


class ImageEncoder(FrozenModel):
    @abc.abstractmethod
    def encode(self, image: tf.Tensor) -> Encoding: ...

    def pool(self, feature_map: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """[D, C]: a vector for each of the boxes, [D, 4]."""
        return pool_boxes(feature_map, boxes)


class ImageTextEncoder(ImageEncoder):
    """An encoder of unit vectors, whose product with a text's says how well the two match.

    Attributes:
      map_shape: The shape of every feature map, once it is loaded.
    """

    map_shape: Sequence[int]

    def scale_and_bias(self) -> tuple[float, float]:
        """Its map from a cosine to a logit. Recognition's thresholds are in such logits."""
        return 100.0, -10.0

    @abc.abstractmethod
    def text_encoder(self, precision: str = "float32") -> Callable[[Sequence[str]], np.ndarray]:
        """Reads the weights for texts, which no export holds. The function gives [N, F]."""


class GridEncoder(FrozenModel):
    """Turns an image into tokens for a pretrained language model."""

    @abc.abstractmethod
    def grid(self, image: tf.Tensor) -> tf.Tensor:
        """[N, G]: a token for each cell of a grid over the image. N may vary with its shape."""


class Detector(FrozenModel):
    """Finds objects. Set `backbone` if it starts from an encoder's feature map.

    When that backbone is also the experiment's encoder, it runs only once for each image.
    """

    backbone: ImageEncoder | None = None

    @abc.abstractmethod
    def class_names(self) -> list[str]:
        """The paper's W_det. Detections with any other label are dropped."""

    @abc.abstractmethod
    def detect(self, image: tf.Tensor, encoding: Encoding | None) -> Detections:
        """The objects of `image`, in any order, with `detector_keys` if it has features for them.

        `encoding` comes from `backbone`, if there is one.
        """
