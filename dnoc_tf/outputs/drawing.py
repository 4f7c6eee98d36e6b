"""Draws a caption and its boxes on a photo."""

import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from dnoc_tf.formats import photos
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text.caption import Caption

COLOURS = ("#d81b60", "#1e88e5", "#e08e00", "#00897b", "#8e24aa", "#6d4c41")
"""For a caption's mentions, in order."""


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in ("DejaVuSans.ttf", "Arial.ttf"):  # Pillow's own font has no accents.
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


def picture(sample: Sample, side: int, enlarge: bool = False) -> Image.Image | None:
    """A sample's photo, at most `side` pixels long; None if it has none that can be read."""
    try:
        image = Image.fromarray(photos.read_photo(sample.path)) if sample.path else None
    except photos.UnreadablePhoto:
        return None
    if image is None or (max(image.size) <= side and not enlarge):
        return image
    scale = side / max(image.size)
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def annotate(
    sample: Sample, caption: Caption, side: int = 512, notes: Sequence[str] = ()
) -> Image.Image:
    """The photo with each mention's box, above the caption and any further lines."""
    photo = picture(sample, side, enlarge=True) or Image.new(
        "RGB", (side, side * 3 // 4), "#e8e8e8"
    )
    size = max(13, side // 34)
    font, line_height = _font(size), round(size * 1.35)
    lines = [
        line
        for text in (caption.text, *notes)
        for line in textwrap.wrap(text, int(side / size * 1.7))
    ]
    canvas = Image.new("RGB", (side, photo.height + line_height * (len(lines) + 1)), "white")
    left = (side - photo.width) // 2
    canvas.paste(photo, (left, 0))
    draw = ImageDraw.Draw(canvas)
    for number, mention in enumerate(caption.mentions):
        colour = COLOURS[number % len(COLOURS)]
        x0, y0, x1, y1 = (v * extent for v, extent in zip(mention.box, photo.size * 2, strict=True))
        draw.rectangle((left + x0, y0, left + x1, y1), outline=colour, width=max(2, side // 200))
        corner = (min(left + x0 + 2, side - draw.textlength(mention.label, font)), y0)
        draw.rectangle(draw.textbbox(corner, mention.label, font), fill=colour)
        draw.text(corner, mention.label, "white", font)
    for number, line in enumerate(lines):
        draw.text((size // 2, photo.height + (number + 0.5) * line_height), line, "black", font)
    return canvas


def sheet(panels: Sequence[Image.Image], columns: int) -> Image.Image:
    """Pictures in a grid."""
    width, height = (max(panel.size[side] for panel in panels) + 12 for side in (0, 1))
    rows = -(-len(panels) // columns)
    canvas = Image.new("RGB", (width * min(columns, len(panels)), height * rows), "white")
    for number, panel in enumerate(panels):
        canvas.paste(panel, (number % columns * width + 6, number // columns * height + 6))
    return canvas
