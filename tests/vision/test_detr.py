import collections
import json
import os

import numpy as np
import pytest
from pycocotools import mask

from dnoc_tf import DnocError
from dnoc_tf.formats.coco_classes import COCO_CLASSES
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.vision.detr import DetrDetector, DetrEncoder
from dnoc_tf.vision.vision import Vision


def seeing(input_size):
    encoder = DetrEncoder(input_size=input_size)
    return Vision(encoder, DetrDetector(encoder), max_detections=100).graphs()


def test_unresized_it_finds_what_pytorch_finds(shared, downloads):
    """DNOC_DETR_PHOTOS=2012 checks every photo; add -s to see the share."""
    see, reference = seeing(None), collections.defaultdict(list)
    for found in json.loads((shared / "coco-mini/detr_val.json").read_text()):
        if found["score"] > 0.7:
            reference[found["image_id"]].append(found)
    agreements = []
    for image_id in list(reference)[: int(os.environ.get("DNOC_DETR_PHOTOS", 30))]:
        scene = see(image := read_photo(f"{shared}/coco-mini/images/{image_id:012d}.jpg"))
        ours = scene.detections
        boxes = ours.boxes * np.tile(image.shape[1::-1], 2)
        boxes[:, 2:] -= boxes[:, :2]
        for found in reference[image_id]:
            left, top, width, height = found["bbox"]
            right, bottom = min(left + width, image.shape[1]), min(top + height, image.shape[0])
            inside = [left := max(left, 0), top := max(top, 0), right - left, bottom - top]
            same = ours.labels == COCO_CLASSES.get(found["category_id"], "")
            same &= abs(ours.scores - found["score"]) <= 0.02
            agreements.append((same & (mask.iou(boxes, [inside], [0])[:, 0] > 0.95)).any())
    print(f"{sum(agreements):,} of {len(agreements):,} detections agree")
    assert np.mean(agreements) >= 0.98


def test_any_shape_of_photo_runs_through_one_trace(downloads):
    see = seeing(96)
    for shape in ((1, 1), (50, 1000), (333, 7)):
        scene = see(np.full((*shape, 3), 128, np.uint8))
        assert scene.widths == (2048, 256, 2048, 0) and np.isfinite(scene.feature).all()
    assert see.see.experimental_get_tracing_count() == 1


def test_a_folder_without_the_weights_is_named(tmp_path):
    with pytest.raises(DnocError, match="has no model.safetensors"):
        DetrEncoder(str(tmp_path)).identity()


@pytest.mark.parametrize(
    "name, value", [("dilation", True), ("position_embedding_type", "learned")]
)
def test_a_config_that_the_port_cannot_honour_is_refused(name, value, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({name: value}))
    with pytest.raises(DnocError, match=f"sets {name} to {value!r}"):
        DetrEncoder(str(tmp_path)).load()
