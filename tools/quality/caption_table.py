"""Captions the sets of docs/quality.md, and prints the scores that need no reader.

python -m tools.quality.caption_table --data_dir=DATA --json=fluent.json
python -m tools.quality.caption_table --data_dir=DATA --json=smolvlm.json --torch_python=PYTHON

docs/quality.md says what DATA holds. With --torch_python the captions are SmolVLM's
own, from `transformers`. Captions that --json already has are kept. Whether they are true takes a
reader: see tools/quality/blind_labels.py.
"""

import functools
import json
import os
from collections.abc import Iterator, Sequence

from absl import flags

from dnoc_tf import Caption, Captioner, Detection
from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, forms_of
from dnoc_tf.evaluation import faults
from dnoc_tf.evaluation.scores import CaptionMetrics
from dnoc_tf.formats import coco
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.text import tokens
from tools.benchmarks import reference
from tools.quality.photo_sets import EXAMPLES, TUNED_ON, made_up, taught, truth_of

_DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder of the sets.", required=True)
_JSON = flags.DEFINE_string("json", None, "The captions, by set and photo.", required=True)
_MODEL = flags.DEFINE_string("model", "fluent", "A preset or an export.")
_TORCH_PYTHON = flags.DEFINE_string("torch_python", None, "A Python that has transformers.")
_ONLY = flags.DEFINE_list(
    "only",
    "things,web,graphics,headings,detail,subject,taught,taught_detail,made_up,flickr,coco",
    "The sets, or tuning.",
)
_PHOTOS = flags.DEFINE_integer("photos", None, "Takes only so many photos of each set.", 2)
_BOX = (0.1, 0.1, 0.9, 0.9)
_THEIR_PART = 128
"""SmolVLM's captions are stored after this many, so that a stop loses little."""


def _path(*parts: str) -> str:
    return os.path.join(_DATA_DIR.value, *parts)


@functools.cache
def _captioner(with_examples: bool) -> Captioner:
    subjects = taught(_DATA_DIR.value).items() if with_examples else ()
    examples = {name: list(map(_path, photos[:EXAMPLES])) for name, photos in subjects}
    return Captioner(_MODEL.value, examples=examples or None)


def _captions(name: str, photos: Sequence[str]) -> Iterator[Caption]:
    paths, detail = [_path(photo) for photo in photos], name.endswith("detail")
    if _TORCH_PYTHON.value:
        for start in range(0, len(paths), _THEIR_PART):
            arguments = "detail" if detail else "caption", *paths[start : start + _THEIR_PART]
            with reference.started(_TORCH_PYTHON.value, "torch_smolvlm.py", *arguments) as run:
                texts = run("float32 8")
                yield from (Caption(text, "") for text in json.loads(texts))
        return
    if name == "subject":  # "sks dog" for the folder dog2/, as a training set would have it.
        for path in paths:
            noun = os.path.basename(os.path.dirname(path)).rstrip("0123456789").split("_")[-1]
            yield _captioner(False).caption(path, subject=f"sks {noun}", detail=True)
        return
    given = [[Detection(made_up(photo), _BOX)] if name == "made_up" else None for photo in photos]
    for result in _captioner(name.startswith("taught")).stream(paths, given, detail=detail):
        if result.caption is None:
            raise result.error or AssertionError("A result has a caption or an error.")
        yield result.caption


def _scores(name: str, texts: Sequence[str], truth: Sequence[Sequence[str]]) -> dict[str, float]:
    pairs = list(zip(texts, truth, strict=True))
    found = {"words": sum(len(text.split()) for text in texts) / len(texts)}
    if name == "things":
        forms = ([form for each in right for form in forms_of(each)] for right in truth)
        named = map(tokens.has_phrase, map(tokens.words, texts), forms)
        found["named"] = 100 * sum(named) / len(texts)
    if name == "headings":
        found["heading quoted"] = 100 * sum(f'"{h}"' in text for text, (h,) in pairs) / len(texts)
    if name in ("made_up", "taught", "taught_detail"):
        exact = sum(f" {label} " in f" {text.replace(',', ' ')} " for text, (label,) in pairs)
        found["said exactly"] = 100 * exact / len(texts)
    if name in ("flickr", "coco"):
        scores = CaptionMetrics(texts, truth, BENCHMARK_OBJECTS).quick_scores()
        found["CIDEr"] = scores["CIDEr"]
    if name == "coco":
        boxes = DetectionFile(_path("coco-mini/instances_val.json"))
        samples = coco.read_captions(_path("coco-mini/captions_val.json"))[TUNED_ON:][: len(texts)]
        present = [[each.label for each in s.detections or ()] for s in boxes.attach(samples)]
        found["pooled F1"] = scores["f1"]["all_forms"]["pooled"]
        found["CHAIR"] = faults.chair(texts, present, boxes.class_names())["captions"]
    return found


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.be_lean()
    done = files.read_json(_JSON.value) if files.exists(_JSON.value) else {}
    for name in _ONLY.value:
        truth, texts = (
            dict(list(truth_of(_DATA_DIR.value, name).items())[: _PHOTOS.value]),
            done.setdefault(name, {}),
        )
        if left := [photo for photo in truth if photo not in texts]:
            with progress_bar(name, len(left), "photo") as bar:
                for photo, caption in zip(left, _captions(name, left), strict=True):
                    texts[photo] = caption.text
                    if name in ("things", "web") and caption.confidence is not None:
                        done.setdefault("confidence", {})[photo] = caption.confidence
                    files.write_json(_JSON.value, done)
                    bar.update()
        scores = _scores(name, [texts[photo] for photo in truth], list(truth.values()))
        shown = ", ".join(f"{measure} {value:.1f}" for measure, value in scores.items())
        print(f"{name}, {len(truth)} photos: {shown}", flush=True)


if __name__ == "__main__":
    cli.run(main)
