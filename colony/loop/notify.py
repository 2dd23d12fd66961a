"""Tells a person what they would want to be woken for. A failure here never stops a run."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from colony.errors import ColonyError
from colony.extras import require
from colony.journal.events import UNCOUNTED, BreakerMoved, Event, Noted, RunEnded, TurnEnded, Waited
from colony.journal.store import Journal
from colony.sandbox.process import Process
from colony.settings import NotifySettings
from colony.text import one_line

SECONDS = 20


def undeliverable(settings: NotifySettings) -> list[str]:
    """Returns warnings for notifications that are set and cannot be sent."""
    try:
        if settings.urls:
            require("notify")
    except ColonyError as error:
        return [f"Nothing can be sent to notify.urls. {error}"]
    return []


class Notifier:
    """Sends notifications, each in a thread of its own. Only the coordinator's thread calls it."""

    def __init__(self, settings: NotifySettings, checkout: Path, journal: Journal) -> None:
        self._settings, self._checkout, self._journal = settings, checkout, journal
        self._waited: dict[str, float] = {}
        """Each agent's waits since it last worked, added up."""
        self._sending: list[threading.Thread] = []

    def on_event(self, event: Event) -> None:
        """Sends the notification that the event calls for, if any."""
        match event:
            case RunEnded() if event.outcome != "interrupted":
                self.send(event.outcome, f"{event.reason} {event.fix}")
            case BreakerMoved(state="open"):
                self.send("breaker", f"The circuit breaker opened: {event.reason}")
            case TurnEnded() if event.ending not in UNCOUNTED:
                self._waited.pop(event.agent, None)
            case Waited():
                self._on_wait(event)

    def _on_wait(self, wait: Waited) -> None:
        """Notifies of a long wait, and once of short ones that add up to a long one."""
        long, before = self._settings.wait_seconds, self._waited.get(wait.agent, 0)
        length = wait.until - wait.at
        self._waited[wait.agent] = before + length
        if length >= long or before < long <= before + length:
            until = time.strftime("%a %H:%M", time.localtime(wait.until))
            self.send("wait", f"Waiting for {wait.agent} until {until}. {wait.reason}")

    def send(self, occasion: str, message: str) -> None:
        """Starts sending a message by each of the configured ways."""
        ways = [self._by_command] if self._settings.command else []
        ways += [self._by_apprise] if self._settings.urls else []
        self._sending = [thread for thread in self._sending if thread.is_alive()]
        for way in ways:
            arguments = (way, occasion, one_line(message, 1000))
            thread = threading.Thread(target=self._try, args=arguments, daemon=True)
            thread.start()
            self._sending.append(thread)

    def finish(self) -> None:
        """Waits, for a bounded time, until what is being sent has gone."""
        deadline = time.monotonic() + SECONDS + 3
        for thread in self._sending:
            thread.join(max(deadline - time.monotonic(), 0))

    def _try(self, way: Callable[[str, str], None], occasion: str, message: str) -> None:
        try:
            way(occasion, message)
        except Exception as error:
            with suppress(sqlite3.Error):
                self._journal.add(Noted(text=f"A notification failed: {error}", warning=True))

    def _by_command(self, occasion: str, message: str) -> None:
        env = os.environ | {"COLONY_EVENT": occasion, "COLONY_PROJECT": self._checkout.name}
        command, deadline = self._settings.command, time.monotonic() + SECONDS
        with Process(command, self._checkout, env, f"{message}\n".encode()) as process:
            # Its output is not kept: it may quote a URL that holds a token.
            if any(time.monotonic() > deadline for _ in process.output()):
                raise ColonyError(f"notify.command did not finish in {SECONDS} seconds.")
            if code := process.wait():
                raise ColonyError(f"notify.command exited with {code}.")

    def _by_apprise(self, occasion: str, message: str) -> None:
        import apprise

        sender = apprise.Apprise(self._settings.urls)
        title = f"Colony, {self._checkout.name}: {occasion}"
        # Chat services act on @everyone and <!channel>; a space of no width leaves them words.
        message = re.sub(r"@(?=\w)|<(?=[!@#])", "\\g<0>\u200b", message)
        # The URLs hold tokens, so the error does not name them.
        if not sender.notify(message, title, body_format=apprise.NotifyFormat.TEXT):
            raise ColonyError("Apprise could not deliver to every one of notify.urls.")
