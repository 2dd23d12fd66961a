"""Claude Code: how to start it, confined and logged in, and what its events mean."""

import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from colony.agents import cli_sandbox
from colony.agents.adapter import (
    CREDIT_FIX,
    MODEL_FIX,
    Adapter,
    End,
    Entries,
    Event,
    Launch,
    TurnSpec,
    events,
    section,
)
from colony.errors import ColonyError
from colony.files import write_atomic
from colony.journal.events import Quota, Usage
from colony.sandbox import placeholders
from colony.sandbox.backends import (
    NAMESPACES_FIX,
    OR_NO_SANDBOX,
    TRIAL,
    bubblewrap,
    check_confinement,
)
from colony.sandbox.sandbox import TMP, Access, Sandbox
from colony.sandbox.secrets import read_table

LOGIN_FIX = "Run `claude auth login`, or correct ANTHROPIC_API_KEY."
UPDATE_FIX = "Check its settings, and update it: `npm install -g @anthropic-ai/claude-code@latest`."
LOGIN_RETRIES = 3
"""Retries after which a refused login ends the turn. Claude itself tries for three minutes."""
LOCAL_SERVICES_NOTE = (
    "Sensors can reach services on this machine, and Claude's own commands cannot. If agents "
    "need a local database, set sandbox.local_services = true; docs/sandbox.md gives the price."
)

_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
)
_SESSION_VARIABLES = """CLAUDECODE CLAUDE_PID CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE CLAUDE_EFFORT
    CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SSE_PORT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_CHILD_SESSION
    CLAUDE_CODE_EXECPATH CLAUDE_CODE_TMPDIR CLAUDE_TMPDIR CLAUDE_CODE_SUBPROCESS_ENV_SCRUB
    CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_AGENT_SDK_VERSION AI_AGENT
    SANDBOX_RUNTIME CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_SESSION_ATTENDED
    CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS"""
# Empty files and folders that Claude's sandbox puts in the worktree while a command runs.
_AT_THE_TOP = """.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc
    .vscode .zprofile .zshrc"""
_IN_ITS_FOLDER = """.cc-writes agents commands hooks launch.json loop.md output-styles routines
    scheduled_tasks.json settings.json settings.local.json skills workflows"""

_EXPORTS, _INSTRUCTIONS = ".colony-environment.sh", ".colony-instructions.md"
# What --restricted would drop from the user's settings, and a login or an endpoint needs.
_USER_SETTINGS = """apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh forceLoginMethod
    forceLoginOrgUUID model modelOverrides effortLevel"""
_PAID_BY_USE = """ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX
    CLAUDE_CODE_USE_FOUNDRY"""


class Claude(Adapter):
    """The adapter of Claude Code, which it runs with `--print` and streamed JSON events."""

    install_fix = (
        "Install it with `npm install -g @anthropic-ai/claude-code`, or use another --agent."
    )
    reports = frozenset({"cost", "tokens", "quota"})
    instruction_files = (("CLAUDE.md", ".claude/CLAUDE.md"), ("AGENTS.md",))
    session_variables = _SESSION_VARIABLES.split()
    placeholders = (*_AT_THE_TOP.split(), *(f".claude/{name}" for name in _IN_ITS_FOLDER.split()))

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._expects_sandbox = False
        self._may_subscribe = True
        self._started = False
        self._error: str | None = None
        self._resets_at: float | None = None
        self._windows: dict[str, Quota] = {}

    def key_variables(self) -> Sequence[str]:
        return _KEYS

    def login_files(self) -> Sequence[Path]:
        in_its_folder = (".credentials.json", "settings.json", ".claude.json")
        return [*(_home() / name for name in in_its_folder), Path.home().resolve() / ".claude.json"]

    def login_folders(self) -> Sequence[Path]:
        return [_home() / "backups"]

    def notes(self, sandbox: Sandbox) -> list[str]:
        cut_off = sandbox.enabled and not sandbox.settings.sandbox.local_services
        return [LOCAL_SERVICES_NOTE] if cut_off else []

    def check(self, sandbox: Sandbox) -> str:
        env, _ = _environments(sandbox)
        version = cli_sandbox.version(self.executable(sandbox), env, UPDATE_FIX)
        if sandbox.enabled and sys.platform == "linux":
            needed = ["bwrap"] if _needs_colony_sandbox(sandbox) else ["bwrap", "socat"]
            if missing := [name for name in needed if not shutil.which(name)]:
                raise ColonyError(
                    f"Claude's sandbox needs {' and '.join(missing)}.",
                    f"Run `apt install bubblewrap socat` or the like. {OR_NO_SANDBOX}",
                )
            # The namespaces that Claude asks for; it exits 0 when it cannot have them.
            env["TMPDIR"] = str(sandbox.scratch)
            trial = bubblewrap(TRIAL, sandbox, env, sandbox.access())
            extra = [] if _needs_colony_sandbox(sandbox) else ["--unshare-user", "--unshare-net"]
            check_confinement([trial[0], *extra, *trial[1:]], sandbox, env)
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        env, for_commands = _environments(sandbox)
        self._expects_sandbox = sandbox.enabled and not _needs_colony_sandbox(sandbox)
        self._may_subscribe = not any(map(env.get, _PAID_BY_USE.split()))
        argv = [*self.executable(sandbox), *_options(spec, sandbox)]
        if instructions := self.instructions(sandbox.worktree):
            file = _write_scratch_file(sandbox, _INSTRUCTIONS, instructions)
            argv += ["--append-system-prompt-file", file]
        exports = [f"export {name}={shlex.quote(value)}" for name, value in for_commands.items()]
        exports.append(f"unset {shlex.join(sandbox.withheld.key_variables)}")
        env["CLAUDE_ENV_FILE"] = _write_scratch_file(sandbox, _EXPORTS, "\n".join(exports))
        # Where the job needs to see Claude's usual folder, it is read-only, and no command can run.
        if sandbox.enabled and TMP / f"claude-{os.getuid()}" in sandbox.needed_in_tmp(argv, env):
            env["CLAUDE_CODE_TMPDIR"] = str(TMP / f"colony-{os.getuid()}")
        if _needs_colony_sandbox(sandbox):
            argv = _in_colony_sandbox(argv, sandbox, env)
        elif sandbox.enabled:
            with suppress(OSError):
                _home().mkdir(mode=0o700, exist_ok=True)
            argv = cli_sandbox.with_private_tmp(argv, sandbox, env, _home(), _private_home(sandbox))
        with placeholders.tidying(sandbox, [*self.placeholders, ".claude"]):
            yield Launch(argv, env, signal.SIGINT)  # After SIGINT it still reports its cost.

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "system"}:
                    yield from self._read_system(event)
                case {"type": "assistant", "error": str(error)}:
                    self._error = error
                case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                    for block in blocks:
                        yield from self._read_block(event["type"], block)
                case {"type": "stream_event", "event": dict(part)}:
                    self._count_streamed(part)
                case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                    self._read_quotas(info)
                case {"type": "result"}:
                    self._count_totals(event)
                    progress.end = progress.end or self._end_of(event)
                case {"type": "text", "text": str(text)}:
                    yield "notice", text

    def exited(self, code: int, stderr: str) -> End:
        return self.exit_without_result(code, stderr, started=self._started, fix=UPDATE_FIX)

    def _read_system(self, event: Event) -> Entries:
        progress = self.progress
        match event.get("subtype"):
            case "init":
                self._started = True
                progress.usage.estimated = (
                    self._may_subscribe and event.get("apiKeySource") == "none"
                )
                if self._expects_sandbox and event.get("sandbox_enabled") is False:
                    progress.end = End("fatal", "Claude's sandbox did not start.", NAMESPACES_FIX)
            case "compact_boundary":
                progress.compacted = True
                yield "notice", "The context was compacted."
            case "api_retry":
                error, status = event.get("error"), event.get("error_status")
                detail = f"Claude's request failed: {error}" + (f" ({status})." if status else ".")
                end = progress.retrying = self._classify(error, status, detail)
                if end.ending == "fatal" and event.get("attempt", 0) >= LOGIN_RETRIES:
                    progress.end = end
                yield "notice", f"{detail} It retries."

    def _read_block(self, speaker: str, block: Event) -> Entries:
        progress = self.progress
        match block:
            case {"type": "text", "text": str(text)} if speaker == "assistant":
                progress.step()
                progress.summary = text
                yield "message", text
            case {"type": "tool_use", "id": str(call), "name": name, "input": dict(arguments)}:
                progress.step()
                progress.running.add(call)
                if name in ("Edit", "Write"):
                    yield "edit", str(arguments.get("file_path"))
                else:
                    other = f"{name} {json.dumps(arguments, ensure_ascii=False)}"
                    yield "command", str(arguments.get("command", other))
            case {"type": "tool_result", "tool_use_id": str(call)}:
                progress.step()
                progress.running.discard(call)
                content = block.get("content") or ""
                parts = [{"text": content}] if isinstance(content, str) else content
                yield "output", "\n".join(part.get("text", "") for part in parts)

    def _count_streamed(self, part: Event) -> None:
        """Counts tokens as they come. The result's totals replace these."""
        usage = self.progress.usage
        match part:
            case {"type": "message_start", "message": {"usage": dict(tokens)}}:
                cached = tokens.get("cache_read_input_tokens") or 0
                written = tokens.get("cache_creation_input_tokens") or 0
                fresh = tokens.get("input_tokens") or 0
                usage.input_tokens = (usage.input_tokens or 0) + fresh + written + cached
                usage.cached_tokens = (usage.cached_tokens or 0) + cached
            case {"type": "message_delta", "usage": {"output_tokens": int(output)}}:
                usage.output_tokens = (usage.output_tokens or 0) + output
            case {"type": "content_block_delta"}:
                self.progress.step()

    def _count_totals(self, result: Event) -> None:
        models = (result.get("modelUsage") or {}).values()

        def total(*names: str) -> int:
            return sum(model.get(name) or 0 for model in models for name in names)

        self.progress.usage = Usage(
            input_tokens=total("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            cached_tokens=total("cacheReadInputTokens"),
            output_tokens=total("outputTokens"),
            cost=result.get("total_cost_usd"),
            estimated=self.progress.usage.estimated,
        )

    def _read_quotas(self, info: Event) -> None:
        self._resets_at = info.get("resetsAt") if info.get("status") == "rejected" else None
        for name, window in (
            info.get("unifiedWindows") or {info.get("rateLimitType"): info}
        ).items():
            if name and window.get("utilization") is not None:
                minutes = (
                    7 * 24 * 60 if name.startswith("seven_day") else {"five_hour": 300}.get(name)
                )
                self._windows[name] = Quota(
                    used=window["utilization"], minutes=minutes, resets_at=window.get("resetsAt")
                )
        self.progress.quotas = list(self._windows.values())

    def _end_of(self, result: Event) -> End:
        if not result.get("is_error"):
            return End("finished")
        detail = result.get("result") or " ".join(map(str, result.get("errors", [])))
        match result.get("terminal_reason"):
            case "budget_exhausted":
                return End("budget", detail)
            case "prompt_too_long" | "blocking_limit" | "rapid_refill_breaker":
                return End("overflow", detail)
            case "api_error":
                return self._classify(self._error, result.get("api_error_status"), detail)
        if not self._started:
            return End("fatal", f"Claude did not start: {detail}", UPDATE_FIX)
        return End("crashed", detail)

    def _classify(self, error: str | None, status: int | None, detail: str) -> End:
        if error == "billing_error" or status == 402:
            return End("fatal", detail, CREDIT_FIX)
        if error in ("authentication_failed", "oauth_org_not_allowed") or status in (401, 403):
            return End("fatal", detail, LOGIN_FIX)
        if error == "model_not_found" or status == 404:
            return End("fatal", detail, MODEL_FIX)
        if status == 429 or (error == "rate_limit" and status is None):
            return End("usage-limit", detail, resets_at=self._resets_at)
        if status == 413:
            return End("overflow", detail)
        if error in ("invalid_request", "max_output_tokens") or status in (400, 422):
            return End("crashed", detail)
        return End("outage", detail)


def _home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def _user_settings() -> dict[str, Any]:
    return read_table(_home() / "settings.json")


def _environments(sandbox: Sandbox) -> tuple[dict[str, str], dict[str, str]]:
    """Returns Claude's own environment, and the variables to set for its commands."""
    env, for_commands = cli_sandbox.environments(sandbox, _KEYS)
    user = section(_user_settings(), "env")
    misleading = sandbox.withheld.is_misleading
    env |= {name: str(value) for name, value in user.items() if not misleading(name)}
    for name in ("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_RETRY_WATCHDOG"):
        env.pop(name, None)  # Its sockets go in /tmp, since their paths must be short.
    # A long test run stays in the foreground, where it counts as work and ends with the turn.
    env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    milliseconds = str(int(sandbox.settings.limits.iteration_seconds * 1000) + 10_000)
    env.setdefault("BASH_MAX_TIMEOUT_MS", milliseconds)
    env.setdefault("BASH_DEFAULT_TIMEOUT_MS", str(min(int(milliseconds), 1_800_000)))
    return env, for_commands


def _options(spec: TurnSpec, sandbox: Sandbox) -> list[str]:
    user = _user_settings()
    settings = {name: user[name] for name in _USER_SETTINGS.split() if name in user}
    settings["permissions"] = {"deny": section(user, "permissions").get("deny", [])}
    if sandbox.enabled and not _needs_colony_sandbox(sandbox):
        settings["sandbox"] = _sandbox_settings(sandbox)
    options = ["--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
    options += ["--restricted", "--strict-mcp-config", "--settings", json.dumps(settings)]
    options += ["--tools", "Bash,Read,Edit,Write,Glob,Grep", "--allowedTools", "Bash"]
    for folder in filter(None, (sandbox.scratch, sandbox.temporary)):
        options += ["--add-dir", str(folder)]
    options += ["--permission-mode", "acceptEdits", "--permission-prompts", "none"]
    options += ["--include-partial-messages"]
    chosen = {"--model": spec.model, "--effort": spec.effort, "--max-budget-usd": spec.max_cost}
    return options + [f"{name}={value}" for name, value in chosen.items() if value is not None]


def _sandbox_settings(sandbox: Sandbox) -> dict[str, object]:
    """Returns the `sandbox` table of Claude's settings that enforces Colony's rules."""
    access = cli_sandbox.command_access(sandbox, _home())
    paths = {kind: [p for p in access if access[p] == kind] for kind in ("write", "read", "none")}
    # Here a denial beats a grant below it, and it is needed only below a grant.
    grants = sandbox.writable_folders()
    denied = [
        path
        for path in paths["read"]
        if any(map(path.is_relative_to, grants)) or not any(path in g.parents for g in grants)
    ]
    hidden = set(paths["none"])
    if _home() not in sandbox.access() and hidden.intersection(_home().parents):
        access.pop(_home(), None)
        denied = [path for path in denied if path != _home()]
    shown = [p for p in access if p not in hidden and hidden.intersection(p.parents)]
    denied.append(sandbox.scratch.resolve() / _EXPORTS)  # Claude reads it from outside the sandbox.
    network = sandbox.settings.sandbox.network
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": list(map(str, paths["write"])),
            "denyWrite": list(map(str, denied)),
            "denyRead": list(map(str, paths["none"])),
            "allowRead": list(map(str, shown)),
        },
        "network": {
            "allowedDomains": ["*"] if network is True else network or [],
            "allowLocalBinding": True,
            # Linux cannot allow sockets by path. There, the rules for files hide the user's.
            "allowAllUnixSockets": sys.platform == "linux",
            "allowUnixSockets": list(map(str, grants)),
        },
        "credentials": {
            "envVars": [{"name": name, "mode": "deny"} for name in sandbox.withheld.key_variables]
        },
    }


def _needs_colony_sandbox(sandbox: Sandbox) -> bool:
    """Whether Colony's sandbox must replace Claude's, which on Linux cuts off local services."""
    asked = sandbox.settings.sandbox
    wanted = asked.local_services and asked.network is True
    return sandbox.enabled and wanted and sys.platform == "linux"


def _in_colony_sandbox(argv: list[str], sandbox: Sandbox, env: dict[str, str]) -> list[str]:
    """Returns the command line that runs the whole of Claude inside bubblewrap.

    Its folder is a throwaway, so that no command can leave a hook there. The login is real.
    """
    home = _home()
    home.mkdir(mode=0o700, exist_ok=True)
    access: dict[Path, Access] = {
        path: allowed
        for path, allowed in sandbox.access().items()
        if home not in path.parents or allowed != "none"
    }
    access |= {home: "empty", home / "local": "read", home / ".credentials.json": "write"}
    access |= dict.fromkeys([home / ".claude.json", Path.home().resolve() / ".claude.json"], "read")
    return bubblewrap(argv, sandbox, env, access)


def _private_home(sandbox: Sandbox) -> dict[Path, Access]:
    """Returns the mounts that give this turn its own view of Claude's folder, if it needs one.

    Below a writable folder, Claude's folder gets placeholders too, and other turns remove them. A
    folder with a login stays shared: renewing the login takes a lock there, which every turn must
    see.
    """
    home = _home()
    exposed = any(map(home.is_relative_to, (TMP, *sandbox.writable_folders())))
    if not exposed or not home.is_dir() or (home / ".credentials.json").exists():
        return {}
    return {home: "empty", **dict.fromkeys(home.iterdir(), "write")}


def _write_scratch_file(sandbox: Sandbox, name: str, text: str) -> str:
    path = sandbox.scratch / name
    write_atomic(path, text.encode(errors="surrogateescape"), durable=False, mode=0o600)
    return str(path)
