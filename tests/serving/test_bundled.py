"""The captioner that ships."""

import json
import re
import shutil

import pytest

from dnoc_tf import Captioner, Detection
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, HeldOut
from dnoc_tf.evaluation.faults import grammar_faults
from dnoc_tf.serving import presets
from tests.commands import ROOT, dnoc

LEFT, RIGHT, WHOLE = (0.1, 0.3, 0.5, 0.8), (0.5, 0.3, 0.9, 0.8), (0.1, 0.1, 0.9, 0.9)


@pytest.fixture(scope="module")
def captioner():
    return Captioner()


@pytest.mark.parametrize(
    "label, boxes, said",
    [
        ("axolotl", [WHOLE], "an axolotl"),
        ("robot_vacuum", [LEFT, RIGHT], "robot vacuums"),
        ("Löffel", [WHOLE], "a Löffel"),
        ("luggage", [WHOLE], "a piece of luggage"),
        ("scissors", [WHOLE], "a pair of scissors"),
    ],
)
def test_it_says_any_label_from_boxes_alone(label, boxes, said, captioner):
    caption = captioner.caption(detections=[Detection(label, box) for box in boxes])
    assert said in caption.text and not grammar_faults(caption.text)


def test_a_faint_object_is_named_only_when_required(captioner):
    found = [Detection("dog", WHOLE, 0.99), Detection("yo-yo", (0, 0, 0.05, 0.05), 0.2)]
    assert "yo-yo" not in captioner.caption(detections=found).text
    assert "yo-yo" in captioner.caption(detections=found, mention="yo-yo").text


def test_without_detections_it_still_writes_a_sentence(captioner):
    text = captioner.caption(detections=[]).text
    assert len(text.split()) >= 3 and not grammar_faults(text)


def test_a_held_out_label_is_treated_as_a_made_up_one_is(captioner):
    labels = ["wug", "zebra", "bus", "pizza", "tennis racket"]
    found = [[Detection("person", LEFT), Detection(label, RIGHT)] for label in labels]
    assert len({caption.template for caption in captioner.caption_batch(None, found)}) == 1
    info = json.loads((ROOT / "dnoc_tf/bundled/small/assets.extra/dnoc.json").read_text())
    assert tuple(info["held_out"]) == BENCHMARK_OBJECTS


def test_the_example_in_the_docs_runs(tmp_path):
    page = (ROOT / "docs/own-objects.md").read_text()
    (tmp_path / "boxes.csv").write_text(re.findall(r"```csv\n(.*?)```", page, re.DOTALL)[0])
    hall, tank = dnoc("caption", "--detections=boxes.csv", cwd=tmp_path).out.splitlines()
    assert "robot vacuum" in hall and "axolotls" in tank


def test_it_names_the_zebra_in_a_real_photo(shared, downloads):
    content = json.loads((shared / "coco-mini/captions_val.json").read_text())
    is_zebra = HeldOut(["zebra"]).named_in
    first = next(
        entry["image_id"] for entry in content["annotations"] if is_zebra(entry["caption"])
    )
    result = dnoc("caption", shared / f"coco-mini/images/{first:012d}.jpg")
    assert is_zebra(result.out.split("\t")[1])


def test_it_is_the_preset_small_unless_an_export_has_that_name(plus_export, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()
    assert presets.folder_of("small") == str(ROOT / "dnoc_tf/bundled/small")
    shutil.copytree(plus_export, tmp_path / "small", dirs_exist_ok=True)
    assert presets.folder_of("small") == str(tmp_path / "small")
