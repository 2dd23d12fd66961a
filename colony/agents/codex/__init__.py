"""The Codex CLI: how to start it, and what its events mean."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from colony.agents import cli_sandbox, conversations
from colony.agents.adapter import (
    CREDIT_FIX,
    MODEL_FIX,
    Adapter,
    End,
    Entries,
    Launch,
    Login,
    TurnSpec,
    events,
    nested_files,
)
from colony.agents.codex import config
from colony.agents.codex.launch import Launcher, config_options
from colony.agents.codex.sessions import Session
from colony.errors import ColonyError
from colony.journal.events import Ending, Quota
from colony.sandbox import denials
from colony.sandbox.backends import TRIAL, check_confinement
from colony.sandbox.process import probe
from colony.sandbox.sandbox import Sandbox

OLDEST = (0, 172, 0)
LOGIN_FIX = "Run `codex login`, or correct the API key."
UPDATE_FIX = "Check Codex's config.toml, and update it: `npm install -g @openai/codex@latest`."
OVERAGE = "The subscription is used up, and limits.paid_overage does not allow spending credits."
MOST_NESTED = 100
"""How many instruction files of subfolders are named to the model."""

_KEYS = """OPENAI_API_KEY CODEX_API_KEY CODEX_ACCESS_TOKEN AZURE_OPENAI_API_KEY
    AWS_BEARER_TOKEN_BEDROCK"""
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
    (r"failed to refresh token(?!: 40[013])", "outage", ""),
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
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Codex(Adapter):
    """The adapter of the Codex CLI, which it runs as `codex exec --json`."""

    install_fix = "Install it with `npm install -g @openai/codex`, or choose another with --agent."
    reports = frozenset({"tokens", "quota"})
    session_variables = _SESSION_VARIABLES.split()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._session: Session | None = None
        self._allows_overage = False

    def key_variables(self) -> Sequence[str]:
        return [*_KEYS.split(), *config.provider_keys()]

    def login_files(self) -> Sequence[Path]:
        logins = [config.codex_home() / name for name in ("auth.json", ".credentials.json", ".env")]
        return [*logins, *config.settings_files()]

    def login_folders(self) -> Sequence[Path]:
        return [config.codex_home() / "shell_snapshots"]

    def login(self, sandbox: Sandbox) -> Login | None:
        env = sandbox.withheld.inherited_environment(self.key_variables())
        return config.find_login(self.executable(sandbox), env)

    def run_command(self, script: str, sandbox: Sandbox) -> str:
        with ExitStack() as stack:
            if sandbox.temporary is None:
                sandbox = stack.enter_context(sandbox.with_short_tmpdir())
            launcher = self._launcher(sandbox)
            argv = stack.enter_context(launcher.starting("sandbox", "--", "/bin/sh", "-c", script))
            return probe(argv, sandbox.worktree, launcher.env)[1]

    def check(self, sandbox: Sandbox) -> str:
        launcher = self._launcher(sandbox)
        version = cli_sandbox.version(self.executable(sandbox), launcher.env, UPDATE_FIX)
        self.require_version(version, OLDEST, "Run `npm install -g @openai/codex@latest`.")
        if sandbox.enabled:
            with launcher.starting("sandbox", "--", *TRIAL) as argv:
                try:
                    check_confinement(argv, sandbox, launcher.env)
                except ColonyError as error:
                    # A launcher that is no link does not show where Codex's own programs are.
                    advice = denials.explain(sandbox, error.cause)
                    raise ColonyError(error.cause, advice or error.fix) from error
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        launcher = self._launcher(sandbox)
        self._allows_overage = sandbox.settings.limits.paid_overage
        _, provider = config.chosen_provider(launcher.settings)
        self.progress.can_fall_back = bool(provider.get("supports_websockets"))
        options = config_options(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # It would reset PATH.
                "notify": [],
                "project_doc_max_bytes": 0,  # Colony reads AGENTS.md, and follows no link out.
                "features.shell_snapshot": False,  # It would put the keys in a file.
                "features.unbounded_connection_retries": False,
                **({"model": spec.model} if spec.model else {}),
                **({"model_reasoning_effort": spec.effort} if spec.effort else {}),
            }
        )
        others = map(str, launcher.settings.get("project_doc_fallback_filenames", []))
        with ExitStack() as lock:
            lock.enter_context(conversations.locked(spec.conversation))
            preface, names = "", ["AGENTS.override.md", "AGENTS.md", *others]
            if stored := conversations.record(spec.conversation):
                self._session = Session.restore(config.codex_home(), stored)
                # Without --cd it goes on where it began, which may be another turn's worktree.
                options += ["--cd", str(sandbox.worktree), "resume", self._session.thread]
            else:
                preface = self._preface(sandbox.worktree, names)
            arguments = ("--json", "--skip-git-repo-check", *options, "-")
            with launcher.starting("exec", *arguments) as argv:
                try:
                    yield Launch(argv, launcher.env, preface=preface)
                finally:
                    if self._session and spec.conversation:
                        self._session.store(spec.conversation)
                        launcher.delete_thread(self._session.thread, lock.pop_all())

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "thread.started", "thread_id": str(thread)}:
                    if self._session is None:
                        self._session = Session(config.codex_home(), thread)
                    elif self._session.thread != thread:
                        progress.end = End("fatal", "Codex did not continue the conversation.")
                case {"item": {"type": "error", "message": str(text)}} | {"text": str(text)}:
                    if text.startswith("Falling back from WebSockets"):
                        progress.can_fall_back, progress.retrying = False, None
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
                    progress.end = progress.end or classify(message, progress.quotas)
                case {"type": "turn.completed"}:
                    progress.end = End("finished")
                    if self._session:
                        self._session.count(event.get("usage"))

    def refresh(self) -> None:
        if (session := self._session) is None:
            return
        session.refresh()
        progress, usage = self.progress, session.usage
        if usage.tokens != progress.usage.tokens and not progress.retrying:
            progress.step()  # Subagents and some tool calls show only here.
        progress.usage = usage.model_copy(update={"billed": session.on_credits or None})
        progress.compacted, progress.quotas = session.compacted, session.quotas
        if session.on_credits and session.goes_on and not self._allows_overage:
            reset = _reset_time("", session.quotas)
            progress.end = progress.end or End("usage-limit", OVERAGE, resets_at=reset)

    def exited(self, code: int, stderr: str) -> End:
        started = self._session is not None
        return self.exit_without_result(code, stderr, started=started, fix=UPDATE_FIX)

    def _launcher(self, sandbox: Sandbox) -> Launcher:
        agent = sandbox.settings.agents.get(self.name)
        servers = agent.mcp_servers if agent else []
        return Launcher(self.executable(sandbox), sandbox, self.key_variables(), servers)

    def _preface(self, worktree: Path, names: Sequence[str]) -> str:
        """Returns the project's instructions, and a list of those that its subfolders have."""
        self.instruction_files = [*([name] for name in names), ["CLAUDE.md", ".claude/CLAUDE.md"]]
        parts = [self.instructions(worktree)]
        found = islice(nested_files(worktree, [*names, "CLAUDE.md"]), MOST_NESTED)
        if nested := [str(path.relative_to(worktree)) for path in found]:
            advice = "Before you work in one of these folders, read its own instructions:"
            parts.append("\n- ".join([advice, *nested]))
        return "".join(f"{part}\n\n---\n\n" for part in parts if part)

    def _read_item(self, item: dict[str, Any], *, done: bool) -> Entries:
        running = self.progress.running
        match item:
            case {"type": "agent_message", "text": str(text)} if done:
                self.progress.summary = text
                yield "message", text
            case {"type": "file_change", "changes": list(changes)} if done:
                yield "edit", ", ".join(change.get("path", "") for change in changes)
            case {"type": "web_search", "query": str(query)} if done:
                yield "command", f"web_search {query}"
            case {"id": str(name)} if call := _call(item):
                if name not in running:
                    yield "command", call
                running.add(name)
                if done:
                    running.remove(name)
                    if "aggregated_output" in item:
                        yield "output", item["aggregated_output"] or ""
                    if code := item.get("exit_code"):
                        yield "output", f"(exit code {code})"


def _call(item: dict[str, Any]) -> str:
    """Returns what the transcript calls an item that takes time, or "" for any other item."""
    match item:
        case {"type": "command_execution", "command": str(command)}:
            return command
        case {"type": "mcp_tool_call", "server": str(server), "tool": str(tool)}:
            return f"{server}.{tool}"
        case {"type": "collab_tool_call", "tool": str(tool)}:
            return f"subagents.{tool}"
    return ""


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
            when = date(int(year), _MONTHS.index(month) + 1, int(day)) if day else date.today()
            clock = time(int(hour) % 12 + (12 if half.upper() == "P" else 0), int(minute))
            # In local time, with the seconds dropped: only the next minute is sure to be past it.
            return datetime.combine(when, clock).timestamp() + 60
    return None
