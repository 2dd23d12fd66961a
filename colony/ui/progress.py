"""Prints a build as it happens: a line for each event and, on a terminal, who is doing what."""

import re
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live as LiveBlock
from rich.text import Text

from colony import shutdown
from colony.journal.events import Event, Live, Measured
from colony.journal.store import Journal
from colony.reports import phrases
from colony.reports.event_text import EventText, describe_event
from colony.reports.status import live_items
from colony.text import one_line
from colony.ui.terminal import COLOURS

POLL_SECONDS = 0.5


def progress_line(entry: EventText) -> str:
    """Returns an event as one plain line."""
    facts = f" ({'; '.join(entry.evidence)})" if entry.evidence else ""
    # Keep only the reason's first lines. The rest is a test's output, which `colony explain` shows.
    start = re.sub(r"(?s)(.{39,}?[^:\n])\n.*", r"\1", entry.detail[:1000], count=1)
    detail = phrases.hold_names(entry.holds) or one_line(start)
    return one_line(f"{entry.text}{facts}{': ' if detail else ''}{detail}", 500)


@contextmanager
def follow(journal: Journal, console: Console) -> Iterator[None]:
    """Prints the journal's events during the block. Output that has closed never fails a run."""
    printer = _ProgressPrinter(journal, console)
    journal.listeners.append(printer.on_event)
    done = threading.Event()
    thread = threading.Thread(target=printer.redraw, args=(done,), name="progress", daemon=True)
    if console.is_terminal and console.is_interactive:
        thread.start()
    try:
        yield
    finally:
        journal.listeners.remove(printer.on_event)
        done.set()
        if thread.is_alive():
            thread.join()


class _ProgressPrinter:
    """Prints events, and keeps the block of workers below them."""

    def __init__(self, journal: Journal, console: Console) -> None:
        self._journal = journal
        self._console = console
        self._lock = threading.RLock()
        self._health: object = None

    def on_event(self, event: Event) -> None:
        entry = describe_event(event)
        if entry is None:
            return
        style = "" if entry.tone == "plain" else COLOURS[entry.tone]
        text = Text.assemble(
            (phrases.clock(event.at, "%H:%M:%S "), "dim"), (self._fit(progress_line(entry)), style)
        )
        with self._writing():
            if isinstance(event, Measured):
                # Every landing is measured; after the starting counts, only a change is news.
                health = (f"{event.score:.2f}", [(s.name, s.result) for s in event.sensors])
                if health == self._health:
                    return
                self._health = health
            self._console.print(text, soft_wrap=True)

    def redraw(self, done: threading.Event) -> None:
        """Keeps the block of workers up to date until `done` is set."""
        block = LiveBlock(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with suppress(sqlite3.Error), shutdown.on_exit(block.stop):  # which shows the cursor again
            try:
                with self._writing():
                    block.start()
                while not done.wait(POLL_SECONDS):
                    now = self._now()
                    with self._writing():
                        block.update(now, refresh=True)
            finally:
                with self._writing():
                    block.stop()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Takes the lock for writing, and silences the console if its output has gone."""
        with self._lock:
            try:
                yield
            except (OSError, ValueError, SystemExit):  # Rich exits on a closed pipe
                # Else Rich keeps every line that it could not write, and Python fails at exit.
                self._console.quiet = True
                if self._console.file is sys.stdout:
                    with suppress(OSError, ValueError, SystemExit):
                        self._console.on_broken_pipe()

    def _now(self) -> Text:
        block = Text(no_wrap=True, overflow="crop")
        for item in live_items(self._journal.load("live", Live) or Live()):
            block.append(self._fit(f"\n  {one_line(item.label):12}"), COLOURS[item.tone])
            block.append(self._fit(item.title))
            block.append(self._fit("".join(f"  {fact}" for fact in item.facts)), "dim")
        return block

    def _fit(self, text: str) -> str:
        """Returns the text with "?" for each character that the console cannot encode."""
        encoding = self._console.encoding
        return text.encode(encoding, "replace").decode(encoding)
