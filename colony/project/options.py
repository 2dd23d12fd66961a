"""What a person asked of one run."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DEFAULT_SECONDS = 12 * 3600
_KEPT = (
    *("agent", "workers", "cluster", "review_every", "simplify_every"),
    *("max_cost", "max_tokens", "max_quota"),
)


@dataclass(frozen=True)
class Options:
    """The options of `colony build`."""

    scope: Literal["build", "plan", "gate"] = "build"
    """plan: stop once there are tasks. gate: launch no agent, only land what is waiting."""
    max_iterations: int = 100
    agent: str | None = None
    goal: Path | None = None
    review_every: int | None = None
    """Iterations between reviews. As for `simplify_every`, 0 is never, and None is by size."""
    simplify_every: int | None = None
    workers: int = 1
    sandboxed: bool = True
    fresh: bool = False
    keep_plan: bool = False
    """The goal is a change to the plan's, however different it reads."""
    branch: str | None = None
    base: str | None = None
    evolve: bool = False
    cluster: str | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    max_quota: float | None = None
    deadline: float | None = None
    """Seconds since the epoch, so that it holds across a laptop's sleep."""
    ready_fd: int | None = None
    """The pipe on which `--detach` waits for the model's first answer."""

    def again(self) -> str:
        """Returns the command that goes on with these options, except the time and turn limits."""
        words = ["colony", "build"]
        for name in _KEPT:
            if (value := getattr(self, name)) != getattr(Options, name):
                typed = f"{value * 100:g}%" if name == "max_quota" else str(value)
                words += [f"--{name.replace('_', '-')}", typed]
        switches = {"--evolve": self.evolve, "--no-sandbox": not self.sandboxed}
        return shlex.join([*words, *filter(switches.get, switches)])
