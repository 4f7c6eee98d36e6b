"""What every writer provides to the trainer, the evaluation and the export."""

import abc
import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import check_same
from dnoc_tf.modeling.choosing import Candidates, Match, Outputs, choose
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.losses import Losses
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.reading import Photographed
from dnoc_tf.selection.request_tensors import RequestTensors
from dnoc_tf.selection.select import MemoryRules, Slots, select
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.scene import Scene, Widths

TextVectors = Callable[[Sequence[str]], np.ndarray]


class TrainingData(NamedTuple):
    """The training split as a writer's batches.

    Attributes:
      epoch: Gives the batches of an epoch, from its number as a tensor. Their order depends only on
        that and the seed. A batch is a named tuple of numeric [B, ...] tensors, among them
        `weights`, [B], which is 0 for a row of padding.
    """

    steps_per_epoch: int
    epoch: Callable[[tf.Tensor], tf.data.Dataset]


class Writer(keras.Model, abc.ABC):
    """Turns scenes into captions. Gin chooses the class, and the trainer makes it.

    Runs store each weight under its Keras path, so every layer needs a name.

    Attributes:
      vocabulary: The detector's labels, and what `own_vocabulary` keeps of the captions' words.
      given_widths: The vectors that the records have.
      widths: Those of them that it reads.
      max_detections: How many of an image's best detections it reads; None for all.
      memory_rules: What its memory can hold.
      backbone: The pretrained model that it reads, as `HubModel.pinned` names it.
    """

    open_vocabulary: ClassVar[bool] = False
    """Whether it takes any label, and follows `Detections.names` and `Detections.mention`."""
    recognises: ClassVar[bool] = False
    """Whether it is made for an image-text encoder, and so for lists of names and examples."""
    options: ClassVar[tuple[str, ...]] = ()
    """What it heeds of a request: any of "excluded", "allowed" (`Offer.allows`) and "detail"."""
    match_weight: ClassVar[float] = 0.0
    """How much the image-text encoder counts in choosing among its candidates."""

    widths: Widths
    max_detections: int | None = None
    memory_rules: MemoryRules
    backbone = ""

    def __init__(self, vocabulary: Vocabulary, widths: Widths) -> None:
        super().__init__(name=type(self).__name__, autocast=False)
        self.vocabulary = vocabulary
        self.given_widths = widths
        self.built = True

    def describe(
        self, scene: Scene, request: RequestTensors, match: Match | None = None
    ) -> Outputs:
        """From a batch of scenes to their captions, in the graph: select, write, choose.

        It also gives `offered`, the labels that passed the request, and `Offer.unmet`.
        """
        slots = select(scene, request, self.memory_rules)
        candidates = self.write(scene, slots, request)
        outputs = choose(candidates, slots.found, request.unfilled, match, self.match_weight)
        offered = slots.offer.found.labels
        if self.open_vocabulary and not self.widths.grid:  # It may have no photo, and no object.
            seen = tf.reduce_any(offered != "", 1) | tf.reduce_any(scene.feature != 0, 1)
            outputs = {
                name: tf.where(
                    tf.reshape(seen, [-1, *[1] * (x.shape.rank - 1)]), x, tf.zeros_like(x)
                )
                for name, x in outputs.items()
            }
        return outputs | {"offered": offered, "unmet": slots.offer.unmet}

    @abc.abstractmethod
    def write(self, scene: Scene, slots: Slots, request: RequestTensors) -> Candidates:
        """Proposes sentences about the photos and the slots. It reads no other detection."""

    @abc.abstractmethod
    def training_data(self, records: Records, batch_size: int, seed: int) -> TrainingData: ...

    @abc.abstractmethod
    def replica_losses(self, batch: Any, layout: type[Layout], seed: tf.Tensor | None) -> Losses:
        """The losses of one device's rows of a batch.

        Args:
          layout: The layout of tokens that suits the device.
          seed: [2] integers for this step and device, from which all randomness is drawn. None
            for validation, which has no dropout.
        """

    def is_decayed(self, path: str) -> bool:
        """Whether the L2 term falls on the weight with this Keras path."""
        return path.endswith("kernel")

    @classmethod
    def own_vocabulary(cls, counted: Vocabulary) -> Vocabulary:
        """The vocabulary of a new run, given the one that was counted in its captions."""
        return counted

    def fill_constants(self, text_vectors: TextVectors, photos: Sequence[Photographed]) -> None:
        """Sets the weights that are not trained. A run that `recognises` does this once.

        Args:
          photos: Some of the training photos that the encoder has seen.
        """

    def use_eight_bits(self) -> None:
        """From now on it may run faster on a CPU, and be neither trained nor exported."""

    def frozen(self) -> dict[str, Any]:
        """Names the pretrained weights that it reads, which runs and presets do not copy."""
        return {}

    def get_config(self) -> dict[str, Any]:
        return {
            "vocabulary": json.loads(json.dumps(self.vocabulary.to_json())),  # Lists for tuples.
            "widths": self.given_widths._asdict(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Writer":
        vocabulary, widths = Vocabulary.from_json(config["vocabulary"]), Widths(**config["widths"])
        return cls(**{**config, "vocabulary": vocabulary, "widths": widths})


def check_frozen(writer: Writer, stored: dict[str, Any]) -> None:
    """Refuses other pretrained weights than those that the writer was trained with."""
    found = dict.fromkeys(stored) | writer.frozen()
    check_same(stored, found, "This model was trained", "Fetch the first.")
