import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from dnoc_tf.formats import photos

GREY = np.repeat([[40, 200]], 16, 0).repeat(16, 1).astype(np.uint8)  # Dark left, light right.


def saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(GREY)), "JPEG", exif=exif)


KINDS = {
    "greyscale": saved(Image.fromarray(GREY), "JPEG"),
    "EXIF rotation": sideways(),
    "CMYK": saved(Image.fromarray(GREY).convert("CMYK"), "JPEG"),
    "alpha": saved(Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])), "PNG"),
    "16-bit": saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "palette": saved(Image.fromarray(GREY).convert("P"), "GIF"),
    "WebP": saved(Image.fromarray(GREY), "WEBP", lossless=True),
    "TIFF": saved(Image.fromarray(GREY), "TIFF"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_photo_gives_the_same_upright_rgb_whatever_its_name(kind, tmp_path):
    (path := tmp_path / "été 1.JPG").write_bytes(KINDS[kind])
    np.testing.assert_allclose(photos.read_photo(str(path)), np.dstack([GREY] * 3), atol=2)
    assert photos.photo_size(str(path)) == (32, 16)


@pytest.mark.parametrize("size", [(1, 1), (2000, 100), (8660, 5774)])
def test_extreme_sizes_are_read(size):
    assert photos.read_photo(saved(Image.new("L", size), "JPEG")).shape == (size[1], size[0], 3)


def png_header(width, height):
    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is not a JPEG"),
        (KINDS["CMYK"][:-20], "is damaged"),
        (png_header(13_000, 13_000), "160 megapixels"),
        (png_header(90_000, 90_000), "160 megapixels"),
    ],
    ids=["empty", "cut", "large", "huge"],
)
def test_an_unreadable_photo_is_named_with_the_cause(content, cause, tmp_path):
    (path := tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(photos.UnreadablePhoto, match=f"bad.jpg.*{cause}"):
        photos.read_photo(str(path))


def test_an_oversized_file_is_refused_unread(tmp_path):
    (path := tmp_path / "big.jpg").touch()
    os.truncate(path, photos.MAX_FILE_BYTES + 1)
    with pytest.raises(photos.UnreadablePhoto, match="512 MB"):
        photos.read_photo(str(path))


def test_photos_are_found_in_nested_folders_but_not_hidden_ones(tmp_path):
    for name in ("a b/é.JPEG", "b.png", "._b.png", ".git/c.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(photos.find_photos(str(tmp_path))) == [
        f"{tmp_path}/a b/é.JPEG",
        f"{tmp_path}/b.png",
    ]
