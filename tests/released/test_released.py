"""What earlier releases stored still opens, whole.

Each archive holds drawn `scenes`, their `records`, and for each recipe a run folder after two of
its three epochs, its export, and the captions that it gave. An open one also holds a
tiny random `siglip`, and a fluent one a `smolvlm` too.
"""

import json
import pathlib
import re
import shutil

import gin
import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf import Captioner
from dnoc_tf.evaluation.predictions import predict
from dnoc_tf.training.config import configure
from dnoc_tf.training.run import Run
from tests.commands import checkpoint, dnoc, params

RECIPES = {"": ["Dnoc", "DnocPlus"], "open": ["OpenDnocPlus"], "fluent": ["FluentDnoc"]}
STORED = [
    pytest.param(path, recipe, id=f"{path.name}-{recipe}")
    for path in sorted(pathlib.Path(__file__).parent.glob("*.tar.gz"))
    for recipe in RECIPES[path.name.removesuffix(".tar.gz").partition("-")[2]]
]
GIN_1_0_0 = json.loads(pathlib.Path(__file__).with_name("1.0.0-gin.json").read_text())


@pytest.mark.parametrize("archive, recipe", STORED)
def test_records_a_run_and_an_export_give_the_same_captions_and_train_on(
    archive, recipe, tmp_path, monkeypatch
):
    shutil.unpack_archive(archive, tmp_path)
    monkeypatch.setenv("DNOC_SIGLIP", str(tmp_path / "siglip"))
    monkeypatch.setenv("DNOC_SMOLVLM", str(tmp_path / "smolvlm"))
    expected = json.loads((tmp_path / f"{recipe}-captions.json").read_text())
    run = Run.open(f"{tmp_path}/{recipe}")
    found = [c for _, c in predict(run.restore(), run.records(f"{tmp_path}/records"), "val")]
    assert [caption.text for caption in found] == [row["caption"] for row in expected]
    photos = [tmp_path / "scenes" / row["file_name"] for row in expected]
    own = {"objects": "coco", "min_score": 0} if (tmp_path / "siglip").exists() else {}
    assert Captioner(tmp_path / f"{recipe}-export", **own).caption_batch(photos) == found

    stored = checkpoint(run.folder)
    flags = params(*(f"{name} = {value}" for name, value in run.bindings.items()))
    flags += ["--gin_file=gin/demo.gin", "--records_dir=records", f"--model_dir={recipe}"]
    assert "Resuming at step" in dnoc("train", *flags, cwd=tmp_path).err
    assert [entry["epoch"] for entry in run.history()] == [1, 2, 3]
    # It went on from the stored weights, under their names: random ones would not correlate.
    resumed = checkpoint(run.folder)
    assert resumed.keys() == stored.keys()
    (name,) = (n for n in stored if re.search(r"/weights/.*(words(?!_in)|narrow_down)", n))
    assert np.corrcoef(stored[name].flat, resumed[name].flat)[0, 1] > 0.5


def test_an_export_of_1_1_0_keeps_the_captions_of_its_own_recognition(tmp_path, monkeypatch):
    shutil.unpack_archive(pathlib.Path(__file__).with_name("1.1.0-open.tar.gz"), tmp_path)
    monkeypatch.setenv("DNOC_SIGLIP", str(tmp_path / "siglip"))
    photos, export = sorted(tmp_path.glob("scenes/val/*.png")), tmp_path / "OpenDnocPlus-export"
    model = tf.saved_model.load(str(export))
    served = model.signatures["serving_default"](images=[photo.read_bytes() for photo in photos])
    captions = Captioner(export).caption_batch(photos)
    assert [caption.text.encode() for caption in captions] == served["caption"].numpy().tolist()


@pytest.mark.parametrize("name", GIN_1_0_0)
def test_gins_names_and_bindings_stay(name):
    short = name.rpartition(".")[2]
    configure(["gin/demo.gin"], [f"{short}.{p} = None" for p in GIN_1_0_0[name].split()])
    assert gin.get_configurable(short)
