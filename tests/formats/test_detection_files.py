import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dnoc_tf import DnocError
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.formats.sample import Sample
from tests.formats.saving import ENCODINGS, TABLES, table

RESULTS = [
    {"image_id": "été", "category_id": 0, "bbox": [120, 10, 70, 40], "score": 0.9},
    {"image_id": "été", "category_id": 1, "bbox": [0, 50, 200, 50], "score": 0.5},
]
ROWS = [
    ("file_name", "label", "score", "xmin", "ymin", "xmax", "ymax"),
    ("été.jpg", "Löffel", 0.9, 120.0, 10.0, 190.0, 50.0),
    ("été.jpg", "robot vacuum", 0.5, 0.0, 50.0, 200.0, 100.0),
]
INSTANCES = {
    "images": [{"id": "été", "file_name": "été.jpg", "width": 200, "height": 100}],
    "annotations": RESULTS,
    "categories": [{"id": 0, "name": "Löffel"}, {"id": 1, "name": "robot vacuum"}],
}
FORMATS = {
    "instances.json": json.dumps(INSTANCES, ensure_ascii=False),
    "results.json": json.dumps(RESULTS, ensure_ascii=False),
    "boxes.csv": table(ROWS),
    "fractions.csv": "image,class,conf,cx,cy,w,h\n"
    "été.jpg,0,90%,.775,.3,.35,.4\nété.jpg,1,.5,.5,.75,1,.5",
    "été.txt": "0 0.775 0.3 0.35 0.4 0.9\n1 0.5 0.75 1 0.5 0.5\n",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detections")
    Image.new("RGB", (200, 100)).save(photo := folder / "été.jpg")
    (folder / "names.txt").write_text("Löffel\nrobot vacuum\n", "utf-8")

    def read(name, content, labels=True, with_photo=True):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        file = DetectionFile(str(folder / name), labels and read_labels(f"{folder}/names.txt"))
        found = (
            file.attach([Sample(0, photo.name, path=str(photo))]) if with_photo else file.samples()
        )
        return found[0].detections

    return read


def check(boxes):
    assert list(boxes.labels) == ["Löffel", "robot vacuum"]
    np.testing.assert_allclose(boxes.boxes, [[0.6, 0.1, 0.95, 0.5], [0, 0.5, 1, 1]], atol=1e-6)
    np.testing.assert_allclose(boxes.scores, [0.9, 0.5])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_every_encoding_gives_the_same_boxes(name, encoding, read):
    check(read(name, ENCODINGS[encoding](FORMATS[name])))


@pytest.mark.parametrize("style", TABLES)
def test_every_style_of_table_gives_the_same_boxes(style, read):
    check(read("boxes.csv", TABLES[style](ROWS)))


def test_a_yolo_folder_is_named_by_its_classes_file_and_needs_no_photos(tmp_path):
    (tmp_path / "a.txt").write_text(FORMATS["été.txt"].replace(".", ","))
    (tmp_path / "empty.txt").write_text("")
    (tmp_path / "classes.txt").write_text("Löffel\nrobot vacuum\n", "utf-8")
    first, second = DetectionFile(str(tmp_path)).samples()
    check(first.detections)
    assert (second.file_name, len(second.detections)) == ("empty", 0)


def results(**changes):
    return json.dumps([{**RESULTS[0], **changes}])


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("r.json", results(bbox=[0.1, 0.1, 0.5, 0.5]), "look like fractions"),
        ("r.json", results(bbox=[120, 10, 190, 50]), "look like corners"),
        ("été.txt", "0 155 30 70 40", "look like pixels"),
        ("b.csv", table([ROWS[0], ("été.jpg", "cup", 1, 120, 10, 70, 40)]), "a corner and a size"),
        ("r.json", results(bbox=[1, 2, 3]), "four numbers"),
        ("r.json", results(score=90), "not from 0 to 1"),
        ("r.json", results(category_id=7), "class 7: .* does not name it"),
        ("r.json", results(image_id=5), "has none of these images"),
        ("r.json", results(label="x" * 201), "over 200 characters"),
        ("r.json", json.dumps(RESULTS * 5001), "the limit is 10,000"),
        ("b.csv", table(ROWS).replace("0.9", ""), "line 2 has no score"),
        ("b.csv", "a,b\n1,2", "no header that names a label"),
    ],
    ids=range(12),
)
def test_a_fault_is_named(name, content, cause, read):
    with pytest.raises(DnocError, match=cause):
        read(name, content)


def test_a_results_list_is_never_completed_by_guessing(read):
    with pytest.raises(DnocError, match="name it with --labels"):
        read("r.json", results(), labels=None)
    with pytest.raises(DnocError, match="size of image été is unknown"):
        read("r.json", results(), with_photo=False)


@given(
    st.sampled_from(list(FORMATS)), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=4)
)
def test_a_damaged_file_gives_usable_boxes_or_is_refused(read, name, at, cut, put):
    content = FORMATS[name].encode()
    with contextlib.suppress(DnocError):
        boxes = read(name, content[:at] + put + content[at + cut :]).boxes
        assert ((boxes >= 0) & (boxes <= 1)).all() and (boxes[:, 2:] >= boxes[:, :2]).all()
