import pathlib

import numpy as np
import tensorflow as tf

from dnoc_tf.vision.exported_detectors import ExportedDetector
from dnoc_tf.vision.shapes import ColourEncoder
from dnoc_tf.vision.vision import Vision
from tests.commands import dnoc

EXPORTER = pathlib.Path(__file__).with_name("garden_export.py")


def test_a_model_garden_exports_boxes_are_fractions_of_the_photo_not_of_its_padding(tmp_path):
    dnoc(tmp_path / "export", "faster_rcnn", program=EXPORTER)
    (tmp_path / "names.txt").write_text("axolotl\nnewt\n")
    detector = ExportedDetector(f"{tmp_path}/export", f"{tmp_path}/names.txt")
    image = np.random.default_rng(0).integers(0, 256, (150, 400, 3), np.uint8)
    scene = Vision(ColourEncoder(), detector, max_detections=100).graphs()(image)
    assert set(scene.detections.labels) == {"axolotl", "newt"}
    # The Garden scales the photo to 48x128, pads that to 128x128, and answers in those pixels.
    raw = tf.saved_model.load(f"{tmp_path}/export")
    pixels = raw.signatures["serving_default"](tf.constant(image[None]))["detection_boxes"][0]
    boxes = detector.run(image).boxes.numpy()[:, [1, 0, 3, 2]]
    np.testing.assert_allclose(boxes * [48, 128, 48, 128], pixels[: len(boxes)], atol=0.01)
    assert scene.widths == (12, 0, 4, 0)


def test_a_retinanet_that_gives_fractions_is_not_normalised_again(tmp_path):
    dnoc(tmp_path, "retinanet", program=EXPORTER)
    (detector := ExportedDetector(str(tmp_path))).load()
    image = np.random.default_rng(0).integers(0, 256, (150, 400, 3), np.uint8)
    raw = tf.saved_model.load(str(tmp_path))
    fractions = raw.signatures["serving_default"](tf.constant(image[None]))["detection_boxes"][0]
    boxes = detector.run(image).boxes.numpy()[:, [1, 0, 3, 2]]
    np.testing.assert_array_equal(boxes, fractions[: len(boxes)])
    assert 0.5 < boxes.max() <= 1
