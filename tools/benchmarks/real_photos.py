"""DETR against PyTorch, and the bundled captioner's beam search, on real photos."""

import os
import subprocess
from collections.abc import Sequence

from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.serving import presets
from dnoc_tf.serving.export import Export
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.vision.detr import DetrDetector, DetrEncoder
from dnoc_tf.vision.vision import Vision

from .timing import median_seconds

_BEAM_BATCH = 128


def beam_search(photos: Sequence[str], rounds: int) -> dict[str, float]:
    model = Export(presets.PRESETS["small"], ExportInfo.read(presets.PRESETS["small"]))
    seen = [model.see(read_photo(path), None) for path in photos]
    batch = [seen[number % len(seen)] for number in range(_BEAM_BATCH)]
    seconds = median_seconds({"beam": lambda: model.describe(batch)}, rounds)
    return {"beam_images_per_second": _BEAM_BATCH / seconds["beam"]}


def detr(photos: Sequence[str], rounds: int, torch_python: str) -> dict[str, float]:
    """From files to detections as `prepare` runs it, against `transformers` at the same sizes."""
    encoder = DetrEncoder()
    see = Vision(encoder, DetrDetector(encoder)).graphs()
    sizes = [encoder.resize(read_photo(path)).shape[:2] for path in photos]
    jobs = [f"{height},{width},{path}" for (height, width), path in zip(sizes, photos, strict=True)]
    script = os.path.join(os.path.dirname(__file__), "torch_detr.py")
    command = [torch_python, script, encoder.files.source, *jobs]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def theirs() -> None:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), b"\n")
            if not process.stdout.readline():
                raise DnocError(f"{torch_python} needs torch, transformers, timm and pillow.")

        def ours() -> None:
            for result in map_ahead(lambda path: see(read_photo(path)), photos):
                result.result()

        seconds = median_seconds({"ours": ours, "theirs": theirs}, rounds)
    return {
        "detr_photos_per_second": len(photos) / seconds["ours"],
        "transformers_photos_per_second": len(photos) / seconds["theirs"],
        "detr_vs_transformers": seconds["theirs"] / seconds["ours"],
    }
