"""What every writer provides to the trainer, the evaluation and the export."""

import abc
import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.losses import Losses
from dnoc_tf.modeling.tensors import fit
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.reading import Photographed
from dnoc_tf.text.tokens import POSSESSIVE
from dnoc_tf.text.vocabulary import Vocabulary
from dnoc_tf.vision.scene import Scene, Widths

TextVectors = Callable[[Sequence[str]], np.ndarray]
SEARCH_OUTPUTS = "total", "weakest"
"""Fields of a beam search's `Found`, which `describe` may also output, for the confidence."""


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
      max_mentions: How many objects `Detections.mention` may require of one caption.
    """

    open_vocabulary: ClassVar[bool] = False
    """Whether it takes any label, and follows `Detections.names` and `Detections.mention`."""
    recognises: ClassVar[bool] = False
    """Whether it is made for an image-text encoder, and so for lists of names and examples."""
    options: ClassVar[tuple[str, ...]] = ()
    """The keyword arguments of its `describe`: any of "excluded", "allowed" and "detail"."""

    widths: Widths
    max_detections: int | None = None
    max_mentions: int = 0

    def __init__(self, vocabulary: Vocabulary, widths: Widths) -> None:
        super().__init__(name=type(self).__name__, autocast=False)
        self.vocabulary = vocabulary
        self.given_widths = widths
        self.built = True

    @abc.abstractmethod
    def describe(self, scene: Scene) -> dict[str, tf.Tensor]:
        """Writes a caption for each scene of a batch, in the graph. Returns `outputs`.

        Of its `options`, `excluded` is [E] lower-case words and phrases that it must not write.
        `allowed`, [W], unless it is empty, has the only words that it may write beside the memory's
        names. `detail` is a boolean that asks for several sentences.
        """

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

    def own_vocabulary(self, counted: Vocabulary) -> Vocabulary:
        """The vocabulary of a new run, given the one that was counted in its captions."""
        return counted

    def fill_constants(
        self, text_vectors: TextVectors, photos: Sequence[Photographed], scale: float
    ) -> None:
        """Sets the weights that are not trained. A run that `recognises` does this once.

        Args:
          photos: Some of the training photos that the encoder has seen.
          scale: The image-text encoder's factor from a cosine to a logit.
        """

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
    if (found := writer.frozen()) != stored:
        raise DnocError(
            f"This model was trained with the pretrained weights {json.dumps(stored)}, and those "
            f"at hand are {json.dumps(found)}. Fetch the first."
        )


def search_outputs(found: Found) -> dict[str, tf.Tensor]:
    return {name: getattr(found, name) for name in SEARCH_OUTPUTS}


def outputs(
    template: tf.Tensor, words: tf.Tensor, slots: Detections, chosen: tf.Tensor, space: str = " "
) -> dict[str, tf.Tensor]:
    """`describe`'s named outputs, which are also the SavedModel's.

    Args:
      template: [B, T] strings with placeholders, "" for padding.
      words: [B, T], the same with the placeholders filled.
      slots: [B, S], the objects in the memory.
      chosen: [B, T], the slot behind each word, or -1.
      space: What stands between two words. "" if they bring their own spaces.
    """

    def sentence(tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, 1, separator=space)
        text = tf.strings.strip(tf.strings.regex_replace(text, " +", " "))
        return tf.strings.regex_replace(text, rf" {POSSESSIVE}\b", POSSESSIVE)

    def behind(column: tf.Tensor) -> tf.Tensor:
        nothing = fit(column[:, :0], 1)
        return tf.gather(tf.concat([nothing, column], 1), chosen + 1, batch_dims=1)

    columns = slots.columns()
    shown = ("labels", "boxes", "scores", "counts", "sources")
    return {
        "caption": sentence(words),
        "template": sentence(template),
        "words": tf.strings.strip(words),
        **{name: behind(columns[name]) for name in shown if name in columns},
    }
