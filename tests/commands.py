"""Runs `dnoc` commands in real processes, forked from one that has already imported TensorFlow."""

import dataclasses
import multiprocessing
import os
import pathlib
import runpy
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).parent.parent
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tensorflow", "keras", "orbit", "inflect"])


def params(*bindings):
    return [f"--gin_param={binding}" for binding in bindings]


DEMO = [
    "--gin_file=gin/demo.gin",
    *params("DrawnScenes.train_images = 500", "DrawnScenes.val_images = 60"),
    *params("Source.shard_size = 128", "Training.epochs = 10", "Training.learning_rate = 1e-2"),
]
PLUS = params("Training.recipe = @DnocPlus", "Training.epochs = 6", "DnocPlus.dropout = 0.05")


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str


def _main(arguments, folder, environment, cwd, before):
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    if before:
        before()
    sys.argv = arguments
    if arguments[0] == "dnoc":
        runpy.run_module("dnoc_tf", run_name="__main__")
    else:
        sys.path.insert(0, os.path.dirname(arguments[0]))  # As Python does for a script.
        runpy.run_path(arguments[0], run_name="__main__")


class Running:
    """A command that has been started. `before` is an importable function to call in it first."""

    def __init__(self, *arguments, program="dnoc", env=(), cwd=ROOT, before=None):
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (pathlib.Path(self._folder.name, n) for n in ("out", "err"))
        self._out.touch()
        self._err.touch()
        command = [str(part) for part in (program, *arguments)]
        settings = command, self._folder.name, {**os.environ, **dict(env)}, cwd, before
        self.process = _PROCESSES.Process(target=_main, args=settings)
        self.process.start()

    def said(self):
        return self._err.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.process.is_alive() or condition(), self._err.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def stop(self, signal):
        if self.process.is_alive():
            os.kill(self.process.pid, signal)
        return self.result()

    def result(self):
        self.process.join(900)
        self.process.kill()
        return Result(self.process.exitcode, self._out.read_text(), self._err.read_text())


def dnoc(*arguments, status=0, **options):
    result = Running(*arguments, **options).result()
    assert result.status == status, result.err[-1500:]
    return result


def refusal(*arguments, status=1, **options):
    """The one line with which a command refuses."""
    result = dnoc(*arguments, status=status, **options)
    assert "Traceback" not in result.err, result.err[-1500:]
    last = result.err.strip().splitlines()[-1]
    assert last.startswith("error: "), result.err
    return last


def same_records(first, second):
    def content(folder):
        paths = [*folder.glob("*.tfrecord*"), folder / "manifest.json"]
        return {path.name: path.read_bytes() for path in paths}

    return len(content(first)) > 2 and content(first) == content(second)


def checkpoint(run):
    """A run's latest checkpoint: the weights, their average, Adam's moments and the step."""
    import tensorflow as tf

    reader = tf.train.load_checkpoint(tf.train.latest_checkpoint(f"{run}/checkpoints"))
    names = [name for name in reader.get_variable_to_shape_map() if name.startswith("optimizer")]
    return {name: reader.get_tensor(name) for name in names}
