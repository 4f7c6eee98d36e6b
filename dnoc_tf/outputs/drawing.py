"""Draws a caption and its boxes on a photo."""

import base64
import io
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


def scaled(photo: photos.Photo, side: int, enlarge: bool = False) -> Image.Image:
    """The upright photo, at most `side` pixels long."""
    image = Image.fromarray(photos.read_photo(photo))
    if max(image.size) <= side and not enlarge:
        return image
    scale = side / max(image.size)
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def picture(sample: Sample, side: int, enlarge: bool = False) -> Image.Image | None:
    """A sample's photo, `scaled`; None if it has none that can be read."""
    try:
        return scaled(sample.path, side, enlarge) if sample.path else None
    except photos.UnreadablePhoto:
        return None


def blank(side: int) -> Image.Image:
    """What boxes are drawn on when there is no photo."""
    return Image.new("RGB", (side, side * 3 // 4), "#e8e8e8")


def jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(content := io.BytesIO(), "JPEG", quality=quality)
    return content.getvalue()


def data_url(image: Image.Image, quality: int) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(image, quality)).decode()}"


def _font_size(side: int) -> int:
    return max(13, side // 34)


def draw_boxes(photo: Image.Image, caption: Caption) -> None:
    """Draws each mention's box and label on the photo itself."""
    side = max(photo.size)
    draw, font = ImageDraw.Draw(photo), _font(_font_size(side))
    for number, mention in enumerate(caption.mentions):
        colour = COLOURS[number % len(COLOURS)]
        x0, y0, x1, y1 = (v * extent for v, extent in zip(mention.box, photo.size * 2, strict=True))
        draw.rectangle((x0, y0, x1, y1), outline=colour, width=max(2, side // 200))
        corner = (max(0, min(x0 + 2, photo.width - draw.textlength(mention.label, font))), y0)
        draw.rectangle(draw.textbbox(corner, mention.label, font), fill=colour)
        draw.text(corner, mention.label, "white", font)


def annotate(
    sample: Sample, caption: Caption, side: int = 512, notes: Sequence[str] = ()
) -> Image.Image:
    """The photo with each mention's box, above the caption and any further lines."""
    photo = picture(sample, side, enlarge=True) or blank(side)
    draw_boxes(photo, caption)
    size = _font_size(side)
    font, line_height = _font(size), round(size * 1.35)
    lines = [
        line
        for text in (caption.text, *notes)
        for line in textwrap.wrap(text, int(side / size * 1.7))
    ]
    canvas = Image.new("RGB", (side, photo.height + line_height * (len(lines) + 1)), "white")
    canvas.paste(photo, ((side - photo.width) // 2, 0))
    draw = ImageDraw.Draw(canvas)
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
