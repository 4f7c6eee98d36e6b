"""Photos made of other photos, so that what is where is known."""

import random
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from dnoc_tf.formats.photos import read_photo

Box = tuple[float, float, float, float]
_SIDE = 448


def opened(path: str) -> Image.Image:
    return Image.fromarray(read_photo(path))


def cut_out(image: Image.Image, box: Sequence[float]) -> Image.Image:
    left, top, right, bottom = np.multiply(box, image.size * 2).round().tolist()
    return image.crop((left, top, right, bottom))


def pasted(
    thing: Image.Image, scene: Image.Image, size: float, draws: random.Random, oval: bool = False
) -> tuple[Image.Image, Box]:
    """The thing somewhere in the scene, within `size` of its width and height."""
    scene = ImageOps.contain(scene, (_SIDE, _SIDE))
    thing = ImageOps.contain(thing, (round(scene.width * size), round(scene.height * size)))
    left, top = (
        draws.randint(0, room - own) for room, own in zip(scene.size, thing.size, strict=True)
    )
    mask = Image.new("L", thing.size, 0 if oval else 255)
    ImageDraw.Draw(mask).ellipse((0, 0, *thing.size), 255)
    scene.paste(thing, (left, top), mask.filter(ImageFilter.GaussianBlur(2)))
    corners = np.divide((left, top, left + thing.width, top + thing.height), scene.size * 2)
    return scene, tuple(corners.tolist())


def side_by_side(images: Sequence[Image.Image], rows: int = 1) -> tuple[Image.Image, list[Box]]:
    """The middle square of each, in a grid."""
    across, side, boxes = -(-len(images) // rows), _SIDE * 3 // 4, []
    sheet = Image.new("RGB", (across * side, rows * side), "white")
    for number, image in enumerate(images):
        row, column = divmod(number, across)
        sheet.paste(ImageOps.fit(image, (side, side)), (column * side, row * side))
        boxes.append((column / across, row / rows, (column + 1) / across, (row + 1) / rows))
    return sheet, boxes


def seen_again(thing: Image.Image, draws: random.Random) -> Image.Image:
    """Stands in for another photo of it: a part, turned, stretched and in other light."""
    corners = np.array([0, 0, 0, 1, 1, 1, 1, 0]) + [draws.gauss(0, 0.08) for _ in range(8)]
    quad = (corners.clip(0, 1) * (thing.size * 4)).tolist()
    size = round(thing.width * draws.uniform(0.8, 1.2)), thing.height
    thing = thing.transform(size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)
    thing = thing.rotate(draws.uniform(-15, 15), Image.Resampling.BICUBIC, fillcolor="grey")
    for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        thing = change(thing).enhance(draws.uniform(0.75, 1.25))
    return ImageOps.mirror(thing) if draws.random() < 0.5 else thing


def by_a_poor_camera(image: Image.Image, draws: random.Random) -> Image.Image:
    """Small, soft and mostly grey and dim."""
    image = ImageEnhance.Color(image).enhance(draws.choice([0, 0, 0.7]))
    image = ImageEnhance.Brightness(image).enhance(draws.uniform(0.4, 1))
    return ImageOps.contain(
        image.filter(ImageFilter.GaussianBlur(draws.uniform(0, 1.5))), (288, 288)
    )
