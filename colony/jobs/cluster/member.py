"""One Dask worker as the coordinator knows it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from colony import __version__
from colony.jobs.cluster.connection import Connection
from colony.jobs.cluster.line import Line, Lost, Unfit
from colony.jobs.cluster.messages import Terms
from colony.jobs.cluster.security import is_safe
from colony.jobs.cluster.worker import service

REMEMBERED_COMMITS = 64
INSTALL = f"Install Colony {__version__}, with its cluster extra, beside Dask, and restart it."


@dataclass(eq=False)
class Member:
    address: str
    threads: int
    connection: Connection
    terms: Terms
    process: str = ""
    ready: bool = False
    """It has passed its checks."""
    problem: str = ""
    gone: bool = False
    heard: float = field(default_factory=time.monotonic)
    turns: int = 0
    sensors: int = 0
    crowded: float = 0
    """When others' tasks last kept a turn from starting."""
    slots: set[str] = field(default_factory=set)
    """Those that are warm there."""
    commits: deque[str] = field(default_factory=lambda: deque(maxlen=REMEMBERED_COMMITS))
    """Some that it has, with their history."""
    shipping: threading.Lock = field(default_factory=threading.Lock)

    @property
    def beat(self) -> float:
        """Seconds between signs of life."""
        return min(self.terms.lease_seconds / 6, 5)

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.heard > self.terms.lease_seconds * 2 / 3

    @property
    def usable(self) -> bool:
        return self.ready and not (self.problem or self.gone or self.silent)

    def line(self, check: Callable[[], None]) -> Line:
        return Line(self.connection, self.address, self.process, check)

    def introduce(self) -> None:
        if not is_safe(self.address):
            raise Unfit("It is not on loopback, and does not use TLS.")
        seconds = self.terms.lease_seconds + 15  # It has Colony to import.
        try:
            reply = self.connection.run(self.address, service.introduce, seconds=seconds).result()
        except OSError as error:
            raise Unfit(f"The scheduler cannot reach it: {error!r}.") from error
        except Exception as error:  # Dask does not keep the type of an error in unpickling.
            raise Unfit(f"It cannot run this Colony: {error}. {INSTALL}") from error
        version, _, self.process = reply.partition(" ")
        if version != __version__:
            raise Unfit(f"It has Colony {version}. {INSTALL}")
        self.heard = time.monotonic()

    def examine(self, agents: Sequence[str], extras: Path) -> None:
        """Has it check git, the sandbox and the agents, and sends it the copied files."""
        line, project = self.line(self._check_present), self.terms.project
        welcome = line.call(partial(service.welcome, self.terms, agents))
        line.call(partial(service.furnish, project, line.upload(project, extras)))
        self.commits.extend(welcome.commits)
        self.slots.update(welcome.slots)

    def ping(self) -> bool:
        """Waits for a sign of life, and says whether it was overdue."""
        self.line(self._check_present).call(service.ping, self.terms.lease_seconds / 3)
        overdue, self.heard = self.silent, time.monotonic()
        return overdue

    def _check_present(self) -> None:
        if self.gone:
            raise Lost("has left the cluster")
