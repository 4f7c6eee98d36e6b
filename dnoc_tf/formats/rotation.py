"""Which way up a photo is: by its own EXIF, or by the XMP sidecar in which a user has turned it."""

import contextlib
import os
import re

from PIL import ExifTags, Image

from dnoc_tf.common import files

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's `exif_transpose` also rewrites the other tags, and fails at any
that has the wrong type."""
_IN_XMP = re.compile(rb"""tiff:Orientation(?:\s*=\s*["']|[^>]*>)\s*([1-8])""")


def pending(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied: 1 is upright, and 5 to 8 are sideways."""
    with contextlib.suppress(Exception):  # A damaged EXIF block only means no rotation.
        found = int(image.getexif()[ExifTags.Base.Orientation])
        return found if found in _UPRIGHT else 1
    return 1


def stated(image: Image.Image) -> int:
    """The file's own orientation, even where its decoder has applied that. Ask before loading."""
    return int(image.info.get("original_orientation") or pending(image))


def turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def inverse(orientation: int) -> int:
    return {6: 8, 8: 6}.get(orientation, orientation)


def sidecars_of(photo: str) -> list[str]:
    """Those of `photo.jpg.xmp` and `photo.xmp` that exist, in the order that Immich tries them."""
    stems = photo, os.path.splitext(photo)[0]
    found = ([p for p in (f"{stem}.xmp", f"{stem}.XMP") if files.exists(p)] for stem in stems)
    return [paths[0] for paths in found if paths]


def in_sidecar(photo: str) -> int | None:
    """The orientation that takes the place of the photo's own, if a sidecar has one."""
    for path in sidecars_of(photo):
        with contextlib.suppress(OSError):
            if found := _IN_XMP.search(files.read_start(path, 1 << 24)):
                return int(found[1])
    return None
