"""Brings PQ and HLG photos (ITU-R BT.2100) to sRGB. As they are stored, they look dim and grey."""

import re

import numpy as np
from PIL import Image

_PQ, _HLG, _BT2020, _P3 = 16, 18, 9, 12
"""Code points of ITU-T H.273."""
_WHITE_NITS = 203
"""The brightness of white paper in an HDR photo, by ITU-R BT.2408."""
_KNEE = 0.8
"""Light above this share of white is compressed, so that highlights are not cut off."""
_TO_SRGB = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_STATED = {
    "AVIF": re.compile(rb"(?s)colr(?:nclx\0(.)\0(.)|prof|rICC)"),
    "PNG": re.compile(rb"(?s)\0\0\0\x04cICP(.)(.)|IDAT"),
}
"""Where the first image's primaries and curve stand, in the formats for which Pillow hides them."""
_ROWS_AT_ONCE = 256


def note_colours(image: Image.Image, start: bytes) -> None:
    """Reads an AVIF's or a PNG's colours from the start of its file, as pillow-heif would."""
    if (
        (pattern := _STATED.get(image.format or ""))
        and (found := pattern.search(start))
        and found[1]
    ):
        names = "color_primaries", "transfer_characteristics"
        image.info["nclx_profile"] = dict(zip(names, map(ord, found.groups()), strict=True))


def to_srgb(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """The uint8 RGB `pixels` of an image. Those of an ordinary photo come back as they are."""
    profile = image.info.get("nclx_profile") or {}
    if (curve := profile.get("transfer_characteristics")) not in (_PQ, _HLG):
        return pixels
    matrix = np.array(_TO_SRGB.get(profile.get("color_primaries", 0), np.eye(3)), np.float32)
    levels = (_pq if curve == _PQ else _hlg)(np.arange(256) / 255).astype(np.float32)
    parts = []
    for start in range(0, len(pixels), _ROWS_AT_ONCE):
        light = levels[pixels[start : start + _ROWS_AT_ONCE]]
        if curve == _HLG:  # A display of 1,000 nits, whose gamma is 1.2.
            light *= 1000 * (light @ np.array([[0.2627], [0.678], [0.0593]], np.float32)) ** 0.2
        light = (light @ matrix.T / _WHITE_NITS).clip(0)
        above = (light - _KNEE).clip(0) / (1 - _KNEE)
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(above)
        coded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        parts.append((255 * coded).round().astype(np.uint8))
    return np.concatenate(parts)


def _pq(signal: np.ndarray) -> np.ndarray:
    """In nits."""
    power = signal ** (1 / 78.84375)
    ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg(signal: np.ndarray) -> np.ndarray:
    """The scene's light, from 0 to 1."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright)
