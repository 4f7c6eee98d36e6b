"""Each maker's files, as their own docs or source write them."""

import pytest

from dnoc_tf import DnocError
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.sample import Sample
from tests.formats.checks import check, labels_of
from tests.formats.saving import ENCODINGS

CENTRED = "0.5 0.5 0.6 0.8"
YAML = "names:\n  0: corgi\n  1: teapot\n  2: candle\n"
COCO_YAML = f"names: {list(COCO_CLASSES.values())}"
VOC = """<?xml version="1.0"?>
<annotation><filename>stale.jpg</filename><size><width>200</width><height>100</height></size>
<object><part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><name>Löffel</name>
<bndbox><xmin>40</xmin><ymin>10</ymin><xmax>160</xmax><ymax>90.0</ymax></bndbox></object>
</annotation>"""


def result(category, **more):
    return {"image_id": "a", "category_id": category, "bbox": [40, 10, 120, 80], **more}


@pytest.mark.parametrize("labels", ["coco", "coco.json", "coco.yaml"])
def test_yolo_counts_cocos_classes_from_0_to_79(labels, found, capsys):
    categories = [{"id": key, "name": name} for key, name in COCO_CLASSES.items()]
    rows = {f"y/{kind}.txt": f"{kind} {CENTRED}" for kind in (0, 22, 79)}
    samples = found(
        {**rows, "coco.json": {"categories": categories}, "coco.yaml": COCO_YAML}, "y", labels
    )
    assert labels_of(samples) == {"0": ["person"], "22": ["zebra"], "79": ["toothbrush"]}
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "names, ids, expected, doubt",
    [
        (YAML, [1, 3], ["corgi", "candle"], False),
        (YAML, [0, 1], ["corgi", "teapot"], False),
        (YAML, [1], ["corgi"], True),
        (COCO_YAML, [24, 90], ["zebra", "toothbrush"], False),
        (COCO_YAML, [23], ["zebra"], True),
    ],
)
def test_ultralytics_predictions_are_numbered_as_they_fit(
    names, ids, expected, doubt, found, capsys
):
    contents = {
        "p.json": [result(i, file_name="a.jpg") for i in ids],
        "data.yaml": names,
        "a.jpg": None,
    }
    assert labels_of(found(contents, "p.json", "data.yaml", ["a.jpg"])) == {"a.jpg": expected}
    assert ("more than one way" in capsys.readouterr().err) == doubt


def test_a_table_of_coco_numbers_names_the_doubt(found, capsys):
    table = "file,class,cx,cy,w,h\na,22,.5,.5,.6,.8\n"
    assert labels_of(found({"t.csv": table}, "t.csv", "coco")) == {"a": ["elephant"]}
    assert "could also be 'zebra'" in capsys.readouterr().err
    samples = found({"t.csv": table + "a,0,.5,.5,.6,.8"}, "t.csv", "coco")
    assert labels_of(samples) == {"a": ["zebra", "person"]}


@pytest.mark.parametrize(
    "classes",
    [
        "LabelName,DisplayName\n/m/0633h,Polar bear\n",
        "/m/0dbzx,Mule\n/m/0633h,Polar bear (Animal)\n",
        'item { name: "/m/0633h" id: 1 display_name: "Polar bear" }',
    ],
)
def test_open_images_machine_ids_get_their_words(classes, found):
    table = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\na,x,/m/0633h,1,.2,.8,.1,.9"
    check(found({"b.csv": table, "classes": classes}, "b.csv", "classes")["a"], "polar bear")
    with pytest.raises(DnocError, match="/m/0633h: name it with --labels"):
        found({}, "b.csv")


POLYGON = "0.2 0.1 0.8 0.25 0.75 0.9 0.5 0.8 0.25 0.85"
KEYPOINTS = [(0.5, 0.2), (0.3, 0.5), (0.7, 0.5), (0.5, 0.8)]


def pose(*third):
    return " ".join([CENTRED, *(" ".join(map(str, (*point, *third))) for point in KEYPOINTS)])


@pytest.mark.parametrize(
    "row, shape, score, doubt",
    [
        (POLYGON, "", 1, False),
        (f"{POLYGON} 0.7", "", 0.7, False),
        (f"{POLYGON} 12", "", 1, False),
        (f"{POLYGON} 0.7 12", "", 0.7, False),
        ("0.2 0.1 0.8 0.1 0.5 0.9", "", 1, False),
        ("0.5 0.1 0.8 0.5 0.5 0.9 0.2 0.5", "", 1, False),
        ("0.5 0.1 0.8 0.5 0.5 0.9 0.2 0.5 0.7", "", 0.7, False),
        (f"{CENTRED} 3", "", 1, False),
        (f"{CENTRED} 0.7 1", "", 0.7, False),
        (pose(2), "", 1, False),
        (f"{pose(0.9)} 0.7", "", 0.7, True),
        (pose(), "", 1, True),
        (f"{pose(0.9)} 0.7 5", "kpt_shape: [4, 3]", 0.7, False),
        (f"{pose()} 0.7", "kpt_shape: [4, 2]", 0.7, False),
    ],
)
def test_every_kind_of_yolo_row_gives_its_box_and_score(row, shape, score, doubt, found, capsys):
    samples = found({"y/a.txt": f"0 {row}", "y/data.yaml": YAML + shape}, "y")
    check(samples["a"], "corgi", score=score)
    assert ("taken for boxes with keypoints" in capsys.readouterr().err) == doubt


def test_a_polygon_that_ends_on_the_edge_is_no_track(found):
    samples = found({"y/a.txt": "0 0.2 0.1 0.8 0.1 0.8 0.9 0.2 1", "y/data.yaml": YAML}, "y")
    check(samples["a"], "corgi", (0.2, 0.1, 0.8, 1))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pascal_voc_in_every_encoding(encoding, found):
    contents = {"v/Annotations/a.xml": ENCODINGS[encoding](VOC), "v/JPEGImages/a.jpg": None}
    contents["v/ImageSets/Main/train.txt"] = "a"
    check(found(contents, "v", photos=["v"])["JPEGImages/a.jpg"], "Löffel")
    check(found({}, "v/Annotations/a.xml")["a"], "Löffel")


def roboflow(kind, split, label):
    """One split with one photo. Each numbers its classes anew."""
    if kind == "yolo":
        row = f"{['corgi', 'teapot'].index(label)} {CENTRED}"
        return {f"{split}/images/a.rf.1.jpg": None, f"{split}/labels/a.rf.1.txt": row}
    image = {"id": "a", "file_name": "a.rf.1.jpg", "width": 200, "height": 100}
    categories = [{"id": 0, "name": "things"}, {"id": 1, "name": label}]
    header = "filename,width,height,class,xmin,ymin,xmax,ymax"
    name, content = {
        "coco": (
            "_annotations.coco.json",
            {"images": [image], "annotations": [result(1)], "categories": categories},
        ),
        "csv": ("_annotations.csv", f"{header}\na.rf.1.jpg,200,100,{label},40,10,160,90"),
        "voc": ("a.rf.1.xml", VOC.replace("Löffel", label)),
    }[kind]
    return {f"{split}/a.rf.1.jpg": None, f"{split}/{name}": content}


@pytest.mark.parametrize("kind", ["yolo", "coco", "csv", "voc"])
@pytest.mark.parametrize("photos", [["."], []])
def test_a_roboflow_export_is_read_from_its_root(kind, photos, found):
    contents = {"README.roboflow.txt": "Exported.", "data.yaml": "nc: 2\nnames: [corgi, teapot]"}
    contents |= roboflow(kind, "train", "corgi") | roboflow(kind, "valid", "teapot")
    train, valid = found(contents, ".", photos=photos).values()
    check(train, "corgi")
    check(valid, "teapot")


def test_a_catalogue_without_boxes_names_the_whole_photo(found):
    samples = found({"c.csv": "file_name,label,width\na.jpg,drill,12 cm\nb.jpg,\n"}, "c.csv")
    check(samples["a.jpg"], "drill", (0, 0, 1, 1))
    assert not samples["b.jpg"].detections
    with pytest.raises(DnocError, match="no header that names a label and a box"):
        found({"c.csv": "file_name,label,xmin,ymin\na.jpg,drill,1,2\n"}, "c.csv")


NAMESAKES = {"p/dogs/1.jpg": None, "p/empty/1.jpg": None, "y/classes.txt": "corgi"}


def test_namesakes_keep_their_own_boxes(found):
    samples = found({**NAMESAKES, "y/dogs/1.txt": f"0 {CENTRED}"}, "y", photos=["p"])
    assert labels_of(samples) == {"dogs/1.jpg": ["corgi"], "empty/1.jpg": []}
    samples = found({}, "y", photos=["p/dogs", "p/empty"])
    assert labels_of(samples) == {"p/dogs/1.jpg": ["corgi"], "p/empty/1.jpg": []}
    with pytest.raises(DnocError, match="has none of these images"):
        found({}, "y", photos=["p/empty"])


def test_boxes_that_fit_two_namesakes_alike_are_refused(found):
    with pytest.raises(DnocError, match="could be p/dogs/1.jpg or p/empty/1.jpg"):
        found({**NAMESAKES, "y/1.txt": f"0 {CENTRED}"}, "y", photos=["p"])


def test_a_photo_is_found_after_its_folder_moved_but_not_by_another_photos_id_or_suffix(found):
    table = "image_id,file_name,label\n1,/old/place/a.jpg,drill\n"
    samples = found(
        {"c.csv": table, "a.jpg": None, "a.png": None, "1.jpg": None}, "c.csv", None, ["."]
    )
    assert labels_of(samples) == {"1.jpg": [], "a.jpg": ["drill"], "a.png": []}


def test_coco_style_namesakes_get_ids_of_their_own(found):
    samples = found({"p/a/000000000042.jpg": None, "p/b/000000000042.jpg": None}, None, None, ["p"])
    assert [sample.image_id for sample in samples.values()] == list(samples)


@pytest.mark.parametrize("box", [".8,.1,.2,.9", "1.1,.1,1.5,.9", ".2,-.5,.8,0"])
def test_a_box_that_shows_nothing_is_named_and_left_out(box, found, capsys):
    table = "file,label,xmin,ymin,xmax,ymax\n" + "a,cup,.2,.1,.8,.9\n" * 9 + f"b,yak,{box}"
    assert labels_of(found({"t.csv": table}, "t.csv")) == {"a": ["cup"] * 9, "b": []}
    assert "t.csv, b: the box of 'yak' is inverted or outside" in capsys.readouterr().err


@pytest.mark.parametrize("content", ["file,label,xmin,ymin,xmax,ymax\n", "file,label", "[]"])
def test_a_file_without_rows_is_named(content, found, capsys):
    assert found({"t.csv": content}, "t.csv") == {}
    assert "t.csv lists no images" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content, cause",
    [
        ("[" * 100_000, "nested too deeply"),
        (VOC[:-5], "not valid XML"),
        ("<annotations/>", "not Pascal VOC"),
        (VOC.replace("ymax", "top"), "object 1 needs a <bndbox>"),
        ({"detection_categories": {}, "images": [{"file": "a"}]}, "lacks 'detections'"),
        ({"detection_categories": {}, "images": [3]}, "shape of MegaDetector's"),
    ],
    ids=range(6),
)
def test_a_fault_is_named(content, cause, found):
    with pytest.raises(DnocError, match=cause):
        found({"f": content}, "f")


def test_each_subfolder_of_yolo_files_may_have_its_own_classes(found):
    contents = {"y/a/classes.txt": "name\n5", "y/b/classes.txt": "5\nlabel"}
    contents |= {f"y/{day}/1.txt": f"0 {CENTRED}\n1 {CENTRED}" for day in "ab"}
    assert labels_of(found(contents, "y")) == {"a/1": ["name", "5"], "b/1": ["5", "label"]}


def test_boxes_in_columns_that_are_not_understood_are_not_passed_over_silently(found, capsys):
    found({"t.csv": "file,label,xtl,ytl,xbr,ybr\na,cup,1,2,30.5,40"}, "t.csv")
    assert "If they are boxes" in capsys.readouterr().err


def test_a_namesake_from_another_camera_takes_no_boxes(found):
    contents = {"p/a/100/1.jpg": None, "p/b/101/1.jpg": None, "p/b/101/2.jpg": None}
    contents["t.csv"] = "file,label\na/100/1.jpg,elk\nb/101/2.jpg,yak"
    assert labels_of(found(contents, "t.csv", None, ["p/b/101"])) == {"1.jpg": [], "2.jpg": ["yak"]}


def test_a_photo_at_the_top_is_told_from_its_namesake_below(found):
    contents = {"p/1.jpg": None, "p/a/1.jpg": None, "t.csv": "file,label\n1.jpg,elk\na/1.jpg,yak"}
    assert labels_of(found(contents, "t.csv", None, ["p"])) == {
        "1.jpg": ["elk"],
        "a/1.jpg": ["yak"],
    }


def test_a_known_id_counts_for_more_than_a_file_name_that_is_a_number(tmp_path):
    (tmp_path / "t.csv").write_text("image_id,label\n1,elk\n2,yak")
    samples = DetectionFile(f"{tmp_path}/t.csv").attach([Sample(1, "0.jpg"), Sample(2, "1.jpg")])
    assert [list(sample.detections.labels) for sample in samples] == [["elk"], ["yak"]]


def test_a_shops_numbers_are_labels_and_not_places_in_its_list(found):
    contents = {"t.csv": "file,label\na,1\nb,1001", "l.csv": "label,name\n1001,cactus\n1,teapot"}
    assert labels_of(found(contents, "t.csv", "l.csv")) == {"a": ["1"], "b": ["1001"]}


def test_a_single_track_with_a_frame_that_lost_it_is_no_triangle(found):
    contents = {"y/a.txt": f"0 {CENTRED} 0.7 1", "y/b.txt": f"0 {CENTRED} 0.7", "y/data.yaml": YAML}
    check(found(contents, "y")["a"], "corgi", score=0.7)


@pytest.mark.parametrize(
    "first, second", [("#2 pencil", "eraser"), ("5 euro note", "20 euro note"), ("#", ",")]
)
def test_no_line_of_yolos_classes_is_dropped_or_cut(first, second, found):
    contents = {"y/classes.txt": f"{first}\n{second}\n", "y/a.txt": f"0 {CENTRED}\n1 {CENTRED}"}
    assert labels_of(found(contents, "y")) == {"a": [first, second]}


def test_hidden_keypoints_far_from_their_box_do_not_make_a_polygon(found):
    seen, hidden = "0.2 0.15 0.9 0.3 0.3 0.9 0.2 0.35 0.9", "0.7 0.9 0.02 0.8 0.95 0.01"
    samples = found({"y/a.txt": f"0 0.25 0.25 0.2 0.3 {seen} {hidden}", "y/data.yaml": YAML}, "y")
    check(samples["a"], "corgi", (0.15, 0.1, 0.35, 0.4))


@pytest.mark.parametrize("first_class", [0, 1])
def test_ultralytics_rows_keep_their_photos_and_classes_against_a_coco_file(
    first_class, found, capsys
):
    images = [{"id": 9 - n, "file_name": f"{n}.jpg", "width": 200, "height": 100} for n in (4, 5)]
    categories = [
        {"id": n, "name": name} for n, name in enumerate(["elk", "yak", "emu"], first_class)
    ]
    rows = [result(n - 3, image_id=n, file_name=f"{n}.jpg") for n in (4, 5)]
    contents = {"p.json": rows, "c.json": {"images": images, "categories": categories}}
    assert labels_of(found(contents, "p.json", "c.json")) == {"4.jpg": ["elk"], "5.jpg": ["yak"]}
    assert ("more than one way" in capsys.readouterr().err) == (first_class == 0)


@pytest.mark.parametrize("stem, label", [("7", "dog"), ("000000000007", "cat")])
def test_ultralytics_uses_cocos_ids_only_on_cocos_photos(stem, label, found):
    contents = {"p.json": [result(17, image_id=7, file_name=f"{stem}.jpg")], f"{stem}.jpg": None}
    check(found(contents, "p.json", "coco", ["."])[f"{stem}.jpg"], label)


def test_an_oriented_box_in_json_is_the_upright_one_around_it(found):
    row = {"image_id": "a", "category_id": 3, "poly": [100, 10, 160, 50, 100, 90, 40, 50]}
    contents = {"p.json": [row], "data.yaml": YAML, "a.jpg": None}
    check(found(contents, "p.json", "data.yaml", ["."])["a.jpg"], "candle")


def test_the_gaps_in_a_list_of_classes_name_nothing(found):
    contents = {"y/classes.txt": "N/A\nelk\nN/A", "y/a.txt": f"1 {CENTRED}\n2 {CENTRED}"}
    check(found(contents, "y")["a"], "elk")
