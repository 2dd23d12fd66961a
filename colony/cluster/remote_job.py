"""One job on one worker, from the coordinator: sends its code, follows it, fetches its work."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from colony import shutdown
from colony.agents.transcript import open_for_append
from colony.cluster.client import WorkerLost
from colony.cluster.contents import CommitChecker
from colony.cluster.messages import TICK, JobEnd, JobRequest, JobStatus, Poll, TurnDone
from colony.cluster.worker import service
from colony.cluster.workers import INSTALL_FIX, RemoteWorker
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
    """The repository that commits are sent from, and a folder for bundles on their way."""

    repo: Repo
    checker: CommitChecker
    folder: Path


class RemoteJob:
    """The coordinator's side of one job on one worker. Polling renews the job's lease."""

    def __init__(
        self,
        job: TurnJob | SensorJob,
        worker: RemoteWorker,
        source: BundleSource,
        cancelled: Callable[[], bool],
    ) -> None:
        self._job, self._worker, self._source, self._cancelled = job, worker, source, cancelled
        self._token, self._project = secrets.token_hex(16), worker.config.project
        self._client = worker.client(self._check)
        self._last_contact = time.monotonic()
        self._cancel_sent = False
        self.may_have_started = False

    def measure(self) -> JobEnd:
        """Runs a sensor job, and returns its end."""
        assert isinstance(self._job, SensorJob)
        self._send_commits([self._job.commit])
        poll = self._offer()
        while not (status := self._poll(poll)).end:
            pass
        return status.end

    @shutdown.must_finish()  # The turn's work is on another machine until it is fetched.
    def run_turn(self, link: CoordinatorLink, move_on: Callable[[], bool]) -> JobEnd:
        """Runs a turn, fetches its commits, and returns its end.

        `move_on` says whether to take back a turn that is still waiting for a thread.
        """
        assert isinstance(self._job, TurnJob)
        self._send_commits(self._commits(self._job.start))
        poll, since = self._offer(), time.monotonic()
        task = self._worker.connection.submit_turn(self._worker.address, self._token)
        poll.seconds = min(poll.seconds, QUEUE_SECONDS)
        while True:
            status = self._poll(poll)
            self._relay(status, poll, link)
            if status.end:
                break
            if status.started:
                poll.seconds = self._worker.heartbeat_seconds
            else:
                waited = time.monotonic() - since > QUEUE_SECONDS
                poll.withdraw = not _is_queued(task) or (waited and move_on())
        if isinstance(status.end, TurnDone):
            self._fetch(self._job, status.end)
        return status.end

    def close(self) -> None:
        """Ends at once whatever is left of the job, if the worker can be reached."""
        self._client.send(partial(service.forget, self._token))

    def _offer(self) -> Poll:
        """Offers the job to the worker, which starts its lease, and returns the first poll."""
        request = JobRequest(self._token, self._worker.config, self._job)
        stamp = self._client.call(partial(service.offer, request))
        self._last_contact, self.may_have_started = time.monotonic(), True
        return Poll(self._token, stamp, self._worker.heartbeat_seconds)

    def _poll(self, poll: Poll) -> JobStatus:
        """Sends the poll, which renews the lease, and returns the job's status."""
        poll.cancel = self._cancelled()
        seconds = poll.seconds + self._worker.config.lease_seconds / 3
        status = self._client.call(partial(service.report, poll), seconds)
        self._check_lease()  # What comes after the lease has run out counts for nothing.
        if status is None:
            raise WorkerLost("has forgotten the job")
        self._last_contact, poll.stamp = time.monotonic(), status.stamp
        if status.started:
            self._worker.slots.add(str(self._job.slot))
        elif status.end:
            self.may_have_started = False
        return status

    def _relay(self, status: JobStatus, poll: Poll, link: CoordinatorLink) -> None:
        """Passes the worker's news to the coordinator, and puts the answers in the next poll."""
        if status.transcript:
            with open_for_append(link.transcript) as file:
                file.write(status.transcript)
            poll.transcript_bytes += len(status.transcript)
        waiting = "" if status.started else f"waiting for a thread at {self._worker.address}"
        link.report_activity(status.activity or waiting)
        link.report_files(status.files)
        poll.answers = {id: link.ask(id, request) for id, request in status.questions.items()}
        for answer in poll.answers.values():
            if answer.start:
                self._send_commits(self._commits(answer.start))

    def _commits(self, start: Start) -> list[str]:
        """Returns the commits that a turn needs on the worker, its tip first."""
        wanted = filter(None, (start.work, start.left_out))
        return [start.tip, *filter(None, map(self._source.repo.resolve, wanted))]

    def _send_commits(self, commits: list[str]) -> None:
        """Sends the commits that the worker lacks. One job at a time, so they travel once."""
        worker, source, slot = self._worker, self._source, str(self._job.slot)
        source.checker.check(commits[0])
        while not worker.upload_lock.acquire(timeout=TICK):
            self._check()
        bundle = source.folder / self._token
        try:
            if missing := [commit for commit in commits if commit not in worker.commits]:
                source.repo.bundle(missing, list(worker.commits), bundle)
                name = self._client.upload(self._project, bundle)
                self._client.call(partial(service.receive, self._project, name, slot, commits[0]))
                worker.commits.extend(missing)
        finally:
            worker.upload_lock.release()
            bundle.unlink(missing_ok=True)

    def _fetch(self, job: TurnJob, done: TurnDone) -> None:
        """Downloads the turn's commits and saves their refs.

        The turn is over, so a large bundle may take as long as the worker stays in touch.
        """
        repo, work, bundle = self._source.repo, done.result.work, self._source.folder / self._token
        if not (work.commit or done.refs):
            return

        def check() -> None:
            self._last_contact = max(self._last_contact, self._worker.last_contact)
            self._check()

        try:
            self._worker.client(check).download(self._project, self._token, bundle)
            repo.unbundle(bundle)
        finally:
            bundle.unlink(missing_ok=True)
        own = {job.ref: work.commit} if work.commit and work.files else {}
        for ref, commit in (done.refs | own).items():
            repo.save(ref, commit)

    def _check(self) -> None:
        """Raises when there is no point in waiting longer for the worker."""
        worker = self._worker
        worker.connection.check()
        if not self.may_have_started or isinstance(self._job, SensorJob):
            # Nothing is being paid for, so there is no need to see the lease out.
            if self._cancelled() and not self.may_have_started:
                raise Interrupted
            if worker.gone or worker.silent:
                raise WorkerLost("is out of touch")
        if not self.may_have_started:
            return
        if self._cancelled():
            if not self._cancel_sent:
                self._cancel_sent = True
                self._client.send(partial(service.cancel, self._token))
            if time.monotonic() - self._last_contact > CANCEL_SECONDS:
                raise WorkerLost("did not answer when the run ended")
        self._check_lease()

    def _check_lease(self) -> None:
        """Raises once the lease has run out.

        The worker counts the lease from an earlier moment, so it has ended the agent by then.
        """
        lease = self._worker.config.lease_seconds
        if time.monotonic() - self._last_contact > lease + GRACE_SECONDS + 1:
            raise WorkerLost(f"was out of touch for {lease:g} s")


def _is_queued(task: Any) -> bool:
    """Returns whether a turn's Dask task is still pending. Raises if it could not start."""
    if task is not None and task.status == "error":
        raise ColonyError(
            "Dask could not start a turn; the scheduler's log says why. It needs Colony too.",
            INSTALL_FIX,
        )
    return task is not None and task.status == "pending"
