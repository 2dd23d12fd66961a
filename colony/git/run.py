"""Runs every git command: no hooks, no prompts, a time limit, and nothing left running."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from colony.errors import ColonyError
from colony.text import clip, one_line, strip_controls

SECONDS = 900

# Who the user is, where their settings are, and how they reach a remote. Any other GIT_* variable,
# such as those that git gives to a hook, would redirect commands or change their results.
_INHERITED = (
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT"),
    *("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "GIT_EXEC_PATH", "GIT_ALLOW_PROTOCOL"),
    *("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_ASKPASS"),
)
_ENVIRONMENT = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
}
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.fsync": "committed,reference",
    "core.fsyncMethod": "batch",  # One flush of the disk for all the files that a turn added.
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "gc.auto": "0",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}

# Nothing is ever written to this pipe, so a read of it returns only when Colony has died. The
# shell around each command then ends it: gently first, so that git removes its lock files.
_LIFELINE, _ = os.pipe()
_WATCHED = """
{{
    read -r _ </dev/fd/{lifeline}; sleep {grace}
    trap '' TERM; kill 0; sleep 1; kill -9 0
}} >/dev/null 2>&1 &
unset GPG_TTY {dropped}
git "$@" {redirect}; code=$?
{{ kill -9 $!; wait; }} 2>/dev/null
exit $code
"""


class GitError(ColonyError):
    """A git command failed. The cause holds the command and its output."""


@dataclass(frozen=True)
class GitResult:
    """A finished git command: its exit code, its output and its error output."""

    code: int
    out: bytes
    err: str


@dataclass(frozen=True)
class Git:
    """Runs commands in one folder, with settings and variables that override the user's."""

    folder: Path
    settings: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    grace: int = 0
    """Seconds that a command gets to finish if Colony dies."""

    def using(self, settings: Mapping[str, str] | None = None, **env: str | Path) -> "Git":
        """Returns a copy that also has these settings and variables."""
        variables = {name: str(value) for name, value in env.items()}
        return replace(
            self, settings={**self.settings, **(settings or {})}, env={**self.env, **variables}
        )

    def text(self, *args: str, stdin: bytes = b"") -> str:
        """Runs a command, and returns its output without the last newline."""
        return os.fsdecode(self.run(*args, stdin=stdin).out).removesuffix("\n")

    def fields(self, *args: str) -> list[str]:
        """Runs a command that was given -z, and returns the fields of its output."""
        return split(self.run(*args).out)

    def run(
        self,
        *args: str,
        stdin: bytes | BinaryIO = b"",
        append_to: Path | None = None,
        ok: tuple[int, ...] = (0,),
        seconds: float = SECONDS,
    ) -> GitResult:
        """Runs a command. Raises GitError if its exit code is not in `ok`, or it takes too long."""
        command = one_line(shlex.join(["git", *args]), 300)
        data = stdin if isinstance(stdin, bytes) else None
        handle = self._start(args, stdin if data is None else subprocess.PIPE, append_to)
        with handle.proc as process:
            try:
                out, err = process.communicate(data, timeout=seconds)
            except subprocess.TimeoutExpired:
                raise GitError(f"`{command}` did not finish in {seconds:g} s.") from None
            finally:
                if process.returncode is None:
                    _end(process)
        finished = GitResult(process.returncode, out, err.decode(errors="replace"))
        if finished.code not in ok:
            said = clip(strip_controls(finished.err or out.decode(errors="replace")).strip(), 2000)
            raise GitError(f"`{command}` failed in {self.folder} (exit {finished.code}):\n{said}")
        return finished

    def _start(self, args: tuple[str, ...], stdin: Any, append_to: Path | None) -> Any:
        try:
            from git import Git as Wrapper
            from git import GitCommandNotFound
        except ImportError as error:  # GitPython looks for git as it is imported.
            raise GitError("Cannot run git.", "Install git 2.38 or newer.") from error

        # A relative entry would find programs that an agent left in its worktree.
        path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        env = {**_ENVIRONMENT, "PATH": path, **self.env}
        dropped = [
            name
            for name in os.environ
            if name.startswith("GIT_") and name.isidentifier()
            if not name.startswith(_INHERITED) and name not in env
        ]
        script = _WATCHED.format(
            lifeline=_LIFELINE,
            grace=self.grace,
            dropped=" ".join(dropped),
            redirect=f">>{shlex.quote(str(append_to.absolute()))}" if append_to else "",
        )
        options = ["-C", str(self.folder)]
        for name, value in {**_SETTINGS, **self.settings}.items():
            options += ["-c", f"{name}={value}"]
        wrapper: Any = Wrapper("/")
        try:
            return wrapper.execute(
                ["/bin/sh", "-c", script, "git", *options, *args],
                istream=stdin,
                as_process=True,
                env=env,
                start_new_session=True,
                pass_fds=[_LIFELINE],
            )
        except (OSError, ValueError, GitCommandNotFound) as error:
            raise GitError(f"Cannot start `git {args[0]}`: {one_line(str(error))}") from error


def _end(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)


def split(output: bytes) -> list[str]:
    """Splits NUL-terminated fields. Bytes that are not UTF-8 survive the way back in `join`."""
    return os.fsdecode(output).split("\0")[:-1]


def join(fields: Iterable[str], end: str = "\0") -> bytes:
    """Encodes fields for git's input, each followed by `end`."""
    return os.fsencode("".join(each + end for each in fields))
