"""The photos that tools/bundle/fit_scorers.py learns from, with what is true of each."""

import csv
import dataclasses
import functools
import os
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from dnoc_tf.common import files
from dnoc_tf.formats import coco
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.detections import WHOLE_PHOTO
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import nouns
from tools.bundle import composites
from tools.bundle.wordnet import ANIMAL, ARTIFACT, FOOD, PLANT, WordNet

_SCENES, _COMPOSITES, _SUBJECTS, _WILD = 160, 150, 60, 40
_OUTDOORS = {"bear", "bird", "cow", "elephant", "giraffe", "horse", "sheep"}
_AROUND, _FLOOR = (-0.07, -0.07, 0.07, 0.07), (0, 0.6, 0.4, 1)
"""What is cut out with an object, and the part of another scene that it is pasted into."""
_OWNED = "dog", "cat", "teddy bear", "horse", "vase", "motorcycle"
"""Kinds of which people teach one, and of which COCO has many that look alike."""


class Thing(NamedTuple):
    """Something in a photo.

    Attributes:
      names: What a user might list it as.
      right: Every name that is true of it.
      is_tight: Whether the box fits it, and does not just hold it.
    """

    names: Sequence[str]
    right: set[str]
    box: Sequence[float]
    is_tight: bool = False


class Case(NamedTuple):
    """A photo. If it is COCO's, with `captions`, all the things of COCO's classes are known.

    If it `is_wild`, it is searched for animals.
    """

    image: Image.Image
    things: Sequence[Thing]
    captions: Sequence[str] = ()
    is_wild: bool = False


@dataclasses.dataclass
class Cases:
    """From `things-more/` and the training photos of `coco-mini/` in a folder."""

    folder: str
    net: WordNet

    def _thing(self, name: str) -> Thing:
        senses = [s for s in self.net.senses(name) if s.file in (ANIMAL, ARTIFACT, FOOD, PLANT)]
        line = [above for sense in senses for above in (sense, *self.net.ancestors(sense))]
        words = [name.split()[-1], *(word.lower() for sense in line for word in sense.words)]
        everyday = [word for word in words if word in nouns.built_in()]
        return Thing([name, *everyday[:1]], {name, *words}, WHOLE_PHOTO)

    @functools.cached_property
    def things(self) -> list[Case]:
        path = functools.partial(os.path.join, self.folder, "things-more")
        rows = csv.DictReader(files.read_bytes(path("names.csv")).decode().splitlines())
        return [
            Case(
                composites.opened(path("images", r["file_name"])), [self._thing(r["name"].lower())]
            )
            for r in rows
        ]

    @functools.cached_property
    def _samples(self) -> list[Sample]:
        path = functools.partial(os.path.join, self.folder, "coco-mini")
        samples = coco.read_captions(path("captions_train.json"))
        samples = list(DetectionFile(path("instances_train.json")).attach(samples))
        return random.Random(0).sample(samples, len(samples))

    def _scene(self, sample: Sample) -> Case:
        image = composites.opened(os.path.join(self.folder, "coco-mini/images", sample.file_name))
        things = [Thing([d.label], {d.label}, d.box, True) for d in sample.detections or ()]
        return Case(image, things, sample.captions)

    @functools.cached_property
    def scenes(self) -> list[Case]:
        return list(map(self._scene, self._samples[:_SCENES]))

    def _background(self, draws: random.Random) -> Case:
        return self._scene(draws.choice(self._samples))

    def made(self) -> Iterator[Case]:
        """Things in scenes, side by side, and as a poor camera sees them."""
        draws = random.Random(1)
        for number in range(_COMPOSITES):
            pair = draws.sample(self.things, 2)
            if number % 5 == 0:
                image, boxes = composites.side_by_side([case.image for case in pair])
                yield Case(
                    image, [c.things[0]._replace(box=b) for c, b in zip(pair, boxes, strict=True)]
                )
                continue
            scene, is_poor = self._background(draws), number % 5 > 2
            size = draws.uniform(0.25, 0.55)
            image, box = composites.pasted(pair[0].image, scene.image, size, draws, is_poor)
            image = composites.by_a_poor_camera(image, draws) if is_poor else image
            yield Case(image, [pair[0].things[0]._replace(box=box), *scene.things])

    @functools.cached_property
    def animals(self) -> list[str]:
        listed = (name for case in self.things for name in case.things[0].names)
        senses = {name: self.net.senses(name)[:1] for name in listed}
        return sorted(_OUTDOORS | {n for n, s in senses.items() if s and s[0].file == ANIMAL})

    def wild(self) -> Iterator[Case]:
        """Animals outdoors as a poor camera sees them, and a part of each photo that has none."""
        draws, left = random.Random(3), _WILD
        for sample in self._samples:
            found = list(sample.detections or ())
            if not (left and found and {each.label for each in found} <= _OUTDOORS):
                continue
            boxes = np.array([each.box for each in found])
            near, far = boxes[:, :2].min(0), boxes[:, 2:].max(0)
            free = (0, 0, near[0], 1), (0, 0, 1, near[1]), (far[0], 0, 1, 1), (0, far[1], 1, 1)
            rest = max(free, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))
            if (rest[2] - rest[0]) * (rest[3] - rest[1]) > 1 / 3:
                case, left = self._scene(sample), left - 1
                empty = ImageOps.fit(composites.cut_out(case.image, rest), (320, 240))
                yield Case(composites.by_a_poor_camera(case.image, draws), case.things, (), True)
                yield Case(composites.by_a_poor_camera(empty, draws), [], (), True)

    def subjects(self) -> Iterator[tuple[list[np.ndarray], Case]]:
        """Example photos of one object, and the COCO photo that it was cut from."""
        draws, left = random.Random(2), dict.fromkeys(_OWNED, _SUBJECTS // len(_OWNED))
        for sample in self._samples:
            for found in sample.detections or ():
                area = np.prod(np.subtract(found.box[2:], found.box[:2]))
                if left.get(found.label) and 0.15 < area < 0.6:
                    left[found.label] -= 1
                    case, examples = self._scene(sample), []
                    wider = np.add(found.box, _AROUND).clip(0, 1).tolist()
                    around = composites.cut_out(case.image, wider)
                    for size in draws.choice([(0.35, 0.5), (0.5, 0.7), (0.85, 0.95), (0.95,)]):
                        again = composites.seen_again(around, draws)
                        scene = composites.cut_out(self._background(draws).image, _FLOOR)
                        shown = composites.pasted(again, scene, size, draws, oval=True)[0]
                        examples.append(np.array(shown))
                    yield examples, case._replace(things=[Thing([], set(), found.box, True)])
                    break
