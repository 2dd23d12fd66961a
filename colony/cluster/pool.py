"""The pool whose jobs run on Dask workers."""

import hashlib
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from colony.agents.turn import TurnOutcome
from colony.cluster.client import RETRY_SECONDS, WorkerLost, WorkerUnusable
from colony.cluster.connection import Connection
from colony.cluster.contents import CommitChecker, pack_extras
from colony.cluster.messages import (
    TRANSFERS,
    Failed,
    JobDropped,
    JobEnd,
    RunConfig,
    SensorsDone,
    TurnDone,
)
from colony.cluster.remote_job import BundleSource, RemoteJob
from colony.cluster.tls import secure
from colony.cluster.workers import WAITING, RemoteWorker, Workers
from colony.errors import ColonyError
from colony.extras import require
from colony.git import folders
from colony.jobs.backoff import may_pass
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.pool import Logins
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import CoordinatorLink, TurnJob, TurnResult
from colony.journal.events import UNCOUNTED
from colony.sandbox.cluster_keys import record_keys, without_keys
from colony.sensors.reading import Reading
from colony.settings import NotifySettings

MAX_LOSSES = 5
"""How often in a row a job may be lost. A loss costs no attempt, so nothing else ends it."""
NO_TLS_WARNING = (
    "This cluster has no TLS, so any process on this machine, a sandboxed test included, can have "
    "it run commands. docs/machines.md shows how to set up certificates."
)


@contextmanager
def open_cluster(
    address: str, context: JobContext, stopping: Callable[[], bool]
) -> Iterator["ClusterPool"]:
    """Connects to the scheduler, and yields the pool of its workers.

    Once `stopping`, a job no longer waits for a worker.
    """
    require("cluster")
    address, security = secure(address, context.settings.cluster, context.checkout)
    record_keys(security)
    source = BundleSource(context.repo, CommitChecker(context.repo), context.work / TRANSFERS)
    folders.delete(source.folder)
    source.folder.mkdir()
    config, extras = run_config(context), source.folder / "extras.tar"
    try:
        pack_extras(context, extras)
        with (
            closing(Connection(address, security, config.lease_seconds)) as connection,
            closing(Workers(connection, config, extras)) as workers,
        ):
            if address.startswith("tcp:") and context.sandboxed:
                workers.notices.append(NO_TLS_WARNING)
            yield ClusterPool(workers, source, stopping)
    finally:
        folders.delete(source.folder)


def run_config(context: JobContext) -> RunConfig:
    """Returns the settings for workers, without `[notify]`, `[cluster]` or paths of keys."""
    here = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{context.work}")).hexdigest()[:10]
    settings = without_keys(context.settings, context.checkout)
    return RunConfig(
        project=f"{context.checkout.name}-{here}",
        settings=settings.model_copy(update={"notify": NotifySettings()}),
        sandboxed=context.sandboxed,
        lease_seconds=context.settings.cluster.lease_seconds,
    )


class ClusterPool:
    """A `jobs.pool.Pool` that places each job on a worker, and handles its loss."""

    def __init__(
        self, workers: Workers, source: BundleSource, stopping: Callable[[], bool]
    ) -> None:
        self._workers, self._source, self._stopping = workers, source, stopping
        self._losses: dict[str, list[float]] = {}
        """For each job, the times at which it has been lost since it last finished."""

    def check(self, agents: Sequence[str]) -> None:
        self._workers.open(agents)

    def logins(self) -> Logins:
        return self._workers.logins

    def notices(self) -> list[str]:
        notices = self._workers.notices
        return [notices.popleft() for _ in range(len(notices))]

    def waiting(self) -> str:
        return WAITING if self._workers.waiting else ""

    def run_turn(self, job: TurnJob, link: CoordinatorLink) -> TurnResult:
        try:
            while not (result := self._try_turn(job, link)):
                time.sleep(RETRY_SECONDS)
        except Interrupted:
            return TurnResult(outcome=TurnOutcome(ending="interrupted"))
        return result

    def run_sensors(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]:
        def give_up() -> bool:
            return cancelled() or self._stopping()

        try:
            self._source.checker.check(job.commit)
        except ColonyError as refusal:
            if self._source.checker.passed is None:
                raise
            # One change brought this in. If it ended the run, it would end every later one too.
            return {name: Reading(ran=False, output=refusal.cause) for name in job.sensors}
        while not cancelled():
            sent = time.monotonic()
            with (
                self._workers.place(job.slot, False, give_up) as worker,
                closing(RemoteJob(job, worker, self._source, cancelled)) as remote_job,
            ):
                end = self._follow(worker, remote_job.measure)
            if isinstance(end, SensorsDone):
                self._losses.pop(f"{job.slot}'s sensor run", None)
                return end.readings
            if remote_job.may_have_started and not cancelled():
                self._workers.notices.append(
                    f"{_describe_loss(worker, end)} The sensors will run again."
                )
                self._count_loss(f"{job.slot}'s sensor run", sent)
            time.sleep(RETRY_SECONDS)
        raise Interrupted

    def _try_turn(self, job: TurnJob, link: CoordinatorLink) -> TurnResult | None:
        """Runs the turn on one worker. Returns None if it never started, and can be sent again."""

        def give_up() -> bool:
            return link.cancelled() or self._stopping()

        def move_on(worker: RemoteWorker) -> bool:
            worker.last_crowded = time.monotonic()
            return give_up() or self._workers.has_room_beside(worker)

        link.report_activity("waiting for a worker")
        sent = time.monotonic()
        with (
            self._workers.place(str(job.slot), True, give_up) as worker,
            closing(RemoteJob(job, worker, self._source, link.cancelled)) as remote_job,
        ):
            link.report_activity(f"starting at {worker.address}")
            end = self._follow(worker, partial(remote_job.run_turn, link, partial(move_on, worker)))
        what = f"turn for {job.start.task}" if job.start.task else f"{job.role}'s turn"
        if isinstance(end, TurnDone):
            self._losses.pop(what, None)
            return self._handle_fatal(worker, end.result)
        if remote_job.may_have_started:
            self._count_loss(what, sent)
            return TurnResult(
                outcome=TurnOutcome(ending="lost", detail=_describe_loss(worker, end))
            )
        if give_up():
            raise Interrupted
        return None

    def _follow(self, worker: RemoteWorker, job: Callable[[], JobEnd]) -> JobEnd | WorkerLost:
        """Runs the job to its end or its loss, and sets aside a worker that fails it."""
        try:
            end = job()
        except WorkerLost as lost:
            worker.connection.check()
            return lost
        except WorkerUnusable as error:
            end = Failed(str(error))
        if isinstance(end, Failed):
            self._workers.set_aside(worker, end.reason)
        return end

    def _handle_fatal(self, worker: RemoteWorker, result: TurnResult) -> TurnResult:
        """Returns a fatal turn as lost and stops using its worker, if another can take turns.

        A bad login is one machine's fault, and ends the run only on the last.
        """
        outcome = result.outcome
        if outcome.ending not in UNCOUNTED:
            worker.refusals = 0
        if outcome.ending != "fatal":
            return result
        update = {"detail": f"{outcome.detail} (on the worker at {worker.address})"}
        if any(other.takes_turns for other in self._workers.usable() if other is not worker):
            stop_using = self._workers.back_off if may_pass(outcome) else self._workers.set_aside
            stop_using(worker, f"{outcome.detail} {outcome.fix}".strip())
            update["ending"] = "lost"
        return result.model_copy(update={"outcome": outcome.model_copy(update=update)})

    def _count_loss(self, what: str, sent: float) -> None:
        """Ends the run if a job keeps being lost. Turns that are lost side by side count once."""
        losses = self._losses.setdefault(what, [])
        if not losses or losses[-1] <= sent:
            losses.append(time.monotonic())
        if len(losses) >= MAX_LOSSES:
            raise ColonyError(
                f"The {what} was lost {MAX_LOSSES} times in a row.",
                "Check the workers' logs, memory and network, or raise cluster.lease_seconds.",
            )


def _describe_loss(worker: RemoteWorker, end: JobEnd | WorkerLost) -> str:
    match end:
        case Failed():
            return f"{worker.address} failed: {end.reason}"
        case JobDropped():
            return f"{worker.address} gave the job up: its lease ran out, or it is closing."
    return f"{worker.address} {end}."
