"""The rows of tools/quality/naming_table.py."""

import csv
import dataclasses
import functools
import os
import random
import re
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
from dnoc_tf.evaluation.scores import CaptionMetrics
from dnoc_tf.formats import coco
from dnoc_tf.formats.caption_files import read_captions
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.detections import Origin
from dnoc_tf.formats.photos import find_photos, read_photo
from dnoc_tf.formats.things import read_examples
from dnoc_tf.modeling.plus.penalties import COLOURS
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.loaded_model import LoadedModel
from dnoc_tf.serving.request import Request
from dnoc_tf.text import tokens, word_lists
from dnoc_tf.text.names import name_of
from dnoc_tf.vision.vision import Vision, run_alone
from tools.bundle.composites import opened, side_by_side

Rows = Iterator[tuple[str, list[float]]]
_HALVES = slice(None), slice(0, None, 2), slice(1, None, 2)
_PASTED_SIZE = 0.4
_COUNTED, _LARGE = 30, 0.03
_MIDDLE = (0.1, 0.1, 0.9, 0.9)


def _says(text: str, names: Sequence[str]) -> bool:
    return tokens.has_phrase(tokens.words(text), [form for n in names for form in forms_of(n)])


def _counts(text: str, names: Sequence[str], count: int) -> bool:
    """Whether a plural of one of the names stands after the right numeral, or after none."""
    plurals = "|".join(re.escape(name_of(name).plural) for name in names)
    if not (found := re.search(rf"((?:\S+ ){{0,4}})(?:{plurals})\b", text)):
        return False
    numerals = [word_lists.NUMERALS[w] for w in found[1].split() if w in word_lists.NUMERALS]
    return numerals[-1:] in ([], [count]) and found[1].split()[-1:] not in (["a"], ["an"])


def _shares(hits: Sequence[bool]) -> list[float]:
    return [100 * float(np.mean(hits[half])) for half in _HALVES]


def _commonest_frame(captions: Sequence[Caption]) -> list[float]:
    """A frame is a template, whatever the thing's colour."""
    frames = [tuple(w for w in c.template.split() if w not in COLOURS) for c in captions]
    return [100 * max(Counter(frames[h]).values()) / len(frames[h]) for h in _HALVES]


class Trials:
    ROWS = (
        "things",
        "boxed",
        "coco",
        "flickr",
        "flickr_cider",
        "pasted",
        "pairs",
        "panoramas",
        "counts",
        "traps",
        "subjects",
        "subjects_at_home",
        "subject_pairs",
    )

    def __init__(self, folder: str, model: str, coco_photos: int | None = None) -> None:
        self._path = functools.partial(os.path.join, folder)
        self._model, self._coco_photos = model, coco_photos
        self.captions: dict[str, list[str]] = {}

    def _caption(
        self, title: str, captioner: Captioner, photos: Sequence[Any], *detections: Sequence[Any]
    ) -> list[Caption]:
        found = []
        with progress_bar(title, len(photos), "photo") as bar:
            for result in captioner.stream(photos, *detections):
                if result.caption is None:
                    raise result.error or AssertionError("A result has a caption or an error.")
                found.append(result.caption)
                bar.update()
        self.captions[title] = [caption.text for caption in found]
        return found

    def _found(
        self, photos: Sequence[Any], objects: Any = None, examples: Any = None
    ) -> list[set[str]]:
        """The listed or taught things in each photo, which its caption would have to say."""
        model = LoadedModel(*presets.choose(self._model), examples and read_examples(examples))
        builder = model.scene_builder(Request().replace(objects=objects))
        assert builder.graphs is not None
        see = builder._replace(
            graphs=dataclasses.replace(builder.graphs, grid=None, read_text=None)
        ).see
        seen = (
            each.result().detections for each in map_ahead(lambda p: see(read_photo(p)), photos)
        )
        return [set(found.labels[np.isin(found.sources, Origin.ASKED_FOR)]) for found in seen]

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

    def _with_the_list(self, photos: Sequence[Any], *shown: Sequence[str]) -> list[bool]:
        """Whether each photo's things are all found. Each of `shown` has one for every photo."""
        found = self._found(photos, [names[0] for names in self._things.values()])
        rows = zip(found, *shown, strict=True)
        return [all(self._things[thing][0] in labels for thing in own) for labels, *own in rows]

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
        yield "found, given the names", _shares(self._with_the_list(photos, list(self._things)))

    def coco(self) -> Rows:
        samples = coco.read_captions(self._path("coco-mini/captions_val.json"))
        samples = samples[: self._coco_photos]
        photos = [self._path("coco-mini/images", sample.file_name) for sample in samples]
        references, scores = [sample.captions for sample in samples], []
        without = Captioner(self._model, objects="coco")
        for title, captioner in (("coco, no list", without), ("coco", self._default)):
            texts = [caption.text for caption in self._caption(title, captioner, photos)]
            halves = (
                CaptionMetrics(texts[h], references[h], BENCHMARK_OBJECTS).quick_scores()
                for h in _HALVES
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
            [CaptionMetrics(texts[h], references[h], ()).quick_scores()["CIDEr"] for h in _HALVES],
        )

    def flickr(self) -> Rows:
        right = {names[0]: names for names in self._things.values()}
        found = self._found(list(self._flickr), list(right))
        unsupported = [
            any(not _says(said, right[label]) for label in labels)
            for labels, said in zip(found, map(" ".join, self._flickr.values()), strict=True)
        ]
        yield "captions with a listed name that no reference supports", _shares(unsupported)

    def pairs(self) -> Rows:
        photos, right = list(self._things), list(self._things.values())
        pairs = list(
            zip(range(len(photos) // 2), range(len(photos) // 2, len(photos)), strict=False)
        )
        sheets = [side_by_side([opened(photos[n]) for n in pair])[0] for pair in pairs]
        captions = self._caption("pairs", self._listed, sheets)
        both = [
            all(_says(c.text, right[n]) for n in p) for c, p in zip(captions, pairs, strict=True)
        ]
        yield "both named, given the names", _shares(both)

    def panoramas(self) -> Rows:
        """Each is a thing at one end of a strip of eight Flickr photos."""
        scenes, things, strips = list(self._flickr), list(self._things)[::10], []
        for number, thing in enumerate(things):
            photos = [thing, *scenes[8 * number : 8 * number + 8]][:: 1 if number % 4 < 2 else -1]
            strips.append(side_by_side(list(map(opened, photos)))[0])
        yield "found, given the names", _shares(self._with_the_list(strips, things))

    def counts(self) -> Rows:
        """COCO photos with two to five large boxes of one class, and a thing shown that often."""
        boxes, several = DetectionFile(self._path("coco-mini/instances_val.json")), {}
        for sample in boxes.attach(coco.read_captions(self._path("coco-mini/captions_val.json"))):
            found = [d for d in sample.detections or () if d.label != "person"]
            large = all(np.prod(np.subtract(d.box[2:], d.box[:2])) > _LARGE for d in found)
            if large and 2 <= len(found) <= 5 and len({d.label for d in found}) == 1:
                several[self._path("coco-mini/images", sample.file_name)] = (
                    found[0].label,
                    len(found),
                )
        several = dict(list(several.items())[:_COUNTED])
        captioner = Captioner(self._model, objects=sorted({name for name, _ in several.values()}))
        captions = self._caption("counts, coco", captioner, list(several))
        right = [
            _counts(c.text, [n], k) for c, (n, k) in zip(captions, several.values(), strict=True)
        ]
        yield "COCO photos: the right number, or a plural", _shares(right)

        things = [(photo, 2 + n // 2 % 4) for n, photo in enumerate(list(self._things)[1::5])]
        sheets = [side_by_side([opened(p)] * count, 1 + (count > 3))[0] for p, count in things]
        captions = self._caption("counts, things", self._listed, sheets)
        right = [
            _counts(c.text, self._things[p], k) for c, (p, k) in zip(captions, things, strict=True)
        ]
        yield "copies of a thing: the same", _shares(right)

    def traps(self) -> Rows:
        rows = csv.DictReader(
            files.read_bytes(self._path("traps/labels.csv")).decode().splitlines()
        )
        truth = {self._path("traps/images", row["file_name"]): row["label"] for row in rows}
        captioner = Captioner(
            self._model, objects=self._path("traps/species.txt"), only_listed=True
        )
        seen = list(
            zip(self._caption("traps", captioner, list(truth)), truth.values(), strict=True)
        )
        invented = [bool(c.mentions) for c, label in seen if label == "empty"]
        yield "something named in an empty frame", _shares(invented)
        right = [{m.label for m in c.mentions} == {label} for c, label in seen if label != "empty"]
        yield "the right species, and no other, in the rest", _shares(right)

    def _subjects_in(self, folder: str) -> dict[str, list[str]]:
        return {
            f"Subject{number}": list(find_photos(self._path(folder, name)))
            for number, name in enumerate(files.list_dir(self._path(folder)))
        }

    def subject_pairs(self) -> Rows:
        """All are taught, from two photos. Then their third and fourth photos stand in pairs."""
        photos = self._subjects_in("subjects")
        order = random.Random(0).sample(list(photos), len(photos))
        pairs = list(zip(order, order[1:] + order[:1], strict=True))
        sheets = [side_by_side([opened(photos[a][2]), opened(photos[b][3])])[0] for a, b in pairs]
        found = self._found(sheets, examples={n: each[:2] for n, each in photos.items()})
        yield (
            "both found",
            _shares([{*p} <= labels for labels, p in zip(found, pairs, strict=True)]),
        )

    def subjects_at_home(self) -> Rows:
        return self.subjects("subjects-at-home")

    def subjects(self, folder: str = "subjects") -> Rows:
        """Every second subject is taught from its first two photos, and then the others are."""
        photos, shares = self._subjects_in(folder), []
        for first in (0, 1):
            examples = {name: photos[name][:2] for name in list(photos)[first::2]}
            asked = [
                (n, p) for n, each in photos.items() for p in each if p not in examples.get(n, ())
            ]
            asked += [("", photo) for photo in list(self._flickr)[first::2]]
            seen = self._found([photo for _, photo in asked], examples=examples)
            found: list[bool] = []
            look_alike: list[bool] = []
            unrelated: list[bool] = []
            for (name, _), said in zip(asked, seen, strict=True):
                if name in examples:
                    found.append(name in said)
                else:
                    (look_alike if name else unrelated).append(bool(said))
            shares.append((found, look_alike, unrelated))
        measures = "found in their other photos", "a taught name said of an untaught subject"
        for measure, a, b in zip((*measures, "the same, of flickr"), *shares, strict=True):
            yield measure, [100 * float(np.mean(hits)) for hits in (a + b, a, b)]
