"""A run folder: what it holds, and how a model comes back from it."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import gin
import keras
import numpy as np

from dnoc_tf.common import arrays, files, locks, migrations
from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.writer import Writer, check_frozen
from dnoc_tf.records.manifest import Records, check_same_vision
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.training import config
from dnoc_tf.training.experiment import Training
from dnoc_tf.vision.recognisers import calibration
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.scene import Widths

_INFO, _CONFIG, _VOCABULARY = "run.json", "operative_config.gin", "vocabulary.json"
_BEST, _HISTORY, _CONSTANTS = "best.npz", "history.json", "constants.npz"


@dataclasses.dataclass(frozen=True)
class Run:
    """A run folder that has been started.

    Attributes:
      bindings: What the user's gin files and flags bound.
      train_content: The hash of the training records.
      vocabulary_hash: `Vocabulary.fingerprint()`.
      frozen: `Writer.frozen()`.
      version: Of the folder's format. A run that is resumed stays in its own.
    """

    folder: str
    bindings: dict[str, str]
    records_dir: str
    train_content: str
    vision: dict[str, Any]
    vision_config: dict[str, Any] | None
    widths: Widths
    held_out: list[str]
    notice: str
    vocabulary_hash: str
    frozen: dict[str, Any] = dataclasses.field(default_factory=dict)
    version: int = migrations.VERSIONS["run"]

    @classmethod
    def find(cls, folder: str) -> "Run | None":
        """The run in `folder`, or None if none has been started there."""
        path = os.path.join(folder, _INFO)
        if not files.exists(path):
            return None
        fields, version = migrations.read(path, "run")
        fields["bindings"] = migrations.current(fields["bindings"])
        return cls(folder, **{**fields, "widths": Widths(**fields["widths"])}, version=version)

    @classmethod
    def open(cls, folder: str) -> "Run":
        run = cls.find(folder)
        if run is None:
            raise DnocError(f"{folder} is not a run folder: it has no {_INFO}. Check --model_dir.")
        return run

    @classmethod
    def check_usable(cls, folder: str, bindings: Mapping[str, str]) -> "Run | None":
        """Returns the run to resume, if any. Refuses a folder that holds something else."""
        run = cls.find(folder)
        if run is None:
            ours = (locks.LOCK_FILE, _INFO, _CONFIG, _VOCABULARY, _CONSTANTS, calibration.FILE)
            if any(not name.startswith(ours) for name in files.list_dir(folder)):
                raise DnocError(f"{folder} holds other files. Choose an empty --model_dir.")
        elif changed := [
            n for n in {**run.bindings, **bindings} if run.bindings.get(n) != bindings.get(n)
        ]:
            there, here = (side.get(changed[0], "the default") for side in (run.bindings, bindings))
            raise DnocError(
                f"{folder} holds a run with a different config: {changed[0]} is {there} there and "
                f"{here} here. Choose another --model_dir."
            )
        return run

    @classmethod
    def start(
        cls,
        folder: str,
        bindings: dict[str, str],
        gin_text: str,
        records: Records,
        model: Writer,
        calibrated: Calibration | None = None,
    ) -> "Run":
        vocabulary = model.vocabulary
        run = cls(
            folder,
            bindings,
            records.folder,
            records.split("train").content,
            records.vision,
            records.vision_config,
            records.widths,
            records.held_out,
            records.notice,
            vocabulary.fingerprint(),
            model.frozen(),
        )
        files.write_text(run.path(_CONFIG), gin_text)
        files.write_json(run.path(_VOCABULARY), vocabulary.to_json())
        if constants := {w.path: w.numpy() for w in model.non_trainable_weights}:
            arrays.write(run.path(_CONSTANTS), constants)
        if calibrated:
            calibrated.write(run.path(calibration.FILE))
        fields = dataclasses.asdict(run) | {"widths": run.widths._asdict()}
        del fields["folder"], fields["version"]
        migrations.write(run.path(_INFO), "run", fields)
        return run

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    @property
    def best_path(self) -> str:
        return self.path(_BEST)

    def gin_text(self) -> str:
        return migrations.gin_text(files.read_bytes(self.path(_CONFIG)).decode())

    def vocabulary(self) -> Vocabulary:
        path = self.path(_VOCABULARY)
        vocabulary = Vocabulary.from_json(stored := files.read_json(path))
        phrases = sorted(stored.get("phrases", {}).items())  # In the hash of versions 2 and 3.
        if vocabulary.fingerprint(*phrases) != self.vocabulary_hash:
            raise DnocError(
                f"{path} is not the vocabulary that this run's checkpoints were trained with."
            )
        return vocabulary

    def records(self, folder: str | None = None) -> Records:
        """The run's own records, or others from the same vision models."""
        records = Records.open(folder or self.records_dir)
        check_same_vision(records.folder, records.vision, self.vision)
        return records

    def history(self) -> list[dict[str, Any]]:
        """Each validated epoch's number, step, seconds so far and scores."""
        return files.read_json(self.path(_HISTORY)) if files.exists(self.path(_HISTORY)) else []

    def log_epoch(self, entry: dict[str, Any]) -> None:
        earlier = [other for other in self.history() if other["epoch"] < entry["epoch"]]
        files.write_json(self.path(_HISTORY), [*earlier, entry])

    def named_weights(self, model: Writer) -> dict[str, keras.Variable]:
        """A model's weights, by their names in this run's checkpoints and `best.npz`."""
        named = {migrations.weight_name(w.path, self.version): w for w in model.trainable_weights}
        assert len(named) == len(model.trainable_weights), "Two layers have the same name."
        return named

    def save_best(self, model: Writer, about: Mapping[str, Any]) -> None:
        """Replaces the best weights. Their score is in the same file, so the two cannot part."""
        stored: dict[str, Any] = {n: w.numpy() for n, w in self.named_weights(model).items()}
        stored["about"] = json.dumps({**about, "vocabulary": self.vocabulary_hash})
        arrays.write(self.best_path, stored)

    def constants(self) -> dict[str, np.ndarray]:
        """The weights that are not trained, by their paths."""
        return arrays.read(path) if files.exists(path := self.path(_CONSTANTS)) else {}

    def calibration(self) -> Calibration | None:
        """That of a writer which `recognises`."""
        if files.exists(path := self.path(calibration.FILE)):
            return Calibration.read(path)
        return Calibration.of_version_2(stored) if (stored := self.constants()) else None

    def new_model(self, settings: Training) -> Writer:
        """An untrained model with this run's vocabulary and constants."""
        gin.parse_config(migrations.run_bindings(self.version))
        model = settings.recipe(self.vocabulary(), self.widths)
        check_frozen(model, self.frozen)
        if model.non_trainable_weights:
            constants = arrays.read(self.path(_CONSTANTS))
            for weight in model.non_trainable_weights:
                weight.assign(constants[weight.path])
        return model

    def best(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What is known of the best epoch, and its weights; both empty before the first."""
        path = self.best_path
        if not files.exists(path):
            return {}, {}
        stored = arrays.read(path)
        about = json.loads(str(stored.pop("about")))
        if about["vocabulary"] != self.vocabulary_hash:
            raise DnocError(f"{path} was trained with another vocabulary than this run's.")
        return about, stored

    def best_weights(self) -> dict[str, np.ndarray]:
        if not (stored := self.best()[1]):
            raise DnocError(f"{self.folder} has no trained model yet. Let its first epoch finish.")
        return stored

    def load_best(self, model: Writer) -> None:
        stored, weights = self.best_weights(), self.named_weights(model)
        for name in {**weights, **stored}:
            if name not in weights or np.shape(stored.get(name, ())) != weights[name].shape:
                raise DnocError(
                    f"The weights in {self.folder} do not fit this config's model, at {name}."
                )
            weights[name].assign(stored[name])

    def restore(self, gin_files: Sequence[str] = (), bindings: Sequence[str] = ()) -> Writer:
        """Configures gin as the run was, with any changes, and returns its best model."""
        config.configure(gin_files, bindings, base=self.gin_text())
        model = self.new_model(Training())
        self.load_best(model)
        return model
