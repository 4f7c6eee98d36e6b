"""Which of a file's images each photo is."""

import collections
import os
import pathlib
import unicodedata
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import coco, photos
from dnoc_tf.formats.sample import ImageId, Sample

_ROLES = ("", ".", "images", "labels", "annotations", "jpegimages")
"""Folders that say what kind of file they hold, and not which photos."""

_Fit = tuple[int, bool, bool, bool]
"""How many parts of two paths' ends agree; whether the file names do, the extensions, the ids."""


def _parts(path: str) -> tuple[str, ...]:
    """A path's folders and its name without a photo's extension. macOS decomposes accents."""
    *folders, name = unicodedata.normalize("NFC", path).split("/")
    stem, extension = os.path.splitext(name)
    kept = (folder for folder in folders if folder.lower() not in _ROLES)
    return *kept, stem if extension.lower() in photos.EXTENSIONS else name


def _place(sample: Sample) -> str:
    return files.absolute(sample.path) if sample.path else sample.file_name


def _fit(sample: Sample, listed: Sample) -> _Fit:
    paths = _place(sample), listed.file_name
    ending = os.path.commonprefix([_parts(path)[::-1] for path in paths])
    first, second = (os.path.splitext(path)[1].lower() for path in paths)
    same = _parts(sample.file_name) == _parts(listed.file_name)
    return len(ending), same, first == second, sample.image_id == listed.image_id


def _is_namesake(sample: Sample, listed: Sample) -> bool:
    """Whether the listed image is a photo of the same name in a folder near this one's."""
    ours, theirs, agreed = _parts(_place(sample)), _parts(listed.file_name), _fit(sample, listed)[0]
    if not (sample.path and 0 < agreed < min(len(ours), len(theirs))):
        return False
    start, _, rest = _place(sample).rpartition(f"/{ours[-agreed - 1]}/")
    others = [f"{start}/{theirs[-agreed - 1]}/{rest}"]
    if not os.path.isabs(within := os.path.dirname(listed.file_name)):
        here = pathlib.PurePath(_place(sample))
        others += [f"{above}/{within}/{here.name}" for above in here.parents]
    others = [other for other in others if os.path.isfile(other)]
    return any(os.path.realpath(other) != os.path.realpath(sample.path) for other in others)


def match(samples: Sequence[Sample], images: Sequence[Sample], path: str) -> list[Sample | None]:
    """For each sample, its image among those that the file at `path` lists: by name, else by id.

    An image that fits photos in several folders goes to the one whose path agrees best.
    """
    by_name: dict[str, list[int]] = collections.defaultdict(list)
    by_id: dict[ImageId, list[int]] = collections.defaultdict(list)
    for place, listed in enumerate(images):
        by_name[_parts(listed.file_name or str(listed.image_id))[-1]].append(place)
        by_id[listed.image_id].append(place)

    claims: dict[int, dict[int, _Fit]] = collections.defaultdict(dict)
    for number, sample in enumerate(samples):
        stem = _parts(_place(sample))[-1]
        unnamed = [place for place in by_id[sample.image_id] if not images[place].file_name]
        places = unnamed or by_name.get(stem) or by_name.get(str(coco.image_id(stem)))
        fits = {p: _fit(sample, images[p]) for p in places or by_id[sample.image_id]}
        top = max(fits.values(), default=None)
        best = [p for p in fits if fits[p] == top and not _is_namesake(sample, images[p])]
        if len(best) > 1:
            raise DnocError(f"{sample.file_name} could be any of {len(best)} images in {path}.")
        for place in best:
            claims[place][number] = fits[place]

    found: list[Sample | None] = [None] * len(samples)
    for place, fits in claims.items():
        top, listed = max(fits.values()), images[place]
        winners = [number for number in fits if fits[number] == top]
        rivals = {os.path.dirname(_place(samples[n])): samples[n] for n in winners}
        if len(rivals) > 1:
            first, second, *_ = (rival.path or rival.file_name for rival in rivals.values())
            raise DnocError(
                f"Image {listed.file_name or listed.image_id} of {path} could be {first} or "
                f"{second}. Give the folders in that file, or caption one folder at a time."
            )
        for number in winners:
            found[number] = listed
    return found
