"""Messages and progress on standard error."""

import os
import sys
from typing import TextIO

import tqdm


class _LoggedBar(tqdm.tqdm):
    """Writes whole lines, since a log file cannot be drawn over."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            say(str(self))


def say(message: str) -> None:
    if sys.stderr.isatty():
        tqdm.tqdm.write(message, file=sys.stderr)
    else:
        try:
            print(message, file=sys.stderr, flush=True)
        except BrokenPipeError:
            silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """For a pipe whose reader has left, as in `dnoc caption photos | head`."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(message: str) -> None:
    say(f"warning: {message}")


def progress_bar(title: str, total: int | None, unit: str, done: int = 0) -> tqdm.tqdm:
    """A bar with the time left. In a log file it updates twice a minute; short jobs show none."""
    kind, interval = (tqdm.tqdm, 0.5) if sys.stderr.isatty() else (_LoggedBar, 30)
    return kind(
        desc=title,
        total=total,
        initial=done,
        unit=unit,
        unit_scale=unit == "B",
        mininterval=interval,
        maxinterval=2 * interval,
        delay=2,
        smoothing=0.05,
        leave=False,
        file=sys.stderr,
    )
