"""Decodes photos. Training and captioning both come through here, so they see the same pixels."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import hdr, rotation

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 512 << 20
DECODED = tuple(
    """.jpg .jpeg .jpe .jfif .mpo .png .webp .bmp .gif .tif .tiff .avif .heic .heif .hif .jp2 .ppm
    .pgm .tga""".split()
)
_RAW = tuple(
    """.raw .dng .cr2 .cr3 .crw .nef .nrw .arw .srf .sr2 .orf .rw2 .raf .pef .srw .rwl .x3f .3fr
    .iiq""".split()
)
_VECTOR = (".svg", ".svgz")
EXTENSIONS = (*DECODED, *_RAW, *_VECTOR, ".jxl", ".exr", ".hdr")
"""All that are photos, so that those which cannot be read are named and not passed over."""
PICTURE_SUFFIX = ".caption.jpg"
"""Ends the name of each picture that `caption --pictures` draws."""
LIGHT, MIN_DARK_PERCENT = 200, 1
"""Transparency is laid over black if too few of the visible pixels have a channel below `LIGHT`."""
GREY_DEPTHS = (8, 10, 12, 14, 16)
"""The bits that cameras and scanners use of a deep greyscale file."""
Photo = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

pillow_heif.register_heif_opener()
# Pillow's own warning starts below MAX_PIXELS, and of a file's tags only the rotation matters.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.*")


class UnreadablePhoto(DnocError):
    """One photo cannot be used. Commands name it and go on with the rest."""


def find_photos(folder: str, skip: Iterable[str] = ()) -> Iterator[str]:
    """Every photo under a folder, in sorted order, but for hidden ones and drawn-on copies.

    Subfolders among `skip` are left out, however their paths are written. `folder` never is.
    """
    found = (path for path in files.walk(folder, skip) if path.lower().endswith(EXTENSIONS))
    return (path for path in found if not path.endswith(PICTURE_SUFFIX))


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
    if not isinstance(photo, str | bytes | os.PathLike):
        raise DnocError(
            f"A photo must be a path, bytes, a Pillow image or pixels, not {type(photo).__name__}."
        )
    source = photo if isinstance(photo, bytes) else os.fspath(photo)
    with opened(source) as image:
        own = rotation.stated(image)
        wanted = isinstance(source, str) and rotation.in_sidecar(source)
        pixels = _to_rgb(image)
    if not wanted or wanted == own:
        return pixels
    as_stored = rotation.turned(Image.fromarray(pixels), rotation.inverse(own))
    return np.asarray(rotation.turned(as_stored, wanted))


def mean_colours(path: str, side: int) -> bytes:
    """The RGB of `side` x `side` cells of a photo. A JPEG is decoded at an eighth of its size."""
    with opened(path) as image:
        if image.format == "JPEG":
            image.draft("RGB", (16 * side, 16 * side))
        return Image.fromarray(_to_rgb(image)).resize((side, side), Image.Resampling.BOX).tobytes()


def photo_size(path: str) -> tuple[int, int]:
    """The upright width and height, mostly without decoding the pixels."""
    return size_and_orientation(path)[0]


def size_and_orientation(path: str) -> tuple[tuple[int, int], int]:
    """The size and the EXIF orientation, as a program that reads no sidecar sees them."""
    with opened(path) as image:
        orientation = rotation.pending(image)
        if image.format == "TIFF":
            image.load()  # Which turns it upright.
        sideways = rotation.pending(image) > 4
        return (image.height, image.width) if sideways else image.size, orientation


def sidecar_turns(path: str) -> list[int]:
    """The orientations that lead from that view to `read_photo`'s. Mostly there are none."""
    if wanted := rotation.in_sidecar(path):
        with contextlib.suppress(UnreadablePhoto), opened(path) as image:
            own = rotation.stated(image)
            return [] if own == wanted else [rotation.inverse(own), wanted]
    return []


def _open_file(path: str) -> IO[bytes]:
    try:
        if files.size_and_time(path)[0] > MAX_FILE_BYTES:
            raise UnreadablePhoto(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
        if files.is_dir(path):
            raise UnreadablePhoto(f"{path} is a folder, not a photo.")
        # Pillow's many small reads would each be a request to a remote store.
        return io.BytesIO(files.read_bytes(path)) if files.is_remote(path) else open(path, "rb")
    except OSError as error:
        raise UnreadablePhoto(f"{path} cannot be read: {error.strerror}.") from None


def _is_raw(image: Image.Image, name: str) -> bool:
    """Most raw files are TIFFs whose first image, the one that Pillow reads, is a thumbnail."""
    if image.format != "TIFF":
        return False
    tags = image.getexif()
    reduced = tags.get(ExifTags.Base.NewSubfileType) == 1
    return reduced or ExifTags.Base.DNGVersion in tags or name.lower().endswith(_RAW)


@contextlib.contextmanager
def opened(photo: str | bytes) -> Iterator[Image.Image]:
    """Opens a photo by its content, whatever its extension, and names any fault in reading it."""
    name = "The photo" if isinstance(photo, bytes) else photo
    too_large = f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels."
    raw = f"{name} is a raw file, which cannot be read. Export it as a JPEG."
    try:
        with (
            io.BytesIO(photo) if isinstance(photo, bytes) else _open_file(photo) as file,
            Image.open(file) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise UnreadablePhoto(too_large)
            if _is_raw(image, name):
                raise UnreadablePhoto(raw)
            position, _ = file.tell(), file.seek(0)
            hdr.note_colours(image, file.read(1 << 16))
            file.seek(position)
            yield image
    except UnreadablePhoto:
        raise
    except Image.DecompressionBombError:
        raise UnreadablePhoto(too_large) from None
    except UnidentifiedImageError:
        if name.lower().endswith(_VECTOR):
            raise UnreadablePhoto(f"{name} is a vector drawing. Export it as a PNG.") from None
        unknown = f"{name} is not a JPEG, PNG, HEIC, WebP, AVIF, TIFF, BMP or GIF that can be read."
        raise UnreadablePhoto(raw if name.lower().endswith(_RAW) else unknown) from None
    except Exception as error:  # A decoder may raise anything at a file that lies to it.
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise UnreadablePhoto(f"{name} is damaged: {cause}.") from None


def _to_8_bits(grey: np.ndarray) -> np.ndarray:
    """Such a file does not say what white is. It is the first usual limit that holds its values."""
    values = np.nan_to_num(grey.astype(np.float32), posinf=0).clip(0)
    peak = float(values.max())
    if grey.dtype.kind == "f" and peak <= 2:
        return (values.clip(0, 1) * 255).round().astype(np.uint8)
    white = next((1 << bits for bits in GREY_DEPTHS if peak < 1 << bits), peak + 1)
    return (values * (256 / white)).clip(0, 255).astype(np.uint8)


def _backdrop(rgba: Image.Image) -> str:
    """White, unless what is drawn is so light that it would vanish there."""
    pixels = np.asarray(rgba)
    opacity, dark = pixels[..., 3], pixels[..., :3].min(2) < LIGHT
    visible, visibly_dark = (int(part.sum(dtype=np.int64)) for part in (opacity, opacity[dark]))
    return "black" if 100 * visibly_dark < MIN_DARK_PERCENT * visible else "white"


def _to_rgb(image: Image.Image) -> np.ndarray:
    """Applies EXIF rotation, brings deep grey and HDR to 8-bit sRGB, and fills in transparency."""
    image.load()
    original, image = image, rotation.turned(image, rotation.pending(image))
    if image.mode.startswith(("I", "F")):  # Pillow would only clip these at 255.
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image)
    return hdr.to_srgb(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), original)
