"""Captions photos that arrive one by one, in batches of those that wait with the same options."""

import queue
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

from dnoc_tf.serving.captioner import PHOTOS_AT_ONCE, Captioner
from dnoc_tf.text.caption import Result


class _Job(NamedTuple):
    photo: bytes
    options: dict[str, Any]
    future: Future[Result]


class Batcher:
    """One thread does all the captioning. At most `capacity` photos wait for it."""

    def __init__(self, captioner: Captioner, capacity: int) -> None:
        self.capacity, self._captioner = capacity, captioner
        self._waiting: list[_Job] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def submit(self, photo: bytes, options: dict[str, Any]) -> Future[Result]:
        """Raises `DnocError` for options that cannot be used, and `queue.Full`."""
        self._captioner.stream([], **options)
        with self._changed:
            if self.waiting >= self.capacity:
                raise queue.Full
            self._waiting.append(job := _Job(photo, options, Future()))
            self._changed.notify()
        return job.future

    def _next_batch(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            alike = [job for job in self._waiting if job.options == self._waiting[0].options]
            taken = {job.future for job in alike[:PHOTOS_AT_ONCE]}
            self._waiting = [job for job in self._waiting if job.future not in taken]
        return [job for job in alike[:PHOTOS_AT_ONCE] if job.future.set_running_or_notify_cancel()]

    def _work(self) -> None:
        while True:
            if batch := self._next_batch():
                self._caption(batch)

    def _caption(self, batch: list[_Job]) -> None:
        try:
            results = list(self._captioner.stream([job.photo for job in batch], **batch[0].options))
        except Exception as error:  # Each caller is told, and the next batch still runs.
            for job in batch:
                job.future.set_exception(error)
        else:
            for job, result in zip(batch, results, strict=True):
                job.future.set_result(result)
