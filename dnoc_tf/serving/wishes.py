"""What a caller wants of an image's objects: which count, how each is said, which must be."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dnoc_tf.formats.detections import Detections
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.formats.things import Objects
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.text import names

if TYPE_CHECKING:
    from dnoc_tf.serving.things import Things

_MAX_DETECTIONS = 300
"""This many of the best are used, and all that must be mentioned."""


class Wishes:
    """Applies a labels file and a lowest score, as far as the export can follow them."""

    def __init__(self, info: ExportInfo, labels: Labels, min_score: float) -> None:
        if labels.spoken:
            info.require_plus("says labels as they are, without spoken names")
        self._info = info
        self._min_score = np.float32(min_score)
        self._spoken = {names.label_key(label): said for label, said in labels.spoken.items()}
        self._as_typed = set(map(names.label_key, labels.as_typed))
        numbered = labels.by_id if labels.spoken else labels.numbered(0)
        self._aliases = {str(key): label for key, label in numbered.items()}
        for label in labels.listed or labels.by_id.values():  # A label may itself be a number.
            self._aliases.pop(label, None)
        self._aliases |= labels.aliases

    def say_as(self, objects: Objects) -> None:
        """Also takes the spoken names of a list of objects. Those of the labels file win."""
        spoken = {names.label_key(label): said for label, said in objects.items() if any(said)}
        self._spoken = spoken | self._spoken

    def chosen(self, found: Detections, wanted: Collection[str]) -> Detections:
        """Those that are sure enough or required, best first, under labels that the model takes."""
        found = found.best()
        labels = np.array(list(map(self._label, found.labels)), object)
        if found.sources is not None:  # A recognised "747" is no class number.
            labels = np.where(found.sources == "", labels, found.labels)
        found = found.replace(labels=labels)
        sure = (found.scores >= self._min_score) & (np.arange(len(found)) < _MAX_DETECTIONS)
        kept = sure | self._required(found.labels, wanted)
        found = found.map(lambda column: column[kept])
        if self._info.open_vocabulary:
            return found
        known = [self._info.trained.get(names.label_key(label)) for label in found.labels]
        if None in known:
            self._info.require_plus(f"does not know the label '{found.labels[known.index(None)]}'")
        return found.replace(labels=np.array(known, object))

    def restored(self, found: Detections, plain: Detections, wanted: Collection[str]) -> Detections:
        """Puts back the required objects of `plain` that recognised things have pushed out."""
        lost = [name for name in wanted if self._first(found.labels, name) is None]
        plain = self.chosen(plain, lost)
        back = np.isin(plain.labels, plain.labels[self._required(plain.labels, lost)])
        if not back.any():
            return found
        rows = plain.map(lambda column: column[back]).replace(
            sources=np.full(back.sum(), "", object)
        )
        in_its_place = (found.boxes[:, None] == rows.boxes).all(2).any(1)
        kept = ~in_its_place | self._required(found.labels, wanted)
        columns = found.map(lambda column: column[kept]).columns()
        joined = {name: np.concatenate([columns[name], getattr(rows, name)]) for name in columns}
        return Detections(**joined).best()

    def marked(self, found: Detections, wanted: Collection[str], things: "Things") -> Detections:
        """With the columns `names` and `mention`. Recognised things are required, room allowing."""
        sources = [""] * len(found) if found.sources is None else found.sources
        said = [
            things.name_of(label, source)
            if source and not self._is_renamed(label)
            else self._name(label)
            for label, source in zip(found.labels, sources, strict=True)
        ]
        mention = self._required(found.labels, wanted)
        for place in (place for place, source in enumerate(sources) if source):
            mention[place] |= len(set(found.labels[mention])) < self._info.max_mentions
        return found.replace(names=np.array(said, object), mention=mention)

    def _is_renamed(self, label: str) -> bool:
        return names.label_key(label) in self._spoken

    def why_unmet(self, found: Detections, wanted: Collection[str]) -> str:
        for name in wanted:
            if self._first(found.labels, name) is None:
                there = ", ".join(dict.fromkeys(found.labels)) or "nothing"
                return f"'{name}' cannot be mentioned, since it was not detected (found: {there})."
        return ""

    def _label(self, written: str) -> str:
        label = self._aliases.get(written, written)
        return self._aliases.get(label, label)

    def _first(self, labels: Sequence[str], wanted: str) -> int | None:
        """The first detection that `wanted` names: by label, spoken name or a label's last word."""
        key, keys = names.label_key(self._label(wanted)), list(map(names.label_key, labels))
        spoken = [names.label_key(self._spoken.get(k, ("",))[0]) for k in keys]
        ways = keys, spoken, [k.rpartition(" ")[2] for k in keys]
        return next((options.index(key) for options in ways if key in options), None)

    def _required(self, labels: Sequence[str], wanted: Collection[str]) -> np.ndarray:
        places = {self._first(labels, name) for name in wanted}
        return np.array([place in places for place in range(len(labels))], bool)

    def _name(self, label: str) -> Sequence[str]:
        """A label's `Name`, or empty strings where the export knows it."""
        key = names.label_key(label)
        if not self._info.open_vocabulary or (
            key in self._info.trained and key not in self._spoken
        ):
            return ("",) * 4
        spoken, plural = self._spoken.get(key, ("", ""))
        return names.name_of(spoken or label, plural or None, bool(spoken) or key in self._as_typed)
