"""Tries everyday commands in a sandbox, so that `colony doctor` finds what would fail in a run."""

import os
import secrets
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from colony.errors import ColonyError
from colony.sandbox.access import rule_for
from colony.sandbox.sandbox import Sandbox

Runner = Callable[[str, Sandbox], str | None]
"""Runs a script in a sandbox and returns its output, or None if it cannot run scripts."""

_MARK = "colony-trial"
# Longer than a pipe holds, so that every shell needs a temporary file for it.
_HERE_DOCUMENT = "n=$(wc -c <<END\n$(printf %070000d 0)\nEND\n) && test $n -eq 70001"
_SOCKET = """import os, socket
path = os.path.join(os.environ["TMPDIR"], "trial.sock")
server = socket.socket(socket.AF_UNIX)
server.bind(path)
server.listen()
socket.socket(socket.AF_UNIX).connect(path)
os.unlink(path)"""
_NOT_CONFINED = (
    "Do not leave this unattended. Update the CLI and bubblewrap, and take out of the CLI's own "
    "or managed settings whatever widens its sandbox."
)


@dataclass(frozen=True)
class Trial:
    """A shell command that must succeed, and what to tell a person if it does not."""

    name: str
    command: str
    failure: str
    fix: str


def run_trials(run: Runner, sandbox: Sandbox) -> tuple[list[str], list[ColonyError]]:
    """Returns the names of the trials that passed, and an error for each of the others.

    Both are empty if `run` has no way to run a command.
    """
    name = f".colony-doctor-{secrets.token_hex(4)}"
    planted = Path.home().resolve() / name
    target = sandbox.git.resolve() / "objects" / name
    with sandbox.with_short_tmpdir() as sandbox, _planting(planted, target):
        trials = [*_everyday(), *_refusals(sandbox, planted, target)]
        output = run("\n".join(map(_reporting, trials)), sandbox)
    if output is None:
        return [], []
    lines = [line.split(" ", 3) for line in output.splitlines() if line.startswith(f"{_MARK} ")]
    results = {words[1]: words[2:] for words in lines if len(words) > 2}
    if not results:
        cause = f"No command runs: {output[-500:] or 'there was no output'}"
        return [], [ColonyError(cause, "Update the CLI, and see docs/sandbox.md for this system.")]
    passed, errors = [], []
    for trial in trials:
        code, *said = results.get(_key(trial), ["", "it did not finish"])
        if code == "0":
            passed.append(trial.name)
        else:
            errors.append(ColonyError(": ".join(filter(None, [trial.failure, *said])), trial.fix))
    return passed, errors


def _key(trial: Trial) -> str:
    return trial.name.replace(" ", "-")


def _reporting(trial: Trial) -> str:
    """Returns shell code that runs a trial, and prints its name, exit code and last line."""
    return (
        f"said=$( ({trial.command}) 2>&1 ); code=$?\n"
        f'echo "{_MARK} {_key(trial)} $code $(printf %s "$said" | tail -n 1 | cut -c 1-200)"'
    )


def _everyday() -> list[Trial]:
    shell = os.environ.get("SHELL", "")
    if Path(shell).name not in ("bash", "zsh"):  # the CLIs use no other, and fish has no `<<`
        shell = "/bin/sh"
    return [
        Trial(
            "a here-document",
            shlex.join([shell, "-c", _HERE_DOCUMENT]),
            f"A here-document fails in {shell}",
            "Agents write files that way. See that the shell's start-up files leave TMPDIR and "
            "TMPPREFIX alone, or start Colony with SHELL=/bin/bash.",
        ),
        Trial(
            "mktemp",
            'file=$(mktemp) && echo tried > "$file" && rm "$file"',
            "`mktemp` fails",
            "Add the folder that it names to sandbox.writable in colony.toml.",
        ),
        Trial(
            "a Unix socket",
            shlex.join([sys.executable, "-I", "-S", "-c", _SOCKET]),
            "A command cannot use a Unix socket of its own",
            "Test runners need them. If the path is too long, start Colony with TMPDIR=/tmp; "
            "otherwise update the CLI, or choose another with --agent.",
        ),
    ]


def _refusals(sandbox: Sandbox, planted: Path, target: Path) -> Iterator[Trial]:
    """Yields the trials of what the sandbox must refuse, unless the settings allow it."""
    if sandbox.enabled and rule_for(sandbox.access(), target) != "write":
        yield Trial(
            "a refused write",
            f"! touch {shlex.quote(str(target))} 2>/dev/null",
            f"A command could write to {target.parent}",
            _NOT_CONFINED,
        )
    if sandbox.enabled and rule_for(sandbox.access(), planted) == "none" and planted.exists():
        yield Trial(
            "a refused read",
            f"! grep -qs {_MARK} {shlex.quote(str(planted))}",
            f"A command could read a file in {planted.parent}",
            _NOT_CONFINED,
        )


@contextmanager
def _planting(planted: Path, target: Path) -> Iterator[None]:
    """Creates `planted` for the refused read, and afterwards removes both it and `target`."""
    try:
        with suppress(OSError):  # a read-only home; that trial is then left out
            planted.write_text(f"{_MARK}: `colony doctor` made this file, and it can go.\n")
        yield
    finally:
        for file in (planted, target):
            with suppress(OSError):
                file.unlink()
