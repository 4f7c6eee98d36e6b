"""The rows of tools/naming_table.py."""

import csv
import functools
import os
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from dnoc_tf import Caption, Captioner, Detection
from dnoc_tf.common import files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, forms_of
from dnoc_tf.evaluation.scores import Scorer
from dnoc_tf.formats import coco
from dnoc_tf.formats.caption_files import read_captions
from dnoc_tf.formats.photos import find_photos, read_photo
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.text import phrases, tokens
from dnoc_tf.vision.vision import Vision, run_alone

Rows = Iterator[tuple[str, list[float]]]
_HALVES = slice(None), slice(0, None, 2), slice(1, None, 2)
_PASTED_SIZE = 0.4
_MIDDLE = (0.1, 0.1, 0.9, 0.9)


def _says(text: str, names: Sequence[str]) -> bool:
    return tokens.has_phrase(tokens.words(text), [form for n in names for form in forms_of(n)])


def _shares(hits: Sequence[bool]) -> list[float]:
    return [100 * float(np.mean(hits[half])) for half in _HALVES]


def _commonest_frame(captions: Sequence[Caption]) -> list[float]:
    """A frame is a template, whatever the thing's colour."""
    frames = [tuple(w for w in c.template.split() if w not in phrases.COLOURS) for c in captions]
    return [100 * max(Counter(frames[h]).values()) / len(frames[h]) for h in _HALVES]


class Trials:
    ROWS = ("things", "boxed", "coco", "flickr", "flickr_cider", "subjects", "pasted")

    def __init__(self, folder: str, model: str) -> None:
        self._path = functools.partial(os.path.join, folder)
        self._model = model
        self.captions: dict[str, list[str]] = {}

    def _caption(
        self, title: str, captioner: Captioner, photos: Sequence[Any], *detections: Sequence[Any]
    ) -> list[Caption]:
        found, images = [], zip(photos, *detections, strict=True)
        with progress_bar(title, len(photos), "photo") as bar:
            for caption in map_ahead(lambda image: captioner.caption(*image), images):
                found.append(caption.result())
                bar.update()
        self.captions[title] = [caption.text for caption in found]
        return found

    @functools.cached_property
    def _things(self) -> dict[str, list[str]]:
        """Each photo's right names."""
        rows = csv.DictReader(
            files.read_bytes(self._path("things/names.csv")).decode().splitlines()
        )
        return {self._path("things/images", r["file_name"]): r["names"].split("|") for r in rows}

    @functools.cached_property
    def _default(self) -> Captioner:
        return Captioner(self._model)

    @functools.cached_property
    def _listed(self) -> Captioner:
        return Captioner(self._model, objects=[names[0] for names in self._things.values()])

    def _named(self, captions: Sequence[Caption]) -> list[float]:
        pairs = zip(captions, self._things.values(), strict=True)
        return _shares([_says(caption.text, names) for caption, names in pairs])

    def things(self) -> Rows:
        photos = list(self._things)
        captions = self._caption("things", self._default, photos)
        yield "named by default", self._named(captions)
        yield "sentences in the commonest frame", _commonest_frame(captions)
        captions = self._caption("things, listed", self._listed, photos)
        yield "named, given the names", self._named(captions)

    def boxed(self) -> Rows:
        """Each thing under its right name. Whether the sentences are true takes a reader."""
        config = ExportInfo.read(presets.PRESETS["open"]).vision_config
        detector = Vision.from_config(config or {}).detector
        assert detector is not None
        detect, given = run_alone(detector, 1.0), []
        for photo, names in self._things.items():
            found = detect(read_photo(photo)).best()
            areas = (found.boxes[:, 2:] - found.boxes[:, :2]).prod(1)
            fits = (
                (found.scores > 0.7) & (found.labels != "person") & (areas > 0.03) & (areas < 0.85)
            )
            given.append([Detection(names[0], (*found.boxes[fits], _MIDDLE)[0])])
        captions = self._caption("things, boxed", self._default, list(self._things), given)
        yield "sentences in the commonest frame", _commonest_frame(captions)

    def pasted(self) -> Rows:
        draws, photos = random.Random(0), []
        scenes = sorted(
            s.file_name for s in coco.read_captions(self._path("coco-mini/captions_val.json"))
        )
        for thing, name in zip(self._things, draws.sample(scenes, len(self._things)), strict=True):
            scene = Image.fromarray(read_photo(self._path("coco-mini/images", name)))
            size = round(scene.width * _PASTED_SIZE), round(scene.height * _PASTED_SIZE)
            corner = (
                draws.randint(0, scene.width - size[0]),
                draws.randint(0, scene.height - size[1]),
            )
            scene.paste(Image.fromarray(read_photo(thing)).resize(size), corner)
            photos.append(scene)
        yield "named, given the names", self._named(self._caption("pasted", self._listed, photos))

    def coco(self) -> Rows:
        samples = coco.read_captions(self._path("coco-mini/captions_val.json"))
        photos = [self._path("coco-mini/images", sample.file_name) for sample in samples]
        references, scores = [sample.captions for sample in samples], []
        without = Captioner(self._model, objects="coco")
        for title, captioner in (("coco, no list", without), ("coco", self._default)):
            texts = [caption.text for caption in self._caption(title, captioner, photos)]
            halves = (
                Scorer(texts[h], references[h], BENCHMARK_OBJECTS).quick_scores() for h in _HALVES
            )
            scores.append([(s["CIDEr"], s["f1"]["all_forms"]["pooled"]) for s in halves])
        cider, f1 = (np.array(scores[0]) - scores[1]).T.tolist()
        yield "CIDEr lost to the built-in list", cider
        yield "pooled F1 lost to the built-in list", f1

    @functools.cached_property
    def _flickr(self) -> dict[str, Sequence[str]]:
        """Each validation photo's references."""
        samples = [sample for sample, _ in read_captions(self._path("flickr/val.csv"))]
        return {
            self._path("flickr/val", os.path.basename(s.file_name)): s.captions for s in samples
        }

    def flickr_cider(self) -> Rows:
        texts = [c.text for c in self._caption("flickr", self._default, list(self._flickr))]
        references = list(self._flickr.values())
        yield (
            "CIDEr",
            [Scorer(texts[h], references[h], ()).quick_scores()["CIDEr"] for h in _HALVES],
        )

    def flickr(self) -> Rows:
        right = {names[0]: names for names in self._things.values()}
        captions = self._caption("flickr, listed", self._listed, list(self._flickr))
        unsupported = [
            any(m.source == "objects" and not _says(said, right[m.label]) for m in caption.mentions)
            for caption, said in zip(captions, map(" ".join, self._flickr.values()), strict=True)
        ]
        yield "captions with a listed name that no reference supports", _shares(unsupported)

    def subjects(self) -> Rows:
        """Every second subject is taught from its first two photos, and then the others are."""
        folders = files.list_dir(self._path("subjects"))
        photos = {
            f"Subject{n}": list(find_photos(self._path("subjects", f)))
            for n, f in enumerate(folders)
        }
        shares = []
        for first in (0, 1):
            examples = {name: photos[name][:2] for name in list(photos)[first::2]}
            captioner = Captioner(self._model, examples=examples)
            asked = [
                (n, p) for n, each in photos.items() for p in each if p not in examples.get(n, ())
            ]
            asked += [("", photo) for photo in self._flickr]
            captions = self._caption(f"subjects {first}", captioner, [photo for _, photo in asked])
            found: list[bool] = []
            look_alike: list[bool] = []
            unrelated: list[bool] = []
            for (name, _), caption in zip(asked, captions, strict=True):
                said = {m.label for m in caption.mentions if m.source == "examples"}
                if name in examples:
                    found.append(name in said)
                else:
                    (look_alike if name else unrelated).append(bool(said))
            shares.append((found, look_alike, unrelated))
        measures = "found in their other photos", "a taught name said of an untaught subject"
        for measure, a, b in zip((*measures, "the same, of flickr"), *shares, strict=True):
            yield measure, [100 * float(np.mean(hits)) for hits in (a + b, a, b)]
