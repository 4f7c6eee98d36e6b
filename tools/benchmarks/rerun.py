"""A rerun of `caption --output` with nothing to do, which must take linear time."""

import os
import tempfile
import time

from PIL import Image

from dnoc_tf.formats.inputs import find_samples
from dnoc_tf.outputs.destinations import Destinations
from dnoc_tf.text.caption import Caption

_COUNTS = 5_000, 50_000


def _seconds(folder: str) -> float:
    """Of the outputs alone: every new photo gets the same sentence, from no model."""
    start = time.process_time()
    samples = find_samples([folder], None, None)
    with Destinations.open(samples, "settings", f"{folder}/alt.csv", folders=[folder]) as kept:
        for index in range(len(samples)):
            kept.add(index, Caption("a square", "") if index in kept.to_caption else None)
    return time.process_time() - start


def rerun() -> dict[str, float]:
    """Processor seconds, with every photo in its place, and after all have been renamed."""
    found = {}
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                Image.new("RGB", (2, 2), (*divmod(number, 256), 0)).save(f"{folder}/{number}.bmp")
            _seconds(folder)
            found[f"rerun_{count}_seconds"] = _seconds(folder)
            for number in range(count):
                os.rename(f"{folder}/{number}.bmp", f"{folder}/new-{number}.bmp")
            found[f"renamed_{count}_seconds"] = _seconds(folder)
    return found
