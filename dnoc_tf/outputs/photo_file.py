"""A photo as outputs know it: by where it is and by what it holds."""

import base64
import contextlib
import dataclasses
import functools
import os

from dnoc_tf.common import files
from dnoc_tf.formats import photos, rotation
from dnoc_tf.formats.sample import Sample

_LOOK_SIDE, _LOOK_TOLERANCE = 6, 8
"""A look is the mean colours of 6 x 6 cells. Saving a photo again changes them by 3 at most."""


def place_of(path: str) -> str:
    """The same path for a photo, through whichever folders and links to folders it is reached."""
    folder, name = os.path.split(path)
    return os.path.join(files.resolved(folder or "."), name)


@dataclasses.dataclass(frozen=True)
class Content:
    """What a photo held when a journal last saw it.

    Attributes:
      stat: Its size and times. While they stay the same, `digest` is not checked.
      digest: A hash of its bytes.
      look: A tiny thumbnail, which tells a photo that was saved again from another picture.
    """

    stat: tuple[int, ...] = ()
    digest: str = ""
    look: str = ""


class PhotoFile:
    """An image of a run. Each fact is read when it is first needed.

    Attributes:
      place: `place_of` its photo, or "" for detections alone.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.place = place_of(sample.path) if sample.path else ""

    @classmethod
    def at(cls, path: str) -> "PhotoFile":
        return cls(Sample(path, path, path=path))

    @functools.cached_property
    def stat(self) -> tuple[int, ...]:
        """Its size, when it was written, and when it came here; empty if it is not there."""
        with contextlib.suppress(OSError):  # It is named and skipped when its pixels are read.
            return (*files.size_and_time(self.place), arrival(self.place)) if self.place else ()
        return ()

    @functools.cached_property
    def digest(self) -> str:
        with contextlib.suppress(OSError):
            return files.digest(self.place)[:16] if self.stat else ""
        return ""

    @functools.cached_property
    def look(self) -> str:
        with contextlib.suppress(photos.UnreadablePhoto):
            cells = photos.mean_colours(self.place, _LOOK_SIDE) if self.stat else b""
            return base64.b64encode(cells).decode()
        return ""

    @functools.cached_property
    def inputs(self) -> str:
        """A hash of what else decides its caption: given detections, and a sidecar's rotation."""
        sample, turned = self.sample, self.place and rotation.in_sidecar(self.place)
        if sample.detections is None:
            return str(turned or "")
        rows = [dataclasses.astuple(each) for each in sample.detections]
        return files.fingerprint([rows, sample.fault, *([turned] if turned else [])])

    def holds(self, content: Content) -> bool:
        return self.stat == content.stat or self.digest == content.digest

    def is_another_picture(self, content: Content) -> bool:
        """False where that cannot be told, as of a damaged file."""
        if self.holds(content) or not (content.look and self.look):
            return False
        pairs = zip(*map(base64.b64decode, (self.look, content.look)), strict=True)
        return any(abs(now - then) > _LOOK_TOLERANCE for now, then in pairs)

    def content(self, known: Content | None = None) -> Content:
        """What it holds now. With `known`, an unchanged photo is not read again."""
        if known and self.holds(known):
            return Content(self.stat, known.digest, known.look or self.look)
        return Content(self.stat, self.digest, self.look)


def arrival(path: str) -> int:
    """When a file was last written, renamed or copied here, in nanoseconds."""
    return files.size_and_time(path)[1] if files.is_remote(path) else os.stat(path).st_ctime_ns
