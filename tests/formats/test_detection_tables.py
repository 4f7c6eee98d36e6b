"""Tables of detections as spreadsheets write them, and boxes on photos that EXIF turns."""

import json

import numpy as np
import pytest
from PIL import Image

from dnoc_tf import DnocError
from dnoc_tf.formats import matching, photos
from dnoc_tf.formats.box_conventions import turned_upright
from dnoc_tf.formats.sample import Sample
from tests.formats.checks import check, labels_of
from tests.formats.test_photos import saved

SIZED = "file;label;score;xmin;ymin;xmax;ymax;image_width;image_height\n"


@pytest.mark.parametrize("column", ["prob", "Probability", "confidence_score", "certainty"])
def test_a_score_column_may_have_another_name(column, found):
    table = f"file,label,{column},xmin,ymin,xmax,ymax\na,elk,0.05,.2,.1,.8,.9"
    check(found({"t.csv": table}, "t.csv")["a"], "elk", score=0.05)


def test_an_unknown_column_that_looks_like_scores_is_named(found, capsys):
    found({"t.csv": "file,label,p_max,xmin,ymin,xmax,ymax\na,elk,0.05,.2,.1,.8,.9"}, "t.csv")
    assert "the column 'p_max' is not read" in capsys.readouterr().err


@pytest.mark.parametrize(
    "cells",
    [
        "0.5;1,200;100;4,800;900;6,000;1,000",
        "0,5;1.200;100;4.800;900;6.000;1.000",
        ";1,200.0;100;4,800.0;900;6,000;1,000",
        ";1 200;100;4\u00a0800;900;6'000;1000",
        ";1200;100,000;4800;900,000;6000;1000",
        ";1.200;10.000;4.800;90.000;6;100",
    ],
)
def test_the_rest_of_a_table_tells_thousands_from_decimals(cells, found):
    sample = found({"t.csv": f"{SIZED}a;elk;{cells}"}, "t.csv")["a"]
    check(sample, "elk", score=1 if cells[0] == ";" else 0.5)


@pytest.mark.parametrize("mark", ",.")
def test_a_number_that_could_be_either_is_refused(mark, found):
    with pytest.raises(DnocError, match=f"line 2: 1{mark}200 could be 1200 or"):
        found({"t.csv": f"{SIZED}a;elk;;1{mark}200;100;4{mark}800;900;6000;1000"}, "t.csv")


@pytest.mark.parametrize("cell", ["N/A", "#N/A", "NA", "nan", "null", "-"])
def test_a_cell_that_says_it_is_empty_is_no_label(cell, found):
    samples = found({"t.csv": f"file,label\na,{cell}\nb,elk"}, "t.csv")
    assert labels_of(samples) == {"a": [], "b": ["elk"]}


@pytest.mark.parametrize(
    "kind, cause",
    [(float("inf"), "class inf"), (0.87, "class 0.87"), (-1, "class -1"), ("\udcff", "valid text")],
    ids=range(4),
)
def test_a_class_that_is_no_name_and_no_number_is_refused(kind, cause, found):
    rows = json.dumps([{"image_id": "a", "category_id": kind, "bbox": [40, 10, 120, 80]}])
    with pytest.raises(DnocError, match=cause):
        found({"r.json": rows, "a.jpg": None}, "r.json", "coco", ["."])


def turned(orientation):
    """Stored as 200 x 100, and white from (20, 10) to (80, 30)."""
    (exif := Image.Exif())[0x0112] = orientation
    (image := Image.new("L", (200, 100))).paste(255, (20, 10, 80, 30))
    return saved(image, "PNG", exif=exif)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_turns_as_its_pixels_do(orientation):
    upright = Image.fromarray(photos.read_photo(turned(orientation)))
    box = turned_upright(np.array([[0.1, 0.1, 0.4, 0.3]]), orientation)[0]
    np.testing.assert_allclose(box * np.tile(upright.size, 2), upright.getbbox())


@pytest.mark.parametrize(
    "cells, doubt",
    [("20;10;80;30;200;100", False), ("70;20;90;80;100;200", False), ("70;20;90;80;;", True)],
)
def test_the_stated_size_tells_stored_pixels_from_upright_ones(cells, doubt, found, capsys):
    contents = {"t.csv": f"{SIZED}a.png;elk;;{cells}", "a.png": turned(6)}
    check(found(contents, "t.csv", photos=["."])["a.png"], "elk", (0.7, 0.1, 0.9, 0.4))
    assert ("turned by their EXIF tag" in capsys.readouterr().err) == doubt


def test_a_photo_is_compared_with_few_of_its_many_namesakes(monkeypatch):
    names, compared = [f"camera {n}/IMG_1.jpg" for n in range(500)], []
    fit = matching._Path.fit
    monkeypatch.setattr(matching._Path, "fit", lambda a, b: compared.append(b) or fit(a, b))
    listed = [Sample("", f"D:/survey/{name}") for name in names]
    assert matching.match([Sample(name, name) for name in names], listed, "t.csv") == listed
    assert len(compared) < 3 * len(names)
