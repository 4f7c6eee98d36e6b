"""Vision models describe themselves."""

import json
import re
import sys

import huggingface_hub
import pytest

from dnoc_tf import DnocError
from dnoc_tf.vision import hub
from dnoc_tf.vision.detr import DetrDetector, DetrEncoder
from dnoc_tf.vision.exported_detectors import ExportedDetector
from dnoc_tf.vision.vgg import Vgg16
from dnoc_tf.vision.vision import Vision
from tests.commands import DEMO, ROOT, dnoc, params
from tests.vision import tiny_detectors


def rebuilt(vision):
    return Vision.from_config(json.loads(json.dumps(vision.get_config())))


def test_a_config_rebuilds_the_same_models_without_the_labels_file(tmp_path):
    (labels := tmp_path / "map.pbtxt").write_text("item { id: 24 name: 'axolotl' }")
    detector = ExportedDetector(str(tiny_detectors.frozen(tmp_path)), str(labels))
    labels.unlink()
    vision = Vision(Vgg16("random"), detector, max_detections=7)
    assert rebuilt(vision).identity() == vision.identity()


def test_a_config_keeps_settings_and_a_hub_name_but_no_local_folder(tmp_path):
    copy = rebuilt(Vision(DetrEncoder("a/b", 64), DetrDetector(DetrEncoder(str(tmp_path), None))))
    assert copy.encoder.get_config() == {"source": "a/b", "input_size": 64}
    assert copy.detector.backbone.get_config() == {"source": None, "input_size": None}


def test_a_stored_config_cannot_import_other_packages():
    with pytest.raises(DnocError, match="needs the vision model this.Encoder"):
        Vision.from_config({"encoder": {"class": "this.Encoder", "config": {}}})
    assert "this" not in sys.modules


def test_a_known_model_is_fetched_at_its_pinned_revision(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, revision: revision)
    assert re.fullmatch("[0-9a-f]{40}", hub.HubModel("facebook/detr-resnet-50", "").path("a"))


def test_the_encoder_in_the_contributors_map_is_one_file(tmp_path):
    source = re.findall(r"```python\n(.*?)```", (ROOT / "WORKSPACE.md").read_text(), re.DOTALL)[0]
    (tmp_path / "thumbnail.py").write_text(source)
    sizes = params("DrawnScenes.train_images = 8", "DrawnScenes.val_images = 2")
    chosen = params("import thumbnail", "Vision.encoder = @Thumbnail()", "Thumbnail.side = 2")
    dnoc("prepare", *DEMO, *sizes, *chosen, "--records_dir=r", cwd=tmp_path)
    manifest = json.loads((tmp_path / "r/manifest.json").read_text())
    assert manifest["widths"]["feature"] == 12
    assert manifest["vision_config"]["encoder"]["config"] == {"side": 2}
