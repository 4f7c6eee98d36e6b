"""One file beside a photo: `photo.txt` or `photo.jpg.xmp`."""

import abc
import dataclasses
import os
import re
import textwrap
from collections.abc import Sequence

from dnoc_tf.common import files
from dnoc_tf.formats import rotation, text_files
from dnoc_tf.outputs import xmp
from dnoc_tf.outputs.embedded import is_stock, read_embedded
from dnoc_tf.outputs.journal import Entry, Journal, plain, text_hash
from dnoc_tf.outputs.ownership import keep_copy
from dnoc_tf.outputs.photo_file import PhotoFile

MAX_ALT_TEXT = 250
"""IPTC's limit."""
_DESCRIPTIONS = xmp.DESCRIPTION, xmp.IMAGE_DESCRIPTION
"""digiKam prefers the first, and Immich the second."""


class Sidecar(abc.ABC):
    """A sidecar, with what its folder's journal says of it.

    Args:
      is_shared: Whether another photo in the folder has the same name but for its extension.

    Attributes:
      name: What the journal calls it.
      copy: Where it was copied to before `write` replaced a user's text, if it did.
    """

    def __init__(self, photo: PhotoFile, journal: Journal, redo: bool, is_shared: bool) -> None:
        self.photo, self.journal, self._redo = photo, journal, redo
        self.name = os.path.basename(self.path_for(photo.place))
        self.path = self.path_for(photo.sample.path or "")
        self.copy = ""

    @staticmethod
    @abc.abstractmethod
    def path_for(photo: str) -> str: ...

    @abc.abstractmethod
    def text(self) -> str:
        """The caption that the file holds."""

    @abc.abstractmethod
    def clear(self) -> None:
        """Takes out the caption, which is another photo's."""

    @abc.abstractmethod
    def wants_caption(self) -> bool:
        """Whether a caption from the model would be of use to it."""

    @abc.abstractmethod
    def _with(self, entry: Entry) -> tuple[bytes | None, Entry, bool]:
        """Its content with the caption, the entry for that, and whether a user's text is gone."""

    @property
    def known(self) -> list[Entry]:
        return self.journal.entries(self.name)

    def inode(self) -> int:
        return os.stat(self.path).st_ino if os.path.exists(self.path) else 0

    def is_users(self, text: str, correcting: bool = False) -> bool:
        """A text that a user has deleted counts too. One correction may replace another."""
        if not text.strip():
            was_written = any(e.caption.text and (e.seen or not e.place) for e in self.known)
            return was_written and files.exists(self.path)
        ours = (plain(e.caption.text) for e in self.known if correcting or not e.corrected)
        forms = {plain(xmp.storable(form)) for each in ours for form in (each, alt_text(each))}
        return plain(xmp.storable(text)) not in forms

    def users_text(self) -> str | None:
        """The caption in it, if that is a user's and stays."""
        return text if not self._redo and self.is_users(text := self.text()) else None

    def write(self, entry: Entry | None) -> bool:
        """Puts in the caption where no user's text is. Returns whether the file has changed."""
        with self.journal.held():
            last = self.known[-1] if self.known else Entry()
            before = files.read_bytes(self.path) if files.exists(self.path) else None
            content, entry, replaces = self._with(entry) if entry else (before, last, False)
            entry = self.journal.about(self.photo, entry)
            if content != before:
                self.copy = keep_copy(self.path) if replaces and before else ""
                self.journal.add(self.name, dataclasses.replace(entry, seen=""))
                if content is None:
                    files.remove(self.path)
                else:
                    files.write_bytes(self.path, content, like=self.photo.place)
            seen = dataclasses.replace(entry, seen=text_hash(self.text()), inode=self.inode())
            self.journal.add(self.name, seen, alone=True)
        return content != before

    def _stays(self, text: str, entry: Entry) -> bool:
        return not self._redo and self.is_users(text, entry.corrected)


class TextSidecar(Sidecar):
    """One line of UTF-8, since kohya's scripts read only the first. They refuse an empty file."""

    @staticmethod
    def path_for(photo: str) -> str:
        return f"{os.path.splitext(photo)[0]}.txt"

    def text(self) -> str:
        return text_files.read_text(self.path).strip() if files.exists(self.path) else ""

    def clear(self) -> None:
        files.remove(self.path)

    def wants_caption(self) -> bool:
        return not self.is_users(self.text()) or self._redo

    def _with(self, entry: Entry) -> tuple[bytes | None, Entry, bool]:
        held, text = self.text(), plain(entry.caption.text)
        entry = dataclasses.replace(entry, keywords=(), inherited="")
        if self._stays(held, entry):
            return files.read_bytes(self.path), self.known[-1] if self.known else Entry(), False
        if text and text == held:
            return files.read_bytes(self.path), entry, False
        replaces = bool(held) and self.is_users(held, entry.corrected)
        return f"{text}\n".encode() if text else None, entry, replaces


class XmpSidecar(Sidecar):
    """The description, the alt text and the keywords. A user may own any of them.

    An existing `photo.xmp` is updated, unless it may be another photo's too.
    """

    def __init__(self, photo: PhotoFile, journal: Journal, redo: bool, is_shared: bool) -> None:
        super().__init__(photo, journal, redo, is_shared)
        found = rotation.sidecars_of(photo.sample.path or "")
        if found and not is_shared:
            self.path = found[0]
        self._beneath = [path for path in found if path != self.path]

    @staticmethod
    def path_for(photo: str) -> str:
        return f"{photo}.xmp"

    def _read(self, path: str) -> xmp.Xmp:
        return xmp.Xmp(files.read_bytes(path) if files.exists(path) else b"", path)

    def text(self) -> str:
        return self._description(self._read(self.path))

    def _description(self, packet: xmp.Xmp, correcting: bool = False) -> str:
        """A user's goes first, unless it is only our copy of what the other field once said."""
        first, second = ("" if is_stock(t) else t for t in map(packet.text, _DESCRIPTIONS))
        if first and self.is_users(first, correcting) or self._was_seen(second):
            return first
        return second if second and self.is_users(second, correcting) else first

    def clear(self) -> None:
        packet = self._read(self.path)
        for field in (*_DESCRIPTIONS, xmp.ALT_TEXT):
            packet.remove(field)
        packet.change_keywords([], self._added_keywords())
        files.write_bytes(self.path, packet.content())

    def wants_caption(self) -> bool:
        for path in (self.path, *self._beneath):
            self._read(path)  # A damaged one is reported before the work.
        return True

    def _added_keywords(self) -> set[str]:
        has_file = files.exists(self.path)
        return {keyword for entry in self.known for keyword in entry.keywords if has_file}

    def _with(self, entry: Entry) -> tuple[bytes | None, Entry, bool]:
        last, exists = self.known[-1] if self.known else Entry(), files.exists(self.path)
        if last.corrected and exists and not (entry.corrected or self._redo):
            entry = last  # A correction from a table outlasts a run without that table.
        packet, ours = self._read(self.path), self._added_keywords()
        found, text = packet.content(), plain(entry.caption.text)
        written = {keyword for e in self.known if e.seen or not e.place for keyword in e.keywords}
        deleted = {k for k in ours & written if not packet.has_keyword(k) and not self._redo}

        sources = [self.photo.content(last.content).digest, *map(files.digest, self._beneath)]
        inherited, beneath = files.fingerprint(sources), []
        if inherited != last.inherited or not exists:
            beneath = self._inherit(packet, ours)
        replaces = self._set_texts(packet, text, entry)

        labels = list(dict.fromkeys(mention.label for mention in entry.caption.mentions))
        added = tuple(k for k in labels if k in deleted or k in ours or not packet.has_keyword(k))
        packet.change_keywords([k for k in added if k not in deleted], ours - set(labels), beneath)
        is_same = exists and packet.content() == found
        content = files.read_bytes(self.path) if is_same else packet.content()
        return content, dataclasses.replace(entry, keywords=added, inherited=inherited), replaces

    def _inherit(self, packet: xmp.Xmp, ours: set[str]) -> list[str]:
        """Fills the fields that are missing or only ours. Returns the photo's IPTC keywords."""
        embedded, source = read_embedded(self.photo.place), xmp.Xmp()
        for other in (*map(self._read, self._beneath), embedded.packet):
            source.take_from(other)
        is_described = any(t and not is_stock(t) for t in map(source.text, _DESCRIPTIONS))
        for field in (*_DESCRIPTIONS, xmp.ALT_TEXT):
            held = packet.text(field)
            is_ours = is_stock(held) or not self.is_users(held)
            has_other = source.text(field) if field == xmp.ALT_TEXT else is_described
            if is_ours and has_other and len(packet.values(field)) < 2:
                packet.remove(field)
        if source.keywords():
            packet.change_keywords([], ours)
        packet.take_from(source)
        return embedded.iptc_keywords

    def _set_texts(self, packet: xmp.Xmp, text: str, entry: Entry) -> bool:
        """Sets the descriptions so that neither hides the other. True if a user's text is gone."""
        held = {field: packet.text(field) for field in (*_DESCRIPTIONS, xmp.ALT_TEXT)}
        own = self._description(packet, entry.corrected)
        description = own if self._stays(own, entry) else text
        replaces = False
        for field, old in held.items():
            new = alt_text(text) if field == xmp.ALT_TEXT else description
            is_users = not is_stock(old) and self.is_users(old, entry.corrected)
            if field != xmp.ALT_TEXT:
                is_mirror = field == xmp.IMAGE_DESCRIPTION and self._was_seen(old)
                is_users &= bool(old) and not (is_mirror and not self._redo)
            if field == xmp.IMAGE_DESCRIPTION and not old and description != text:
                continue  # Immich shows the user's text as it is, and a copy would go stale.
            if old != new and (self._redo or not is_users):
                packet.set_text(field, new)
                replaces |= is_users and bool(old)
        return replaces

    def _was_seen(self, text: str) -> bool:
        return any(text_hash(text) == entry.seen for entry in self.known)


def alt_text(caption: str) -> str:
    """As many whole sentences as fit, or else as many words."""
    if len(caption) <= MAX_ALT_TEXT:
        return caption
    sentences = re.match(r'.*[.!?]"?(?= )', caption[: MAX_ALT_TEXT + 1])
    words = textwrap.wrap(caption, MAX_ALT_TEXT - 1)[0]
    return sentences[0] if sentences else f"{words}…"


KINDS: dict[str, type[Sidecar]] = {"txt": TextSidecar, "xmp": XmpSidecar}


def knows(entries: Sequence[Entry], text: str) -> bool:
    """Whether these entries wrote or saw this text."""
    return any(text_hash(text) in (e.seen, text_hash(e.caption.text)) for e in entries)
