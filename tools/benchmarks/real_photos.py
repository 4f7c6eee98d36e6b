"""The vision models against PyTorch, and the presets against each other, on real photos."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

from dnoc_tf import Captioner
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.loaded_model import LoadedModel
from dnoc_tf.serving.request import ImageInput, Request
from dnoc_tf.vision.detr import DetrDetector, DetrEncoder
from dnoc_tf.vision.siglip import Siglip
from dnoc_tf.vision.vision import Vision

from . import reference
from .timing import median_seconds

_BEAM_BATCH = 128
_THEIR_BATCHES = (1, 4, 16)
Task = Callable[[], object]


def beam_search(photos: Sequence[str], rounds: int) -> dict[str, float]:
    model, request = LoadedModel("small", presets.PRESETS["small"]), Request()
    builder, lexicon = model.scene_builder(request), model.lexicon(request)
    seen = [model.see(ImageInput(path, None), builder, lexicon)[0] for path in photos]
    batch = [seen[number % len(seen)] for number in range(_BEAM_BATCH)]
    seconds = median_seconds({"beam": lambda: model.describe(batch, lexicon)}, rounds)
    return {"beam_images_per_second": _BEAM_BATCH / seconds["beam"]}


@contextlib.contextmanager
def _transformers(
    python: str, encoder: DetrEncoder, photos: Sequence[str]
) -> Iterator[Callable[[str], Task]]:
    """Gives, for "detr" or "siglip", a pass over the photos at `transformers`' best batch size."""
    sizes = [encoder.resize(read_photo(path)).shape[:2] for path in photos]
    jobs = [f"{height},{width},{path}" for (height, width), path in zip(sizes, photos, strict=True)]
    sources = encoder.files.source, Siglip().files.source
    with reference.started(python, "torch_models.py", *sources, *jobs) as run:
        yield lambda model: functools.partial(
            run, reference.fastest(run, [f"{model} {size}" for size in _THEIR_BATCHES])
        )


def _from_files(vision: Vision, photos: Sequence[str]) -> Task:
    """As `prepare` runs it."""
    see, given = vision.graphs(), None if vision.detector else Detections.of([])
    return lambda: [r.result() for r in map_ahead(lambda p: see(read_photo(p), given), photos)]


def _captioning(captioner: Captioner, photos: Sequence[str]) -> Task:
    """As `caption` runs it."""
    return lambda: list(captioner.stream(photos))


def detr(photos: Sequence[str], rounds: int, torch_python: str) -> dict[str, float]:
    encoder = DetrEncoder()
    ours = _from_files(Vision(encoder, DetrDetector(encoder)), photos)
    with _transformers(torch_python, encoder, photos) as best:
        seconds = median_seconds({"ours": ours, "theirs": best("detr")}, rounds)
    return {
        "detr_photos_per_second": len(photos) / seconds["ours"],
        "transformers_photos_per_second": len(photos) / seconds["theirs"],
        "detr_vs_transformers": seconds["theirs"] / seconds["ours"],
    }


def open_captioner(photos: Sequence[str], rounds: int, torch_python: str) -> dict[str, float]:
    """The preset `open`, against its two vision models alone in `transformers`."""
    config = ExportInfo.read(presets.PRESETS["open"]).vision_config
    detector = Vision.from_config(config or {}).detector
    assert isinstance(detector, DetrDetector)
    tasks = {name: _captioning(Captioner(name), photos) for name in ("open", "small")}
    tasks["siglip"] = _from_files(Vision(Siglip()), photos)
    with _transformers(torch_python, detector.backbone, photos) as best:
        tasks |= {"their_siglip": best("siglip"), "their_detr": best("detr")}
        seconds = median_seconds(tasks, rounds)
    return {
        **{f"{name}_photos_per_second": len(photos) / value for name, value in seconds.items()},
        "siglip_vs_transformers": seconds["their_siglip"] / seconds["siglip"],
        "open_vs_transformers": (seconds["their_siglip"] + seconds["their_detr"]) / seconds["open"],
        "open_vs_small": seconds["small"] / seconds["open"],
    }


def bfloat16(photos: Sequence[str], rounds: int) -> dict[str, float]:
    """What `DNOC_PRECISION=bfloat16` gains over float32."""
    tasks = {}
    for precision in ("float32", "bfloat16"):
        with mock.patch.dict(os.environ, DNOC_PRECISION=precision):
            for preset in ("open", "fluent"):
                (captioner := Captioner(preset)).caption(photos[0])  # Which loads the towers.
                tasks[f"{preset} {precision}"] = _captioning(captioner, photos)
            tasks[f"siglip {precision}"] = _from_files(Vision(Siglip()), photos)
    seconds = median_seconds(tasks, rounds)
    return {
        f"{name}_gain_of_bfloat16": seconds[f"{name} float32"] / seconds[f"{name} bfloat16"]
        for name in ("siglip", "open", "fluent")
    }


def long_list(photos: Sequence[str], rounds: int, objects: str) -> dict[str, float]:
    """What a list of names costs a photo, once its vectors are cached."""
    captioners = {"default": Captioner("open"), "list": Captioner("open", objects=objects)}
    seconds = median_seconds({n: _captioning(c, photos) for n, c in captioners.items()}, rounds)
    return {"list_cost_percent": 100 * (seconds["list"] / seconds["default"] - 1)}
