import pathlib
import shutil

import numpy as np
import pytest

from dnoc_tf import DnocError
from dnoc_tf.vision.exported_detectors import ExportedDetector
from dnoc_tf.vision.shapes import ColourEncoder
from dnoc_tf.vision.vision import Vision, run_alone
from tests.vision import tiny_detectors as tiny
from tests.web import serving

IMAGE = np.zeros((50, 100, 3), np.uint8)


def keys_from(source):
    found = Vision(ColourEncoder(), ExportedDetector(str(source))).graphs()(IMAGE).detections
    assert found.labels.tolist() == ["zebra", "toothbrush"]
    np.testing.assert_allclose(found.boxes, [[0.2, 0.1, 0.4, 0.5], [0.5, 0.5, 1, 0.9]])
    assert found.encoder_keys.shape == (2, 4)
    return found.detector_keys


def test_the_frozen_graph_gives_the_authors_keys_from_a_folder_an_archive_or_a_url(tmp_path):
    folder = tiny.frozen(tmp_path / "model")
    archive = shutil.make_archive(str(tmp_path / "model"), "gztar", tmp_path, "model")
    with serving({"/model.tar.gz": pathlib.Path(archive).read_bytes()}) as server:
        for source in (folder, archive, f"{server.url}/model.tar.gz"):
            np.testing.assert_allclose(keys_from(source), tiny.CENTRES, atol=1e-3)


def test_a_saved_model_without_features_has_no_keys_of_its_own(tmp_path):
    assert keys_from(tiny.saved(tmp_path)).shape == (2, 0)


@pytest.mark.parametrize("name", ["detection_features", "cropped_rpn_box_features"])
def test_box_features_are_averaged(name, tmp_path):
    features = np.arange(16, dtype="f").reshape(1, 4, 2, 2, 1)
    assert keys_from(tiny.saved(tmp_path, **{name: features})).tolist() == [[1.5], [9.5]]


@pytest.mark.parametrize("pads, covered", [("false", [1, 1]), ("true", [0.5, 1])])
def test_boxes_are_placed_on_a_map_that_includes_the_resizers_padding(pads, covered, tmp_path):
    resizer = f"min_dimension: 640 max_dimension: 640 pad_to_max_dimension: {pads}"
    keys = keys_from(tiny.saved(tmp_path, resizer, rpn_features_to_crop=tiny.RAMP))
    np.testing.assert_allclose(keys, np.multiply(tiny.CENTRES, covered), atol=1e-3)


def test_a_users_label_map_names_the_classes_and_a_gap_is_reported(tmp_path, capsys):
    (labels := tmp_path / "map.pbtxt").write_text(
        "item {id: 24 name: 'axolotl'} item {id: 1 name: 'x'}"
    )
    find = run_alone(ExportedDetector(str(tiny.saved(tmp_path)), str(labels)), 0.3)
    assert find(IMAGE).labels.tolist() == ["axolotl"]
    assert "found class 12" in capsys.readouterr().err


def test_what_is_no_export_is_named(tmp_path):
    with pytest.raises(DnocError, match="holds no frozen_inference_graph.pb or saved_model.pb"):
        ExportedDetector(str(tmp_path)).load()
    (tmp_path / "frozen_inference_graph.pb").write_bytes(b"nonsense")
    with pytest.raises(DnocError, match="not a frozen TensorFlow graph"):
        ExportedDetector(str(tmp_path)).load()
