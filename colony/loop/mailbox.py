"""Runs jobs in threads of their own, and their callbacks on the coordinator's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")


class Mailbox:
    """Starts jobs in threads, and queues their callbacks for the coordinator's thread."""

    def __init__(self) -> None:
        self._callbacks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.jobs = 0
        """How many jobs have been started and not yet handled."""

    def start(self, job: Callable[[], T], then: Callable[[T], None]) -> None:
        """Runs `job` in a thread; `deliver` later calls `then`, or raises what the job raised."""
        outcome: Future[T] = Future()

        def finish() -> None:
            self.jobs -= 1
            then(outcome.result())

        outcome.add_done_callback(lambda _: self._callbacks.put(finish))
        self.jobs += 1
        threading.Thread(target=_fulfil, args=(outcome, job), daemon=True).start()

    def call(self, work: Callable[[], T]) -> T:
        """Has the coordinator's thread do `work`, and waits for the result. Jobs call this."""
        outcome: Future[T] = Future()
        self._callbacks.put(lambda: _fulfil(outcome, work))
        return outcome.result()

    def wake(self, *_: object) -> None:
        """Makes `deliver` return at once."""
        self._callbacks.put(lambda: None)

    def deliver(self, wait: float) -> None:
        """Handles everything that has come, waiting up to `wait` seconds for the first."""
        with suppress(Empty):
            self._callbacks.get(timeout=wait)()
            for _ in range(self._callbacks.qsize()):
                self._callbacks.get_nowait()()


def _fulfil(outcome: Future[T], work: Callable[[], T]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)
