"""YOLO's text files: one for each image, with a row for each object.

A row is a class, a shape, and then perhaps a score and a track's id. The shape is a box, a polygon,
the corners of an oriented box, or a box with keypoints. No row says which, so a folder's rows are
looked at together.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.parsed import Parsed, class_numbers, row, with_rows
from dnoc_tf.formats.detections import Detection
from dnoc_tf.formats.label_files import Labels, Numbering
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.text_files import number

_BOX, _ORIENTED = 4, 8
"""How many numbers each has."""
_SEEN = 0.5
"""A predicted keypoint with less confidence is hidden, and may lie anywhere."""


class _Line(NamedTuple):
    where: str
    kind: str | float
    values: list[float]


def read(folder: str, names: Sequence[str], labels: Labels | None) -> Parsed:
    written = {name: _lines(os.path.join(folder, name)) for name in names}
    rows = [line.values for lines in written.values() for line in lines]
    keypoints = (labels and labels.keypoint_values) or _flagged_keypoints(rows)
    if not keypoints:
        _drop_track_ids([[line.values for line in lines] for lines in written.values()])
        if keypoints := _likely_keypoints(rows):
            warn(
                f"The rows in {folder or '.'} are taken for boxes with keypoints, not polygons. "
                "To be sure, give --labels a data.yaml with their kpt_shape."
            )
        elif len(rows) > 1 and _could_be_poses(rows):
            warn(
                f"The rows in {folder or '.'} are taken for polygons, though all have one length. "
                "If they are poses, give --labels a data.yaml with their kpt_shape."
            )
    images = [
        with_rows(Sample("", name[: -len(".txt")]), [_detection(n, keypoints) for n in lines])
        for name, lines in written.items()
    ]
    return Parsed(images, Convention("centre", False), _names(images, labels) if labels else {})


def _names(images: list[Sample], labels: Labels) -> Numbering:
    """YOLO counts from 0 and without gaps, also where COCO does not."""
    if labels.listed or labels.is_coco:
        return labels.counted_from(0)
    if 0 in labels.by_id:
        return labels.by_id
    return labels.choose(class_numbers(images), [labels.by_id, labels.counted_from(0)])


def _lines(path: str) -> list[_Line]:
    found = []
    for line_number, line in text_files.lines(text_files.read_text(path)):
        where, (kind, *cells) = f"{path}, line {line_number}", line.split()
        if len(cells) < _BOX:
            raise DnocError(f"{where} is not YOLO's 'class x y width height [score]'.")
        values = [number(cell, where) for cell in cells]
        found.append(_Line(where, number(kind, where) if kind[0].isdigit() else kind, values))
    return found


def _is_id(value: float) -> bool:
    return value >= 1 and value.is_integer()


def _drop_track_ids(frames: list[list[list[float]]]) -> None:
    """A tracker ends all rows of a frame with an id, or none. A last 1 may also be an edge."""
    ended = [rows for rows in frames if all(len(v) > _BOX and _is_id(v[-1]) for v in rows)]
    candidates = [values for rows in ended for values in rows]
    every = [values for rows in frames for values in rows]
    only_boxes = all(len(v) < _BOX + 2 or len(v) == _BOX + 2 and _is_id(v[-1]) for v in every)
    if only_boxes or any(v[-1] > 1 for v in candidates) or 2 < len(candidates) == len(every):
        for values in candidates:
            values.pop()


def _flagged_keypoints(rows: list[list[float]]) -> int:
    """How many numbers the keypoints have, if each ends in a label's visibility of 0, 1 or 2."""
    count = len(rows[0]) - _BOX if len(set(map(len, rows))) == 1 else 0
    flags = {flag for values in rows for flag in values[_BOX + 2 :: 3]}
    return count if count % 3 == 0 and flags <= {0, 1, 2} and (count > 3 or 2 in flags) else 0


def _could_be_poses(rows: list[list[float]]) -> bool:
    return len(set(map(len, rows))) == 1 and len(rows[0]) > _ORIENTED + 1


def _likely_keypoints(rows: list[list[float]]) -> int:
    """The same, if rows of one length are a box and then points that are spread over it."""
    if not _could_be_poses(rows):
        return 0
    table = np.array(rows)
    centre, size = table[:, None, :2], np.maximum(table[:, None, 2:_BOX], 1e-6)
    for depth in (3, 2):
        count, spare = divmod(table.shape[1] - _BOX, depth)
        keypoints = table[:, _BOX : _BOX + count * depth].reshape(len(rows), count, depth)
        points, confidence = keypoints[..., :2], keypoints[..., 2:]
        seen = np.asarray(points.any(-1) & (confidence >= _SEEN).all(-1))  # 0, 0 is hidden too.
        offsets = np.where(seen[..., None], (points - centre) / size, 0)
        inside = np.abs(offsets[seen]).max(-1) < 0.6
        spread = np.ptp(offsets, axis=1).max(-1).mean()
        fits = (abs(centre - 0.5) + size / 2 < 0.55).all()
        if spare < 2 and fits and inside.sum() > 0.75 * inside.size and spread > 0.25:
            return count * depth
    return 0


def _detection(line: _Line, keypoints: int) -> Detection:
    where, kind, values = line
    if keypoints or len(values) <= _BOX + 1:
        box, after = values[:_BOX], values[_BOX + keypoints * (len(values) > _BOX + 2) :]
    else:
        points = np.reshape(values[: len(values) // 2 * 2], (-1, 2))
        low, high = points.min(0), points.max(0)
        box, after = [*(low + high) / 2, *high - low], values[points.size :]
    if len(after) > 2 or _BOX + 2 < len(values) < _BOX + keypoints:
        raise DnocError(f"{where} does not have the keypoints of the labels' kpt_shape.")
    return row(where, kind, box, after[0] if after and not _is_id(after[0]) else None)
