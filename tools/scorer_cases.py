"""The photos that tools/fit_scorers.py learns from, with what is true of each."""

import csv
import dataclasses
import functools
import os
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import composites
import numpy as np
from PIL import Image
from wordnet import ANIMAL, ARTIFACT, FOOD, PLANT, WordNet

from dnoc_tf.common import files
from dnoc_tf.formats import coco
from dnoc_tf.formats.detection_files import DetectionFile
from dnoc_tf.formats.detections import WHOLE_PHOTO
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import nouns

_SCENES, _COMPOSITES, _SUBJECTS = 160, 150, 72
_OWNED = "dog", "cat", "teddy bear", "horse", "bird", "vase", "cup", "clock", "motorcycle"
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
    """A photo. If it is COCO's, with `captions`, all the things of COCO's classes are known."""

    image: Image.Image
    things: Sequence[Thing]
    captions: Sequence[str] = ()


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

    def subjects(self) -> Iterator[tuple[list[np.ndarray], Case]]:
        """Example photos of one object, and the COCO photo that it was cut from."""
        draws, left = random.Random(2), dict.fromkeys(_OWNED, _SUBJECTS // len(_OWNED))
        for sample in self._samples:
            for found in sample.detections or ():
                area = np.prod(np.subtract(found.box[2:], found.box[:2]))
                if left.get(found.label) and 0.05 < area < 0.7:
                    left[found.label] -= 1
                    case, examples = self._scene(sample), []
                    for size in draws.choice([(0.25, 0.4), (0.35, 0.6), (0.8, 0.95), (0.9,)]):
                        again = composites.seen_again(
                            composites.cut_out(case.image, found.box), draws
                        )
                        scene = self._background(draws).image
                        examples.append(
                            np.array(composites.pasted(again, scene, size, draws, True)[0])
                        )
                    yield examples, case._replace(things=[Thing([], set(), found.box, True)])
                    break
