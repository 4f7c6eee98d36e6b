"""Reads users' text, JSON and table files, however they were saved.

Every annotation reader comes through here, so an encoding or a delimiter is handled once.
"""

import csv
import gzip
import io
import json
import math
import re
import reprlib
import unicodedata
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import bs4

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError

MAX_TEXT_BYTES = 2 << 30
HEADER_ROWS = 20
"""A table's header is among its first so many lines."""
_MISSING = ("", "-", "n/a", "#n/a", "na", "<na>", "nan", "null", "none")


def extension(path: str) -> str:
    """The lower-cased extension, looking through ".gz"."""
    return path.lower().removesuffix(".gz").rpartition(".")[2]


def read_text(path: str) -> str:
    """Reads plain or gzipped UTF-8, UTF-16 or Windows-1252, with "\\n" for every line end."""
    too_large = DnocError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 30} GB. Split it.")
    if files.exists(path) and files.size_and_time(path)[0] > MAX_TEXT_BYTES:
        raise too_large
    content = files.read_bytes(path)
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_TEXT_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise DnocError(f"{path} is a damaged gzip file: {error}.") from None
        if len(content) > MAX_TEXT_BYTES:
            raise too_large
    if not content:
        return ""
    if content.startswith(b"PK\x03\x04"):
        raise DnocError(f"{path} is a zip archive or a workbook. Unpack it, or save it as CSV.")
    found = bs4.UnicodeDammit(content, user_encodings=[json.detect_encoding(content), "cp1252"])
    text = (found.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or not (found.original_encoding or "utf").startswith(("utf", "cp1252")):
        raise DnocError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if text.startswith("```"):  # Pasted with its code fence. The lines keep their numbers.
        text = re.sub(r"^```\w*$", "", text, flags=re.MULTILINE)
    return unicodedata.normalize("NFC", text.rstrip("\x1a"))


def decoded(content: bytes) -> str:
    """A short text in UTF-8 or Windows-1252, such as a field of a photo's metadata."""
    return bs4.UnicodeDammit(content, ["utf-8", "cp1252"]).unicode_markup or "" if content else ""


def too_deep(path: str) -> DnocError:
    return DnocError(f"{path} is nested too deeply to be read.")


def parse_json(text: str, path: str) -> Any:
    """Parses one JSON value, or JSON Lines into a list."""
    try:
        return _json_or_lines(text, path)
    except RecursionError:
        raise too_deep(path) from None
    except ValueError:
        raise DnocError(f"{path} holds a number with too many digits.") from None


def _json_or_lines(text: str, path: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise DnocError(f"{path} is not valid JSON: {error}.") from None
    values = []
    for number, line in lines(text):
        try:
            values.append(json.loads(line))
        except json.JSONDecodeError as error:
            raise DnocError(f"{path}, line {number} is not valid JSON: {error.msg}.") from None
    return values


def looks_like_json(text: str) -> bool:
    """True after comment lines too, so that the error is about JSON and not another format."""
    return re.match(r"(?:\s*(?:#|//).*\n)*\s*[\[{]", text) is not None


def lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield number, line.strip()


def tidy(text: str) -> str:
    """One line with single spaces and composed accents, and without a terminal's colour codes."""
    if not text.isprintable():
        text = re.sub(r"\x1b\[[\d;]*m|\0", "", text)
    return unicodedata.normalize("NFC", " ".join(text.split()))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says so as spreadsheets, R, pandas and databases do."""
    return cell.strip().lower() in _MISSING


def number(value: Any, where: str) -> float:
    """A finite number. A comma is a decimal comma, and "%" means hundredths."""
    try:
        if isinstance(value, str):
            text = value.strip().replace("\u2212", "-").replace(",", ".")
            result = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        else:
            result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise DnocError(f"{where}: {reprlib.repr(value)} is not a number.")
    return result


def column_key(name: str) -> str:
    """ "File name", "file_name" and "FileName" are one column."""
    return re.sub(r"[\W_]", "", name.lower())


Columns = Mapping[str, str]
"""For each role, the `column_key`s that may stand for it, best first and split by spaces."""


def match_columns(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """Where each role that is present stands among `names`."""
    keys = [column_key(name) for name in names]
    found = {r: [keys.index(k) for k in known.split() if k in keys] for r, known in columns.items()}
    return {role: places[0] for role, places in found.items() if places}


class Row(NamedTuple):
    """A row's place for messages, its cells by role, and the other cells by their headers."""

    where: str
    cells: dict[str, str]
    others: Mapping[str, str] = {}


def parse_table(
    text: str, path: str, columns: Columns, required: Sequence[str], first: int = 0
) -> list[Row] | None:
    """Parses comma-, semicolon-, tab- or bar-separated rows by their header.

    Title rows above the header, blank rows and repeated headers are passed over. The search for
    the header starts at the line of index `first`.

    Returns:
      Each row's stripped cells by role, or None if no header names the `required` roles.
    """
    all_lines = text.split("\n")
    for start, line in enumerate(all_lines[first : first + HEADER_ROWS], first):
        headers: dict[str, list[str]] = {
            d: next(_reader([line[:10_000]], d, strict=False), []) for d in ",;\t|"
        }
        # Left whole, "label;name" would pass for the one column "label name".
        delimiter = max(headers, key=lambda d: len(match_columns(headers[d], columns)))
        places = match_columns(headers[delimiter], columns)
        if all(role in places for role in required):
            body = [f"{line}\n" for line in all_lines[start + 1 :]]
            return list(_rows(body, delimiter, headers[delimiter], places, path, start + 1))
    return None


def _reader(body: Sequence[str], delimiter: str, strict: bool) -> Any:
    return csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(
    body: list[str], delimiter: str, header: list[str], places: dict[str, int], path: str, skip: int
) -> Iterator[Row]:
    width = max(i for i, name in enumerate(header) if name.strip()) + 1
    for line, cells in _records(body, delimiter, path, skip):
        where = f"{path}, line {line}"
        if not any(cell.strip() for cell in cells) or cells == header:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            if places.get("caption") != width - 1:
                raise DnocError(
                    f"{where} has {len(cells)} cells and the header has {width}. "
                    f"Put quotes around cells that hold {delimiter!r}."
                )
            cells[width - 1 :] = [f"{delimiter} ".join(cells[width - 1 :])]  # An unquoted caption.
        cells += [""] * (width - len(cells))
        others = {header[i]: cells[i].strip() for i in range(width) if i not in places.values()}
        yield Row(where, {role: cells[place].strip() for role, place in places.items()}, others)


def _records(
    body: list[str], delimiter: str, path: str, skip: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells. A quote that swallows later rows is an error."""
    reader, done = _reader(body, delimiter, strict=False), 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:
                list(_reader(body[done : reader.line_num], delimiter, strict=True))
            yield skip + done + 1, cells
            done = reader.line_num
    except csv.Error:
        raise DnocError(f"{path}, line {skip + done + 1}: a quote is never closed.") from None
