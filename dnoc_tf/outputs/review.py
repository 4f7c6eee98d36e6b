"""`caption --report`: one page in which captions are checked, corrected and saved as CSV."""

import os
from collections.abc import Callable
from typing import Any

from dnoc_tf.common import files, parallel
from dnoc_tf.outputs import report, tables
from dnoc_tf.outputs.destinations import Destinations
from dnoc_tf.outputs.output_file import row_names
from dnoc_tf.text.caption import Caption

MAX_CARDS = 5000
"""The CSV that the page saves has the other images' rows too."""
_MANY, _SIDE_OF_MANY = 500, 240


def sureness(caption: Caption) -> tuple[bool, float]:
    """What the page is sorted by, lowest first: no warnings, then the confidence.

    Where a model gives none, the weakest mention's score stands in.
    """
    weakest = min((mention.score for mention in caption.mentions), default=0)
    return not caption.warnings, weakest if caption.confidence is None else caption.confidence


def _sheet(destinations: Destinations) -> tuple[tables.Csv, str]:
    """The CSV to save, with its name: the output itself if that is one, with the user's columns."""
    output = destinations.output
    if output and isinstance(output.table, tables.Csv):
        return output.table, os.path.basename(output.path)
    sheet, samples = tables.Csv(), destinations.samples
    sheet.rows = [sheet.row(samples[place], said) for place, said in destinations.captions.items()]
    return sheet, "captions.csv"


def write_review(path: str, destinations: Destinations, is_novel: Callable[[str], bool]) -> None:
    """Writes the page. Captions that a user has already corrected come last."""
    samples, captions = destinations.samples, destinations.captions
    corrected, (sheet, sheet_name) = destinations.corrected, _sheet(destinations)
    held = sheet.held()
    rows = {name: row for row, name in enumerate(row_names(name for name, _ in held))}
    names = dict(zip(captions, row_names(samples[p].file_name for p in captions), strict=True))
    shown = [place for place in captions if names[place] in rows]
    shown = sorted(shown, key=lambda p: (p in corrected, sureness(captions[p])))[:MAX_CARDS]
    side = _SIDE_OF_MANY if len(shown) > _MANY else report.SIDE

    def card(place: int) -> dict[str, Any]:
        labels = dict.fromkeys(mention.label for mention in captions[place].mentions)
        drawn = report.card(samples[place], captions[place], [(name, "") for name in labels], side)
        return drawn | {"corrected": place in corrected}

    def editable(place: int) -> dict[str, Any]:
        row, warnings = rows[names[place]], " ".join(captions[place].warnings)
        facts = {"row": row, "text": held[row][1], "corrected": place in corrected}
        return {"name": names[place], "warnings": warnings, **facts}

    cards = [future.result() for future in parallel.map_ahead(card, shown)]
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
            "id": files.fingerprint(files.absolute(path)),
            "name": sheet_name,
            "head": sheet.head(),
            "rows": sheet.rows,
            "column": sheet.places["caption"],
            "delimiter": sheet.delimiter,
            "formula": tables.FORMULA.pattern,
            "cards": list(map(editable, shown)),
        },
    )
