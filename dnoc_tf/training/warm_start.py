"""Training on from a run, an export or a preset, with the words and labels that new data adds."""

import dataclasses
import os
import re
from typing import Any

import numpy as np

from dnoc_tf.common import files, migrations
from dnoc_tf.common.errors import DnocError, check_same
from dnoc_tf.modeling.plus.slot_encoder import FIRST_KNOWN, UNKNOWN
from dnoc_tf.modeling.writer import Writer, check_frozen
from dnoc_tf.records.manifest import Records
from dnoc_tf.serving import presets, stored
from dnoc_tf.serving.export_info import INFO_FILE, ExportInfo
from dnoc_tf.text.vocabulary import UNK_ID, Vocabulary
from dnoc_tf.training.experiment import Training
from dnoc_tf.training.run import Run
from dnoc_tf.vision.recognisers.calibration import Calibration

_WORD_AXES = {"words/embeddings": 0, "output/kernel": 1, "output/bias": 0, "sequence_model/bias": 0}
_WORD_AXES |= {"meanings/when_true": 0}
"""The weights that have a row for each word, by the end of their paths."""
_LABELS = "labels/embeddings"
_FIRST_STATE = re.compile(r"\bimage/(kernel|bias)$")
"""If this map gave both h and c, each of the two starts as a copy of it."""
_QUERY_MAP = re.compile(r"\bmemory.query/kernel$")
"""A model that lacks this map gets the same reads by applying it to its keys."""
_OF_THE_ENCODER = re.compile(r"\b(photo|looks|photo_in|photo_seen|looks_in|meaning_in|meanings)/")
_OF_THE_VOCABULARY = re.compile(r"meanings/(table|lengths|usual_photos)$|\bphrasebook/")
"""Constants that each run makes for its own words, and those that earlier versions stored."""


@dataclasses.dataclass(frozen=True)
class WarmStart:
    """An earlier model.

    Attributes:
      weights: By their names in a run of format `version`.
    """

    name: str
    vocabulary: Vocabulary
    weights: dict[str, np.ndarray]
    version: int
    vision: dict[str, Any]
    held_out: list[str]
    frozen: dict[str, Any]
    calibration: Calibration | None

    @classmethod
    def of(cls, settings: Training) -> "WarmStart | None":
        if not settings.warm_start:
            return None
        earlier = cls.open(settings.warm_start)
        if not settings.new_encoder:
            return earlier
        kept = {n: w for n, w in earlier.weights.items() if not _OF_THE_ENCODER.search(n)}
        return dataclasses.replace(
            earlier, weights=kept, calibration=None, vision=earlier.vision | {"encoder": None}
        )

    @classmethod
    def open(cls, name: str) -> "WarmStart":
        if run := Run.find(files.absolute(name)):
            weights = run.best_weights() | run.constants()
            about = run.version, run.vision, run.held_out, run.frozen, run.calibration()
            return cls(name, run.vocabulary(), weights, *about)
        if not files.exists(os.path.join(folder := presets.folder_of(name), INFO_FILE)):
            raise DnocError(
                f"Training.warm_start is {name!r}, which is not a run folder, an export or a "
                f"preset ({', '.join(presets.PRESETS)})."
            )
        info, vocabulary = ExportInfo.read(folder), stored.read_config(folder)["vocabulary"]
        calibration = stored.read_calibration(folder) if info.recognises else None
        about = migrations.VERSIONS["run"], info.vision, info.held_out, info.frozen, calibration
        return cls(name, Vocabulary.from_json(vocabulary), stored.read_weights(folder), *about)

    def check(self, records: Records, model: Writer) -> None:
        """Refuses what would mean something else to these weights, even at the same width."""
        if not set(records.held_out) <= set(self.held_out):
            raise DnocError(f"{self.name} was trained on objects that this run holds out.")
        if self.frozen:
            check_frozen(model, self.frozen)
        remedies = {"encoder": "Use the same, or set Training.new_encoder = True."}
        remedies |= {"detector": "Use the same."} if model.widths.detector_key else {}
        for part in filter(self.vision.get, remedies):
            found = {part: records.vision[part]}
            check_same(self.vision, found, f"{self.name} was trained", remedies[part])

    def give_to(self, model: Writer) -> None:
        """Sets the weights that `model` shares with this one. It may have further ones."""
        own = {migrations.weight_name(w.path, self.version): w for w in model.weights}
        weights = dict(self.weights)
        for query in filter(_QUERY_MAP.search, weights.keys() - own.keys()):
            matrix = weights.pop(query)
            for name in (query.replace("query/kernel", f"key/{n}") for n in ("kernel", "bias")):
                weights[name] = weights[name] @ matrix.T
        for name, array in weights.items():
            if _OF_THE_VOCABULARY.search(name):
                continue
            grown = self._grown(own[name].path, array, model.vocabulary) if name in own else None
            if grown is not None and _FIRST_STATE.search(name):
                grown = np.tile(grown, max(1, own[name].shape[-1] // grown.shape[-1]))
            if grown is None or grown.shape != own[name].shape:
                raise DnocError(
                    f"The weights of {self.name} do not fit this config's model, at {name}."
                )
            own[name].assign(grown)

    def _grown(self, path: str, array: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        """New words start as <UNK> and share its chance. New labels start as the unknown one."""
        if path.endswith(_LABELS):
            added = len(vocabulary.known) - len(self.vocabulary.known)
            end = FIRST_KNOWN + len(self.vocabulary.known)
            return np.concatenate([array[:end], array[[UNKNOWN] * added], array[end:]])
        axis = next((axis for end, axis in _WORD_AXES.items() if path.endswith(end)), None)
        if axis is None:
            return array
        rows = np.array(self.vocabulary.encode(vocabulary.words))
        grown = array.take(rows, axis)
        if path.endswith("bias"):
            grown[rows == UNK_ID] -= np.log((rows == UNK_ID).sum())
        return grown
