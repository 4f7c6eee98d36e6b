"""MegaDetector's and SpeciesNet's files."""

import pytest

from dnoc_tf import DnocError
from tests.formats.checks import check, labels_of

ID = "0a1b2c3d-0000-4000-8000-00000000000f"
LYNX = f"{ID};mammalia;carnivora;felidae;lynx;lynx;eurasian lynx"
CATS = f"{ID};mammalia;carnivora;felidae;;;cat family"
CROWS = f"{ID};aves;passeriformes;corvidae;corvus;;corvus species"
BLANK = f"{ID};;;;;;blank"


def animal(*classifications, **more):
    found = {"category": "1", "conf": 0.9, "bbox": [0.2, 0.1, 0.6, 0.8]}
    return {**found, "classifications": classifications, **more}


def test_megadetector_gives_species_empty_images_and_failures(found):
    seen = {
        "site\\a.jpg": [animal(["1", 0.9], ["0", 0.1])],
        "unsure.jpg": [animal(["0", 0.3])],
        "empty.jpg": [animal(["2", 0.9]), animal(category="7")],
        "clip.mp4": [animal(["0", 1], frame_number=frame) for frame in (0, 20, 20, 40)],
    }
    batch = {
        "detection_categories": {"1": "animal"},
        "classification_categories": {"0": "elk", "1": "coyote", "2": "blank"},
        "images": [{"file": name, "detections": each} for name, each in seen.items()],
    }
    batch["images"].append({"file": "bad.jpg", "failure": "image access failure"})
    samples = found({"b.json": batch}, "b.json")
    check(samples["site/a.jpg"], "coyote", score=0.9)
    assert list(labels_of(samples).values())[1:] == [["animal"], [], ["elk", "elk"], []]
    assert [name for name, s in samples.items() if "access failure" in s.fault] == ["bad.jpg"]


def test_the_megadetector_commands_list_has_corners_in_pixels(found):
    only = {"category": "animal", "confidence": 0.9, "bbox": [40, 10, 160, 90]}
    contents = {"m.json": [{"file": "a.jpg", "detections": [only]}], "a.jpg": None}
    check(found(contents, "m.json", photos=["."])["a.jpg"], "animal", score=0.9)


def megadetector(boxes, *species):
    return {
        "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"},
        "classification_categories": dict(enumerate(species)),
        "images": [{"file": "a.jpg", "detections": boxes}],
    }


@pytest.mark.parametrize(
    "species, expected",
    [
        ("red fox", "red fox"),
        ("human", "animal"),
        ("vehicle", "animal"),
        ("weasel family", "animal"),
        ("cat\u00a0family", "animal"),
        ("vulpes species", "animal"),
        ("no cv result", "animal"),
        (CROWS, "bird"),
    ],
)
def test_a_whole_images_class_names_only_animals_and_only_by_a_real_name(species, expected, found):
    boxes = [animal(["0", 0.9], category=category) for category in "123"]
    samples = found({"m.json": megadetector(boxes, species)}, "m.json")
    assert labels_of(samples) == {"a.jpg": [expected, "person", "vehicle"]}


def test_a_videos_frame_is_the_one_with_the_surest_box(found):
    boxes = [*[animal(conf=0.2, frame_number=0)] * 5, animal(conf=0.7, frame_number=30)]
    check(found({"m.json": megadetector(boxes)}, "m.json")["a.jpg"], "animal", score=0.7)


def final(name, **more):
    return animal(processed_classification={"class": name, "score": 0.9}, **more)


@pytest.mark.parametrize(
    "entry, expected",
    [
        ({"detections": [animal()], "prediction": LYNX}, ["eurasian lynx"]),
        (
            {"detections": [animal(), animal(category="2")], "prediction": CATS},
            ["animal", "person"],
        ),
        ({"detections": [animal()], "prediction": BLANK}, []),
        ({"detections": [], "prediction": BLANK}, []),
        ({"detections": [animal()], "failures": ["GEOLOCATION"]}, ["animal"]),
        ({"classifications": {"classes": [LYNX, BLANK], "scores": [0.8, 0.1]}}, ["eurasian lynx"]),
        ({"detections": [final(LYNX), final(CROWS), final(BLANK)]}, ["eurasian lynx", "bird"]),
        ({"detections": [final(LYNX, category="0"), animal()]}, ["eurasian lynx"]),
    ],
)
def test_speciesnets_predictions_for_an_image_or_for_each_box(entry, expected, found):
    content = {"predictions": [{"filepath": "C:\\traps\\a.jpg", "prediction_score": 0.9, **entry}]}
    samples = found({"p.json": content, "a.jpg": None}, "p.json", photos=["."])
    assert labels_of(samples) == {"a.jpg": expected}


def test_a_speciesnet_box_is_a_corner_and_a_size(found):
    content = {"predictions": [{"filepath": "a.jpg", "detections": [final(LYNX)]}]}
    check(found({"p.json": content}, "p.json")["a.jpg"], "eurasian lynx", score=0.9)


def test_an_image_that_speciesnet_failed_on_is_named_even_if_its_photo_is_gone(found, capsys):
    entries = [{"filepath": "a.jpg"}, {"filepath": "gone.jpg", "failures": ["DETECTOR"]}]
    samples = found({"p.json": {"predictions": entries}, "a.jpg": None}, "p.json")
    assert samples["gone.jpg"].fault == "SpeciesNet's detector failed on gone.jpg."
    assert list(found({}, "p.json", photos=["."])) == ["a.jpg"]
    assert "detector failed on gone.jpg" in capsys.readouterr().err


def test_a_damaged_speciesnet_file_is_named_as_one(found):
    with pytest.raises(DnocError, match="not whole SpeciesNet output: it lacks 'prediction_score'"):
        found({"p.json": {"predictions": [{"filepath": "a", "prediction": LYNX}]}}, "p.json")


def test_speciesnets_classes_in_a_table_are_their_common_names(found, capsys):
    samples = found({"t.csv": f"file,label\na,{LYNX}\nb,{BLANK}"}, "t.csv")
    assert labels_of(samples) == {"a": ["eurasian lynx"], "b": []}
    assert not capsys.readouterr().err


def test_a_box_whose_score_megadetector_has_negated_is_dropped(found):
    batch = megadetector([animal(conf=-0.62, bbox=[0.5, 0.5, 0.2, 0.2]), animal()])
    check(found({"b.json": batch}, "b.json")["a.jpg"], "animal", score=0.9)


def test_boxes_turn_with_a_photo_that_its_sidecar_turns(found):
    contents = {"b.json": megadetector([animal(bbox=[0, 0, 0.5, 0.2])]), "a.jpg": None}
    contents["a.jpg.xmp"] = "<tiff:Orientation>6</tiff:Orientation>"
    check(found(contents, "b.json", photos=["."])["a.jpg"], "animal", (0.8, 0, 1, 0.5), 0.9)
