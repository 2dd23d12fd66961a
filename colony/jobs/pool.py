"""Where jobs run. Both calls block, and the coordinator makes each from a thread of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from colony.agents.registry import check_agent
from colony.jobs.iteration import IterationJob, IterationResult, Link, run_iteration
from colony.jobs.measure import SensorJob, run_sensors
from colony.jobs.site import Site
from colony.sandbox.backends import check_sandbox
from colony.sandbox.sandbox import Sandbox
from colony.sensors.reading import Reading


class Pool(Protocol):
    def check(self, agents: Sequence[str]) -> None:
        """Raises, before a token is spent, if the sandbox or one of these agents cannot work."""

    def iterate(self, job: IterationJob, link: Link) -> IterationResult: ...

    def measure(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]: ...

    def notices(self) -> list[str]:
        """What a person should know about the machines, since the last call."""

    def waiting(self) -> str:
        """Why no job can start now, if that is so."""


def trial_box(site: Site) -> Sandbox:
    """An empty box in which to try the sandbox and the agents."""
    folder = site.work / "trial"
    return Sandbox(
        worktree=folder / "tree",
        scratch=folder / "scratch",
        cache=folder / "cache",
        checkout=site.checkout,
        git=site.git,
        settings=site.settings,
        enabled=site.sandboxed,
    )


@dataclass(frozen=True)
class LocalPool:
    site: Site

    def check(self, agents: Sequence[str]) -> None:
        sandbox = trial_box(self.site)
        check_sandbox(sandbox)
        for agent in agents:
            check_agent(agent, sandbox)

    def iterate(self, job: IterationJob, link: Link) -> IterationResult:
        return run_iteration(job, self.site, link)

    def measure(self, job: SensorJob, cancelled: Callable[[], bool]) -> dict[str, Reading]:
        return run_sensors(job, self.site, cancelled)

    def notices(self) -> list[str]:
        return []

    def waiting(self) -> str:
        return ""
