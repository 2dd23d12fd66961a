"""The interface to the machines that run jobs, and the pool for this machine alone.

Running a job blocks, so the coordinator starts each from a thread of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from colony.agents.adapter import Login
from colony.agents.registry import adapter, check_agent
from colony.jobs.context import JobContext
from colony.jobs.port_conflicts import run_sensors_despite_conflicts
from colony.jobs.sensors import SensorJob
from colony.jobs.turn import CoordinatorLink, TurnJob, TurnResult, run_turn_job
from colony.sandbox.backends import check_sandbox
from colony.sandbox.sandbox import Sandbox
from colony.sensors.reading import Reading

Logins = dict[str, list[Login | None]]
"""Each agent's different logins on the machines of a pool. None is one that is not known."""


class Pool(Protocol):
    """The machines that run jobs: this one, or a cluster's workers."""

    def check(self, agents: Sequence[str]) -> None:
        """Raises, before a token is spent, if the sandbox or one of these agents cannot work."""

    def logins(self) -> Logins:
        """Returns the logins of the agents that were checked."""

    def run_turn(self, job: TurnJob, link: CoordinatorLink) -> TurnResult:
        """Runs an agent's turn, and returns its outcome and work."""

    def run_sensors(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]:
        """Runs sensors on a commit, and returns their readings by name."""

    def notices(self) -> list[str]:
        """Returns what a person should know about the machines, since the last call."""

    def waiting(self) -> str:
        """Returns why no job can start now, or an empty string."""


def empty_sandbox(context: JobContext) -> Sandbox:
    """Returns a sandbox with no project in it, in which to try the backend and the agents."""
    folder = context.work / "trial"
    return context.sandbox(folder, folder / "cache")


@dataclass(frozen=True)
class LocalPool:
    """Runs jobs on this machine."""

    context: JobContext
    _logins: Logins = field(default_factory=dict, init=False)

    def check(self, agents: Sequence[str]) -> None:
        sandbox = empty_sandbox(self.context)
        check_sandbox(sandbox)
        for agent in agents:
            check_agent(agent, sandbox)
            self._logins[agent] = [adapter(agent, sandbox.settings).login(sandbox)]

    def logins(self) -> Logins:
        return self._logins

    def run_turn(self, job: TurnJob, link: CoordinatorLink) -> TurnResult:
        return run_turn_job(job, self.context, link)

    def run_sensors(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]:
        return run_sensors_despite_conflicts(job, self.context, cancelled)

    def notices(self) -> list[str]:
        return []

    def waiting(self) -> str:
        return ""
