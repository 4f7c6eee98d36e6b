"""Takes boxes, labels and scores out of other libraries' results, without importing any of them."""

import contextlib
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.box_conventions import Convention

Columns = tuple[Any, Any, Any]
"""Boxes as corners, labels and scores."""


def _plain(values: Any) -> Any:
    """An array or a tensor, on any device, as lists."""
    return values.tolist() if hasattr(values, "tolist") else values


def numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(_plain(values), np.float64)
    except (TypeError, ValueError):
        raise DnocError(f"{what} must be numbers, not {reprlib.repr(values)}.") from None


def columns(boxes: Any, labels: Any, scores: Any, size: Any, names: Any) -> tuple[Any, ...]:
    """`Detections.from_arrays`' arguments as names, boxes in fractions, and scores."""
    corners, kinds = numbers(boxes, "The boxes"), np.array(_plain(labels), object)
    count = kinds.size
    sure = np.ones(count) if scores is None else numbers(scores, "The scores")
    corners = corners if corners.size else np.zeros((0, 4))
    if (corners.shape, kinds.shape, sure.shape) != ((count, 4), (count,), (count,)):
        raise DnocError(
            "One image's boxes, labels and scores must have the shapes [N, 4], [N] and [N], not "
            f"{list(corners.shape)}, {list(kinds.shape)} and {list(sure.shape)}."
        )
    pixels = bool(count and corners.max() > 2)
    if pixels and size is None:
        raise DnocError("These boxes are pixels. Give the photo's size=(width, height).")
    sides = numbers(size if pixels else (1, 1), "size")
    if sides.shape != (2,) or not (sides > 0).all():
        raise DnocError(f"size must be the photo's (width, height), not {size!r}.")
    if pixels:
        reach = corners[:, 2:].max(0) / 1.05
        if (reach > sides).any() and (reach <= sides[::-1]).all():
            raise DnocError(f"The boxes do not fit size={size}. It must be (width, height).")
    corners = Convention("corners", pixels).to_fractions(corners, sides[None], "these detections")
    corners = corners.clip(-0.2, 1.2)  # A detector may reach further past an edge than a row may.
    return [_name(kind, names) for kind in kinds], map(tuple, corners.tolist()), sure.tolist()


def _name(kind: Any, names: Any) -> Any:
    if isinstance(kind, bytes):
        return kind.decode(errors="surrogateescape")
    if isinstance(kind, str):
        return kind
    kind = _plain(kind)
    if isinstance(kind, float) and not kind.is_integer():
        raise DnocError(
            f"The label {kind} is no class number. The order is boxes, labels and then scores."
        )
    with contextlib.suppress(TypeError, ValueError, KeyError, OverflowError):
        by_number = names if isinstance(names, Mapping) else dict(enumerate(names))
        return by_number[int(kind) if int(kind) in by_number else str(int(kind))]
    remedy = "Give the classes' names too" if names is None else "The names given lack it"
    raise DnocError(f"The label {kind!r} is not a name. {remedy}.")


@contextlib.contextmanager
def _expecting(what: str, given: Any) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError):
        raise DnocError(f"This takes {what} for one image, not {reprlib.repr(given)}.") from None


def transformers(result: Any) -> Columns:
    with _expecting("transformers' result", result):
        if isinstance(result, list) and len(result) == 1 and "boxes" in result[0]:
            result = result[0]
        if isinstance(result, Mapping):
            labels = result.get("text_labels") or result["labels"]  # Zero-shot models give text.
            return result["boxes"], labels, result["scores"]
        sides = ("xmin", "ymin", "xmax", "ymax")
        boxes = [[found["box"][side] for side in sides] for found in result]
        return boxes, [found["label"] for found in result], [found["score"] for found in result]


def ultralytics(result: Any) -> Columns:
    with _expecting("Ultralytics' Results", result):
        result = result[0] if isinstance(result, list) and len(result) == 1 else result
        found = result.obb if result.boxes is None else result.boxes
        if found is None:
            return [(0, 0, 1, 1)], [result.names[result.probs.top1]], [float(result.probs.top1conf)]
        height, width = result.orig_shape
        boxes = numbers(found.xyxy, "The boxes").reshape(-1, 4) / [width, height, width, height]
        return boxes.clip(0, 1), [_name(c, result.names) for c in _plain(found.cls)], found.conf


def supervision(detections: Any, names: Any) -> Columns:
    with _expecting("supervision.Detections", detections):
        labels = detections.data.get("class_name")
        if labels is None or names is not None and detections.class_id is not None:
            labels = detections.class_id
        if labels is None and len(detections.xyxy):
            raise DnocError("These detections have no class_id and no class_name.")
        return detections.xyxy, [] if labels is None else labels, detections.confidence
