"""The `file_name` of a photo's row, and the photo of a row that has only its name."""

import collections
import os
from collections.abc import Collection, Iterable, Iterator, Mapping

from dnoc_tf.common import files
from dnoc_tf.outputs.journal import plain
from dnoc_tf.outputs.photo_file import Content, PhotoFile


def root_of(place: str, name: str) -> str:
    """The folder from which `name` leads to `place`, or "" if there is none."""
    parts = place.split("/")
    depth = len(parts) - name.count("/") - 1
    return "/".join(parts[:depth]) if plain("/".join(parts[depth:])) == plain(name) else ""


def _upwards(folder: str) -> Iterator[str]:
    while folder.strip("/") and not folder.endswith(":"):
        yield folder
        folder = folder.rpartition("/")[0].removesuffix("/")


def new_names(
    photos: Mapping[int, PhotoFile], roots: Collection[str], taken: Collection[str]
) -> dict[int, str]:
    """Names each photo by its path below the folder that was given.

    If that lies within one of the `roots` of the table's other rows, the path starts there. If a
    name is `taken`, the paths of that folder's new photos start further up.
    """
    groups: dict[str, list[int]] = collections.defaultdict(list)
    for key, photo in photos.items():
        given = root_of(photo.place, photo.sample.file_name)
        above = _upwards(given or os.path.dirname(photo.place))
        groups[next((folder for folder in above if folder in roots), given)].append(key)
    names: dict[int, str] = {}
    used = set(taken)
    for root, keys in groups.items():
        options = [[photos[k].sample.file_name for k in keys]] if not root else []
        options += [[photos[k].place[len(top) + 1 :] for k in keys] for top in _upwards(root)]
        whole = [photos[key].place or photos[key].sample.file_name for key in keys]
        chosen = next((each for each in options if used.isdisjoint(map(plain, each))), whole)
        names.update(zip(keys, chosen, strict=True))
        used.update(map(plain, chosen))
    return names


def likely_places(
    rows: Mapping[str, Content], photos: Iterable[PhotoFile], roots: Iterable[str]
) -> dict[str, str]:
    """Finds the photos of rows that a user or release 1.2.0 wrote, which have only a name.

    Each name is tried below the folders of this run's `photos` and those above them. The folder
    that explains most rows wins. A photo that has changed counts only in such a folder, since
    anywhere else it is a namesake.
    """
    if not rows:
        return {}
    ours = {plain(photo.place): photo for photo in photos if photo.place}
    given = {photo.sample.file_name: photo for photo in ours.values()}
    starts = {root_of(p.place, p.sample.file_name) for p in ours.values()}
    by_start: dict[str, list[str]] = collections.defaultdict(list)
    for name in rows:
        by_start[name.partition("/")[0]].append(name)
    found: dict[str, dict[str, PhotoFile]] = {"": {plain(n): p for n, p in given.items()}}
    for root in sorted({*roots, *(above for start in starts for above in _upwards(start))}):
        listed = files.list_dir(root) if files.is_remote(root) or os.access(root, os.R_OK) else []
        paths = {n: f"{root}/{n}" for first in listed for n in by_start.get(plain(first), ())}
        found[root] = {n: ours.get(plain(path)) or PhotoFile.at(path) for n, path in paths.items()}
    there = {
        root: {name: photo for name, photo in each.items() if name in rows and photo.stat}
        for root, each in found.items()
    }
    fitting = {
        root: [n for n, photo in each.items() if not rows[n].digest or photo.holds(rows[n])]
        for root, each in there.items()
    }
    best = sorted(filter(fitting.get, there), key=lambda root: -len(fitting[root]))
    places: dict[str, str] = {}
    for names in (fitting, there):
        for root in best:
            places = {name: there[root][name].place for name in names[root]} | places
    return places
