"""Reads captions in the formats that people have them in."""

import ast
import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, photos, text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.formats.text_files import Row

_COLUMNS = {
    "file": "filename file imagepath filepath path image imagename imagefile photo img imageid",
    "id": "imageid cocoid",
    "caption": "caption captions text sentence sentences comment description raw",
    "split": "split subset",
}
SPLITS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_FLICKR_LINE = re.compile(
    r"""["']?(.+?\.\w{3,4})(?:\.\d)?(?:#\d+)?["']?(?:[ ]*[\t,;|]\s*| +|$)(.*)"""
)
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "\"'")
_TXT = ("txt", "TXT")

Captioned = tuple[Sample, str | None]
"""An image, and the split that its file puts it in, if any."""


def read_captions(path: str) -> list[Captioned]:
    """Reads COCO or Karpathy JSON, JSON Lines, a table, or Flickr's `name#0<TAB>caption` lines."""
    text = text_files.read_text(path)
    if text_files.looks_like_json(text):
        content = text_files.parse_json(text, path)
        if isinstance(content, dict) and "annotations" in content:
            return [
                (sample, None)
                for sample in coco.samples(coco.index(content, path, "caption"), path)
            ]
        rows = _json_rows(content, path)
    else:
        table = text_files.parse_table(text, path, _COLUMNS, ["file", "caption"])
        rows = _flickr_rows(text, path) if table is None else table
    found = _group(rows)
    if not any(sample.captions for sample, _ in found):
        raise DnocError(f"{path} holds no captions. A table needs a header: file_name,caption.")
    return found


def _json_rows(content: Any, path: str) -> list[Row]:
    if isinstance(content, dict):
        content = content["images"] if isinstance(content.get("images"), list) else [content]
    rows = []
    for place, entry in enumerate(content, 1):
        where = f"{path}, entry {place}"
        fields = _by_role(entry)
        if not {"file", "caption"} <= set(fields):
            raise DnocError(f"{where} needs a 'file_name' and a 'caption' or 'text'.")
        if entry.get("filename") and entry.get("filepath"):  # Karpathy's folder, such as val2014.
            fields["file"] = f"{entry['filepath']}/{entry['filename']}"
        given = fields.pop("caption")
        cells = {role: str(value).strip() for role, value in fields.items() if value is not None}
        for caption in given if isinstance(given, list) else [given]:
            text = _by_role(caption).get("caption") if isinstance(caption, dict) else caption
            rows.append(Row(where, {**cells, "caption": "" if text is None else str(text)}))
    return rows


def _by_role(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        return {}
    values = list(entry.values())
    return {role: values[i] for role, i in text_files.match_columns(list(entry), _COLUMNS).items()}


def _flickr_rows(text: str, path: str) -> list[Row]:
    rows: list[Row] = []
    for number, line in text_files.lines(text):
        where = f"{path}, line {number}"
        if match := _FLICKR_LINE.fullmatch(line):
            caption = re.sub(r'^"(.*)"$', lambda quoted: quoted[1].replace('""', '"'), match[2])
            rows.append(Row(where, {"file": match[1], "caption": caption}))
        elif line.startswith("#") or not line.strip(",;|"):
            continue
        elif rows or number > 5:
            raise DnocError(
                f"{where} is not 'photo.jpg#0<TAB>caption', and the file has no header such as "
                "file_name,caption."
            )
        else:
            warn(f"{where} is taken for a title.")
    return rows


def _group(rows: Iterable[Row]) -> list[Captioned]:
    images: dict[str, Captioned] = {}
    for where, cells, _ in rows:
        name = cells.get("file", "").replace("\\", "/").removeprefix("./")
        if not name:
            raise DnocError(f"{where} names no photo.")
        split = cells.get("split", "").lower()
        if split and split not in SPLITS:
            raise DnocError(f"{where}: the split '{split}' is not train, val or test.")
        number = coco.id_in_file_name(name)
        key = coco.image_id(cells["id"]) if cells.get("id") else name if number is None else number
        sample, earlier = images.setdefault(name, (Sample(key, name), SPLITS.get(split)))
        if earlier != SPLITS.get(split):
            raise DnocError(f"{where} puts {name} in a second split.")
        added = filter(None, map(text_files.tidy, _listed(cells["caption"])))
        images[name] = dataclasses.replace(sample, captions=(*sample.captions, *added)), earlier
    return list(images.values())


def _listed(cell: str) -> list[str]:
    """A cell's captions: one, or a list as JSON, pandas or NumPy writes it."""
    if not re.fullmatch(rf"\[\s*(?:(?:{_QUOTED})\s*(?:,\s*)?)*\]", cell):
        return [cell]
    with contextlib.suppress(ValueError):
        return list(json.loads(cell))
    with contextlib.suppress(ValueError, SyntaxError):
        return [ast.literal_eval(quoted) for quoted in re.findall(_QUOTED, cell)]
    return [cell]


def read_sidecars(folder: str) -> list[Captioned]:
    """The photos under `folder` that have a `.txt` of their name, which holds a caption a line."""
    found, bare = [], []
    for photo in photos.find_photos(folder):
        name = photo.removeprefix(os.path.join(folder, ""))
        beside = (f"{start}.{e}" for start in (os.path.splitext(photo)[0], photo) for e in _TXT)
        if (path := next(filter(files.exists, beside), None)) is None:
            bare.append(name)
            continue
        text = text_files.read_text(path)
        if text.strip() and not any(map(str.isalpha, re.sub(r"e-\d", "", text))):
            raise DnocError(f"{path} holds numbers and no caption. Are these YOLO's boxes?")
        found.append(Row(path, {"file": name, "caption": ""}))
        found += [Row(path, {"file": name, "caption": line}) for _, line in text_files.lines(text)]
    if found and bare:
        warn(f"{len(bare):,} photo(s) have no .txt and are left out, such as {bare[0]}.")
    return _group(found)
