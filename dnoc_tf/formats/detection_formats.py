"""Parses detections from COCO JSON, YOLO text files and tables, leaving boxes as written."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.formats.sample import ImageId, Sample
from dnoc_tf.formats.text_files import number

_COLUMNS = {
    "file": "filename file imagepath path image imagename photo",
    "id": "imageid",
    "label": "label classname labelname categoryname name class category object classid categoryid",
    "score": "score confidence conf probability",
    "left": "xmin x1 left x",
    "top": "ymin y1 top y",
    "right": "xmax x2 right",
    "bottom": "ymax y2 bottom",
    "cx": "cx xcenter xcentre centerx",
    "cy": "cy ycenter ycentre centery",
    "w": "w width",
    "h": "h height",
    "image_w": "imagewidth imgwidth",
    "image_h": "imageheight imgheight",
}
_TABLE_LAYOUTS = {
    "corners": ("left", "top", "right", "bottom"),
    "centre": ("cx", "cy", "w", "h"),
    "size": ("left", "top", "w", "h"),
}
_CLASS_FILES = ("classes.txt", "labels.txt", "obj.names")


@dataclasses.dataclass
class Parsed:
    """A file's images, how their boxes are written, and the names of its numbered classes.

    An id or a file name that the file does not give is "".
    """

    images: list[Sample]
    convention: Convention
    names: dict[ImageId, str]


def _row(where: str, kind: Any, box: Any, score: Any) -> Detection:
    if not isinstance(box, list) or len(box) != 4:
        raise DnocError(f"{where}: a box needs four numbers, and this is {box!r}.")
    confidence = 1.0 if score in (None, "") else number(score, where)
    if not 0 <= confidence <= 1.001:
        raise DnocError(f"{where}: the score {score} is not from 0 to 1.")
    a, b, c, d = (number(value, where) for value in box)
    return Detection(str(coco.image_id(kind)), (a, b, c, d), confidence)


def _with_rows(image: Sample, rows: list[Detection]) -> Sample:
    return dataclasses.replace(image, detections=Detections.as_written(rows))


def parse(path: str, labels: Labels | None) -> Parsed:
    """Tells the format from the content."""
    if files.is_dir(path):
        return _yolo(path, list(_text_files(path)), labels)
    text = text_files.read_text(path)
    if text_files.looks_like_json(text):
        content = text_files.parse_json(text, path)
        if isinstance(content, dict) and "bbox" not in content:
            return _coco_instances(content, path, labels)
        return _coco_results(content if isinstance(content, list) else [content], path, labels)
    for layout, roles in _TABLE_LAYOUTS.items():
        rows = text_files.parse_table(text, path, _COLUMNS, ["label", *roles])
        if rows is not None:
            return _table(rows, layout, labels)
    if text_files.extension(path) == "txt":
        return _yolo(os.path.dirname(path), [os.path.basename(path)], labels)
    raise DnocError(
        f"{path} has no header that names a label and a box, such as "
        "file_name,label,score,xmin,ymin,xmax,ymax."
    )


def _names(
    rows: Iterable[list[Detection]], labels: Labels | None, first: int
) -> dict[ImageId, str]:
    used = {coco.image_id(label) for label in {row.label for each in rows for row in each}}
    return labels.for_ids({kind for kind in used if isinstance(kind, int)}, first) if labels else {}


def _coco_row(found: dict[str, Any], where: str) -> Detection:
    for key in ("category_name", "label", "category_id"):
        if found.get(key) is not None:
            return _row(where, found[key], found["bbox"], found.get("score"))
    raise DnocError(f"{where} has no 'category_id'.")


def _coco_instances(content: dict[str, Any], path: str, labels: Labels | None) -> Parsed:
    index = coco.index(content, path, "bbox")
    rows = {
        key: [_coco_row(found, f"{path}, annotation {found['id']}") for found in annotations]
        for key, annotations in index.imgToAnns.items()
    }
    images = [_with_rows(s, rows.get(s.image_id, [])) for s in coco.samples(index, path)]
    names = {
        coco.image_id(key): text_files.tidy(str(category["name"]))
        for key, category in index.cats.items()
        if category.get("name") is not None
    }
    return Parsed(images, Convention("size", True), names or _names(rows.values(), labels, 1))


def _coco_results(content: list[Any], path: str, labels: Labels | None) -> Parsed:
    known = {sample.image_id: sample for sample in labels.images} if labels else {}
    rows: dict[ImageId, list[Detection]] = {}
    for place, found in enumerate(content):
        where = f"{path}, result {place}"
        if not isinstance(found, dict) or not {"image_id", "bbox"} <= set(found):
            raise DnocError(f"{where} needs 'image_id', 'category_id' and 'bbox'.")
        key = coco.image_id(found["image_id"])
        known.setdefault(key, Sample(key, found.get("file_name") or ""))
        rows.setdefault(key, []).append(_coco_row(found, where))
    images = [_with_rows(known[key], each) for key, each in rows.items()]
    return Parsed(images, Convention("size", pixels=True), _names(rows.values(), labels, 1))


def _table(table: list[text_files.Row], layout: str, labels: Labels | None) -> Parsed:
    rows: dict[tuple[ImageId, str], list[Detection]] = {}
    sizes = {}
    # Beside corners, "width" and "height" are the image's, as in the Object Detection API's CSV.
    sides = ("w", "h") if layout == "corners" else ("", "")
    scored = any(cells.get("score") for _, cells in table)
    for where, cells in table:
        key = coco.image_id(cells.get("id", "")), cells.get("file", "").replace("\\", "/")
        if key == ("", ""):
            raise DnocError(f"{where} has no file_name or image_id.")
        found = rows.setdefault(key, [])
        box = [cells[role] for role in _TABLE_LAYOUTS[layout]]
        if not (cells["label"] or any(box)):
            continue  # An image with nothing in it.
        if scored and not cells["score"]:
            raise DnocError(f"{where} has no score, and other rows have one.")
        found.append(_row(where, cells["label"], box, cells.get("score")))
        width, height = (
            number(cells.get(role) or cells.get(other) or 0, where)
            for role, other in zip(("image_w", "image_h"), sides, strict=True)
        )
        left, top, right, bottom = found[-1].box
        if "image_w" in cells or max(abs(right - left - width), abs(bottom - top - height)) > 1:
            sizes[key] = round(width), round(height)
    images = [_with_rows(Sample(*key, size=sizes.get(key, (0, 0))), rows[key]) for key in rows]
    pixels = any(max(row.box) > 2 for each in rows.values() for row in each)
    return Parsed(images, Convention(layout, pixels), _names(rows.values(), labels, 0))


def _text_files(folder: str, prefix: str = "") -> Iterator[str]:
    for name in files.list_dir(os.path.join(folder, prefix)):
        relative = os.path.join(prefix, name)
        if name.lower().endswith(".txt") and name not in _CLASS_FILES and name[0] != ".":
            yield relative
        elif files.is_dir(os.path.join(folder, relative)):
            yield from _text_files(folder, relative)


def _yolo(folder: str, names: list[str], labels: Labels | None) -> Parsed:
    if labels is None or labels.spoken and not labels.by_id:
        beside = [p for name in _CLASS_FILES if files.exists(p := os.path.join(folder, name))]
        labels = read_labels(beside[0]) if beside else labels
    images = []
    for name in names:
        path = os.path.join(folder, name)
        if labels and files.absolute(path) == files.absolute(labels.path):
            continue
        rows = []
        for line_number, line in text_files.lines(text_files.read_text(path)):
            where, cells = f"{path}, line {line_number}", line.split()
            if len(cells) not in (5, 6):
                raise DnocError(f"{where} is not YOLO's 'class x y width height [score]'.")
            kind = number(cells[0], where) if cells[0][0].isdigit() else cells[0]
            rows.append(_row(where, kind, cells[1:5], cells[5] if len(cells) == 6 else None))
        images.append(_with_rows(Sample("", name[: -len(".txt")]), rows))
    if not images:
        raise DnocError(f"{folder} holds no YOLO .txt files.")
    return Parsed(images, Convention("centre", pixels=False), labels.numbered(0) if labels else {})
