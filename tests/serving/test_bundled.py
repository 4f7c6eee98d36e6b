"""The captioners that ship."""

import json
import re
import shutil
import subprocess

import pytest

from dnoc_tf import Caption, Captioner, Detection, DnocError
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, HeldOut
from dnoc_tf.evaluation.faults import grammar_faults
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.serving import presets
from dnoc_tf.text import nouns
from dnoc_tf.training.warm_start import WarmStart
from tests.commands import ROOT, dnoc, refusal

RELEASE_1_0_0 = "b4fa1e283f13c5d20cc354a52aedc60611826cdf"
LEFT, RIGHT, WHOLE = (0.1, 0.3, 0.5, 0.8), (0.5, 0.3, 0.9, 0.8), (0.1, 0.1, 0.9, 0.9)


@pytest.fixture(scope="module", params=["open", "small"])
def captioner(request):
    return Captioner(request.param)


@pytest.fixture(scope="module")
def small():
    return Captioner("small")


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


def test_a_faint_detection_gives_a_less_sure_caption(captioner):
    sure, faint = (
        captioner.caption(detections=[Detection("dog", WHOLE, score)], mention="dog")
        for score in (0.99, 0.25)
    )
    assert 0 < faint.confidence < sure.confidence < 1


def test_a_faint_object_is_named_only_when_required(captioner):
    found = [Detection("dog", WHOLE, 0.99), Detection("yo-yo", (0, 0, 0.05, 0.05), 0.2)]
    assert "yo-yo" not in captioner.caption(detections=found).text
    assert "yo-yo" in captioner.caption(detections=found, mention="yo-yo").text


def test_only_listed_leaves_out_all_things_but_the_callers():
    found = [Detection("fork", WHOLE)]
    assert "plate" in Captioner("small").caption(detections=found).text
    listed = Captioner("small", only_listed=True)
    words = set(listed.caption(detections=found).template.split())
    assert "<PL>" in words and words - {"<PL>"} <= nouns.setting_words()
    with_person = listed.caption(detections=[*found, Detection("person", LEFT)])
    assert {mention.label for mention in with_person.mentions} == {"fork", "person"}
    assert "needs a list" in refusal("caption", "--only_listed", ROOT / "docs/showcase.jpg")


def test_nothing_seen_gives_an_empty_caption_and_a_warning(captioner):
    for found in ([], [Detection("yak", WHOLE, 0.01)]):
        assert (caption := captioner.caption(detections=found)) == Caption("", "")
        assert "no object is sure enough" in caption.warnings[0]
    assert "a yak" in captioner.caption(detections=found, mention="yak").text
    assert "a yak" in Captioner(min_score=0).caption(detections=found).text


@pytest.mark.parametrize("scores", [[0.9] * 5, [0.95, 0.7, 0.65, 0.6, 0.55], [0.9, 0.6]])
@pytest.mark.parametrize("side", [0.1, 0.3, 0.6])
def test_several_of_a_new_kind_are_never_one(scores, side, captioner):
    found = [
        Detection("otter", (0.1 * n, 0.3, 0.1 * n + side, 0.3 + side), score)
        for n, score in enumerate(scores)
    ]
    (mention,) = captioner.caption(detections=found).mentions
    assert (mention.text, mention.count) == ("otters", len(scores))


@pytest.mark.parametrize(
    "labels, label, said",
    [
        ({"sku_7": "series"}, "sku_7", "A series"),
        ({"sku_7": "canis latrans"}, "sku_7", "A canis latrans"),
        ({"sku_7": ("octopus", "octopodes")}, "sku_7", "An octopus"),
        ({1: "Dr. Martens"}, "1", "A Dr. Martens"),
        (["yak", "AirPods"], "1", "An AirPods"),
        ([{"LabelName": "/m/0633h", "DisplayName": "Polar bear"}], "/m/0633h", "A polar bear"),
    ],
)
def test_labels_may_be_a_dict_or_a_list_and_names_stay_whole(labels, label, said):
    captioner = Captioner("small", labels=labels, sentence=True)
    caption = captioner.caption(detections=[Detection(label, WHOLE)])
    assert caption.text.startswith(f"{said} ") and caption.text.endswith(".")


def test_the_export_of_1_0_0_still_opens_and_says_the_same(small, tmp_path):
    command = ["git", "archive", RELEASE_1_0_0, "dnoc_tf/bundled"]
    if (stored := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "x"], input=stored.stdout, cwd=tmp_path, check=True)
    labels = ["wug", *COCO_CLASSES.values()]
    found = [[Detection("person", LEFT), Detection(label, RIGHT, 0.9)] for label in labels]
    old = Captioner(tmp_path / "dnoc_tf/bundled")
    assert old.caption_batch(None, found) == small.caption_batch(None, found)
    assert old.caption(detections=[]).text == ""
    with pytest.raises(DnocError, match="format version 1, which cannot be taken apart"):
        WarmStart.open(f"{tmp_path}/dnoc_tf/bundled")


def test_a_held_out_label_is_treated_as_a_made_up_one_is(small):
    labels = ["wug", "zebra", "bus", "pizza", "tennis racket"]
    found = [[Detection("person", LEFT), Detection(label, RIGHT)] for label in labels]
    assert len({caption.template for caption in small.caption_batch(None, found)}) == 1
    info = json.loads((ROOT / "dnoc_tf/bundled/small/assets.extra/dnoc.json").read_text())
    assert tuple(info["held_out"]) == BENCHMARK_OBJECTS


def test_the_example_in_the_docs_runs(tmp_path):
    page = (ROOT / "docs/captioning.md").read_text()
    (tmp_path / "boxes.csv").write_text(
        re.findall(r"`boxes.csv`.*?```csv\n(.*?)```", page, re.DOTALL)[0]
    )
    hall, tank = dnoc("caption", "--detections=boxes.csv", cwd=tmp_path).out.splitlines()
    assert "robot vacuum" in hall and "axolotls" in tank


def test_it_names_the_zebra_in_a_real_photo(shared, downloads):
    content = json.loads((shared / "coco-mini/captions_val.json").read_text())
    is_zebra = HeldOut(["zebra"]).named_in
    first = next(
        entry["image_id"] for entry in content["annotations"] if is_zebra(entry["caption"])
    )
    result = dnoc("caption", "--model=small", shared / f"coco-mini/images/{first:012d}.jpg")
    assert is_zebra(result.out.split("\t")[1])


def test_it_is_the_preset_small_unless_an_export_has_that_name(plus_export, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()
    assert presets.folder_of("small") == str(ROOT / "dnoc_tf/bundled/small")
    shutil.copytree(plus_export, tmp_path / "small", dirs_exist_ok=True)
    assert presets.folder_of("small") == str(tmp_path / "small")
