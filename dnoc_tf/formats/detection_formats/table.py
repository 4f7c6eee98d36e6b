"""CSV and TSV: a row for each object, with its box or without."""

import re
from collections.abc import Sequence

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import coco, table_numbers, taxa, text_files
from dnoc_tf.formats.box_conventions import Convention
from dnoc_tf.formats.detection_formats.parsed import (
    SCORE_NAMES,
    Parsed,
    class_numbers,
    row,
    with_rows,
)
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detection
from dnoc_tf.formats.label_files import Labels, Numbering
from dnoc_tf.formats.sample import ImageId, Sample
from dnoc_tf.formats.text_files import number

_COLUMNS = {
    "file": "filename file imagepath path image imagename photo",
    "id": "imageid",
    "label": "label classname labelname categoryname name class category object classid categoryid",
    "score": SCORE_NAMES,
    "left": "xmin x1 left x",
    "top": "ymin y1 top y",
    "right": "xmax x2 right",
    "bottom": "ymax y2 bottom",
    "cx": "cx xcenter xcentre centerx",
    "cy": "cy ycenter ycentre centery",
    "w": "w width",
    "h": "h height",
    "image_w": "imagewidth imgwidth",
    "image_h": "imageheight imgheight",
    "other_box": "bbox box boundingbox x0 bboxx bboxxmin bboxleft bbleft boxx",
}
_LAYOUTS = {
    "corners": ("left", "top", "right", "bottom"),
    "centre": ("cx", "cy", "w", "h"),
    "size": ("left", "top", "w", "h"),
}
_PLACES = {"left", "top", "right", "bottom", "cx", "cy", "other_box"}
_NUMBERS = {"score", "w", "h", "image_w", "image_h", *_PLACES}


def read(text: str, path: str, labels: Labels | None) -> Parsed | None:
    """None if the text is no such table."""
    for layout, roles in _LAYOUTS.items():
        if (rows := text_files.parse_table(text, path, _COLUMNS, ["label", *roles])) is not None:
            _clean(rows)
            _make_numbers_plain(rows, roles)
            return _parsed(rows, layout, labels)
    for image in ("file", "id"):
        if (rows := text_files.parse_table(text, path, _COLUMNS, ["label", image])) is not None:
            if rows and _PLACES & set(rows[0].cells):
                return None  # It has boxes, in columns that are not understood.
            _clean(rows)
            _doubt_numbers(rows)
            _doubt_lists(rows)
            whole = dict(zip(_LAYOUTS["corners"], map(str, WHOLE_PHOTO), strict=True))
            for _, cells, _ in rows:
                cells.update(whole if cells["label"] else dict.fromkeys(whole, ""))
            return _parsed(rows, "corners", labels)
    return None


def _clean(rows: list[text_files.Row]) -> None:
    """Empties the cells that say so in words, such as N/A."""
    for _, cells, _ in rows:
        missing = [role for role in cells if role != "file" and text_files.is_missing(cells[role])]
        cells.update(dict.fromkeys(missing, ""))


def _make_numbers_plain(rows: list[text_files.Row], box: Sequence[str]) -> None:
    roles = [role for first in rows[:1] for role in first.cells if role in _NUMBERS]
    marks = table_numbers.decimal_marks({cells[role] for _, cells, _ in rows for role in roles})
    if not marks and not any(re.fullmatch(r"\d{2,}", r.cells[side]) for r in rows for side in box):
        marks = {"."}  # Among whole pixels, 1.100 could be a thousand and a hundred.
    for where, cells, _ in rows:
        cells.update({role: table_numbers.ungrouped(cells[role], marks, where) for role in roles})


def _doubt_scores(rows: list[text_files.Row]) -> None:
    """In a table without scores, names a column of fractions or percentages that is not read."""
    for where, _, others in rows[:1]:
        for column in others:
            values = {each.others[column] for each in rows} - {""}
            like_scores = all(
                re.fullmatch(r"[01]?([.,]\d+)?(e-\d+)?|[\d.,]+ ?%", v) for v in values
            )
            if like_scores and values - {"0", "1"}:
                warn(
                    f"{where}: the column '{column}' is not read, and every object counts as sure. "
                    "If it holds the scores, call it score."
                )


def _doubt_lists(rows: list[text_files.Row]) -> None:
    for where, cells, _ in rows:
        if re.search("[,;|]", label := cells["label"]) and not taxa.is_taxon(label):
            warn(f"{where}: '{label}' is taken as one name. Give each object its own row.")
            return


def _doubt_numbers(rows: list[text_files.Row]) -> None:
    for where, cells, others in rows[:1]:
        unused = [*others.values(), cells.get("w", ""), cells.get("h", "")]
        if sum(bool(re.fullmatch(r"[-\d.,]+", cell.strip())) for cell in unused) > 3:
            warn(
                f"{where} has numbers that are not read, and each object is taken to fill its "
                "photo. If they are boxes, call their columns xmin,ymin,xmax,ymax."
            )


def _parsed(table: list[text_files.Row], layout: str, labels: Labels | None) -> Parsed:
    rows: dict[tuple[ImageId, str], list[Detection]] = {}
    sizes = {}
    # Beside corners, "width" and "height" are the image's, as in the Object Detection API's CSV.
    sides = ("w", "h") if layout == "corners" else ("", "")
    scored = any(cells.get("score") for _, cells, _ in table)
    if not scored:
        _doubt_scores(table)
    unnamed = []
    for where, cells, _ in table:
        key = coco.image_id(cells.get("id", "")), cells.get("file", "").replace("\\", "/")
        if key == ("", ""):
            raise DnocError(f"{where} has no file_name or image_id.")
        found = rows.setdefault(key, [])
        box = [cells[role] for role in _LAYOUTS[layout]]
        if not cells["label"]:  # Without a box either, it is an image with nothing in it.
            unnamed += [where] if any(box) else []
            continue
        if scored and not cells["score"]:
            raise DnocError(f"{where} has no score, and other rows have one.")
        found.append(row(where, cells["label"], box, cells.get("score")))
        if found[-1].box == WHOLE_PHOTO and "image_w" not in cells:
            continue  # In a catalogue, a width may be the product's.
        width, height = (
            number(cells.get(role) or cells.get(other) or 0, where)
            for role, other in zip(("image_w", "image_h"), sides, strict=True)
        )
        left, top, right, bottom = found[-1].box
        if "image_w" in cells or max(abs(right - left - width), abs(bottom - top - height)) > 1:
            sizes[key] = round(width), round(height)
    if unnamed:
        warn(f"{unnamed[0]} has a box and no label. {len(unnamed):,} such row(s) are left out.")
    images = [with_rows(Sample(*key, size=sizes.get(key, (0, 0))), rows[key]) for key in rows]
    pixels = any(max(found.box) > 2 for each in rows.values() for found in each)
    return Parsed(images, Convention(layout, pixels), _names(images, labels) if labels else {})


def _names(images: list[Sample], labels: Labels) -> Numbering:
    """A table may come from any detector, so COCO's classes may be counted in either way."""
    if own := labels.as_numbers(class_numbers(images)):
        return own
    if labels.listed:
        options = [labels.counted_from(0), labels.counted_from(1)]
    else:
        options = [labels.by_id, *([labels.counted_from(0)] if labels.is_coco else [])]
    return labels.choose(class_numbers(images), options)
