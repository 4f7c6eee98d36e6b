"""Every preset is built from the source, and stays good on real photos."""

import csv

import pytest

from dnoc_tf import Captioner, Detection
from dnoc_tf.datasets.held_out import forms_of
from dnoc_tf.evaluation.faults import grammar_faults
from dnoc_tf.evaluation.scores import CaptionMetrics
from dnoc_tf.formats import coco
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.serving import presets, tracing
from dnoc_tf.text import tokens
from tests.commands import ROOT

FLOORS = {"fluent": (80, 11), "open": (75, 10), "small": (70, 0)}
"""CIDEr on 32 COCO photos, and how many of 16 things are named: a little under what each gets."""


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_a_preset_keeps_its_floor_of_quality(preset, shared, downloads):
    samples = coco.read_captions(str(shared / "coco-mini/captions_val.json"))[:32]
    things = list(csv.DictReader((shared / "things/names.csv").read_text().splitlines()))[:16]
    photos = [shared / "coco-mini/images" / sample.file_name for sample in samples]
    photos += [shared / "things/images" / row["file_name"] for row in things]
    texts = [caption.text for caption in Captioner(preset).caption_batch(photos)]
    cider = CaptionMetrics(texts[:32], [sample.captions for sample in samples], ()).quick_scores()[
        "CIDEr"
    ]
    named = sum(
        tokens.has_phrase(
            tokens.words(text), [f for n in row["names"].split("|") for f in forms_of(n)]
        )
        for text, row in zip(texts[32:], things, strict=True)
    )
    assert cider >= FLOORS[preset][0] and named >= FLOORS[preset][1]
    assert sum(bool(grammar_faults(text)) for text in texts) <= 1


def test_a_presets_graph_is_cached_until_the_source_changes(tmp_path, monkeypatch):
    def caption():
        return Captioner("small").caption(detections=[Detection("yak", (0, 0, 1, 1))]).text

    def shouted(self, scene, *asked, plain=DnocPlus.describe):
        return (written := plain(self, scene, *asked)) | {"caption": written["caption"] + "!"}

    assert not list((ROOT / "dnoc_tf/bundled").rglob("*.pb"))
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path))
    first = caption()
    monkeypatch.setattr(DnocPlus, "describe", shouted)
    assert caption() == first
    monkeypatch.setattr(tracing, "_source_digest", lambda: "another")
    assert caption() == f"{first}!"
    (graph,) = tmp_path.rglob("saved_model.pb")
    graph.write_bytes(b"cut")
    assert caption() == f"{first}!"
