"""Ends the process in the middle of any step, when a stop can wait no longer.

Colony recovers from being killed at any moment, and its child processes end when it does. So no
step has to look out for a stop. It only declares what a kill would lose or leave in the way.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

CLEANUP_SECONDS = 0.6

_lock = threading.Lock()
_cleanups: list[Callable[[], object]] = []
_unfinished: set[object] = set()


@contextmanager
def on_exit(cleanup: Callable[[], object]) -> Iterator[None]:
    """Registers `cleanup` for the block. If `exit_now` is called, it runs in another thread."""
    with _lock:
        _cleanups.append(cleanup)
    try:
        yield
    finally:
        with _lock:
            _cleanups.remove(cleanup)


@contextmanager
def must_finish() -> Iterator[None]:
    """Marks a block that a stop waits for, because the next run could not recover its work."""
    block = object()
    with _lock:
        _unfinished.add(block)
    try:
        yield
    finally:
        with _lock:
            _unfinished.remove(block)


def must_wait() -> bool:
    """Returns whether any thread is in a `must_finish` block."""
    return bool(_unfinished)


def exit_now(code: int, *last: Callable[[], object]) -> NoReturn:
    """Calls the cleanups and `last` side by side, gives them a moment, and ends the process."""
    _lock.acquire()  # Never released, so that no block that needs a cleanup can begin.
    threads = [threading.Thread(target=_try, args=(each,)) for each in (*_cleanups, *last)]
    deadline = time.monotonic() + CLEANUP_SECONDS
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(deadline - time.monotonic())
    finally:
        os._exit(code)


def _try(cleanup: Callable[[], object]) -> None:
    with suppress(Exception):  # A failed cleanup leaves no more than a kill would.
        cleanup()
