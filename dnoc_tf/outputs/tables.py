"""Files of captions: COCO results lists, JSON Lines with the grounding, and CSV.

A table that is read back keeps all that a user has added to it: columns, keys, rows and order.
"""

import abc
import contextlib
import csv
import dataclasses
import io
import itertools
import json
import os
import re
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.text.caption import Caption

FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
"""A spreadsheet runs a cell that starts like this, unless an apostrophe comes first."""
_DOUBTS = "confidence", "warnings"
_COLUMNS = {n: text_files.column_key(n) for n in ("file_name", "caption", "objects", *_DOUBTS)}


class Table(abc.ABC):
    """A file of captions, in memory.

    Attributes:
      grows: Whether a row can be added to the end of such a file.
    """

    grows = True
    rows: list[Any]

    @abc.abstractmethod
    def parse(self, text: str, path: str) -> None:
        """Takes the rows of a file."""

    @abc.abstractmethod
    def is_cut(self, line: str) -> bool:
        """Whether a file's last line, which has no line end, is only the start of a row."""

    @abc.abstractmethod
    def held(self) -> list[tuple[str, str]]:
        """Each row's file name and caption."""

    @abc.abstractmethod
    def row(self, sample: Sample, caption: Caption, old: Any = None) -> Any:
        """A row for the caption, with whatever else the `old` row has."""

    @abc.abstractmethod
    def line(self, row: Any) -> str: ...

    def content(self) -> str:
        return "".join(map(self.line, self.rows))

    def renumbered(self, row: Any, sample: Sample) -> Any:
        """The row with the sample's id, if rows have one."""
        return row


class JsonLines(Table):
    """An object on each line, with the template, the mentions, the confidence and the warnings."""

    def __init__(self) -> None:
        self.rows = []

    def parse(self, text: str, path: str) -> None:
        content = text_files.parse_json(text, path)
        self.rows = content if isinstance(content, list) else [content]
        for number, row in enumerate(self.rows, 1):
            if not (isinstance(row, dict) and isinstance(row.get("caption"), str)):
                raise DnocError(f"{path}: entry {number} has no 'caption'.")

    def is_cut(self, line: str) -> bool:
        with contextlib.suppress(ValueError):
            json.loads(line)
            return False
        return self.grows

    def held(self) -> list[tuple[str, str]]:
        return [(str(r.get("file_name", r.get("image_id"))), r["caption"]) for r in self.rows]

    def row(self, sample: Sample, caption: Caption, old: Any = None) -> dict[str, Any]:
        named = {"image_id": sample.image_id, "file_name": sample.file_name}
        return {**(old or {}), **named, "caption": caption.text, **self._grounding(caption)}

    def _grounding(self, caption: Caption) -> dict[str, Any]:
        mentions = [dataclasses.asdict(mention) for mention in caption.mentions]
        doubts = {"confidence": caption.confidence, "warnings": [*caption.warnings]}
        return {"template": caption.template, "mentions": mentions, **doubts}

    def line(self, row: Any) -> str:
        return json.dumps(row, ensure_ascii=False) + "\n"

    def renumbered(self, row: Any, sample: Sample) -> Any:
        return {**row, "image_id": sample.image_id} if isinstance(sample.image_id, int) else row


class CocoResults(JsonLines):
    """One list of ids, file names and captions."""

    grows = False

    def _grounding(self, caption: Caption) -> dict[str, Any]:
        return {}

    def content(self) -> str:
        return json.dumps(self.rows, indent=1, ensure_ascii=False) + "\n"


class Csv(Table):
    """A sheet, whose columns are found by their headers.

    Attributes:
      title: The lines above the header.
      places: Where each of our columns stands.
    """

    def __init__(self) -> None:
        self.rows = []
        self.title, self.delimiter, self.header = "", ",", list(_COLUMNS)
        self.places = text_files.match_columns(self.header, _COLUMNS)

    def parse(self, text: str, path: str) -> None:
        lines = io.StringIO(text).readlines()
        start = self._find_header(lines, path)
        reader, done = self._reader(lines[start:], strict=True), start
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[len(self.header) :]):
                    raise DnocError(
                        f"{path}, line {done + 1} has more cells than the header. Name each "
                        f"column, and put quotes around cells that hold {self.delimiter!r}."
                    )
                if any(cell.strip() for cell in cells):
                    self.rows.append((cells + [""] * len(self.header))[: len(self.header)])
                done = start + reader.line_num
        except csv.Error:
            raise DnocError(
                f"{path}, line {done + 1}: a quote is not closed, or not doubled inside a cell."
            ) from None

    def _find_header(self, lines: list[str], path: str) -> int:
        """Returns the index of the first line below it."""
        for number, line in enumerate(lines[: text_files.HEADER_ROWS]):
            for self.delimiter in ",;\t|":
                self.header = next(self._reader([line[:10_000]], strict=False), [])
                self.places = text_files.match_columns(self.header, _COLUMNS)
                if {"file_name", "caption"} <= set(self.places):
                    self.title = "".join(lines[:number]).lstrip("\n").replace("\n", "\r\n")
                    return number + 1
        raise DnocError(f"{path} has no columns named file_name and caption.")

    def _reader(self, lines: list[str], strict: bool) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def is_cut(self, line: str) -> bool:
        """Our own rows have every cell in quotes."""
        return line.count('"') % 2 == 1 or bool(re.fullmatch(r'"[^"]*"[,;\t|]?', line))

    def held(self) -> list[tuple[str, str]]:
        name, caption = self.places["file_name"], self.places["caption"]
        return [(_as_typed(row[name]), _as_typed(row[caption])) for row in self.rows]

    def row(self, sample: Sample, caption: Caption, old: Any = None) -> list[str]:
        for name in itertools.filterfalse(self.places.__contains__, _DOUBTS):  # 1.1.0 had neither.
            self.places[name] = len(self.header)
            self.header.append(name)
            for row in self.rows:
                row.append("")
        objects = ", ".join(dict.fromkeys(mention.label for mention in caption.mentions))
        sure = "" if caption.confidence is None else f"{caption.confidence:.2f}"
        values = sample.file_name, caption.text, objects, sure, " ".join(caption.warnings)
        cells = list(old or [""] * len(self.header))
        for column, value in zip(_COLUMNS, values, strict=True):
            if column in self.places:
                cells[self.places[column]] = f"'{value}" if FORMULA.match(value) else value
        return cells

    def line(self, row: Any, quoting: Any = csv.QUOTE_ALL) -> str:
        csv.writer(line := io.StringIO(), delimiter=self.delimiter, quoting=quoting).writerow(row)
        return line.getvalue()

    def head(self) -> str:
        """All before the first row. Excel tells UTF-8 by the mark at its start."""
        return f"\ufeff{self.title}{self.line(self.header, csv.QUOTE_MINIMAL)}"

    def content(self) -> str:
        return self.head() + super().content()


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


_BY_SUFFIX: dict[str, type[Table]] = {"jsonl": JsonLines, "csv": Csv}


def empty(path: str) -> Table:
    """A table of the kind that the suffix names, or else a COCO results list."""
    return _BY_SUFFIX.get(text_files.extension(path), CocoResults)()


def check_suffix(path: str | None) -> None:
    if path and os.path.splitext(path.lower())[1][1:] not in ("json", *_BY_SUFFIX):
        kind = text_files.extension(path)
        written = kind.upper() if kind in _BY_SUFFIX else "JSON"
        warn(f"{path} does not end in .json, .jsonl or .csv. It will hold plain {written}.")


def write_results(path: str, captioned: Captioned) -> None:
    """Replaces the file with these captions."""
    table = empty(path)
    table.rows = [table.row(*pair) for pair in captioned]
    files.write_text(path, table.content())
