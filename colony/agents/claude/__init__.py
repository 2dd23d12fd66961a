"""Claude Code: how to start it, confined and logged in, and what its events mean."""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from colony.agents import cli_sandbox
from colony.agents.adapter import (
    CREDIT_FIX,
    MODEL_FIX,
    Adapter,
    End,
    Entries,
    Event,
    Launch,
    Login,
    TurnSpec,
    events,
)
from colony.agents.claude import launch, sessions, stand_in
from colony.agents.claude.config import KEYS, Config, home, mcp_servers
from colony.agents.claude.launch import PLACEHOLDERS, PRIVATE, uses_own_sandbox
from colony.errors import ColonyError
from colony.journal.events import Quota, Usage
from colony.sandbox.backends import (
    NAMESPACES_FIX,
    OR_NO_SANDBOX,
    TRIAL,
    bubblewrap,
    check_confinement,
)
from colony.sandbox.process import capture, probe
from colony.sandbox.sandbox import Sandbox

OLDEST = (2, 1, 358)
"""2.1.335 still ran the user's shell profile in the worktree, outside the sandbox."""
LOGIN_FIX = "Run `claude auth login`, or correct ANTHROPIC_API_KEY."
UPDATE_FIX = "Check its settings, and update it: `npm install -g @anthropic-ai/claude-code@latest`."
LOGIN_RETRIES = 3
"""Retries after which a refused login ends the turn. Claude itself tries for three minutes."""
LOCAL_SERVICES_NOTE = (
    "Sensors can reach services on this machine, and Claude's own commands cannot. If agents "
    "need a local database, set sandbox.local_services = true."
)
OVERAGE = "The subscription is used up, and limits.paid_overage does not allow paid extra usage."

_SESSION_VARIABLES = """CLAUDECODE CLAUDE_PID CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE CLAUDE_EFFORT
    CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SSE_PORT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_CHILD_SESSION
    CLAUDE_CODE_EXECPATH CLAUDE_CODE_TMPDIR CLAUDE_TMPDIR CLAUDE_CODE_SUBPROCESS_ENV_SCRUB
    CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_AGENT_SDK_VERSION AI_AGENT
    SANDBOX_RUNTIME CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_SESSION_ATTENDED
    CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS"""
_NO_CREDIT = re.compile(
    r"specified (workspace )?API usage limits|out of extra usage", re.IGNORECASE
)
_TOKEN_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude(Adapter):
    """The adapter of Claude Code, which it runs with `--print` and streamed JSON events."""

    install_fix = (
        "Install it with `npm install -g @anthropic-ai/claude-code`, or use another --agent."
    )
    reports = frozenset({"cost", "tokens", "quota"})
    session_variables = _SESSION_VARIABLES.split()
    placeholders = PLACEHOLDERS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._expects_sandbox = False
        self._billed = False
        self._allows_overage = False
        self._counted: set[str] = set()
        self._earlier: Event = {}
        """What the conversation had spent before this turn."""
        self._started = False
        self._error: str | None = None
        self._resets_at: float | None = None
        self._windows: dict[str, Quota] = {}

    def key_variables(self) -> Sequence[str]:
        return KEYS

    def login_files(self) -> Sequence[Path]:
        in_its_folder = (".credentials.json", "settings.json", ".claude.json")
        return [*(home() / name for name in in_its_folder), Path.home().resolve() / ".claude.json"]

    def login_folders(self) -> Sequence[Path]:
        return [home() / "backups", home() / PRIVATE]

    def notes(self, sandbox: Sandbox) -> list[str]:
        cut_off = sandbox.enabled and not sandbox.settings.sandbox.local_services
        return [LOCAL_SERVICES_NOTE] if cut_off else []

    def login(self, sandbox: Sandbox) -> Login | None:
        config = Config.read(sandbox)
        if login := config.login():
            return login
        # An organisation's settings may still hold a login. With no stored token that it could
        # lose in a renewal, `auth status` is safe to run.
        status = [*self.executable(sandbox), "--setting-sources=", "auth", "status"]
        _, output = probe(status, Path("/"), config.env)
        if re.search(r'"loggedIn":\s*false', output):
            raise ColonyError("Claude is not logged in.", LOGIN_FIX)
        return None

    def run_command(self, script: str, sandbox: Sandbox) -> str:
        own, for_commands = cli_sandbox.environments(sandbox, ())
        # With a folder of its own and none of these, Claude can reach no login and no real model.
        env = {k: v for k, v in own.items() if not k.startswith(("ANTHROPIC_", "CLAUDE_"))}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        spec = TurnSpec(agent=self.name, prompt="Say hello.")
        turn = Claude(self.name)
        turn._expects_sandbox = uses_own_sandbox(sandbox)
        with ExitStack() as stack:
            if sandbox.temporary is None:
                sandbox = stack.enter_context(sandbox.with_short_tmpdir())
                for_commands = cli_sandbox.environments(sandbox, ())[1]
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
            env |= stack.enter_context(stand_in.serving(script))
            config = Config(folder, env | {"CLAUDE_CONFIG_DIR": str(folder)}, for_commands)
            command = self.executable(sandbox)
            with launch.prepare(command, spec, sandbox, config, bare=True) as started:
                code, out, err = capture(started.argv, sandbox.worktree, started.env, spec.prompt)
        outputs = [text for kind, text in turn.read(out) if kind == "output"]
        end = turn.progress.end or turn.exited(code, err)
        if end.ending != "finished" or not outputs:
            raise ColonyError(f"Claude ran no command. {end.detail}", end.fix or UPDATE_FIX)
        return outputs[0]

    def check(self, sandbox: Sandbox) -> str:
        env = dict(Config.read(sandbox).env)
        version = cli_sandbox.version(self.executable(sandbox), env, UPDATE_FIX)
        self.require_version(version, OLDEST, "Run `claude update`.")
        mcp_servers(self.name, sandbox)
        if sandbox.enabled and sys.platform == "linux":
            needed = ["bwrap", "socat"] if uses_own_sandbox(sandbox) else ["bwrap"]
            if missing := [name for name in needed if not shutil.which(name)]:
                raise ColonyError(
                    f"Claude's sandbox needs {' and '.join(missing)}.",
                    f"Run `apt install bubblewrap socat` or the like. {OR_NO_SANDBOX}",
                )
            # The namespaces that Claude asks for; it exits 0 when it cannot have them.
            env["TMPDIR"] = str(sandbox.scratch)
            trial = bubblewrap(TRIAL, sandbox, env, sandbox.access())
            extra = ["--unshare-user", "--unshare-net"] if uses_own_sandbox(sandbox) else []
            check_confinement([trial[0], *extra, *trial[1:]], sandbox, env)
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        config = Config.read(sandbox)
        self._expects_sandbox = uses_own_sandbox(sandbox)
        self._billed = bool((login := config.login()) and login.billed)
        self._allows_overage = sandbox.settings.limits.paid_overage
        self._earlier = sessions.earlier_totals(spec.conversation)
        with launch.prepare(self.executable(sandbox), spec, sandbox, config) as started:
            yield started

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "system"}:
                    yield from self._read_system(event)
                case {"type": "assistant", "error": str(error)}:
                    self._error = error
                case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                    if event.get("parent_tool_use_id"):
                        self._count_subagent(event["message"])
                        blocks = [block for block in blocks if block.get("type") != "text"]
                    for block in blocks:
                        yield from self._read_block(event["type"], block)
                case {"type": "stream_event", "event": dict(part)}:
                    self._count_streamed(part)
                case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                    self._read_quotas(info)
                    self._read_overage(info)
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
                progress.usage.estimated = not self._billed and event.get("apiKeySource") == "none"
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
                self._count_input(tokens)
            case {"type": "message_delta", "usage": {"output_tokens": int(output)}}:
                usage.output_tokens = (usage.output_tokens or 0) + output
            case {"type": "content_block_delta"}:
                self.progress.step()

    def _count_subagent(self, message: Event) -> None:
        """Counts the input of a subagent's request, which is not streamed."""
        if "usage" in message and message.get("id") not in self._counted:
            self._counted.add(message.get("id", ""))
            self._count_input(message["usage"])

    def _count_input(self, tokens: Event) -> None:
        usage = self.progress.usage
        fresh, written, cached = (tokens.get(kind) or 0 for kind in _TOKEN_KINDS)
        usage.input_tokens = (usage.input_tokens or 0) + fresh + written + cached
        usage.cached_tokens = (usage.cached_tokens or 0) + cached

    def _count_totals(self, result: Event) -> None:
        """Counts what the conversation's totals have grown by in this turn."""

        def so_far(totals: Event, names: Sequence[str]) -> int:
            models = (totals.get("modelUsage") or {}).values()
            return sum(model.get(name) or 0 for model in models for name in names)

        def total(*names: str) -> int:
            return max(so_far(result, names) - so_far(self._earlier, names), 0)

        cost, before = result.get("total_cost_usd"), self._earlier.get("total_cost_usd") or 0
        self.progress.usage = Usage(
            input_tokens=total("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            cached_tokens=total("cacheReadInputTokens"),
            output_tokens=total("outputTokens"),
            cost=cost and max(cost - before, 0),
            estimated=self.progress.usage.estimated,
        )

    def _read_quotas(self, info: Event) -> None:
        """Records how much of each of the subscription's windows is used, and when it resets."""
        self._resets_at = info.get("resetsAt") if info.get("status") == "rejected" else None
        windows = info.get("unifiedWindows") or {info.get("rateLimitType"): info}
        for name, window in windows.items():
            if name and window.get("utilization") is not None:
                minutes = (
                    7 * 24 * 60 if name.startswith("seven_day") else {"five_hour": 300}.get(name)
                )
                self._windows[name] = Quota(
                    used=window["utilization"], minutes=minutes, resets_at=window.get("resetsAt")
                )
        self.progress.quotas = list(self._windows.values())

    def _read_overage(self, info: Event) -> None:
        """Notes that the turn is on paid extra usage, and ends it unless settings allow that."""
        if info.get("isUsingOverage") or info.get("overageInUse"):
            progress = self.progress
            progress.usage.estimated = False
            if not self._allows_overage:
                progress.end = progress.end or End(
                    "usage-limit", OVERAGE, resets_at=self._resets_at
                )

    def _end_of(self, result: Event) -> End:
        """Returns the end of the turn that a `result` event reports."""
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
        """Returns the end of a turn that an API error and its HTTP status stand for."""
        if (
            error == "billing_error"
            or status == 402
            or (status == 400 and _NO_CREDIT.search(detail))
        ):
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
