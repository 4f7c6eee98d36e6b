"""Talks to a script that runs `transformers` in another environment."""

import contextlib
import functools
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence

from dnoc_tf.common.errors import DnocError

from .timing import median_seconds

Run = Callable[[str], str]


@contextlib.contextmanager
def started(python: str, script: str, *arguments: str) -> Iterator[Run]:
    """Gives a function that sends the script a line, and waits for the line that answers it."""
    command = [python, os.path.join(os.path.dirname(__file__), script), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def run(request: str) -> str:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), f"{request}\n".encode())
            if not (answer := process.stdout.readline()):
                raise DnocError(f"{script} failed. {python} needs torch, transformers and pillow.")
            return answer.decode()

        yield run


def fastest(run: Run, requests: Sequence[str]) -> str:
    """The request that is answered soonest, such as that of the best batch size."""
    run(requests[-1])  # The first one also loads the model.
    tasks = {request: functools.partial(run, request) for request in requests}
    seconds = median_seconds(tasks, 1, warm_up=False)
    return min(seconds, key=seconds.__getitem__)
