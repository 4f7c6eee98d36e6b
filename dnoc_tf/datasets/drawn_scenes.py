"""Synthetic scenes of coloured shapes with generated captions, for the demo and for tests."""

import dataclasses
import io
import math
import os
import random

import gin
from PIL import Image, ImageDraw

from dnoc_tf.common import files
from dnoc_tf.datasets.dataset import Dataset, Splits
from dnoc_tf.formats.detections import Detection, Detections
from dnoc_tf.formats.sample import Sample

CELLS, CELL_SIZE = 3, 64
"""A scene is a row of cells, each with at most one shape."""
COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 160, 60),
    "blue": (40, 80, 220),
    "orange": (245, 150, 20),
}
_PLACES = ("on the left", "in the middle", "on the right")


def _ring(count: int, radii: tuple[float, ...] = (1.0,)) -> list[tuple[float, float]]:
    angles = [(2 * math.pi * i / count, radii[i % len(radii)]) for i in range(count)]
    return [(radius * math.sin(angle), -radius * math.cos(angle)) for angle, radius in angles]


OUTLINES: dict[str, list[tuple[float, float]]] = {
    "circle": _ring(32),
    "square": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "triangle": [(0, -1), (1, 1), (-1, 1)],
    "diamond": _ring(4),
    "hourglass": [(-1, -1), (1, -1), (0.15, 0), (1, 1), (-1, 1), (-0.15, 0)],
    "star": _ring(10, (1.0, 0.42)),
    "arrow": [(-1, -0.3), (0, -0.3), (0, -1), (1, 0), (0, 1), (0, 0.3), (-1, 0.3)],
}


def draw_shape(
    image: Image.Image, kind: str, box: tuple[int, int, int, int], fill: int | tuple[int, ...]
) -> None:
    """Stretches a shape's outline to fill a box of pixels."""
    xs, ys = zip(*OUTLINES[kind], strict=True)
    points = [
        (
            box[0] + (x - min(xs)) / (max(xs) - min(xs)) * (box[2] - box[0] - 1),
            box[1] + (y - min(ys)) / (max(ys) - min(ys)) * (box[3] - box[1] - 1),
        )
        for x, y in OUTLINES[kind]
    ]
    ImageDraw.Draw(image).polygon(points, fill)


def _phrase(colour: str, kind: str) -> str:
    return f"{'an' if colour[0] in 'aeiou' else 'a'} {colour} {kind}"


def draw_scene(rng: random.Random) -> tuple[Image.Image, list[Detection], tuple[str, ...]]:
    """One or two shapes, with their boxes and two captions."""
    image = Image.new("RGB", (CELLS * CELL_SIZE, CELL_SIZE), "white")
    cells = sorted(rng.sample(range(CELLS), rng.choice((1, 2))))
    shapes = [(rng.choice(list(COLOURS)), rng.choice(list(OUTLINES))) for _ in cells]
    if rng.random() < 0.2:
        shapes[-1] = shapes[0]
    found = []
    for cell, (colour, kind) in zip(cells, shapes, strict=True):
        size = rng.randint(36, 56)
        left, top = (
            rng.randint(2, CELL_SIZE - size - 2) + start for start in (cell * CELL_SIZE, 0)
        )
        draw_shape(image, kind, (left, top, left + size, top + size), COLOURS[colour])
        width, height = image.size
        found.append(
            Detection(
                kind, (left / width, top / height, (left + size) / width, (top + size) / height)
            )
        )
    first, last = _phrase(*shapes[0]), _phrase(*shapes[-1])
    if len(shapes) == 1:
        captions = f"{first} {_PLACES[cells[0]]}", f"{first} {_PLACES[cells[0]]} of the picture"
    elif shapes[0] == shapes[1]:
        both = f"two {shapes[0][0]} {shapes[0][1]}{'es' if shapes[0][1].endswith('s') else 's'}"
        captions = f"{both} in a row", f"{both} side by side"
    else:
        captions = f"{first} next to {last}", f"{first} to the left of {last}"
    return image, found, tuple(f"{caption.capitalize()}." for caption in captions)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class DrawnScenes(Dataset):
    """Scenes drawn on the spot, into --data_dir or else into the cache."""

    notice = "The data is synthetic: drawn shapes with generated captions."

    train_images: int = 1200
    val_images: int = 200
    seed: int = 0

    def read(self, data_dir: str | None) -> Splits:
        folder = data_dir or files.cache_dir("scenes")
        sizes = {"train": self.train_images, "val": self.val_images}
        return {
            split: [self._sample(folder, f"{split}/{self.seed}-{i:05d}.png") for i in range(count)]
            for split, count in sizes.items()
        }

    def _sample(self, folder: str, name: str) -> Sample:
        image, found, captions = draw_scene(random.Random(name))
        path = os.path.join(folder, name)
        if not files.exists(path):
            image.save(content := io.BytesIO(), "PNG")
            files.write_bytes(path, content.getvalue())
        return Sample(name, name, captions, path, image.size, Detections.of(found))
