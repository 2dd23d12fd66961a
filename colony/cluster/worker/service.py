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
from colony.cluster.worker.job import WorkerJob, failure
from colony.cluster.worker.project_folder import ProjectFolder
from colony.jobs.sensors import SensorJob
from colony.sandbox.cluster_keys import record_keys

_PROCESS = secrets.token_hex(8)
# Not Dask's threads, which turns may fill. These are only made as they are needed.
_threads = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="colony")
_guard = threading.Lock()
_project_folders: dict[str, ProjectFolder] = {}
_jobs: dict[str, WorkerJob] = {}
_workers: set[Any] = set()


def introduce(dask_worker: Any) -> str:
    """Returns Colony's version and this process's id, in a form that no release may change."""
    _workers.add(dask_worker)
    record_keys(dask_worker.security)
    logging.getLogger("distributed.worker").addFilter(_is_not_routine)
    return f"{__version__} {_PROCESS}"


async def colony_call(process: str, function: Callable[[], object]) -> object:
    """Runs one of this module's functions in a thread, so as not to block Dask's event loop."""
    if process != _PROCESS:
        return Restarted()
    try:
        return await asyncio.wrap_future(_threads.submit(function))
    except Exception as error:
        return failure(error)


def colony_turn(token: str) -> None:
    """Runs an offered turn, as a Dask task. Its token means nothing to any other process."""
    if job := _jobs.get(token):
        job.run()


def check_worker(config: RunConfig, agents: Sequence[str]) -> WorkerInfo:
    """Raises unless this worker can run the jobs. Returns what earlier runs left here."""
    return _project_folder(config.project).check_worker(config, agents)


def ping() -> None:
    """Forgets abandoned jobs. That the call returns shows that this worker is alive."""
    for token, job in list(_jobs.items()):
        if job.abandoned:
            forget(token)


def write(project: str, name: str, offset: int, data: bytes) -> None:
    """Writes one chunk of an upload."""
    path = _project_folder(project).transfers / name
    path.touch()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def read(project: str, name: str, offset: int) -> bytes:
    """Returns one chunk of a download."""
    with (_project_folder(project).transfers / name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK)


def unpack_files(project: str, name: str) -> None:
    """Unpacks the uploaded archive of the run's copied files."""
    _project_folder(project).unpack_files(name)


def receive(project: str, name: str, slot: str, commit: str) -> None:
    """Unpacks an uploaded bundle of commits."""
    _project_folder(project).receive(name, slot, commit)


def offer(request: JobRequest) -> float:
    """Accepts a job and starts its lease. Returns this worker's clock.

    A turn then waits for a Dask thread; sensors start at once.
    """
    job = _jobs.setdefault(
        request.token, WorkerJob(request, _project_folder(request.config.project), _closing)
    )
    if isinstance(request.job, SensorJob):
        threading.Thread(target=job.run, daemon=True).start()
    return time.monotonic()


def report(poll: Poll) -> JobStatus | None:
    """Returns the job's status, or None if this worker does not know the job."""
    job = _jobs.get(poll.token)
    return job.report(poll) if job else None


def cancel(token: str) -> None:
    if job := _jobs.get(token):
        job.cancel()


def forget(token: str) -> None:
    """Ends the job, and deletes what it left."""
    if job := _jobs.pop(token, None):
        job.discard()


def _project_folder(project: str) -> ProjectFolder:
    with _guard:
        if project not in _project_folders:
            _project_folders[project] = ProjectFolder(project)
        return _project_folders[project]


def _closing() -> bool:
    return any(worker.status.name in ("closing", "closed", "failed") for worker in _workers)


def _is_not_routine(record: logging.LogRecord) -> bool:
    """Returns whether to keep a log record. Dask would log every call."""
    return record.args != (colony_call.__name__,)
