"""Finds the project's `commit-msg` hook, and tries messages on it in a slot's sandbox."""

import os
import secrets
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from colony.credentials import without_credentials
from colony.git.repo import Repo
from colony.jobs import environment
from colony.jobs.slot import Slot
from colony.journal.events import Record
from colony.sensors.reading import Reading
from colony.sensors.runners import missing_command
from colony.text import strip_controls

NAME = "commit-msg"
SECONDS = 60
"""The time limit for trying all of one commit's messages."""
SCRIPT_BYTES = 100_000
# Up to version 8, husky's hooks begin by reading a file that only its installation writes.
_HUSKY = """\
PATH="$PWD/node_modules/.bin:$PATH"
[ -f "${hook%/*}/_/husky.sh" ] || { mkdir -p "${hook%/*}/_" && touch "${hook%/*}/_/husky.sh"; }
sh -e "$hook" """
# Hooks take a ticket from the branch's name. The worktree's own HEAD must stay detached, or nobody
# else could check that branch out, so the hook gets a copy of the worktree's git directory.
_ON_BRANCH = """\
if git show-ref -q --verify "$ref" && cp -R "$(git rev-parse --git-dir)" "$own"; then
git rev-parse --path-format=absolute --git-common-dir > "$own/commondir"
export GIT_DIR="$own" GIT_WORK_TREE="$PWD"
git symbolic-ref HEAD "$ref"
fi"""


class Hook(Record):
    """A `commit-msg` hook."""

    path: str
    """From the top of the repository if it is committed, and otherwise absolute."""
    is_husky: bool = False
    script: str = ""
    """The text of a hook that is not committed, for a job that cannot see the file."""

    @property
    def is_committed(self) -> bool:
        return not os.path.isabs(self.path)


class HookTrial(Record):
    """The messages to give a hook, in order, until it accepts one."""

    hook: Hook
    messages: list[str]
    ref: str = ""
    """The branch that the hook finds checked out."""


def find_hook(repo: Repo, tip: str) -> Hook | None:
    """Returns the hook that `git commit` would run, or else the one that husky would install."""
    # The last value is the one with which Colony turns hooks off for its own commands.
    own = repo.user.fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")[:-1]
    folder = repo.checkout / own[-1] if own else repo.git / "hooks"
    is_husky = folder.name == ".husky" or (folder.name == "_" and (folder / "h").is_file())
    file = (folder.parent if is_husky and folder.name == "_" else folder) / NAME
    files = repo.snapshot(tip)
    if not (os.path.isfile(file) and (is_husky or os.access(file, os.X_OK))):
        return Hook(path=f".husky/{NAME}", is_husky=True) if f".husky/{NAME}" in files else None
    real, top = file.resolve(), repo.checkout.resolve()
    if real.is_relative_to(top) and (path := real.relative_to(top).as_posix()) in files:
        return Hook(path=path, is_husky=is_husky)
    return Hook(path=str(file), is_husky=is_husky, script=_script(file))


def _script(file: Path) -> str:
    """Returns a hook's text; nothing for a compiled or very large one."""
    try:
        is_small = file.stat().st_size <= SCRIPT_BYTES
        return without_credentials(file.read_text(encoding="utf-8")) if is_small else ""
    except (OSError, ValueError):
        return ""


def try_messages(
    slot: Slot, commit: str, trial: HookTrial, cancelled: Callable[[], bool]
) -> dict[str, Reading]:
    """Returns a reading for each message that was tried, by its index.

    The output of one that was accepted is the message as the hook left it.
    """
    if not slot.context.sandboxed:
        return {"0": Reading(ran=False, output="Colony runs hooks only in the sandbox.")}
    if problems := slot.prepare(commit, clean=True, cancelled=cancelled):
        return {"0": Reading(ran=False, output=strip_controls("\n".join(problems.values())))}
    # All is written before the hook runs, since it could put a link in a file's place.
    folder = slot.scratch / f"hook-{secrets.token_hex(4)}"
    folder.mkdir()
    for index, message in enumerate(trial.messages):
        (folder / str(index)).write_text(message, encoding="utf-8")
    start = _command(trial.hook, folder / NAME)
    sandbox = environment.guard_packages(
        slot.sandbox(for_sensor=True), slot.installed().setup.command
    )
    readings, deadline = {}, time.monotonic() + SECONDS
    for name in map(str, range(len(trial.messages))):
        file = shlex.quote(str(folder / name))
        names = f"own={file}.git ref={shlex.quote(trial.ref)}"
        command = f"{names}\n{_ON_BRANCH}\n{start} {file} >&2 && cat {file}"
        finished = slot.run(command, sandbox, deadline - time.monotonic(), cancelled)
        said = strip_controls(finished.stdout if finished.code == 0 else finished.output[-2000:])
        if finished.ending == "timeout":
            said = f"It ran out of time after {SECONDS} seconds."
        ran = finished.code is not None and not missing_command(finished.code, finished.output)
        seconds = SECONDS - (deadline - time.monotonic())
        readings[name] = Reading(ran=ran, ok=finished.code == 0, output=said, seconds=seconds)
        if finished.code == 0 or not ran:
            break
    return readings


def _command(hook: Hook, copy: Path) -> str:
    """Returns the shell code that runs the hook, to be followed by the message's file."""
    lines = [f"hook={shlex.quote(os.path.join('.', hook.path))}"]
    if hook.script:
        copy.write_text(hook.script, encoding="utf-8")
        copy.chmod(0o755)
        lines.append(f'[ -r "$hook" ] || hook={shlex.quote(str(copy))}')
    return "\n".join([*lines, _HUSKY if hook.is_husky else '"$hook"'])
