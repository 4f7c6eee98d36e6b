import numpy as np
import pytest
from PIL import Image

from dnoc_tf import DnocError
from dnoc_tf.formats.things import read_examples, read_objects

PLAIN = {"tiger": ("", ""), "sea otter": ("", "")}


@pytest.mark.parametrize(
    "given",
    [
        "tiger,sea otter",
        " tiger , sea otter,",
        "tiger; sea otter",
        ["tiger", "sea otter", "Tiger"],
        np.array(list(PLAIN)),
        PLAIN.keys(),
        "list.txt",
    ],
)
def test_objects_are_words_a_list_or_a_file(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_bytes("tiger\r\n\r\nsea otter \r\n".encode("utf-16"))
    assert read_objects(given) == PLAIN


def test_a_table_gives_spoken_names_and_a_folder_is_no_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.csv").write_text("label;name;plural\nsku_7;torque wrench;torque wrenches\n")
    (tmp_path / "tiger").mkdir()
    assert read_objects("shop.csv") == {"sku_7": ("torque wrench", "torque wrenches")}
    assert list(read_objects("tiger")) == ["tiger"]


@pytest.mark.parametrize(
    "given, cause",
    [
        ("speceis.lst", "speceis.lst does not exist"),
        ("a.txt,b.json", "a.txt looks like a file"),
        ("tig\udce9r", "not valid text"),
        (" ,", "names nothing"),
        ("tiger,???", "no letters"),
        (7, "not int"),
    ],
)
def test_a_mistake_in_the_objects_is_named(given, cause):
    with pytest.raises(DnocError, match=cause):
        read_objects(given)


@pytest.fixture
def examples(tmp_path):
    for shade, name in enumerate(("Rex/1.png", "Rex/garden/2.PNG", "torque_wrench/1.png")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(tmp_path / name, "PNG")
    for litter in (
        "__MACOSX/Rex/._1.png",
        ".git/x",
        "Rex/Thumbs.db",
        "Rex/._1.png",
        "notes.txt",
        "@eaDir/Rex/1.jpg",
    ):
        (tmp_path / litter).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / litter).write_text("x")
    return tmp_path


def test_examples_are_a_folder_or_a_dict(examples):
    counts = {name: len(photos) for name, photos in read_examples(examples).items()}
    assert counts == {"Rex": 2, "torque wrench": 1}
    given = {"Rex": examples / "Rex", "mug": np.full((4, 4, 3), 9, np.uint8)}
    assert [len(photos) for photos in read_examples(given).values()] == [2, 1]


def test_an_empty_subfolder_is_named(examples):
    (examples / "Tom").mkdir()
    with pytest.raises(DnocError, match="Tom holds no photo"):
        read_examples(examples)


def test_an_unreadable_photo_is_named(examples):
    (examples / "Rex/3.jpg").write_text("not a photo")
    with pytest.raises(DnocError, match="'Rex' cannot be used.*3.jpg is not a JPEG"):
        read_examples(examples)


def test_one_photo_for_two_names_is_refused_even_in_another_format(examples):
    Image.open(examples / "Rex/1.png").save(examples / "torque_wrench/copy.bmp")
    with pytest.raises(DnocError, match="'Rex' and 'torque wrench' .*1.png and .*copy.bmp"):
        read_examples(examples)


def test_a_folder_of_loose_photos_is_told_the_layout(examples):
    with pytest.raises(DnocError, match="Give each thing a subfolder"):
        read_examples(examples / "torque_wrench")


def test_a_folder_that_only_groups_things_is_no_thing(examples):
    (examples / "pets").mkdir()
    (examples / "Rex").rename(examples / "pets/Rex")
    with pytest.raises(DnocError, match="pets holds only further folders"):
        read_examples(examples)


def test_look_alikes_are_examples_of_nothing_and_are_not_enough_alone(tmp_path):
    for shade, name in enumerate(["_others/corgis/1.png", "Rex/1.png"]):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("L", (8, 8), shade).save(tmp_path / name)
    assert set(read_examples(tmp_path)) == {"_others", "Rex"}
    with pytest.raises(DnocError, match="only _others"):
        read_examples({"_others": tmp_path / "Rex"})
