"""The rows of tools/naming_table.py."""

import csv
import functools
import os
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from dnoc_tf import Caption, Captioner
from dnoc_tf.common import files
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.common.progress import progress_bar
from dnoc_tf.datasets.held_out import BENCHMARK_OBJECTS, forms_of
from dnoc_tf.evaluation.scores import Scorer
from dnoc_tf.formats import coco
from dnoc_tf.formats.caption_files import read_captions
from dnoc_tf.formats.photos import find_photos, read_photo
from dnoc_tf.text import tokens

Rows = Iterator[tuple[str, list[float]]]
_HALVES = slice(None), slice(0, None, 2), slice(1, None, 2)
_PASTED_SIZE = 0.4


def _says(text: str, names: Sequence[str]) -> bool:
    return tokens.has_phrase(tokens.words(text), [form for n in names for form in forms_of(n)])


def _shares(hits: Sequence[bool]) -> list[float]:
    return [100 * float(np.mean(hits[half])) for half in _HALVES]


class Trials:
    ROWS = ("things", "coco", "flickr", "subjects", "pasted")

    def __init__(self, folder: str, model: str) -> None:
        self._path = functools.partial(os.path.join, folder)
        self._model = model
        self.captions: dict[str, list[str]] = {}

    def _caption(self, title: str, captioner: Captioner, photos: Sequence[Any]) -> list[Caption]:
        found = []
        with progress_bar(title, len(photos), "photo") as bar:
            for caption in map_ahead(captioner.caption, photos):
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

    def _named(self, title: str, captioner: Captioner, photos: Sequence[Any]) -> list[float]:
        pairs = zip(self._caption(title, captioner, photos), self._things.values(), strict=True)
        return _shares([_says(caption.text, names) for caption, names in pairs])

    def things(self) -> Rows:
        photos = list(self._things)
        yield "named by default", self._named("things", self._default, photos)
        yield "named, given the names", self._named("things, listed", self._listed, photos)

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
        yield "named, given the names", self._named("pasted", self._listed, photos)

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
    def _flickr(self) -> dict[str, str]:
        """Each validation photo's references, as one text."""
        samples = [sample for sample, _ in read_captions(self._path("flickr/val.csv"))]
        return {
            self._path("flickr/val", os.path.basename(s.file_name)): " ".join(s.captions)
            for s in samples
        }

    def flickr(self) -> Rows:
        right = {names[0]: names for names in self._things.values()}
        captions = self._caption("flickr, listed", self._listed, list(self._flickr))
        unsupported = [
            any(m.source == "objects" and not _says(said, right[m.label]) for m in caption.mentions)
            for caption, said in zip(captions, self._flickr.values(), strict=True)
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
