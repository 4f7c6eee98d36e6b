"""Decides which images need the model, and gives each caption to the table and the sidecars."""

import contextlib
from collections.abc import Iterator, Sequence

from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import image_folder
from dnoc_tf.outputs.journal import Entry
from dnoc_tf.outputs.output_file import OutputFile
from dnoc_tf.outputs.photo_file import PhotoFile
from dnoc_tf.outputs.sidecars import Sidecars
from dnoc_tf.text.caption import Caption, with_text


class Destinations:
    """Where a run's captions are kept. Images are given by their index in `photos`.

    A correction in the table goes on to the sidecars. A user's text in a sidecar stays there.

    Attributes:
      samples: The images, under the names that the table has for them.
      captions: For each image that is done, what the table holds, or without one the sidecars.
      corrected: The images for which a user has written or accepted that.
      to_caption: The images that need the model.
      incomplete: How many of the others lack a required mention.
    """

    def __init__(
        self,
        photos: Sequence[PhotoFile],
        settings: str,
        output: OutputFile | None,
        sidecars: Sidecars | None,
    ) -> None:
        self.photos, self.output, self.sidecars = photos, output, sidecars
        self.samples = output.samples if output else [photo.sample for photo in photos]
        self.captions: dict[int, Caption] = {}
        self.corrected: set[int] = set()
        self.incomplete = self._new = 0
        self._settings = settings
        self._kept = [
            (output.kept(index) if output else None) or (sidecars.kept(index) if sidecars else None)
            for index in range(len(photos))
        ]
        self.to_caption = {
            index: photo.sample
            for index, photo in enumerate(photos)
            if not self._kept[index] and (output or not sidecars or sidecars.want_caption(index))
        }

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        samples: Sequence[Sample],
        settings: str,
        table: str | None = None,
        kinds: Sequence[str] = (),
        redo: bool = False,
        folders: Sequence[str] = (),
    ) -> Iterator["Destinations"]:
        """Holds the outputs, which are whole if the block ends.

        Args:
          settings: A hash of all that decides a caption, but for its image.
          kinds: Those of the sidecars to write.
          folders: Those that were given, in which photos may have moved.
        """
        photos = list(map(PhotoFile, samples))
        if table or kinds:  # A photo that was given twice is kept once.
            first = {photo.place: photo for photo in reversed(photos)}
            photos = [photo for photo in photos if not photo.place or first[photo.place] is photo]
        with contextlib.ExitStack() as stack:
            output = table and stack.enter_context(OutputFile.open(table, photos, settings, redo))
            sidecars = Sidecars(kinds, photos, settings, redo, folders) if kinds else None
            yield cls(photos, settings, output or None, sidecars)
        if sidecars:
            sidecars.finish()
        if table:
            image_folder.point_at_photos(table, photos)

    def add(
        self, index: int, new: Caption | None = None, incomplete: bool = False
    ) -> Caption | None:
        """Takes a `new` caption, or None for an image that needs none. Returns what is now held."""
        entry, photo = self._kept[index], self.photos[index]
        if new is not None and (self.output or self.sidecars):
            entry = Entry(new, self._settings, photo.inputs, photo.content(), incomplete=incomplete)
        elif new is not None:  # Nothing is kept, so the photo needs no hash.
            entry = Entry(new, incomplete=incomplete)
        if entry and self.output:
            self.output.add(index, entry)
        if self.sidecars:
            self.sidecars.add(index, entry)
        caption, corrected = (entry.caption, entry.corrected) if entry else (None, False)
        own = self.sidecars.users_text(index) if self.sidecars and not self.output else None
        if own is not None:
            caption, corrected = with_text(caption or Caption("", ""), own), True
        if caption is not None:
            self.captions[index] = caption
        if corrected:
            self.corrected.add(index)
        self.incomplete += bool(entry and entry.incomplete and not corrected)
        self._new += new is not None
        return caption

    def summary(self) -> str:
        """One line on what was kept and what was done. A first run of `--output` needs none."""
        kept, others = len(self.captions) - self._new, self.output.others if self.output else 0
        if not (kept or others or self.sidecars or self.output and self.output.had_rows):
            return ""
        parts = [f"Captioned {self._new:,} and kept {kept:,} of {len(self.samples):,} image(s)"]
        if self.corrected:
            parts.append(f"your own text stays for {len(self.corrected):,}")
        if others:
            parts.append(f"{others:,} row(s) of other images stay")
        if self.sidecars:
            parts.append(f"wrote {self.sidecars.written:,} sidecar(s)")
        return "; ".join(parts) + "."
