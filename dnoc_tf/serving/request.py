"""What one call gives and asks."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detection, check_limits
from dnoc_tf.formats.exclusions import read_excluded
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.photos import Photo
from dnoc_tf.formats.things import Objects, read_objects

MIN_SCORE, DETECTOR_MIN_SCORE = 0.2, 0.3


class ImageInput(NamedTuple):
    """A photo, the caller's detections, or both."""

    photo: Photo | None
    detections: Iterable[Detection] | None = None


@dataclasses.dataclass(frozen=True)
class Request:
    """`Captioner`'s options, read and checked. It describes each of them.

    Attributes:
      exclude: Words and phrases, in lower case and in each of their forms.
    """

    labels: Labels = dataclasses.field(default_factory=lambda: Labels(""))
    min_score: float = MIN_SCORE
    objects: Objects | None = None
    mention: tuple[str, ...] = ()
    subject: str = ""
    exclude: tuple[str, ...] = ()
    only_listed: bool = False
    detail: bool = False
    sentence: bool = False
    prefix: str = ""

    def replace(self, **options: Any) -> "Request":
        """With the options as a caller gives them. One that is None stays as it is."""
        if unknown := options.keys() - vars(self).keys():
            raise TypeError(f"There is no option '{unknown.pop()}'.")
        changes = {name: _read(name, value) for name, value in options.items() if value is not None}
        return dataclasses.replace(self, **changes)


def _read(name: str, value: Any) -> Any:
    if name == "labels":
        return Labels("") if isinstance(value, str) and not value else read_labels(value)
    if name in ("objects", "exclude"):
        return (read_objects if name == "objects" else read_excluded)(value)
    if name == "mention":
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        names = [*value] if is_list else [value]
        if not all(isinstance(each, str) for each in names):
            raise DnocError(f"mention must be a label or a list of labels, not {value!r}.")
        return tuple(dict.fromkeys(names))
    if name == "min_score":
        if not (isinstance(value, int | float | np.floating) and 0 <= value <= 1):
            raise DnocError(f"min_score must be a number from 0 to 1, not {value!r}.")
        return float(value)
    if name in ("prefix", "subject"):
        if not isinstance(value, str):
            raise DnocError(f"{name} must be text, not {type(value).__name__}.")
        check_limits([value] if value and name == "subject" else [], "The subject")
        return value
    return bool(value)
