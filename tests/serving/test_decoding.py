"""The graph's decoder, saved and loaded as in an export, against Pillow's pixels."""

import contextlib
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dnoc_tf.formats import photos
from dnoc_tf.serving.decoding import decode_image
from tests.formats.test_photos import png_header, saved

NOISE = np.random.default_rng(0).integers(0, 256, (21, 35, 4), np.uint8)
RGBA = Image.fromarray(NOISE)
RGB, GREY = RGBA.convert("RGB"), RGBA.convert("L")
PALETTE = RGB.quantize(40)
WHITE_ICON = Image.fromarray(NOISE | np.array([255, 255, 255, 0], np.uint8))
FRAMES = {"save_all": True, "append_images": [RGB.rotate(90)]}


def changed(content, at, put):
    return content[:at] + put + content[at + len(put) :]


def deep_png(colour_type, channels, *chunks):
    rows = NOISE[..., :channels].repeat(2, -1)
    header = b"IHDR" + struct.pack(">II5B", 35, 21, 16, colour_type, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, *chunks, data, b"IEND")
    )


def masked_bmp(alpha_mask):
    """With a version 4 header, as GIMP and macOS write it, and its rows from the top."""
    header = struct.pack("<IiiHHI20x", 108, 35, -21, 1, 32, 3)
    header += struct.pack("<4I52x", 0xFF0000, 0xFF00, 0xFF, alpha_mask)
    return b"BM" + struct.pack("<I4xI", 122 + NOISE.size, 122) + header + NOISE.tobytes()


KINDS = {
    "JPEG": saved(RGB, "JPEG"),
    "progressive JPEG": saved(RGB, "JPEG", progressive=True),
    "grey JPEG": saved(GREY, "JPEG"),
    "CMYK JPEG": saved(RGB.convert("CMYK"), "JPEG"),
    "JPEG turned by XMP": saved(RGB, "JPEG", xmp=b'<rdf:Description tiff:Orientation="6"/>'),
    "PNG": saved(RGB, "PNG"),
    "1-bit PNG": saved(GREY.convert("1"), "PNG"),
    "PNG with alpha": saved(RGBA, "PNG"),
    "grey PNG with alpha": saved(RGBA.convert("LA"), "PNG"),
    "white icon": saved(WHITE_ICON, "PNG"),
    "palette PNG": saved(RGB.quantize(4), "PNG"),
    "palette PNG with a clear colour": saved(PALETTE, "PNG", transparency=3),
    "2-bit PNG with a clear colour": saved(RGB.quantize(4), "PNG", transparency=1),
    "colour-keyed PNG": saved(RGB, "PNG", transparency=RGB.getpixel((0, 0))),
    "grey-keyed PNG": saved(GREY, "PNG", transparency=GREY.getpixel((0, 0))),
    "12-bit PNG": saved(Image.fromarray(NOISE[..., 0].astype(np.uint16) * 16), "PNG"),
    "16-bit grey PNG": deep_png(0, 1),
    "16-bit grey PNG with alpha": deep_png(4, 2),
    "keyed 16-bit grey PNG": deep_png(0, 1, b"tRNS" + bytes(2)),
    "16-bit colour PNG": deep_png(2, 3),
    "16-bit PNG with alpha": deep_png(6, 4),
    "animated PNG": saved(RGB, "PNG", **FRAMES),
    "WebP": saved(RGB, "WEBP"),
    "lossless WebP": saved(RGB, "WEBP", lossless=True),
    "WebP with alpha": saved(RGBA, "WEBP"),
    "lossless WebP with alpha": saved(RGBA, "WEBP", lossless=True),
    "GIF": saved(PALETTE, "GIF", interlace=False),
    "interlaced GIF with a comment": saved(PALETTE, "GIF", comment=b"x" * 600),
    "transparent GIF": saved(PALETTE, "GIF", transparency=3),
    "animated GIF": saved(RGB, "GIF", loop=0, **FRAMES),
    "BMP": saved(RGB, "BMP"),
    "grey BMP": saved(GREY, "BMP"),
    "palette BMP": saved(PALETTE, "BMP"),
    "32-bit BMP": saved(RGBA, "BMP"),
    "32-bit BMP with masks": masked_bmp(0),
    "32-bit BMP with alpha": masked_bmp(0xFF000000),
}
ANIMATED_WEBP = saved(RGB, "WEBP", **FRAMES)
SIDES = struct.pack("<HH", 16_000, 16_000)
JPEG_SIZE_AT = KINDS["JPEG"].index(b"\xff\xc0") + 5
REFUSED = {
    "animated WebP": (ANIMATED_WEBP, "animated"),
    "empty": (b"", "not a JPEG"),
    "TIFF": (saved(RGB, "TIFF"), "not a JPEG"),
    "1-bit BMP": (saved(GREY.convert("1"), "BMP"), "8, 24 or 32 bits"),
    "keyed 16-bit PNG": (deep_png(2, 3, b"tRNS" + bytes(6)), "colour key"),
    "GIF with a small frame": (changed(KINDS["GIF"], 6, b"\x40"), "does not fill"),
    "large PNG": (png_header(13_000, 13_000), "160 megapixels"),
    "large JPEG": (changed(KINDS["JPEG"], JPEG_SIZE_AT, b"\x40\0\x40\0"), "160 megapixels"),
    "large GIF": (changed(KINDS["GIF"], 6, SIDES), "160 megapixels"),
    "large WebP": (changed(KINDS["WebP"], 26, SIDES), "160 megapixels"),
    "large lossless WebP": (changed(KINDS["lossless WebP"], 21, b"\xff" * 3 + b"\x0f"), "160 mega"),
    "large BMP": (changed(KINDS["BMP"], 18, struct.pack("<ii", 16_000, -16_000)), "160 mega"),
}


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    module, folder = tf.Module(), str(tmp_path_factory.mktemp("decoder"))
    module.decode = tf.function(decode_image, [tf.TensorSpec([], tf.string)], autograph=False)
    tf.saved_model.save(module, folder)
    loaded = tf.saved_model.load(folder)
    return lambda content: loaded.decode(content).numpy()


@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_sees_the_pixels_that_the_captioner_sees(kind, decode):
    expected = photos.read_photo(KINDS[kind])
    np.testing.assert_allclose(decode(KINDS[kind]), expected, atol=int(kind == "CMYK JPEG"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_every_exif_orientation_is_applied(kind, decode):
    for orientation in range(10):
        (exif := Image.Exif())[0x0112] = orientation
        exif.endian = "<>"[orientation % 2]
        content = saved(RGB, kind, exif=exif)
        np.testing.assert_array_equal(decode(content), photos.read_photo(content))


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_decoded_safely_is_refused_with_the_cause(kind, decode):
    content, cause = REFUSED[kind]
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        decode(content)


def test_a_long_file_is_refused(monkeypatch):
    monkeypatch.setattr(photos, "MAX_FILE_BYTES", 100)
    with pytest.raises(tf.errors.InvalidArgumentError, match="over the limit of 0 MB"):
        decode_image(tf.constant(KINDS["PNG"]))


@given(st.sampled_from([*KINDS.values(), ANIMATED_WEBP]), st.integers(0, 70), st.binary(max_size=2))
def test_a_damaged_file_gives_pixels_or_an_error(decode, content, at, put):
    with contextlib.suppress(tf.errors.InvalidArgumentError):
        assert decode(changed(content, at, put) if put else content[:at]).shape[2] == 3
