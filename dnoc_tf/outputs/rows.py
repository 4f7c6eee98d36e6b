"""Gives each photo of a run its row in a table, wherever the photo has gone since the last run."""

import dataclasses
import itertools
import os
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.outputs import image_folder, row_names, tables
from dnoc_tf.outputs.journal import SHELF, Entry, Journal, plain, text_hash
from dnoc_tf.outputs.matching import match
from dnoc_tf.outputs.photo_file import Content, PhotoFile
from dnoc_tf.outputs.tables import Row, Table


def models_entry(row: Row, known: Sequence[Entry]) -> Entry | None:
    """The entry whose caption the row holds, unless a user wrote that."""
    text = plain(row["caption"])
    if not known:
        return None if text else Entry()
    return next((e for e in known[::-1] if plain(e.caption.text) == text and not e.corrected), None)


def is_users(row: Row, known: Sequence[Entry]) -> bool:
    return tables.is_reviewed(row) or not models_entry(row, known)


class Rows:
    """Changes a table in memory, so that it has at most one row for each photo, rightly named.

    A row follows its photo. A user's row that has lost its photo to another picture goes on the
    shelf, and comes back if the photo does. Photos are given by their index in `photos`.

    Attributes:
      names: Each photo's `file_name`.
      keys: What `Table.by_name` and the journal call each photo's row.
      history: The journal's entries that must be saved together with the changed table.
      shelved: The names of the rows from which a user's work was taken.
      renamed: The photos that could not have their usual name, which another photo's row has.
    """

    def __init__(self, path: str, table: Table, journal: Journal, photos: Sequence[PhotoFile]):
        self._table, self._journal, self._photos = table, journal, photos
        self._rows = table.by_name()
        self._saved_at = files.size_and_time(path)[1] if files.exists(path) else 0
        self._folder = files.resolved(os.path.dirname(path) or ".")
        self._is_image_folder = os.path.basename(path) in image_folder.TABLES and all(
            photo.place.startswith(f"{self._folder}/") for photo in photos
        )
        self.history: dict[str, list[Entry]] = {}
        self.shelved: list[str] = []
        self._places = self._find_places()
        found = self._match()
        self._shelve_displaced(found)
        self.names = self._name(found)
        self._move(found)

    def _last(self, key: str) -> Entry:
        return (self._journal.entries(key) or [Entry()])[-1]

    def _roots(self) -> set[str]:
        named = ((self._places[key], tables.name_of(row)) for key, row in self._rows.items())
        return {row_names.root_of(place, name) for place, name in named} - {""}

    def _find_places(self) -> dict[str, str]:
        keys = {**self._rows, **self._journal.history}
        self._places = {key: self._journal.place(self._last(key)) for key in keys}
        unknown = {k: self._last(k).content for k in keys if not self._places[k] and k[:1] != SHELF}
        roots = {*self._roots(), self._folder}
        return self._places | row_names.likely_places(unknown, self._photos, roots)

    def _match(self) -> dict[int, str]:
        """Rows go first, then the shelf, then captions whose row is not yet or no longer there."""
        found: dict[int, str] = {}
        seen: dict[str, int] = {}
        for index, photo in enumerate(self._photos):
            if not photo.place:  # Detections alone are known by their name.
                name = plain(photo.sample.file_name)
                seen[name] = seen.get(name, 0) + 1
                found[index] = tables.numbered(name, seen[name])
        free = [key for key in self._places if key not in self._rows]
        for keys in (self._rows, [k for k in free if k[:1] == SHELF], free):
            left = {i: (p.place, p) for i, p in enumerate(self._photos) if i not in found}
            taken = set(found.values())
            known = {k: (self._places[k], self._content(k)) for k in keys if k not in taken}
            found |= match(left, known)
        # A photo that has come back takes its own row, in place of the row of the one between.
        replaced = {i: ("", self._photos[i]) for i, k in found.items() if self._is_replaced(i, k)}
        taken = set(found.values())
        shelf = {k: ("", self._content(k)) for k in free if k[:1] == SHELF and k not in taken}
        return found | match(replaced, shelf)

    def _content(self, key: str) -> Content:
        return self._last(key).content

    def _is_replaced(self, index: int, key: str) -> bool:
        """A text that was typed after the new picture had come may well be meant for it."""
        photo, row, last = self._photos[index], self._rows.get(key), self._last(key)
        if not (row and photo.is_another_picture(last.content)):
            return False
        is_new = (
            is_users(row, self._journal.entries(key)) and text_hash(row["caption"]) != last.seen
        )
        return not (is_new and self._saved_at > photo.stat[-1])

    def _shelve_displaced(self, found: dict[int, str]) -> None:
        occupied = {photo.place for photo in self._photos} - {""}
        matched = set(found.values())
        for index, key in found.items():
            if self._is_replaced(index, key) and self._shelve(key):
                row = self._rows[key]
                blank = self._table.cells(self._photos[index].sample, Entry().caption)
                row.update({c: blank[c] for c in blank if c not in ("file_name", "image_id")})
                row.pop(tables.REVIEWED, None)
                self.history[key] = [self._journal.about(self._photos[index], Entry())]
        gone = set()
        for key, row in list(self._rows.items()):
            if key in matched:
                continue
            # `datasets` fails at a row without a photo.
            is_deleted = self._is_image_folder and not files.exists(
                self._places[key] or f"{self._folder}/{tables.name_of(row)}"
            )
            # A second row for a photo that is still there is left to the user.
            place = self._places[key]
            is_displaced = place in occupied and self._content(key).digest
            if is_deleted or is_displaced and not PhotoFile.at(place).holds(self._content(key)):
                self._shelve(key, whole=True)
                gone.add(id(self._rows.pop(key)))
                self.history[key] = []
        self._table.rows = [row for row in self._table.rows if id(row) not in gone]

    def _shelve(self, key: str, whole: bool = False) -> bool:
        """Returns whether the row has any work of a user's. With `whole`, added cells count."""
        row, known = self._rows[key], self._journal.entries(key)
        ours = self._table.cells(PhotoFile.at("").sample, Entry().caption)
        has_added = any(str(cell).strip() for column, cell in row.items() if column not in ours)
        if not (is_users(row, known) or whole and has_added):
            return False
        last = dataclasses.replace(self._last(key), shelved=dict(row), place="")
        self.history[f"{SHELF}{last.content.digest}{key}"] = [last]
        self.shelved.append(tables.name_of(row))
        return True

    def _name(self, found: dict[int, str]) -> list[str]:
        names = {}
        for index, photo in enumerate(self._photos):
            row = self._rows.get(key := found.get(index, ""))
            if self._is_image_folder:
                names[index] = photo.place.removeprefix(f"{self._folder}/")
            elif row and (not photo.place or self._keeps_name(key, photo)):
                names[index] = row.get("file_name", photo.sample.file_name)
            elif not photo.place:
                names[index] = photo.sample.file_name
        left = {index: photo for index, photo in enumerate(self._photos) if index not in names}
        freed = {found.get(index) for index in left}
        taken = {*(key for key in self._rows if key not in freed), *map(plain, names.values())}
        names |= (new := row_names.new_names(left, self._roots(), taken))
        usual = {index: left[index].sample.file_name for index in new if index not in found}
        self.renamed = [i for i, name in usual.items() if name != new[i] and plain(name) in taken]
        return [names[index] for index in range(len(self._photos))]

    def _keeps_name(self, key: str, photo: PhotoFile) -> bool:
        """It does if the photo has not moved, or if the whole folder that it starts from has."""
        name, former = tables.name_of(self._rows[key]), self._places[key]
        if former == photo.place:
            return True
        root = row_names.root_of(former, name)
        return bool(row_names.root_of(photo.place, name)) and not (root and files.exists(root))

    def _move(self, found: dict[int, str]) -> None:
        """Renames the rows, puts back those from the shelf, and has the journal follow."""
        owned: dict[int, Row] = {}
        for index, key in found.items():
            if key[:1] == SHELF:
                self._table.rows.append(owned.setdefault(index, dict(self._last(key).shelved)))
            elif key in self._rows:
                owned[index] = self._rows[key]
        for index, row in owned.items():
            if row.get("image_id") == tables.name_of(row) != self.names[index]:
                row["image_id"] = self.names[index]
            row["file_name"] = self.names[index]
        keys = {id(row): key for key, row in self._table.by_name().items()}
        used = set(keys.values())
        self.keys = []
        for index, name in enumerate(self.names):
            options = (tables.numbered(name, number) for number in itertools.count(1))
            key = (
                keys[id(owned[index])]
                if index in owned
                else next(o for o in options if o not in used)
            )
            used.add(key)
            self.keys.append(key)
        moved = {}
        for index, key in enumerate(self.keys):
            if (former := found.get(index)) != key and (former or self._journal.entries(key)):
                known = self.history.get(former, self._journal.entries(former)) if former else []
                moved[key] = [dataclasses.replace(entry, shelved=None) for entry in known]
            if former and former[:1] == SHELF:
                moved[former] = []
        self.history |= moved
