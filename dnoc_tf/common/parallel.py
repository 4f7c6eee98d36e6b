"""A bounded, ordered thread map."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from dnoc_tf.common import runtime

_T = TypeVar("_T")
_R = TypeVar("_R")


def map_ahead(function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[Future[_R]]:
    """Runs `function` on a few items at once, in order, without reading far ahead.

    Several photos at once keep all cores busy, and one is decoded while another is in the network.
    """
    threads = min(8, runtime.cores())
    with ThreadPoolExecutor(threads) as pool:
        pending: collections.deque[Future[_R]] = collections.deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft()
            while pending:
                yield pending.popleft()
        finally:
            pool.shutdown(cancel_futures=True)
