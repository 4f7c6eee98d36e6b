"""A request as the graph takes it. `serving/lexicon.py` makes one from a caller's `Request`."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class RequestTensors(NamedTuple):
    """The defaults ask for nothing, and take every detection.

    The first five fields are a table of what the caller has said of N labels.

    Attributes:
      keys: [N], each as "source/label".
      names: [N, 4], the `Name` to say, or empty strings to leave that to the model.
      renamed: [N], whether the caller chose that name.
      unwanted: [N], whether `exclude` or `only_listed` rules the label out.
      meanings: [N, M], how well it fits each name of `mention`; 0 for not at all.
      excluded: [E], lower-case words and phrases that must not be written.
      setting_only: [B] or [1], where only the setting and the memory's objects may be spoken of.
      unfilled: What stands in a placeholder that the memory cannot fill.
    """

    keys: Any = np.zeros(0, object)
    names: Any = np.zeros((0, 4), object)
    renamed: Any = np.zeros(0, bool)
    unwanted: Any = np.zeros(0, bool)
    meanings: Any = np.zeros((0, 0), np.int32)
    min_score: Any = 0.0
    excluded: Any = np.zeros(0, object)
    setting_only: Any = np.zeros(1, bool)
    detail: Any = False
    unfilled: Any = "thing"

    def converted(self) -> "RequestTensors":
        return RequestTensors(*map(tf.convert_to_tensor, self, (spec.dtype for spec in SPECS)))


_SHAPES: Any = [None], [None, 4], [None], [None], [None, None], [], [None], [None], [], []
_TYPES = "string string bool bool int32 float32 string bool bool string".split()
SPECS = RequestTensors(*map(tf.TensorSpec, _SHAPES, _TYPES))
