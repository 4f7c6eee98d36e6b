"""`caption --pictures`: each photo with its boxes and its caption."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from dnoc_tf.common import files
from dnoc_tf.formats import photos
from dnoc_tf.formats.sample import Captioned, Sample
from dnoc_tf.outputs import drawing
from dnoc_tf.outputs.ownership import refuse_foreign

_WIDTH, _WHITE = 800, 230


def _paths(folder: str, samples: Iterable[Sample]) -> Iterator[str]:
    taken: set[str] = set()
    for sample in samples:
        name = "/".join(part for part in sample.file_name.split("/") if part not in ("", ".", ".."))
        name = f"{name}.{len(taken)}" if name in taken else name
        taken.add(name)
        yield os.path.join(folder, name + photos.PICTURE_SUFFIX)


def _is_picture(path: str) -> bool:
    """Ours are JPEGs of one width, with no metadata and a white margin below the caption."""
    with contextlib.suppress(photos.UnreadablePhoto), photos.opened(path) as image:
        if image.format == "JPEG" and image.width == _WIDTH and not image.getexif():
            margin = image.convert("L").crop((0, image.height - 2, _WIDTH, image.height))
            return min(margin.tobytes()) > _WHITE
    return False


def check_pictures(folder: str, samples: Iterable[Sample]) -> None:
    for path in _paths(folder, samples):
        refuse_foreign(path, "a picture", _is_picture)


def write_pictures(folder: str, captioned: Captioned) -> None:
    """Writes each photo with its boxes and caption, as `<file name>.caption.jpg`."""
    for path, pair in zip(_paths(folder, (s for s, _ in captioned)), captioned, strict=True):
        refuse_foreign(path, "a picture", _is_picture)
        content = drawing.jpeg(drawing.annotate(*pair, _WIDTH), quality=90)
        files.write_bytes(path, content, like=pair[0].path)
