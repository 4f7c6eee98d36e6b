"""Files of captions: COCO results lists, JSON Lines with the grounding, and CSV."""

import csv
import dataclasses
import io
import json
import os
import re
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.text.caption import Caption

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")


def _result(sample: Sample, caption: Caption) -> dict[str, Any]:
    return {"image_id": sample.image_id, "file_name": sample.file_name, "caption": caption.text}


def _json_line(sample: Sample, caption: Caption) -> str:
    mentions = [dataclasses.asdict(mention) for mention in caption.mentions]
    row = {**_result(sample, caption), "template": caption.template, "mentions": mentions}
    return json.dumps(row, ensure_ascii=False) + "\n"


def _csv_line(sample: Sample, caption: Caption) -> str:
    objects = ", ".join(dict.fromkeys(mention.label for mention in caption.mentions))
    cells = sample.file_name, caption.text, objects
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    safe = [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(safe)
    return line.getvalue()


LINES = {"jsonl": _json_line, "csv": _csv_line}
"""By suffix, the formats that can grow by an image at a time."""
_HEADERS = {"csv": "\ufefffile_name,caption,objects\r\n"}  # Excel tells UTF-8 by the first mark.


def check_suffix(path: str | None) -> None:
    if path and os.path.splitext(path.lower())[1][1:] not in ("json", *LINES):
        kind = text_files.extension(path)
        written = kind.upper() if kind in LINES else "JSON"
        warn(f"{path} does not end in .json, .jsonl or .csv. It will hold plain {written}.")


def write_results(path: str, captioned: Captioned) -> None:
    """Writes one of `LINES`, or else a COCO results list."""
    if (kind := text_files.extension(path)) in LINES:
        rows = (LINES[kind](*pair) for pair in captioned)
        files.write_text(path, _HEADERS.get(kind, "") + "".join(rows))
    else:
        files.write_json(path, [_result(*pair) for pair in captioned])
