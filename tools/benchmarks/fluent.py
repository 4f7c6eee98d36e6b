"""The preset `fluent` against SmolVLM in `transformers`, from files to text."""

import dataclasses
import json
import pathlib
from collections.abc import Callable, Sequence

from dnoc_tf import Captioner
from dnoc_tf.common import runtime
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.formats.detections import Detections, Origin
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.serving import presets
from dnoc_tf.serving.loaded_model import LoadedModel
from dnoc_tf.serving.request import Request

from . import reference
from .timing import median_seconds

_OUR_BATCH, _THEIR_BATCHES = 8, (4, 8, 16)
_BITS = {"int8": 8, "bfloat16": 16, "float32": 32}
_CPU_INFO = pathlib.Path("/proc/cpuinfo")
_HAS_BFLOAT16 = _CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text().split()
_THEIR_PRECISIONS = ["float32", "bfloat16"][: 1 + _HAS_BFLOAT16]


def writer_alone(photos: Sequence[str]) -> Callable[[], list[str]]:
    """SmolVLM's tower and the search, with nothing in the memory."""
    model = LoadedModel("fluent", presets.PRESETS["fluent"])
    graphs, lexicon = model.scene_builder(Request()).graphs, model.lexicon(Request())
    assert graphs is not None
    see = dataclasses.replace(graphs, read_text=None).grid_only
    nothing = Detections.of([]).of_caller(Origin.DETECTIONS)

    def write() -> list[str]:
        texts = []
        for start in range(0, len(photos), _OUR_BATCH):
            batch = photos[start : start + _OUR_BATCH]
            seen = map_ahead(lambda path: see(read_photo(path), nothing), batch)
            (outputs,) = model.describe([each.result() for each in seen], lexicon)
            texts += [text.decode() for text in outputs["caption"].numpy()]
        return texts

    return write


def against_transformers(photos: Sequence[str], rounds: int, python: str) -> dict[str, float]:
    precision, captioner = runtime.precision(runtime.fastest_precision()), Captioner("fluent")
    texts: dict[str, list[str]] = {}
    with reference.started(python, "torch_smolvlm.py", "caption", *photos) as run:
        theirs = reference.fastest(
            run, [f"{each} {_THEIR_BATCHES[0]}" for each in _THEIR_PRECISIONS]
        )
        best = reference.fastest(run, [f"{theirs.split()[0]} {size}" for size in _THEIR_BATCHES])
        writers = {
            "writer": writer_alone(photos),
            "fluent": lambda: [caption.text for caption in captioner.caption_batch(photos)],
            "transformers": lambda: json.loads(run(best)),
        }

        if not best.startswith("float32"):  # As on the many processors that have no bfloat16.
            writers["float32"] = lambda: json.loads(run(f"float32 {best.split()[1]}"))

        def task(name: str) -> Callable[[], None]:
            return lambda: texts.update({name: writers[name]()})

        seconds = median_seconds({name: task(name) for name in writers}, rounds)
    return {
        "bits": _BITS[precision],
        "transformers_bits": _BITS[best.split()[0]],
        "transformers_batch": int(best.split()[1]),
        **{f"{name}_photo_seconds": each / len(photos) for name, each in seconds.items()},
        **{f"{n}_words": len(" ".join(each).split()) / len(photos) for n, each in texts.items()},
        "writer_vs_transformers": seconds["transformers"] / seconds["writer"],
        "fluent_vs_transformers": seconds["transformers"] / seconds["fluent"],
        "fluent_vs_transformers_float32": seconds.get("float32", seconds["transformers"])
        / seconds["fluent"],
    }
