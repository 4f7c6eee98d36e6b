"""Files of captions: COCO results lists, JSON Lines with the grounding, CSV, and pictures."""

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
from dnoc_tf.common.progress import say, warn
from dnoc_tf.evaluation import drawing
from dnoc_tf.formats import coco, text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text.caption import Caption

Captioned = Sequence[tuple[Sample, Caption]]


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
    safe = [f"'{cell}" if re.match(r"[\t\r\n]|\s*[-=+@]", cell) else cell for cell in cells]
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


def write_pictures(folder: str, captioned: Captioned) -> None:
    """Writes each photo with its boxes and caption, as `<file name>.caption.jpg`."""
    taken: set[str] = set()
    for sample, caption in captioned:
        name = "/".join(part for part in sample.file_name.split("/") if part not in ("", ".", ".."))
        name = f"{name}.{len(taken)}" if name in taken else name
        taken.add(name)
        drawing.annotate(sample, caption, 800).save(content := io.BytesIO(), "JPEG", quality=90)
        files.write_bytes(os.path.join(folder, f"{name}.caption.jpg"), content.getvalue())


def join_predictions(path: str, references: Sequence[Sample]) -> list[tuple[Sample, Caption]]:
    """Pairs a results file's captions with the references of their images."""
    content = text_files.parse_json(text_files.read_text(path), path)
    if isinstance(content, dict):
        content = content.get("annotations", [content])
    if not isinstance(content, list) or not content:
        raise DnocError(
            f"{path} holds no predictions. It should be a list of image_id and caption."
        )
    known = {sample.image_id: sample for sample in references if sample.captions}
    by_name = {sample.file_name: sample for sample in known.values()}
    joined = {}
    for place, entry in enumerate(content):
        if (
            not isinstance(entry, dict)
            or "image_id" not in entry
            or not isinstance(entry.get("caption"), str)
        ):
            raise DnocError(f"{path}: prediction {place} needs an 'image_id' and a 'caption'.")
        key = coco.image_id(entry["image_id"])
        sample = known.get(key) or by_name.get(str(entry.get("file_name", key)))
        if sample is None:
            raise DnocError(f"{path} has a caption for image {key!r}, which has no references.")
        if sample.image_id in joined:
            raise DnocError(f"{path} has two captions for image {key!r}. Keep one.")
        joined[sample.image_id] = sample, Caption(entry["caption"], "")
    if missing := len(known) - len(joined):
        say(
            f"{missing:,} of the {len(known):,} images with references have no prediction "
            "and are not scored."
        )
    return list(joined.values())
