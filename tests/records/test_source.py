import json
import pathlib

import numpy as np
import pytest
from PIL import Image

from dnoc_tf import DnocError
from dnoc_tf.datasets.drawn_scenes import DrawnScenes
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.records import reading
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.source import RecordSource
from dnoc_tf.vision.shapes import ColourEncoder, ShapeDetector
from dnoc_tf.vision.vision import Vision


def source(objects=("star",), encoder=None, detects=True, **sizes):
    vision = Vision(encoder or ColourEncoder(), ShapeDetector() if detects else None)
    return RecordSource(
        DrawnScenes(**{"train_images": 12, "val_images": 4, **sizes}), vision, HeldOut(objects), 4
    )


@pytest.fixture
def prepare(tmp_path):
    return lambda source: source.prepare(f"{tmp_path}/scenes", f"{tmp_path}/records")


def times(records):
    return {p.name: p.stat().st_mtime_ns for p in pathlib.Path(records.folder).glob("*.tfrecord")}


def remade(before, records):
    return [name for name, time in times(records).items() if before.get(name) != time]


def read(records, split):
    (batch,) = reading.scenes(records, split, records.widths)
    return batch


@pytest.mark.parametrize("detects", [True, False], ids=["detector", "given boxes"])
def test_records_hold_what_captioning_sees_of_the_same_photo(detects, prepare, tmp_path):
    made = source(detects=detects)
    samples, scenes = read(prepare(made), "val")
    for row, original in enumerate(made.dataset.read(f"{tmp_path}/scenes")["val"]):
        assert (samples[row].captions, samples[row].path) == (original.captions, original.path)
        seen = made.vision.graphs()(
            read_photo(original.path), None if detects else original.detections
        )
        assert sorted(seen.detections.labels) == sorted(original.detections.labels)
        for name, expected in seen.named().items():
            stored = scenes.named()[name][row, : len(expected)]
            np.testing.assert_array_equal(stored.astype(str if name == "labels" else "f"), expected)


def test_only_training_images_that_name_a_held_out_object_are_dropped(prepare, tmp_path):
    made = source(train_images=30, val_images=30)
    records, drawn = prepare(made), made.dataset.read(f"{tmp_path}/scenes")
    kept = [sample.file_name for sample in drawn["train"] if "star" not in sample.detections.labels]
    assert [sample.file_name for sample in read(records, "train")[0]] == kept
    assert len(kept) < 30 == records.split("val").images


def test_only_a_shard_whose_photo_changed_is_made_again(prepare, tmp_path, capsys):
    before = times(prepare(source()))
    (photo := tmp_path / "scenes/val/0-00001.png").touch()
    assert remade(before, prepare(source())) == []
    Image.new("RGB", (192, 64)).save(photo)
    assert remade(before, prepare(source())) == ["val-00000.tfrecord"]
    assert "older than their photos or annotations" in capsys.readouterr().err


def test_only_a_shard_whose_annotations_changed_is_made_again(prepare):
    before = times(prepare(source()))
    assert remade(before, prepare(source(val_images=3))) == ["val-00000.tfrecord"]


def test_a_truncated_shard_is_refused_and_then_repaired(prepare):
    records = prepare(source())
    shard = pathlib.Path(records.paths("val")[0])
    shard.write_bytes((whole := shard.read_bytes())[:-5])
    with pytest.raises(DnocError, match="val-00000.tfrecord is truncated"):
        records.paths("val")
    prepare(source())
    assert shard.read_bytes() == whole
    shard.write_bytes(whole[:50] + b"?" + whole[51:])
    with pytest.raises(DnocError, match="A shard is damaged"):
        read(records, "val")


def test_an_unreadable_photo_is_left_out_and_listed(prepare, tmp_path):
    prepare(source())
    (tmp_path / "scenes/val/0-00001.png").write_text("no photo")
    records = prepare(source())
    assert (records.skipped(), records.split("val").images) == (["val/0-00001.png"], 3)


class Lookalike(ColourEncoder):
    def identity(self):
        return {"name": "lookalike"}


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"encoder": Lookalike()}, "made with encoder .*colours.*lookalike"),
        ({"detects": False}, "made with detector"),
        ({"objects": ["arrow"]}, r"hold out \['star'\]"),
        ({"val_images": 0}, "The val split is empty"),
    ],
)
def test_records_of_another_experiment_are_not_touched(options, cause, prepare):
    before = times(records := prepare(source()))
    with pytest.raises(DnocError, match=cause):
        prepare(source(**options))
    assert remade(before, records) == []


def test_a_newer_format_is_refused(prepare):
    path = pathlib.Path(prepare(source()).folder, "manifest.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(DnocError, match="format version 99"):
        Records.open(str(path.parent))
