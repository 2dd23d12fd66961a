"""One job on a worker. It starts at most once, and runs only while its lease is renewed."""

import logging
import threading
import time
from collections.abc import Callable

from colony.cluster.messages import (
    CHUNK,
    Dropped,
    End,
    Failed,
    JobRequest,
    JobStatus,
    Poll,
    SensorsDone,
    TurnDone,
)
from colony.cluster.worker.home import Home
from colony.errors import ColonyError
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.sensors import SensorJob, run_sensors
from colony.jobs.turn import Answer, TurnJob, run_turn_job

TICK = 0.1
NEWS_SECONDS = 0.5
"""Output waits this long, so that a talkative agent causes no flood of reports."""
KEPT_SECONDS = 3600


class Job:
    """To `run_iteration`, this is the line to the coordinator."""

    def __init__(self, order: JobRequest, home: Home, closing: Callable[[], bool]) -> None:
        self._order, self._home, self._closing = order, home, closing
        self.transcript = home.parcels / f"{order.token}.jsonl"
        self._bundle = home.parcels / order.token
        self._changed = threading.Condition()
        self._expires = time.monotonic() + order.terms.lease_seconds
        self._started = self._cancelled = False
        self._end: End | None = None
        self._questions: dict[str, str] = {}
        self._answers: dict[str, Answer] = {}
        self._tips: list[str] = []
        self._activity = ""
        self._files: list[str] = []

    def run(self) -> None:
        """Dask may run a task again by itself. Only the first call does anything."""
        with self._changed:
            if self._started or self._end or self._expired:
                return
            self._started = True
        end: End
        try:
            end = self._work()
        except Interrupted:
            end = Dropped(started=True)
        except Exception as error:
            end = failure(error)
        with self._changed:
            self._end = Dropped(started=True) if self._expired else end
            self._changed.notify_all()

    def report(self, poll: Poll) -> JobStatus:
        begun = time.monotonic()
        with self._changed:
            self._hear(poll)
            while not (self._end or self._questions):
                waited = time.monotonic() - begun
                news = waited > NEWS_SECONDS and self._written() > poll.transcript_bytes
                if news or waited > poll.seconds:
                    break
                self._changed.wait(TICK)
            end, questions = self._end, {} if self._expired else dict(self._questions)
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
        with self._changed:
            self._cancelled = True
            self._withdraw()

    @property
    def abandoned(self) -> bool:
        running = self._started and not self._end
        return not running and time.monotonic() > self._expires + KEPT_SECONDS

    def discard(self) -> None:
        self._expires = 0
        self.transcript.unlink(missing_ok=True)
        self._bundle.unlink(missing_ok=True)

    def ask(self, request_id: str, request: str) -> Answer:
        with self._changed:
            self._questions[request_id] = request
            self._changed.notify_all()
            while request_id not in self._answers:
                if self._expired:
                    del self._questions[request_id]
                    raise Interrupted
                self._changed.wait(TICK)
            answer = self._answers.pop(request_id)
        self._tips += [answer.start.tip] if answer.start else []
        return answer

    def doing(self, activity: str) -> None:
        self._activity = activity

    def changing(self, files: list[str]) -> None:
        self._files = files

    def cancelled(self) -> bool:
        return self._cancelled or self._expired

    @property
    def _expired(self) -> bool:
        return time.monotonic() > self._expires or self._closing()

    def _hear(self, poll: Poll) -> None:
        if not self._expired:
            self._expires = max(self._expires, poll.stamp + self._order.terms.lease_seconds)
        self._cancelled |= poll.cancel
        if poll.withdraw or self.cancelled():
            self._withdraw()
        for request_id, answer in poll.answers.items():
            if self._questions.pop(request_id, None) is not None:
                self._answers[request_id] = answer
        self._changed.notify_all()

    def _withdraw(self) -> None:
        if not self._started:
            self._end = Dropped(started=False)
            self._changed.notify_all()

    def _work(self) -> End:
        job = self._order.job
        with self._home.slot(self._order.terms, str(job.slot)) as context:
            if isinstance(job, SensorJob):
                return SensorsDone(run_sensors(job, context, self.cancelled))
            return self._turn(job, context)

    def _turn(self, job: TurnJob, context: JobContext) -> TurnDone:
        result = run_turn_job(job, context, self)
        refs = context.repo.refs(f"{job.ref}-*") if self._tips else {}
        if commits := [*filter(None, [result.work.commit]), *refs.values()]:
            context.repo.bundle(commits, [job.start.tip, *self._tips], self._bundle)
        return TurnDone(result, refs)

    def _written(self) -> int:
        return self.transcript.stat().st_size if self.transcript.exists() else 0

    def _lines(self, offset: int) -> bytes:
        """Whole lines only, so that a transcript that is cut off stays readable."""
        if self._written() <= offset:
            return b""
        with self.transcript.open("rb") as file:
            file.seek(offset)
            return b"".join(line for line in file.readlines(CHUNK) if line.endswith(b"\n"))


def failure(error: Exception) -> Failed:
    if isinstance(error, ColonyError | OSError):
        return Failed(str(error))
    logging.getLogger("distributed.worker").error("Colony failed", exc_info=error)
    return Failed(f"{error!r}. This is a bug in Colony; the worker's log has the traceback.")
