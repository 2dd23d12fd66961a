"""One job on one worker, from the coordinator: sends its code, follows it, fetches its work."""

import os
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from colony.cluster.client import TICK, Lost
from colony.cluster.contents import Inspector
from colony.cluster.messages import End, JobRequest, JobStatus, Poll, TurnDone
from colony.cluster.worker import service
from colony.cluster.workers import INSTALL, RemoteWorker
from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.jobs.attempt import Start
from colony.jobs.context import Interrupted
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import CoordinatorLink, TurnJob
from colony.sandbox.reaper import GRACE_SECONDS

QUEUE_SECONDS = 2
"""How long a turn waits behind others' tasks before another worker is tried."""
CANCEL_SECONDS = 10
"""How long a run that is ending waits for a worker that does not answer."""


@dataclass(frozen=True)
class BundleSource:
    """Where code is sent from."""

    repo: Repo
    inspector: Inspector
    folder: Path


class RemoteJob:
    def __init__(
        self,
        job: TurnJob | SensorJob,
        member: RemoteWorker,
        depot: BundleSource,
        cancelled: Callable[[], bool],
    ) -> None:
        self._job, self._member, self._depot, self._cancelled = job, member, depot, cancelled
        self._token, self._project = secrets.token_hex(16), member.terms.project
        self._line = member.line(self._check)
        self._heard = time.monotonic()
        self._told_to_cancel = False
        self.live = False
        """The job may have started."""

    def measure(self) -> End:
        assert isinstance(self._job, SensorJob)
        self._ship([self._job.commit])
        poll = self._offer()
        while not (report := self._poll(poll)).end:
            pass
        return report.end

    def iterate(self, link: CoordinatorLink, move_on: Callable[[], bool]) -> End:
        """`move_on` says whether to take back a turn that is still waiting for a thread."""
        assert isinstance(self._job, TurnJob)
        self._ship(self._commits(self._job.start))
        poll, since = self._offer(), time.monotonic()
        task = self._member.connection.submit_turn(self._member.address, self._token)
        poll.seconds = min(poll.seconds, QUEUE_SECONDS)
        while True:
            report = self._poll(poll)
            self._relay(report, poll, link)
            if report.end:
                break
            if report.started:
                poll.seconds = self._member.beat
            else:
                waited = time.monotonic() - since > QUEUE_SECONDS
                poll.withdraw = not _is_queued(task) or (waited and move_on())
        if isinstance(report.end, TurnDone):
            self._fetch(self._job, report.end)
        return report.end

    def close(self) -> None:
        """Ends at once whatever is left of the job, if the worker can be reached."""
        self._line.tell(partial(service.forget, self._token))

    def _offer(self) -> Poll:
        order = JobRequest(self._token, self._member.terms, self._job)
        stamp = self._line.call(partial(service.offer, order))
        self._heard, self.live = time.monotonic(), True
        return Poll(self._token, stamp, self._member.beat)

    def _poll(self, poll: Poll) -> JobStatus:
        poll.cancel = self._cancelled()
        seconds = poll.seconds + self._member.terms.lease_seconds / 3
        report = self._line.call(partial(service.report, poll), seconds)
        self._check_lease()  # What comes after the lease has run out counts for nothing.
        if report is None:
            raise Lost("has forgotten the job")
        self._heard, poll.stamp = time.monotonic(), report.stamp
        if report.started:
            self._member.slots.add(str(self._job.slot))
        elif report.end:
            self.live = False
        return report

    def _relay(self, report: JobStatus, poll: Poll, link: CoordinatorLink) -> None:
        if report.transcript:
            _append(link.transcript, report.transcript)
            poll.transcript_bytes += len(report.transcript)
        waiting = "" if report.started else f"waiting for a thread at {self._member.address}"
        link.doing(report.activity or waiting)
        link.changing(report.files)
        poll.answers = {id: link.ask(id, request) for id, request in report.questions.items()}
        for answer in poll.answers.values():
            if answer.start:
                self._ship(self._commits(answer.start))

    def _commits(self, start: Start) -> list[str]:
        work = start.work and self._depot.repo.resolve(start.work)
        return [start.tip, work] if work else [start.tip]

    def _ship(self, commits: list[str]) -> None:
        """Sends what the worker lacks. One at a time, so that the history travels only once."""
        member, depot, slot = self._member, self._depot, str(self._job.slot)
        depot.inspector.check(commits[0])
        while not member.shipping.acquire(timeout=TICK):
            self._check()
        bundle = depot.folder / self._token
        try:
            if missing := [commit for commit in commits if commit not in member.commits]:
                depot.repo.bundle(missing, list(member.commits), bundle)
                name = self._line.upload(self._project, bundle)
                self._line.call(partial(service.receive, self._project, name, slot, commits[0]))
                member.commits.extend(missing)
        finally:
            member.shipping.release()
            bundle.unlink(missing_ok=True)

    def _fetch(self, job: TurnJob, turned: TurnDone) -> None:
        """The turn is over, so a large bundle may take as long as the worker stays in touch."""
        repo, work, bundle = self._depot.repo, turned.result.work, self._depot.folder / self._token
        if not (work.commit or turned.refs):
            return

        def check() -> None:
            self._heard = max(self._heard, self._member.heard)
            self._check()

        try:
            self._member.line(check).download(self._project, self._token, bundle)
            repo.unbundle(bundle)
        finally:
            bundle.unlink(missing_ok=True)
        own = {job.ref: work.commit} if work.commit and work.files else {}
        for ref, commit in (turned.refs | own).items():
            repo.save(ref, commit)

    def _check(self) -> None:
        member = self._member
        member.connection.check()
        if not self.live or isinstance(self._job, SensorJob):
            # Nothing is being paid for, so there is no need to see the lease out.
            if self._cancelled() and not self.live:
                raise Interrupted
            if member.gone or member.silent:
                raise Lost("is out of touch")
        if not self.live:
            return
        if self._cancelled():
            if not self._told_to_cancel:
                self._told_to_cancel = True
                self._line.tell(partial(service.cancel, self._token))
            if time.monotonic() - self._heard > CANCEL_SECONDS:
                raise Lost("did not answer when the run ended")
        self._check_lease()

    def _check_lease(self) -> None:
        """The worker's lease began before ours, so by now its agent is dead."""
        lease = self._member.terms.lease_seconds
        if time.monotonic() - self._heard > lease + GRACE_SECONDS + 1:
            raise Lost(f"was out of touch for {lease:g} s")


def _is_queued(task: Any) -> bool:
    if task is not None and task.status == "error":
        raise ColonyError(
            "Dask could not start a turn; the scheduler's log says why. It needs Colony too.",
            INSTALL,
        )
    return task is not None and task.status == "pending"


def _append(transcript: Path, lines: bytes) -> None:
    transcript.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(transcript, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
        file.write(lines)
