import contextlib
import io
import os
import pathlib
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from dnoc_tf.formats import photos

GREY = np.repeat([[40, 200]], 16, 0).repeat(16, 1).astype(np.uint8)  # Dark left, light right.


def saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def sideways(kind="JPEG", *other_tags):
    """A tag is its number, its type and four bytes of value."""
    tags = sorted([(0x0112, 3, b"\6\0\0\0"), *other_tags])
    entries = b"".join(struct.pack("<HHI", tag, kind, 1) + value for tag, kind, value in tags)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)
    return saved(Image.fromarray(np.rot90(GREY)), kind, exif=exif)


KINDS = {
    "greyscale": saved(Image.fromarray(GREY), "JPEG"),
    "EXIF rotation": sideways(),
    "EXIF with a wrongly typed tag": sideways("JPEG", (0x011A, 2, b"x\0\0\0")),
    "rotated TIFF": sideways("TIFF"),
    "float TIFF": saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "float TIFF to 255": saved(Image.fromarray(GREY.astype(np.float32)), "TIFF"),
    "12 bits in 16": saved(Image.fromarray(GREY.astype(np.uint16) * 16), "TIFF"),
    "8 bits in 32": saved(Image.fromarray(GREY.astype(np.int32)), "TIFF"),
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


def test_an_iphones_heic_is_read_upright():
    """The file is `GREY` enlarged four times, stored sideways with a rotation."""
    path = str(pathlib.Path(__file__).with_name("sideways.heic"))
    np.testing.assert_allclose(photos.read_photo(path)[2::4, 2::4, 1], GREY, atol=4)
    assert photos.photo_size(path) == (128, 64)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    content = saved(Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3)), "PNG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    np.testing.assert_array_equal(photos.read_photo(content)[..., 0], expected)


@given(st.sampled_from(list(KINDS)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_photo_is_read_or_named(kind, at, put):
    with contextlib.suppress(photos.UnreadablePhoto):
        content = KINDS[kind][:at] + put + KINDS[kind][at + len(put) :]
        assert photos.read_photo(content).shape[2] == 3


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
    for name in ("a b/é.JPEG", "b.png", "c.CR3", "._b.png", ".git/c.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a b/loop").symlink_to(tmp_path)
    assert list(photos.find_photos(str(tmp_path))) == [
        f"{tmp_path}/a b/é.JPEG",
        f"{tmp_path}/b.png",
        f"{tmp_path}/c.CR3",
    ]


def test_thumbnails_recycle_bins_and_drawn_pictures_are_no_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    litter = ("@eaDir/a.jpg/s.jpg", "#recycle/b.jpg", "$RECYCLE.BIN/c.jpg", "x/a.jpg.caption.jpg")
    for name in ("a.jpg", "logo.svg", "out/b.jpg", *litter):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(photos.find_photos(".")) == ["./a.jpg", "./logo.svg", "./out/b.jpg"]
    assert list(photos.find_photos(".", [f"{tmp_path}/out/", "."])) == ["./a.jpg", "./logo.svg"]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.svg", b"<svg/>", "vector drawing"),
        ("a.NEF", KINDS["TIFF"], "raw file"),
        ("a.CR3", b"\0\0\0\x18ftypcrx ", "raw file"),
        ("a.tif", saved(Image.fromarray(GREY), "TIFF", tiffinfo={254: 1}), "raw file"),
    ],
    ids=range(4),
)
def test_a_drawing_or_a_raw_file_is_named_and_no_thumbnail_is_read(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(photos.UnreadablePhoto, match=f"{cause}.*Export it"):
        photos.read_photo(tmp_path / name)


@pytest.mark.parametrize("ink, backdrop", [(255, 0), (230, 0), (90, 255)])
def test_an_icon_on_transparency_stands_out_from_its_backdrop(ink, backdrop):
    icon = np.array([[[ink] * 3 + [255], [ink] * 3 + [0]]], np.uint8)
    assert photos.read_photo(icon)[0, :, 0].tolist() == [ink, backdrop]


def test_libheif_has_the_fix_for_cve_2026_84383():
    assert tuple(map(int, pillow_heif.libheif_version().split("."))) >= (1, 23, 2)


@pytest.mark.parametrize("name", ["a.png.xmp", "a.xmp"])
@pytest.mark.parametrize(
    "xmp", ['<d tiff:Orientation="8"/>', "<tiff:Orientation xmlns:tiff='t'>8</tiff:Orientation>"]
)
@pytest.mark.parametrize("own", [1, 3, 6])
def test_a_sidecars_rotation_takes_the_place_of_the_photos_own(own, xmp, name, tmp_path):
    stored, exif = np.arange(24, dtype=np.uint8).reshape(2, 4, 3), Image.Exif()
    exif[0x0112] = own
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    (tmp_path / name).write_text(xmp)
    np.testing.assert_array_equal(photos.read_photo(tmp_path / "a.png"), np.rot90(stored))


@pytest.mark.parametrize("kind", ["HEIF", "PNG"])
@pytest.mark.parametrize("curve, signal", [(16, 0.38), (18, 0.38)], ids=["PQ", "HLG"])
def test_an_hdr_grey_card_is_the_grey_of_an_ordinary_photo(curve, signal, kind):
    """ITU-R BT.2408 puts an 18% card at 38% of either signal. It is 26 nits of a white of 203."""
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, curve, 0, 1]))
    colours = {"color_primaries": 9, "transfer_characteristics": curve, "save_nclx_profile": True}
    image = Image.new("RGB", (64, 64), (round(255 * signal),) * 3)
    image.paste((round(255 * (0.58 if curve == 16 else 0.75)),) * 3, (32, 0, 64, 64))  # White.
    image.save(file := io.BytesIO(), kind, pnginfo=chunks, quality=100, **colours)
    pixels = photos.read_photo(file.getvalue())
    assert pixels[0, 0].tolist() == pytest.approx([100] * 3, abs=4) and pixels[0, -1].min() > 243


def test_a_real_pq_photo_has_the_pixels_of_its_ordinary_twin(shared):
    names = "monster_toy_pq.heic", "monster_toy_sdr.jpg"
    hdr, sdr = (photos.read_photo(shared / "cases/photos" / name).astype(int) for name in names)
    assert abs(hdr - sdr).mean() < 5
