"""One self-contained HTML page of scores and captioned photos.

The templates escape everything from the data, and their scripts never treat it as markup.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jinja2
import numpy as np
import regex

from dnoc_tf.common import files
from dnoc_tf.datasets.held_out import HeldOut, forms_of
from dnoc_tf.evaluation.f1 import Outcomes
from dnoc_tf.evaluation.scores import CAPTION_METRICS
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.outputs import drawing
from dnoc_tf.outputs.ownership import refuse_foreign
from dnoc_tf.text.caption import Caption

MAX_CARDS = 300
"""With thumbnails of `SIDE` pixels, this keeps a page near 10 MB for any number of images."""
SIDE = 360
_SIGNATURE = b".mention.novel {"
_KINDS = ("hit", "miss", "false alarm")

Tags = list[tuple[str, str]]
"""An image's objects, each with its outcome."""


def card(sample: Sample, caption: Caption, tags: Tags, side: int = SIDE) -> dict[str, Any]:
    """What a page shows of one image."""
    image = drawing.picture(sample, side)
    thumbnail = drawing.data_url(image, quality=70) if image else ""
    size = image.size if image else sample.size if all(sample.size) else (4, 3)
    return {"sample": sample, "caption": caption, "tags": tags, "jpeg": thumbnail, "size": size}


def _split_at(objects: Sequence[str]) -> Callable[[str], list[str]]:
    """Splits a sentence so that every second part is a word for one of the objects."""
    forms = "|".join(regex.escape(form) for name in objects for form in forms_of(name))
    return lambda text: regex.split(rf"(?i)\b({forms})\b", text) if forms else [text]


def _choose(tags: Sequence[Tags], limit: int) -> list[int]:
    """Takes from every object and outcome in turn, so that rare ones are all shown."""
    groups: dict[tuple[str, str], list[int]] = {}
    for place, each in enumerate(tags):
        for tag in each or [("", "")]:
            groups.setdefault(tag, []).append(place)
    order = sorted(groups, key=lambda tag: (not tag[0], tag))
    turns = itertools.chain.from_iterable(itertools.zip_longest(*(groups[tag] for tag in order)))
    return list(dict.fromkeys(place for place in turns if place is not None))[:limit]


def check_page(path: str | None) -> None:
    """Refuses to replace a file that lacks the start of our style sheet."""
    refuse_foreign(path, "a report", lambda page: _SIGNATURE in files.read_start(page, 8000))


def write_page(path: str, template: str, marked: Sequence[str], **fields: Any) -> None:
    """Fills in a template. The words for the `marked` objects are bold."""
    loader = jinja2.PackageLoader("dnoc_tf", "outputs")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = pages.get_template(template)
    files.write_text(path, page.render(fields, colours=drawing.COLOURS, split=_split_at(marked)))


def write_report(
    path: str, captioned: Captioned, outcomes: Outcomes, scores: Mapping[str, Any]
) -> None:
    """An evaluation: scores by object, and a gallery with filters for object and outcome."""
    objects, kinds = outcomes.objects, {(True, True): 0, (False, True): 1, (True, False): 2}
    tags = [
        [
            (name, _KINDS[kinds[s, w]])
            for name, s, w in zip(objects, said, wanted, strict=True)
            if s or w
        ]
        for said, wanted in zip(outcomes.said.tolist(), outcomes.wanted.tolist(), strict=True)
    ]
    f1, said, wanted = scores["f1"]["all_forms"], outcomes.said, outcomes.wanted
    figures = {f"{name} F1": f1[name] for name in ("average", "pooled") if f1}
    counts = np.stack([said & wanted, ~said & wanted, said & ~wanted]).sum(1).T
    write_page(
        path,
        "report.html",
        objects,
        title="Caption evaluation",
        notice=scores.get("notice", ""),
        figures=figures | {name: scores[name] for name in CAPTION_METRICS if name in scores},
        table=[(name, f1[name], row) for name, row in zip(objects, counts, strict=True)],
        filters={"Object": objects, "Outcome": _KINDS if objects else ()},
        cards=[card(*captioned[i], tags[i]) for i in _choose(tags, MAX_CARDS)],
        total=len(captioned),
        is_novel=HeldOut(objects).named_in,
    )
