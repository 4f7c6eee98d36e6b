"""COCO's instances and its results lists, which Ultralytics writes too."""

from typing import Any

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detection_formats.parsed import Parsed, class_numbers, row, with_rows
from dnoc_tf.formats.detections import Detection
from dnoc_tf.formats.label_files import Labels, Numbering
from dnoc_tf.formats.sample import ImageId, Sample

_CONVENTION = Convention("size", pixels=True)


def _row(found: dict[str, Any], where: str) -> Detection:
    for key in ("category_name", "label", "category_id"):
        if found.get(key) is not None:
            return row(where, found[key], found["bbox"], found.get("score"))
    raise DnocError(f"{where} has no 'category_id'.")


def _names(images: list[Sample], labels: Labels | None) -> Numbering:
    """Ultralytics counts from 1, in early releases from 0, and on COCO it uses COCO's own ids."""
    if labels is None:
        return {}
    if not (labels.listed or labels.from_yolo):
        return labels.by_id
    counted = [labels.counted_from(1), labels.counted_from(0)]
    if labels.is_coco:
        counted.insert(0, dict(zip(COCO_CLASSES, counted[0].values(), strict=True)))
    return labels.choose(class_numbers(images), counted)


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
    known = {sample.image_id: sample for sample in labels.images} if labels else {}
    file_names: dict[ImageId, str] = {}
    rows: dict[tuple[ImageId, str], list[Detection]] = {}
    for place, found in enumerate(content):
        where = f"{path}, result {place}"
        if not isinstance(found, dict) or not {"image_id", "bbox"} <= set(found):
            raise DnocError(f"{where} needs 'image_id', 'category_id' and 'bbox'.")
        key, name = coco.image_id(found["image_id"]), str(found.get("file_name") or "")
        file_names[key] = name.replace("\\", "/") or file_names.get(key, "")
        rows.setdefault((key, file_names[key]), []).append(_row(found, where))
    images = [with_rows(known.get(key[0]) or Sample(*key), each) for key, each in rows.items()]
    return Parsed(images, _CONVENTION, _names(images, labels))
