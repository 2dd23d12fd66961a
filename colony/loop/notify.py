"""Tells a person what they would want to be woken for. A failure here never stops a run."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from importlib.util import find_spec

from colony.errors import ColonyError
from colony.journal import Journal
from colony.records import BreakerMoved, Event, Noted, RunEnded, Waited
from colony.settings import Notify
from colony.text import line

SECONDS = 20


class Notifier:
    def __init__(self, settings: Notify, project: str, journal: Journal) -> None:
        self._settings, self._project, self._journal = settings, project, journal
        self._sending: list[threading.Thread] = []
        if settings.urls and find_spec("apprise") is None:
            text = "Nothing can be sent to notify.urls: install Colony with the `notify` extra."
            journal.add(Noted(text=text, warning=True))

    def hear(self, event: Event) -> None:
        match event:
            case RunEnded() if event.outcome != "interrupted":
                self.send(event.outcome, f"{event.reason} {event.fix}")
            case BreakerMoved(state="open"):
                self.send("breaker", f"The circuit breaker opened: {event.reason}")
            case Waited() if event.until - event.at >= self._settings.wait_seconds:
                until = time.strftime("%a %H:%M", time.localtime(event.until))
                self.send("wait", f"Waiting for {event.agent} until {until}. {event.reason}")

    def send(self, occasion: str, message: str) -> None:
        ways = [self._by_command] if self._settings.command else []
        ways += [self._by_apprise] if self._settings.urls else []
        self._sending = [thread for thread in self._sending if thread.is_alive()]
        for way in ways:
            arguments = (way, occasion, line(message, 1000))
            self._sending.append(threading.Thread(target=self._try, args=arguments, daemon=True))
            self._sending[-1].start()

    def finish(self) -> None:
        deadline = time.monotonic() + SECONDS + 1
        for thread in self._sending:
            thread.join(max(deadline - time.monotonic(), 0))

    def _try(self, way: Callable[[str, str], None], occasion: str, message: str) -> None:
        try:
            way(occasion, message)
        except Exception as error:
            self._journal.add(Noted(text=f"A notification failed: {error}", warning=True))

    def _by_command(self, occasion: str, message: str) -> None:
        done = subprocess.run(
            self._settings.command,
            input=f"{message}\n".encode(),
            env=os.environ | {"COLONY_EVENT": occasion, "COLONY_PROJECT": self._project},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=SECONDS,
            start_new_session=True,
        )
        if done.returncode:
            raise ColonyError(f"notify.command exited with {done.returncode}.")

    def _by_apprise(self, occasion: str, message: str) -> None:
        import apprise

        sender = apprise.Apprise(self._settings.urls)
        title = f"Colony, {self._project}: {occasion}"
        # The URLs hold tokens, so the error does not name them.
        if not sender.notify(message, title, body_format=apprise.NotifyFormat.TEXT):
            raise ColonyError("Apprise could not deliver to every one of notify.urls.")
