"""The folder that a worker keeps for each project."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from colony.cluster.contents import unpack_extras
from colony.cluster.messages import TRANSFERS, RunConfig, WorkerInfo
from colony.git import folders
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.pool import LocalPool
from colony.paths import work_home
from colony.sandbox.cluster_keys import hiding_keys

RECEIVED = "refs/colony/received"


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
            yield self._context(config)

    def _context(self, config: RunConfig) -> JobContext:
        repo, settings = self.repo, hiding_keys(config.settings)
        work, sandboxed = self._work, config.sandboxed
        return JobContext(repo, repo.checkout, repo.git, work, settings, sandboxed, str(work))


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
