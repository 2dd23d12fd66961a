"""Runs one turn of an agent, within its limits, and says how it ended."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from colony.agents import registry
from colony.agents.adapter import Adapter, End, Launch, Login, TurnSpec
from colony.agents.transcript import ENTRY_BYTES, Kind, Transcript
from colony.agents.watchdog import Watchdog
from colony.errors import ColonyError
from colony.files import MB
from colony.git.message import shorten
from colony.journal.events import Ending, Quota, Record, Usage
from colony.sandbox import denials
from colony.sandbox.process import Cancelled, Lines, Process, Tail
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.secrets import mask
from colony.text import one_line, strip_controls

SUMMARY_BYTES = 4000
DETAIL_BYTES = 1000
EVENT_BYTES = 8 * MB
TOOL_USE = {"command": "$ ", "edit": "editing "}
"""How an activity begins when the model has called a tool."""
DOLLARS_PER_TOKEN = 2 / 10**6
"""What a token counts for against the default cap, where the CLI gives no cost."""


class TurnOutcome(Record):
    """How a turn ended, what it spent, and what the agent said last."""

    ending: Ending
    detail: str = ""
    fix: str = ""
    summary: str = ""
    usage: Usage = Usage()
    compacted: bool = False
    resets_at: float | None = None
    quotas: list[Quota] = []
    seconds: float = 0
    withheld: str = ""
    """What its commands missed that the sandbox withholds, and how to allow it."""


def dollars(usage: Usage) -> float | None:
    """Returns what a billed turn counts for against the default cap; None if nothing is known."""
    if not usage.tokens:
        return usage.cost
    whole = usage.tokens * DOLLARS_PER_TOKEN if usage.cost is None else usage.cost
    return whole * (usage.tokens - usage.tokens_before_overage) / usage.tokens


class _BilledCap:
    """Limits a turn to its share of the default cap, from the moment that it is billed."""

    def __init__(self, spec: TurnSpec, adapter: Adapter, sandbox: Sandbox) -> None:
        self._adapter = adapter
        self._login: Login | None = None
        self._covered = 0
        """The turn's tokens when it was last seen not to be billed."""
        with suppress(ColonyError):  # if it is logged out, the CLI's own words say more
            self._login = adapter.login(sandbox)
        self.share = spec.max_billed
        self.spec = spec
        """The turn to launch. A CLI that knows its cost is told the share, and keeps to it."""
        if self.share and "cost" in adapter.reports and (not self._login or self._login.billed):
            self.spec = spec.model_copy(update={"max_cost": self.share})

    @property
    def billed(self) -> bool | None:
        """Whether the turn's tokens cost money, as far as is known now."""
        progress = self._adapter.progress
        if not self._adapter.reports:
            return None
        if progress.usage.billed:  # the adapter has seen paid overage
            return True
        if "cost" in self._adapter.reports and progress.steps:
            return not progress.usage.estimated
        return self._login is None or self._login.billed

    @property
    def usage(self) -> Usage:
        """What the turn has spent, and how much of that is billed."""
        usage, billed = self._adapter.progress.usage, self.billed
        covered = min(self._covered, usage.tokens or 0) if billed else 0
        return usage.model_copy(update={"billed": billed, "tokens_before_overage": covered})

    def check(self) -> End | None:
        """Returns the end of a turn that has used its share, unless the CLI enforces that."""
        progress = self._adapter.progress
        if not self.billed:
            self._covered = progress.usage.tokens or 0
            return None
        if self.share is None or self.spec.max_cost or progress.end:
            return None
        if (dollars(self.usage) or 0) < self.share:
            return None
        return End("budget", "The turn used its share of the default cap on billed turns.")


def run_turn(
    spec: TurnSpec,
    sandbox: Sandbox,
    transcript: Path,
    cancelled: Cancelled,
    on_activity: Callable[[str], None],
) -> TurnOutcome:
    """Runs the agent until it ends or a limit ends it, and writes its transcript.

    `on_activity` gets one line for each thing that the agent does.
    """
    started, secrets = time.monotonic(), sandbox.secrets()
    adapter = registry.adapter(spec.agent, sandbox.settings)
    printed = Tail(denials.OUTPUT_CHARACTERS)
    with Transcript(transcript, sandbox.settings.limits.transcript_mb, secrets) as log:

        def record(entries: Iterable[tuple[Kind, str]]) -> None:
            for kind, text in entries:
                log.add(kind, text)
                if kind in ("output", "stderr"):
                    printed.add(f"{text}\n".encode(errors="replace"))
                if activity := _activity(kind, text, events=bool(adapter.reports)):
                    on_activity(one_line(mask(activity, secrets)))

        log.add("prompt", spec.prompt)
        cap = _BilledCap(spec, adapter, sandbox)
        spec = cap.spec
        watchdog = Watchdog(spec, sandbox.settings.limits, adapter, cancelled)
        try:
            with sandbox.with_short_tmpdir() as sandbox, adapter.launch(spec, sandbox) as launch:
                end = _follow(launch, cap, sandbox, adapter, watchdog, record, secrets)
        except ColonyError as error:
            end = End("fatal", error.cause, error.fix)
        caps = (spec.max_cost, spec.max_tokens, cap.share if cap.billed else None)
        if end.ending == "budget" and caps == (None, None, None):
            # The cap is in the CLI's own command. As a failure it counts against the task, and so
            # cannot recur all night.
            end = End("crashed", end.detail)
        withheld = denials.explain(sandbox, printed.text(secrets), adapter.progress.refused_hosts)
        detail = one_line(mask(end.detail, secrets), DETAIL_BYTES)
        if end.ending != "finished":
            log.add("notice", f"{end.ending}: {detail}")
    progress = adapter.progress
    return TurnOutcome(
        ending=end.ending,
        detail=detail,
        fix=end.fix,
        summary=shorten(mask(strip_controls(progress.summary), secrets).strip(), SUMMARY_BYTES),
        usage=cap.usage,
        compacted=progress.compacted,
        resets_at=end.resets_at,
        quotas=progress.quotas,
        seconds=time.monotonic() - started,
        withheld=withheld,
    )


def _follow(
    launch: Launch,
    cap: _BilledCap,
    sandbox: Sandbox,
    adapter: Adapter,
    watchdog: Watchdog,
    record: Callable[[Iterable[tuple[Kind, str]]], None],
    secrets: list[str],
) -> End:
    """Starts the CLI, passes its output to the adapter, and returns how the turn ended."""
    stdout, stderr = Lines(EVENT_BYTES if adapter.reports else ENTRY_BYTES), Lines(ENTRY_BYTES)
    last_out, last_error = Tail(SUMMARY_BYTES), Tail(DETAIL_BYTES // 2)
    prompt = (launch.preface + cap.spec.prompt).encode(errors="replace")
    end = None
    with Process(launch.argv, sandbox.worktree, launch.env, prompt, launch.stop_signal) as process:
        for stream, data in process.output():
            if stream == "stdout":
                last_out.add(data)
                record(entry for lines in stdout.add(data) for entry in adapter.read(lines))
            elif stream == "stderr":
                last_error.add(data)
                record(("stderr", lines) for lines in stderr.add(data))
            if end is None and (end := watchdog.check(process, printed=bool(data)) or cap.check()):
                process.stop()
        record(entry for lines in stdout.finish() for entry in adapter.read(lines))
        record(("stderr", lines) for lines in stderr.finish())
        code = process.wait()
    adapter.refresh()
    if not adapter.reports:
        adapter.progress.summary = last_out.text(secrets)
    return end or adapter.progress.end or adapter.exited(code, last_error.text(secrets))


def _activity(kind: Kind, text: str, *, events: bool) -> str:
    """Returns the line that shows a transcript entry as live activity, or "" for none."""
    if kind == "output" and not events:
        return text.rstrip().rpartition("\n")[2][:10_000]
    prefix = {**TOOL_USE, "message": "", "notice": ""}.get(kind)
    return "" if prefix is None else prefix + text[:10_000]
