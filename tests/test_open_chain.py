"""An open model from records to a SavedModel with a list and examples, on a tiny random SigLIP."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf import Captioner, Detection, DnocError
from dnoc_tf.training.run import Run
from dnoc_tf.training.warm_start import WarmStart
from tests.commands import DEMO, dnoc, params, refusal
from tests.vision import tiny_siglip

OPEN = params(
    "Training.recipe = @OpenDnocPlus",
    "Vision.encoder = @Siglip()",
    "DrawnScenes.train_images = 64",
    "DrawnScenes.val_images = 4",
    "Training.epochs = 1",
    "Training.new_encoder = True",
)


@pytest.fixture(scope="module")
def folder(plus_run, tmp_path_factory):
    """With a `run`, trained on from a strict one, and an `export` that knows one photo as Rex."""
    folder = tmp_path_factory.mktemp("open")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DNOC_SIGLIP", str(tiny_siglip.write(folder / "siglip")))
        start = params(f"Training.warm_start = '{plus_run}'")
        dnoc("train", *DEMO, *OPEN, *start, "--data_dir=scenes", "--model_dir=run", cwd=folder)
        (folder / "examples/Rex").mkdir(parents=True)
        shutil.copy(folder / "scenes/val/0-00001.png", folder / "examples/Rex")
        things = "--objects=quokka,yak", "--examples=examples"
        dnoc("export", "--model_dir=run", "--export_dir=export", *things, cwd=folder)
    return folder


def test_the_run_says_that_it_is_open_and_its_export_has_its_constants(folder):
    run, export = Run.open(str(folder / "run")), WarmStart.open(str(folder / "export"))
    assert "This model is open" in run.notice
    table = run.restore().meanings.table.numpy()
    assert abs(table).max(1).min() == 127
    np.testing.assert_array_equal(export.weights["meanings/table"], table)


def test_the_signature_and_the_command_name_the_stored_example_alike(folder, monkeypatch):
    monkeypatch.setenv("DNOC_SIGLIP", str(folder / "siglip"))
    photos = sorted((folder / "scenes/val").glob("*.png"))
    serve = tf.saved_model.load(str(folder / "export")).signatures
    assert {"from_features", "from_detections", "with_requests"} < set(serve)
    served = serve["serving_default"](images=tf.constant([path.read_bytes() for path in photos]))
    dnoc("caption", "--model=export", "--output=out.jsonl", *photos, cwd=folder)
    rows = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    assert [row["caption"].encode() for row in rows] == served["caption"].numpy().tolist()
    (taught,) = (row for row in rows if row["file_name"] == "0-00001.png")
    (rex,) = (mention for mention in taught["mentions"] if mention["label"] == "Rex")
    assert rex["source"] == "examples" and rex["score"] > 0.9 and "a Rex" not in taught["caption"]

    untaught = Captioner(folder / "export", examples={})
    assert "Rex" not in untaught.caption(folder / "examples/Rex/0-00001.png").text
    (given,) = untaught.caption(detections=[Detection("wug", (0, 0, 1, 1))], mention="wug").mentions
    assert (given.label, given.source) == ("wug", "detections")


def test_an_open_recipe_needs_an_image_text_encoder(tmp_path):
    flags = *DEMO, *params("Training.recipe = @OpenDnocPlus"), "--data_dir=x", "--model_dir=run"
    assert "Vision.encoder = @Siglip()" in refusal("train", *flags, cwd=tmp_path)


def test_a_model_that_cannot_recognise_gives_the_remedy(folder):
    for flag in ("--objects=tiger", "--examples=examples"):
        assert "--model=open" in refusal("caption", "--model=small", flag, "scenes", cwd=folder)
    with pytest.raises(DnocError, match="--model=open"):
        Captioner("small", objects=["tiger"])
