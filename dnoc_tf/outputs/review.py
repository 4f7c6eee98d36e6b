"""`caption --report`: one page in which captions are checked, corrected and saved as CSV."""

import os
import re
import time
import urllib.parse
from collections.abc import Callable
from typing import Any

from dnoc_tf.common import files, parallel
from dnoc_tf.formats import rotation
from dnoc_tf.outputs import report, tables
from dnoc_tf.outputs.destinations import Destinations
from dnoc_tf.outputs.photo_file import PhotoFile
from dnoc_tf.text.caption import Caption

MAX_CARDS = 5000
"""The CSV that the page saves has the other images' rows too."""
_SIDES = {100: 1280, 500: 640, MAX_CARDS: 240}
"""Pixels of each photo in the page, for up to so many photos. A page then stays near 30 MB."""
_SHOWN_BY_BROWSERS = ".jpg", ".jpeg", ".png", ".webp", ".gif", ".avif", ".bmp"
_ID = re.compile(rb'const sheet = .*"id": "(\w+)"')


def sureness(caption: Caption) -> tuple[bool, float]:
    """What the page is sorted by, lowest first: no warnings, then the confidence.

    Where a model gives none, the weakest mention's score stands in.
    """
    weakest = min((mention.score for mention in caption.mentions), default=0)
    return not caption.warnings, weakest if caption.confidence is None else caption.confidence


def _sheet(destinations: Destinations) -> tuple[tables.Csv, str, dict[int, str]]:
    """The CSV to save, its name, and each image's key in it. It is the output, if that is a CSV."""
    output, captions = destinations.output, destinations.captions
    if output and isinstance(output.table, tables.Csv):
        return output.table, os.path.basename(output.path), dict(enumerate(output.keys))
    sheet = tables.Csv()
    sheet.rows = [sheet.cells(destinations.samples[i], said) for i, said in captions.items()]
    return sheet, "captions.csv", dict(zip(captions, sheet.by_name(), strict=True))


def _id_of(page: str) -> str:
    """What a browser keeps the edits under. A page hands it on, so that a moved folder has them."""
    earlier = _ID.search(files.read_bytes(page)) if files.exists(page) else None
    return earlier[1].decode() if earlier else files.fingerprint(files.absolute(page))


def _link(photo: PhotoFile, page: str) -> str:
    """The way from the page to the photo's own file, if a browser shows that as we read it."""
    is_local = not (files.is_remote(photo.place) or files.is_remote(page))
    if not (is_local and photo.place.lower().endswith(_SHOWN_BY_BROWSERS)):
        return ""
    way = os.path.relpath(photo.place, files.resolved(os.path.dirname(page) or "."))
    return "" if rotation.in_sidecar(photo.place) else f"./{urllib.parse.quote(os.fsencode(way))}"


def write_review(path: str, destinations: Destinations, is_novel: Callable[[str], bool]) -> None:
    """Writes the page. Captions that a user has already corrected or accepted come last."""
    captions, corrected, output = destinations.captions, destinations.corrected, destinations.output
    sheet, sheet_name, keys = _sheet(destinations)
    rows = sheet.by_name()
    shown = [index for index in captions if keys[index] in rows]
    shown = sorted(shown, key=lambda i: (i in corrected, sureness(captions[i])))[:MAX_CARDS]
    links = {index: _link(destinations.photos[index], path) for index in shown}
    counts = {True: len(shown), False: sum(not link for link in links.values())}
    sides = {has: next(s for most, s in _SIDES.items() if n <= most) for has, n in counts.items()}

    def card(index: int) -> dict[str, Any]:
        tags = [(label, "") for label in dict.fromkeys(m.label for m in captions[index].mentions)]
        side, row = sides[bool(links[index])], rows[keys[index]]
        drawn = report.card(destinations.samples[index], captions[index], tags, side)
        own = index in corrected and not tables.is_reviewed(row)
        return drawn | {"corrected": own, "link": links[index]}

    if output and output.table is sheet:
        digests = {
            key: entries[-1].content.digest
            for key in rows
            if (entries := output.journal.entries(key))
        }
    else:
        digests = {keys[index]: destinations.photos[index].digest for index in captions}
    users = {keys[index] for index in corrected}
    cards = [future.result() for future in parallel.map_ahead(card, shown)]
    head, numbers = sheet.head(), {key: number for number, key in enumerate(rows)}
    columns = list(sheet.headers)
    sheet.headers.setdefault(tables.REVIEWED, tables.REVIEWED)
    report.write_page(
        path,
        "report.review.html",
        (),
        title="Captions",
        filters={"Object": sorted({label for each in cards for label, _ in each["tags"]})},
        cards=cards,
        total=len(captions),
        selection="the least sure",
        is_novel=is_novel,
        sheet={
            "id": _id_of(path),
            "made": time.time_ns() // 1_000_000,
            "name": sheet_name,
            "head": head,
            "headWithReviewed": sheet.head(),
            "columns": columns,
            "delimiter": sheet.delimiter,
            "formula": sheet.formula.pattern,
            "blank": sheet.blank,
            "rows": [
                {
                    "name": key,
                    "photo": digests.get(key, ""),
                    "text": row["caption"],
                    "accepted": tables.is_reviewed(row),
                    "corrected": key in users and not tables.is_reviewed(row),
                    "cells": sheet.written(row)[: len(columns)],
                }
                for key, row in rows.items()
            ],
            "cards": [numbers[keys[index]] for index in shown],
        },
    )
