"""One job on a worker. It starts at most once, and runs only while its lease is renewed."""

import logging
import threading
import time
from collections.abc import Callable

from colony.cluster.messages import (
    CHUNK,
    TICK,
    Failed,
    JobDropped,
    JobEnd,
    JobRequest,
    JobStatus,
    Poll,
    SensorsDone,
    TurnDone,
)
from colony.cluster.worker.project_folder import ProjectFolder
from colony.errors import ColonyError
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.port_conflicts import run_sensors_despite_conflicts
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import Answer, TurnJob, run_turn_job

NEWS_SECONDS = 0.5
"""How long output waits, so that a talkative agent causes no flood of reports."""
KEPT_SECONDS = 3600


class WorkerJob:
    """The worker's side of one job, and the `CoordinatorLink` of its turn."""

    def __init__(
        self, request: JobRequest, folder: ProjectFolder, closing: Callable[[], bool]
    ) -> None:
        self._request, self._folder, self._closing = request, folder, closing
        self.transcript = folder.transfers / f"{request.token}.jsonl"
        self._bundle = folder.transfers / request.token
        self._changed = threading.Condition()
        self._expires = time.monotonic() + request.config.lease_seconds
        self._started = self._cancelled = False
        self._end: JobEnd | None = None
        self._questions: dict[str, str] = {}
        self._answers: dict[str, Answer] = {}
        self._tips: list[str] = []
        self._activity = ""
        self._files: list[str] = []

    def run(self) -> None:
        """Runs the job on the first call only, since Dask may run a task again by itself."""
        with self._changed:
            if self._started or self._end or self._expired:
                return
            self._started = True
        end: JobEnd
        try:
            end = self._work()
        except Interrupted:
            end = JobDropped(started=True)
        except Exception as error:
            end = failure(error)
        with self._changed:
            self._end = JobDropped(started=True) if self._expired else end
            self._changed.notify_all()

    def report(self, poll: Poll) -> JobStatus:
        """Applies the poll, waits a while for news, and returns the job's status."""
        begun = time.monotonic()
        with self._changed:
            self._on_poll(poll)
            while not (self._end or self._questions):
                waited = time.monotonic() - begun
                news = waited > NEWS_SECONDS and self._written() > poll.transcript_bytes
                if news or waited > poll.seconds:
                    break
                self._changed.wait(TICK)
            end = self._end
            questions = {} if self._expired else dict(self._questions)
        lines = self._lines(poll.transcript_bytes)
        return JobStatus(
            stamp=time.monotonic(),
            started=self._started,
            questions=questions,
            transcript=lines,
            activity=self._activity,
            files=self._files,
            end=end if len(lines) < CHUNK else None,
        )

    def cancel(self) -> None:
        """Asks a running job to end, or drops one that has not started."""
        with self._changed:
            self._cancelled = True
            self._withdraw()

    @property
    def abandoned(self) -> bool:
        """Whether the job is not running, and the coordinator has long stopped asking for it."""
        running = self._started and not self._end
        return not running and time.monotonic() > self._expires + KEPT_SECONDS

    def discard(self) -> None:
        """Ends the lease, and deletes the job's files."""
        self._expires = 0
        self.transcript.unlink(missing_ok=True)
        self._bundle.unlink(missing_ok=True)

    def ask(self, request_id: str, request: str) -> Answer:
        """Passes an agent's plan call to the coordinator, and waits for the answer."""
        with self._changed:
            self._questions[request_id] = request
            self._changed.notify_all()
            while request_id not in self._answers:
                if self._expired:
                    del self._questions[request_id]
                    raise Interrupted
                self._changed.wait(TICK)
            answer = self._answers.pop(request_id)
        if answer.start:
            self._tips.append(answer.start.tip)
        return answer

    def report_activity(self, activity: str) -> None:
        self._activity = activity

    def report_files(self, files: list[str]) -> None:
        self._files = files

    def cancelled(self) -> bool:
        return self._cancelled or self._expired

    @property
    def _expired(self) -> bool:
        return time.monotonic() > self._expires or self._closing()

    def _on_poll(self, poll: Poll) -> None:
        if not self._expired:
            self._expires = max(self._expires, poll.stamp + self._request.config.lease_seconds)
        self._cancelled |= poll.cancel
        if poll.withdraw or self.cancelled():
            self._withdraw()
        for request_id, answer in poll.answers.items():
            if self._questions.pop(request_id, None) is not None:
                self._answers[request_id] = answer
        self._changed.notify_all()

    def _withdraw(self) -> None:
        if not self._started:
            self._end = JobDropped(started=False)
            self._changed.notify_all()

    def _work(self) -> JobEnd:
        job = self._request.job
        with self._folder.slot(self._request.config, str(job.slot)) as context:
            if isinstance(job, SensorJob):
                return SensorsDone(run_sensors_despite_conflicts(job, context, self.cancelled))
            return self._turn(job, context)

    def _turn(self, job: TurnJob, context: JobContext) -> TurnDone:
        result = run_turn_job(job, context, self)
        refs = context.repo.refs(f"{job.ref}-*")
        if commits := [*filter(None, [result.work.commit]), *refs.values()]:
            context.repo.bundle(commits, [job.start.tip, *self._tips], self._bundle)
        return TurnDone(result, refs)

    def _written(self) -> int:
        return self.transcript.stat().st_size if self.transcript.exists() else 0

    def _lines(self, offset: int) -> bytes:
        """Returns whole lines of the transcript, so that one that is cut off stays readable."""
        if self._written() <= offset:
            return b""
        with self.transcript.open("rb") as file:
            file.seek(offset)
            return b"".join(line for line in file.readlines(CHUNK) if line.endswith(b"\n"))


def failure(error: Exception) -> Failed:
    """Returns the error as a message for the coordinator, and logs it if it is a bug."""
    if isinstance(error, ColonyError | OSError):
        return Failed(str(error))
    logging.getLogger("distributed.worker").error("Colony failed", exc_info=error)
    return Failed(f"{error!r}. This is a bug in Colony; the worker's log has the traceback.")
