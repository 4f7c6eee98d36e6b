"""`caption --sidecars`: `photo.txt` and `photo.jpg.xmp` beside each photo.

A hidden journal in each folder says which texts and keywords in them are the model's.
"""

import abc
import collections
import contextlib
import dataclasses
import io
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PIL import Image

from dnoc_tf.common import cli, files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import warn
from dnoc_tf.formats import photos, text_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import xmp
from dnoc_tf.outputs.journal import Entry, Journal, plain, same_text

JOURNAL = ".sidecars.dnoc"


class Sidecar(abc.ABC):
    """One file beside a photo, with what the journal says of it."""

    def __init__(self, photo: str, journal: Journal, redo: bool) -> None:
        self.photo, self.path = photo, self.path_for(photo)
        self.name = os.path.basename(self.path)
        self.journal, self._redo = journal, redo

    @staticmethod
    @abc.abstractmethod
    def path_for(photo: str) -> str: ...

    @abc.abstractmethod
    def users_text(self) -> str | None:
        """The caption in it, if that is a user's and must stay."""

    @abc.abstractmethod
    def wants_caption(self) -> bool:
        """Whether a caption from the model would be of use to it."""

    @abc.abstractmethod
    def write(self, entry: Entry) -> bool:
        """Puts in the caption where no user's text is. Returns whether the file has changed."""

    def _has_correction(self) -> bool:
        """Whether it was last given a correction from a table."""
        known = self.journal.entries(self.name)
        return bool(known) and known[-1].corrected and files.exists(self.path) and not self._redo

    def _is_users(self, text: str, correcting: bool = False) -> bool:
        """A text that a user has deleted counts too. One correction may replace another."""
        if self._redo:
            return False
        if not text.strip():
            was_written = any(entry.caption.text for entry in self.journal.finished(self.name))
            return was_written and files.exists(self.path)
        known = (e for e in self.journal.entries(self.name) if correcting or not e.corrected)
        written = (plain(entry.caption.text) for entry in known)
        return not any(same_text(xmp.storable(text), xmp.storable(each)) for each in written)


class TextSidecar(Sidecar):
    """One line of UTF-8, since kohya's scripts read only the first. They refuse an empty file."""

    @staticmethod
    def path_for(photo: str) -> str:
        return f"{os.path.splitext(photo)[0]}.txt"

    def _text(self) -> str:
        is_read = files.exists(self.path) and not self._redo
        return text_files.read_text(self.path).strip() if is_read else ""

    def users_text(self) -> str | None:
        return text if self._is_users(text := self._text()) else None

    def wants_caption(self) -> bool:
        return self.users_text() is None

    def write(self, entry: Entry) -> bool:
        if self._is_users(held := self._text(), entry.corrected):
            return False
        self.journal.add(self.name, dataclasses.replace(entry, keywords=()))
        if text := plain(entry.caption.text):
            if text != held:
                files.write_text(self.path, f"{text}\n")
        else:
            files.remove(self.path)
        return text != held


class XmpSidecar(Sidecar):
    """The description, the alt text and the keywords. A user may own any of them."""

    @staticmethod
    def path_for(photo: str) -> str:
        return f"{photo}.xmp"

    def _existing(self) -> xmp.Xmp | None:
        paths = filter(files.exists, (self.path, f"{os.path.splitext(self.photo)[0]}.xmp"))
        return next((xmp.Xmp(files.read_bytes(path), path) for path in paths), None)

    def _packet(self) -> xmp.Xmp:
        """A new sidecar outranks `photo.xmp` and the photo's own fields, so it starts from them."""
        if existing := self._existing():
            return existing
        packet = xmp.Xmp()
        with contextlib.suppress(Exception):  # It has no XMP, or is named elsewhere as unreadable.
            embedded = Image.open(io.BytesIO(files.read_bytes(self.photo))).info["xmp"]
            packet.take_from(xmp.Xmp(embedded.rstrip(b"\0")))
        return packet

    def users_text(self) -> str | None:
        return text if self._is_users(text := self._packet().text(xmp.TEXTS[0])) else None

    def wants_caption(self) -> bool:
        self._existing()  # A damaged one is reported before the work.
        return not self._has_correction()

    def write(self, entry: Entry) -> bool:
        if self._has_correction() and not entry.corrected:
            return False
        packet, text = self._packet(), plain(entry.caption.text)
        found, exists = packet.content(), files.exists(self.path)
        for field in xmp.TEXTS:
            if (held := packet.text(field)) != text and not self._is_users(held, entry.corrected):
                packet.set_text(field, text)

        labels = list(dict.fromkeys(mention.label for mention in entry.caption.mentions))
        ours = {k for e in self.journal.entries(self.name) for k in e.keywords} if exists else set()
        # One that an earlier run added is either there, or a user has deleted it.
        done = {k for e in self.journal.finished(self.name) for k in e.keywords if k in ours}
        added = tuple(label for label in labels if label in ours or not packet.has_keyword(label))
        packet.change_keywords(
            [label for label in added if self._redo or label not in done], ours - set(labels)
        )
        self.journal.add(self.name, dataclasses.replace(entry, keywords=added))
        if changed := packet.content() != found:
            files.write_bytes(self.path, packet.content())
        return changed


KINDS: dict[str, type[Sidecar]] = {"txt": TextSidecar, "xmp": XmpSidecar}


def kinds_in(flag: Iterable[str]) -> list[str]:
    kinds = list(dict.fromkeys(kind.strip(". ").lower() for kind in flag))
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise DnocError(f"--sidecars takes txt, xmp or txt,xmp, and not '{unknown[0]}'.")
    return kinds


def paths_for(kinds: Sequence[str], samples: Sequence[Sample]) -> list[str]:
    return [KINDS[kind].path_for(s.path) for s in samples if s.path for kind in kinds]


class _Planned(NamedTuple):
    sidecar: Sidecar
    wants_caption: bool


class Sidecars:
    """All of a run's sidecars. Images are given by their place among the `samples`.

    Attributes:
      written: How many files have been made or changed.
      left_out: How many could not be, each of which has had its warning.
    """

    def __init__(
        self, kinds: Sequence[str], samples: Sequence[Sample], settings: str, redo: bool
    ) -> None:
        self.written = self.left_out = 0
        self._samples, self._settings, self._redo = samples, settings, redo
        self._journals: dict[str, Journal] = {}
        self._namesakes: dict[str, list[str]] = collections.defaultdict(list)
        self._planned = [
            self._plan(sample.path, kinds) if sample.path else [] for sample in samples
        ]

    def kept(self, place: int) -> Entry | None:
        """What these settings have already given for the image."""
        found = (
            sidecar.journal.current(sidecar.name, self._samples[place], self._settings)
            for sidecar, _ in self._planned[place]
        )
        return next(filter(None, found), None)

    def want_caption(self, place: int) -> bool:
        return any(planned.wants_caption for planned in self._planned[place])

    def users_text(self, place: int) -> str | None:
        texts = (sidecar.users_text() for sidecar, _ in self._planned[place])
        return next((text for text in texts if text is not None), None)

    def add(self, place: int, entry: Entry) -> None:
        self.written += sum(sidecar.write(entry) for sidecar, _ in self._planned[place])

    def finish(self) -> None:
        for journal in self._journals.values():
            journal.finish()

    def _plan(self, photo: str, kinds: Sequence[str]) -> list[_Planned]:
        planned = []
        for kind in kinds if files.exists(photo) else ():
            sidecar = KINDS[kind](photo, self._journal(photo), self._redo)
            try:
                if len(sharing := self._namesakes.get(files.absolute(sidecar.path), ())) > 1:
                    raise DnocError(
                        f"{' and '.join(sharing)} would share {sidecar.path}. Rename one of them."
                    )
                if files.is_dir(sidecar.path):
                    raise DnocError(f"{sidecar.path} is a folder.")
                planned.append(_Planned(sidecar, sidecar.wants_caption()))
            except DnocError as error:
                warn(f"{error} No .{kind} is written for {photo}.")
                self.left_out += 1
        return planned

    def _journal(self, photo: str) -> Journal:
        """On first meeting a folder, also tries it and notes its photos, in this run or not."""
        folder = files.absolute(os.path.dirname(photo) or ".")
        if folder not in self._journals:
            cli.check_writable(folder)
            path = os.path.join(folder, JOURNAL)
            self._journals[folder] = Journal(path, Journal.progress_of(path), self._redo)
            for name in files.list_dir(folder):
                if name.lower().endswith(photos.DECODED):
                    self._namesakes[TextSidecar.path_for(os.path.join(folder, name))].append(name)
        return self._journals[folder]
