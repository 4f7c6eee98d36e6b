"""`caption --output`: adds to a table of captions, and replaces only the model's own stale rows."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence

from dnoc_tf.common import files, locks
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say, warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import journal, tables
from dnoc_tf.outputs.journal import NO_SETTINGS, Entry, Journal, plain, text_hash
from dnoc_tf.outputs.ownership import keep_copy
from dnoc_tf.outputs.photo_file import PhotoFile
from dnoc_tf.outputs.rows import Rows, is_users, models_entry
from dnoc_tf.outputs.tables import Row, Table
from dnoc_tf.text.caption import Caption, with_text

CHANGED = "the photo has changed since this caption was written."
_OF_THE_TEXT = "template", "mentions", "confidence", "warnings"
"""The cells that speak of the model's sentence, and so change when a user corrects it."""


def journal_of(path: str) -> str:
    folder, name = os.path.split(files.resolved(path))
    return os.path.join(folder, f".{name}.dnoc")


class OutputFile:
    """One table during a run. Images are given by their index in `photos`.

    Attributes:
      table: What the file holds, as of its last reading or writing.
      samples: The images, under the names of their rows.
      keys: Each one's name in `Table.by_name` and in the `journal`.
      had_rows: Whether the table held any when the run began.
      others: How many of its rows are of images that are not in this run.
    """

    def __init__(self, path: str, photos: Sequence[PhotoFile], settings: str, redo: bool) -> None:
        self.path, self._photos, self._redo = path, photos, redo
        self._file = files.resolved(path)
        self._finish_commit()
        self.journal = Journal(journal_of(path), Journal.progress_of(self._file), redo, like=path)
        self.table, _ = self._read()
        self.had_rows, found = bool(self.table.rows), self.table.content()
        rows = Rows(path, self.table, self.journal, photos)
        self.keys = rows.keys
        self.samples = [_named(p.sample, name) for p, name in zip(photos, rows.names, strict=True)]
        if rows.history or self.table.content() != found:
            self._commit(rows)
        self._before = {key: dict(row) for key, row in self.table.by_name().items()}
        self._known = {key: self.journal.entries(key) for key in self.keys}
        self._kept = [self._plan(index, settings) for index in range(len(photos))]
        self._new: dict[int, Caption] = {}
        self._stat: tuple[int, int] | None = None
        self.others = len(self._before.keys() - self.keys)
        stale = (not self._kept[i] for i, key in enumerate(self.keys) if key in self._before)
        self._grows = self.table.grows and not (
            files.is_remote(path) or redo and self.had_rows or any(stale)
        )
        self._warn_of_doubts(rows)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, path: str, photos: Sequence[PhotoFile], settings: str, redo: bool
    ) -> Iterator["OutputFile"]:
        """Holds the output. If the block ends, the output is whole and its progress is removed."""
        files.create_like(progress := Journal.progress_of(files.resolved(path)), path)
        with locks.appending(progress, path):
            try:
                yield (output := cls(path, photos, settings, redo))
                output._save(last=True)
                output.journal.finish(output.keys)
            finally:
                if files.exists(progress) and not files.size_and_time(progress)[0]:
                    files.remove(progress)

    def kept(self, index: int) -> Entry | None:
        """The image's correction, or else what these settings have already given for it."""
        return self._kept[index]

    def add(self, index: int, entry: Entry) -> None:
        """Takes what `kept` gave, or a new caption."""
        key, photo = self.keys[index], self._photos[index]
        row, known, seen = self._before.get(key), self._known[key], text_hash(entry.caption.text)
        if row and entry.corrected:  # The model's text stays on record, for a user who goes back.
            own = models_entry(row, known) or (known[-1] if known else Entry(corrected=True))
            self.journal.add(key, self.journal.about(photo, own, seen=seen))
            return
        facts = {"inode": 0, "keywords": (), "inherited": "", "seen": seen}
        self.journal.add(key, self.journal.about(photo, entry, **facts))
        is_there = row and entry is self._kept[index] and models_entry(row, known) is entry
        if self._redo or not is_there or row and row.get("confidence", 0) in ("", None):
            self._new[index] = entry.caption
            if self._grows and not row:
                self._append(index)

    def _plan(self, index: int, settings: str) -> Entry | None:
        key, photo = self.keys[index], self._photos[index]
        row, known = self._before.get(key), self._known[key]
        if self._redo or not row or not is_users(row, known):
            return self.journal.current(key, photo, settings)
        last = known[-1] if known else Entry()
        accepted = models_entry(row, known)
        caption = accepted.caption if accepted else with_text(last.caption, row["caption"])
        if last.content.digest and photo.stat and not photo.holds(last.content):
            warn(
                f"{photo.sample.path} has changed, and keeps your caption in {self.path}. Check it."
            )
            caption = dataclasses.replace(caption, warnings=(CHANGED,))
        elif CHANGED in row.get("warnings", "") and text_hash(row["caption"]) == last.seen:
            caption = dataclasses.replace(caption, warnings=(CHANGED,))
        return Entry(caption, NO_SETTINGS, photo.inputs, last.content, corrected=True)

    def _warn_of_doubts(self, rows: Rows) -> None:
        if rows.renamed:
            usual = self._photos[rows.renamed[0]].sample.file_name
            name = rows.names[rows.renamed[0]]
            say(f"In {self.path}, {usual} is another photo's row. This one's is {name}.")
        pairs = zip(self.keys, self._kept, strict=True)
        if unknown := sum(bool(kept and not self._known[key]) for key, kept in pairs):
            warn(
                f"There is no record of what wrote {unknown:,} caption(s) in {self.path}, so they "
                "are kept as yours, whatever the flags. --redo replaces them."
            )
        for key, known in self._known.items():
            text = self._before.get(key, {}).get("caption", "")
            if _in_ansi(key) in self._before or any(
                text == _in_ansi(e.caption.text) for e in known
            ):
                warn(
                    f"{self.path} has ? in place of letters, as in the row of {key}. "
                    "Put them back, and save it as CSV UTF-8."
                )
                break

    def _read(self) -> tuple[Table, str]:
        """The table as it is now, and the start of a last row if a stopped run left only that."""
        text = text_files.read_text(self.path) if files.exists(self.path) else ""
        start, _, last = text.rpartition("\n")
        if last and self.journal.was_stopped:
            with contextlib.suppress(DnocError):  # Then that line is only a part of its row.
                whole = tables.parsed(start, self.path).mended(last)
                return tables.parsed(f"{start}\n{whole}", self.path), "" if whole == last else last
        try:
            return tables.parsed(text, self.path), ""
        except DnocError as error:
            raise DnocError(f"{error} Mend it, or choose another --output.") from None

    def _write(self, table: Table, path: str, copy_because: str = "") -> None:
        if copy_because:
            say(f"{copy_because} The table as it was is in {keep_copy(self.path)}.")
        files.write_text(path, table.content(), like=self.path)

    def _commit(self, rows: Rows) -> None:
        """Replaces the table and the journal as one, since names tie the two together."""
        names = ", ".join(rows.shelved[:5]) + " and more" * (len(rows.shelved) > 5)
        because = f"The photo is gone or is now another, so your text was taken out for {names}."
        self.journal.finish()
        self.journal.history |= rows.history
        table, book = _staged(self._file), _staged(self.journal.path)
        self._write(self.table, table, f"warning: {because}" if rows.shelved else "")
        files.write_text(book, journal.as_text(self.journal.history), like=self.path)
        if self.table.rows or self.had_rows:
            files.rename(table, self._file)
        files.remove(table)
        self._finish_commit()

    def _finish_commit(self) -> None:
        """A staged journal counts once the staged table has taken the old one's place."""
        table, book = _staged(self._file), _staged(journal_of(self.path))
        if files.exists(book) and not files.exists(table):
            files.rename(book, journal_of(self.path))
        files.remove(book)
        files.remove(table)

    def _append(self, index: int) -> None:
        """Adds one line, unless the file is not as this run last left it."""
        if files.exists(self.path) and files.size_and_time(self.path) == self._stat:
            with open(self.path, "a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(self.table.line(self.table.cells(self.samples[index], self._new[index])))
        else:
            self._save(last=False)
        self._stat = files.size_and_time(self.path)

    def _save(self, last: bool) -> None:
        """Merges with the file as it is now, since a user may have saved it during the run."""
        table, cut = self._read()
        rows, found, replaced = table.by_name(), table.content(), 0
        for index, (key, sample) in enumerate(zip(self.keys, self.samples, strict=True)):
            row, kept, known = rows.get(key), self._kept[index], self._known[key]
            earlier = [*(entry.caption for entry in known), Caption("", "", warnings=(CHANGED,))]
            if row is None:
                table.rows += [table.cells(sample, self._new[index])] if index in self._new else []
            elif _is_edited(row, self._before.get(key)):
                continue
            elif index in self._new:
                replaced += is_users(row, known)
                row.pop(tables.REVIEWED, None)
                table.fill(row, sample, self._new[index], earlier if known else [])
            elif kept and kept.corrected and any(entry.caption.text for entry in known):
                table.fill(filled := dict(row), sample, kept.caption, earlier)
                row.update({column: filled[column] for column in _OF_THE_TEXT if column in row})
            if row and "image_id" in row and isinstance(sample.image_id, int):
                row["image_id"] = sample.image_id
        because = f"--redo replaced {replaced:,} caption(s) of yours." if replaced else ""
        because = because or ("Its last line was cut off." if cut and "," in cut else "")
        is_empty = not (self._photos or table.rows)
        if table.content() != found or cut or not last or is_empty or self._is_untidy(table):
            self._write(table, self.path, because)
        self.table = table

    def _is_untidy(self, table: Table) -> bool:
        """A `metadata.csv` must be just as we write it, whichever program saved it last."""
        if not (isinstance(table, tables.MetadataCsv) and table.rows):
            return False
        return files.read_bytes(self.path) != table.content().encode(errors="replace")


def _named(sample: Sample, name: str) -> Sample:
    is_named = sample.image_id == sample.file_name
    return dataclasses.replace(
        sample, file_name=name, image_id=name if is_named else sample.image_id
    )


def _staged(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.next")


def _is_edited(row: Row, before: Row | None) -> bool:
    if before is None or tables.is_reviewed(row) != tables.is_reviewed(before):
        return True
    return plain(row["caption"]) != plain(before["caption"])


def _in_ansi(text: str) -> str | None:
    """What Excel's plain "CSV" makes of a text whose letters Windows-1252 lacks."""
    saved = text.encode("cp1252", "replace").decode("cp1252")
    return saved if saved != text else None
