"""The pool whose jobs run on Dask workers."""

import hashlib
import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from colony.agents.turn import TurnOutcome
from colony.cluster.client import RETRY_SECONDS, Lost, Unfit
from colony.cluster.connection import Connection
from colony.cluster.contents import Inspector, pack_extras
from colony.cluster.messages import Dropped, End, Failed, RunConfig, SensorsDone, TurnDone
from colony.cluster.remote_job import BundleSource, RemoteJob
from colony.cluster.tls import secure
from colony.cluster.workers import WAITING, RemoteWorker, Workers
from colony.errors import ColonyError
from colony.extras import require
from colony.git import folders
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import CoordinatorLink, TurnJob, TurnResult
from colony.sandbox.cluster_keys import list_keys, without_keys
from colony.sensors.reading import Reading
from colony.settings import NotifySettings

LOSSES = 5
"""Lost jobs cost no attempt, so this is all that ends one that takes down every worker it meets."""
OPEN_DOOR = (
    "This cluster has no TLS, so any process on this machine, a sandboxed test included, can have "
    "it run commands. docs/machines.md shows how to set up certificates."
)


@contextmanager
def open_cluster(
    address: str, context: JobContext, stopping: Callable[[], bool]
) -> Iterator["ClusterPool"]:
    """Once `stopping`, a job no longer waits for a worker."""
    require("cluster")
    address, security = secure(address, context.settings.cluster, context.checkout)
    list_keys(security)
    depot = BundleSource(context.repo, Inspector(context.repo), context.work / "parcels")
    folders.delete(depot.folder)
    depot.folder.mkdir()
    terms, extras = run_config(context), depot.folder / "extras.tar"
    try:
        pack_extras(context, extras)
        with (
            closing(Connection(address, security, terms.lease_seconds)) as connection,
            closing(Workers(connection, terms, extras)) as roster,
        ):
            if address.startswith("tcp:") and context.sandboxed:
                roster.notices.append(OPEN_DOOR)
            yield ClusterPool(roster, depot, stopping)
    finally:
        folders.delete(depot.folder)


def run_config(context: JobContext) -> RunConfig:
    here = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{context.work}")).hexdigest()[:10]
    settings = without_keys(context.settings, context.checkout)
    return RunConfig(
        project=f"{context.checkout.name}-{here}",
        settings=settings.model_copy(update={"notify": NotifySettings()}),
        sandboxed=context.sandboxed,
        lease_seconds=context.settings.cluster.lease_seconds,
    )


class ClusterPool:
    def __init__(self, roster: Workers, depot: BundleSource, stopping: Callable[[], bool]) -> None:
        self._roster, self._depot, self._stopping = roster, depot, stopping
        self._losses: Counter[str] = Counter()

    def check(self, agents: Sequence[str]) -> None:
        self._roster.open(agents)

    def notices(self) -> list[str]:
        notices = self._roster.notices
        return [notices.popleft() for _ in range(len(notices))]

    def waiting(self) -> str:
        return WAITING if self._roster.waiting else ""

    def iterate(self, job: TurnJob, link: CoordinatorLink) -> TurnResult:
        try:
            while not (result := self._try_turn(job, link)):
                time.sleep(RETRY_SECONDS)
        except Interrupted:
            return TurnResult(outcome=TurnOutcome(ending="interrupted"))
        what = f"turn for {job.start.task}" if job.start.task else f"{job.role}'s turn"
        self._count(what, lost=result.outcome.ending == "lost")
        return result

    def measure(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]:
        def give_up() -> bool:
            return cancelled() or self._stopping()

        try:
            self._depot.inspector.check(job.commit)
        except ColonyError as refusal:
            if self._depot.inspector.passed is None:
                raise
            # One change brought this in. If it ended the run, it would end every later one too.
            return {name: Reading(ran=False, output=refusal.cause) for name in job.sensors}
        while not cancelled():
            with (
                self._roster.place(job.slot, False, give_up) as member,
                closing(RemoteJob(job, member, self._depot, cancelled)) as lease,
            ):
                end = self._follow(member, lease.measure)
            if isinstance(end, SensorsDone):
                self._count(f"{job.slot}'s sensor run", lost=False)
                return end.readings
            if lease.live and not cancelled():
                self._roster.notices.append(f"{_loss(member, end)} The sensors will run again.")
                self._count(f"{job.slot}'s sensor run", lost=True)
            time.sleep(RETRY_SECONDS)
        raise Interrupted

    def _try_turn(self, job: TurnJob, link: CoordinatorLink) -> TurnResult | None:
        """None if the turn certainly never started, and so can be sent again."""

        def give_up() -> bool:
            return link.cancelled() or self._stopping()

        def move_on(member: RemoteWorker) -> bool:
            member.crowded = time.monotonic()
            return give_up() or self._roster.has_room_beside(member)

        link.doing("waiting for a worker")
        with (
            self._roster.place(str(job.slot), True, give_up) as member,
            closing(RemoteJob(job, member, self._depot, link.cancelled)) as lease,
        ):
            link.doing(f"starting at {member.address}")
            end = self._follow(member, partial(lease.iterate, link, partial(move_on, member)))
        if isinstance(end, TurnDone):
            return self._judge(member, end.result)
        if lease.live:
            return TurnResult(outcome=TurnOutcome(ending="lost", detail=_loss(member, end)))
        if give_up():
            raise Interrupted
        return None

    def _follow(self, member: RemoteWorker, job: Callable[[], End]) -> End | Lost:
        try:
            end = job()
        except Lost as lost:
            member.connection.check()
            return lost
        except Unfit as error:
            end = Failed(str(error))
        if isinstance(end, Failed):
            self._roster.set_aside(member, end.reason)
        return end

    def _judge(self, member: RemoteWorker, result: TurnResult) -> TurnResult:
        """A bad login is one machine's fault, and ends the run only if there is no other."""
        outcome = result.outcome
        if outcome.ending != "fatal":
            return result
        update = {"detail": f"{outcome.detail} (on the worker at {member.address})"}
        if any(other is not member for other in self._roster.usable()):
            self._roster.set_aside(member, f"{outcome.detail} {outcome.fix}".strip())
            update["ending"] = "lost"
        return result.model_copy(update={"outcome": outcome.model_copy(update=update)})

    def _count(self, what: str, *, lost: bool) -> None:
        self._losses[what] = self._losses[what] + 1 if lost else 0
        if self._losses[what] >= LOSSES:
            raise ColonyError(
                f"The {what} was lost {LOSSES} times in a row.",
                "Check the workers' logs, memory and network, or raise cluster.lease_seconds.",
            )


def _loss(member: RemoteWorker, end: End | Lost) -> str:
    match end:
        case Failed():
            return f"{member.address} failed: {end.reason}"
        case Dropped():
            return f"{member.address} gave the job up: its lease ran out, or it is closing."
    return f"{member.address} {end}."
