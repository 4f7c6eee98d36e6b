import json
import os
import signal
import socket

import numpy as np
import pytest

from dnoc_tf.training.run import Run
from tests.commands import DEMO, PLUS, Running, checkpoint, dnoc, params, refusal

# Each device draws its own dropout, so equal updates need none.
EXACT = params("Dnoc.dropout = 0", "Training.epochs = 3", "Training.learning_rate = 1e-3")


def train(demo, folder, *more):
    return "train", *DEMO, *EXACT, *more, f"--records_dir={demo}/records", f"--model_dir={folder}"


@pytest.fixture(scope="module")
def alone(demo, tmp_path_factory):
    dnoc(*train(demo, folder := tmp_path_factory.mktemp("alone")))
    return checkpoint(folder)


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-4, err_msg=name)


def two_cpus():
    import tensorflow as tf

    device = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(device, [tf.config.LogicalDeviceConfiguration()] * 2)


def test_two_devices_learn_what_one_does(demo, alone, tmp_path):
    mirrored = params("Machine.distribution = @Mirrored()", "Mirrored.devices = ['CPU:0', 'CPU:1']")
    dnoc(*train(demo, tmp_path, *mirrored), before=two_cpus)
    assert_close(checkpoint(tmp_path), alone)


def test_a_keras_optimiser_learns_the_same_on_two_devices_and_after_a_kill(demo, tmp_path):
    sgd = params("Training.optimizer = @SGD", "SGD.momentum = 0.9", "Training.learning_rate = 0.1")
    dnoc(*train(demo, tmp_path / "one", *sgd))
    mirrored = params("Machine.distribution = @Mirrored()", "Mirrored.devices = ['CPU:0', 'CPU:1']")
    command = train(demo, tmp_path / "two", *sgd, *mirrored)
    first = Running(*command, before=two_cpus)
    first.wait_until((tmp_path / "two/checkpoints/checkpoint").exists)
    first.stop(signal.SIGKILL)
    assert "Resuming at step" in dnoc(*command, before=two_cpus).err
    assert_close(checkpoint(tmp_path / "two"), checkpoint(tmp_path / "one"))


def forbid_writing():
    """Stands in for a worker that has no write access to the run folder."""
    import tensorflow as tf

    from dnoc_tf.common import files

    def forbidden(*_, **__):
        os._exit(77)

    files.atomic = tf.train.CheckpointManager.save = tf.summary.create_file_writer = forbidden


def workers(demo, folder):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
    command = train(demo, folder, *params("Machine.distribution = @MultiWorker()"))
    return [
        Running(
            *command,
            env={
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": i}}
                )
            },
            before=forbid_writing if i else None,
        )
        for i in (0, 1)
    ]


def test_two_workers_learn_what_one_does_though_one_is_killed(demo, alone, tmp_path):
    chief, other = workers(demo, tmp_path)
    chief.wait_until((tmp_path / "checkpoints/checkpoint").exists)
    assert other.stop(signal.SIGKILL).status == -signal.SIGKILL
    stopped = chief.result()
    assert stopped.status == 1 and "Traceback" not in stopped.err, stopped.err
    results = [worker.result() for worker in workers(demo, tmp_path)]
    assert [result.status for result in results] == [0, 0], results
    assert "Resuming at step" in results[0].err
    assert_close(checkpoint(tmp_path), alone)


@pytest.mark.parametrize("precision, recipe", [("mixed_float16", []), ("mixed_bfloat16", PLUS)])
def test_mixed_precision_learns_and_keeps_float32_weights(precision, recipe, demo, tmp_path):
    more = (
        f"Training.precision = '{precision}'",
        "Training.epochs = 2",
        "Training.learning_rate = 1e-2",
    )
    dnoc(*train(demo, tmp_path, *recipe, *params(*more)))
    about, weights = Run.open(str(tmp_path)).best()
    assert about["CIDEr"] > 50
    assert {weight.dtype for weight in weights.values()} == {np.dtype("float32")}


def test_a_strategy_that_cannot_start_is_named(demo, tmp_path):
    assert "TF_CONFIG" in refusal(
        *train(demo, tmp_path, *params("Machine.distribution = @MultiWorker()"))
    )
    tpu = params("Machine.distribution = @Tpu()")
    assert (
        "pip install" in (said := refusal(*train(demo, tmp_path, *tpu)))
        and "tensorflow-tpu" in said
    )
