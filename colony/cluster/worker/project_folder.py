"""A worker's share of its machine: a folder for each project, and ports for each slot."""

import fcntl
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from colony.cluster.contents import unpack_extras
from colony.cluster.messages import TRANSFERS, RunConfig, WorkerInfo
from colony.errors import ColonyError
from colony.git import folders
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.pool import LocalPool
from colony.jobs.slot import LAST_PORT, Slot
from colony.paths import work_home
from colony.sandbox.cluster_keys import hiding_keys, state_folder

RECEIVED = "refs/colony/received"

_ports_guard = threading.Lock()
_our_ports: set[int] = set()
"""The kernel's locks keep out other processes, but not this one."""


class ProjectFolder:
    """One project's folder on one worker: a repository, its slots, and files on their way."""

    def __init__(self, project: str) -> None:
        home = work_home() / "cluster"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder, self._lock = _claim(home / "projects" / project)
        self._work, self.transfers = folder / "work", folder / TRANSFERS
        self._work.mkdir(exist_ok=True)
        folders.delete(self.transfers)
        self.transfers.mkdir()
        # Its checkout stands in for the user's, and holds nothing but the copied files.
        self.repo = Repo.create(folder / "checkout")
        # A filter of this machine's, such as LFS, would keep an agent's files out of the commit.
        (self.repo.git / "info").mkdir(exist_ok=True)
        (self.repo.git / "info/attributes").write_text("* -filter\n")
        self._guard = threading.Lock()
        self._slots: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._ports: dict[tuple[str, int, int], int] = {}

    def check_worker(self, config: RunConfig, agents: Sequence[str]) -> WorkerInfo:
        """Raises unless git, the sandbox and the agents work. Returns what earlier runs left."""
        self.repo.check()
        pool = LocalPool(self._context(config))
        pool.check(agents)
        slots = [tree.parent.name for tree in self._work.glob("*/tree") if any(tree.iterdir())]
        return WorkerInfo(list(self.repo.refs(RECEIVED).values()), slots, pool.logins())

    def unpack_files(self, name: str) -> None:
        """Puts this run's copied files in place of the last run's."""
        with self._guard:
            if (archive := self.transfers / name).exists():
                for entry in self.repo.checkout.iterdir():
                    if entry != self.repo.git:
                        folders.delete(entry)
                folders.delete(self.repo.git / "info/exclude")
                unpack_extras(archive, self.repo.checkout)
                archive.unlink()

    def receive(self, name: str, slot: str, commit: str) -> None:
        """Unpacks an uploaded bundle, and keeps the slot's commit under a ref."""
        with self._guard:
            if (bundle := self.transfers / name).exists():
                self.repo.unbundle(bundle)
                bundle.unlink()
            self.repo.save(f"{RECEIVED}/{slot}", commit)

    @contextmanager
    def slot(self, config: RunConfig, name: str) -> Iterator[JobContext]:
        """Locks the slot for the block, and yields the context of a job in it.

        It may have to wait, since a job whose lease ran out may still be ending there.
        """
        with self._guard:
            lock = self._slots[name]
        with lock:
            yield self._with_ports(self._context(config), name)

    def _context(self, config: RunConfig) -> JobContext:
        repo, settings = self.repo, hiding_keys(config.settings)
        return JobContext(repo, repo.checkout, repo.git, self._work, settings, config.sandboxed)

    def _with_ports(self, context: JobContext, name: str) -> JobContext:
        """Moves `first_port` so that this slot's range is one that nobody else here has."""
        workspace = context.settings.workspace
        key = name, workspace.first_port, workspace.ports
        if key not in self._ports:
            self._ports[key] = reserve_ports(workspace.first_port, workspace.ports)
        shift = self._ports[key] - int(Slot(context, name).sandbox().env["COLONY_PORT"])
        moved = workspace.model_copy(update={"first_port": workspace.first_port + shift})
        return replace(context, settings=context.settings.model_copy(update={"workspace": moved}))


def _claim(parent: Path) -> tuple[Path, BaseFileLock]:
    """Locks and returns the first folder that no other worker has locked.

    A restarted worker so finds one whose slots are already set up.
    """
    numbers = count()
    while True:
        folder = parent / str(next(numbers))
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return folder, lock


def reserve_ports(lowest: int, size: int) -> int:
    """Reserves `size` ports for as long as this process lives, and returns the first.

    No other worker or project of this user on this machine gets any of them.
    """
    with _ports_guard:
        for first in range(lowest, LAST_PORT + 2 - size, size):
            ports = range(first, first + size)
            if _our_ports.isdisjoint(ports) and _lock_ports(ports):
                _our_ports.update(ports)
                return first
    raise ColonyError("Its ports have run out.", "Lower first_port or ports in [workspace].")


def _lock_ports(ports: range) -> bool:
    """Tries to lock the ports against other processes. A port is one byte of a file."""
    try:
        fcntl.lockf(_ports_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, len(ports), ports.start)
    except (BlockingIOError, PermissionError):
        return False
    return True


@cache
def _ports_file() -> int:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(state_folder() / "ports", os.O_RDWR | os.O_CREAT, 0o600)
