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
from dnoc_tf.vision.recognisers import recognition
from tests.commands import checkpoint, dnoc, params

RECIPES = {"": ["Dnoc", "DnocPlus"], "open": ["OpenDnocPlus"], "fluent": ["FluentDnoc"]}
STORED = [
    pytest.param(path, recipe, id=f"{path.name}-{recipe}")
    for path in sorted(pathlib.Path(__file__).parent.glob("*.tar.gz"))
    for recipe in RECIPES[path.name.removesuffix(".tar.gz").partition("-")[2]]
]
GIN_1_0_0 = json.loads(pathlib.Path(__file__).with_name("1.0.0-gin.json").read_text())


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Text vectors are cached by SigLIP's weights, which tiny ones share across tokenizers."""
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("archive, recipe", STORED)
def test_records_a_run_and_an_export_give_the_same_captions_and_train_on(
    archive, recipe, tmp_path, monkeypatch
):
    shutil.unpack_archive(archive, tmp_path)
    monkeypatch.setenv("DNOC_SIGLIP", str(tmp_path / "siglip"))
    monkeypatch.setenv("DNOC_SMOLVLM", str(tmp_path / "smolvlm"))
    monkeypatch.setattr(recognition, "_CONTRADICTED", 1.0)  # A random SigLIP would drop labels.
    expected = json.loads((tmp_path / f"{recipe}-captions.json").read_text())
    run = Run.open(f"{tmp_path}/{recipe}")
    found = [c for _, c in predict(run.restore(), run.records(f"{tmp_path}/records"), "val")]
    photos = [tmp_path / "scenes" / row["file_name"] for row in expected]
    own = {"objects": "coco", "min_score": 0} if (tmp_path / "siglip").exists() else {}
    exported = Captioner(tmp_path / f"{recipe}-export", **own).caption_batch(photos)
    assert [caption.text for caption in exported] == [row["caption"] for row in expected]
    if archive.name == "1.2.0-fluent.tar.gz":  # A run has today's search, which may drop a word.
        for new, old in zip(found, exported, strict=True):
            assert set(new.text.split()) <= set(old.text.split())
            assert [m.label for m in new.mentions] == [m.label for m in old.mentions]
    else:
        assert found == exported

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


def test_an_export_of_1_1_0_serves_its_own_captions_and_takes_todays_list(tmp_path, monkeypatch):
    shutil.unpack_archive(pathlib.Path(__file__).with_name("1.1.0-open.tar.gz"), tmp_path)
    monkeypatch.setenv("DNOC_SIGLIP", str(tmp_path / "siglip"))
    rows = json.loads((tmp_path / "OpenDnocPlus-captions.json").read_text())
    photos = [tmp_path / "scenes" / row["file_name"] for row in rows]
    model = tf.saved_model.load(str(export := tmp_path / "OpenDnocPlus-export"))
    served = model.signatures["serving_default"](images=[photo.read_bytes() for photo in photos])
    assert [text.decode() for text in served["caption"].numpy()] == [r["caption"] for r in rows]
    assert all(caption.text for caption in Captioner(export).caption_batch(photos))


@pytest.mark.parametrize("name", GIN_1_0_0)
def test_gins_names_and_bindings_stay(name):
    short = name.rpartition(".")[2]
    configure(["gin/demo.gin"], [f"{short}.{p} = None" for p in GIN_1_0_0[name].split()])
    assert gin.get_configurable(short)
