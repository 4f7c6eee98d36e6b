import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dnoc_tf import DnocError
from dnoc_tf.common import locks
from dnoc_tf.training.run import Run
from tests.commands import DEMO, PLUS, checkpoint, dnoc, params, refusal


@pytest.fixture
def copy(dnoc_run, tmp_path):
    return shutil.copytree(dnoc_run, tmp_path / "run")


def train(demo, folder, *bindings):
    return (
        "train",
        *DEMO,
        *params(*bindings),
        f"--records_dir={demo}/records",
        f"--model_dir={folder}",
    )


def test_the_best_epoch_is_kept(dnoc_run):
    run = Run.open(str(dnoc_run))
    assert [entry["epoch"] for entry in run.history()] == list(range(1, 11))
    assert run.best()[0]["CIDEr"] == max(entry["CIDEr"] for entry in run.history())
    assert "Dnoc.n_det = 4" in run.gin_text()


def test_tensorboard_has_losses_speed_scores_config_and_samples(dnoc_run):
    train, val = (
        set(EventAccumulator(f"{dnoc_run}/tensorboard/{part}").Reload().Tags()["tensors"])
        for part in ("train", "val")
    )
    assert {
        "loss/sequence",
        "loss/memory",
        "memory_accuracy",
        "captions_per_second",
        "config",
    } <= train
    assert {"F1/star", "F1/arrow", "F1/pooled", "CIDEr", "samples/0", "loss/sequence"} <= val


def test_a_folder_with_another_config_or_in_use_or_with_other_files_is_refused(demo, copy):
    assert "Lstm.units is 64 there and 32 here" in refusal(*train(demo, copy, "Lstm.units = 32"))
    with locks.exclusive(str(copy)):
        assert "in use by another process" in refusal(*train(demo, copy))
    assert "holds other files" in refusal(*train(demo, copy / "tensorboard"))


def test_a_vocabulary_that_is_not_the_checkpoints_is_refused(copy):
    vocabulary = json.loads((copy / "vocabulary.json").read_text())
    vocabulary["words"][-2:] = vocabulary["words"][:-3:-1]
    (copy / "vocabulary.json").write_text(json.dumps(vocabulary))
    with pytest.raises(DnocError, match="is not the vocabulary"):
        Run.open(str(copy)).restore()


def test_records_from_another_detector_and_a_newer_format_are_refused(copy):
    info = json.loads((copy / "run.json").read_text())
    info["vision"]["detector"] = {"name": "one of equal width"}
    (copy / "run.json").write_text(json.dumps(info))
    assert "were made with detector" in refusal("evaluate", f"--model_dir={copy}")
    (copy / "run.json").write_text(json.dumps({**info, "format_version": 99}))
    assert "format version 99" in refusal("evaluate", f"--model_dir={copy}")


def poison_after_the_first_epoch():
    import tensorflow as tf

    from dnoc_tf.training.optimizer import Optimizer

    Optimizer.learning_rate = lambda self: tf.where(self.step < 25, 1e-3, float("nan"))


def test_a_run_stops_once_it_has_not_improved_and_stays_stopped(demo, tmp_path):
    command = train(demo, tmp_path, "Training.learning_rate = 0", "Training.patience = 1")
    for _ in range(2):
        assert "did not improve" in dnoc(*command, *params("Training.epochs = 5")).err
        assert [entry["epoch"] for entry in Run.open(str(tmp_path)).history()] == [1, 2]


def test_a_nan_stops_the_run_and_leaves_a_good_checkpoint(demo, tmp_path):
    every = "Machine.checkpoint_steps = 1", "Machine.log_steps = 1"
    assert "NaN" in refusal(*train(demo, tmp_path, *every), before=poison_after_the_first_epoch)
    values = [*checkpoint(tmp_path).values(), *Run.open(str(tmp_path)).best()[1].values()]
    assert len(values) > 50 and all(np.isfinite(value).all() for value in values)


def test_a_warm_start_goes_on_from_another_runs_best_model(demo, plus_run, tmp_path):
    more = (
        f"Training.warm_start = '{plus_run}'",
        "Training.learning_rate = 0",
        "Training.epochs = 1",
    )
    dnoc(*train(demo, tmp_path), *PLUS, *params(*more))
    first, second = (Run.open(str(folder)).best()[0]["CIDEr"] for folder in (plus_run, tmp_path))
    assert second == pytest.approx(first)
