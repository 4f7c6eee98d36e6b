"""What a user wants recognised: `--objects` and `--examples`. This needs no TensorFlow."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import name_lists, photos
from dnoc_tf.formats.detections import check_limits
from dnoc_tf.formats.label_files import Labels, read_labels
from dnoc_tf.text import names

Objects = dict[str, tuple[str, ...]]
"""For each label, its spoken name and plural, which may be empty, and its kind if it has one."""
ExamplePhotos = dict[str, list[photos.Photo]]
OTHERS = "_others"
"""Among examples, the name of look-alikes that are none of the taught things."""
_LIKE_A_PATH = re.compile(r"[^,]*\w\.[a-z]{2,5}|[.~]*/.*|.*://.*|[^,\s]+/[^,\s]+\.\w+", re.I)
_LIKE_A_LIST = re.compile(r".*\.(txt|csv|tsv|jsonl?|ya?ml|pbtxt|names|xlsx?|gz)", re.I)


def _words(text: str) -> list[str] | None:
    """The names between commas, or None for a path: a missing file is not looked for in photos."""
    if os.path.isfile(text):
        return None
    words = name_lists.split_names(text)
    if len(words) > 1 and (lists := list(filter(_LIKE_A_LIST.fullmatch, words))):
        raise DnocError(
            f"--objects takes names or one file, and {lists[0]} looks like a file among others. "
            "Put all the names in one file."
        )
    if _LIKE_A_PATH.fullmatch(text):
        return None
    if not words:
        raise DnocError("--objects names nothing. For no list at all, give --objects=coco.")
    if len(words) == 1 and ("/" in text or os.path.isdir(text)):
        warn(f"--objects={text} is no file, so it is taken for a name. Photos go in --examples.")
    return words


def read_objects(given: Any) -> Objects:
    """From names between commas, or from anything that `read_labels` takes. "coco" adds none."""
    if isinstance(given, str):
        given = [] if given == "coco" else _words(given) or given
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        given = sorted(given, key=str) if isinstance(given, Set) else list(given)
    is_empty = isinstance(given, list | dict) and not given
    labels = Labels("") if is_empty else read_labels(given, for_detector=False)
    every = [*labels.listed, *labels.by_id.values()]
    listed = (labels.aliases.get(label, label) for label in every if label not in labels.no_objects)
    objects: Objects = {}
    seen = set()
    for label in listed:
        said = labels.spoken.get(label, ("", ""))
        if not any(map(str.isalnum, said[0] or label)):
            raise DnocError(f"The object '{label}' has no letters, so it cannot be looked for.")
        if (key := names.label_key(label)) not in seen:
            objects[label] = (*said, labels.kinds[label]) if label in labels.kinds else said
            seen.add(key)
    return objects


def read_examples(given: Any) -> ExamplePhotos:
    """From a folder with a subfolder for each thing, or a dict of each thing's photos.

    Every photo is read once now, so that faults are told before any model loads.
    """
    if isinstance(given, str | os.PathLike):
        things = dict(_subfolders(os.fspath(given)))
    elif isinstance(given, Mapping):
        things = {name: _listed(value) for name, value in given.items()}
    else:
        raise DnocError(
            f"examples must be a folder or a dict of photos, not {type(given).__name__}."
        )
    check_limits(list(things), "The examples")
    owners: dict[bytes, tuple[str, str]] = {}
    examples: ExamplePhotos = {}
    for typed, listed in things.items():
        is_others = typed.lower() == OTHERS
        name = OTHERS if is_others else unicodedata.normalize("NFC", names.spoken(typed))
        if not listed:
            raise DnocError(f"There is no example photo of '{typed}'. Add one, or remove the name.")
        for number, photo in enumerate(listed, 1):
            where = os.fspath(photo) if isinstance(photo, str | os.PathLike) else f"photo {number}"
            try:
                pixels = photos.read_photo(photo)
            except DnocError as error:
                raise DnocError(f"An example of '{typed}' cannot be used. {error}") from None
            digest = hashlib.sha256(pixels.tobytes()).digest()
            other, there = owners.setdefault(digest, (name, where))
            if other != name:
                raise DnocError(
                    f"'{other}' and '{name}' have the same example photo: {there} and {where}. "
                    "Keep it for one of them."
                )
            examples.setdefault(name, []).append(photo)
    if list(examples) == [OTHERS]:
        raise DnocError(f"The examples hold only {OTHERS}. Add photos of the things to name.")
    return examples


def _listed(value: Any) -> list[photos.Photo]:
    if isinstance(value, str | os.PathLike) and files.is_dir(os.fspath(value)):
        return list(photos.find_photos(os.fspath(value)))
    return list(value) if isinstance(value, list | tuple | set | Iterator) else [value]


def _subfolders(folder: str) -> Iterator[tuple[str, list[photos.Photo]]]:
    layout = f"Give each thing a subfolder, as in {os.path.join(folder, 'Rex', '1.jpg')}."
    if not files.is_dir(folder):
        raise DnocError(f"The examples {folder} are not a folder. {layout}")
    entries = [n for n in files.list_dir(folder) if not files.is_hidden(n)]
    inner = [name for name in entries if files.is_dir(os.path.join(folder, name))]
    if not inner:
        raise DnocError(f"{folder} has no subfolders. {layout}")
    if loose := [n for n in entries if n not in inner and n.lower().endswith(photos.EXTENSIONS)]:
        warn(
            f"{os.path.join(folder, loose[0])} is in no subfolder, so it teaches nothing. {layout}"
        )
    for name in inner:
        if not (found := _listed(path := os.path.join(folder, name))):
            raise DnocError(f"{path} holds no photo of '{name}'. Add one, or remove the folder.")
        if name.lower() != OTHERS:
            _check_one_thing(path, list(map(str, found)))
        yield name, found


def _check_one_thing(folder: str, found: list[str]) -> None:
    """Folders inside a thing's folder may sort its photos, or be things of their own."""
    deeper = [os.path.dirname(path) for path in found if os.path.dirname(path) != folder]
    if len(deeper) == len(found):
        raise DnocError(
            f"{folder} holds only further folders, such as {deeper[0]}. If each is a thing, move "
            f"them up beside it. If all show one thing, move their photos into {folder}."
        )
    if deeper:
        warn(f"The photos in {deeper[0]} are taken as examples of '{os.path.basename(folder)}'.")
