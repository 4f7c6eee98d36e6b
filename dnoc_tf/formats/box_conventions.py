"""The ways in which files write a box, and the signs that a file uses another than it should."""

import dataclasses

import numpy as np

from dnoc_tf.common.errors import DnocError

_SLACK = 0.05
"""Detectors overshoot an image's edge by a little."""
_LAYOUTS = {
    "corners": "corners (left, top, right, bottom)",
    "size": "a corner and a size (left, top, width, height)",
    "centre": "a centre and a size (x, y, width, height)",
}


def _corners(values: np.ndarray, layout: str) -> np.ndarray:
    first, second = values[:, :2], values[:, 2:]
    if layout == "corners":
        return values
    start = first - second / 2 if layout == "centre" else first
    return np.concatenate([start, start + second], 1)


def _misfits(corners: np.ndarray) -> np.ndarray:
    outside = (abs(corners - 0.5) > 0.5 + _SLACK).any(1)
    return outside | (corners[:, 2:] < corners[:, :2]).any(1)


def shows_nothing(corners: np.ndarray) -> np.ndarray:
    """Which boxes, as fractions, are inverted or lie wholly outside their image."""
    low, high = corners[:, :2], corners[:, 2:]
    return np.asarray(((high < low) | (low >= 1) & (high > 1) | (high <= 0) & (low < 0)).any(1))


def turned_upright(corners: np.ndarray, orientation: int) -> np.ndarray:
    """Boxes as fractions of a photo's stored pixels, once its EXIF `orientation` is applied."""
    points = corners.reshape(-1, 2, 2)
    points = points[..., ::-1] if orientation > 4 else points
    mirrored = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return np.sort(np.where(mirrored, 1 - points, points), 1).reshape(-1, 4)


@dataclasses.dataclass(frozen=True)
class Convention:
    """How a format writes a box.

    Attributes:
      layout: "corners", "size" or "centre".
      pixels: Whether the numbers are pixels and not fractions of the image.
    """

    layout: str
    pixels: bool

    def to_fractions(self, values: np.ndarray, sizes: np.ndarray, path: str) -> np.ndarray:
        """Converts all boxes of a file, [N, 4], whose images have `sizes`, [N, 2].

        A few boxes may be over the edge. Many are a sign of another convention.
        """
        if not len(values):
            return values.astype(np.float32)
        if self.pixels and values.max() <= 1 + _SLACK and sizes.min() > 4:
            raise DnocError(f"The boxes in {path} look like fractions, and pixels are expected.")
        if not self.pixels and np.median(values.max(1)) > 2:
            raise DnocError(f"The boxes in {path} look like pixels, and fractions are expected.")
        scaled = values / np.tile(sizes, 2) if self.pixels else values
        corners = _corners(scaled, self.layout)
        misfits = _misfits(corners)
        if misfits.mean() > 0.2:
            start = f"{misfits.sum()} of the {len(values)} boxes in {path} do not fit their image"
            example = f"such as {values[misfits][0].tolist()}"
            for layout, description in _LAYOUTS.items():
                if not _misfits(_corners(scaled, layout)).any():
                    raise DnocError(
                        f"{start}, {example}. They look like {description}, "
                        f"and the format takes {_LAYOUTS[self.layout]}."
                    )
            if len(values) > 4 or (corners[:, :2] >= np.minimum(1, corners[:, 2:])).any():
                raise DnocError(f"{start}, {example}. Were they made at another image size?")
        return corners.astype(np.float32)
