"""Interleaved medians, so that a change in the machine's speed affects all sides alike."""

import statistics
import time
from collections.abc import Callable, Mapping


def median_seconds(
    tasks: Mapping[str, Callable[[], object]], rounds: int, warm_up: bool = True
) -> dict[str, float]:
    """Runs the tasks in turn, `rounds` times. To `warm_up`, an uncounted round comes first."""
    seconds: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(warm_up + rounds):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(values[warm_up:]) for name, values in seconds.items()}
