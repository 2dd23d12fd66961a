"""Decides when a turn must be ended from outside."""

import time

from colony.agents.adapter import Adapter, End, TurnSpec
from colony.sandbox.process import Cancelled, Process
from colony.settings import Limits

LINGER_SECONDS = 2.0
"""How long a CLI may stay after its result."""
RETRY_SECONDS = 60.0
"""How long a CLI may do nothing but retry before the waiting is left to the coordinator."""
FIRST_RETRY_SECONDS = 10.0
"""How long it may retry before the model's first answer, when ending the turn loses nothing."""
REFRESH_SECONDS = 0.25


class Watchdog:
    """Checks a running turn against its limits on time, idleness, retries and tokens.

    It uses the monotonic clock, which stands still while a laptop sleeps, so sleep fails no turn.
    """

    def __init__(
        self, spec: TurnSpec, limits: Limits, adapter: Adapter, cancelled: Cancelled
    ) -> None:
        self._spec, self._limits, self._adapter, self._cancelled = spec, limits, adapter, cancelled
        self._started = self._active = self._sampled = self._working = time.monotonic()
        self._retrying: tuple[float, int, End] | None = None
        """When the retries began, the turn's steps by then, and the error last seen."""
        self._steps = 0

    def check(self, process: Process, *, printed: bool) -> End | None:
        """Returns the reason to end the turn now, or None to let it go on."""
        now, progress = time.monotonic(), self._adapter.progress
        if progress.end:
            lingers = now - self._working > LINGER_SECONDS
            # After these the CLI may go on, by retrying or on paid overage.
            urgent = progress.end.ending in ("fatal", "usage-limit")
            return progress.end if lingers or urgent else None
        self._working = now
        if self._cancelled():
            return End("interrupted", "The turn was stopped.")
        if self._is_active(process, printed, now):
            self._active = now
        return self._over_budget() or self._stuck_retrying(now) or self._out_of_time(now)

    def _is_active(self, process: Process, printed: bool, now: float) -> bool:
        """Returns whether the agent has done anything since the last check, or runs a command."""
        if not self._adapter.reports:
            if printed or now - self._sampled < min(self._limits.idle_seconds / 10, 5):
                return printed
            self._sampled = now
            return process.has_children()
        if now - self._sampled > REFRESH_SECONDS:
            self._sampled = now
            self._adapter.refresh()
        progress = self._adapter.progress
        before, self._steps = self._steps, progress.steps
        return self._steps != before or bool(progress.running)

    def _over_budget(self) -> End | None:
        cap, spent = self._spec.max_tokens, self._adapter.progress.usage.tokens
        if cap is not None and spent is not None and spent >= cap:
            return End("budget", f"The turn used {spent:,} tokens, and {cap:,} were left.")
        return None

    def _stuck_retrying(self, now: float) -> End | None:
        """Returns the error that the CLI keeps retrying, once it has done so for too long."""
        progress = self._adapter.progress
        if progress.retrying is None:
            return None
        if progress.can_fall_back and progress.retrying.ending == "outage":
            self._retrying = None
            return None
        if self._retrying is None or self._retrying[1] != progress.steps:
            self._retrying = (now, progress.steps, progress.retrying)
        since, steps, seen = self._retrying
        self._retrying = (since, steps, progress.retrying)
        # Silence after a retry may be a model that thinks again, so only a further failure
        # counts. After a rate limit it is the CLI sleeping for as long as the server asked.
        failing = progress.retrying is not seen or progress.retrying.ending == "usage-limit"
        limit = RETRY_SECONDS if steps else FIRST_RETRY_SECONDS
        return progress.retrying if failing and now - since > limit else None

    def _out_of_time(self, now: float) -> End | None:
        """Returns the end of a turn that has run, or been idle, for too long."""
        total, idle = self._limits.iteration_seconds, self._limits.idle_seconds
        if now - self._started > total:
            end = End("timeout", f"The turn took more than {total:g} s (limits.iteration_seconds).")
        elif now - self._active > idle:
            end = End("idle", f"The agent did nothing for {idle:g} s (limits.idle_seconds).")
        else:
            return None
        progress = self._adapter.progress
        if self._adapter.reports and (end.ending == "idle" or not progress.steps):
            # These CLIs report all that they do, so a silent one is waiting for its model.
            end = End("outage", f"The model did not answer for {now - self._active:.0f} s.")
        return progress.retrying or end
