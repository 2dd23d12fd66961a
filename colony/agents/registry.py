"""The agents that Colony can run."""

import shutil

from colony.agents.adapter import Adapter
from colony.agents.claude import Claude
from colony.agents.codex import Codex
from colony.agents.command import Command
from colony.errors import ColonyError
from colony.sandbox.sandbox import Sandbox
from colony.settings import Settings


def adapter(name: str, settings: Settings) -> Adapter:
    if problem := settings.unknown_agent(name):
        raise ColonyError(problem)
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
