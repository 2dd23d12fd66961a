"""What Claude Code's events mean."""

import json
from typing import Any

from colony.agents.adapter import CREDIT_FIX, MODEL_FIX, End, Entries, Progress, events
from colony.agents.sandbox import NAMESPACES_FIX
from colony.journal.events import Quota, Usage

LOGIN_FIX = "Run `claude auth login`, or correct ANTHROPIC_API_KEY."
UPDATE = "Check its settings, and update it: `npm install -g @anthropic-ai/claude-code@latest`."
LOGIN_RETRIES = 3
"""Enough for it to refresh a login. By itself it tries a bad key for three minutes."""

Event = dict[str, Any]


class ClaudeEvents:
    def __init__(self) -> None:
        self.progress = Progress()
        self.expects_sandbox = False
        self.may_subscribe = True
        self._started = False
        self._error: str | None = None
        self._resets_at: float | None = None
        self._windows: dict[str, Quota] = {}

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "system"}:
                    yield from self._system(event)
                case {"type": "assistant", "error": str(error)}:
                    self._error = error
                case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                    for block in blocks:
                        yield from self._block(event["type"], block)
                case {"type": "stream_event", "event": dict(part)}:
                    self._stream(part)
                case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                    self._limits(info)
                case {"type": "result"}:
                    self._total(event)
                    progress.end = progress.end or self._result(event)
                case {"type": "text", "text": str(text)}:
                    yield "notice", text

    def _system(self, event: Event) -> Entries:
        progress = self.progress
        match event.get("subtype"):
            case "init":
                self._started = True
                progress.usage.estimated = (
                    self.may_subscribe and event.get("apiKeySource") == "none"
                )
                if self.expects_sandbox and event.get("sandbox_enabled") is False:
                    progress.end = End("fatal", "Claude's sandbox did not start.", NAMESPACES_FIX)
            case "compact_boundary":
                progress.compacted = True
                yield "notice", "The context was compacted."
            case "api_retry":
                error, status = event.get("error"), event.get("error_status")
                detail = f"Claude's request failed: {error}" + (f" ({status})." if status else ".")
                end = progress.retrying = self._failure(error, status, detail)
                if end.ending == "fatal" and event.get("attempt", 0) >= LOGIN_RETRIES:
                    progress.end = end
                yield "notice", f"{detail} It retries."

    def _block(self, speaker: str, block: Event) -> Entries:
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

    def _stream(self, part: Event) -> None:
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

    def _total(self, result: Event) -> None:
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

    def _limits(self, info: Event) -> None:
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

    def _result(self, result: Event) -> End:
        if not result.get("is_error"):
            return End("finished")
        detail = result.get("result") or " ".join(map(str, result.get("errors", [])))
        match result.get("terminal_reason"):
            case "budget_exhausted":
                return End("budget", detail)
            case "prompt_too_long" | "blocking_limit" | "rapid_refill_breaker":
                return End("overflow", detail)
            case "api_error":
                return self._failure(self._error, result.get("api_error_status"), detail)
        if not self._started:
            return End("fatal", f"Claude did not start: {detail}", UPDATE)
        return End("crashed", detail)

    def _failure(self, error: str | None, status: int | None, detail: str) -> End:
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

    def refresh(self) -> None:
        pass

    def exited(self, code: int, stderr: str) -> End:
        if not self._started and code < 128:
            return End("fatal", f"Claude did not start (exit code {code}): {stderr}", UPDATE)
        crash = End("crashed", f"Claude exited with code {code} and no result. {stderr}")
        return self.progress.retrying or crash
