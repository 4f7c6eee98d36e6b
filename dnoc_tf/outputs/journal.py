"""What the model wrote for each image, and from what.

This tells a correction from the model's own text, and a finished image from one that has changed.
A run adds each entry to a progress file at once, and folds that into the journal when it ends.
"""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Iterator
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.text.caption import Caption, Mention

NO_SETTINGS = ""
"""Marks a caption that no settings stand for, such as a fallback model's. It is never reused."""


def state_of(path: str | None) -> Any:
    """What changes when the content of a file or a folder does. Any other text is itself."""
    if not (path and files.exists(path)):
        return path
    if not files.is_dir(path):
        return files.digest(path)
    inside = filter(files.exists, files.walk(path))
    return [(os.path.relpath(each, path), files.digest(each)) for each in inside]


def same_text(first: str, second: str) -> bool:
    """Whether two texts differ at most as saving in another program changes them."""
    return first == second or plain(first) == plain(second)


def plain(text: str) -> str:
    """With single spaces and composed accents, and as a UTF-8 file can hold it."""
    return text_files.tidy(text.encode(errors="replace").decode())


def _stat(sample: Sample) -> tuple[int, ...]:
    with contextlib.suppress(OSError):  # It is named and skipped when its pixels are read.
        return files.size_and_time(sample.path) if sample.path else ()
    return ()


@functools.lru_cache(1024)
def _digest(path: str | None, stat: tuple[int, ...]) -> str:
    with contextlib.suppress(OSError):
        return files.digest(path)[:16] if path and stat else ""
    return ""


def _boxes(sample: Sample) -> str:
    if sample.detections is None:
        return ""
    return files.fingerprint([[dataclasses.astuple(d) for d in sample.detections], sample.fault])


@dataclasses.dataclass(frozen=True)
class Entry:
    """A caption with what it was made from.

    Attributes:
      settings: A hash of the model and the flags, or `NO_SETTINGS`.
      stat: The photo's size and time. While they stay the same, `digest` is not checked.
      digest: A hash of the photo's bytes, so that a copy of it counts as the same photo.
      boxes: A hash of the detections that a file gave.
      incomplete: Whether the caption lacks a required mention.
      corrected: Whether its text is a user's.
      keywords: Those that were added to a sidecar for it.
    """

    caption: Caption
    settings: str = NO_SETTINGS
    stat: tuple[int, ...] = ()
    digest: str = ""
    boxes: str = ""
    incomplete: bool = False
    corrected: bool = False
    keywords: tuple[str, ...] = ()

    @classmethod
    def of(cls, sample: Sample, caption: Caption, settings: str, **facts: Any) -> "Entry":
        stat = _stat(sample)
        return cls(caption, settings, stat, _digest(sample.path, stat), _boxes(sample), **facts)

    def for_photo(self, sample: Sample) -> "Entry | None":
        """This entry with the photo's present time, or None if the photo has changed."""
        if (stat := _stat(sample)) == self.stat:
            return self
        same = _digest(sample.path, stat) == self.digest
        return dataclasses.replace(self, stat=stat) if same else None


class Journal:
    """The entries for one output, or for one folder's sidecars, each under a name.

    Args:
      redo: Whether only the captions of a stopped run count as done.

    Attributes:
      was_stopped: Whether an earlier run has left entries in the progress file.
    """

    def __init__(self, path: str, progress: str, redo: bool) -> None:
        self._path, self._progress, self._redo = path, progress, redo
        self._finished, self._unfinished = _read(path), _read(progress)
        self._settled: dict[str, list[Entry]] = {}
        self.was_stopped = bool(self._unfinished)

    @staticmethod
    def progress_of(path: str) -> str:
        """An object store cannot append, so its progress is kept in the cache."""
        if files.is_remote(path):
            return files.cache_dir("progress", files.fingerprint(path))
        return f"{path}.progress"

    def finished(self, name: str) -> list[Entry]:
        """The entries of runs that came to their end."""
        return self._finished.get(name, [])

    def entries(self, name: str) -> list[Entry]:
        """All that a file may hold under this name without a user's doing, oldest first."""
        return self.finished(name) + self._unfinished.get(name, [])

    def _done(self, name: str) -> list[Entry]:
        return self._unfinished.get(name, []) if self._redo else self.entries(name)

    def current(self, name: str, sample: Sample, settings: str) -> Entry | None:
        """What these settings have given for this very image."""
        for entry in reversed(self._done(name)):
            fits = entry.settings == settings and entry.boxes == _boxes(sample)
            if fits and (found := entry.for_photo(sample)):
                return found
        return None

    def add(self, name: str, entry: Entry) -> None:
        """Call this before the caption is written anywhere. `finish` keeps only this entry."""
        self._settled[name] = [entry]
        if _line(name, entry) not in (_line(name, known) for known in self._done(name)):
            self._unfinished.setdefault(name, []).append(entry)
            files.make_dirs(os.path.dirname(self._progress))
            with open(self._progress, "a", encoding="utf-8") as file:
                file.write(f"\n{_line(name, entry)}\n")  # A kill may have cut the line before.

    def finish(self) -> None:
        if self._unfinished:
            names = {**self._finished, **self._unfinished}
            kept = ((n, e) for n in names for e in self._settled.get(n) or self.entries(n))
            files.write_text(self._path, "".join(f"{_line(*pair)}\n" for pair in kept))
        files.remove(self._progress)


def _line(name: str, entry: Entry) -> str:
    return json.dumps({"name": name, **dataclasses.asdict(entry)})


def _read(path: str) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    for name, entry in _parsed(files.read_bytes(path) if files.exists(path) else b""):
        entries.setdefault(name, []).append(entry)
    return entries


def _parsed(content: bytes) -> Iterator[tuple[str, Entry]]:
    """A damaged line is passed over. Its caption then counts as a user's, so nothing is lost."""
    for line in content.splitlines():
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = json.loads(line)
            said = fields["caption"]
            mentions = tuple(Mention(**{**m, "box": tuple(m["box"])}) for m in said["mentions"])
            doubts = tuple(said["warnings"]), said.get("confidence")
            caption = Caption(said["text"], said["template"], mentions, *doubts)
            fields |= {key: tuple(fields[key]) for key in ("stat", "keywords")}
            yield fields.pop("name"), Entry(**{**fields, "caption": caption})
