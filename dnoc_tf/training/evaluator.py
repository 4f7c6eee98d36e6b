"""Validation after each epoch, for Orbit."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any

import gin
import numpy as np
import orbit
import tensorflow as tf

from dnoc_tf.common.progress import say, warn
from dnoc_tf.evaluation import predictions
from dnoc_tf.evaluation.scores import ONE_IMAGE, CaptionMetrics
from dnoc_tf.modeling.layouts import Packed
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.outputs import drawing
from dnoc_tf.records.manifest import Records
from dnoc_tf.training.experiment import Training
from dnoc_tf.training.optimizer import Optimizer
from dnoc_tf.training.run import Run

_SAMPLE_PHOTOS = 8
_LOSS_BATCHES = 8
"""The validation loss is the mean over this many batches, which are the same in each epoch."""


@gin.configurable
def scored_objects(held_out: Sequence[str], objects: Sequence[str] | None = None) -> list[str]:
    """The objects whose F1 is reported: the held-out ones, unless gin names others."""
    return list(held_out if objects is None else objects)


def selection_score(scores: Mapping[str, Any], metric: str) -> float:
    """One of `SELECTION_METRICS`, from `CaptionMetrics.quick_scores`."""
    f1 = scores["f1"]["all_forms"]
    values = {
        "CIDEr": scores["CIDEr"],
        "F1": f1.get("average", 0),
        "pooled F1": f1.get("pooled", 0),
    }
    return float({**values, "CIDEr + F1": values["CIDEr"] + values["pooled F1"]}[metric])


def telling_images(wanted: np.ndarray) -> list[int]:
    """A few images to show: the first of each object that `wanted`, [images, objects], has."""
    firsts = [int(column.argmax()) for column in wanted.T if column.any()]
    return list(dict.fromkeys([*firsts, *range(len(wanted))]))[:_SAMPLE_PHOTOS]


class Evaluator(orbit.AbstractEvaluator):
    """Scores the averaged weights, and keeps them if they are the best so far.

    Args:
      model: In float32 and outside any strategy. It holds those weights while it is scored.
    """

    def __init__(
        self,
        run: Run,
        records: Records,
        settings: Training,
        model: Writer,
        optimizer: Optimizer,
        steps_per_epoch: int,
    ) -> None:
        super().__init__()
        self._run = run
        self._records = records
        self._settings = settings
        self._model = model
        self._optimizer = optimizer
        self._steps_per_epoch = steps_per_epoch
        self._describe = predictions.traced(model)
        validation = dataclasses.replace(records, splits={"train": records.split("val")})
        data = model.training_data(validation, settings.batch_size, settings.seed)
        self._batches = data.epoch(tf.constant(0, tf.int64)).take(_LOSS_BATCHES).cache()
        self._losses = tf.function(
            lambda batch: model.replica_losses(batch, Packed, None),
            [self._batches.element_spec],
            autograph=False,
        )
        self._best = run.best()[0].get("score", float("-inf"))
        self._started = time.monotonic() - max((e["seconds"] for e in run.history()), default=0)

    def evaluate(self, num_steps: tf.Tensor) -> dict[str, Any]:
        weights = self._run.named_weights(self._model)
        trained = {name: weight.numpy() for name, weight in weights.items()}
        for name, weight in weights.items():
            weight.assign(self._optimizer.average[name].numpy())
        summary = self._score()
        for name, weight in weights.items():
            weight.assign(trained[name])
        return summary

    def _score(self) -> dict[str, Any]:
        settings, step = self._settings, self._optimizer.steps_done()
        captioned = predictions.predict(
            self._model, self._records, "val", settings.validation_images, self._describe
        )
        scorer = CaptionMetrics.of(captioned, scored_objects(self._records.held_out))
        scores = scorer.quick_scores()
        f1, score = scores["f1"]["all_forms"], selection_score(scores, settings.select_by)

        entry = {"epoch": step // self._steps_per_epoch, "step": step, "score": score, **scores}
        if len(captioned) == 1 and entry["epoch"] == 1:
            warn(f"The validation split is too small, so the last epoch is kept. {ONE_IMAGE}")
        if improved := score > self._best or len(captioned) == 1:
            self._run.save_best(self._model, entry)
            self._best = score
        self._run.log_epoch({**entry, "seconds": round(time.monotonic() - self._started, 1)})
        shown = f", pooled F1 {f1['pooled']:.1f}, average F1 {f1['average']:.1f}" if f1 else ""
        best = " (best so far)" if improved else ""
        say(f"Epoch {entry['epoch']}/{settings.epochs}: CIDEr {scores['CIDEr']:.1f}{shown}{best}")

        for number, place in enumerate(telling_images(scorer.outcomes().wanted)):
            sample, caption = captioned[place]
            picture = drawing.annotate(sample, caption, 400, [f"SM-P: {caption.template}"])
            tf.summary.image(f"samples/{number}", np.asarray(picture)[None], step)
        of_objects = {f"F1/{name}": value for name, value in f1.items()}
        return {"CIDEr": scores["CIDEr"], **of_objects, **self._mean_losses()}

    def _mean_losses(self) -> dict[str, float]:
        """Under the trainer's names, so that TensorBoard draws both in one chart."""
        each = [self._losses(batch) for batch in self._batches]
        return {
            f"loss/{name}": float(np.mean([getattr(losses, name) for losses in each]))
            for name in (("sequence", "memory") if each else ())
        }
