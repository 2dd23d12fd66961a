"""Calls functions on one worker, and repeats the calls through network faults."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from colony.cluster.connection import Connection
from colony.cluster.messages import CHUNK, TICK, Failed, Restarted
from colony.cluster.worker import service

RETRY_SECONDS = 0.3
T = TypeVar("T")


class WorkerLost(Exception):
    """The worker is out of touch, or has restarted. The message reads on from its address."""


class WorkerUnusable(Exception):
    """The worker answers, but cannot do the work."""


@dataclass(frozen=True)
class WorkerClient:
    """Makes calls to one worker process, for as long as `check` lets it wait."""

    connection: Connection
    address: str
    process: str
    check: Callable[[], None]
    """Called while waiting; it raises to give up."""

    def call(self, function: Callable[[], T], seconds: float | None = None) -> T:
        """Runs the function on the worker and returns its result.

        With `seconds`, a call that takes longer is made again.
        """
        while True:
            future = self.connection.run(
                self.address, service.colony_call, self.process, function, seconds=seconds
            )
            try:
                while not wait([future], TICK).done and not future.done():
                    self.check()
            finally:
                future.cancel()
            if not future.cancelled() and future.exception() is None:
                break
            self.check()
            time.sleep(RETRY_SECONDS)
        match reply := future.result():
            case Restarted():
                raise WorkerLost("was restarted")
            case Failed():
                raise WorkerUnusable(reply.reason)
        return cast(T, reply)

    def send(self, function: Callable[[], None], seconds: float = 5) -> None:
        """Tries once to run the function on the worker, and does not wait for it."""
        self.connection.run(
            self.address, service.colony_call, self.process, function, seconds=seconds
        )

    def upload(self, project: str, path: Path) -> str:
        """Copies the file to the worker, and returns its name there."""
        name = secrets.token_hex(8)
        with path.open("rb") as file:
            while data := file.read(CHUNK):
                self.call(partial(service.write, project, name, file.tell() - len(data), data))
        return name

    def download(self, project: str, name: str, path: Path) -> None:
        """Copies the worker's file of that name to `path`."""
        with path.open("wb") as file:
            while file.write(self.call(partial(service.read, project, name, file.tell()))) == CHUNK:
                pass
