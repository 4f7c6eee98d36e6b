"""Applies what a caller asks for to an image's detections."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dnoc_tf.formats.detections import Detections, Source
from dnoc_tf.formats.label_files import Labels
from dnoc_tf.formats.things import Objects
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.text import names, tokens

if TYPE_CHECKING:
    from dnoc_tf.vision.recognisers.things import Things

MIN_SCORE, DETECTOR_MIN_SCORE = 0.2, 0.3
_MAX_DETECTIONS = 300
"""This many of the best are used, and all that must be mentioned."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a `Captioner` asks of every caption.

    Attributes:
      excluded: Words and phrases, in lower case and in each of their forms.
    """

    labels: Labels
    min_score: float
    excluded: tuple[str, ...] = ()
    detail: bool = False
    only_listed: bool = False

    def check(self, info: ExportInfo) -> None:
        """Refuses what a model cannot do."""
        if self.labels.spoken:
            info.require_open_vocabulary("says labels as they are, without spoken names")
        info.check_options(bool(self.excluded), self.detail, self.only_listed)


class Requests:
    """Drops weak and excluded detections, and attaches each one's name and whether it is required.

    Args:
      objects: The list in use, if it is the caller's. The labels file's spoken names win over its.
      mention: The names that the sentence must say.

    Attributes:
      required_labels: The `label_key` of every label that one of those names stands for.
    """

    def __init__(
        self,
        info: ExportInfo,
        settings: Settings,
        objects: Objects | None,
        mention: Collection[str] = (),
    ) -> None:
        labels = settings.labels
        self.mention = mention
        self._info = info
        self._settings = settings
        listed = objects or {}
        # The empty list is --objects=coco: the detector's own classes.
        every = info.labels if objects == {} else [*listed, *(said[0] for said in listed.values())]
        self._listed = set(map(names.label_key, every))
        spoken = {label: said for label, said in listed.items() if any(said)} | labels.spoken
        self._spoken = {names.label_key(label): said for label, said in spoken.items()}
        self._as_typed = set(map(names.label_key, labels.as_typed))
        numbered = labels.by_id if labels.spoken else labels.numbered(0)
        self._aliases = {str(key): label for key, label in numbered.items()}
        for label in labels.listed or labels.by_id.values():  # A label may itself be a number.
            self._aliases.pop(label, None)
        self._aliases |= labels.aliases
        self._meanings = {name: self._labels_for(name) for name in mention}
        self.required_labels = {key for keys in self._meanings.values() for key in keys}

    def chosen(self, given: Detections) -> Detections:
        """A caller's detections that are sure enough or required, best first, by their labels."""
        given = given.replace(labels=np.array(list(map(self._label, given.labels)), object)).best()
        everywhere = np.ones(len(given), bool)
        kept = self._sure(given) | self._required(given.labels, everywhere)[0]
        return self._as_trained(given.map(lambda column: column[kept]))

    def marked(
        self, found: Detections, eligible: np.ndarray, things: "Things"
    ) -> tuple[Detections, dict[str, str]]:
        """A scene's detections as the writer gets them.

        Recognised things are marked as required too, which the fluent writer heeds only where
        the name is binding.

        Args:
          eligible: Which of them can meet a `mention`.

        Returns:
          Also, for each name of `mention` that none of them meets, a sentence that says so.
        """
        found = found.replace(
            labels=np.array(list(map(self._own_label, found.labels, found.binding)), object)
        )
        required, unmet = self._required(found.labels, eligible)
        sure = self._sure(found)
        there = ", ".join(dict.fromkeys(found.labels[sure & eligible])) or "nothing"
        missing = {
            name: f"'{name}' cannot be mentioned, since it was not detected (found: {there})."
            for name in unmet
        }
        renamed = np.array([names.label_key(label) in self._spoken for label in found.labels], bool)
        recognised = np.isin(found.sources, Source.RECOGNISED)
        said = [
            things.name_of(label, source) if own else self._name(label)
            for label, source, own in zip(
                found.labels, found.sources, recognised & ~renamed, strict=True
            )
        ]
        allowed = np.array(list(map(self._is_allowed, found.labels, said)), bool)
        if self._settings.only_listed:
            listed = [names.label_key(label) in self._listed for label in found.labels]
            allowed &= found.binding | np.array(listed, bool)
        kept, binding = (sure & allowed) | required, found.binding | required | renamed
        for place in np.flatnonzero(recognised & kept):
            required[place] |= len(set(found.labels[required])) < self._info.max_mentions
        said_as = np.array(said, object).reshape(-1, 4)
        found = found.replace(names=said_as, mention=required, binding=binding)
        return self._as_trained(found.map(lambda column: column[kept])), missing

    def _label(self, written: str) -> str:
        label = self._aliases.get(written, written)
        return self._aliases.get(label, label)

    def _own_label(self, label: str, of_caller: bool) -> str:
        """The caller's rows already have their labels, and a listed "747" is no class number."""
        return label if of_caller else self._label(label)

    def _sure(self, found: Detections) -> np.ndarray:
        best = np.arange(len(found)) < _MAX_DETECTIONS
        return best & (found.scores >= np.float32(self._settings.min_score))

    def _labels_for(self, name: str) -> list[str]:
        """The labels that a name stands for: itself, or one of which it is a form."""
        key = names.label_key(self._label(name))
        spoken = [
            label for label, said in self._spoken.items() if key in map(names.label_key, said)
        ]
        trained = [label for label in self._info.trained if key in names.written_forms(label)]
        # Captions call a tennis racket a racket. A hot dog is no dog, which is a class itself.
        shortened = [label for label in self._info.trained if label.endswith(f" {key}")]
        forms = names.name_of(key)[:2]
        return [key, *spoken, *forms, *(trained or shortened * (len(shortened) == 1))]

    def _required(
        self, labels: Sequence[str], eligible: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """Marks the best detection for each name of `mention`. Also gives the names with none."""
        keys = [
            names.label_key(label) if may else ""
            for label, may in zip(labels, eligible, strict=True)
        ]
        required, unmet = np.zeros(len(keys), bool), []
        for name, meanings in self._meanings.items():
            if places := [keys.index(key) for key in meanings if key and key in keys]:
                required[places[0]] = True
            else:
                unmet.append(name)
        return required, unmet

    def _is_allowed(self, label: str, name: Sequence[str]) -> bool:
        return not tokens.has_phrase(tokens.words(name[0] or label), self._settings.excluded)

    def _as_trained(self, found: Detections) -> Detections:
        """For a model that knows only its detector's labels, with their exact spelling."""
        if self._info.open_vocabulary:
            return found
        known = [self._info.trained.get(names.label_key(label)) for label in found.labels]
        if None in known:
            self._info.require_open_vocabulary(
                f"does not know the label '{found.labels[known.index(None)]}'"
            )
        return found.replace(labels=np.array(known, object))

    def _name(self, label: str) -> Sequence[str]:
        """A label's `Name`, or empty strings where the export knows it."""
        key = names.label_key(label)
        if not self._info.open_vocabulary or (
            key in self._info.trained and key not in self._spoken
        ):
            return names.UNSET
        spoken, plural = self._spoken.get(key, ("", ""))
        # DNOC+ says the label "grapes" as "a grape". The fluent writer can say it as it stands.
        as_typed = bool(spoken) or key in self._as_typed or self._info.reads_grid
        return names.name_of(spoken or label, plural or None, as_typed)
