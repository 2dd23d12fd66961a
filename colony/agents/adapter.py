"""The interface to an agent's CLI, and the types that describe one of its turns."""

import json
import os
import re
import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from colony.agents.transcript import Kind
from colony.errors import ColonyError
from colony.journal.events import Ending, Quota, Record, Usage
from colony.sandbox.sandbox import Sandbox
from colony.sensors.toolchains.registry import declared

Event = dict[str, Any]
Entries = Iterator[tuple[Kind, str]]

CREDIT_FIX = "Add credit to the account, or choose another agent with --agent."
MODEL_FIX = "Correct the model or effort under [roles] in colony.toml, or in the CLI's settings."
INSTRUCTIONS_LIMIT = 256 * 1024
_IMPORT = re.compile(r"(?<!\S)@([^\s\x00]{1,255})")


class TurnSpec(Record):
    """What one turn is to do: the agent, its prompt and its spending caps."""

    agent: str
    model: str | None = None
    effort: str | None = None
    prompt: str
    max_cost: float | None = None
    max_tokens: int | None = None
    max_billed: float | None = None
    """Its share of the default cap: the dollars that it may spend if it is billed."""
    conversation: Path | None = None
    """Where its conversation is stored. If one is there already, the turn continues it.

    An adapter that stores nothing there always starts fresh.
    """


@dataclass(frozen=True)
class End:
    """How a turn ended, and what a person can do about it."""

    ending: Ending
    detail: str = ""
    fix: str = ""
    resets_at: float | None = None


@dataclass
class Progress:
    """What the CLI's events have said so far."""

    end: End | None = None
    """Set once the turn is over, whether or not the process is."""
    retrying: End | None = None
    """What the CLI has been retrying since it last got an answer from the model."""
    can_fall_back: bool = False
    """Whether the CLI has another way to its model, which it takes after a few failed retries."""
    steps: int = 0
    """Rises with everything that the model or its tools do."""
    running: set[str] = field(default_factory=set)
    """The commands that have not ended."""
    summary: str = ""
    usage: Usage = field(default_factory=Usage)
    compacted: bool = False
    quotas: list[Quota] = field(default_factory=list)
    refused_hosts: set[str] = field(default_factory=set)
    """The hosts that `sandbox.network` kept it from, where that is known."""

    def step(self) -> None:
        """Records that the model or a tool did something, which ends any retrying."""
        self.steps += 1
        self.retrying = None


@dataclass(frozen=True)
class Launch:
    """The command line and environment of a turn. The prompt goes on its stdin."""

    argv: list[str]
    env: Mapping[str, str]
    stop_signal: signal.Signals = signal.SIGTERM
    preface: str = ""
    """Text that goes on stdin before the prompt."""


@dataclass(frozen=True)
class Login:
    """The account that pays for an agent's turns."""

    payer: str
    """Such as "the key in ANTHROPIC_API_KEY" or "your ChatGPT subscription"."""
    billed: bool
    """Whether each token costs money, rather than a share of a subscription."""


class Adapter(ABC):
    """One agent CLI: what it declares about itself, how to start it, and how to read its output.

    An instance serves one turn. To add a CLI, subclass this in a module of its own and give it a
    line in `settings.AGENT_CLIS`. What any registered CLI declares is withheld from every job.
    """

    install_fix: str
    """What to tell a person who does not have the CLI."""
    reports: frozenset[str] = frozenset()
    """Which of "cost", "tokens" and "quota" it reports. With none, its output is plain text."""
    instruction_files: Sequence[Sequence[str]] = ()
    """Groups of files with a project's instructions. Only the first group that exists is read."""
    session_variables: Sequence[str] = ()
    """Variables that the CLI sets for its own commands, and that would mislead a job."""
    placeholders: Sequence[str] = ()
    """Empty files that its sandbox may leave in a worktree, and that are nobody's work."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.progress = Progress()

    def key_variables(self) -> Sequence[str]:
        """Returns the environment variables that may hold a key to its model."""
        return ()

    def login_files(self) -> Sequence[Path]:
        """Returns the files in which it may keep a login or a key."""
        return ()

    def login_folders(self) -> Sequence[Path]:
        """Returns the folders in which it keeps copies of its login files or its environment."""
        return ()

    def notes(self, sandbox: Sandbox) -> list[str]:
        """Returns what `colony doctor` should say about the CLI in this sandbox."""
        return []

    def login(self, sandbox: Sandbox) -> Login | None:
        """Returns who pays, or None if that is not known. Raises if the CLI is logged out."""
        return None

    def run_command(self, script: str, sandbox: Sandbox) -> str | None:
        """Runs a script as the agent's own commands run, with no model, and returns its output.

        None means that the adapter has no way to do so.
        """
        return None

    @abstractmethod
    def check(self, sandbox: Sandbox) -> str:
        """Returns a version line, or raises a ColonyError if it cannot run. Spends no token."""

    @abstractmethod
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> AbstractContextManager[Launch]:
        """Yields the confined command that runs the turn, and cleans up after it."""

    @abstractmethod
    def read(self, lines: str) -> Entries:
        """Updates `progress` from whole lines of stdout, and yields the transcript's entries."""

    def refresh(self) -> None:  # noqa: B027
        """Updates `progress` from what the CLI reports elsewhere than on stdout."""

    @abstractmethod
    def exited(self, code: int, stderr: str) -> End:
        """Returns how the turn ended, when the CLI has exited and no event has said."""

    def executable(self, sandbox: Sandbox) -> list[str]:
        """Returns the agent's command, found on Colony's own PATH or from the user's checkout."""
        agent = sandbox.settings.agents.get(self.name)
        program, *arguments = (agent and agent.command) or [self.name]
        found = shutil.which(str(sandbox.locate(program)) if "/" in program else program)
        if found is None:
            cause = f"The command of agent {self.name}, {program}, was not found."
            raise ColonyError(cause, self.install_fix)
        return [str(sandbox.locate(found)), *arguments]

    def require_version(self, line: str, oldest: tuple[int, ...], fix: str) -> None:
        """Raises if a version line has a number below `oldest`."""
        number = re.search(r"\d+\.\d+\.\d+", line)
        if number and tuple(map(int, number[0].split("."))) < oldest:
            needed = ".".join(map(str, oldest))
            title = self.name.capitalize()
            raise ColonyError(f"{title} {number[0]} is too old: Colony needs {needed}.", fix)

    def instructions(self, worktree: Path) -> str:
        """Returns the text of the project's instruction files, with their `@file` imports.

        Colony reads them because the CLI is told not to trust the worktree. Nothing outside the
        worktree is read, whatever links say.
        """
        top = worktree.resolve()
        choices = (
            _files_inside(top, [top / name for name in group]) for group in self.instruction_files
        )
        files: list[Path] = next(filter(None, choices), [])
        parts, room = [], INSTRUCTIONS_LIMIT
        for path in files:  # Grows as imports are found.
            if room <= 0:
                break
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(room)
            parts.append(f"# The project's {path.relative_to(top)}\n\n{text}")
            room -= len(parts[-1])
            imports = [path.parent / name for name in imports_in(text)]
            files += [found for found in _files_inside(top, imports) if found not in files]
        return "\n\n".join(parts)

    def exit_without_result(self, code: int, stderr: str, *, started: bool, fix: str) -> End:
        """Returns how a turn ended whose CLI exited without reporting a result.

        A CLI that never `started`, and that no signal ended, would fail again, so that is fatal.
        """
        title = self.name.capitalize()
        if not started and code < 128:
            return End("fatal", f"{title} did not start (exit code {code}): {stderr}", fix)
        crash = End("crashed", f"{title} exited with code {code} and no result. {stderr}")
        return self.progress.retrying or crash


def events(lines: str) -> Iterator[Event]:
    """Yields the JSON objects among the lines; any other line becomes a "text" event."""
    for line in filter(None, lines.split("\n")):
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        yield event if isinstance(event, dict) else {"type": "text", "text": line}


def section(table: dict[str, Any], name: str) -> dict[str, Any]:
    """Returns the named table of a CLI's settings, or an empty one if there is no such table."""
    return inner if isinstance(inner := table.get(name), dict) else {}


def imports_in(text: str) -> list[str]:
    """Returns the files that an instruction file imports with `@file`."""
    return [name.rstrip(".,;:)") for name in _IMPORT.findall(text)]


def generated_folders() -> set[str]:
    """Returns the names of the folders of installed packages and of build output."""
    return set(declared(lambda t: (*t.dependency_folders, *t.build_output.values())))


def nested_files(worktree: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields the first of these files that each subfolder has, except a hidden or generated one."""
    skipped = generated_folders()
    for parent, folders, files in os.walk(worktree):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in skipped)
        found = next((name for name in names if name in files), None)
        if found and parent != str(worktree):
            yield Path(parent, found)


def _files_inside(top: Path, paths: list[Path]) -> list[Path]:
    """Returns the real paths of the readable files among `paths` that lie inside `top`."""
    real = dict.fromkeys(Path(os.path.realpath(path)) for path in paths)
    inside = [path for path in real if path.is_relative_to(top)]
    return [path for path in inside if os.path.isfile(path) and os.access(path, os.R_OK)]
