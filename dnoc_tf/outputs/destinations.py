"""Decides which images need the model, and gives each caption to the output and the sidecars."""

from collections.abc import Sequence

from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs.journal import Entry
from dnoc_tf.outputs.output_file import OutputFile
from dnoc_tf.outputs.sidecars import Sidecars
from dnoc_tf.text.caption import Caption, with_text


class Destinations:
    """Where a run's captions are kept. Images are given by their place among the `samples`.

    A correction in the output goes on to the sidecars. A user's text in a sidecar stays there.

    Attributes:
      captions: For each image that is done, what the output holds, or without one the sidecars.
      corrected: The images for which that is a user's text.
      incomplete: How many of the others lack a required mention.
    """

    def __init__(
        self, samples: Sequence[Sample], output: OutputFile | None, sidecars: Sidecars | None
    ) -> None:
        self.samples, self.output, self.sidecars = samples, output, sidecars
        self.captions: dict[int, Caption] = {}
        self.corrected: set[int] = set()
        self.incomplete = self._new = 0
        self._kept = [
            (output.kept(place) if output else None) or (sidecars.kept(place) if sidecars else None)
            for place in range(len(samples))
        ]

    def need_caption(self, place: int) -> bool:
        if self._kept[place]:
            return False
        return bool(self.output or not self.sidecars or self.sidecars.want_caption(place))

    def add(self, place: int, new: Entry | None) -> Caption | None:
        """Takes a `new` caption, or None for an image that needs none. Returns what is now held."""
        entry = new or self._kept[place]
        if entry and self.output:
            self.output.add(place, entry)
        if entry and self.sidecars:
            self.sidecars.add(place, entry)
        caption, corrected = (entry.caption, entry.corrected) if entry else (None, False)
        own = self.sidecars.users_text(place) if self.sidecars and not self.output else None
        if own is not None:
            caption, corrected = with_text(caption or Caption("", ""), own), True
        if caption is not None:
            self.captions[place] = caption
        if corrected:
            self.corrected.add(place)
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
