"""A detector exported by the Object Detection API or by the Model Garden."""

import functools
import os
from typing import Any

import gin
import tensorflow as tf

from dnoc_tf.common import downloads, files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.vision.export_runners import FrozenGraph, SavedModel
from dnoc_tf.vision.interfaces import Detector, Encoding

_FROZEN, _SAVED = "frozen_inference_graph.pb", "saved_model.pb"


def _find(folder: str, name: str, depth: int = 3) -> list[str]:
    if files.exists(path := os.path.join(folder, name)):
        return [path]
    inner = [os.path.join(folder, child) for child in files.list_dir(folder)] if depth else []
    return [
        path for child in inner if files.is_dir(child) for path in _find(child, name, depth - 1)
    ]


@gin.configurable
class ExportedDetector(Detector):
    """A frozen graph or a SavedModel. Keys are its own box features, if it gives any.

    Args:
      source: A URL, an archive, a folder or a `.pb` file. A frozen graph is preferred to a
        SavedModel beside it, since only that gives the authors' keys.
      labels: A `.pbtxt` label map or another labels file, "coco", or a dict of names by id. Classes
        that it does not name are dropped.
    """

    def __init__(self, source: str = gin.REQUIRED, labels: Any = "coco") -> None:
        super().__init__()
        self.source = source if downloads.is_url(source) else files.absolute(source)
        if not downloads.is_url(source) and not files.exists(self.source):
            raise DnocError(f"The detector {source} does not exist.")
        by_id = read_labels(labels).numbered(1)
        self._names = tuple(sorted((k, v) for k, v in by_id.items() if isinstance(k, int)))
        if not self._names:
            raise DnocError(f"{labels} gives no numbers for the detector's classes.")

    def get_config(self) -> dict[str, Any]:
        return {"source": self.source, "labels": {str(key): name for key, name in self._names}}

    @functools.cached_property
    def _path(self) -> str:
        """The export's `.pb` file."""
        place = self.source
        if downloads.is_url(place):
            download = downloads.Download(place)
            place = (
                download.folder() if download.name.endswith(downloads.ARCHIVES) else download.file()
            )
        elif place.endswith(downloads.ARCHIVES):
            place = downloads.unpacked(place)
        found = (
            [place] if not files.is_dir(place) else _find(place, _FROZEN) or _find(place, _SAVED)
        )
        if len(found) != 1:
            holds = f"{len(found)} exports; name one" if found else f"no {_FROZEN} or {_SAVED}"
            raise DnocError(f"The detector {self.source} holds {holds}.")
        return found[0]

    @functools.cached_property
    def _digest(self) -> str:
        parts = [self._path]
        if os.path.basename(self._path) == _SAVED:  # The index holds each variable's checksum.
            parts += _find(os.path.dirname(self._path), "variables.index", depth=1)
        return files.fingerprint([files.digest(part) for part in parts])

    def identity(self) -> dict[str, Any]:
        return {
            "name": "exported detector",
            "weights": self._digest,
            "labels": files.fingerprint(self._names),
        }

    def class_names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self._names))

    def load(self) -> None:
        self.run = (SavedModel if os.path.basename(self._path) == _SAVED else FrozenGraph)(
            self._path
        )

    def detect(self, image: tf.Tensor, encoding: Encoding | None) -> Detections:
        found, (ids, names) = self.run(image), zip(*self._names, strict=True)
        labels = tf.strings.reduce_join(tf.where(found.labels[:, None] == ids, names, ""), 1)
        unnamed = "class " + tf.strings.as_string(found.labels)
        return found.replace(labels=tf.where(labels == "", unnamed, labels))
