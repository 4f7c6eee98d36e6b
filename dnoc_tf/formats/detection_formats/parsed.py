"""What every reader gives: a file's images, with their classes and boxes as it wrote them."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.label_files import Numbering
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.text_files import match_columns, number

SCORE_NAMES = (
    "score confidence conf probability prob scores confidences probs confidencescore "
    "detectionscore detectionconfidence certainty likelihood"
)
"""What files call a detection's score, as `text_files.column_key`s."""


@dataclasses.dataclass
class Parsed:
    """A file's images, how their boxes are written, and the names of its numbered classes.

    An id or a file name that the file does not give is "".
    """

    images: list[Sample]
    convention: Convention
    names: Numbering = dataclasses.field(default_factory=dict)


def score_in(fields: Mapping[str, Any]) -> Any:
    """The score among a JSON object's or an XML element's fields, or None."""
    if "score" in fields:
        return fields["score"]
    place = match_columns(list(fields), {"score": SCORE_NAMES}).get("score")
    return None if place is None else list(fields.values())[place]


def row(where: str, kind: Any, box: Any, score: Any) -> Detection:
    if not isinstance(box, list) or len(box) != 4:
        raise DnocError(f"{where}: a box needs four numbers, and this is {box!r}.")
    confidence = 1.0 if score in (None, "") else number(score, where)
    if not 0 <= confidence <= 1.001:
        raise DnocError(f"{where}: the score {score} is not from 0 to 1.")
    a, b, c, d = (number(value, where) for value in box)
    return Detection(str(coco.image_id(kind)), (a, b, c, d), confidence)


def with_rows(image: Sample, rows: Sequence[Detection]) -> Sample:
    return dataclasses.replace(image, detections=Detections.as_written(rows))


def written_classes(images: Iterable[Sample]) -> set[str]:
    return {kind for image in images if image.detections for kind in image.detections.labels}


def class_numbers(images: Iterable[Sample]) -> set[int]:
    return {kind for kind in map(coco.image_id, written_classes(images)) if isinstance(kind, int)}
