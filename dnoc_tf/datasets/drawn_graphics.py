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
from dnoc_tf.text import names, nouns

_INKS = {**drawn_scenes.COLOURS, "purple": (130, 50, 170), "yellow": (245, 215, 30)}
_PAPERS = {"white": (255, 255, 255), "black": (0, 0, 0), "gray": (128, 128, 128)}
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


def _blank(image: Image.Image, rng: random.Random) -> Graphic:
    name, colour = rng.choice([*_INKS.items(), *3 * list(_PAPERS.items())])
    image.paste(colour, (0, 0, *image.size))
    captions = f"A blank {name} image.", f"A blank {name} image with nothing on it."
    return Graphic(captions, f"A blank {name} image. It has no objects and no text.")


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
            f'A pie chart with the text "{title}" and colored slices.',
            f'A pie chart with the text "{title}" on a white background.',
        ),
        f'A pie chart has the text "{title}". Its slices are {colours}. The background is white.',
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
            f'A banner with the text "{text}" on {_a(paper)} background.',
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
            f'A screenshot of a chat with the text "{title}" and several messages.',
            f'A screenshot of a chat with the text "{title}" and {name} message bubbles.',
        ),
        f'A screenshot shows a chat with the text "{title}". Its message bubbles are gray and '
        f"{name}. The background is white.",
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
            f'A flowchart with the text "{steps[0]}" and boxes joined by arrows.',
            f'A flowchart of pale blue boxes with the text "{steps[0]}".',
        ),
        f'A flowchart has the text "{steps[0]}". Black arrows join its pale blue boxes from top '
        "to bottom. The background is white.",
    )


def _page(image: Image.Image, rng: random.Random) -> Graphic:
    title = _title(image, rng)
    for top in range(64, image.height - 30, 20):
        _write(image, (30, top), _sentence(rng, rng.randint(4, 6)), "black", 13)
    return Graphic(
        (f'A printed page with the text "{title}".', f'A white page with the text "{title}".'),
        f'A printed page has the text "{title}". Many short lines of black print run down it. '
        "The paper is white.",
    )


_KINDS: tuple[Callable[[Image.Image, random.Random], Graphic], ...]
_KINDS = _banner, _pie, _chat, _flow, _page, _banner, _pie, _blank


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
