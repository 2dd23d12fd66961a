"""The agents that Colony can run."""

import shutil

from colony.agents.adapter import Adapter
from colony.agents.claude import LOCAL_SERVICES, PLACEHOLDERS, Claude
from colony.agents.codex import Codex
from colony.agents.command import Command
from colony.errors import ColonyError
from colony.sandbox.sandbox import Sandbox
from colony.settings import BUILT_IN_AGENTS, Settings


def adapter(name: str, settings: Settings) -> Adapter:
    check_name(name, settings)
    if name == "codex":
        return Codex()
    return Claude() if name == "claude" else Command(name)


def default_agent() -> str:
    return "claude" if shutil.which("claude") and not shutil.which("codex") else "codex"


def check_agent(name: str, sandbox: Sandbox) -> str:
    """A version line, once it is installed and its sandbox works. Spends no token."""
    return adapter(name, sandbox.settings).check(sandbox)


def reports(name: str, settings: Settings) -> frozenset[str]:
    """Which of "cost", "tokens" and "quota" it reports, and so which caps can be enforced."""
    return adapter(name, settings).reports


def is_built_in(name: str) -> bool:
    """Whether Colony has an adapter for this agent, rather than a command from colony.toml."""
    return name in BUILT_IN_AGENTS


def check_name(name: str, settings: Settings) -> None:
    """Raises unless the name is that of a built-in agent or of one in colony.toml."""
    if problem := settings.unknown_agent(name):
        raise ColonyError(problem)


def placeholders() -> list[str]:
    """The empty files that a CLI's sandbox may leave at the top of a worktree."""
    return list(PLACEHOLDERS)


def agent_notes(name: str, sandbox: Sandbox) -> list[str]:
    """What `colony doctor` should say about this agent in this sandbox."""
    confined = sandbox.enabled and not sandbox.settings.sandbox.local_services
    return [LOCAL_SERVICES] if name == "claude" and confined else []
