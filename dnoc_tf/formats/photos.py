"""Decodes photos. Training and captioning both come through here, so they see the same pixels."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 512 << 20
EXTENSIONS = tuple(".jpg .jpeg .jfif .png .webp .bmp .gif .tif .tiff .avif .heic".split())
"""HEIC is not decoded, but listed so that it is named and not passed over in silence."""
Photo = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

# Pillow's own warning starts below MAX_PIXELS, and a damaged EXIF block only means no rotation.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", message=".*EXIF.*", module="PIL.*")


class UnreadablePhoto(DnocError):
    """One photo cannot be used. Commands name it and go on with the rest."""


def find_photos(folder: str) -> Iterator[str]:
    """Every photo under a folder, in sorted order, leaving out hidden files and folders."""
    for name in files.list_dir(folder):
        path = os.path.join(folder, name)
        if name.startswith("."):
            continue
        if name.lower().endswith(EXTENSIONS):
            yield path
        elif files.is_dir(path):
            yield from find_photos(path)


def read_photo(photo: Photo) -> np.ndarray:
    """A path, a file's bytes, an image or pixels as upright uint8 RGB, [height, width, 3]."""
    if isinstance(photo, np.ndarray):
        shaped = photo.size and photo.ndim > 1 and photo.shape[2:] in ((), (3,), (4,))
        if photo.dtype != np.uint8 or not shaped:
            raise DnocError(
                f"Pixels must be uint8 [height, width, 3], not {photo.dtype} {photo.shape}."
            )
        photo = Image.fromarray(photo)
    if isinstance(photo, Image.Image):
        return _to_rgb(photo)
    with _opened(photo if isinstance(photo, bytes) else os.fspath(photo)) as image:
        return _to_rgb(image)


def photo_size(path: str) -> tuple[int, int]:
    """The upright width and height, without decoding the pixels."""
    with _opened(path) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


def _content(path: str) -> bytes:
    try:
        if files.size_and_time(path)[0] > MAX_FILE_BYTES:
            raise UnreadablePhoto(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
        if files.is_dir(path):
            raise UnreadablePhoto(f"{path} is a folder, not a photo.")
        return files.read_bytes(path)
    except OSError as error:
        raise UnreadablePhoto(f"{path} cannot be read: {error.strerror}.") from None


@contextlib.contextmanager
def _opened(photo: str | bytes) -> Iterator[Image.Image]:
    """Opens a photo by its content, whatever its extension, and names any fault in reading it."""
    name, content = ("The photo", photo) if isinstance(photo, bytes) else (photo, _content(photo))
    too_large = UnreadablePhoto(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadablePhoto(
            f"{name} is not a JPEG, PNG, WebP, AVIF, TIFF, BMP or GIF image."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadablePhoto(f"{name} is damaged: {error}.") from None


def _to_rgb(image: Image.Image) -> np.ndarray:
    """Applies EXIF rotation, scales 16-bit grey to 8, and lays transparency over white."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip these at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
