"""The Codex CLI: how to start it, and what its events mean."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from colony.agents import cli_sandbox
from colony.agents.adapter import (
    CREDIT_FIX,
    MODEL_FIX,
    Adapter,
    End,
    Entries,
    Launch,
    TurnSpec,
    events,
    section,
)
from colony.agents.codex.filesystem import SHARED_MEMORY, divide, filesystem_table
from colony.journal.events import Ending, Quota, Usage
from colony.sandbox import home, placeholders
from colony.sandbox.backends import CODEX_PLACEHOLDERS, TRIAL, check_confinement, toml
from colony.sandbox.process import CHUNK, Lines
from colony.sandbox.sandbox import TMP, Access, Sandbox, rule_for
from colony.sandbox.secrets import read_table

LOGIN_FIX = "Run `codex login`, or correct the API key."
UPDATE_FIX = "Check Codex's config.toml, and update it: `npm install -g @openai/codex@latest`."

_PACKAGE = "codex-package.json"
_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AZURE_OPENAI_API_KEY")
_SESSION_VARIABLES = """CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED CODEX_THREAD_ID
    CODEX_SESSION_ID CODEX_CI CODEX_INTERNAL_ORIGINATOR_OVERRIDE CODEX_PERMISSION_PROFILE
    CODEX_TOOL_CALL_ID"""

# What Codex's error messages mean, and their fix. The first pattern that matches decides.
_ERRORS: list[tuple[str, Ending, str]] = [
    (r"hit your usage limit|usage_limit_reached", "usage-limit", ""),
    (r"ran out of room|context.(window|length)|exceeds the maximum length", "overflow", ""),
    (
        r"quota exceeded|insufficient_quota|out of credits|spend cap|status:? 402",
        "fatal",
        CREDIT_FIX,
    ),
    (r"upgrade to plus", "fatal", CREDIT_FIX),
    (r"status:? 429|rate.limit", "usage-limit", ""),
    (r"status:? (5\d\d|408)|high demand|at capacity|overloaded", "outage", ""),
    (r"status:? 40[13]|(log|sign) in again|access token|refresh token", "fatal", LOGIN_FIX),
    (r"missing environment variable", "fatal", "Set that variable, or run `codex login`."),
    (
        r"status:? 404|model_not_found|model.*(not exist|not found|not supported)",
        "fatal",
        MODEL_FIX,
    ),
    (r"reasoning.effort|unsupported.(value|parameter)", "fatal", MODEL_FIX),
    (r"disconnected|connection|network|timed out|timeout|error sending request", "outage", ""),
]
_RESET = re.compile(r"try again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", re.I)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


class Codex(Adapter):
    """The adapter of the Codex CLI, which it runs as `codex exec --json`."""

    install_fix = "Install it with `npm install -g @openai/codex`, or choose another with --agent."
    reports = frozenset({"tokens", "quota"})
    instruction_files = (
        ("AGENTS.override.md",),
        ("AGENTS.md",),
        ("CLAUDE.md", ".claude/CLAUDE.md"),
    )
    session_variables = _SESSION_VARIABLES.split()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._session: SessionFile | None = None

    def key_variables(self) -> Sequence[str]:
        names = list(_KEYS)
        providers = section(_user_settings(), "model_providers")
        for provider in (section(providers, name) for name in providers):
            names += [provider.get("env_key", ""), *section(provider, "env_http_headers").values()]
        return [name for name in names if name and isinstance(name, str)]

    def login_files(self) -> Sequence[Path]:
        return [_home() / name for name in ("auth.json", ".credentials.json", "config.toml")]

    def login_folders(self) -> Sequence[Path]:
        return [_home() / "shell_snapshots"]

    def check(self, sandbox: Sandbox) -> str:
        command, (env, _) = self.executable(sandbox), self._environments(sandbox)
        version = cli_sandbox.version(command, env, UPDATE_FIX)
        if sandbox.enabled:
            with _confined(["sandbox", "--", *TRIAL], command, sandbox, env) as argv:
                check_confinement(argv, sandbox, env)
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        env, for_commands = self._environments(sandbox)
        hidden = section(_user_settings(), "shell_environment_policy").get("exclude", [])
        command = self.executable(sandbox)
        argv = ["exec", "--json", "--skip-git-repo-check"]
        argv += ["--ignore-rules"] if sandbox.enabled else ["--sandbox", "danger-full-access"]
        argv += _config_options(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # It would reset PATH.
                "notify": [],
                "project_doc_max_bytes": 0,  # Colony reads AGENTS.md, and follows no link out.
                "shell_environment_policy.inherit": "all",
                "shell_environment_policy.exclude": [*hidden, *sandbox.withheld_variables()],
                "shell_environment_policy.set": for_commands,
                "features.shell_snapshot": False,  # It would put the keys in a file.
                "features.unbounded_connection_retries": False,
                **({"model": spec.model} if spec.model else {}),
                **({"model_reasoning_effort": spec.effort} if spec.effort else {}),
            }
        )
        instructions = self.instructions(sandbox.worktree)
        with _confined([*argv, "-"], command, sandbox, env) as argv:
            yield Launch(argv, env, preface=f"{instructions}\n\n---\n\n" if instructions else "")

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "thread.started", "thread_id": str(thread)}:
                    self._session = SessionFile(_home(), thread)
                case {"item": {"type": "error", "message": str(text)}} | {"text": str(text)}:
                    yield "notice", text
                case {"type": str(kind), "item": dict(item)}:
                    progress.step()
                    yield from self._read_item(item, done=kind == "item.completed")
                case {"type": "error", "message": str(message)}:
                    end = classify(message, [])
                    # It says "Reconnecting" of errors that may pass, such as a login to refresh.
                    progress.retrying = end if end.ending != "crashed" else End("outage", message)
                    yield "notice", message
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    self.refresh()
                    progress.end = classify(message, progress.quotas)
                case {"type": "turn.completed"}:
                    progress.end = End("finished")
                    self._count_tokens(event.get("usage"))

    def refresh(self) -> None:
        for record in self._session.new_records() if self._session else ():
            match record:
                case {"type": "compacted"}:
                    self.progress.compacted = True
                case {"payload": {"type": "token_count"} as count}:
                    self._count_tokens((count.get("info") or {}).get("total_token_usage"))
                    self.progress.quotas = SessionFile.quotas(count) or self.progress.quotas

    def exited(self, code: int, stderr: str) -> End:
        started = self._session is not None
        return self.exit_without_result(code, stderr, started=started, fix=UPDATE_FIX)

    def _environments(self, sandbox: Sandbox) -> tuple[dict[str, str], dict[str, str]]:
        env, for_commands = cli_sandbox.environments(sandbox, self.key_variables())
        return env | {"TMPDIR": str(sandbox.scratch)}, for_commands

    def _read_item(self, item: dict[str, Any], *, done: bool) -> Entries:
        running = self.progress.running
        match item:
            case {"type": "agent_message", "text": str(text)} if done:
                self.progress.summary = text
                yield "message", text
            case {"type": "command_execution", "id": str(name), "command": str(command)}:
                if name not in running:
                    yield "command", command
                running.add(name)
                if done:
                    running.remove(name)
                    yield "output", item.get("aggregated_output") or ""
                    if code := item.get("exit_code"):
                        yield "output", f"(exit code {code})"
            case {"type": "file_change", "changes": list(changes)} if done:
                yield "edit", ", ".join(change.get("path", "") for change in changes)

    def _count_tokens(self, tokens: dict[str, int] | None) -> None:
        usage = Usage(
            input_tokens=(tokens or {}).get("input_tokens"),
            cached_tokens=(tokens or {}).get("cached_input_tokens"),
            output_tokens=(tokens or {}).get("output_tokens"),
        )
        if (usage.tokens or 0) > (self.progress.usage.tokens or 0):
            self.progress.usage = usage
            if not self.progress.retrying:  # Some tool calls show only here.
                self.progress.step()


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve()


def _user_settings() -> dict[str, Any]:
    return read_table(_home() / "config.toml")


def _config_options(values: dict[str, object]) -> list[str]:
    return [part for key, value in values.items() for part in ("-c", f"{key}={toml(value)}")]


@contextmanager
def _confined(
    arguments: list[str], command: list[str], sandbox: Sandbox, env: dict[str, str]
) -> Iterator[list[str]]:
    """Yields the command line of Codex's subcommand, with the options that confine commands."""
    subcommand, *rest = arguments
    if not sandbox.enabled:
        yield [*command, subcommand, *rest]
        return
    rules = _access(sandbox, command)
    around: dict[Path, Access] = {}
    if rules.get(TMP) == "write":
        rules, around = divide(
            rules, sandbox.checkout.resolve(), sandbox.needed_in_tmp(command, env)
        )
    else:
        sandbox = replace(sandbox, writable=(*sandbox.writable, SHARED_MEMORY))
    argv = [*command, subcommand, *_confinement(sandbox, rules), *rest]
    with placeholders.sharing(sandbox, CODEX_PLACEHOLDERS):
        yield cli_sandbox.with_private_tmp(argv, sandbox, env, _home(), around)


def _access(sandbox: Sandbox, command: Sequence[str]) -> dict[Path, Access]:
    """Returns the rules for commands, which Codex starts through a second copy of itself."""
    rules, helpers = cli_sandbox.command_access(sandbox, _home()), _home() / "tmp"
    with suppress(OSError):
        helpers.mkdir(parents=True, exist_ok=True)
    program = Path(command[0])
    packages = [path for path in program.resolve().parents if (path / _PACKAGE).exists()]
    needed = [path.resolve() for path in (helpers, *home.installation(program), *packages)]
    hidden = [path for path in needed if path.exists() and rule_for(rules, path) == "none"]
    shown: dict[Path, Access] = dict.fromkeys(hidden, "read")
    return shown | rules


def _confinement(sandbox: Sandbox, rules: dict[Path, Access]) -> list[str]:
    """Returns the options with which Codex's sandbox enforces Colony's rules."""
    network = sandbox.settings.sandbox.network
    servers = section(_user_settings(), "mcp_servers")
    values: dict[str, object] = {
        # All of these run outside the sandbox, in a folder that the agent writes.
        "projects": {str(sandbox.worktree.resolve()): {"trust_level": "untrusted"}},
        "mcp_servers": {name: {"enabled": False} for name in servers},
        "features.hooks": False,
        "features.plugins": False,
        "features.apps": False,
    }
    if network is not True:
        # Codex's own "no network" also breaks local test servers and Python's asyncio.
        domains = dict.fromkeys(network or [], "allow")
        proxy = {"enabled": True, "domains": domains, "dangerously_allow_all_unix_sockets": True}
        values["features.network_proxy"] = proxy
        values["web_search"] = "disabled"
    filesystem = filesystem_table(rules)
    profile = {"filesystem": filesystem, "network": {"enabled": True}}
    return _config_options(
        {"default_permissions": "colony", "permissions.colony": profile} | values
    )


def classify(message: str, quotas: Sequence[Quota]) -> End:
    """Returns the end of a turn that one of Codex's error messages stands for."""
    for pattern, ending, fix in _ERRORS:
        if re.search(pattern, message[:2000], re.IGNORECASE):
            reset = _reset_time(message, quotas) if ending == "usage-limit" else None
            return End(ending, message, fix, reset)
    return End("crashed", message)


def _reset_time(message: str, quotas: Sequence[Quota]) -> float | None:
    """Returns when a usage limit resets, from the quotas or else from the message."""
    if exact := [quota.resets_at for quota in quotas if quota.used >= 1 and quota.resets_at]:
        return max(exact)
    if stated := _RESET.search(message):
        month, day, year, hour, minute, half = stated.groups()
        with suppress(ValueError):
            when = date(int(year), _MONTHS.index(month) // 4 + 1, int(day)) if day else date.today()
            clock = time(int(hour) % 12 + (12 if half.upper() == "P" else 0), int(minute))
            # In local time, with the seconds dropped: only the next minute is sure to be past it.
            return datetime.combine(when, clock).timestamp() + 60
    return None


class SessionFile:
    """Follows Codex's log of one session, which has tokens and quotas that stdout lacks."""

    def __init__(self, folder: Path, thread: str) -> None:
        days = [date.today() + timedelta(days) for days in (0, -1, 1)]
        self._folders = [folder / f"sessions/{day:%Y/%m/%d}" for day in days]
        self._pattern = f"*{thread}*.jsonl"
        self._path: Path | None = None
        self._offset = 0
        self._lines = Lines(CHUNK)

    def new_records(self) -> Iterator[dict[str, Any]]:
        """Yields the `compacted` and `token_count` records written since the last call."""
        for line in self._new_lines():
            # A quote inside a JSON string is escaped, so no tool's output can match these. A
            # compaction holds the whole history and may have been cut, so it is not parsed.
            if '"type":"compacted"' in line[:200]:
                yield {"type": "compacted"}
            elif '"type":"token_count"' in line:
                with suppress(ValueError):
                    yield json.loads(line)

    def _new_lines(self) -> Iterator[str]:
        found = (path for folder in self._folders for path in folder.glob(self._pattern))
        self._path = self._path or next(found, None)
        if self._path is None:
            return
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while data := file.read(CHUNK):
                self._offset += len(data)
                for lines in self._lines.add(data):
                    yield from lines.split("\n")

    @staticmethod
    def quotas(count: dict[str, Any]) -> list[Quota]:
        """Returns the subscription windows in a `token_count` record."""
        limits = count.get("rate_limits") or {}
        return [
            Quota(
                used=window["used_percent"] / 100,
                minutes=window.get("window_minutes"),
                resets_at=window.get("resets_at"),
            )
            for window in (limits.get("primary"), limits.get("secondary"))
            if window and window.get("used_percent") is not None
        ]
