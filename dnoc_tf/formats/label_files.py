"""Files that name a detector's classes, and may say how each is spoken."""

import dataclasses
import functools
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, name_lists, taxa, text_files
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detections import check_limits
from dnoc_tf.formats.name_lists import MACHINE_ID, Entry
from dnoc_tf.formats.sample import ImageId, Sample

_LABEL_MAP = """name: "dnoc_tf_label_map.proto" message_type {
  name: "Entry"
  field { name: "item" number: 1 label: LABEL_REPEATED type_name: "Entry" }
  field { name: "id" number: 2 type: TYPE_INT32 }
  field { name: "name" number: 3 type: TYPE_STRING }
  field { name: "display_name" number: 4 type: TYPE_STRING }
}"""
"""What is read of the Object Detection API's schema: a map's items, and an item's fields."""

Numbering = dict[ImageId, str]
"""Labels by their classes' ids."""


@dataclasses.dataclass
class Labels:
    """What a labels file says.

    Attributes:
      by_id: Labels whose ids the file gives.
      listed: Labels in the order of a file that gives no ids.
      spoken: For a label, its spoken name and its plural, either of which may be empty.
      kinds: For a label, the common noun that it stands for: Billy is a "dog".
      aliases: Labels by other ways in which a detector may write them.
      no_objects: The labels that hold a place in the numbering and name no kind of object.
      images: Those of a COCO file, whose sizes a results list lacks.
      from_yolo: Whether the ids are those of a `data.yaml`, which other formats do not keep.
      keypoint_values: How many numbers follow the box in YOLO's pose rows.
    """

    path: str
    by_id: Numbering = dataclasses.field(default_factory=dict)
    listed: list[str] = dataclasses.field(default_factory=list)
    spoken: dict[str, tuple[str, str]] = dataclasses.field(default_factory=dict)
    aliases: dict[str, str] = dataclasses.field(default_factory=dict)
    no_objects: set[str] = dataclasses.field(default_factory=set)
    images: list[Sample] = dataclasses.field(default_factory=list)
    from_yolo: bool = False
    keypoint_values: int = 0
    kinds: dict[str, str] = dataclasses.field(default_factory=dict)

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
        label, name, plural, kind, alias = (
            text_files.tidy(str(fields.get(role) or ""))
            for role in ("label", "name", "plural", "kind", "alias")
        )
        if MACHINE_ID.fullmatch(label) and name:
            label, name, alias = name, "", label
        label, name = (label, name) if label else (name, "")
        check_limits([label, *filter(None, (name, plural, kind))], where)
        if kind:
            self.kinds[label] = kind
        if alias and alias != label:
            self.aliases[alias] = label
        if MACHINE_ID.fullmatch(alias):  # Open Images writes "Polar bear" and "Bat (Animal)".
            plain = re.sub(r"(?<=.) \(.*\)$", "", label[0].lower() + label[1:])
            self.aliases[alias] = self.aliases[label] = label if label[:2].isupper() else plain
        if label.lower() == "n/a" or taxa.is_taxon(alias) and label in taxa.GENERAL:
            self.no_objects.add(label)
        if (name or plural) and self.spoken.setdefault(label, (name, plural))[0] != name:
            raise DnocError(
                f"{where}: the label '{label}' is said both '{self.spoken[label][0]}' and "
                f"'{name}'. If that column only groups the names, call it category."
            )
        if fields.get("id") in (None, ""):
            self.listed.append(label)
        elif self.by_id.setdefault(key := coco.image_id(fields["id"]), label) != label:
            raise DnocError(f"{where}: id {key} is both '{self.by_id[key]}' and '{label}'.")


def read_labels(source: Any, *, for_detector: bool = True) -> Labels:
    """Reads a `.pbtxt` label map, a COCO file, JSON, YAML, a table, or one name a line.

    "coco" stands for COCO's classes, and a dict or a list for the content of a JSON file.
    """
    if isinstance(source, Mapping | list | tuple):
        labels = Labels("The labels")
        content = dict(source) if isinstance(source, Mapping) else list(source)
        for where, fields in _entries(content, labels.path, for_detector):
            labels.add(fields, where)
        return labels
    if not isinstance(source, str | os.PathLike):
        raise DnocError(f"Labels must be a path, a dict or a list, not {type(source).__name__}.")
    if (path := os.fspath(source)) == "coco" and not os.path.isfile(path):
        return Labels(path, dict(COCO_CLASSES.items()))
    text, labels = text_files.read_text(path), Labels(path)
    if re.search(r"^[ \t]*item\s*:?\s*\{", text, re.MULTILINE):
        entries = [Entry(path, item) for item in _label_map(text, path)]
    elif text_files.looks_like_json(text) or text_files.extension(path) in ("yaml", "yml"):
        content = _structured(text, path)
        if isinstance(content, dict) and "categories" in content:
            images = {"images": content.get("images", []), "annotations": []}
            labels.images = coco.samples(coco.index(images, path, ""), path)
        elif isinstance(content, dict) and "names" in content:
            labels.from_yolo = True
            labels.keypoint_values = _keypoint_values(content.get("kpt_shape", [0, 0]), path)
        entries = _entries(content, path, for_detector)
    else:
        entries = name_lists.read(text, path, for_detector)
    for where, fields in entries:
        labels.add(fields, where)
    if not (labels.by_id or labels.listed):
        raise DnocError(f"{path} names no classes.")
    return labels


def _keypoint_values(shape: Any, path: str) -> int:
    if not (isinstance(shape, list) and len(shape) == 2):
        raise DnocError(f"{path}: kpt_shape must be two numbers, such as [17, 3].")
    return round(math.prod(text_files.number(side, f"{path}, kpt_shape") for side in shape))


def _structured(text: str, path: str) -> Any:
    if text_files.looks_like_json(text):
        return text_files.parse_json(text, path)
    try:
        return yaml.load(text, yaml.BaseLoader)  # Keeps "no" and "on" as strings.
    except yaml.YAMLError as error:
        raise DnocError(f"{path} is not valid YAML: {text_files.tidy(str(error))}") from None
    except RecursionError:
        raise text_files.too_deep(path) from None


def _entries(content: Any, path: str, for_detector: bool) -> list[Entry]:
    def fields(entry: Any) -> dict[str, Any]:
        if isinstance(entry, tuple) and len(entry) == 2:
            return {"name": entry[0], "plural": entry[1]}
        if not isinstance(entry, dict):
            if not isinstance(entry, str | int | float | None):
                raise DnocError(f"{path}: a class's name must be text, not {type(entry).__name__}.")
            return {"name": entry}
        keys, values = list(map(str, entry)), list(entry.values())
        places = text_files.match_columns(keys, name_lists.COLUMNS)
        return {role: values[place] for role, place in places.items()}

    for wrapper in ("categories", "names", "id2label"):
        if isinstance(content, dict) and wrapper in content:
            content = content[wrapper]
    if isinstance(content, list):
        return name_lists.settled([Entry(path, fields(entry)) for entry in content], for_detector)
    if not isinstance(content, dict) or any(isinstance(v, list) for v in content.values()):
        raise DnocError(f"{path} has no 'categories' and is not a list or a map of class names.")
    keyed = (
        {"id": value, "label": key}
        if isinstance(value, int)
        else {"id" if str(key).isdigit() else "label": key, **fields(value)}
        for key, value in content.items()
    )
    return name_lists.settled([Entry(path, each) for each in keyed], for_detector)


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
