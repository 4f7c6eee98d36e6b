"""Detected objects, as they travel from a file or a detector up to a model's tensors."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import libraries
from dnoc_tf.formats.box_conventions import shows_nothing

MAX_DETECTIONS = 10_000
MAX_LABEL_LENGTH = 200
WHOLE_PHOTO = (0.0, 0.0, 1.0, 1.0)
"""The box of an object that is named and not located."""


class Origin:
    """Where a name comes from: the values of `Detections.sources` and of `Mention.source`."""

    DETECTOR, DETECTIONS = "detector", "detections"
    BUILT_IN, OBJECTS, EXAMPLES = RECOGNISED = "built-in", "objects", "examples"
    ASKED_FOR = OBJECTS, EXAMPLES
    TEXT = "text"


def check_limits(labels: Sequence[str], where: str) -> None:
    """Checks one image's labels."""
    if len(labels) > MAX_DETECTIONS:
        raise DnocError(
            f"{where}: {len(labels):,} detections in one image; the limit is {MAX_DETECTIONS:,}."
        )
    for label in labels:
        if not isinstance(label, str) or not label.replace("_", " ").strip():
            raise DnocError(f"{where}: the label {label!r} is not a name.")
        if re.search("[\ud800-\udfff]", label):  # What Python makes of bytes that are no text.
            raise DnocError(f"{where}: the label {label!r} is not valid text. Write it in UTF-8.")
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
    """One image's objects, as parallel columns. Iterating gives each as a `Detection`.

    Public are the `from_` methods, `len`, iterating, `labels`, `boxes` and `scores`.

    The columns are NumPy arrays, or inside a graph, tensors. Those that nothing has filled in yet
    are None. In a batch they have a leading axis, and rows with an empty label are padding.

    Attributes:
      labels: [D] class names.
      boxes: [D, 4] `(left, top, right, bottom)` fractions.
      scores: [D].
      detector_keys: [D, N_f], the detector's own features.
      encoder_keys: [D, C], the encoder's feature map pooled at each box.
      names: [D, 4], how the caller wants each said: the fields of a `Name`, or empty strings.
      mention: [D], true where the caller requires the sentence to name the object.
      counts: [D], how many objects a row stands for, once a model has put it in its memory.
      sources: [D], each row's `Mention.source`.
      binding: [D], true where the name is the caller's, and so is said as typed or not at all.
        Other names are hints, which a writer may better or drop.
      name_vectors: [D, F], the unit text vector of a recognised name, or zeros.
      nouns: [D], a common noun for what is in the box, such as "dog" for Rex, or "".
    """

    labels: Any
    boxes: Any
    scores: Any
    detector_keys: Any = None
    encoder_keys: Any = None
    names: Any = None
    mention: Any = None
    counts: Any = None
    sources: Any = None
    binding: Any = None
    name_vectors: Any = None
    nouns: Any = None

    @classmethod
    def from_arrays(
        cls,
        boxes: Any,
        labels: Any,
        scores: Any = None,
        *,
        size: Sequence[int] | None = None,
        names: Any = None,
    ) -> "Detections":
        """From lists, NumPy arrays or tensors, with a row for each object.

        Args:
          boxes: `(left, top, right, bottom)`, as fractions, or with `size`, as pixels.
          labels: Names, or with `names`, class numbers. A row whose name is empty or "N/A" is
            left out, with a warning: Grounding DINO gives such rows.
          scores: From 0 to 1. By default 1.
          size: The photo's `(width, height)`.
          names: The classes' names, as a dict by number or as a list.
        """
        rows = list(map(Detection, *libraries.columns(boxes, labels, scores, size, names)))
        named = [row for row in rows if str(row.label).strip() not in ("", "N/A")]
        if len(named) < len(rows):
            warn(f"{len(rows) - len(named):,} detection(s) have no label, and are left out.")
        return cls.of(named)

    @classmethod
    def from_transformers(
        cls, result: Any, id2label: Any = None, *, size: Sequence[int] | None = None
    ) -> "Detections":
        """From one image's result of `post_process_object_detection`, or of a pipeline.

        Args:
          id2label: The model's `config.id2label`, if the result has class numbers.
          size: The photo's `(width, height)`, if the boxes are pixels.
        """
        return cls.from_arrays(*libraries.transformers(result), size=size, names=id2label)

    @classmethod
    def from_ultralytics(cls, result: Any) -> "Detections":
        """From one image's `Results`: its boxes, its oriented boxes or its likeliest class."""
        return cls.from_arrays(*libraries.ultralytics(result))

    @classmethod
    def from_supervision(
        cls, detections: Any, *, size: Sequence[int] | None = None, names: Any = None
    ) -> "Detections":
        """From `supervision.Detections`, with `size` and `names` as in `from_arrays`."""
        return cls.from_arrays(*libraries.supervision(detections, names), size=size, names=names)

    @classmethod
    def of(cls, given: Iterable[Detection]) -> "Detections":
        """Checks rows that a caller made."""
        rows = list(given) if isinstance(given, Iterable) else [None]
        if not all(isinstance(d, Detection) for d in rows):
            raise DnocError(
                "Detections must be a list, in which each must be dnoc_tf.Detection(label, box, "
                "score), or come from a `from_` method of dnoc_tf.Detections."
            )
        checked = cast(list[Detection], rows)
        check_limits([d.label for d in checked], "The detections")
        for d in checked:
            box, score = libraries.numbers(d.box, "A box"), libraries.numbers(d.score, "A score")
            if box.shape != (4,) or not (abs(box - 0.5) < 0.75).all() or (box[2:] < box[:2]).any():
                raise DnocError(
                    f"The box of '{d.label}' is {d.box}. It must be (left, top, right, bottom), "
                    "as fractions of the photo's width and height."
                )
            if score.shape or not 0 <= score <= 1:
                raise DnocError(f"The score of '{d.label}' is {d.score}. It must be from 0 to 1.")
        return cls.as_written(checked).inside("The detections")

    @classmethod
    def as_written(cls, rows: Sequence[Detection]) -> "Detections":
        """Unchecked rows of a file, whose boxes may still be in its own convention."""
        return cls(
            np.array([d.label for d in rows], object),
            np.array([d.box for d in rows], np.float64).reshape(-1, 4),
            np.array([d.score for d in rows], np.float32),
        )

    def inside(self, where: str) -> "Detections":
        """Clips boxes to the photo. Those that show none of it are named and left out."""
        lost = shows_nothing(self.boxes)
        if lost.any():
            more = f", as are {lost.sum() - 1:,} more" if lost.sum() > 1 else ""
            warn(
                f"{where}: the box of '{self.labels[lost][0]}' is inverted or outside the photo. "
                f"It is left out{more}."
            )
        clipped = self.replace(boxes=self.boxes.astype(np.float32).clip(0, 1))
        return clipped.map(lambda column: column[~lost])

    def of_caller(self, source: str) -> "Detections":
        """Marks NumPy rows as the caller's own, whose names are binding."""
        sources = np.full(len(self), source, object)
        return self.replace(sources=sources, binding=np.ones(len(self), bool))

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
