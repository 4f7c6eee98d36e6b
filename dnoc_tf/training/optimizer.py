"""Adam with global clipping, an L2 term and a moving average of the weights.

Keras's Adam does not fit: it clips each device's gradients before they are summed, its weight decay
is decoupled, its average has no warm-up, and its unfused update is slow on a CPU.
"""

import math
from collections.abc import Mapping, Sequence

import tensorflow as tf

from dnoc_tf.training.experiment import Training

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_SCALE_GROWTH = 2 ** (1 / 2000)


class Optimizer(tf.Module):
    """Updates float32 variables from the gradients of all replicas.

    Every replica applies the same summed gradient to its own copy of the variables.
    """

    def __init__(
        self, weights: Mapping[str, tf.Variable], settings: Training, total_steps: int
    ) -> None:
        super().__init__()
        self.weights = dict(weights)
        self.first = {name: _like(tf.zeros_like(weight)) for name, weight in weights.items()}
        self.second = {name: _like(tf.zeros_like(weight)) for name, weight in weights.items()}
        self.average = {name: _like(weight) for name, weight in weights.items()}
        self.step = tf.Variable(0, trainable=False, dtype=tf.int64)
        # Gradients in float16 need a scale. It halves at an overflow, whose step is skipped.
        self.scaled = settings.precision == "mixed_float16"
        self.loss_scale = _like(tf.constant(2.0**15 if self.scaled else 1.0))
        self._settings = settings
        self._total_steps = total_steps

    def steps_done(self) -> int:
        return int(self.step.numpy())

    def _kernels(self) -> list[str]:
        return [
            name for name in self.weights if name.endswith("kernel") and self._settings.weight_decay
        ]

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
        for name in self._kernels():  # The gradient of the L2 term, which is added only once.
            named[name] += self._settings.weight_decay * self.weights[name]
        norm = tf.linalg.global_norm(list(named.values()))
        if not self.scaled:
            self._update(named, norm)
            return norm
        finite = tf.math.is_finite(norm)
        tf.cond(finite, lambda: self._update(named, norm), tf.no_op)
        scale = self.loss_scale * tf.where(finite, _SCALE_GROWTH, 0.5)
        tf.raw_ops.AssignVariableOp(resource=self.loss_scale.handle, value=scale)
        return tf.where(finite, norm, 0.0)

    def _update(self, gradients: Mapping[str, tf.Tensor], norm: tf.Tensor) -> tf.Operation:
        count = tf.cast(self.step + 1, tf.float32)
        rate, limit = self.learning_rate(), float(self._settings.clip_norm)
        decay = tf.minimum(float(self._settings.average_decay), (1 + count) / (10 + count))
        if limit:
            gradients = _clipped(gradients, norm, limit)
        for name, gradient in gradients.items():
            weight, average = self.weights[name], self.average[name]
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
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
            tf.raw_ops.ResourceApplyGradientDescent(
                var=average.handle, alpha=1 - decay, delta=average - weight
            )
        return tf.no_op()


def _clipped(
    gradients: Mapping[str, tf.Tensor], norm: tf.Tensor, limit: float
) -> Mapping[str, tf.Tensor]:
    """A step within the limit is spared a pass over every gradient."""
    return tf.cond(
        norm <= limit,
        lambda: gradients,
        lambda: {name: gradient * (limit / norm) for name, gradient in gradients.items()},
    )


def _like(value: tf.Tensor) -> tf.Variable:
    return tf.Variable(tf.convert_to_tensor(value), trainable=False)
