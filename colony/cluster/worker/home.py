"""One project's folder on one worker: a repository, its slots, and files on their way."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from colony.cluster.contents import unpack_extras
from colony.cluster.messages import RunConfig, WorkerInfo
from colony.cluster.worker import ports
from colony.git import folders
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.pool import LocalPool
from colony.jobs.slot import Slot
from colony.sandbox.cluster_keys import hiding_keys, state_folder

RECEIVED = "refs/colony/received"


class Home:
    def __init__(self, project: str) -> None:
        folder, self._held = _claim(state_folder() / "projects" / project)
        self._work, self.parcels = folder / "work", folder / "parcels"
        self._work.mkdir(exist_ok=True)
        folders.delete(self.parcels)
        self.parcels.mkdir()
        # Its checkout stands in for the user's, and holds nothing but the copied files.
        self.repo = Repo.create(folder / "checkout")
        # A filter of this machine's, such as LFS, would keep an agent's files out of the commit.
        (self.repo.git / "info").mkdir(exist_ok=True)
        (self.repo.git / "info/attributes").write_text("* -filter\n")
        self._guard = threading.Lock()
        self._slots: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._ports: dict[tuple[str, int, int], int] = {}

    def welcome(self, terms: RunConfig, agents: Sequence[str]) -> WorkerInfo:
        self.repo.check()
        LocalPool(self._site(terms)).check(agents)
        slots = [tree.parent.name for tree in self._work.glob("*/tree") if any(tree.iterdir())]
        return WorkerInfo(list(self.repo.refs(RECEIVED).values()), slots)

    def furnish(self, name: str) -> None:
        """Puts this run's copied files in place of the last run's."""
        with self._guard:
            if (archive := self.parcels / name).exists():
                for entry in self.repo.checkout.iterdir():
                    if entry != self.repo.git:
                        folders.delete(entry)
                folders.delete(self.repo.git / "info/exclude")
                unpack_extras(archive, self.repo.checkout)
                archive.unlink()

    def receive(self, name: str, slot: str, commit: str) -> None:
        with self._guard:
            if (bundle := self.parcels / name).exists():
                self.repo.unbundle(bundle)
                bundle.unlink()
            self.repo.save(f"{RECEIVED}/{slot}", commit)

    @contextmanager
    def slot(self, terms: RunConfig, name: str) -> Iterator[JobContext]:
        """Waits for the slot, in which a job whose lease ran out may still be ending."""
        with self._guard:
            lock = self._slots[name]
        with lock:
            yield self._with_ports(self._site(terms), name)

    def _site(self, terms: RunConfig) -> JobContext:
        repo, settings = self.repo, hiding_keys(terms.settings)
        return JobContext(repo, repo.checkout, repo.git, self._work, settings, terms.sandboxed)

    def _with_ports(self, context: JobContext, name: str) -> JobContext:
        """Moves `first_port` so that this slot's range is one that nobody else here has."""
        workspace = context.settings.workspace
        key = name, workspace.first_port, workspace.ports
        if key not in self._ports:
            self._ports[key] = ports.reserve(workspace.first_port, workspace.ports)
        shift = self._ports[key] - int(Slot(context, name).sandbox().env["COLONY_PORT"])
        moved = workspace.model_copy(update={"first_port": workspace.first_port + shift})
        return replace(context, settings=context.settings.model_copy(update={"workspace": moved}))


def _claim(parent: Path) -> tuple[Path, BaseFileLock]:
    """The first folder that no other worker holds. A restarted worker so finds a warm one."""
    numbers = count()
    while True:
        folder = parent / str(next(numbers))
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return folder, lock
