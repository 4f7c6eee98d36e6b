"""Which of a file's images each photo is."""

import collections
import itertools
import os
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, photos
from dnoc_tf.formats.sample import ImageId, Sample

_ROLES = ("", ".", "images", "labels", "annotations", "jpegimages")
"""Folders that say what kind of file they hold, and not which photos."""
_CROWD = 6
"""This many images that fit a photo equally are too many to tell apart by what is on the disk."""

_Fit = tuple[int, bool, bool, bool]
"""How many parts of two paths' ends agree; whether the file names do, the extensions, the ids."""


def _parts(path: str) -> tuple[str, ...]:
    """A path's folders and its name without a photo's extension. macOS decomposes accents."""
    *folders, name = unicodedata.normalize("NFC", path).split("/")
    stem, extension = os.path.splitext(name)
    kept = (folder for folder in folders if folder.lower() not in _ROLES)
    return *kept, stem if extension.lower() in photos.EXTENSIONS else name


class _Path(NamedTuple):
    """What is compared of a photo or a listed image."""

    image_id: ImageId
    path: str
    parts: tuple[str, ...]
    name_parts: tuple[str, ...]
    extension: str

    @classmethod
    def of(cls, sample: Sample) -> "_Path":
        path = files.absolute(sample.path) if sample.path else sample.file_name
        extension = os.path.splitext(path)[1].lower()
        return cls(sample.image_id, path, _parts(path), _parts(sample.file_name), extension)

    def fit(self, other: "_Path") -> _Fit:
        pairs = zip(reversed(self.parts), reversed(other.parts), strict=False)
        agreed = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        same_name, same_id = self.name_parts == other.name_parts, self.image_id == other.image_id
        return agreed, same_name, self.extension == other.extension, same_id


class _Index:
    """Listed images by each ending of their paths, so that a photo is compared with only a few."""

    def __init__(self, images: Sequence[_Path]) -> None:
        self._places: dict[Hashable, list[int]] = {}
        for place, image in enumerate(images):
            parts = image.parts if image.path else _parts(str(image.image_id))
            keys: list[Hashable] = [("id", image.image_id), ("name", parts)]
            keys += [] if image.path else [("unnamed", image.image_id)]
            for start in range(len(parts)):
                keys += [("end", parts[start:]), ("end", parts[start:], image.extension)]
            for key in keys:
                if len(places := self._places.setdefault(key, [])) < _CROWD:
                    places.append(place)

    def candidates(self, photo: _Path) -> set[int]:
        """Images among which are those that fit best."""
        if unnamed := self._get("unnamed", photo.image_id):
            return unnamed
        endings = [photo.parts[start:] for start in range(len(photo.parts))]
        for ending in (*endings, (str(coco.image_id(photo.parts[-1])),)):
            if found := self._get("end", ending):
                closer = self._get("end", ending, photo.extension)
                return found | closer | self._get("name", photo.name_parts) | self._id(photo)
        return self._id(photo)

    def _id(self, photo: _Path) -> set[int]:
        return self._get("id", photo.image_id)

    def _get(self, *key: Hashable) -> set[int]:
        return set(self._places.get(key, ()))


def _nearby(photo: _Path, listed: _Path, agreed: int) -> Iterator[str]:
    """Where the listed image would be, if it were in a folder near the photo's."""
    start, _, rest = photo.path.rpartition(f"/{photo.parts[-agreed - 1]}/")
    yield f"{start}/{listed.parts[-agreed - 1]}/{rest}"
    if not os.path.isabs(within := os.path.dirname(listed.path)):
        *folders, name = photo.path.split("/")
        for depth in range(len(folders), 0, -1):
            yield "/".join([*folders[:depth], within, name])


def _is_namesake(photo: _Path, listed: _Path, agreed: int) -> bool:
    """Whether the listed image is another photo of the same name, in a folder near this one's."""
    if not (0 < agreed < min(len(photo.parts), len(listed.parts)) and os.path.isfile(photo.path)):
        return False
    others = filter(os.path.isfile, _nearby(photo, listed, agreed))
    return any(not os.path.samefile(other, photo.path) for other in others)


def match(samples: Sequence[Sample], images: Sequence[Sample], path: str) -> list[Sample | None]:
    """For each sample, its image among those that the file at `path` lists: by name, else by id.

    An image that fits photos in several folders goes to the one whose path agrees best.
    """
    ours, theirs = list(map(_Path.of, samples)), list(map(_Path.of, images))
    index = _Index(theirs)
    claims: dict[int, dict[int, _Fit]] = collections.defaultdict(dict)
    for number, photo in enumerate(ours):
        fits = {place: photo.fit(theirs[place]) for place in index.candidates(photo)}
        top = max(fits.values(), default=None)
        tied = [place for place in fits if fits[place] == top]
        best = [place for place in tied if not _is_namesake(photo, theirs[place], fits[place][0])]
        if len(best) > 1:
            first, second, *_ = sorted(str(theirs[p].path or theirs[p].image_id) for p in best)
            raise DnocError(
                f"{samples[number].file_name} could be any of several images in {path}, "
                f"such as {first} and {second}. Keep the folders that the file names."
            )
        if best and len(tied) < _CROWD:
            claims[best[0]][number] = fits[best[0]]

    found: list[Sample | None] = [None] * len(samples)
    for place, fits in claims.items():
        top, listed = max(fits.values()), images[place]
        winners = [number for number in fits if fits[number] == top]
        rivals = {os.path.dirname(ours[number].path): samples[number] for number in winners}
        if len(rivals) > 1:
            first, second, *_ = (rival.path or rival.file_name for rival in rivals.values())
            raise DnocError(
                f"Image {listed.file_name or listed.image_id} of {path} could be {first} or "
                f"{second}. Give the folders in that file, or caption one folder at a time."
            )
        for number in winners:
            found[number] = listed
    return found
