"""Blank images, charts and signs, drawn with generated sentences. No set of photos has these."""

import io
import itertools
import os
import random
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from dnoc_tf.common import files
from dnoc_tf.datasets import drawn_scenes
from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text import names, nouns, word_lists

_INKS = {**drawn_scenes.COLOURS, "purple": (130, 50, 170), "yellow": (245, 215, 30)}
_PAPERS = {"white": (255, 255, 255), "black": (0, 0, 0), "gray": (128, 128, 128)}
_NUMBERS = {value: word for word, value in word_lists.NUMERALS.items()}
_SIZES = ((384, 384), (448, 320), (320, 448))


class Graphic(NamedTuple):
    captions: tuple[str, ...]
    description: str


def _a(words: str) -> str:
    return f"{names.article_for(words)} {words}"


def _some_noun(rng: random.Random) -> str:
    return rng.choice([noun for noun in nouns.built_in() if len(noun) <= 12]).title()


def _title(image: Image.Image, rng: random.Random) -> str:
    title, font = _some_noun(rng), ImageFont.load_default(26)
    ImageDraw.Draw(image).text((image.width / 2, 10), title, "black", font, "ma")
    return title


def _axes(image: Image.Image) -> tuple[int, int, int, int]:
    left, top, right, bottom = 36, 56, image.width - 16, image.height - 30
    draw = ImageDraw.Draw(image)
    draw.line([left, top, left, bottom, right, bottom], "black", 2)
    for step in range(5):
        draw.text((10, bottom - step * (bottom - top) / 4 - 6), str(step * 10), "black")
    return left, top, right, bottom


def _blank(image: Image.Image, rng: random.Random) -> Graphic:
    name, colour = rng.choice([*_INKS.items(), *3 * list(_PAPERS.items())])
    image.paste(colour, (0, 0, *image.size))
    captions = f"A blank {name} image.", f"A blank {name} image with nothing on it."
    return Graphic(captions, f"A blank {name} image. It has no objects and no text.")


def _bars(image: Image.Image, rng: random.Random) -> Graphic:
    name, ink = rng.choice(list(_INKS.items()))
    count = rng.randint(3, 5)
    title = _title(image, rng)
    left, top, right, bottom = _axes(image)
    width = (right - left) / count
    for bar in range(count):
        start, height = left + (bar + 0.2) * width, rng.uniform(0.15, 1) * (bottom - top)
        ImageDraw.Draw(image).rectangle([start, bottom - height, start + 0.6 * width, bottom], ink)
    return Graphic(
        (f"A bar chart with {_NUMBERS[count]} {name} bars.", f'A bar chart titled "{title}".'),
        f"A bar chart with {_NUMBERS[count]} {name} bars of different heights on a white "
        f'background. The title at the top reads "{title}". Numbers run up the left axis.',
    )


def _line(image: Image.Image, rng: random.Random) -> Graphic:
    name, ink = rng.choice(list(_INKS.items()))
    rises = rng.random() < 0.5
    title = _title(image, rng)
    left, top, right, bottom = _axes(image)
    heights = sorted((rng.uniform(top, bottom) for _ in range(9)), reverse=rises)
    points = [(left + i * (right - left) / 8, y) for i, y in enumerate(heights)]
    ImageDraw.Draw(image).line(points, ink, 4)
    line = f"{_a(name)} line {'rising' if rises else 'falling'} from left to right"
    return Graphic(
        (f"A line graph with {line}.", f'A line graph titled "{title}".'),
        f'A line graph with {line} on a white background. The title at the top reads "{title}". '
        "Numbers run up the left axis.",
    )


def _pie(image: Image.Image, rng: random.Random) -> Graphic:
    inks, title = rng.sample(list(_INKS), rng.randint(2, 4)), _title(image, rng)
    ends = list(itertools.accumulate(rng.uniform(1, 3) for _ in inks))
    radius, x, y = min(image.size) / 2 - 44, image.width / 2, image.height / 2 + 18
    for name, start, end in zip(inks, [0, *ends], ends, strict=False):
        angles = 360 * start / ends[-1], 360 * end / ends[-1]
        box = [x - radius, y - radius, x + radius, y + radius]
        ImageDraw.Draw(image).pieslice(box, *angles, _INKS[name], "white", 2)
    colours = f"{', '.join(sorted(inks)[:-1])} and {max(inks)}"
    return Graphic(
        (f"A pie chart with {colours} slices.", f'A pie chart titled "{title}".'),
        f"A pie chart with {_NUMBERS[len(inks)]} slices on a white background. The slices are "
        f'{colours}. The title at the top reads "{title}".',
    )


def _sign(image: Image.Image, rng: random.Random) -> Graphic:
    (paper, ground), ink = rng.choice(list(_INKS.items())), rng.choice(["white", "black"])
    text, middle = _some_noun(rng).upper(), (image.width / 2, image.height / 2)
    image.paste(ground, (0, 0, *image.size))
    ImageDraw.Draw(image).text(middle, text, ink, ImageFont.load_default(40), "mm")
    ground_words = f"{_a(paper)} background"
    return Graphic(
        (f'The text "{text}" on {ground_words}.', f"{ink.title()} text on {ground_words}."),
        f'The text "{text}" is written in {ink} capital letters. It is in the middle of a plain '
        f"{paper} background.",
    )


_KINDS: tuple[Callable[[Image.Image, random.Random], Graphic], ...]
_KINDS = _blank, _bars, _blank, _line, _pie, _sign


def drawn_graphics(count: int) -> list[Sample]:
    """Draws each kind in turn, into the cache. The same `count` gives the same samples."""
    samples = []
    for number, draw in zip(range(count), itertools.cycle(_KINDS)):
        rng = random.Random(name := f"graphics/{number:04d}.png")
        graphic = draw(image := Image.new("RGB", rng.choice(_SIZES), "white"), rng)
        if not files.exists(path := os.path.join(files.cache_dir("drawn"), name)):
            image.save(content := io.BytesIO(), "PNG")
            files.write_bytes(path, content.getvalue())
        nothing, descriptions = Detections.of([]), (graphic.description,)
        samples.append(
            Sample(
                name, name, graphic.captions, path, image.size, nothing, descriptions=descriptions
            )
        )
    return samples
