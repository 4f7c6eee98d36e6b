"""The training step, for Orbit."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import orbit
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.layouts import Layout
from dnoc_tf.modeling.losses import Losses
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.records.reading import no_autograph
from dnoc_tf.training.optimizer import Optimizer

_SUMS = (*Losses._fields, "captions", "gradient_norm", "steps")


class Trainer(orbit.StandardTrainer):
    """Minimises Eq. 13. Make it in the strategy's scope, and set `train_dataset` before use."""

    def __init__(
        self, model: Writer, optimizer: Optimizer, layout: type[Layout], seed: int
    ) -> None:
        self._strategy = tf.distribute.get_strategy()
        # A loop in the graph only pays on a TPU. Elsewhere it would just delay Ctrl-C.
        on_tpu = isinstance(self._strategy, tf.distribute.TPUStrategy)
        super().__init__(None, orbit.StandardTrainerOptions(use_tf_while_loop=on_tpu))
        self._model = model
        self._optimizer = optimizer
        self._layout = layout
        self._seed = seed
        self._sums = tf.Variable(tf.zeros(len(_SUMS)), trainable=False)
        self._started = 0.0

    def train_loop_begin(self) -> None:
        self._sums.assign(tf.zeros(len(_SUMS)))
        self._started = time.perf_counter()

    @no_autograph
    def train_step(self, iterator: Iterator[Any]) -> None:
        sums = self._strategy.run(self._replica_step, (next(iterator),))
        self._sums.assign_add(self._strategy.reduce("SUM", sums, axis=None))
        self._optimizer.step.assign_add(1)

    @no_autograph
    def _replica_step(self, batch: Any) -> tf.Tensor:
        optimizer, replicas = self._optimizer, tf.distribute.get_replica_context()
        replica = tf.cast(replicas.replica_id_in_sync_group, tf.int64)
        seed = tf.stack([self._seed * 4096 + replica, optimizer.step])
        with tf.GradientTape() as tape:
            losses = self._model.replica_losses(batch, self._layout, seed)
            loss = losses.total * optimizer.loss_scale
        norm = optimizer.apply(tape.gradient(loss, list(optimizer.weights.values())))
        share = 1 / replicas.num_replicas_in_sync
        captions = tf.reduce_sum(tf.cast(batch.weights > 0, tf.float32))
        return tf.stack([*losses, captions, norm * share, share])

    def train_loop_end(self) -> dict[str, Any]:
        """The loop's means, for TensorBoard. Stops the run, before any checkpoint, at a NaN."""
        sums = dict(zip(_SUMS, self._sums.numpy().tolist(), strict=True))
        # The last update has not been seen by any loss yet, so the weights are checked too.
        weights = [float(tf.reduce_sum(weight)) for weight in self._optimizer.weights.values()]
        if not np.isfinite([*sums.values(), *weights]).all():
            raise DnocError(
                f"The loss is NaN or infinite by step {self._optimizer.steps_done()}. The last "
                "good checkpoint is kept. Try a lower Training.learning_rate in a new run folder."
            )
        summary = {f"loss/{name}": sums[name] / sums["steps"] for name in ("sequence", "memory")}
        if sums["mention"]:
            summary["loss/mention"] = sums["mention"] / sums["steps"]
        if sums["reads"]:
            summary["memory_accuracy"] = 100 * sums["right_reads"] / sums["reads"]
        return summary | {
            "captions_per_second": sums["captions"] / (time.perf_counter() - self._started),
            "gradient_norm": sums["gradient_norm"] / sums["steps"],
            "learning_rate": float(self._optimizer.learning_rate()),
        }
