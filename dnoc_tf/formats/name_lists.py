"""Names as people write them down: one a line, between commas, or in a table with a header."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import taxa, text_files

COLUMNS = {
    "id": "id classid categoryid index",
    "label": "label labelname classname",
    "name": "spoken spokenname singular displayname commonname common englishname vernacularname "
    "name productname itemname objectname",
    "plural": "plural",
    "kind": "kind",
    "class": "class species speciesname scientificname latinname latin labels names classes",
    "category": "object objects item items product products thing things categoryname category "
    "categories",
}
"""A table's columns, or a JSON entry's keys. See `settled` for the last two."""
CLASS_FILES = ("classes.txt", "labels.txt", "obj.names", "_darknet.labels")
"""What tools call the list of names that they put beside YOLO's rows."""
MACHINE_ID = re.compile(r"/[mg]/\w+")
"""Open Images' and Freebase's way of writing a class."""

_NAMING_ROLES = ("label", "name", "class", "category")
_ALSO_CLASSES = ("object", "item", "product", "thing")
"""Detectors have classes of these names, so outside a table they are no header."""
_SEPARATOR = re.compile(r"[,;\t|]")
_BULLET = re.compile(r"^(?:(?:[-*+–—]|\d+[.)])\s+|[•◦▪·]\s*)(?:\[[ xX]\]\s+)?")
_QUOTED = re.compile(r"""(["'`])((?:(?!\1).)*)\1|[“„‘«]([^“”‘’«»]*)[”“’»]""")


class Entry(NamedTuple):
    """One class: its place for messages, and its id, label, name, plural, kind or alias."""

    where: str
    fields: Mapping[str, Any]


class _Line(NamedTuple):
    number: int
    text: str


def split_names(text: str) -> list[str]:
    """The names between commas, semicolons, tabs or line ends. Double quotes keep one whole."""
    parts = re.findall(r'\s*"[^"]*"\s*(?=[,;\t\n]|$)|[^,;\t\n]+', text)
    return [name for name in map(_bare, parts) if name]


def read(text: str, path: str, for_detector: bool) -> list[Entry]:
    """The entries of a list or a table, in order: a detector's classes, or things to look for."""
    by_tool = os.path.basename(path) in CLASS_FILES
    lines = _without_comments(text, path, by_tool)
    if not lines or any(taxa.is_taxon(line.text.strip('",')) for line in lines):
        return [_taxon(line.strip('",'), f"{path}, line {n}") for n, line in lines]
    if (table := _table(text, path, lines)) is not None:
        return settled(table, for_detector)
    role = None if by_tool else _heading(lines, path)
    lines = lines[1:] if role else lines
    if with_ids := _with_ids(lines, path, expected=for_detector and not by_tool):
        return with_ids
    key = "name" if role == "name" else "label"
    if len(lines) == 1 and not role:
        return [Entry(path, {key: name}) for name in split_names(lines[0].text)]
    if not (by_tool or role):
        _doubt_lines(lines, path)
    names = ((n, _bare(line.strip(",;\t ") or line)) for n, line in lines)
    return [Entry(f"{path}, line {n}", {key: name}) for n, name in names]


def settled(entries: Sequence[Entry], for_detector: bool) -> list[Entry]:
    """Decides what the columns `class` and `category` are, which may name things or group them.

    With no label and no name beside them, they are the label. Beside a name, one that differs in
    every row is what a detector calls the thing. In all other cases they are passed over.
    """
    distinct = [
        role
        for role in ("class", "category")
        if for_detector and len({str(fields.get(role)) for _, fields in entries}) == len(entries)
    ]
    result = []
    for where, given in entries:
        fields = {
            role: given[role] for role in ("id", "label", "name", "plural", "kind") if role in given
        }
        keys = [str(given[role]) for role in distinct if given.get(role) not in (None, "")]
        if not (given.get("label") or given.get("name")):
            spare = given.get("class") or ("name" not in given and given.get("category"))
            fields["label"] = spare or given.get("label")
        elif keys and "label" not in given:
            fields["id" if keys[0].isdigit() and "id" not in given else "label"] = keys[0]
        result.append(Entry(where, fields))
    return result


def _taxon(written: str, where: str) -> Entry:
    if not taxa.is_taxon(written):
        raise DnocError(f"{where} is not a SpeciesNet class, as other lines are. Delete it.")
    return Entry(where, {"label": taxa.common_name(written), "alias": written})


def _bare(text: str) -> str:
    """A name without the bullet, number or quotes of its list."""
    name = _BULLET.sub("", text.strip())
    if quoted := _QUOTED.fullmatch(name):
        return (quoted[2] or quoted[3] or "").strip()
    is_cell = len(name) > 1 and name[0] == name[-1] == '"' and '""' in name
    return name[1:-1].replace('""', '"') if is_cell else name


def _without_comments(text: str, path: str, by_tool: bool) -> list[_Line]:
    """`# note` is a comment and `#2 pencil` a name.

    `#word` is a name only in a tool's file, and so is a lone sign: a detector may find `#` or `,`.
    """
    kept, doubted = [], []
    has_signs = by_tool and not re.search(r"^# +\S", text, re.MULTILINE)
    for line in map(_Line._make, text_files.lines(text)):
        if re.match(r"#[^\W\d]", line.text) and not by_tool:
            doubted.append(line)
        elif (
            has_signs
            and len(line.text) == 1
            or not re.fullmatch(r'#+(\s.*)?|#\W.*|sep=.?|[,;\s"]*', line.text)
        ):
            kept.append(line)
    for number, line_text in doubted[:1]:
        warn(f"{path}, line {number} is taken for a comment. If {line_text} is a name, quote it.")
    return kept


def _cells(line: str) -> list[str]:
    return _SEPARATOR.split(line.rstrip(",;\t| "))


def _has_columns(line: str) -> bool:
    return len(_cells(re.sub(r'"[^"]*"', "x", line))) > 1


def _table(text: str, path: str, lines: Sequence[_Line]) -> list[Entry] | None:
    """The rows under a header of several columns, or None if there is no such header."""
    in_columns = 2 * sum(_has_columns(line.text) for line in lines) > len(lines)
    for place, (number, line) in enumerate(lines[: text_files.HEADER_ROWS]):
        roles = text_files.match_columns(_cells(line), COLUMNS)
        naming = [role for role in _NAMING_ROLES if role in roles]
        # One known word is not enough: "label, sticker" may be a line of a list.
        sure = len(roles) > 1 or len(lines) > place + 1 and (in_columns or place == 0)
        if naming and sure and _has_columns(line):
            rows = text_files.parse_table(text, path, COLUMNS, naming, number - 1) or []
            return [
                Entry(where, {r: "" if text_files.is_missing(c) else c for r, c in cells.items()})
                for where, cells, _ in rows
                if not all(re.fullmatch(r":?-{3,}:?", cell) for cell in cells.values())
            ]
    return None


def _heading(lines: Sequence[_Line], path: str) -> str | None:
    """The role that the first line gives to a single column, if it is a header."""
    key = text_files.column_key(lines[0].text)
    if key in _ALSO_CLASSES and text_files.extension(path) not in ("csv", "tsv"):
        return None
    roles = text_files.match_columns([key], COLUMNS)
    return next((role for role in _NAMING_ROLES if role in roles and len(lines) > 1), None)


def _with_ids(lines: Sequence[_Line], path: str, expected: bool) -> list[Entry]:
    """The entries, if every line starts with an id and no header says so."""

    def pairs(pattern: str) -> list[tuple[str, str]]:
        matches = [re.fullmatch(pattern, line.text) for line in lines]
        return [(m[1], _bare(m[2].rstrip(","))) for m in matches if m] if all(matches) else []

    # Open Images' lists have no header before its version 6.
    if described := pairs(rf"({MACHINE_ID.pattern})[,;\t](.+)"):
        return [Entry(path, {"label": key, "name": name}) for key, name in described]
    numbered = pairs(r'"?(\d+)"? *[:,;\t]\s*(.+)')
    if not numbered and _are_ids(spaced := pairs(r"(\d{1,9}) +(.+)"), path, expected):
        numbered = spaced
    return [Entry(path, {"id": key, "label": label}) for key, label in numbered]


def _are_ids(pairs: Sequence[tuple[str, str]], path: str, expected: bool) -> bool:
    """Whether numbers before a space are ids, as in "0 cat", and not as in "20 euro note"."""
    numbers = {int(number) for number, _ in pairs}
    if len(numbers) < len(pairs) or not pairs:
        return False
    if 0 in numbers or len({name for _, name in pairs}) < len(pairs):
        return 0 in numbers
    number, name = pairs[0]
    if expected or 1 in numbers:
        warn(
            f"The numbers in {path} are taken for class ids, as in '{number}: {name}'. "
            "If they are part of the names, put each name in quotes."
        )
        return True
    warn(
        f"The numbers in {path} are taken as part of the names, as in '{number} {name}'. "
        "If they are class ids, put a colon after each."
    )
    return False


def _doubt_lines(lines: Sequence[_Line], path: str) -> None:
    """Names the lines that may not be one name each."""
    divided = [line for line in lines if _has_columns(line.text)]
    if len(divided) == len(lines):
        raise DnocError(
            f"{path} has columns, and no header says which holds the names. "
            "Put `name` above that column, or write one name a line."
        )
    for number, text in divided[:1]:
        warn(f"{path}, line {number}: '{text}' is taken as one name. Give each name a line.")
    for number, text in lines[1 : text_files.HEADER_ROWS]:
        if text_files.column_key(text) in ("label", "name", "class", "species"):
            warn(
                f"{path}, line {number}: '{text}' is taken for a name. "
                "If it is the header, delete the lines above it."
            )
