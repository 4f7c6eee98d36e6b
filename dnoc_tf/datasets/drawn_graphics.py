"""Graphics with titles, drawn with generated sentences. The sets of images have few of these."""

import io
import itertools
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
_SIZES = ((448, 448), (512, 384), (400, 512))
_HEADINGS = "{}", "{} sales", "{} prices by year", "New {}", "{} Report", "About the {}", "{} club"


class Graphic(NamedTuple):
    captions: tuple[str, ...]
    description: str


def _a(words: str) -> str:
    return f"{names.article_for(words)} {words}"


def _some_noun(rng: random.Random) -> str:
    return rng.choice([noun for noun in nouns.built_in() if len(noun) <= 12]).title()


def _heading(rng: random.Random) -> str:
    return rng.choice(_HEADINGS).format(_some_noun(rng))


def _sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.sample(sorted(nouns.setting_words()), words)).capitalize()


def _write(image: Image.Image, place: tuple[float, float], text: str, ink: str, size: int) -> None:
    ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(size))


def _title(image: Image.Image, rng: random.Random) -> str:
    title, font = _heading(rng), ImageFont.load_default(rng.randint(18, 24))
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
        (f'A bar chart titled "{title}" with {name} bars.', f"A bar chart with {name} bars."),
        f'A bar chart is titled "{title}". It has {_NUMBERS[count]} {name} bars of different '
        "heights on a white background. Numbers run up the left axis.",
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
        (f'A line chart titled "{title}" with {_a(name)} line.', f"A line chart with {line}."),
        f'A line chart is titled "{title}". It has {line} on a white background. '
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
        (
            f'A pie chart titled "{title}" with {_NUMBERS[len(inks)]} slices.',
            f"A pie chart with {colours} slices.",
        ),
        f'A pie chart is titled "{title}". It has {_NUMBERS[len(inks)]} slices on a white '
        f"background. The slices are {colours}.",
    )


def _banner(image: Image.Image, rng: random.Random) -> Graphic:
    (paper, ground), ink = rng.choice(list(_INKS.items())), rng.choice(["white", "black"])
    capitals, text, (width, height) = rng.choice([True, False]), _heading(rng), image.size
    text = text.upper() if capitals else text
    image.paste(ground, (0, 0, width, height))
    font = ImageFont.load_default(min(56, 3 * width // (2 * len(text))))
    ImageDraw.Draw(image).text((width / 2, height * 0.45), text, ink, font, "mm")
    _write(image, (width / 4, height * 0.6), _sentence(rng, 3), ink, 16)
    return Graphic(
        (
            f'{_a(paper)} banner that says "{text}" in {ink} letters.',
            f"A banner with {ink} text on {_a(paper)} background.",
        ),
        f'A banner says "{text}" in large {ink} letters. A smaller line of text stands below it '
        f"on a plain {paper} background.",
    )


def _chat(image: Image.Image, rng: random.Random) -> Graphic:
    (name, ink), title, draw = (
        rng.choice(list(_INKS.items())),
        _title(image, rng),
        ImageDraw.Draw(image),
    )
    for top in range(60, image.height - 44, 48):
        left, fill = rng.choice([(10, (225, 225, 228)), (image.width - 230, ink)])
        draw.rounded_rectangle([left, top, left + 220, top + 36], 12, fill)
        _write(image, (left + 10, top + 10), _sentence(rng, 3), "black", 13)
    return Graphic(
        (
            f'A screenshot of a chat headed "{title}" with several messages.',
            f"A screenshot of a chat with gray and {name} message bubbles.",
        ),
        f'A screenshot shows a chat headed "{title}". Gray message bubbles are on the left and '
        f"{name} ones are on the right, on a white background.",
    )


def _flow(image: Image.Image, rng: random.Random) -> Graphic:
    steps, draw = [_some_noun(rng) for _ in range(rng.randint(3, 4))], ImageDraw.Draw(image)
    middle, gap = image.width / 2, (image.height - 20) / len(steps)
    for number, step in enumerate(steps):
        top = 24 + number * gap
        draw.rectangle([middle - 90, top, middle + 90, top + 46], (220, 232, 250), "black", 2)
        draw.text((middle, top + 23), step, "black", ImageFont.load_default(20), "mm")
        if number:
            draw.line([middle, top - gap + 46, middle, top], "black", 2)
            draw.polygon([middle - 7, top - 12, middle + 7, top - 12, middle, top], "black")
    return Graphic(
        (
            f'A flowchart with a box labeled "{steps[0]}" and arrows.',
            f"A flowchart with {_NUMBERS[len(steps)]} boxes joined by arrows.",
        ),
        f'A flowchart has a box labeled "{steps[0]}". Black arrows join its '
        f"{_NUMBERS[len(steps)]} pale blue boxes from top to bottom on a white background.",
    )


def _page(image: Image.Image, rng: random.Random) -> Graphic:
    title = _title(image, rng)
    for top in range(64, image.height - 30, 20):
        _write(image, (30, top), _sentence(rng, rng.randint(4, 6)), "black", 13)
    return Graphic(
        (f'A page of printed text headed "{title}".', "A white page with lines of black text."),
        f'A page of printed text is headed "{title}". Many short lines of black text run down '
        "the white page below the heading.",
    )


_KINDS: tuple[Callable[[Image.Image, random.Random], Graphic], ...]
_KINDS = _bars, _banner, _line, _pie, _chat, _flow, _page, _banner, _pie, _blank


def drawn_graphics(count: int, seed: str = "graphics") -> list[Sample]:
    """Draws each kind in turn, into the cache. The same arguments give the same samples."""
    samples = []
    for number, draw in zip(range(count), itertools.cycle(_KINDS)):
        rng = random.Random(name := f"{seed}/{number:04d}.png")
        graphic = draw(image := Image.new("RGB", rng.choice(_SIZES), "white"), rng)
        image.save(content := io.BytesIO(), "PNG")
        path = files.cache_dir("drawn", name)
        if not (files.exists(path) and files.read_bytes(path) == content.getvalue()):
            files.write_bytes(path, content.getvalue())
        nothing, descriptions = Detections.of([]), (graphic.description,)
        samples.append(
            Sample(
                name, name, graphic.captions, path, image.size, nothing, descriptions=descriptions
            )
        )
    return samples
