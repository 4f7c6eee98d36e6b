"""Files that name a detector's classes, and may say how each is spoken."""

import dataclasses
import functools
import math
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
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
    "label": "label labelname class classname category",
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


CLASS_FILES = ("classes.txt", "labels.txt", "obj.names", "_darknet.labels")
"""What tools call the list of names that they put beside YOLO's rows."""
MACHINE_ID = re.compile(r"/[mg]/\w+")
"""Open Images' and Freebase's way of writing a class."""

Numbering = dict[ImageId, str]
"""Labels by their classes' ids."""


@dataclasses.dataclass
class Labels:
    """What a labels file says.

    Attributes:
      by_id: Labels whose ids the file gives.
      listed: Labels in the order of a file that gives no ids.
      spoken: For a label, its spoken name and its plural, either of which may be empty.
      aliases: Labels by other ways in which a detector may write them.
      as_typed: The labels that a table gave as names, which are therefore singular.
      images: Those of a COCO file, whose sizes a results list lacks.
      from_yolo: Whether the ids are those of a `data.yaml`, which other formats do not keep.
      keypoint_values: How many numbers follow the box in YOLO's pose rows.
    """

    path: str
    by_id: Numbering = dataclasses.field(default_factory=dict)
    listed: list[str] = dataclasses.field(default_factory=list)
    spoken: dict[str, tuple[str, str]] = dataclasses.field(default_factory=dict)
    aliases: dict[str, str] = dataclasses.field(default_factory=dict)
    as_typed: list[str] = dataclasses.field(default_factory=list)
    images: list[Sample] = dataclasses.field(default_factory=list)
    from_yolo: bool = False
    keypoint_values: int = 0

    def counted_from(self, first: int) -> Numbering:
        """The labels in their order, numbered without gaps."""
        ids = sorted(key for key in self.by_id if isinstance(key, int))
        return dict(enumerate([self.by_id[key] for key in ids] or self.listed, first))

    def numbered(self, first: int) -> Numbering:
        """Labels by id. Those of a plain list are numbered from `first`."""
        return self.by_id or self.counted_from(first)

    @property
    def is_coco(self) -> bool:
        """Whether these are COCO's classes in their order, of which some have other spellings."""
        ours, cocos = self.counted_from(0).values(), COCO_CLASSES.values()
        return len(ours) == len(cocos) and sum(map(str.__eq__, ours, cocos)) > len(cocos) // 2

    def as_numbers(self, used: Collection[int]) -> Numbering:
        """The `used` numbers as labels, if that is what they all are, as a shop's may be."""
        own: Numbering = {number: str(number) for number in used}
        return own if set(own.values()) <= set(self.listed) else {}

    def choose(self, used: Collection[int], options: Sequence[Numbering]) -> Numbering:
        """The first numbering that names all `used` ids. If another does too, a warning says so."""
        chosen, *others = [o for o in options if all(key in o for key in used)] or options[:1]
        doubts = [(key, o[key]) for o in others for key in sorted(used) if o[key] != chosen[key]]
        if doubts:
            key, other = doubts[0]
            warn(
                f"The classes of {self.path} can be numbered in more than one way: "
                f"'{chosen[key]}' is taken as class {key}, which could also be '{other}'. "
                "If that is wrong, give --labels a table with the columns id,label."
            )
        return chosen

    def add(self, fields: Mapping[str, Any], where: str) -> None:
        if any(isinstance(value, dict | list | tuple) for value in fields.values()):
            raise DnocError(f"{where}: a class's id, label, name and plural must each be text.")
        label, name, plural, alias = (
            text_files.tidy(str(fields.get(k) or "")) for k in ("label", "name", "plural", "alias")
        )
        if MACHINE_ID.fullmatch(label) and name:
            label, name, alias = name, "", label
        label, name = (label, name) if label else (name, "")
        check_limits([label, *filter(None, (name, plural))], where)
        if alias and alias != label:
            self.aliases[alias] = label
        if MACHINE_ID.fullmatch(alias):  # Open Images writes "Polar bear" and "Bat (Animal)".
            plain = re.sub(r"(?<=.) \(.*\)$", "", label[0].lower() + label[1:])
            self.aliases[alias] = self.aliases[label] = label if label[:2].isupper() else plain
        if name or plural:
            self.spoken[label] = (name, plural)
        if fields.get("id") in (None, ""):
            self.listed.append(label)
        elif self.by_id.setdefault(key := coco.image_id(fields["id"]), label) != label:
            raise DnocError(f"{where}: id {key} is both '{self.by_id[key]}' and '{label}'.")


def read_labels(source: Any) -> Labels:
    """Reads a `.pbtxt` label map, a COCO file, JSON, YAML, a table, or one name a line.

    "coco" stands for COCO's classes, and a dict or a list for the content of a JSON file.
    """
    if isinstance(source, Mapping | list | tuple):
        labels = Labels("The labels")
        content = dict(source) if isinstance(source, Mapping) else list(source)
        for entry in _entries(content, labels.path):
            labels.add(entry, labels.path)
        return labels
    if not isinstance(source, str | os.PathLike):
        raise DnocError(f"Labels must be a path, a dict or a list, not {type(source).__name__}.")
    if (path := os.fspath(source)) == "coco" and not os.path.isfile(path):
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
        elif isinstance(content, dict) and "names" in content:
            labels.from_yolo = True
            labels.keypoint_values = _keypoint_values(content.get("kpt_shape", [0, 0]), path)
        entries = ((path, entry) for entry in _entries(content, path))
    elif _is_plain_list(text, path):
        entries = _lines(text, path)
    elif (rows := text_files.parse_table(text, path, _COLUMNS, ["label"])) is not None:
        entries = (row[:2] for row in rows)
    elif (rows := text_files.parse_table(text, path, _COLUMNS, ["name"])) is not None:
        entries, labels.as_typed = (row[:2] for row in rows), [row.cells["name"] for row in rows]
    else:
        entries = _lines(text, path)
    for where, fields in entries:
        labels.add(fields, where)
    if not (labels.by_id or labels.listed):
        raise DnocError(f"{path} names no classes.")
    return labels


def _is_plain_list(text: str, path: str) -> bool:
    """A class may itself be called "label" or "name". That is no header, unless in a table."""
    if re.search(r"[,;\t|]", text) or text_files.extension(path) in ("csv", "tsv"):
        return False
    heads = text_files.match_columns(text.strip().split("\n")[:1], _COLUMNS)
    return os.path.basename(path) in CLASS_FILES or not heads


def _keypoint_values(shape: Any, path: str) -> int:
    if not (isinstance(shape, list) and len(shape) == 2):
        raise DnocError(f"{path}: kpt_shape must be two numbers, such as [17, 3].")
    return round(math.prod(text_files.number(side, f"{path}, kpt_shape") for side in shape))


def _lines(text: str, path: str) -> list[tuple[str, dict[str, str]]]:
    lines = [(n, line) for n, line in text_files.lines(text) if not line.startswith("#")]
    numbered = [re.fullmatch(r"(\d+)\s*[\s:,;]\s*(.+)", line) for _, line in lines]
    if all(numbered):
        return [(path, {"id": m[1], "label": m[2]}) for m in numbered if m]
    # Open Images' lists have no header before its version 6.
    described = [re.fullmatch(rf'({MACHINE_ID.pattern})[,;\t]"?(.+?)"?', line) for _, line in lines]
    if all(described):
        return [(path, {"label": m[1], "name": m[2]}) for m in described if m]
    for number, line in lines:
        if re.search(r"[,;\t]", line) and all(re.search(r"[,;\t]", other) for _, other in lines):
            raise DnocError(f"{path}, line {number} has columns. Add a header: label,name,plural.")
    return [(f"{path}, line {n}", {"label": line}) for n, line in lines]


def _structured(text: str, path: str) -> Any:
    if text_files.looks_like_json(text):
        return text_files.parse_json(text, path)
    try:
        return yaml.load(text, yaml.BaseLoader)  # Keeps "no" and "on" as strings.
    except yaml.YAMLError as error:
        raise DnocError(f"{path} is not valid YAML: {text_files.tidy(str(error))}") from None
    except RecursionError:
        raise text_files.too_deep(path) from None


def _entries(content: Any, path: str) -> list[dict[str, Any]]:
    def fields(entry: Any) -> dict[str, Any]:
        if isinstance(entry, tuple) and len(entry) == 2:
            return {"name": entry[0], "plural": entry[1]}
        if not isinstance(entry, dict):
            if not isinstance(entry, str | int | float | None):
                raise DnocError(f"{path}: a class's name must be text, not {type(entry).__name__}.")
            return {"name": entry}
        keys, values = list(map(str, entry)), list(entry.values())
        return {r: values[i] for r, i in text_files.match_columns(keys, _COLUMNS).items()}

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
    except RecursionError:
        raise text_files.too_deep(path) from None
    if not all(item.HasField("id") for item in items):
        raise DnocError(f"{fault}: each item needs an id.")
    # COCO's map has a machine id as `name` and the word as `display_name`.
    return [{"id": i.id, "label": i.display_name or i.name, "alias": i.name} for i in items]
