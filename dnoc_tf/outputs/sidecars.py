"""`caption --sidecars`: all the sidecars of a run.

A hidden journal in each folder says which texts and keywords in them are the model's.
"""

import collections
import contextlib
import os
import re
from collections.abc import Iterable, Sequence

from dnoc_tf.common import cli, files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say, warn
from dnoc_tf.formats import photos as photo_files
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import sidecar_moves
from dnoc_tf.outputs.journal import Entry, Journal
from dnoc_tf.outputs.photo_file import PhotoFile
from dnoc_tf.outputs.sidecar import KINDS, Sidecar, TextSidecar

JOURNAL = ".sidecars.dnoc"
_CLASS_LISTS = "classes.txt", "labels.txt", "obj.names", "_darknet.labels"
_LABEL_LINE = re.compile(rb"([^\s,]+[\s,]+)?(-?\d[\d.e+-]*([\s,]+|$)){4,}[\w-]*( \d)?")
"""A class and a box, as in YOLO, KITTI or DOTA."""


def kinds_in(flag: Iterable[str]) -> list[str]:
    kinds = list(dict.fromkeys(kind.strip(". ").lower() for kind in flag))
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise DnocError(f"--sidecars takes txt, xmp or txt,xmp, and not '{unknown[0]}'.")
    return kinds


def paths_for(kinds: Sequence[str], samples: Sequence[Sample]) -> list[str]:
    return [KINDS[kind].path_for(s.path) for s in samples if s.path for kind in kinds]


def refuse_label_folders(samples: Sequence[Sample]) -> None:
    """Refuses to write `.txt` files where they are a detector's labels, even if some are empty."""
    for folder in dict.fromkeys(os.path.dirname(s.path) or "." for s in samples if s.path):
        names = set(files.list_dir(folder))
        texts = names & {TextSidecar.path_for(name) for name in _photos_among(names)}
        paths = (os.path.join(folder, name) for name in sorted(texts))
        starts = {p: files.read_start(p, 300).strip() for p in paths if not files.is_dir(p)}
        lines = {p: s.removeprefix(b"\xef\xbb\xbf").splitlines()[0] for p, s in starts.items() if s}
        found = [path for path, line in lines.items() if _LABEL_LINE.fullmatch(line.strip())]
        if not lines:
            found = [os.path.join(folder, name) for name in _CLASS_LISTS if name in names and texts]
        if found:
            raise DnocError(
                f"The .txt files in {folder} are a detector's labels, as {found[0]} shows, so no "
                "caption is written there. Use --output, or --sidecars=xmp."
            )


def _photos_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(photo_files.DECODED)]


class Sidecars:
    """All of a run's sidecars. Images are given by their index in `photos`.

    Args:
      folders: Where photos may have been before. Their subfolders count too.

    Attributes:
      written: How many files have been made or changed.
      left_out: How many could not be, each of which has had its warning.
    """

    def __init__(
        self,
        kinds: Sequence[str],
        photos: Sequence[PhotoFile],
        settings: str,
        redo: bool,
        folders: Iterable[str] = (),
    ) -> None:
        self.written = self.left_out = 0
        self._settings, self._redo = settings, redo
        self._journals: dict[str, Journal] = {}
        self._photos_of: dict[str, list[str]] = collections.defaultdict(list)
        self._sidecars = [self._plan(photo, kinds) if photo.stat else [] for photo in photos]
        for top in folders:
            for folder, inner, names in os.walk(top):
                inner[:] = [name for name in inner if not files.is_hidden(name)]
                if any(name.startswith(JOURNAL) for name in names) and os.access(folder, os.W_OK):
                    self._journal(files.resolved(folder))
        for kind in kinds:
            self._follow([s for each in self._sidecars for s in each if isinstance(s, KINDS[kind])])

    def kept(self, index: int) -> Entry | None:
        """What these settings have already given for the image."""
        found = (s.journal.current(s.name, s.photo, self._settings) for s in self._sidecars[index])
        return next(filter(None, found), None)

    def want_caption(self, index: int) -> bool:
        return any(sidecar.wants_caption() for sidecar in self._sidecars[index])

    def users_text(self, index: int) -> str | None:
        texts = (sidecar.users_text() for sidecar in self._sidecars[index])
        return next((text for text in texts if text is not None), None)

    def add(self, index: int, entry: Entry | None) -> None:
        """Without a caption, the journal still notes which photo a user's text is for."""
        for sidecar in self._sidecars[index]:
            self.written += sidecar.write(entry)
            if sidecar.copy:
                say(f"Your text in {sidecar.path} was replaced. It is kept in {sidecar.copy}.")

    def finish(self) -> None:
        for journal in self._journals.values():
            with journal.held():
                journal.finish()
                journal.close()

    def _plan(self, photo: PhotoFile, kinds: Sequence[str]) -> list[Sidecar]:
        journal, planned = self._journal(os.path.dirname(photo.place)), []
        sharing = self._photos_of[TextSidecar.path_for(photo.place)]
        for kind in kinds:
            sidecar = KINDS[kind](photo, journal, self._redo, len(sharing) > 1)
            try:
                if kind == "txt" and len(sharing) > 1:
                    names = " and ".join(map(os.path.basename, sharing))
                    raise DnocError(f"{names} would share {sidecar.path}. Rename one of them.")
                if files.is_dir(sidecar.path):
                    raise DnocError(f"{sidecar.path} is a folder.")
                sidecar.wants_caption()
                planned.append(sidecar)
            except DnocError as error:
                warn(f"{error} No .{kind} is written for {photo.sample.path}.")
                self.left_out += 1
        return planned

    def _journal(self, folder: str) -> Journal:
        """On first meeting a folder, also tries it and notes its photos, in this run or not."""
        if folder not in self._journals:
            cli.check_writable(folder)
            path = os.path.join(folder, JOURNAL)
            self._journals[folder] = Journal(path, Journal.progress_of(path), self._redo)
            for name in _photos_among(files.list_dir(folder)):
                for kind in KINDS.values():
                    self._photos_of[kind.path_for(f"{folder}/{name}")].append(f"{folder}/{name}")
        return self._journals[folder]

    def _photo_at(self, sidecar: str) -> PhotoFile:
        return PhotoFile.at(next(iter(self._photos_of.get(sidecar, ())), ""))

    def _follow(self, sidecars: Sequence[Sidecar]) -> None:
        """Looks once to see which folders to hold, and again since another run may have been."""
        journals = list(self._journals.values())
        if moves := sidecar_moves.find_moves(sidecars, journals, self._photo_at):
            involved = {r.journal for m in moves for r in (m.sidecar, m.origin, m.owner) if r}
            with contextlib.ExitStack() as stack:
                for journal in sorted(involved, key=lambda journal: journal.folder):
                    stack.enter_context(journal.held())
                moves = sidecar_moves.find_moves(sidecars, journals, self._photo_at)
                sidecar_moves.follow(moves, self._photo_at)
