"""Slows the spending of a run that is going badly, before the breaker has to stop it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from colony.journal.events import Event, Measured, TurnEnded
from colony.loop.attempts import AttemptOutcome
from colony.loop.schedule import Assignment
from colony.plan.models import TaskKind
from colony.plan.roles import Role

WINDOW = 20
ENOUGH = 10
"""With fewer attempts than this, a run is too young to judge."""
LONGEST_REST = 1800


@dataclass(frozen=True)
class Pace:
    """How fast a run may go."""

    fitness: float | None
    share: float
    """The share of the speed that the person allowed."""
    workers: int
    rest: float
    """The wait after a turn, in lengths of a turn."""


def pace_for(landed: Sequence[bool], health: float, at_start: float, workers: int) -> Pace:
    """Returns a run's pace. `landed` has, oldest first, whether each attempt landed."""
    recent = landed[-WINDOW:]
    if len(recent) < ENOUGH:
        return Pace(None, 1, workers, 0)
    fitness = 100 * sum(recent) / len(recent) * (min(health / at_start, 1) if at_start else 1)
    share = 0.1 if fitness < 25 else 0.5 if fitness < 50 else 1
    # Fewer workers first; only what one worker cannot give up becomes rest.
    return Pace(fitness, share, max(int(workers * share), 1), max(1 / (workers * share) - 1, 0))


class Throttle:
    """Sets a run's pace from its recent attempts and its health."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._landed: deque[bool] = deque(maxlen=WINDOW)
        self._seconds: deque[float] = deque(maxlen=WINDOW)
        self._at_start = self._health = self._last_end = 0.0
        self.pace = pace_for([], 0, 0, workers)

    def count(self, attempt: AttemptOutcome) -> None:
        """Adds an attempt to those that the pace is judged by."""
        self._landed.append(not attempt.failed)

    def on_event(self, event: Event) -> None:
        """Notes the branch's health, and the length of implementers' turns."""
        if isinstance(event, Measured) and event.sensors:
            self._at_start, self._health = self._at_start or event.score, event.score
        if isinstance(event, TurnEnded) and event.role == Role.IMPLEMENTER:
            self._seconds.append(event.seconds)
            self._last_end = event.at

    def update(self) -> str:
        """Sets the pace, and returns what to tell the person if it has changed."""
        before = self.pace.share
        self.pace = pace_for(list(self._landed), self._health, self._at_start, self._workers)
        if self.pace.share == before:
            return ""
        facts = f"{sum(self._landed)} of the last {len(self._landed)} attempts landed"
        return f"{(self.state or 'back to full pace').capitalize()}: {facts}."

    def delays(self, turn: Assignment, now: float) -> bool:
        """Returns whether the turn must wait. A repair, a review or a validation never does."""
        if turn.role != Role.IMPLEMENTER or turn.task is None or turn.task.kind == TaskKind.REPAIR:
            return False
        rest = self.pace.rest * median(self._seconds or [0])
        return rest > 0 and now < self._last_end + min(rest, LONGEST_REST)

    @property
    def state(self) -> str:
        """How far the run is slowed, for people; empty at full pace."""
        if self.pace.share == 1:
            return ""
        speed = "half" if self.pace.share == 0.5 else "a tenth of its"
        return f"slowed to {speed} pace, at a fitness of {int(self.pace.fitness or 0)}"
