"""Whole commands, in processes of their own: the wait for a caption, and peak memory."""

import dataclasses
import itertools
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.photos import find_photos
from dnoc_tf.records.manifest import Records

_DNOC = (sys.executable, "-m", "dnoc_tf")
_MEMORY_PHOTOS = 300


def _line_times(command: Sequence[str]) -> list[float]:
    """When each line of a command's output came, in seconds from its start."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() - start for _ in process.stdout or ()]
    if process.returncode:
        raise DnocError(f"{' '.join(command[:4])} failed.")
    return times


def captioning(photos: Sequence[str], rounds: int) -> dict[str, float]:
    """`dnoc caption` with the preset `open`, against Python importing TensorFlow alone."""
    bare = "import os; os.close(2); os.open(os.devnull, 1); import tensorflow; print(flush=True)"
    lines = _line_times(
        [*_DNOC, "caption", "--model=open", *photos]
    )  # This also downloads its weights.
    imports, firsts = [], []
    for _ in range(rounds):
        imports += _line_times([sys.executable, "-c", bare])
        firsts += _line_times([*_DNOC, "caption", "--model=open", photos[0]])
    return {
        "tensorflow_import_seconds": statistics.median(imports),
        "first_caption_seconds": statistics.median(firsts),
        "first_caption_vs_import": statistics.median(firsts) / statistics.median(imports),
        "further_photo_seconds": (lines[-1] - lines[0]) / (len(lines) - 1),
    }


def _peak_megabytes(command: Sequence[str]) -> float:
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise DnocError(f"{' '.join(command[:4])} failed.")
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def caption_memory(folder: str, counts: Sequence[str]) -> dict[str, float]:
    """The peak of one `dnoc caption` after so many of a folder's photos. It needs Linux's /proc."""
    wanted, peaks = set(map(int, counts)), {}
    # One more keeps the process alive to be asked.
    photos = itertools.islice(itertools.cycle(find_photos(folder)), max(wanted) + 1)
    with subprocess.Popen(
        [*_DNOC, "caption", "--model=open", *photos], stdout=subprocess.PIPE
    ) as process:
        for count, _ in enumerate(process.stdout or (), 1):
            if count in wanted:
                status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
                peaks[f"caption_{count}_mb"] = int(status.split("VmHWM:")[1].split()[0]) / 1024
    if process.returncode:
        raise DnocError("dnoc caption failed.")
    return peaks


def _repeat_training_photos(folder: str, times: int) -> None:
    """Makes a folder of records list each training shard `times` times."""
    records = Records.open(folder)
    train, shards = records.split("train"), {}
    for copy, (name, shard) in itertools.product(range(times), train.shards.items()):
        os.link(os.path.join(folder, name), os.path.join(folder, f"{copy}-{name}"))
        shards[f"{copy}-{name}"] = shard
    records.splits["train"] = dataclasses.replace(
        train, images=times * train.images, captions=times * train.captions, shards=shards
    )
    records.save()


def memory() -> dict[str, float]:
    """Drawn scenes through DETR, whose records are as large as those of real photos.

    Training starts from the larger records, since the smaller do not fill its shuffle buffer.
    """
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            bindings = [
                "Source.dataset = @DrawnScenes()",
                f"DrawnScenes.train_images = {times * _MEMORY_PHOTOS}",
                f"DrawnScenes.val_images = {times * _MEMORY_PHOTOS // 10}",
                "DetrEncoder.input_size = 32",
                "Vision.min_score = 0",
                "Training.epochs = 2",
            ]
            records = f"{folder}/records{times}"
            flags = ["--gin_file=gin/mini_paper.gin", f"--records_dir={records}"]
            flags += [f"--gin_param={binding}" for binding in bindings]
            command = [*_DNOC, "prepare", *flags, f"--data_dir={folder}/scenes"]
            results[f"prepare_{times}x_mb"] = _peak_megabytes(command)
        for times in (1, 10):
            _repeat_training_photos(records, times)
            command = [*_DNOC, "train", *flags, f"--model_dir={folder}/run{times}"]
            results[f"train_{times}x_mb"] = _peak_megabytes(command)
    return results
