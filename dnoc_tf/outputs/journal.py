"""What the model wrote for each photo, and from what.

This tells a correction from the model's own text, and finds a photo's text after it has moved.
A run adds each entry to a progress file at once, and folds that into the journal when it ends.
"""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dnoc_tf.common import files, locks, migrations
from dnoc_tf.formats import text_files
from dnoc_tf.outputs.photo_file import Content, PhotoFile
from dnoc_tf.text.caption import Caption, Mention

NO_SETTINGS = ""
"""Marks a caption that no settings stand for, such as that of a photo's earlier state."""
SHELF = "\0"
"""Starts the name of an entry whose text waits for its photo to turn up again."""


def plain(text: str) -> str:
    """With single spaces and composed accents, so that saving in another program changes none."""
    return text_files.tidy(text.encode(errors="replace").decode())


def text_hash(text: str) -> str:
    return files.fingerprint(plain(text))


@dataclasses.dataclass(frozen=True)
class Entry:
    """A caption with what it was made from.

    Attributes:
      settings: A hash of the model and the flags, or `NO_SETTINGS`.
      inputs: `PhotoFile.inputs`.
      place: Where the photo was, from the journal's folder.
      incomplete: Whether the caption lacks a required mention.
      corrected: Whether a user has written or accepted its text.
      seen: The `text_hash` of what the row or the sidecar last held, whoever wrote it.
      inode: That of the sidecar, which tells whether it was moved with its photo.
      keywords: Those that were added to a sidecar for it.
      inherited: A hash of the files whose metadata the sidecar has taken over.
      shelved: On the shelf: the table's row, or the path of the sidecar's copy.
    """

    caption: Caption = Caption("", "")
    settings: str = NO_SETTINGS
    inputs: str = ""
    content: Content = Content()
    place: str = ""
    incomplete: bool = False
    corrected: bool = False
    seen: str = ""
    inode: int = 0
    keywords: tuple[str, ...] = ()
    inherited: str = ""
    shelved: Any = None


class Journal:
    """The entries for one table, or for one folder's sidecars, each under a name.

    Args:
      redo: Whether only the captions of a stopped run count as done.
      like: The file whose permissions a new journal takes.

    Attributes:
      history: For each name, all that its text may be without a user's doing, oldest first.
    """

    def __init__(self, path: str, progress: str, redo: bool, like: str | None = None) -> None:
        self.path, self.folder = path, os.path.dirname(path)
        self._progress, self._redo, self._like = progress, redo, like
        self.history: dict[str, list[Entry]] = {}
        self._recent: dict[str, list[Entry]] = {}
        self._version: object = ()
        self._offset, self._is_held = 0, False
        self._catch_up()
        self.was_stopped = bool(self._recent)

    @staticmethod
    def progress_of(path: str) -> str:
        """An object store cannot append, so its progress is kept in the cache."""
        if files.is_remote(path):
            return files.cache_dir("progress", files.fingerprint(path))
        return f"{path}.progress"

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs out, having read what they have added."""
        was_held, self._is_held = self._is_held, True
        try:
            with contextlib.nullcontext() if was_held else locks.turn_in(self.folder):
                self._catch_up()
                yield
        finally:
            self._is_held = was_held

    def entries(self, name: str) -> list[Entry]:
        return self.history.get(name, [])

    def place(self, entry: Entry) -> str:
        """Where the entry's photo was, or "" if that is not known."""
        if files.is_remote(self.folder) or files.is_remote(entry.place) or not entry.place:
            return entry.place
        return os.path.normpath(os.path.join(self.folder, entry.place))

    def about(self, photo: PhotoFile, entry: Entry, **changes: Any) -> Entry:
        """The entry as of the photo today. If that has changed, its caption is not used again."""
        if photo.place:
            is_local = not (files.is_remote(self.folder) or files.is_remote(photo.place))
            changes["place"] = (
                os.path.relpath(photo.place, self.folder) if is_local else photo.place
            )
            changes["content"] = photo.content(entry.content)
            changes["settings"] = entry.settings if photo.holds(entry.content) else NO_SETTINGS
        return dataclasses.replace(entry, **changes)

    def current(self, name: str, photo: PhotoFile, settings: str) -> Entry | None:
        """What these settings have given for this very image."""
        for entry in reversed(self._done(name)):
            fits = entry.settings == settings and entry.inputs == photo.inputs
            if fits and photo.holds(entry.content):
                return entry
        return None

    def add(self, name: str, entry: Entry, alone: bool = False) -> None:
        """Call this before a text is written. With `alone`, earlier entries are forgotten."""
        if self._done(name)[-1:] == [entry] and not (alone and len(self.entries(name)) > 1):
            return
        files.make_dirs(os.path.dirname(self._progress))
        with open(self._progress, "a", encoding="utf-8") as file:
            file.write(f"\n{_line(name, entry, alone)}")  # A kill may have cut the line before.
            self._offset = file.tell()
        self._note(name, entry, alone, self.history, self._recent)

    def forget(self, name: str) -> None:
        self.add(name, Entry(), alone=True)

    def finish(self, settled: Iterable[str] = ()) -> None:
        """Folds the progress in. Of the `settled` names, only the last entry is kept."""
        earlier = [name for name in settled if len(self.entries(name)) > 1]
        self.history |= {name: self.history[name][-1:] for name in earlier}
        if self._recent or earlier:
            files.write_text(self.path, as_text(self.history), self._like)
        if files.exists(self._progress):
            os.truncate(self._progress, 0)
        self._recent, self._offset = {}, 0

    def close(self) -> None:
        if files.exists(self._progress) and not files.size_and_time(self._progress)[0]:
            files.remove(self._progress)

    def _done(self, name: str) -> list[Entry]:
        return (self._recent if self._redo else self.history).get(name, [])

    def _catch_up(self) -> None:
        version = files.exists(self.path) and PhotoFile.at(self.path).stat
        size = files.size_and_time(self._progress)[0] if files.exists(self._progress) else 0
        if version != self._version or size < self._offset:
            self.history, self._recent, self._version, self._offset = {}, {}, version, 0
            for line in _parsed(files.read_bytes(self.path) if version else b""):
                self._note(*line, self.history)
        if size > self._offset:
            with contextlib.suppress(FileNotFoundError), open(self._progress, "rb") as file:
                file.seek(self._offset)
                for line in _parsed(file.read()):
                    self._note(*line, self.history, self._recent)
                self._offset = file.tell()

    @staticmethod
    def _note(name: str, entry: Entry, alone: bool, *books: dict[str, list[Entry]]) -> None:
        for book in books:
            book[name] = [entry] if alone else [*book.get(name, ()), entry]


def as_text(history: Mapping[str, Iterable[Entry]]) -> str:
    return "".join(_line(n, e) for n, entries in history.items() for e in entries if e != Entry())


def _line(name: str, entry: Entry, alone: bool = False) -> str:
    caption = entry.caption.__getstate__() | {"mentions": list(map(vars, entry.caption.mentions))}
    fields = vars(entry) | {"caption": caption, "content": vars(entry.content), "alone": alone}
    return json.dumps({"name": name, **{k: v for k, v in fields.items() if v}}) + "\n"


def _parsed(content: bytes) -> Iterator[tuple[str, Entry, bool]]:
    """A damaged line is passed over. Its caption then counts as a user's, so nothing is lost."""
    for line in filter(None, content.splitlines()):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = migrations.journal_entry(json.loads(line))
            said, held = fields["caption"], fields["content"]
            mentions = tuple(Mention(**{**m, "box": tuple(m["box"])}) for m in said["mentions"])
            doubts = tuple(said["warnings"]), said.get("confidence")
            fields["caption"] = Caption(said["text"], said["template"], mentions, *doubts)
            fields["content"] = Content(**{**held, "stat": tuple(held["stat"])})
            fields["keywords"] = tuple(fields.get("keywords", ()))
            name, alone = fields.pop("name"), fields.pop("alone", False)
            yield name, Entry(**fields), alone
