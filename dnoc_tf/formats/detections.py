"""Detected objects, as they travel from a file or a detector up to a model's tensors."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dnoc_tf.common.errors import DnocError

MAX_DETECTIONS = 10_000
MAX_LABEL_LENGTH = 200


def check_limits(labels: Sequence[str], where: str) -> None:
    """Checks one image's labels."""
    if len(labels) > MAX_DETECTIONS:
        raise DnocError(
            f"{where}: {len(labels):,} detections in one image; the limit is {MAX_DETECTIONS:,}."
        )
    for label in labels:
        if not isinstance(label, str) or not label.replace("_", " ").strip():
            raise DnocError(f"{where}: the label {label!r} is not a name.")
        if len(label) > MAX_LABEL_LENGTH:
            raise DnocError(
                f"{where}: the label '{label[:30]}...' is over {MAX_LABEL_LENGTH} characters."
            )


@dataclasses.dataclass(frozen=True)
class Detection:
    """One detected object: a row of `Detections`.

    Attributes:
      label: The object's class, as the detector spells it.
      box: `(left, top, right, bottom)` as fractions of the upright photo's width and height.
      score: The detector's confidence, from 0 to 1.
    """

    label: str
    box: tuple[float, float, float, float]
    score: float = 1.0


@dataclasses.dataclass(frozen=True, eq=False)
class Detections:
    """One image's objects, as parallel columns. Those that nothing has filled in yet are None.

    The columns are NumPy arrays, or inside a graph, tensors. In a batch they have a leading axis,
    and rows with an empty label are padding.

    Attributes:
      labels: [D] class names.
      boxes: [D, 4] `(left, top, right, bottom)` fractions.
      scores: [D].
      detector_keys: [D, N_f], the detector's own features.
      encoder_keys: [D, C], the encoder's feature map pooled at each box.
      names: [D, 4], how the caller wants each said: the fields of a `Name`, or empty strings.
      mention: [D], true where the caller requires the sentence to name the object.
      counts: [D], how many objects a row stands for, once a model has put it in its memory.
    """

    labels: Any
    boxes: Any
    scores: Any
    detector_keys: Any = None
    encoder_keys: Any = None
    names: Any = None
    mention: Any = None
    counts: Any = None

    @classmethod
    def of(cls, rows: Iterable[Detection]) -> "Detections":
        """Checks rows that a caller made."""
        rows = list(rows)
        if not all(isinstance(d, Detection) for d in rows):
            raise DnocError("Each detection must be dnoc_tf.Detection(label, box, score).")
        check_limits([d.label for d in rows], "The detections")
        for d in rows:
            box = np.asarray(d.box, np.float64)
            if box.shape != (4,) or not (abs(box - 0.5) < 0.75).all() or (box[2:] < box[:2]).any():
                raise DnocError(
                    f"The box of '{d.label}' is {d.box}. It must be (left, top, right, bottom), "
                    "as fractions of the photo's width and height."
                )
            if not 0 <= d.score <= 1:
                raise DnocError(f"The score of '{d.label}' is {d.score}. It must be from 0 to 1.")
        found = cls.as_written(rows)
        return found.replace(boxes=found.boxes.astype(np.float32).clip(0, 1))

    @classmethod
    def as_written(cls, rows: Sequence[Detection]) -> "Detections":
        """Unchecked rows of a file, whose boxes may still be in its own convention."""
        return cls(
            np.array([d.label for d in rows], object),
            np.array([d.box for d in rows], np.float64).reshape(-1, 4),
            np.array([d.score for d in rows], np.float32),
        )

    def columns(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def replace(self, **columns: Any) -> "Detections":
        return dataclasses.replace(self, **columns)

    def map(self, change: Callable[[Any], Any]) -> "Detections":
        """Changes every column alike, such as by choosing rows."""
        return Detections(**{name: change(column) for name, column in self.columns().items()})

    def best(self, count: int | None = None, min_score: float = 0.0) -> "Detections":
        """The `count` highest-scoring rows of NumPy columns, best first."""
        order = np.argsort(-self.scores, kind="stable")[:count]
        return self.map(lambda column: column[order[self.scores[order] >= np.float32(min_score)]])

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, self.labels, map(tuple, self.boxes.tolist()), self.scores.tolist())
