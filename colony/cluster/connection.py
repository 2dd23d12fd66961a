"""Connects to the Dask scheduler, through which every call to a worker goes."""

import asyncio
import logging
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from colony.cluster.worker.service import colony_turn
from colony.errors import ColonyError
from colony.text import one_line

CONNECT_SECONDS = 15
CLOSE_SECONDS = 2


class Connection:
    """A Dask client whose calls never block without a limit."""

    def __init__(self, address: str, security: Any, lease_seconds: float) -> None:
        import distributed

        _silence_dask()
        self.address, self._lease = address, lease_seconds
        connect: Any = distributed.Client
        try:
            self._client = connect(
                address,
                security=security,
                timeout=min(lease_seconds, CONNECT_SECONDS),
                set_as_default=False,
                name="colony",
            )
        except Exception as error:  # Dask has no common type for these.
            raise ColonyError(
                f"Cannot connect to the Dask scheduler at {address}: {one_line(_why(error), 300)}",
                "Check that it runs there, and that one authority signed its certificate and ours.",
            ) from error
        self._last_contact = time.monotonic()

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=CLOSE_SECONDS)

    def check(self) -> None:
        """Raises if the scheduler has not answered for a whole lease."""
        if time.monotonic() - self._last_contact > self._lease:
            raise ColonyError(
                f"Lost the Dask scheduler at {self.address}: it has not answered for "
                f"{self._lease:g} s. The workers end their agents by themselves.",
                "Start the scheduler and its workers again, then run the same command.",
            )

    def workers(self) -> dict[str, int] | None:
        """Returns each worker's threads by its address, or None if the scheduler is silent."""
        try:
            threads = dict(self._send(self._client.nthreads, self._lease / 2).result(self._lease))
        except Exception:
            return None
        self._last_contact = time.monotonic()
        return threads

    def run(
        self, worker: str, function: Callable[..., object], *args: object, seconds: float | None
    ) -> "Future[Any]":
        """Calls the function on that worker, outside the threads that Dask has for tasks."""

        async def call() -> object:
            return (await self._client.run(function, *args, workers=[worker]))[worker]

        return self._send(call, seconds)

    def submit_turn(self, worker: str, token: str) -> Any:
        """Submits a turn's Dask task and returns its future, or None while Dask reconnects.

        The future must be kept for the task to run.
        """
        with suppress(Exception):
            key = f"colony-turn-{token}"
            return self._client.submit(colony_turn, token, key=key, workers=[worker], retries=0)

    def _send(self, call: Callable[[], Any], seconds: float | None) -> "Future[Any]":
        async def limited() -> object:
            # On its own loop, the client's methods return awaitables.
            return await asyncio.wait_for(call(), seconds)

        coroutine = limited()
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)
        except (RuntimeError, AttributeError) as error:  # The client has been closed.
            coroutine.close()
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed


def _silence_dask() -> None:
    """Turns off Dask's logging, which would write tracebacks into the progress lines."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado", "asyncio"):
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", module="distributed")


def _why(error: BaseException) -> str:
    """Returns the cause of a failed connection, which Dask wraps in a time-out."""
    return str(error.__cause__ or error) or str(error)
