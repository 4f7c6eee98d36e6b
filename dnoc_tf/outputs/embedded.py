"""What a photo holds in XMP, EXIF and IPTC, as the packet that its sidecar begins from.

With a sidecar, digiKam ignores the photo's XMP, and drops each EXIF and IPTC field below that the
sidecar lacks (`MetaEngine::Private::loadSidecarData`). Other fields stay visible without a copy.
"""

import contextlib
import re
from typing import Any, NamedTuple

from PIL import ExifTags, Image, IptcImagePlugin

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import photos, text_files
from dnoc_tf.outputs import xmp
from dnoc_tf.outputs.xmp import DC, IPTC, Field, Xmp

_TAG = ExifTags.Base
_PHOTOSHOP = "photoshop", "http://ns.adobe.com/photoshop/1.0/"
_CREATOR, _RIGHTS = Field(*DC, "creator", "Seq"), Field(*DC, "rights", "Alt")
_USER_COMMENT = Field("exif", "http://ns.adobe.com/exif/1.0/", "UserComment", "Alt")
_KEYWORDS = 25
_OF_IPTC = {
    5: Field(*DC, "title", "Alt"),
    20: Field(*_PHOTOSHOP, "SupplementalCategories", "Bag"),
    80: _CREATOR,
    92: Field(*IPTC, "Location", ""),
    100: Field(*IPTC, "CountryCode", ""),
    116: _RIGHTS,
    120: xmp.DESCRIPTION,
} | {
    number: Field(*_PHOTOSHOP, name, "")
    for number, name in {
        10: "Urgency",
        15: "Category",
        40: "Instructions",
        85: "AuthorsPosition",
        90: "City",
        95: "State",
        101: "Country",
        103: "TransmissionReference",
        105: "Headline",
        110: "Credit",
        115: "Source",
        122: "CaptionWriter",
    }.items()
}
"""By their number in IPTC-IIM's record 2."""
_OF_EXIF = {
    _TAG.ImageDescription: xmp.IMAGE_DESCRIPTION,
    _TAG.Artist: _CREATOR,
    _TAG.Copyright: _RIGHTS,
}
_OF_THE_FILE = re.compile(r"ns\.google\.com/photos/1\.0/(container|depthmap|image)/|/xmp/note/")
"""Namespaces that point at bytes in the photo's own file."""
_DATES = re.compile(r"}(DateTimeOriginal|CreateDate|CreationDate|GPSTimeStamp)$")
"""Immich drops a photo's own dates and its time zone if the sidecar has one of these."""
_STOCK = re.compile(
    r"[A-Z\d .,/-]*DIGITAL (STILL )?CAMERA[A-Z\d .-]*|SONY DSC|SAMSUNG( CSC| CAMERA PICTURES)?"
    r"|(?i:digital ?(still ?)?camera|default|exif_jpeg_\w+|dcim[\\/]\S+|<.*samsung.*>)"
)


def is_stock(text: str) -> bool:
    """Whether a description is what a camera writes into every photo, such as "SONY DSC"."""
    return bool(_STOCK.fullmatch(text.strip()))


class Embedded(NamedTuple):
    packet: Xmp
    iptc_keywords: list[str]


def read_embedded(path: str) -> Embedded:
    """XMP wins over IPTC, and that over EXIF. A part that is damaged is passed over."""
    packet, keywords = Xmp(), []
    with contextlib.suppress(DnocError), photos.opened(path) as image:
        exif, details = _exif(image)
        with contextlib.suppress(DnocError):
            has_date = _TAG.DateTimeOriginal in details
            packet.take_from(Xmp(_packet(image)), lambda tag: _is_copied(tag, has_date))
        iptc = _iptc(image)
        for number, field in _OF_IPTC.items():
            packet.set_default(field, _texts(iptc.get((2, number))))
        packet.extend(xmp.SUBJECT, keywords := _texts(iptc.get((2, _KEYWORDS))))
        for tag, field in _OF_EXIF.items():
            packet.set_default(field, _texts(exif.get(tag)))
        packet.set_default(_USER_COMMENT, _texts(_comment(details.get(_TAG.UserComment), exif)))
    return Embedded(packet, keywords)


def _is_copied(tag: str, has_date: bool) -> bool:
    """A sidecar's orientation would outrank the photo's true one, which is in its EXIF."""
    is_kept_in_exif = tag.endswith("tiff/1.0/}Orientation") or has_date and _DATES.search(tag)
    return not (is_kept_in_exif or _OF_THE_FILE.search(tag))


def _packet(image: Image.Image) -> bytes:
    found = image.info.get("xmp") or b""
    return bytes(found.encode() if isinstance(found, str) else found).rstrip(b"\0")


def _exif(image: Image.Image) -> tuple[Any, dict[int, Any]]:
    with contextlib.suppress(Exception):  # Pillow may raise anything at a damaged block.
        return (exif := image.getexif()), exif.get_ifd(ExifTags.IFD.Exif)
    return {}, {}


def _iptc(image: Any) -> dict[tuple[int, int], Any]:
    with contextlib.suppress(Exception):
        return IptcImagePlugin.getiptcinfo(image) or {}
    return {}


def _comment(raw: Any, exif: Any) -> Any:
    """EXIF's user comment starts with eight bytes that name its encoding."""
    if not isinstance(raw, bytes):
        return raw
    order = "utf-16-be" if exif.endian == ">" else "utf-16-le"
    return raw[8:].decode(order, "replace").encode() if raw.startswith(b"UNICODE") else raw[8:]


def _texts(raw: Any) -> list[str]:
    """Pillow gives EXIF's text as Latin-1, though programs write UTF-8 there."""
    values = (v for v in (raw if isinstance(raw, list) else [raw]) if isinstance(v, str | bytes))
    encoded = (v.encode("latin-1", "replace") if isinstance(v, str) else v for v in values)
    texts = (text_files.decoded(each.strip(b"\0")).strip() for each in encoded)
    return [text for text in texts if text and not is_stock(text)]
