"""`caption --output`: adds to a file of captions, and replaces only the model's own stale rows."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence

from dnoc_tf.common import files, locks
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import tables
from dnoc_tf.outputs.journal import NO_SETTINGS, Entry, Journal, plain, same_text
from dnoc_tf.text.caption import Caption, with_text


def row_names(file_names: Iterable[str]) -> list[str]:
    """What rows and images are matched by. A name that repeats gets a number."""
    seen: collections.Counter[str] = collections.Counter()
    names = []
    for name in map(plain, file_names):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}\0{seen[name]}")
    return names


class OutputFile:
    """One output during a run. Images are given by their place among the `samples`.

    Attributes:
      table: What the file holds, as of its last reading or writing.
      had_rows: Whether it held any when the run began.
      others: How many of its rows are of images that are not in this run.
    """

    def __init__(self, path: str, samples: Sequence[Sample], settings: str, redo: bool) -> None:
        folder, name = os.path.split(path)
        self.path = path
        self._samples, self._redo = samples, redo
        self._roots = {s.path.removesuffix(s.file_name) for s in samples if s.path}
        self._names = row_names(sample.file_name for sample in samples)
        journal = os.path.join(folder, f".{name}.dnoc")
        self._journal = Journal(journal, Journal.progress_of(path), redo)
        self.table, _ = self._read()
        self._before = {name: text for name, (_, text) in _by_name(self.table).items()}
        self._new: dict[int, Caption] = {}
        self._stat: tuple[int, int] | None = None
        self._kept = [self._plan(place, settings) for place in range(len(samples))]
        self.had_rows = bool(self._before)
        self.others = len(self._before.keys() - self._names)
        self._grows = self.table.grows and not files.is_remote(path) and not self._replaces_rows()
        self._warn_of_doubts()

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, path: str, samples: Sequence[Sample], settings: str, redo: bool
    ) -> Iterator["OutputFile"]:
        """Holds the output. If the block ends, the output is whole and its progress is removed."""
        progress = Journal.progress_of(path)
        with locks.appending(progress, path):
            try:
                yield (output := cls(path, samples, settings, redo))
                output._save(last=True)
                output._journal.finish()
            finally:
                if files.exists(progress) and not files.size_and_time(progress)[0]:
                    files.remove(progress)

    def kept(self, place: int) -> Entry | None:
        """The image's correction, or else what these settings have already given for it."""
        return self._kept[place]

    def add(self, place: int, entry: Entry) -> None:
        """Takes what `kept` gave, or a new caption."""
        name, caption = self._names[place], entry.caption
        if entry.corrected:  # The model's text stays on record, in case the user goes back to it.
            known = self._journal.entries(name)
            own = known[-1].for_photo(self._samples[place]) if known else None
            text = known[-1].caption.text if known else ""
            unknown = dataclasses.replace(entry, caption=Caption(text, ""), corrected=not text)
            self._journal.add(name, own or unknown)
            return
        written = name in self._before and same_text(self._before[name], caption.text)
        finished = (dataclasses.replace(e, stat=entry.stat) for e in self._journal.finished(name))
        written = written and not self._redo and entry in finished
        self._journal.add(name, entry)
        if not written:
            self._new[place] = caption
            if self._grows and name not in self._before:
                self._append(place)

    def _plan(self, place: int, settings: str) -> Entry | None:
        name, sample = self._names[place], self._samples[place]
        text, known = self._before.get(name), self._journal.entries(name)
        is_ours = any(same_text(text or "", e.caption.text) and not e.corrected for e in known)
        if self._redo or text is None or is_ours or not (known or text.strip()):
            return self._journal.current(name, sample, settings)
        caption = with_text(known[-1].caption if known else Caption("", ""), text)
        if known and (last := known[-1].for_photo(sample)):
            return dataclasses.replace(last, caption=caption, settings=NO_SETTINGS, corrected=True)
        if known and sample.path and files.exists(sample.path):
            warn(f"{sample.path} has changed, and keeps its corrected caption in {self.path}.")
        return Entry.of(sample, Caption(text, ""), NO_SETTINGS, corrected=True)

    def _replaces_rows(self) -> bool:
        return any(
            name in self._before and not (kept and same_text(kept.caption.text, self._before[name]))
            for name, kept in zip(self._names, self._kept, strict=True)
        )

    def _warn_of_doubts(self) -> None:
        pairs = list(zip(self._names, self._kept, strict=True))
        if unknown := sum(bool(kept and not self._journal.entries(name)) for name, kept in pairs):
            warn(
                f"There is no record of what wrote {unknown:,} caption(s) in {self.path}, so they "
                "are kept as yours, whatever the flags. --redo replaces them."
            )
        for name in self._names:
            texts = [entry.caption.text for entry in self._journal.entries(name)]
            if _in_ansi(name) in self._before or self._before.get(name, "") in map(_in_ansi, texts):
                warn(
                    f"{self.path} has ? in place of letters, as in the row of {name}. "
                    "Put them back, and save it as CSV UTF-8."
                )
                break

    def _read(self) -> tuple[tables.Table, bool]:
        """The file as it is now, and whether it ends in a row that a kill has cut."""
        table = tables.empty(self.path)
        try:
            text = text_files.read_text(self.path) if files.exists(self.path) else ""
            last = text.rpartition("\n")[2]
            is_cut = bool(last) and self._journal.was_stopped and table.is_cut(last)
            if (text := text.removesuffix(last) if is_cut else text).strip():
                table.parse(text, self.path)
        except DnocError as error:
            if not self._redo:
                raise DnocError(f"{error} Mend it, or add --redo to replace it.") from None
            return tables.empty(self.path), False
        return table, is_cut

    def _append(self, place: int) -> None:
        """Adds one line, unless the file is not as this run last left it."""
        if files.exists(self.path) and files.size_and_time(self.path) == self._stat:
            with open(self.path, "a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(self.table.line(self.table.row(self._samples[place], self._new[place])))
        else:
            self._save(last=False)
        self._stat = files.size_and_time(self.path)

    def _save(self, last: bool) -> None:
        """Merges with the file as it is now, since a user may have saved it during the run."""
        table, is_cut = self._read()
        held, found = _by_name(table), table.content()
        for place, (name, sample) in enumerate(zip(self._names, self._samples, strict=True)):
            row, text = held.get(name, (None, ""))
            if row is None:
                if place in self._new:
                    table.rows.append(table.row(sample, self._new[place]))
            elif place in self._new and name in self._before and text == self._before[name]:
                table.rows[row] = table.row(sample, self._new[place], table.rows[row])
            else:
                table.rows[row] = table.renumbered(table.rows[row], sample)
        if last and self._redo and self._new:
            written, others = table.held(), (held[name][0] for name in held.keys() - self._names)
            gone = {row for row in others if not self._has_photo(written[row][0])}
            table.rows = [row for number, row in enumerate(table.rows) if number not in gone]
            self.others -= len(gone)
        content = table.content()
        if content != found or is_cut or not last or not (self._samples or table.rows):
            files.write_text(self.path, content)
        self.table = table

    def _has_photo(self, file_name: str) -> bool:
        return any(files.exists(root + file_name) for root in self._roots)


def _by_name(table: tables.Table) -> dict[str, tuple[int, str]]:
    """Each row's place and caption."""
    held = table.held()
    names = row_names(name for name, _ in held)
    return {name: (place, held[place][1]) for place, name in enumerate(names)}


def _in_ansi(text: str) -> str | None:
    """What Excel's plain "CSV" makes of a text whose letters Windows-1252 lacks."""
    saved = text.encode("cp1252", "replace").decode("cp1252")
    return saved if saved != text else None
