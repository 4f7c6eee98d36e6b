"""Shows a `Caption` in a notebook, as its photo with a box for each mention."""

import contextlib
import functools
import html
import os
import sys

from PIL import Image

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import photos
from dnoc_tf.outputs import drawing
from dnoc_tf.text.caption import Caption, with_display

_SIDE = 480
_NOTEBOOKS = ("IPython", "marimo")


def shown_with(caption: Caption, photo: photos.Photo | None) -> Caption:
    """The caption keeps its photo's path. Of pixels it keeps a thumbnail, only in a notebook."""
    source: str | bytes | None = None
    if isinstance(photo, str | os.PathLike):
        source = files.absolute(os.fspath(photo))
    elif photo is not None and any(name in sys.modules for name in _NOTEBOOKS):
        source = drawing.jpeg(drawing.scaled(photo, _SIDE), quality=85)
    return with_display(caption, functools.partial(_figure, source))


def _figure(source: str | bytes | None, caption: Caption) -> str:
    image: Image.Image = drawing.blank(_SIDE)
    with contextlib.suppress(DnocError):  # The file may have gone since.
        image = drawing.scaled(source, _SIDE, enlarge=True) if source else image
    drawing.draw_boxes(image, caption)
    text, picture = html.escape(caption.text), drawing.data_url(image, quality=85)
    sure = [] if caption.confidence is None else [f"confidence {caption.confidence:.2f}"]
    notes = "".join(
        f"<br><small>{html.escape(each)}</small>" for each in (*sure, *caption.warnings)
    )
    # These classes keep Jupyter from reading what stands between two $ as mathematics.
    return (
        f'<figure style="margin:0"><img alt="{text}" src="{picture}">'
        f'<figcaption class="tex2jax_ignore mathjax_ignore">{text}{notes}</figcaption></figure>'
    )
