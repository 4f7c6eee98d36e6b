"""Measures DETR's box AP against its time for each input size.

python -m tools.quality.detector_ap --data_dir=coco-mini [--photos=150] [--sizes=0,384,448,512,640]
"""

import contextlib
import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from absl import app, flags
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dnoc_tf.common import runtime

_DATA_DIR = flags.DEFINE_string("data_dir", None, "Holds instances_val.json.", required=True)
_PHOTOS = flags.DEFINE_integer("photos", 150, "How many validation photos, evenly spaced.")
_SIZES = flags.DEFINE_list("sizes", "0,384,448,512,640", "Input sizes; 0 is no resizing.")


def measure(coco: COCO, images: list[dict[str, Any]], size: int) -> tuple[float, float]:
    """Returns box AP in percent and seconds a photo."""
    from dnoc_tf.formats.photos import read_photo
    from dnoc_tf.vision.detr import DetrDetector, DetrEncoder
    from dnoc_tf.vision.vision import Vision

    encoder = DetrEncoder(input_size=size or None)
    see = Vision(encoder, DetrDetector(encoder), max_detections=100, min_score=0).graphs()
    paths = [os.path.join(_DATA_DIR.value, "images", image["file_name"]) for image in images]
    see(read_photo(paths[0]))
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        scenes = list(pool.map(lambda path: see(read_photo(path)), paths))
    seconds = (time.perf_counter() - start) / len(paths)

    ids = {category["name"]: number for number, category in coco.cats.items()}
    results = []
    for image, scene in zip(images, scenes, strict=True):
        corners = scene.detections.boxes * ([image["width"], image["height"]] * 2)
        for row, (x0, y0, x1, y1) in zip(scene.detections, corners, strict=True):
            found = {"category_id": ids[row.label], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            results.append({"image_id": image["id"], "score": row.score, **found})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
        evaluation.params.imgIds = [image["id"] for image in images]
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * evaluation.stats[0], seconds


def main(_: list[str]) -> None:
    runtime.import_tensorflow()
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(os.path.join(_DATA_DIR.value, "instances_val.json"))
    images = list(coco.imgs.values())
    images = images[:: max(1, len(images) // _PHOTOS.value)][: _PHOTOS.value]
    print("| `input_size` | Box AP | Seconds a photo |\n|---|---|---|")
    for size in map(int, _SIZES.value):
        precision, seconds = measure(coco, images, size)
        print(f"| {size or None} | {precision:.1f} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
