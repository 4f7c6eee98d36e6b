"""The ways in which people save one and the same file."""

import csv
import gzip
import io
import unicodedata

ENCODINGS = {
    "plain": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank lines around": lambda text: f"\n{text}\n\n".encode(),
    "in a code fence": lambda text: f"```text\n{text}\n```\n".encode(),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


def table(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def _decimal_commas(rows):
    return [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows]


TABLES = {
    "commas": table,
    "tabs": lambda rows: table(rows, "\t"),
    "semicolons and decimal commas": lambda rows: table(_decimal_commas(rows), ";"),
    "all quoted": lambda rows: table(_decimal_commas(rows), quoting=csv.QUOTE_ALL),
    "header case": lambda rows: table([[n.replace("_", " ").title() for n in rows[0]], *rows[1:]]),
    "title row": lambda rows: table([["My photos, 2024"], [], *rows]),
    "colour codes": lambda rows: table(
        [rows[0], *([a, f"\x1b[1m{b}", *c] for a, b, *c in rows[1:])]
    ),
    "blank rows": lambda rows: table([part for row in rows for part in (row, [""] * len(row))]),
    "other order": lambda rows: table([["note", *row[::-1]] for row in rows]),
}
