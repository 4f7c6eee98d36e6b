"""What a request says of each label. It looks words up, and leaves the decisions to `select`."""

from collections.abc import Sequence

import numpy as np

from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections, Origin
from dnoc_tf.formats.things import Objects
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.request import Request
from dnoc_tf.text import names, tokens

Labelled = dict[tuple[str, str], bool]
"""Sources with their labels, and whether each name is binding."""


def labels_in(*found: Detections) -> Labelled:
    rows = (zip(each.sources, each.labels, each.binding, strict=True) for each in found)
    return {(source, label): bool(binding) for row in rows for source, label, binding in row}


class Lexicon:
    """A request, as it bears on one model.

    Args:
      objects: The list in use, unless it is the built-in one. The labels file's spoken names win
        over its.

    Attributes:
      meanings: For each name that must be said, the `label_key`s that it stands for, best first.
    """

    def __init__(self, request: Request, info: ExportInfo, objects: Objects | None) -> None:
        self.request, self._info, self._objects = request, info, objects or {}
        labels, listed = request.labels, self._objects
        # The empty list is --objects=coco: the detector's own classes.
        every = info.labels if objects == {} else [*listed, *(said[0] for said in listed.values())]
        self._listed = set(map(names.label_key, every))
        kinds = {label: said[2] for label, said in listed.items() if said[2:]} | labels.kinds
        self._kinds = {names.label_key(label): names.label_key(k) for label, k in kinds.items()}
        spoken = {
            label: said[:2] for label, said in listed.items() if any(said[:2])
        } | labels.spoken
        self._spoken = {names.label_key(label): said for label, said in spoken.items()}
        numbered = labels.by_id if labels.spoken else labels.numbered(0)
        self._aliases = {str(key): label for key, label in numbered.items()}
        for label in labels.listed or labels.by_id.values():  # A label may itself be a number.
            self._aliases.pop(label, None)
        self._aliases |= labels.aliases
        required = filter(None, (*request.mention, request.subject))
        self.meanings = {name: self._labels_for(name) for name in required}

    def labelled(self, found: Detections, rows: np.ndarray | bool = True) -> Detections:
        """With these rows' labels as the labels file has them, in place of numbers or aliases."""
        labels = np.where(
            rows, np.array(list(map(self._label, found.labels)), object), found.labels
        )
        if not self._info.open_vocabulary:  # It knows only its detector's exact spellings.
            labels[:] = [self._info.trained.get(names.label_key(x), x) for x in labels]
        return found.replace(labels=labels)

    def as_printed(self, found: Detections) -> Detections:
        """Of listed names that share a word, a thing gets the one whose words are read on it."""
        labels, is_text = found.labels.copy(), found.sources == Origin.TEXT
        middles = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
        for row in np.flatnonzero((found.sources == Origin.OBJECTS) & is_text.any()):
            on_it = ((middles >= found.boxes[row, :2]) & (middles <= found.boxes[row, 2:])).all(1)
            read = set(tokens.words(" ".join(labels[is_text & on_it])))
            words = {
                each: {*tokens.words(self._said(each))} for each in (labels[row], *self._objects)
            }
            own = words[labels[row]]
            labels[row] = max(
                (each for each in words if words[each] & own),
                key=lambda each: len(words[each] & read),
                default=labels[row],
            )
        return found.replace(labels=labels)

    def with_kinds(self, found: Detections) -> Detections:
        """With the caller's kinds. A sole coined name with no box is said as a subject is."""
        if found.nouns is not None:
            pairs = zip(map(names.label_key, found.labels), found.nouns, strict=True)
            found = found.replace(
                nouns=np.array([self._kinds.get(*pair) for pair in pairs], object)
            )
        given = found.labels[found.sources == Origin.DETECTIONS]
        if (
            self.request.subject
            or len(given) != 1
            or not names.is_coined(name := self._said(given[0]))
        ):
            return found
        is_subject = (found.labels == given[0]) & (found.boxes == WHOLE_PHOTO).all(1)
        rows = np.where(is_subject[:, None], names.proper(names.spoken(name)), "").astype(object)
        return found.replace(names=rows, mention=is_subject) if is_subject.any() else found

    def tensors(self, binding: Labelled, empty: Sequence[bool] = (False,)) -> RequestTensors:
        """The request with a row for each label. Some images may have been called `empty`."""
        keys, request = [names.label_key(label) for _, label in binding], self.request
        said = [self._name(*pair) for pair in binding]
        unwanted = [
            tokens.has_phrase(tokens.words(name[0] or key), request.exclude)
            or (request.only_listed and not is_binding and key not in self._listed)
            for key, name, is_binding in zip(keys, said, binding.values(), strict=True)
        ]
        ranks = [
            [len(m) - m.index(k) if k in m else 0 for m in self.meanings.values()] for k in keys
        ]
        return RequestTensors(
            keys=list(map("/".join, binding)),
            names=np.array(said, object).reshape(-1, 4),
            renamed=[key in self._spoken for key in keys],
            unwanted=unwanted,
            meanings=np.array(ranks, np.int32).reshape(len(keys), len(self.meanings)),
            min_score=request.min_score,
            excluded=request.exclude,
            setting_only=np.array(empty) | request.only_listed,
            detail=request.detail,
        )

    def _label(self, written: str) -> str:
        label = self._aliases.get(written, written)
        return self._aliases.get(label, label)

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

    def _said(self, label: str) -> str:
        return self._spoken.get(names.label_key(label), ("",))[0] or label

    def _name(self, source: str, label: str) -> Sequence[str]:
        """A label's `Name`, as it was typed; or empty strings where the model knows best."""
        key, said = names.label_key(label), self._said(label)
        if key in self._kinds and (said[0].isupper() or names.is_coined(said)):
            return names.proper(names.spoken(said))
        if key in self._spoken:
            spoken, plural = self._spoken[key]
            return names.name_of(spoken or label, plural or None, as_typed=True)
        if label == self.request.subject or source == Origin.EXAMPLES and label[0].isupper():
            return names.proper(label)
        is_known = source in (Origin.BUILT_IN, Origin.TEXT) or key in self._info.trained
        if not self._info.open_vocabulary or is_known and source not in Origin.ASKED_FOR:
            return names.UNSET
        return names.name_of(label, None, as_typed=True)
