import json

import pytest

from dnoc_tf import DnocError
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.datasets.own_data import OwnData
from dnoc_tf.records.source import RecordSource
from dnoc_tf.vision.shapes import ColourEncoder, ShapeDetector
from dnoc_tf.vision.vision import Vision


def val_names(folder, count, **options):
    rows = "".join(f"{n}.jpg,one\n{n}.jpg,two\n" for n in range(count))
    (folder / "captions.csv").write_text(f"file,caption\n{rows}")
    splits = OwnData(**options).read(str(folder))
    train, val = ({sample.file_name for sample in splits[name]} for name in ("train", "val"))
    assert len(train) + len(val) == len(train | val) == count
    return val


def test_the_split_is_by_image_seeded_and_stable_as_photos_are_added(tmp_path):
    val = val_names(tmp_path, 400)
    assert 25 < len(val) < 55
    assert val < val_names(tmp_path, 600)
    assert val != val_names(tmp_path, 400, seed=1)
    assert len(val_names(tmp_path, 2)) == 1


def test_a_photo_is_found_in_a_subfolder_unless_two_fit(tmp_path):
    (tmp_path / "captions.txt").write_text("dog.jpg#0\tA dog\n")
    (tmp_path / "a").mkdir()
    (tmp_path / "a/DOG.JPG").touch()
    assert OwnData().read(str(tmp_path))["val"][0].path == f"{tmp_path}/a/DOG.JPG"
    (tmp_path / "b").mkdir()
    (tmp_path / "b/dog.jpg").touch()
    with pytest.raises(DnocError, match="could be"):
        OwnData().read(str(tmp_path))


def read(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    splits = OwnData().read(str(folder))
    return {s.file_name: (split, s.captions) for split in splits for s in splits[split]}


def test_a_txt_beside_each_photo_holds_its_captions(tmp_path, capsys):
    photos = dict.fromkeys(["a/1.jpg", "b/1.png", "bare.jpg", "dataset_config.toml"], "")
    found = read(tmp_path, {**photos, "a/1.txt": "A dog.\n\nA pup.", "b/1.png.txt": "A cat."})
    assert {name: captions for name, (_, captions) in found.items()} == {
        "a/1.jpg": ("A dog.", "A pup."),
        "b/1.png": ("A cat.",),
    }
    assert "such as bare.jpg" in capsys.readouterr().err
    with pytest.raises(DnocError, match="YOLO's boxes"):
        read(tmp_path, {"bare.txt": "0 0.5 0.5 1e-05 0.2"})


def test_a_hugging_face_image_folder_keeps_its_splits_and_its_namesakes_apart(tmp_path):
    contents = {}
    for split in ("train", "validation"):
        row = {"file_name": "0.jpg", "text": f"of {split}"}
        contents |= {f"{split}/0.jpg": "", f"{split}/metadata.jsonl": json.dumps(row)}
    assert read(tmp_path, contents) == {
        "train/0.jpg": ("train", ("of train",)),
        "validation/0.jpg": ("val", ("of validation",)),
    }


def test_an_entry_without_a_photo_is_named_and_takes_no_namesakes(tmp_path, capsys):
    rows = [f"{name}#0\tA dog" for name in ("a/1.jpg", "a/2.jpg", "a/3.jpg", "gone/1.jpg.1")]
    read(tmp_path, {"captions.txt": "\n".join(rows), **{f"a/{n}.jpg": "" for n in "123"}})
    source = RecordSource(OwnData(), Vision(ColourEncoder(), ShapeDetector()))
    plan = source.plan(str(tmp_path), f"{tmp_path}/records")
    assert sum(len(shard.samples) for shard in plan.shards) == 3
    assert "1 of 4 photos do not exist" in capsys.readouterr().err


@pytest.mark.parametrize(
    "objects, caption, named",
    [
        (HeldOut().objects, "Two SOFAS.", True),
        (HeldOut().objects, "a bus-stop", True),
        (HeldOut().objects, "a busy business", False),
        (["robot_vacuum"], "two robot vacuums", True),
        (["mouse"], "three mice", True),
        ([], "a zebra", False),
    ],
)
def test_the_held_out_rule_knows_an_objects_forms(objects, caption, named):
    assert HeldOut(objects).named_in(caption) == named


@pytest.mark.parametrize("at_root", [False, True])
def test_folders_are_splits_by_hugging_faces_rule_wherever_the_metadata_is(at_root, tmp_path):
    splits = {"train": "train", "train2": "train", "my_valid": "val", "eval": "test"}
    contents = {f"{home}/0.jpg": "" for home in splits}
    if at_root:
        contents["metadata.csv"] = "file_name,text\n" + "".join(f"{n},a dog\n" for n in contents)
    else:
        contents |= {f"{home}/metadata.csv": "file_name,text\n0.jpg,a dog" for home in splits}
    assert read(tmp_path, contents) == {
        f"{home}/0.jpg": (split, ("a dog",)) for home, split in splits.items()
    }
