"""Tells a format of detections from a file's content, or from what a folder holds."""

import dataclasses
import os

import numpy as np

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.detection_formats import coco_json, megadetector, table, voc, yolo
from dnoc_tf.formats.detection_formats.parsed import Parsed
from dnoc_tf.formats.label_files import Labels, read_labels

_CLASS_FILES = ("classes.txt", "labels.txt", "obj.names", "_darknet.labels")
_YOLO_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")
_ROBOFLOW_SPLIT = ("_annotations.coco.json", "_annotations.csv")


def read(path: str, labels: Labels | None) -> Parsed:
    if files.is_dir(path):
        return _folder(path, labels)
    text, (folder, name) = text_files.read_text(path), os.path.split(path)
    if text_files.looks_like_json(text):
        content = text_files.parse_json(text, path)
        if megadetector.recognises(content):
            return megadetector.read(content, path)
        if isinstance(content, dict) and "bbox" not in content:
            return coco_json.read_instances(content, path, labels)
        results = content if isinstance(content, list) else [content]
        return coco_json.read_results(results, path, labels)
    if text.lstrip().startswith("<"):
        return voc.read({name: path}, labels)
    if parsed := table.read(text, path, labels):
        return parsed
    if text_files.extension(path) == "txt":
        return yolo.read(folder, [name], _yolo_labels(folder, [], labels))
    raise DnocError(
        f"{path} has no header that names a label and a box, such as "
        "file_name,label,score,xmin,ymin,xmax,ymax, or just file_name,label."
    )


def files_read(path: str) -> list[str]:
    """The files that reading `path` may depend on."""
    if not files.is_dir(path):
        return [path]
    endings = (".txt", ".xml", *_CLASS_FILES, *_YOLO_CONFIGS, *_ROBOFLOW_SPLIT)
    return [found for found in files.walk(path) if found.lower().endswith(endings)]


def _folder(folder: str, labels: Labels | None) -> Parsed:
    names = [path.removeprefix(os.path.join(folder, "")) for path in files_read(folder)]
    for split_file in _ROBOFLOW_SPLIT:
        if splits := [name for name in names if os.path.basename(name) == split_file]:
            return _joined(folder, splits, labels)
    labels_path = labels and files.absolute(labels.path)
    text = [
        name
        for name in names
        if name.lower().endswith(".txt")
        and not os.path.basename(name).startswith(("README", *_CLASS_FILES))
        and files.absolute(os.path.join(folder, name)) != labels_path
    ]
    xml = {name: os.path.join(folder, name) for name in names if name.lower().endswith(".xml")}
    # A data set's root also holds text files that list its splits' photos.
    rows = [name for name in text if "labels" in name.split("/")[:-1]]
    if xml and not rows and not {_stem(name) for name in xml} & {_stem(name) for name in text}:
        return voc.read(xml, labels)
    if not text:
        raise DnocError(f"{folder} holds no YOLO .txt files, Pascal VOC files or Roboflow export.")
    return yolo.read(folder, rows or text, _yolo_labels(folder, names, labels))


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]


def _yolo_labels(folder: str, names: list[str], given: Labels | None) -> Labels | None:
    """The classes' names: those given, unless they only say how classes are spoken."""
    if given and (given.by_id or not given.spoken):
        return given
    own = (*_CLASS_FILES, *_YOLO_CONFIGS)
    inside = [name for name in names if os.path.basename(name) in own]
    places = [os.path.join(folder, name) for name in (*own, *inside)]
    above = os.path.dirname(files.absolute(folder or "."))
    for root in (above, os.path.dirname(above)):  # Of labels/train, or of train/labels.
        places += [os.path.join(root, name) for name in _YOLO_CONFIGS]
    return next((read_labels(path) for path in places if files.exists(path)), given)


def _joined(folder: str, splits: list[str], labels: Labels | None) -> Parsed:
    """Roboflow's splits as one. Each numbers its images and its classes anew."""
    images, parts = [], {name: read(os.path.join(folder, name), labels) for name in splits}
    for name, part in parts.items():
        for image in part.images:
            found = image.detections
            assert found is not None
            named = [part.names.get(coco.image_id(kind), kind) for kind in found.labels]
            images.append(
                dataclasses.replace(
                    image,
                    image_id="",
                    file_name=os.path.join(os.path.dirname(name), image.file_name),
                    detections=found.replace(labels=np.array(named, object)),
                )
            )
    return Parsed(images, max(parts.values(), key=lambda part: len(part.images)).convention)
