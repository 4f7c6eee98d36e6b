"""Whole commands, in processes of their own: the wait for a caption, the server, and memory."""

import dataclasses
import itertools
import os
import pathlib
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx
from PIL import Image

from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats.photos import find_photos, read_photo
from dnoc_tf.records.manifest import Records

_DNOC = (sys.executable, "-m", "dnoc_tf")
_MEMORY_PHOTOS, _CLIENTS = 300, 20
_ADDRESS = r"http://127\.0\.0\.1:\d+"
_SIDES = range(400, 1000)


def _line_times(command: Sequence[str]) -> list[float]:
    """When each line of a command's output came, in seconds from its start."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() - start for _ in process.stdout or ()]
    if process.returncode:
        raise DnocError(f"{' '.join(command[:4])} failed.")
    return times


def captioning(photos: Sequence[str], rounds: int) -> dict[str, float]:
    """`dnoc caption` to its first line, against Python importing TensorFlow alone."""
    bare = "import os; os.close(2); os.open(os.devnull, 1); import tensorflow; print(flush=True)"
    commands = {
        "import": [sys.executable, "-c", bare],
        "": [*_DNOC, "caption", photos[0]],
        "open_": [*_DNOC, "caption", "--model=open", photos[0]],
    }
    times = [[_line_times(each)[0] for each in commands.values()] for _ in range(1 + rounds)]
    # The first round fills the caches.
    seconds = dict(zip(commands, map(statistics.median, zip(*times[1:], strict=True)), strict=True))
    found = {"tensorflow_import_seconds": (bare_seconds := seconds.pop("import"))}
    for prefix, each in seconds.items():
        found[f"{prefix}first_caption_seconds"] = each
        found[f"{prefix}first_caption_vs_import"] = each / bare_seconds
    return found


def _peak_megabytes(command: Sequence[str]) -> float:
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise DnocError(f"{' '.join(command[:4])} failed.")
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def _write_resized(photos: Iterable[str], folder: str) -> None:
    """Gives each photo a size that no other has."""
    sizes = list(itertools.product(_SIDES, _SIDES))
    random.Random(0).shuffle(sizes)
    for number, (photo, size) in enumerate(zip(photos, sizes, strict=False)):
        Image.fromarray(read_photo(photo)).resize(size).save(f"{folder}/{number:05d}.jpg")


def _peak_so_far(pid: int) -> float:
    """In megabytes. It needs /proc."""
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def server(photos: Sequence[str], rounds: int) -> dict[str, float]:
    """`dnoc serve` on loopback, with 20 clients that each send `rounds` photos."""
    with subprocess.Popen([*_DNOC, "serve", "--port=0"], stderr=subprocess.PIPE, text=True) as run:
        try:
            address = next(a for line in run.stderr or () for a in re.findall(_ADDRESS, line))
            with httpx.Client(base_url=address, timeout=None, trust_env=False) as client:

                def post(photo: str) -> None:
                    form = {"photo": pathlib.Path(photo).read_bytes()}
                    client.post("/caption", files=form).raise_for_status()

                post(photos[0])
                sent = list(itertools.islice(itertools.cycle(photos), _CLIENTS * rounds))
                start = time.perf_counter()
                with ThreadPoolExecutor(_CLIENTS) as clients:
                    list(clients.map(post, sent))
                rate = len(sent) / (time.perf_counter() - start)
            return {"serve_photos_a_second": rate, "serve_mb": _peak_so_far(run.pid)}
        finally:
            run.terminate()


def caption_memory(folder: str, counts: Sequence[str], model: str) -> dict[str, float]:
    """The peak of one `dnoc caption` after so many photos of different sizes."""
    wanted, peaks = set(map(int, counts)), {}
    # One more keeps the process alive to be asked.
    photos = itertools.islice(itertools.cycle(find_photos(folder)), max(wanted) + 1)
    with tempfile.TemporaryDirectory() as resized:
        _write_resized(photos, resized)
        command = [*_DNOC, "caption", f"--model={model}", resized]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for count, _ in enumerate(process.stdout or (), 1):
                if count in wanted:
                    peaks[f"caption_{count}_mb"] = _peak_so_far(process.pid)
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
