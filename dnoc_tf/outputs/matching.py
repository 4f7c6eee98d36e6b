"""Which row or sidecar is each photo's, after photos have been renamed, moved or replaced."""

import collections
import os
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from dnoc_tf.outputs.photo_file import Content, PhotoFile

_Photo = TypeVar("_Photo", bound=Hashable)
_Record = TypeVar("_Record", bound=Hashable)


def match(
    photos: Mapping[_Photo, tuple[str, PhotoFile]],
    records: Mapping[_Record, tuple[str, Content]],
    photo_at: Callable[[str], PhotoFile] = PhotoFile.at,
) -> dict[_Photo, _Record]:
    """Gives each photo at most one record, and no two the same.

    First comes a record of the same place and content. Next comes one of the same content whose
    photo has left its place. Last comes one of the same place, whose photo has changed.

    Args:
      photos: Each with its place.
      records: Each with its place, or "" if it has none, and what its photo held.
    """
    here = {place: key for key, (place, _) in reversed(list(records.items())) if place}
    found = {
        key: here[place]
        for key, (place, photo) in photos.items()
        if place in here and photo.holds(records[here[place]][1])
    }
    taken = set(found.values())
    if len(taken) == len(records):
        return found
    for by_name in (True, False):  # Among copies of one photo, the same file name goes first.
        waiting: dict[Hashable, collections.deque[_Record]]
        waiting = collections.defaultdict(collections.deque)
        for record, (place, content) in records.items():
            if content.digest and record not in taken:
                waiting[content.digest, by_name and os.path.basename(place)].append(record)
        for key, (place, photo) in photos.items():
            if key in found or not waiting:
                continue
            queue = waiting.get((photo.digest, by_name and os.path.basename(place)))
            while queue and key not in found:
                former, content = records[record := queue.popleft()]
                if not (former and photo_at(former).holds(content)):
                    found[key] = record
                    taken.add(record)
    for key, (place, _) in photos.items():
        if key not in found and place in here and here[place] not in taken:
            found[key] = here[place]
    return found
