"""Exports made by the Object Detection API itself. `make_api_exports` says how to run these."""

import os
import pathlib

import numpy as np
import pytest
import tensorflow as tf

from dnoc_tf.vision.exported_detectors import ExportedDetector
from tests.commands import params
from tests.real_photos import few_photos, run_chain


@pytest.fixture(params=["frozen", "saved"])
def export(request):
    if not os.environ.get("DNOC_API_EXPORTS"):
        pytest.skip("opt-in: set DNOC_API_EXPORTS to the folder that make_api_exports wrote")
    return pathlib.Path(os.environ["DNOC_API_EXPORTS"], request.param).absolute()


def test_it_gives_what_the_tensorflow_that_made_it_gives(export):
    expected, detector = np.load(export / "expected.npz"), ExportedDetector(str(export))
    detector.load()
    rows = detector.run(tf.constant(expected["photo"]))
    count = np.count_nonzero(expected["scores"])
    assert 0 < count < len(expected["scores"]) and rows.detector_keys.shape == (count, 1088)
    ours, theirs = np.argsort(rows.labels), np.argsort(expected["classes"][:count])
    columns = (
        tf.gather(rows.boxes, [1, 0, 3, 2], axis=1),
        rows.scores,
        rows.labels,
        rows.detector_keys,
    )
    for found, name in zip(columns, ("boxes", "scores", "classes", "keys"), strict=True):
        wanted = expected[name][theirs]
        np.testing.assert_allclose(found.numpy()[ours], wanted, atol=1e-3 * abs(wanted).max())


def test_paper_gin_runs_through_it_with_vgg(export, shared, tmp_path):
    data = few_photos(shared, tmp_path / "data", train=4, val=2)
    stack = f"ExportedDetector.source = '{export}'", "Vgg16.weights = 'random'"
    small = "Source.dataset = @CocoFolder()", "build_vocabulary.min_count = 1", "Lstm.units = 32"
    flags = params(*stack, *small, "Training.epochs = 2")
    manifest, rows = run_chain(data, "--gin_file=gin/paper.gin", *flags)
    assert manifest["widths"] == {"feature": 4096, "detector_key": 1088, "encoder_key": 512}
    images = [(data / "images" / row["file_name"]).read_bytes() for row in rows]
    loaded = tf.saved_model.load(f"{tmp_path}/export")
    captions = loaded.signatures["serving_default"](images=images)["caption"].numpy()
    assert [caption.decode() for caption in captions] == [row["caption"] for row in rows]
