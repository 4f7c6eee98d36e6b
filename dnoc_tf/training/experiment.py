"""The settings that a gin file binds."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import gin
import keras

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.paper.dnoc import Dnoc
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.training.distribution import Distribution, OneDevice

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")
SELECTION_METRICS = ("CIDEr", "F1", "pooled F1", "CIDEr + F1")


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Training:
    """What is trained and how. The defaults are the paper's, and where it is silent its release's.

    Attributes:
      recipe: `@Dnoc`, `@Lrcn`, `@DnocPlus`, `@OpenDnocPlus` or `@FluentDnoc`.
      batch_size: Captions in a step, over all devices. For `FluentDnoc`, photos.
      cosine_decay: Whether the learning rate falls to zero along a cosine.
      weight_decay: The loss gains this times half the squared norm of the kernels. In DNOC
        the memory's are left out.
      clip_norm: The limit of the gradients' global norm.
      average_decay: Validation and export use a moving average of the weights with this decay,
        which is at most (1 + n) / (10 + n) at step n. 0 uses the weights themselves.
      select_by: The validation score that chooses the best epoch, one of `SELECTION_METRICS`.
        F1 alone favours early models that repeat placeholders.
      patience: Stops once this many epochs in a row have not bettered that score.
      validation_images: Validates on only this many images after each epoch.
      warm_start: A run folder, an export or a preset to train on from. Its vocabulary gains the
        new captions' words.
      new_encoder: Whether to train on without what that model learned of its image encoder.
      optimizer: A Keras optimiser, such as `@SGD`, in place of the built-in Adam. The schedule,
        the clipping, the L2 term and the average stay those of these settings.
    """

    recipe: type[Writer] = Dnoc
    epochs: int = 50
    batch_size: int = 256
    learning_rate: float = 1e-3
    warmup_steps: int = 0
    cosine_decay: bool = False
    weight_decay: float = 5e-5
    clip_norm: float = 5.0
    average_decay: float = 0.999
    precision: str = "float32"
    seed: int = 0
    select_by: str = "CIDEr"
    validation_images: int | None = None
    warm_start: str | None = None
    optimizer: Any = None
    new_encoder: bool = False
    patience: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("epochs", 1), ("batch_size", 1), ("warmup_steps", 0), ("seed", 0)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise DnocError(
                    f"Training.{name} must be a whole number from {least}, not {value!r}."
                )
        if self.patience is not None and not (isinstance(self.patience, int) and self.patience > 0):
            raise DnocError(f"Training.patience must be None or 1 or more, not {self.patience!r}.")
        for name in ("learning_rate", "weight_decay", "clip_norm", "average_decay"):
            if not isinstance(value := getattr(self, name), int | float) or value < 0:
                raise DnocError(f"Training.{name} must be a number from 0, not {value!r}.")
        for name, choices in (("precision", PRECISIONS), ("select_by", SELECTION_METRICS)):
            if getattr(self, name) not in choices:
                raise DnocError(f"Training.{name} must be one of {', '.join(map(repr, choices))}.")
        if not (isinstance(self.recipe, type) and issubclass(self.recipe, Writer)):
            raise DnocError("Training.recipe must be a writer, such as @Dnoc or @FluentDnoc.")

    def keras_optimizer(self, learning_rate: Any) -> keras.Optimizer | None:
        """A new one of the kind that `optimizer` names, with brackets in gin or without."""
        if (given := self.optimizer) is None:
            return None
        made = given() if callable(given) else given
        if not isinstance(made, keras.Optimizer):
            raise DnocError("Training.optimizer must be a Keras optimiser, such as @SGD or @AdamW.")
        return type(made).from_config({**made.get_config(), "learning_rate": learning_rate})


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Machine:
    """Settings that do not change what is learned, so they may differ when a run is resumed.

    Attributes:
      log_steps: Steps between two points in TensorBoard.
      checkpoint_steps: Steps between checkpoints. There is also one after every epoch.
    """

    distribution: Distribution = dataclasses.field(default_factory=OneDevice)
    log_steps: int = 20
    checkpoint_steps: int = 500

    def __post_init__(self) -> None:
        if not isinstance(self.distribution, Distribution):
            raise DnocError("Machine.distribution must be like @Mirrored(), with the brackets.")
        if min(self.log_steps, self.checkpoint_steps) < 1:
            raise DnocError("Machine.log_steps and Machine.checkpoint_steps must be at least 1.")


@gin.configurable
@dataclasses.dataclass(frozen=True)
class NDetSweep:
    """The values of N_det in Figure 5, and whether each gets a model of its own."""

    values: Sequence[int] = tuple(range(11))
    retrain: bool = False
