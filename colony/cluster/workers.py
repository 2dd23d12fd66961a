"""Which workers there are, which of them can be used, and where a job is best sent."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from colony import __version__
from colony.cluster.client import TICK, Lost, Unfit, WorkerClient
from colony.cluster.connection import Connection
from colony.cluster.messages import RunConfig
from colony.cluster.tls import is_safe
from colony.cluster.worker import service
from colony.errors import ColonyError
from colony.jobs.context import Interrupted

REMEMBERED_COMMITS = 64
INSTALL = f"Install Colony {__version__}, with its cluster extra, beside Dask, and restart it."


@dataclass(eq=False)
class RemoteWorker:
    address: str
    threads: int
    connection: Connection
    terms: RunConfig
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

    def line(self, check: Callable[[], None]) -> WorkerClient:
        return WorkerClient(self.connection, self.address, self.process, check)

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
        welcome = line.call(partial(service.check_worker, self.terms, agents))
        line.call(partial(service.unpack_files, project, line.upload(project, extras)))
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


LOOK_SECONDS = 0.5
JOIN_SECONDS = 10
RECHECK_SECONDS = 30
CROWDED_SECONDS = 30
WAITING = "waiting for a usable worker"


class Workers:
    def __init__(self, connection: Connection, terms: RunConfig, extras: Path) -> None:
        self._connection, self._terms, self._extras = connection, terms, extras
        self._members: dict[str, RemoteWorker] = {}
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.notices: deque[str] = deque()
        self.waiting = False

    def open(self, agents: Sequence[str]) -> None:
        """Returns once one worker is usable. Others, and later ones, are checked meanwhile."""
        threading.Thread(target=self._follow, args=(agents,), daemon=True).start()
        patience = time.monotonic() + min(self._terms.lease_seconds, JOIN_SECONDS)
        while not self.usable():
            self._connection.check()
            members = list(self._members.values())
            if all(m.problem for m in members) and (members or time.monotonic() > patience):
                problems = [f"\n{m.address}: {m.problem}" for m in members]
                raise ColonyError(
                    f"The cluster at {self._connection.address} has no usable worker."
                    + "".join(problems),
                    "" if problems else "Start one with `dask worker`; see docs/machines.md.",
                )
            time.sleep(TICK / 2)

    def close(self) -> None:
        self._closed.set()
        for member in list(self._members.values()):
            member.gone = True

    def usable(self) -> list[RemoteWorker]:
        return [member for member in list(self._members.values()) if member.usable]

    def has_room_beside(self, member: RemoteWorker) -> bool:
        return any(m.turns < m.threads for m in self.usable() if m is not member)

    def set_aside(self, member: RemoteWorker, problem: str) -> None:
        if problem != member.problem:
            member.problem = problem
            self.notices.append(f"Not using the worker at {member.address}: {problem}")

    @contextmanager
    def place(
        self, slot: str, is_turn: bool, give_up: Callable[[], bool]
    ) -> Iterator[RemoteWorker]:
        """A turn needs a free thread. Sensors need none, so that they never wait for a turn."""
        with self._changed:
            while not (member := self._best(slot, is_turn)):
                self._connection.check()
                if give_up():
                    raise Interrupted
                self._note_waiting(not self.usable())
                self._changed.wait(TICK)
            self._note_waiting(False)
            member.turns += is_turn
            member.sensors += not is_turn
        try:
            yield member
        finally:
            with self._changed:
                member.turns -= is_turn
                member.sensors -= not is_turn
                self._changed.notify_all()

    def _best(self, slot: str, is_turn: bool) -> RemoteWorker | None:
        recently = time.monotonic() - CROWDED_SECONDS
        return min(
            (m for m in self.usable() if not is_turn or m.turns < m.threads),
            key=lambda m: (
                m.crowded if is_turn and m.crowded > recently else 0,
                slot not in m.slots,
                (m.turns + m.sensors) / m.threads,
                m.address,
            ),
            default=None,
        )

    def _note_waiting(self, waiting: bool) -> None:
        if waiting != self.waiting:
            self.waiting = waiting
            wait = "No worker is usable. Waiting for one; `colony stop` ends the run."
            self.notices.append(wait if waiting else "A worker is usable again.")

    def _follow(self, agents: Sequence[str]) -> None:
        while not self._closed.is_set():
            if (present := self._connection.workers()) is not None:
                members = {a: m for a, m in self._members.items() if not m.gone}
                for address in members.keys() - present.keys():
                    members.pop(address).gone = True
                    self.notices.append(f"The worker at {address} has left the cluster.")
                for address in present.keys() - members.keys():
                    new = RemoteWorker(address, present[address], self._connection, self._terms)
                    members[address] = new
                    threading.Thread(target=self._attend, args=(new, agents), daemon=True).start()
                self._members = members
            self._closed.wait(min(LOOK_SECONDS, self._terms.lease_seconds / 6))

    def _attend(self, member: RemoteWorker, agents: Sequence[str]) -> None:
        """Checks a worker until it passes, then keeps in touch. If it restarts, it is a new one."""
        while not (member.gone or self._admit(member, agents)):
            self._closed.wait(min(RECHECK_SECONDS, self._terms.lease_seconds))
        with suppress(Lost, Unfit):
            while not (self._closed.wait(member.beat) or member.gone):
                if member.ping():
                    self.notices.append(f"The worker at {member.address} is back in touch.")
        member.gone = True

    def _admit(self, member: RemoteWorker, agents: Sequence[str]) -> bool:
        try:
            member.introduce()
            member.examine(agents, self._extras)
            member.ping()
        except (Lost, Unfit, OSError) as error:
            if not member.gone:
                self.set_aside(member, str(error))
            return False
        member.ready, member.problem = True, ""
        return True
