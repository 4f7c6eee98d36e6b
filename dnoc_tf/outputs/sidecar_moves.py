"""Has sidecars follow photos that were renamed or moved, and leave those that were replaced."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from dnoc_tf.common import files
from dnoc_tf.common.progress import warn
from dnoc_tf.outputs.journal import SHELF, Entry, Journal, text_hash
from dnoc_tf.outputs.matching import match
from dnoc_tf.outputs.ownership import COPIES, keep_copy
from dnoc_tf.outputs.photo_file import PhotoFile, arrival
from dnoc_tf.outputs.sidecar import Sidecar, TextSidecar, knows


class Record(NamedTuple):
    """What a journal calls a sidecar."""

    journal: Journal
    name: str

    @classmethod
    def of(cls, sidecar: Sidecar) -> "Record":
        return cls(sidecar.journal, sidecar.name)

    @property
    def entries(self) -> list[Entry]:
        return self.journal.entries(self.name)

    @property
    def path(self) -> str:
        return "" if self.name[:1] == SHELF else os.path.join(self.journal.folder, self.name)


class Move(NamedTuple):
    """A sidecar whose photo is not the one that its journal last saw there.

    Attributes:
      origin: That photo's record, if it has come from elsewhere.
      owner: The record of the file that is there now, if it has one.
    """

    sidecar: Sidecar
    origin: Record | None
    owner: Record | None


def find_moves(
    sidecars: Sequence[Sidecar], journals: Sequence[Journal], photo_at: Callable[[str], PhotoFile]
) -> list[Move]:
    """The `sidecars` are of one kind. `photo_at` gives the photo beside a sidecar's path."""
    suffix = os.path.splitext(sidecars[0].name)[1] if sidecars else ""
    named = (
        Record(journal, n) for journal in journals for n in journal.history if n.endswith(suffix)
    )
    ordered = sorted(named, key=lambda record: not record.path)  # The shelf comes last.
    last = {record: record.entries[-1] for record in ordered if record.entries[-1].content.digest}
    by_inode = {
        entry.inode: record for record, entry in last.items() if entry.inode and record.path
    }
    photos = {sidecar: (Record.of(sidecar).path, sidecar.photo) for sidecar in sidecars}
    found = match(
        photos, {record: (record.path, e.content) for record, e in last.items()}, photo_at
    )
    moves = []
    for sidecar in sidecars:
        here, origin = Record.of(sidecar), found.get(sidecar)
        if here in last and sidecar.photo.holds(last[here].content):
            continue
        owner = by_inode.get(sidecar.inode())
        if not (owner and (owner == origin or knows(owner.entries, sidecar.text()))):
            owner = here if here in last and files.exists(sidecar.path) else None
        if owner or origin not in (None, here):
            moves.append(Move(sidecar, None if origin == here else origin, owner))
    return moves


def follow(moves: Sequence[Move], photo_at: Callable[[str], PhotoFile]) -> None:
    """First takes each earlier photo's text out of the way, then brings each photo its own."""
    history = {r: r.entries for move in moves for r in (move.origin, move.owner) if r}
    found_elsewhere = {move.origin for move in moves}
    shelves, cleared = {}, set()
    for move in moves:
        if move.owner and not _may_stay(move, history, move.owner in found_elsewhere):
            shelves[move.owner] = _shelve(move, history[move.owner])
            cleared.add(move.sidecar)
    claimed = {Record.of(move.sidecar) for move in moves}
    for sidecar, origin, owner in moves:
        if not origin:
            if owner and owner != Record.of(sidecar) and sidecar not in cleared:
                _adopt(sidecar, history[owner], has_file=True)
            continue
        source = shelves.get(origin, origin)
        if source.path:  # A file that stands beside another photo has been dealt with above.
            former = "" if source in claimed else source.path
        else:
            copy = source.entries[-1].shelved
            former = copy and os.path.join(source.journal.folder, copy)
        is_vacant = sidecar in cleared or not files.exists(sidecar.path)
        if brought := bool(is_vacant and former and files.exists(former)):
            files.write_bytes(sidecar.path, files.read_bytes(former), like=former)
        _adopt(sidecar, history[origin], has_file=brought or not is_vacant)
        if brought and source.path and not photo_at(source.path).stat:
            files.remove(source.path)
        is_left_behind = owner != origin and source.path and files.exists(source.path)
        if source not in claimed and not is_left_behind:
            source.journal.forget(source.name)


def _adopt(sidecar: Sidecar, entries: Sequence[Entry], has_file: bool) -> None:
    for number, entry in enumerate(entries):
        changes = {"shelved": None, "seen": entry.seen if has_file else ""}
        entry = sidecar.journal.about(sidecar.photo, entry, **changes)
        sidecar.journal.add(sidecar.name, entry, alone=not number)


def _may_stay(move: Move, history: Mapping[Record, list[Entry]], has_left: bool) -> bool:
    """Whether the file suits the photo that is here now.

    Args:
      has_left: Whether the photo that it was written for has been found elsewhere.
    """
    (sidecar, origin, owner), text = move, move.sidecar.text()
    assert owner
    if origin and (owner == origin or knows(history[origin], text)):
        return True
    is_newer = not knows(history[owner], text) and arrival(sidecar.path) > sidecar.photo.stat[-1]
    is_other = origin or has_left or sidecar.photo.is_another_picture(history[owner][-1].content)
    if is_other and not (text and is_newer):
        return False
    if _is_users(text, history[owner]):
        photo = sidecar.photo.sample.path
        warn(f"{photo} has changed, and keeps your caption in {sidecar.path}. Check it.")
    return True


def _is_users(text: str, entries: Sequence[Entry]) -> bool:
    models = (text_hash(entry.caption.text) for entry in entries if not entry.corrected)
    return bool(text) and text_hash(text) not in models


def _shelve(move: Move, entries: Sequence[Entry]) -> Record:
    """Keeps a copy for the earlier photo. One that may be either photo's is left to the user."""
    sidecar, last = move.sidecar, entries[-1]
    text, journal, copy = sidecar.text(), sidecar.journal, None
    if (is_users := _is_users(text, entries)) or not isinstance(sidecar, TextSidecar):
        copy = keep_copy(sidecar.path)
    if is_users:
        warn(f"{sidecar.photo.sample.path} is now another photo. Your old text is in {copy}.")
    is_sure = not move.origin or knows(entries, text) or last.inode == sidecar.inode()
    kept = os.path.join(COPIES, os.path.basename(copy)) if copy and is_sure else None
    shelf = Record(journal, f"{SHELF}{last.content.digest}{sidecar.name}")
    if text or not shelf.entries:
        for number, entry in enumerate(entries):
            journal.add(shelf.name, dataclasses.replace(entry, shelved=kept), alone=not number)
    sidecar.clear()
    journal.add(sidecar.name, journal.about(sidecar.photo, Entry()), alone=True)
    return shelf
