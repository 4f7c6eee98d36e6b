"""COCO's instances and its results lists, which Ultralytics writes too."""

import os
from typing import Any

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detection_formats.parsed import Parsed, class_numbers, row, score_in, with_rows
from dnoc_tf.formats.detections import Detection
from dnoc_tf.formats.label_files import Labels, Numbering
from dnoc_tf.formats.sample import ImageId, Sample

_CONVENTION = Convention("size", pixels=True)
_BOXES = {"bbox", "poly"}


def _box(found: dict[str, Any], where: str) -> Any:
    """The box, or the upright one around the corners of an oriented box."""
    if "bbox" in found:
        return found["bbox"]
    if not isinstance(found["poly"], list) or len(found["poly"]) != 8:
        raise DnocError(f"{where}: 'poly' needs eight numbers, the x and y of four corners.")
    values = [text_files.number(value, where) for value in found["poly"]]
    xs, ys = values[::2], values[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def _row(found: dict[str, Any], where: str) -> Detection:
    for key in ("category_name", "label", "category_id"):
        if found.get(key) is not None:
            return row(where, found[key], _box(found, where), score_in(found))
    raise DnocError(f"{where} has no 'category_id'.")


def _names(images: list[Sample], labels: Labels | None) -> Numbering:
    """By the labels' ids. A list has none: it is counted from 1 or from 0, or is COCO's."""
    if labels is None:
        return {}
    if not (labels.listed or labels.from_yolo):
        return labels.by_id
    options = [*_by_coco_ids(labels), labels.counted_from(1), labels.counted_from(0)]
    return labels.choose(class_numbers(images), options)


def _ultralytics_names(images: list[Sample], labels: Labels) -> Numbering:
    """Ultralytics counts the classes from 1, and uses COCO's ids only on COCO's own photos."""
    used, options = class_numbers(images), [labels.counted_from(1)]
    if all(coco.id_in_file_name(image.file_name) is not None for image in images):
        options = [*_by_coco_ids(labels), *options]
    else:
        options += _by_coco_ids(labels)
    # Another program may write rows like these, with the labels' own ids or counting from 0.
    own = [labels.by_id] if labels.by_id and not labels.from_yolo else []
    from_0 = [labels.counted_from(0)] if 0 in used or not own else []
    return labels.choose(used, [*options, *own, *from_0])


def _by_coco_ids(labels: Labels) -> list[Numbering]:
    if not labels.is_coco:
        return []
    return [dict(zip(COCO_CLASSES, labels.counted_from(0).values(), strict=True))]


def _is_by_ultralytics(key: ImageId, file_name: str) -> bool:
    """It gives each row a file name, and that name's stem for an id: a number if it can."""
    stem = os.path.splitext(file_name)[0]
    return bool(stem) and str(key) in (stem, stem.lstrip("0") or "0")


def read_instances(content: dict[str, Any], path: str, labels: Labels | None) -> Parsed:
    index = coco.index(content, path, "bbox")
    rows = {
        key: [_row(found, f"{path}, annotation {found['id']}") for found in annotations]
        for key, annotations in index.imgToAnns.items()
    }
    images = [with_rows(s, rows.get(s.image_id, [])) for s in coco.samples(index, path)]
    names = {
        coco.image_id(key): text_files.tidy(str(category["name"]))
        for key, category in index.cats.items()
        if category.get("name") is not None
    }
    return Parsed(images, _CONVENTION, names or _names(images, labels))


def read_results(content: list[Any], path: str, labels: Labels | None) -> Parsed:
    file_names: dict[ImageId, str] = {}
    rows: dict[tuple[ImageId, str], list[Detection]] = {}
    for place, found in enumerate(content):
        where = f"{path}, result {place}"
        if not isinstance(found, dict) or "image_id" not in found or not _BOXES & set(found):
            raise DnocError(f"{where} needs 'image_id', 'category_id' and 'bbox'.")
        key, name = coco.image_id(found["image_id"]), str(found.get("file_name") or "")
        file_names[key] = name.replace("\\", "/") or file_names.get(key, "")
        rows.setdefault((key, file_names[key]), []).append(_row(found, where))
    described = _described(list(rows), labels.images if labels else [])
    images = list(map(with_rows, described, rows.values()))
    if labels and all(_is_by_ultralytics(*key) for key in rows):
        return Parsed(images, _CONVENTION, _ultralytics_names(images, labels))
    return Parsed(images, _CONVENTION, _names(images, labels))


def _described(keys: list[tuple[ImageId, str]], known: list[Sample]) -> list[Sample]:
    """Each id and file name as a `known` image, which has a size. The name outranks the id."""
    by_id = {image.image_id: image for image in known}
    by_name: dict[str, list[Sample]] = {}
    for image in known:
        for name in {image.file_name, os.path.basename(image.file_name)}:
            by_name.setdefault(name, []).append(image)

    def described(key: ImageId, name: str) -> Sample:
        if key in by_id and (not name or _ends_alike(by_id[key].file_name, name)):
            return by_id[key]
        named = by_name.get(name) or by_name.get(os.path.basename(name), [])
        is_it = len(named) == 1 and _ends_alike(named[0].file_name, name)
        return named[0] if is_it else Sample(key, name)

    return [described(*key) for key in keys]


def _ends_alike(first: str, second: str) -> bool:
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")
