"""Runs other projects' detector exports with plain TensorFlow.

The Object Detection API no longer imports on current TensorFlow, but its exports still run.
"""

import abc
import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections

AUTHORS_KEY_MAP = (
    "FirstStageFeatureExtractor/InceptionResnetV2/InceptionResnetV2/Repeat_1/block17_20/add"
)
_OUTPUTS = ("detection_boxes", "detection_scores", "detection_classes", "num_detections")
_BOX_FEATURES = ("detection_features", "cropped_rpn_box_features")
_MAP = "rpn_features_to_crop"
_CROP = 17


@dataclasses.dataclass(frozen=True)
class Resizer:
    """What `pipeline.config` says of resizing. Both sides are 0 if the image is not padded."""

    min_side: int = 0
    max_side: int = 0

    @classmethod
    def beside(cls, path: str) -> "Resizer | None":
        """The resizer of the export that the file `path` belongs to; None without a config."""
        folder = os.path.dirname(path)
        configs = [os.path.join(f, "pipeline.config") for f in (folder, os.path.dirname(folder))]
        found = next(filter(files.exists, configs), None)
        if found is None:
            return None
        text = re.sub(r"#.*", "", files.read_bytes(found).decode(errors="replace"))
        if not re.search(r"pad_to_max_dimension\s*:\s*[tT]rue", text):
            return cls()
        sides = (re.search(rf"\b{name}_dimension\s*:\s*(\d+)", text) for name in ("min", "max"))
        return cls(
            *(int(m[1]) if m else usual for m, usual in zip(sides, (600, 1024), strict=True))
        )

    def covered(self, image: tf.Tensor) -> tf.Tensor:
        """The share of the network's input, down and across, that is image and not padding."""
        if not self.max_side:
            return tf.ones(2)
        shape = tf.cast(tf.shape(image)[:2], tf.float32)
        scale = tf.minimum(
            self.min_side / tf.reduce_min(shape), self.max_side / tf.reduce_max(shape)
        )
        return tf.round(shape * scale) / self.max_side


class Runner(abc.ABC):
    """An export that takes one image. Without `resizer`, its feature map cannot be placed."""

    resizer: Resizer | None = None

    @abc.abstractmethod
    def outputs(self, image: tf.Tensor) -> Mapping[str, tf.Tensor]:
        """The export's outputs, with their batch axis, and with boxes as fractions."""

    def __call__(self, image: tf.Tensor) -> Detections:
        """One image's rows, without padding, and with class ids for labels."""
        outputs = self.outputs(image)
        count = tf.cast(tf.reshape(outputs["num_detections"], [-1])[0], tf.int32)
        # The rows after `count` are padding, which would read as class 1.
        boxes, scores, classes = (outputs[name][0][:count] for name in _OUTPUTS[:3])
        boxes, scores = tf.reshape(boxes, [-1, 4]), tf.reshape(scores, [-1])
        classes = tf.reshape(tf.cast(classes, tf.int32), [-1])
        keys = self._keys(image, outputs, boxes)  # The export's boxes start with the top.
        return Detections(classes, tf.gather(boxes, [1, 0, 3, 2], axis=1), scores, keys)

    def _keys(
        self, image: tf.Tensor, outputs: Mapping[str, tf.Tensor], boxes: tf.Tensor
    ) -> tf.Tensor:
        count = tf.shape(boxes)[0]
        for name in _BOX_FEATURES:
            if name in outputs and outputs[name].shape.rank and outputs[name].shape[-1]:
                features = outputs[name][0][:count]
                return tf.reduce_mean(features, list(range(1, features.shape.rank - 1)))
        if _MAP not in outputs or self.resizer is None or not outputs[_MAP].shape[-1]:
            return tf.zeros([count, 0])
        on_map = boxes * tf.tile(self.resizer.covered(image), [2])
        crops = tf.image.crop_and_resize(
            outputs[_MAP], on_map, tf.zeros([count], tf.int32), [_CROP] * 2
        )
        return tf.reduce_mean(crops, [1, 2])


class FrozenGraph(Runner):
    """The API's TensorFlow 1 export. That of the authors' architecture gives their keys."""

    def __init__(self, path: str) -> None:
        try:
            graph = tf.compat.v1.GraphDef.FromString(files.read_bytes(path))
        except DecodeError:
            raise DnocError(f"{path} is not a frozen TensorFlow graph.") from None
        nodes = {node.name for node in graph.node}
        if absent := [name for name in ("image_tensor", *_OUTPUTS) if name not in nodes]:
            raise DnocError(
                f"{path} is not an Object Detection API graph: it has no '{absent[0]}'."
            )
        wanted = {name: name for name in (*_OUTPUTS, *_BOX_FEATURES)} | {_MAP: AUTHORS_KEY_MAP}
        fetches = {name: f"{node}:0" for name, node in wanted.items() if node in nodes}
        if _MAP in fetches:
            fetches = {name: fetches[name] for name in (*_OUTPUTS, _MAP)}
        wrapped = tf.compat.v1.wrap_function(
            lambda: tf.graph_util.import_graph_def(graph, name=""), []
        )
        self._function = wrapped.prune("image_tensor:0", fetches)
        pads = any(
            node.name.startswith("Preprocessor/") and node.op.startswith("Pad")
            for node in graph.node
        )
        self.resizer = Resizer.beside(path) or (None if pads else Resizer())

    def outputs(self, image: tf.Tensor) -> Mapping[str, tf.Tensor]:
        return dict(self._function(image[None]))


class SavedModel(Runner):
    """A SavedModel from the API or, told by its `image_info` output, from the Model Garden."""

    def __init__(self, path: str) -> None:
        try:
            self._loaded = tf.saved_model.load(os.path.dirname(path))
            self._function = self._loaded.signatures["serving_default"]
        except (OSError, ValueError, KeyError, tf.errors.OpError) as error:
            raise DnocError(
                f"{path} cannot be loaded: {' '.join(str(error).split())[:160]}"
            ) from None
        inputs: dict[str, Any] = self._function.structured_input_signature[1]
        if absent := [name for name in _OUTPUTS if name not in self._function.structured_outputs]:
            raise DnocError(f"{path} is not a detector's export: it has no output '{absent[0]}'.")
        if len(inputs) != 1 or next(iter(inputs.values())).shape.rank != 4:
            raise DnocError(
                f"{path} does not take pixels. Export it with --input_type=image_tensor."
            )
        ((self._name, self._spec),) = inputs.items()
        self.resizer = Resizer.beside(path)

    def outputs(self, image: tf.Tensor) -> Mapping[str, tf.Tensor]:
        batch, height, width, _ = self._spec.shape
        if height and width:
            image = tf.round(tf.image.resize(image, [height, width], antialias=True))
        images = tf.tile(tf.cast(image, self._spec.dtype)[None], [batch or 1, 1, 1, 1])
        outputs = dict(self._function(**{self._name: images}))
        if "image_info" in outputs:  # Boxes are pixels of the resized image: size times scale.
            size, _, scale, _ = tf.unstack(outputs["image_info"][0], 4)
            boxes = outputs["detection_boxes"]
            # RetinaNet's `output_normalized_coordinates` gives fractions, and leaves no other sign.
            pixels = tf.reduce_max(boxes) > 1
            outputs["detection_boxes"] = tf.where(pixels, boxes / tf.tile(size * scale, [2]), boxes)
        return outputs
