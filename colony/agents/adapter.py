"""What Colony needs from an agent's CLI, and what it learns from a turn."""

import json
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from colony.agents.transcript import Kind
from colony.errors import ColonyError
from colony.journal.events import Ending, Quota, Record, Usage
from colony.sandbox.sandbox import Sandbox

Entries = Iterator[tuple[Kind, str]]

CREDIT_FIX = "Add credit to the account, or choose another agent with --agent."
MODEL_FIX = "Correct the model or effort under [roles] in colony.toml, or in the CLI's settings."


class TurnSpec(Record):
    agent: str
    model: str | None = None
    effort: str | None = None
    prompt: str
    max_cost: float | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class End:
    ending: Ending
    detail: str = ""
    fix: str = ""
    resets_at: float | None = None


@dataclass
class Progress:
    """What the CLI's events have said so far."""

    end: End | None = None
    """The turn is over, whether or not the process is."""
    retrying: End | None = None
    """What the CLI has been retrying since it last heard from the model."""
    steps: int = 0
    """Rises with everything that the model or its tools do."""
    running: set[str] = field(default_factory=set)
    """The commands that have not ended."""
    summary: str = ""
    usage: Usage = field(default_factory=Usage)
    compacted: bool = False
    quotas: list[Quota] = field(default_factory=list)

    def step(self) -> None:
        self.steps += 1
        self.retrying = None


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: Mapping[str, str]
    polite: signal.Signals = signal.SIGTERM
    preface: str = ""
    """Goes on stdin before the prompt."""


class Adapter(Protocol):
    """One turn of one CLI."""

    reports: frozenset[str]
    """Which of "cost", "tokens" and "quota". With none, its output is text and not events."""
    progress: Progress

    def check(self, sandbox: Sandbox) -> str:
        """A version line, or a ColonyError. Spends no token."""

    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> AbstractContextManager[Launch]:
        """The command, which gets the prompt on stdin. Cleans up after it."""

    def read(self, lines: str) -> Entries:
        """Takes in whole lines of stdout, and yields what belongs in the transcript."""

    def refresh(self) -> None:
        """Takes in what the CLI reports elsewhere than on stdout."""

    def exited(self, code: int, stderr: str) -> End:
        """What an exit means when no event has said."""


def executable(name: str, sandbox: Sandbox, install: str) -> list[str]:
    """The agent's command, found on Colony's own PATH or from the user's checkout."""
    agent = sandbox.settings.agents.get(name)
    program, *arguments = (agent and agent.command) or [name]
    found = shutil.which(str(sandbox.located(program)) if "/" in program else program)
    if found is None:
        raise ColonyError(f"The command of agent {name}, {program}, was not found.", install)
    return [str(sandbox.located(found)), *arguments]


def events(lines: str) -> Iterator[dict[str, Any]]:
    """The JSON objects among the lines; any other line becomes a "text" event."""
    for line in filter(None, lines.split("\n")):
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        yield event if isinstance(event, dict) else {"type": "text", "text": line}
