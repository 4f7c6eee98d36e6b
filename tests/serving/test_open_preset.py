"""The preset `open` on real photos."""

import csv
import json
import re
import shutil

import pytest
import tensorflow as tf

from dnoc_tf import Captioner, Detection, DnocError
from dnoc_tf.modeling.plus.penalties import COLOURS
from dnoc_tf.text import names, nouns
from dnoc_tf.vision import hub
from tests.commands import dnoc


@pytest.fixture(scope="module")
def things(shared, downloads):
    rows = csv.DictReader((shared / "things/names.csv").read_text().splitlines())
    return {row["names"].split("|")[0]: shared / "things/images" / row["file_name"] for row in rows}


@pytest.fixture(scope="module")
def captioner(downloads):
    return Captioner("open")


def test_the_built_in_list_is_long_and_at_the_level_that_people_speak_at():
    assert len(nouns.built_in()) >= 1500 and {"tiger", "piano", "burrito"} <= set(nouns.built_in())
    assert not {"carnivore", "kitchenware", "man", "homo", "turban", "zebra"} & set(
        nouns.built_in()
    )


def test_it_has_the_names_that_people_use():
    assert {"piggy bank", "wheelbarrow", "corn", "mosque"} <= set(nouns.built_in())
    odd = {"edible corn", "penny bank", "masjid", "barrow", "tigress", "dobson", "brogan"}
    assert not odd & set(nouns.built_in()) and names.name_of("bubble gum").unit == "some"
    assert {noun.broader for noun in nouns.built_in().values()} <= {"", *nouns.built_in()}


def test_a_listed_bear_is_no_cat_and_an_empty_frame_gains_no_object(shared, captioner):
    photos = shared / "cases/ecology/photos"
    bear = captioner.caption(photos / "bear.jpg", objects="bear")
    assert [mention.label for mention in bear.mentions] == ["bear"]
    empty = captioner.caption(photos / "empty_snow.jpg", [], objects="bear")
    assert empty.text and set(empty.text.split()) <= nouns.setting_words() and not empty.mentions


def test_a_thing_replaces_the_detectors_label_and_keeps_its_box(things, captioner):
    (eagle,) = (caption := captioner.caption(things["eagle"])).mentions
    assert eagle.text == "eagle" and "grass" not in caption.text
    (bird,) = captioner.caption(things["eagle"], mention="bird").mentions
    assert (eagle.source, bird.source, eagle.box) == ("built-in", "detector", bird.box)


def test_the_sentence_follows_the_photo_and_keeps_a_given_name(things, captioner):
    wug = [Detection("wug", (0.2, 0.2, 0.8, 0.8))]
    assert "water" in (text := captioner.caption(things["otter"], wug).text) and "a wug" in text
    assert "water" not in captioner.caption(things["oscilloscope"], wug).text


def test_a_list_and_examples_work_together(things, shared, real_dinov2, tmp_path):
    first, second, third, *_ = sorted((shared / "subjects/dog6").iterdir())
    (tmp_path / "examples/Rex").mkdir(parents=True)
    for photo in (first, second):
        shutil.copy(photo, tmp_path / "examples/Rex")
    (tmp_path / "list.csv").write_text("label,name\nsp_1,river otter\nsp_2,walrus\n")
    flags = "--examples=examples", "--objects=list.csv", "--output=out.jsonl", "--report=out.html"
    dnoc(
        "caption",
        "--model=open",
        *flags,
        third,
        things["otter"],
        things["oscilloscope"],
        cwd=tmp_path,
    )
    dog, otter, other = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert re.search(r"(?<!\ba )Rex", dog["caption"]) and "dog" not in dog["caption"]
    said = [(m["text"], m["label"], m["source"]) for m in otter["mentions"]]
    assert said == [("river otter", "sp_1", "objects")]
    assert {mention["source"] for mention in other["mentions"]} <= {"detector"}


@pytest.mark.parametrize("lacking", ["SmolVLM", "siglip"])
def test_a_failed_download_is_an_error_and_no_worse_caption(lacking, things, monkeypatch):
    def path(self, name, real=hub.HubModel.path):
        if lacking in self.source:
            raise DnocError("No network.")
        return real(self, name)

    monkeypatch.setattr(hub.HubModel, "path", path)
    with pytest.raises(DnocError, match="No network"):
        list(Captioner().stream([things["eagle"]]))


def test_boxes_alone_need_no_download(monkeypatch):
    monkeypatch.delattr(hub.HubModel, "path")
    assert "a burrito" in Captioner().caption(detections=[Detection("burrito", (0, 0, 1, 1))]).text


def test_boxes_alone_tell_no_colour():
    labels = "yak", "cat", "bus", "bear", "fire hydrant", "teapot"
    found = Captioner().caption_batch(detections=[[Detection(n, (0, 0, 1, 1))] for n in labels])
    assert not {word for caption in found for word in caption.text.split()} & set(COLOURS)


def test_its_export_serves_the_presets_captions_with_a_list(things, tmp_path):
    dnoc("export", "--model=open", "--objects=river otter,walrus", f"--export_dir={tmp_path}")
    photos = [things["otter"], things["eagle"]]
    serve = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]
    served = serve(images=tf.constant([photo.read_bytes() for photo in photos]))["caption"].numpy()
    expected = Captioner("open", objects=["river otter", "walrus"]).caption_batch(photos)
    assert [text.decode() for text in served] == [caption.text for caption in expected]
    assert "river otter" in expected[0].text
