"""The functions that a coordinator calls on a worker. Calling one twice does no harm."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from colony import __version__
from colony.cluster.messages import (
    CHUNK,
    JobRequest,
    JobStatus,
    Poll,
    Restarted,
    RunConfig,
    WorkerInfo,
)
from colony.cluster.worker.home import Home
from colony.cluster.worker.job import Job, failure
from colony.jobs.sensors import SensorJob
from colony.sandbox.cluster_keys import list_keys

_PROCESS = secrets.token_hex(8)
# Not Dask's threads, which turns may fill. These are only made as they are needed.
_threads = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="colony")
_guard = threading.Lock()
_homes: dict[str, Home] = {}
_jobs: dict[str, Job] = {}
_workers: set[Any] = set()


def introduce(dask_worker: Any) -> str:
    """Colony's version and this process's id. Every version must answer this alike."""
    _workers.add(dask_worker)
    list_keys(dask_worker.security)
    logging.getLogger("distributed.worker").addFilter(_is_not_routine)
    return f"{__version__} {_PROCESS}"


async def colony_call(process: str, function: Callable[[], object]) -> object:
    """The door for all that follows, which must not block the worker's event loop."""
    if process != _PROCESS:
        return Restarted()
    try:
        return await asyncio.wrap_future(_threads.submit(function))
    except Exception as error:
        return failure(error)


def colony_turn(token: str) -> None:
    """The Dask task. It carries only a token, which means nothing to any other process."""
    if job := _jobs.get(token):
        job.run()


def check_worker(terms: RunConfig, agents: Sequence[str]) -> WorkerInfo:
    return _home(terms.project).welcome(terms, agents)


def ping() -> None:
    for token, job in list(_jobs.items()):
        if job.abandoned:
            forget(token)


def write(project: str, name: str, offset: int, data: bytes) -> None:
    path = _home(project).parcels / name
    path.touch()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def read(project: str, name: str, offset: int) -> bytes:
    with (_home(project).parcels / name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK)


def unpack_files(project: str, name: str) -> None:
    _home(project).furnish(name)


def receive(project: str, name: str, slot: str, commit: str) -> None:
    _home(project).receive(name, slot, commit)


def offer(order: JobRequest) -> float:
    """Starts the lease. A turn then waits for a Dask thread; sensors start at once."""
    job = _jobs.setdefault(order.token, Job(order, _home(order.terms.project), _closing))
    if isinstance(order.job, SensorJob):
        threading.Thread(target=job.run, daemon=True).start()
    return time.monotonic()


def report(poll: Poll) -> JobStatus | None:
    job = _jobs.get(poll.token)
    return job.report(poll) if job else None


def cancel(token: str) -> None:
    if job := _jobs.get(token):
        job.cancel()


def forget(token: str) -> None:
    if job := _jobs.pop(token, None):
        job.discard()


def _home(project: str) -> Home:
    with _guard:
        if project not in _homes:
            _homes[project] = Home(project)
        return _homes[project]


def _closing() -> bool:
    return any(worker.status.name in ("closing", "closed", "failed") for worker in _workers)


def _is_not_routine(record: logging.LogRecord) -> bool:
    """Dask would log every call."""
    return record.args != (colony_call.__name__,)
