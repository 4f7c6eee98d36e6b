"""Files that name a detector's classes, and may say how each is spoken."""

import dataclasses
import functools
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detections import check_limits
from dnoc_tf.formats.sample import ImageId, Sample

_COLUMNS = {
    "id": "id classid categoryid index",
    "label": "label class classname category",
    "name": "spoken spokenname singular displayname name",
    "plural": "plural",
}
_LABEL_MAP = """name: "dnoc_tf_label_map.proto" message_type {
  name: "Entry"
  field { name: "item" number: 1 label: LABEL_REPEATED type_name: "Entry" }
  field { name: "id" number: 2 type: TYPE_INT32 }
  field { name: "name" number: 3 type: TYPE_STRING }
  field { name: "display_name" number: 4 type: TYPE_STRING }
}"""
"""What is read of the Object Detection API's schema: a map's items, and an item's fields."""


@dataclasses.dataclass
class Labels:
    """What a labels file says.

    Attributes:
      by_id: Labels whose ids the file gives.
      listed: Labels in the order of a file that gives no ids.
      spoken: For a label, its spoken name and its plural, either of which may be empty.
      images: Those of a COCO file, whose sizes a results list lacks.
    """

    path: str
    by_id: dict[ImageId, str] = dataclasses.field(default_factory=dict)
    listed: list[str] = dataclasses.field(default_factory=list)
    spoken: dict[str, tuple[str, str]] = dataclasses.field(default_factory=dict)
    images: list[Sample] = dataclasses.field(default_factory=list)

    def numbered(self, first: int) -> dict[ImageId, str]:
        """Labels by id. Those of a plain list are numbered from `first`."""
        return self.by_id or dict(enumerate(self.listed, first))

    def for_ids(self, used: Collection[ImageId], usual_first: int) -> dict[ImageId, str]:
        """Labels by id, for a format that numbers its classes from 0 in some files, 1 in others."""
        if self.by_id or not used:
            return self.by_id
        if 0 in used or len(self.listed) in used:
            return self.numbered(0 if 0 in used else 1)
        warn(
            f"{self.path} gives no ids, so '{self.listed[0]}' is taken as class {usual_first}. "
            "If that is wrong, give a file with the columns id,label."
        )
        return self.numbered(usual_first)

    def add(self, fields: Mapping[str, Any], where: str) -> None:
        label, name, plural = (
            text_files.tidy(str(fields.get(k) or "")) for k in ("label", "name", "plural")
        )
        label, name = (label, name) if label else (name, "")
        check_limits([label, *filter(None, (name, plural))], where)
        if name or plural:
            self.spoken[label] = (name, plural)
        if fields.get("id") in (None, ""):
            self.listed.append(label)
        elif self.by_id.setdefault(key := coco.image_id(fields["id"]), label) != label:
            raise DnocError(f"{where}: id {key} is both '{self.by_id[key]}' and '{label}'.")


def read_labels(path: str | dict[Any, Any]) -> Labels:
    """Reads a `.pbtxt` label map, a COCO file, JSON, YAML, a table, or one name a line.

    "coco" stands for COCO's classes, and a dict for the content of a JSON file.
    """
    if isinstance(path, dict):
        labels = Labels("The labels")
        for entry in _entries(path, labels.path):
            labels.add(entry, labels.path)
        return labels
    if path == "coco" and not os.path.isfile(path):
        return Labels(path, dict(COCO_CLASSES.items()))
    text, labels = text_files.read_text(path), Labels(path)
    entries: Iterable[tuple[str, Mapping[str, Any]]]
    if re.search(r"^\s*item\s*:?\s*\{", text, re.MULTILINE):
        entries = ((path, item) for item in _label_map(text, path))
    elif text_files.looks_like_json(text) or text_files.extension(path) in ("yaml", "yml"):
        content = _structured(text, path)
        if isinstance(content, dict) and "categories" in content:
            images = {"images": content.get("images", []), "annotations": []}
            labels.images = coco.samples(coco.index(images, path, ""), path)
        entries = ((path, entry) for entry in _entries(content, path))
    else:
        rows = text_files.parse_table(text, path, _COLUMNS, ["label"])
        entries = (
            rows or text_files.parse_table(text, path, _COLUMNS, ["name"]) or _lines(text, path)
        )
    for where, fields in entries:
        labels.add(fields, where)
    if not (labels.by_id or labels.listed):
        raise DnocError(f"{path} names no classes.")
    return labels


def _lines(text: str, path: str) -> list[text_files.Row]:
    lines = [(n, line) for n, line in text_files.lines(text) if not line.startswith("#")]
    numbered = [re.fullmatch(r"(\d+)\s*[\s:,;]\s*(.+)", line) for _, line in lines]
    if all(numbered):
        return [text_files.Row(path, {"id": m[1], "label": m[2]}) for m in numbered if m]
    for number, line in lines:
        if re.search(r"[,;\t]", line) and all(re.search(r"[,;\t]", other) for _, other in lines):
            raise DnocError(f"{path}, line {number} has columns. Add a header: label,name,plural.")
    return [text_files.Row(f"{path}, line {n}", {"label": line}) for n, line in lines]


def _structured(text: str, path: str) -> Any:
    if text_files.looks_like_json(text):
        return text_files.parse_json(text, path)
    try:
        return yaml.load(text, yaml.BaseLoader)  # Keeps "no" and "on" as strings.
    except yaml.YAMLError as error:
        raise DnocError(f"{path} is not valid YAML: {text_files.tidy(str(error))}") from None


def _entries(content: Any, path: str) -> list[dict[str, Any]]:
    def fields(entry: Any) -> dict[str, Any]:
        if not isinstance(entry, dict):
            return {"name": entry}
        values = list(entry.values())
        return {r: values[i] for r, i in text_files.match_columns(list(entry), _COLUMNS).items()}

    for wrapper in ("categories", "names", "id2label"):
        if isinstance(content, dict) and wrapper in content:
            content = content[wrapper]
    if isinstance(content, list):
        return [fields(entry) for entry in content]
    if not isinstance(content, dict) or any(isinstance(v, list) for v in content.values()):
        raise DnocError(f"{path} has no 'categories' and is not a list or a map of class names.")
    return [
        {"id": value, "label": key}
        if isinstance(value, int)
        else {"id" if str(key).isdigit() else "label": key, **fields(value)}
        for key, value in content.items()
    ]


@functools.cache
def _label_map_message() -> Any:
    schema = text_format.Parse(_LABEL_MAP, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Entry"]


def _label_map(text: str, path: str) -> list[dict[str, Any]]:
    fault = f"{path} is not a whole label map"
    try:
        items = text_format.Merge(text, _label_map_message()(), allow_unknown_field=True).item
    except text_format.ParseError as error:
        raise DnocError(f"{fault}: {str(error)[:200]}") from None
    if not all(item.HasField("id") for item in items):
        raise DnocError(f"{fault}: each item needs an id.")
    # COCO's map has a machine id as `name` and the word as `display_name`.
    return [{"id": item.id, "label": item.display_name or item.name} for item in items]
