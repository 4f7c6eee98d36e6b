"""`caption --output`, which keeps each row as it comes, so that a stopped command can go on.

Until the output is whole, `<output>.progress` stands beside it. Each line there is one caption,
under a hash of its image and of the settings, so what other inputs gave is never taken for it.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from typing import IO, Any

from dnoc_tf.common import files, locks
from dnoc_tf.formats import text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import tables
from dnoc_tf.text.caption import Caption, Mention

Row = tuple[Caption, bool]
"""A caption, and whether it lacks a required mention."""


def state_of(path: str | None) -> Any:
    """What changes when a file, or any file in a folder, does."""
    if not (path and files.exists(path)):
        return path
    inside = files.walk(path) if files.is_dir(path) else [path]
    return [(files.absolute(p), files.size_and_time(p)) for p in inside if files.exists(p)]


class OutputFile:
    """The rows so far. Without a `path` it only collects them."""

    def __init__(self, path: str | None, settings: Any, journal: IO[str] | None) -> None:
        self.captioned: list[tuple[Sample, Caption]] = []
        self._path = path
        self._settings = files.fingerprint(settings)
        self._journal = journal
        self._kept: dict[str, Row] = {}
        local = path and not files.is_remote(path)
        self._line = tables.LINES.get(text_files.extension(path or "")) if local else None
        self._growing = False
        if journal:
            journal.seek(0)
            self._kept = dict(_read(journal))
            journal.write("\n")  # Ends a line that a kill has cut.

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: str | None, settings: Any) -> Iterator["OutputFile"]:
        """Holds the output. If the block ends, the output is whole and its progress is removed."""
        if not path:
            yield cls(None, settings, None)
            return
        progress = f"{path}.progress"
        if files.is_remote(path):  # An object store cannot append.
            progress = files.cache_dir("progress", files.fingerprint(path))
        with locks.appending(progress, path) as journal:
            output = cls(path, settings, journal)
            try:
                yield output
                tables.write_results(path, output.captioned)
                files.remove(progress)
            finally:
                if not output._kept:
                    files.remove(progress)

    def keep_apart(self) -> None:
        """The rows from here on are not what the settings give, so no later run may take them."""
        self._settings = ""

    def _key(self, sample: Sample) -> str:
        found = [dataclasses.astuple(each) for each in sample.detections or ()]
        given = sample.detections is not None, found, sample.fault
        return files.fingerprint([self._settings, sample.file_name, state_of(sample.path), given])

    def kept(self, sample: Sample) -> Row | None:
        """What an earlier run of the same command gave for this very image."""
        return self._kept.get(self._key(sample)) if self._kept else None

    def add(self, sample: Sample, row: Row) -> None:
        self.captioned.append((sample, row[0]))
        if not (self._path and self._journal):
            return
        if (key := self._key(sample)) not in self._kept:
            self._kept[key] = row
            print(json.dumps([key, dataclasses.asdict(row[0]), row[1]]), file=self._journal)
            self._journal.flush()
        elif not self._growing:
            return  # The output may still hold later rows too.
        if self._line and self._growing:
            with open(self._path, "a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(self._line(sample, row[0]))
        elif self._line:
            tables.write_results(self._path, self.captioned)
            self._growing = True


def _read(journal: IO[str]) -> Iterator[tuple[str, Row]]:
    for line in journal:
        with contextlib.suppress(ValueError, TypeError, KeyError):  # Such a row is made again.
            key, fields, unmet = json.loads(line)
            mentions = (Mention(**{**m, "box": tuple(m["box"])}) for m in fields["mentions"])
            yield key, (Caption(fields["text"], fields["template"], tuple(mentions)), unmet)
