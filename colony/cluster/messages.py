"""The messages between the coordinator and a worker. Any may arrive twice, late or never."""

from dataclasses import dataclass, field

from colony.files import MB
from colony.jobs.pool import Logins
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import Answer, TurnJob, TurnResult
from colony.sensors.reading import Reading
from colony.settings import Settings

CHUNK = 4 * MB
"""The most bytes of a file or a transcript that one call carries."""
TRANSFERS = "parcels"
"""The folder of files on their way. Each run empties it, so its name on disk must not change."""
TICK = 0.1
"""Seconds between checks while either side waits for the other."""


@dataclass(frozen=True)
class RunConfig:
    """The settings that every job of a run shares."""

    project: str
    """Names the project's folder on a worker."""
    settings: Settings
    sandboxed: bool
    lease_seconds: float


@dataclass(frozen=True)
class WorkerInfo:
    """What a worker has from earlier runs, and who pays for its agents."""

    commits: list[str]
    slots: list[str]
    logins: Logins


@dataclass(frozen=True)
class JobRequest:
    """Offers a job to a worker. Later calls name the job by its token."""

    token: str
    config: RunConfig
    job: TurnJob | SensorJob


@dataclass
class Poll:
    """Renews a lease, and asks what is new."""

    token: str
    stamp: float
    """The worker's clock in its last status. The lease runs from then, so it ends there first."""
    seconds: float
    """How long the worker may wait for news."""
    transcript_bytes: int = 0
    answers: dict[str, Answer] = field(default_factory=dict)
    withdraw: bool = False
    """Drop the job, if it has not started."""
    cancel: bool = False


@dataclass(frozen=True)
class TurnDone:
    """A turn's result. Its commits are in a bundle that is named after the token."""

    result: TurnResult
    refs: dict[str, str]
    """The commits that the turn saved each time that it changed task, by ref."""


@dataclass(frozen=True)
class SensorsDone:
    """A sensor job's result."""

    readings: dict[str, Reading]


@dataclass(frozen=True)
class Failed:
    """A worker's reply when it could not do what was asked."""

    reason: str


@dataclass(frozen=True)
class JobDropped:
    """The end of a job with no result: it was withdrawn or cancelled, or its lease ran out."""

    started: bool


@dataclass(frozen=True)
class Restarted:
    """The reply of another process that now has the worker's address."""


JobEnd = TurnDone | SensorsDone | Failed | JobDropped


@dataclass(frozen=True)
class JobStatus:
    """A worker's answer to a Poll: what is new in the job, and its end if it has one."""

    stamp: float
    """The worker's own clock."""
    started: bool
    questions: dict[str, str]
    transcript: bytes
    activity: str
    files: list[str]
    end: JobEnd | None
