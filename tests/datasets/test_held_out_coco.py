"""The full benchmark's path, on a COCO of eight images from a local server."""

import hashlib
import io
import json
import shutil
import zipfile

import pytest
from PIL import Image

from dnoc_tf import DnocError
from dnoc_tf.common import downloads
from dnoc_tf.datasets import held_out_coco
from dnoc_tf.datasets.coco_folder import CocoFolder
from dnoc_tf.datasets.held_out_coco import HeldOutCoco, is_full_benchmark
from dnoc_tf.records.source import RecordSource
from dnoc_tf.vision.shapes import ColourEncoder, ShapeDetector
from dnoc_tf.vision.vision import Vision
from tests.web import serving
from tools.experiments import subsets

LISTS = {"train": "1\n2\n3\n4\n", "val_val": "5\n6\n", "val_test": "7\n8\n"}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def small_coco():
    parts = {f"coco2014_cocoid.{name}.txt": text.encode() for name, text in LISTS.items()}
    Image.new("RGB", (80, 40)).save(photo := io.BytesIO(), "JPEG")
    annotations = {}
    for folder, ids in (("train2014", range(1, 5)), ("val2014", range(5, 9))):
        names = {n: f"COCO_{folder}_{n:012d}.jpg" for n in ids}
        images = [{"id": n, "file_name": names[n], "width": 80, "height": 40} for n in ids]
        texts = [
            (n, text) for n in ids for text in ("a dog", "two sofas" if n % 4 == 2 else "a pet")
        ]
        kinds = {
            "captions": [{"image_id": n, "caption": text} for n, text in texts],
            "instances": [
                {"image_id": n, "category_id": 18, "bbox": [20, 10, 40, 20]} for n in ids
            ],
        }
        for kind, entries in kinds.items():
            content = {"images": images, "annotations": entries}
            if kind == "instances":
                content["categories"] = [{"id": 18, "name": "dog"}]
            annotations[f"annotations/{kind}_{folder}.json"] = json.dumps(content)
        parts[folder] = zipped({f"{folder}/{name}": photo.getvalue() for name in names.values()})
    return {**parts, "annotations": zipped(annotations)}


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path / "cache"))
    parts = small_coco()
    with serving({f"/{name}": data for name, data in parts.items()}, cuts=[2] * 2) as server:
        local = {
            name: downloads.Download(
                f"{server.url}/{name}", len(data), f"md5:{hashlib.md5(data).hexdigest()}"
            )
            for name, data in parts.items()
        }
        assert local.keys() == held_out_coco.DOWNLOADS.keys()
        monkeypatch.setattr(held_out_coco, "DOWNLOADS", local)
        yield server


def test_it_is_downloaded_filtered_and_its_counts_are_checked(server, tmp_path, capsys):
    source = RecordSource(HeldOutCoco(authors_test=True), Vision(ColourEncoder(), ShapeDetector()))
    plan = source.plan(None, str(tmp_path / "records"))
    ids = {name: [s.image_id for s in shards[0].samples] for name, shards in plan.splits.items()}
    assert ids == {"train": [1, 3, 4], "val": [5, 6], "test": [7, 8], "authors_test": [7, 8, 2]}
    said = capsys.readouterr().err
    assert "To download into" in said and "has 3 images, not the usual 70,194" in said


def test_an_existing_copy_is_used_as_it_is(server, tmp_path):
    for name in ("annotations", "train2014", "val2014"):
        inside = "" if name == "annotations" else "images"
        zipfile.ZipFile(io.BytesIO(server.files[f"/{name}"])).extractall(tmp_path / "coco" / inside)
    before = sorted((tmp_path / "coco").rglob("*"))
    assert (
        HeldOutCoco().read(f"{tmp_path}/coco")["val"][0].path.startswith(f"{tmp_path}/coco/images")
    )
    assert all(path.endswith(".txt") for path, _ in server.requests)
    assert sorted((tmp_path / "coco").rglob("*")) == before
    with pytest.raises(DnocError, match="has none of annotations"):
        HeldOutCoco().read(f"{tmp_path}/coco/images/val2014")


@pytest.mark.parametrize("with_captions", [True, False])
def test_a_copy_of_coco_2017_stands_in_and_no_photo_is_downloaded(with_captions, server, tmp_path):
    (tmp_path / "annotations").mkdir()
    for folder, ids in (("train2017", range(1, 8)), ("val2017", [8])):
        (tmp_path / folder).mkdir()
        for number in ids:
            (tmp_path / f"{folder}/{number:012d}.jpg").touch()
        content = {"annotations": [{"image_id": n, "caption": "a dog"} for n in ids]}
        kind = "captions" if with_captions else "instances"
        (tmp_path / f"annotations/{kind}_{folder}.json").write_text(json.dumps(content))
    splits = HeldOutCoco().read(str(tmp_path))
    assert [(s.image_id, s.path, s.captions[0]) for s in splits["test"]] == [
        (7, f"{tmp_path}/train2017/000000000007.jpg", "a dog"),
        (8, f"{tmp_path}/val2017/000000000008.jpg", "a dog"),
    ]
    fetched = {path for path, _ in server.requests if not path.endswith(".txt")}
    assert fetched == (set() if with_captions else {"/annotations"})
    shutil.rmtree(tmp_path / "train2017")
    with pytest.raises(DnocError, match="only one of train2017/ and val2017/"):
        HeldOutCoco().read(str(tmp_path))


def test_subsets_have_the_asked_sizes_and_the_layout_that_training_reads(server, tmp_path):
    wanted = (
        subsets.Subset("mini", 2, 3, 1, {"train": 20, "val": 40}),
        subsets.Subset("boxes", 3, 4, 2, None),
    )
    subsets.cut(None, str(tmp_path), wanted)
    mini, boxes = (
        CocoFolder("instances_{split}.json").read(f"{tmp_path}/{s.name}") for s in wanted
    )
    assert sorted(len(sample.captions) for sample in mini["train"]) == [1, 2]
    assert [sample.image_id for sample in boxes["train"]] == [1, 3, 4]
    assert Image.open(mini["train"][0].path).size == (20, 10)
    for sample in (mini["val"][0], boxes["val"][0]):
        assert sample.detections.boxes.tolist() == [[0.25, 0.25, 0.75, 0.75]]


def test_only_the_whole_test_split_may_stand_beside_the_paper():
    sizes, objects = HeldOutCoco.expected_images, held_out_coco.BENCHMARK_OBJECTS
    assert is_full_benchmark("HeldOutCoco", objects, sizes, "test")
    assert not is_full_benchmark("HeldOutCoco", objects, sizes, "val")
    assert not is_full_benchmark("HeldOutCoco", objects, {**sizes, "train": 6000}, "test")
    assert not is_full_benchmark("HeldOutCoco", objects[1:], sizes, "test")


def test_the_split_lists_checksums_are_those_of_the_published_files(shared):
    for name in ("coco2014_cocoid.train.txt", "coco2014_cocoid.val_val.txt"):
        content = (shared / "dcc-split" / name).read_bytes()
        known = held_out_coco.DOWNLOADS[name]
        assert (known.size, known.checksum) == (
            len(content),
            f"sha256:{hashlib.sha256(content).hexdigest()}",
        )
