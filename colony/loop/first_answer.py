"""Tells `colony build --detach`, which waits on a pipe, when the run can be left alone."""

import os
import select
from collections.abc import Sequence
from contextlib import suppress

from colony.agents.registry import is_built_in
from colony.journal.events import Event, TurnEnded, Waited, Worker
from colony.loop.agent_picker import AgentPicker
from colony.loop.stop import RunResult, StopFlags

FIRST_TRIES = 3
"""Outages in a row, before any answer, that end a run for which a person is waiting."""
COMMAND_SECONDS = 3
"""How long a custom command must last. It gives no other sign that its model has answered."""


class FirstAnswer:
    """Writes one line to the pipe once a model has answered, or the run sleeps on a usage limit."""

    def __init__(self, pipe: int | None, picker: AgentPicker, stop: StopFlags) -> None:
        self._pipe, self._picker, self._stop = pipe, picker, stop
        self._outages = 0
        self._ending = ""

    def on_event(self, event: Event) -> None:
        """Ends the run if no model can be reached: the person is still there to mend that."""
        if isinstance(event, TurnEnded):
            self._ending = event.ending
        elif isinstance(event, Waited) and self._ending == "outage" and self._is_awaited():
            self._outages += 1
            if self._outages >= FIRST_TRIES and not self._picker.first_to_answer():
                reason = f"{event.agent} did not answer in {FIRST_TRIES} tries: {event.reason}"
                fix = "Check the network and the provider. Without --detach, a run keeps trying."
                self._stop.soon(RunResult("failed", reason, fix))

    def update(self, workers: Sequence[Worker], now: float, *, idle: bool) -> None:
        """Sends the line if it is due. `idle` means that neither a turn nor the gate is at work."""
        if self._pipe is None or self._stop.reason:
            return
        if news := self._news(workers, now, idle):
            with suppress(BrokenPipeError):  # the person has stopped waiting
                os.write(self._pipe, news.encode())
            os.close(self._pipe)
            self._pipe = None

    def _is_awaited(self) -> bool:
        """Returns whether `--detach` still reads the pipe, as it does until it is interrupted."""
        if self._pipe is None:
            return False
        poll = select.poll()
        poll.register(self._pipe, select.POLLOUT)
        return not any(state & (select.POLLERR | select.POLLHUP) for _, state in poll.poll(0))

    def _news(self, workers: Sequence[Worker], now: float, idle: bool) -> str:
        if agent := self._picker.first_to_answer():
            return f"{agent} has answered."
        for worker in workers:
            if not is_built_in(worker.agent) and now - worker.started > COMMAND_SECONDS:
                return f"{worker.agent} has started; Colony cannot see whether its model answers."
        if idle and self._ending == "usage-limit" and (waiting := self._picker.waiting(now)):
            return f"The run begins at a usage limit, and is {waiting}."
        return ""
