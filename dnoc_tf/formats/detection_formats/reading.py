"""Tells a format of detections from a file's content, or from what a folder holds."""

import dataclasses
import functools
import os
import pathlib

import numpy as np

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.detection_formats import coco_json, megadetector, speciesnet, table, voc, yolo
from dnoc_tf.formats.detection_formats.parsed import Parsed
from dnoc_tf.formats.label_files import Labels, Numbering, read_labels
from dnoc_tf.formats.name_lists import CLASS_FILES
from dnoc_tf.formats.sample import Sample

_YOLO_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")
_NAMING = (*CLASS_FILES, *_YOLO_CONFIGS)
_ROBOFLOW_SPLIT = ("_annotations.coco.json", "_annotations.csv")


def read(path: str, labels: Labels | None) -> Parsed:
    if files.is_dir(path):
        return _folder(path, labels)
    text, (folder, name) = text_files.read_text(path), os.path.split(path)
    if text_files.looks_like_json(text):
        content = text_files.parse_json(text, path)
        if megadetector.recognises(content):
            return megadetector.read(content, path)
        if speciesnet.recognises(content):
            return speciesnet.read(content, path)
        if isinstance(content, dict) and not {"bbox", "poly"} & set(content):
            return coco_json.read_instances(content, path, labels)
        results = content if isinstance(content, list) else [content]
        return coco_json.read_results(results, path, labels)
    if text.lstrip().startswith("<"):
        return voc.read({name: path}, labels)
    if parsed := table.read(text, path, labels):
        return parsed
    if text_files.extension(path) == "txt":
        own = None if _numbers(labels) else _class_file(folder, "", [])
        return yolo.read(folder, [name], _labels(own, labels))
    raise DnocError(
        f"{path} has no header that names a label and a box, such as "
        "file_name,label,score,xmin,ymin,xmax,ymax, or just file_name,label."
    )


def files_read(path: str) -> list[str]:
    """The files that reading `path` may depend on."""
    if not files.is_dir(path):
        return [path]
    endings = (".txt", ".xml", *_NAMING, *_ROBOFLOW_SPLIT)
    return [found for found in files.walk(path) if found.lower().endswith(endings)]


def _folder(folder: str, labels: Labels | None) -> Parsed:
    names = [path.removeprefix(os.path.join(folder, "")) for path in files_read(folder)]
    for split_file in _ROBOFLOW_SPLIT:
        if splits := [name for name in names if os.path.basename(name) == split_file]:
            parts = {name: read(os.path.join(folder, name), labels) for name in splits}
            return _joined([(os.path.dirname(name), part) for name, part in parts.items()])
    labels_path = labels and files.absolute(labels.path)
    text = [
        name
        for name in names
        if name.lower().endswith(".txt")
        and not os.path.basename(name).startswith(("README", *CLASS_FILES))
        and files.absolute(os.path.join(folder, name)) != labels_path
    ]
    xml = {name: os.path.join(folder, name) for name in names if name.lower().endswith(".xml")}
    # A data set's root also holds text files that list its splits' photos.
    rows = [name for name in text if "labels" in name.split("/")[:-1]]
    if xml and not rows and not {_stem(name) for name in xml} & {_stem(name) for name in text}:
        return voc.read(xml, labels)
    if not text:
        raise DnocError(f"{folder} holds no YOLO .txt files, Pascal VOC files or Roboflow export.")
    inside = [name for name in names if os.path.basename(name) in _NAMING]
    nearest = functools.cache(lambda within: _class_file(folder, within, inside))
    groups: dict[str | None, list[str]] = {}
    for name in rows or text:  # Each subfolder may number its classes in its own way.
        own = None if _numbers(labels) else nearest(os.path.dirname(name))
        groups.setdefault(own, []).append(name)
    read_groups = [yolo.read(folder, each, _labels(own, labels)) for own, each in groups.items()]
    return read_groups[0] if len(groups) == 1 else _joined([("", part) for part in read_groups])


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]


def _numbers(given: Labels | None) -> bool:
    """Whether these labels number the classes, and do not only say how they are spoken."""
    return bool(given and (given.by_id or not given.spoken))


def _labels(class_file: str | None, given: Labels | None) -> Labels | None:
    return read_labels(class_file) if class_file else given


def _class_file(folder: str, within: str, inside: list[str]) -> str | None:
    """The file that names the classes of the subfolder `within`: the nearest one."""
    homes = [pathlib.PurePath(within), *pathlib.PurePath(within).parents]
    names = [*(os.path.normpath(home / name) for home in homes for name in _NAMING), *inside]
    places = [os.path.join(folder, name) for name in names]
    above = os.path.dirname(files.absolute(folder or "."))
    for root in (above, os.path.dirname(above)):  # Of labels/train, or of train/labels.
        places += [os.path.join(root, name) for name in _YOLO_CONFIGS]
    return next(filter(files.exists, places), None)


def _joined(parts: list[tuple[str, Parsed]]) -> Parsed:
    """Parts as one, each with its images' folder. Each numbers its images and classes anew."""
    images: list[Sample] = []
    names: Numbering = {}
    for folder, part in parts:
        for image in part.images:
            found = image.detections
            assert found is not None
            named = [part.names.get(coco.image_id(kind)) for kind in found.labels]
            names |= {coco.image_id(name): name for name in named if name}  # It may be a number.
            kinds = [name or kind for name, kind in zip(named, found.labels, strict=True)]
            found = found.replace(labels=np.array(kinds, object))
            name = os.path.join(folder, image.file_name)
            images.append(dataclasses.replace(image, image_id="", file_name=name, detections=found))
    return Parsed(images, max(parts, key=lambda pair: len(pair[1].images))[1].convention, names)
