"""Adam with global clipping, an L2 term and a moving average of the weights.

Keras's Adam does not fit: it clips each device's gradients before they are summed, its weight decay
is decoupled, its average has no warm-up, and its unfused update is slow on a CPU.
`KerasOptimizer` keeps all of this but Adam's own rule.
"""

import inspect
import math
from collections.abc import Mapping, Sequence

import gin
import keras
import tensorflow as tf

from dnoc_tf.training.experiment import Training

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_SCALE_GROWTH = 2 ** (1 / 2000)
Gradients = Mapping[str, tf.Tensor]

for _name, _kind in vars(keras.optimizers).items():
    if isinstance(_kind, type) and "learning_rate" in inspect.signature(_kind).parameters:
        gin.external_configurable(_kind, _name, "keras.optimizers", denylist=["learning_rate"])


class Optimizer(tf.Module):
    """Updates float32 variables from the gradients of all replicas.

    Every replica applies the same summed gradient to its own copy of the variables.

    Args:
      decayed: The names of the weights that the L2 term falls on.
    """

    def __init__(
        self,
        weights: Mapping[str, tf.Variable],
        settings: Training,
        total_steps: int,
        decayed: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.weights = dict(weights)
        self.average = {name: _like(weight) for name, weight in weights.items()}
        self.step = tf.Variable(0, trainable=False, dtype=tf.int64)
        # Gradients in float16 need a scale. It halves at an overflow, whose step is skipped.
        self.scaled = settings.precision == "mixed_float16"
        self.loss_scale = _like(tf.constant(2.0**15 if self.scaled else 1.0))
        self._decayed = tuple(decayed) if settings.weight_decay else ()
        self._settings = settings
        self._total_steps = total_steps
        self._build_rule()

    def _build_rule(self) -> None:
        self.first = {name: _like(tf.zeros_like(w)) for name, w in self.weights.items()}
        self.second = {name: _like(tf.zeros_like(w)) for name, w in self.weights.items()}

    def steps_done(self) -> int:
        return int(self.step.numpy())

    def learning_rate(self) -> tf.Tensor:
        settings, step = self._settings, tf.cast(self.step, tf.float32)
        rate = settings.learning_rate * tf.minimum(1.0, (step + 1) / (settings.warmup_steps + 1))
        if settings.cosine_decay:
            rate *= (1 + tf.cos(math.pi * step / self._total_steps)) / 2
        return rate

    def apply(self, gradients: Sequence[tf.Tensor | None]) -> tf.Tensor:
        """Takes one replica's gradients of the scaled loss. Returns the summed gradient's norm.

        The caller advances `step` afterwards, outside the replicas.
        """
        dense = [
            tf.zeros_like(weight) if gradient is None else tf.convert_to_tensor(gradient)
            for gradient, weight in zip(gradients, self.weights.values(), strict=True)
        ]
        summed = tf.distribute.get_replica_context().all_reduce("SUM", dense)
        if self.scaled:
            summed = [gradient / self.loss_scale for gradient in summed]
        named = dict(zip(self.weights, summed, strict=True))
        for name in self._decayed:  # The gradient of the L2 term, which is added only once.
            named[name] += self._settings.weight_decay * self.weights[name]
        norm = tf.linalg.global_norm(list(named.values()))
        if not self.scaled:
            self._update(named, norm)
            return norm
        finite = tf.math.is_finite(norm)
        self._update_if(finite, named, norm)
        scale = self.loss_scale * tf.where(finite, _SCALE_GROWTH, 0.5)
        tf.raw_ops.AssignVariableOp(resource=self.loss_scale.handle, value=scale)
        return tf.where(finite, norm, 0.0)

    def _update_if(self, finite: tf.Tensor, gradients: Gradients, norm: tf.Tensor) -> None:
        tf.cond(finite, lambda: self._update(gradients, norm), tf.no_op)

    def _update(self, gradients: Gradients, norm: tf.Tensor) -> tf.Operation:
        count, limit = tf.cast(self.step + 1, tf.float32), float(self._settings.clip_norm)
        self._apply_rule(_clipped(gradients, norm, limit) if limit else gradients, count)
        decay = tf.minimum(float(self._settings.average_decay), (1 + count) / (10 + count))
        for name, average in self.average.items():
            tf.raw_ops.ResourceApplyGradientDescent(
                var=average.handle, alpha=1 - decay, delta=average - self.weights[name]
            )
        return tf.no_op()

    def _apply_rule(self, gradients: Gradients, count: tf.Tensor) -> None:
        rate = self.learning_rate()
        for name, gradient in gradients.items():
            tf.raw_ops.ResourceApplyAdam(
                var=self.weights[name].handle,
                m=self.first[name].handle,
                v=self.second[name].handle,
                beta1_power=_BETA_1**count,
                beta2_power=_BETA_2**count,
                lr=rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                epsilon=_EPSILON,
                grad=gradient,
            )


class KerasOptimizer(Optimizer):
    """The same with the update rule of `Training.optimizer`."""

    def _build_rule(self) -> None:
        rule = self._settings.keras_optimizer(lambda: self.learning_rate())
        assert rule is not None
        rule.build(weights := list(self.weights.values()))
        self.state = [variable.value for variable in rule.variables]
        self._apply = lambda gradients: rule.apply(gradients, weights)

    def _update_if(self, finite: tf.Tensor, gradients: Gradients, norm: tf.Tensor) -> None:
        """Keras joins the replicas, which it cannot do in a branch. So an overflow counts as 0."""
        kept = {name: tf.where(finite, gradient, 0.0) for name, gradient in gradients.items()}
        self._update(kept, tf.where(finite, norm, 0.0))

    def _apply_rule(self, gradients: Gradients, count: tf.Tensor) -> None:
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync  # Keras sums again.
        self._apply([gradients[name] / replicas for name in self.weights])


def _clipped(gradients: Gradients, norm: tf.Tensor, limit: float) -> Gradients:
    """A step within the limit is spared a pass over every gradient."""
    return tf.cond(
        norm <= limit,
        lambda: gradients,
        lambda: {name: gradient * (limit / norm) for name, gradient in gradients.items()},
    )


def _like(value: tf.Tensor) -> tf.Variable:
    return tf.Variable(tf.convert_to_tensor(value), trainable=False)
