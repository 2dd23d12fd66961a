"""Tracks the workers of a cluster, checks each, and chooses one for each job."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from colony import __version__
from colony.cluster.client import WorkerClient, WorkerLost, WorkerUnusable
from colony.cluster.connection import Connection
from colony.cluster.messages import TICK, RunConfig
from colony.cluster.tls import is_safe
from colony.cluster.worker import service
from colony.errors import ColonyError
from colony.jobs.backoff import LOGIN_WAITS, backoff
from colony.jobs.context import Interrupted
from colony.jobs.pool import Logins

LIST_SECONDS = 0.5
JOIN_SECONDS = 10
RECHECK_SECONDS = 30
CROWDED_SECONDS = 30
WAITING = "waiting for a usable worker"
REMEMBERED_COMMITS = 64
INSTALL_FIX = f"Install Colony {__version__}, with its cluster extra, beside Dask, and restart it."


@dataclass(eq=False)
class RemoteWorker:
    """What the coordinator knows of one worker process."""

    address: str
    threads: int
    connection: Connection
    config: RunConfig
    process: str = ""
    ready: bool = False
    """Whether it has passed its checks."""
    problem: str = ""
    gone: bool = False
    last_contact: float = field(default_factory=time.monotonic)
    turns: int = 0
    sensors: int = 0
    last_crowded: float = 0
    """When other Dask clients' tasks last kept a turn from starting."""
    refusals: int = 0
    """How often in a row it has had to wait because an agent could not run there."""
    waits_until: float = 0
    slots: set[str] = field(default_factory=set)
    """The slots that are already set up there."""
    commits: deque[str] = field(default_factory=lambda: deque(maxlen=REMEMBERED_COMMITS))
    """Some of the commits that it has, each with its history."""
    logins: Logins = field(default_factory=dict)
    upload_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def heartbeat_seconds(self) -> float:
        """The time between signs of life."""
        return min(self.config.lease_seconds / 6, 5)

    @property
    def silent(self) -> bool:
        """Whether the worker has been out of touch for most of a lease."""
        return time.monotonic() - self.last_contact > self.config.lease_seconds * 2 / 3

    @property
    def usable(self) -> bool:
        return self.ready and not (self.problem or self.gone or self.silent)

    @property
    def takes_turns(self) -> bool:
        """Whether the worker is usable, and not backing off. Sensors ignore a back-off."""
        return self.usable and self.waits_until <= time.monotonic()

    @property
    def has_room(self) -> bool:
        """Whether a turn could start there now."""
        return self.takes_turns and self.turns < self.threads

    def client(self, check: Callable[[], None]) -> WorkerClient:
        return WorkerClient(self.connection, self.address, self.process, check)

    def check_version(self) -> None:
        """Learns which process the worker is. Raises if it is unsafe or has another Colony."""
        if not is_safe(self.address):
            raise WorkerUnusable("It is not on loopback, and does not use TLS.")
        seconds = self.config.lease_seconds + 15  # It has Colony to import.
        try:
            reply = self.connection.run(self.address, service.introduce, seconds=seconds).result()
        except OSError as error:
            raise WorkerUnusable(f"The scheduler cannot reach it: {error!r}.") from error
        except Exception as error:  # Dask does not keep the type of an error in unpickling.
            raise WorkerUnusable(f"It cannot run this Colony: {error}. {INSTALL_FIX}") from error
        version, _, self.process = reply.partition(" ")
        if version != __version__:
            raise WorkerUnusable(f"It has Colony {version}. {INSTALL_FIX}")
        self.last_contact = time.monotonic()

    def prepare(self, agents: Sequence[str], extras: Path) -> None:
        """Has the worker check git, the sandbox and the agents, and sends the copied files."""
        client, project = self.client(self._check_present), self.config.project
        info = client.call(partial(service.check_worker, self.config, agents))
        client.call(partial(service.unpack_files, project, client.upload(project, extras)))
        self.commits.extend(info.commits)
        self.slots.update(info.slots)
        self.logins = info.logins

    def ping(self) -> bool:
        """Waits for the worker to answer, and returns whether it had been silent until now."""
        self.client(self._check_present).call(service.ping, self.config.lease_seconds / 3)
        overdue, self.last_contact = self.silent, time.monotonic()
        return overdue

    def _check_present(self) -> None:
        if self.gone:
            raise WorkerLost("has left the cluster")


class Workers:
    """The cluster's workers, which background threads list and check as they come and go."""

    def __init__(self, connection: Connection, config: RunConfig, extras: Path) -> None:
        self._connection, self._config, self._extras = connection, config, extras
        self._by_address: dict[str, RemoteWorker] = {}
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.notices: deque[str] = deque()
        self.waiting = False
        self.logins: Logins = {}
        """The logins of every worker that has passed its checks in this run."""

    def open(self, agents: Sequence[str]) -> None:
        """Starts tracking workers, and returns once one is usable."""
        threading.Thread(target=self._track_workers, args=(agents,), daemon=True).start()
        deadline = time.monotonic() + min(self._config.lease_seconds, JOIN_SECONDS)
        while not self.usable():
            self._connection.check()
            workers = list(self._by_address.values())
            if all(w.problem for w in workers) and (workers or time.monotonic() > deadline):
                problems = [f"\n{w.address}: {w.problem}" for w in workers]
                raise ColonyError(
                    f"The cluster at {self._connection.address} has no usable worker."
                    + "".join(problems),
                    "" if problems else "Start one with `dask worker`; see docs/machines.md.",
                )
            time.sleep(TICK / 2)

    def close(self) -> None:
        self._closed.set()
        for worker in list(self._by_address.values()):
            worker.gone = True

    def usable(self) -> list[RemoteWorker]:
        return [worker for worker in list(self._by_address.values()) if worker.usable]

    def has_room_beside(self, worker: RemoteWorker) -> bool:
        """Returns whether another usable worker has a free thread."""
        return any(w.has_room for w in self.usable() if w is not worker)

    def set_aside(self, worker: RemoteWorker, problem: str) -> None:
        """Stops using the worker, and adds a notice that says why."""
        if problem != worker.problem:
            worker.problem = problem
            self.notices.append(f"Not using the worker at {worker.address}: {problem}")

    def back_off(self, worker: RemoteWorker, problem: str) -> None:
        """Gives the worker no turn for a while, or sets it aside after too many such waits."""
        with self._changed:
            if not worker.takes_turns:  # The turn was in flight when the wait began.
                return
            if worker.refusals >= LOGIN_WAITS:
                self.set_aside(worker, problem)
                return
            seconds = backoff(self._config.settings.limits, worker.refusals)
            worker.refusals, worker.waits_until = worker.refusals + 1, time.monotonic() + seconds
        self.notices.append(f"No turns at {worker.address} for {seconds:g} s: {problem}")

    @contextmanager
    def place(
        self, slot: str, is_turn: bool, give_up: Callable[[], bool]
    ) -> Iterator[RemoteWorker]:
        """Waits for a worker that can take the job, and counts the job on it during the block.

        A turn needs a free thread. Sensors need none, so that they never wait for a turn.
        """
        turns, sensors = (1, 0) if is_turn else (0, 1)
        with self._changed:
            while not (worker := self._best(slot, is_turn)):
                self._connection.check()
                if give_up():
                    raise Interrupted
                self._note_waiting(not self.usable())
                self._changed.wait(TICK)
            self._note_waiting(False)
            worker.turns += turns
            worker.sensors += sensors
        try:
            yield worker
        finally:
            with self._changed:
                worker.turns -= turns
                worker.sensors -= sensors
                self._changed.notify_all()

    def _best(self, slot: str, is_turn: bool) -> RemoteWorker | None:
        """Returns the worker to use: not crowded, then with the slot set up, then least busy."""
        recently = time.monotonic() - CROWDED_SECONDS
        return min(
            (w for w in self.usable() if not is_turn or w.has_room),
            key=lambda w: (
                w.last_crowded if is_turn and w.last_crowded > recently else 0,
                slot not in w.slots,
                (w.turns + w.sensors) / w.threads,
                w.address,
            ),
            default=None,
        )

    def _note_waiting(self, waiting: bool) -> None:
        if waiting != self.waiting:
            self.waiting = waiting
            wait = "No worker is usable. Waiting for one; `colony stop` ends the run."
            self.notices.append(wait if waiting else "A worker is usable again.")

    def _track_workers(self, agents: Sequence[str]) -> None:
        while not self._closed.is_set():
            if (present := self._connection.workers()) is not None:
                workers = {a: w for a, w in self._by_address.items() if not w.gone}
                for address in workers.keys() - present.keys():
                    workers.pop(address).gone = True
                    self.notices.append(f"The worker at {address} has left the cluster.")
                for address in present.keys() - workers.keys():
                    new = RemoteWorker(address, present[address], self._connection, self._config)
                    workers[address] = new
                    threading.Thread(target=self._monitor, args=(new, agents), daemon=True).start()
                self._by_address = workers
            self._closed.wait(min(LIST_SECONDS, self._config.lease_seconds / 6))

    def _monitor(self, worker: RemoteWorker, agents: Sequence[str]) -> None:
        """Checks a worker until it passes, then keeps in touch. If it restarts, it is a new one."""
        while not (worker.gone or self._passes_checks(worker, agents)):
            self._closed.wait(min(RECHECK_SECONDS, self._config.lease_seconds))
        with suppress(WorkerLost, WorkerUnusable):
            while not (self._closed.wait(worker.heartbeat_seconds) or worker.gone):
                if worker.ping():
                    self.notices.append(f"The worker at {worker.address} is back in touch.")
        worker.gone = True

    def _passes_checks(self, worker: RemoteWorker, agents: Sequence[str]) -> bool:
        """Checks and prepares a worker. Returns whether that worked, or else sets it aside."""
        try:
            worker.check_version()
            worker.prepare(agents, self._extras)
            worker.ping()
        except (WorkerLost, WorkerUnusable, OSError) as error:
            if not worker.gone:
                self.set_aside(worker, str(error))
            return False
        with self._changed:  # replaced whole, since the coordinator reads it with no lock
            self.logins = {
                agent: list(dict.fromkeys([*self.logins.get(agent, []), *logins]))
                for agent, logins in worker.logins.items()
            }
        worker.ready, worker.problem = True, ""
        return True
