"""Files of captions: COCO results lists, JSON Lines with the grounding, and CSV.

A table that is read back keeps all that a user has added to it: columns, keys, rows and order.
"""

import abc
import collections
import contextlib
import csv
import dataclasses
import io
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.outputs.journal import plain
from dnoc_tf.text.caption import Caption

Row = dict[str, Any]
"""Cells by their columns, as their writer meant them: without a spreadsheet's escapes."""
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
"""A spreadsheet reads a cell that starts like this as a formula, unless an apostrophe is first."""
REVIEWED = "reviewed"
_WRITTEN = "file_name", "caption", "objects", "confidence", "warnings"
_COLUMNS = {name: text_files.column_key(name) for name in (*_WRITTEN, REVIEWED)}
_FREE_TEXT = "objects", "warnings"


def name_of(row: Row) -> str:
    return str(row.get("file_name", row.get("image_id")))


def is_reviewed(row: Row) -> bool:
    """Whether a user has accepted the row's caption. Any mark in its cell counts."""
    return str(row.get(REVIEWED) or "").strip().lower() not in ("", "no", "false", "0")


def numbered(name: str, number: int) -> str:
    """What the journal calls the first row of a name, the second, and so on."""
    return plain(name) if number == 1 else f"{plain(name)}\0{number}"


class Table(abc.ABC):
    """A file of captions, in memory.

    Attributes:
      grows: Whether a row can be added to the end of such a file.
    """

    grows = True

    def __init__(self) -> None:
        self.rows: list[Row] = []

    @abc.abstractmethod
    def parse(self, text: str, path: str) -> None:
        """Takes the rows of a file."""

    @abc.abstractmethod
    def mended(self, line: str) -> str:
        """A last line that a full disk may have cut, made whole; "" if its caption is cut."""

    @abc.abstractmethod
    def cells(self, sample: Sample, caption: Caption) -> Row:
        """All that is written of a caption."""

    @abc.abstractmethod
    def line(self, row: Row) -> str: ...

    def content(self) -> str:
        return "".join(map(self.line, self.rows))

    def by_name(self) -> dict[str, Row]:
        seen: collections.Counter[str] = collections.Counter()
        rows = {}
        for row in self.rows:
            seen[name := plain(name_of(row))] += 1
            rows[numbered(name, seen[name])] = row
        return rows

    def fill(self, row: Row, sample: Sample, caption: Caption, earlier: Sequence[Caption]) -> None:
        """Writes the caption's cells, but for those that a user has changed from `earlier` ones."""
        ours = [self.cells(sample, each) for each in earlier]
        for column, cell in self.cells(sample, caption).items():
            typed = column in _FREE_TEXT and ours and row.get(column)
            if not typed or any(each[column] == typed for each in ours):
                row[column] = cell


def json_row(sample: Sample, caption: Caption) -> Row:
    return {
        "image_id": sample.image_id,
        "file_name": sample.file_name,
        "caption": caption.text,
        "template": caption.template,
        "mentions": [dataclasses.asdict(m) | {"box": [*m.box]} for m in caption.mentions],
        "confidence": caption.confidence,
        "warnings": [*caption.warnings],
    }


class JsonLines(Table):
    """An object on each line, with the template, the mentions, the confidence and the warnings."""

    def parse(self, text: str, path: str) -> None:
        content = text_files.parse_json(text, path)
        self.rows = content if isinstance(content, list) else [content]
        for number, row in enumerate(self.rows, 1):
            if not (isinstance(row, dict) and isinstance(row.get("caption"), str)):
                raise DnocError(f"{path}: entry {number} has no 'caption'.")
            if row.keys().isdisjoint(("file_name", "image_id")):
                raise DnocError(f"{path}: entry {number} has no 'file_name'.")

    def mended(self, line: str) -> str:
        is_closed = line.rstrip().endswith("}") and line.count("{") <= line.count("}")
        return line if is_closed or not self.grows else ""

    def cells(self, sample: Sample, caption: Caption) -> Row:
        return json_row(sample, caption)

    def line(self, row: Row) -> str:
        return json.dumps(row, ensure_ascii=False) + "\n"


class CocoResults(JsonLines):
    """One list of ids, file names and captions."""

    grows = False

    def cells(self, sample: Sample, caption: Caption) -> Row:
        return {"image_id": sample.image_id, "file_name": sample.file_name, "caption": caption.text}

    def content(self) -> str:
        return json.dumps(self.rows, indent=1, ensure_ascii=False) + "\n"


class Csv(Table):
    """A sheet, whose columns are found by their headers.

    Attributes:
      title: The lines above the header.
      headers: Each column's, by its key in a `Row`.
      formula: Matches the cells that get an apostrophe.
      blank: What stands in an empty cell of text.
    """

    formula, blank = FORMULA, ""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.delimiter = "", ","
        self.headers = {name: name for name in _WRITTEN}

    def parse(self, text: str, path: str) -> None:
        lines = io.StringIO(text).readlines()
        start = done = self._find_header(lines, path)
        reader = self._reader(lines[start:], strict=True)
        try:
            for cells in reader:
                if len(cells) > len(self.headers):
                    cells = self._rejoined(cells, lines[done : start + reader.line_num])
                if len(cells) > len(self.headers):
                    raise DnocError(
                        f"{path}, line {done + 1} has more cells than the header. Name each "
                        f"column, and put quotes around cells that hold {self.delimiter!r}."
                    )
                if any(cell.strip() for cell in cells):
                    cells += [""] * (len(self.headers) - len(cells))
                    pairs = zip(self.headers, cells, strict=True)
                    self.rows.append({key: self._meant(key, cell) for key, cell in pairs})
                done = start + reader.line_num
        except csv.Error:
            raise DnocError(
                f"{path}, line {done + 1}: a quote is not closed, or not doubled inside a cell."
            ) from None

    def _find_header(self, lines: list[str], path: str) -> int:
        """Returns the index of the first line below it."""
        for number, line in enumerate(lines[: text_files.HEADER_ROWS]):
            for self.delimiter in ",;\t|":
                header: list[str] = next(self._reader([line[:10_000]], strict=False), [])
                ours = {p: name for name, p in text_files.match_columns(header, _COLUMNS).items()}
                if {"file_name", "caption"} <= set(ours.values()):
                    self.headers = {ours.get(p, f"{p} {h}"): h for p, h in enumerate(header)}
                    self.title = "".join(lines[:number]).lstrip("\n").replace("\n", "\r\n")
                    return number + 1
        raise DnocError(f"{path} has no columns named file_name and caption.")

    def _reader(self, lines: list[str], strict: bool) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def _rejoined(self, cells: list[str], lines: list[str]) -> list[str]:
        """A row with a typed comma and no quotes around it, if it is plain where that belongs."""
        keys, joined = list(self.headers), [""]
        for number, cell in enumerate(next(csv.reader(lines, delimiter=self.delimiter))):
            if number and not (cell.startswith(" ") and cell.strip()):
                joined.append(cell)
            else:
                joined[-1] += self.delimiter * bool(number) + cell
        start, end = keys.index("caption"), keys.index("caption") + len(cells) - len(keys) + 1
        in_caption = [*cells[:start], self.delimiter.join(cells[start:end]), *cells[end:]]

        def fits(row: list[str]) -> bool:
            confidence = dict(zip(keys, row, strict=False)).get("confidence", "")
            return bool(re.fullmatch(r"[\d.,%\s]*", confidence))

        if len(joined) == len(keys):
            return joined
        if not fits(cells):
            return in_caption if fits(in_caption) else cells
        return cells if "".join(cells[len(keys) :]).strip() else cells[: len(keys)]

    def mended(self, line: str) -> str:
        """Our own rows have every cell in quotes."""
        cell = '"(?:[^"]|"")*'
        if self.delimiter not in line or re.fullmatch(f'{cell}"[,;\t|](?:{cell})?', line):
            return ""
        return f'{line}"' if re.fullmatch(f'(?:{cell}"[,;\t|])+{cell}', line) else line

    def cells(self, sample: Sample, caption: Caption) -> Row:
        objects = ", ".join(dict.fromkeys(mention.label for mention in caption.mentions))
        sure = "" if caption.confidence is None else f"{caption.confidence:.2f}"
        values = sample.file_name, caption.text, objects, sure, " ".join(caption.warnings)
        return dict(zip(_WRITTEN, values, strict=True))

    def _meant(self, column: str, cell: str) -> str:
        """A user's own columns are passed through as they are."""
        is_escaped = column in _COLUMNS and cell.startswith("'") and FORMULA.match(cell, 1)
        return cell[1:] if is_escaped else cell

    def _escaped(self, column: str, cell: str) -> str:
        return f"'{cell}" if column in _COLUMNS and self.formula.match(cell) else cell

    def written(self, row: Row) -> list[str]:
        return [self._escaped(column, row.get(column, "")) for column in self.headers]

    def line(self, row: Row) -> str:
        return self._joined(self.written(row), csv.QUOTE_ALL)

    def _joined(self, cells: Sequence[str], quoting: Any) -> str:
        csv.writer(line := io.StringIO(), delimiter=self.delimiter, quoting=quoting).writerow(cells)
        return line.getvalue()

    def head(self) -> str:
        """All before the first row. Excel tells UTF-8 by the mark at its start."""
        for column in ("confidence", "warnings", REVIEWED):  # A sheet gains these once it needs to.
            if column not in self.headers and any(column in row for row in self.rows):
                self.headers[column] = column
        return f"\ufeff{self.title}{self._joined([*self.headers.values()], csv.QUOTE_MINIMAL)}"

    def content(self) -> str:
        return self.head() + super().content()


class MetadataCsv(Csv):
    """The `metadata.csv` of a Hugging Face image folder, which `datasets` reads with pandas.

    An apostrophe would become part of the text. So a file name gets `./` in its place, and a
    caption gets one only if it could call a function or another program. pandas takes a column
    with no text for numbers, so an empty cell of text holds a space.
    """

    formula = re.compile(r"\s*(?:[=＝]|[-+@－＋＠](?=[\s\S]*(?:[(（|\[]|!\S)))")
    blank = " "

    def __init__(self) -> None:
        super().__init__()
        self.headers = {name: name for name in _COLUMNS}

    def parse(self, text: str, path: str) -> None:
        super().parse(text, path)
        self.delimiter = ","
        self.headers |= {name: name for name in _COLUMNS}

    def _meant(self, column: str, cell: str) -> str:
        cell = super()._meant(column, cell)
        return cell.removeprefix("./") if column == "file_name" else cell if cell.strip() else ""

    def _escaped(self, column: str, cell: str) -> str:
        if column == "file_name":
            return f"./{cell}" if FORMULA.match(cell) else cell
        is_text = column in _COLUMNS and column != "confidence"
        return self.blank if is_text and not cell else super()._escaped(column, cell)


_BY_SUFFIX: dict[str, type[Table]] = {"jsonl": JsonLines, "csv": Csv}


def empty(path: str) -> Table:
    """A table of the kind that the name stands for, or else a COCO results list."""
    if os.path.basename(path) == "metadata.csv":
        return MetadataCsv()
    return _BY_SUFFIX.get(text_files.extension(path), CocoResults)()


def parsed(text: str, path: str) -> Table:
    table = empty(path)
    if text.strip():
        table.parse(text, path)
    return table


def is_table(path: str) -> bool:
    with contextlib.suppress(DnocError):
        return bool(parsed(text_files.read_text(path), path))
    return False


def check_suffix(path: str | None) -> None:
    if path and os.path.splitext(path.lower())[1][1:] not in ("json", *_BY_SUFFIX):
        kind = text_files.extension(path)
        written = kind.upper() if kind in _BY_SUFFIX else "JSON"
        warn(f"{path} does not end in .json, .jsonl or .csv. It will hold plain {written}.")


def write_results(path: str, captioned: Captioned) -> None:
    """Replaces the file with these captions."""
    table = empty(path)
    table.rows = [table.cells(*pair) for pair in captioned]
    files.write_text(path, table.content())
