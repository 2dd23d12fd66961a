"""The application of `colony watch`: its tabs, its keys, and the loop that refreshes them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import ContentSwitcher, Footer, Static, Tab, Tabs

from colony import control
from colony.errors import ColonyError
from colony.operations.commands import AddComment, CastVote
from colony.paths import ProjectPaths
from colony.plan.models import Actor
from colony.plan.operation import Operation
from colony.reports.live import ChangeToken, change_token
from colony.text import one_line, strip_controls
from colony.ui.watch import panes, state, steering
from colony.ui.watch.listing import Listing, Row, RowSubject
from colony.ui.watch.screens import Ask, Confirm, Detail, DocumentView

TABS = ("now", "plan", "queue", "log", "triage", "zones", "health")
POLL_SECONDS = 1.0
REST = 4
"""After a read, wait this many times as long as it took: the run needs the machine more."""


class WatchApp(App[None]):
    """Shows a project in tabs, and lets a person steer it."""

    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = "watch.tcss"
    BINDINGS = [
        Binding("e", "explain", "Explain"),
        Binding("plus,equals_sign", "vote(1)", "Vote", key_display="+/-"),
        Binding("minus", "vote(-1)", show=False),
        Binding("c", "comment", "Comment"),
        Binding("a", "approve", "Approve"),
        Binding("p", "pause", "Pause"),
        Binding("p", "resume", "Resume"),
        Binding("s", "stop", "Stop"),
        Binding("slash", "find", "Find"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
        Binding("escape", "find_nothing", show=False),
        Binding("right,tab,l", "cycle_tab(1)", show=False, priority=True),
        Binding("left,shift+tab,h", "cycle_tab(-1)", show=False, priority=True),
        *(Binding(str(n), f"tab('{name}')", show=False) for n, name in enumerate(TABS, 1)),
    ]

    def __init__(self, paths: ProjectPaths, actor: Actor) -> None:
        super().__init__()
        self.paths, self.actor = paths, actor
        self.seen: ChangeToken | None = None
        self.snapshot: state.WatchState | None = None
        self._wake = asyncio.Event()
        self._query = ""
        self._paused = False
        self._heading = Static("Reading the plan…", id="heading")
        self._error = Static(id="trouble")
        self._tabs = Tabs(*(Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(TABS, 1)))
        self._tabs.can_focus = False
        self._lists = {name: Listing(name) for name in TABS if name != "health"}
        self._health = DocumentView(id="health")
        self._panes = ContentSwitcher(*self._lists.values(), self._health, initial=TABS[0])

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._tabs, self._error, self._panes, Footer(compact=True))

    def on_mount(self) -> None:
        self.title = "colony watch"
        self.animation_level = "none"
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        while True:
            self._wake.clear()
            started = time.monotonic()
            try:
                await self._refresh_data()
            except (ColonyError, OSError) as error:
                self._error.update(
                    Text(strip_controls(f"What is shown may be out of date. {error}"))
                )
                self._error.display = True
            else:
                self._error.display = False
            rest = max(POLL_SECONDS, REST * (time.monotonic() - started))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), rest)

    async def _refresh_data(self) -> None:
        now = await asyncio.to_thread(change_token, self.paths)
        if self.snapshot is None or self.seen is None or now.stamp != self.seen.stamp:
            self.snapshot = await asyncio.to_thread(state.read, self.paths)
            self._health.show(*self.snapshot.health)
            self._fill()
            self.refresh_bindings()
        self.seen = now
        status = self.snapshot.status
        if (heading := panes.heading(status, now.live)) != self._heading.content:
            self._heading.update(heading, layout=False)
        self._show("now", panes.now(status, now.live, self.snapshot.log))
        if (paused := control.asked(self.paths, "pause")) != self._paused:
            self._paused = paused
            self.refresh_bindings()

    def _fill(self) -> None:
        for name, rows in self.snapshot.lists.items() if self.snapshot else ():
            self._show(name, rows)

    def _show(self, name: str, rows: list[Row]) -> None:
        if query := self._query.casefold():
            rows = [
                row
                for row in rows
                if row.subject and query in f"{row.label} {row.text} {row.note}".casefold()
            ]
            found = f"{len(rows):,} with “{self._query}”; esc shows all"
            rows.insert(0, Row(found, style="bold yellow"))
        self._lists[name].show(rows)

    @property
    def subject(self) -> RowSubject:
        """What the keys act on: the subject of the open details, or of the row at the cursor."""
        if isinstance(self.screen, Detail):
            return self.screen.subject
        listing = self._lists.get(self._panes.current or "")
        return (listing and listing.subject) or RowSubject()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Returns whether an action applies now. The footer offers only those that do."""
        if not self.screen_stack or isinstance(self.screen, ModalScreen):
            return action == "quit"
        task = self.subject.task
        listed = not isinstance(self.screen, Detail)
        running = bool(self.snapshot and self.snapshot.status.runner)
        return {
            **dict.fromkeys(("vote", "comment"), bool(task)),
            **dict.fromkeys(("cycle_tab", "tab", "find_nothing"), listed),
            "find": listed and self._panes.current in self._lists,
            "explain": bool(task) and self.subject.iteration is not None and not listed,
            "approve": bool(self.snapshot and task in self.snapshot.held),
            "pause": running and not self._paused,
            "resume": running and self._paused,
            "stop": running,
        }.get(action, True)

    @on(Listing.Moved)
    def refresh_bindings(self) -> None:
        if self.screen_stack:  # a read may end while the view is closing
            super().refresh_bindings()

    @on(Tabs.TabActivated)
    def _clicked(self, event: Tabs.TabActivated) -> None:
        self.action_tab(self._tabs.active)

    def action_tab(self, name: str) -> None:
        self._tabs.active = self._panes.current = name
        self._panes.screen.set_focus(self._lists.get(name, self._health))

    def action_cycle_tab(self, by: int) -> None:
        self.action_tab(TABS[(TABS.index(self._tabs.active) + by) % len(TABS)])

    @on(Listing.Opened)
    def _open(self) -> None:
        if self.subject != RowSubject():
            self._detail(self.subject)

    def action_explain(self) -> None:
        self._detail(RowSubject(self.subject.task))

    def _detail(self, subject: RowSubject) -> None:
        self.push_screen(Detail(self.paths, subject, lambda: self.seen and self.seen.stamp))

    def action_find(self) -> None:
        self.push_screen(Ask("Find", "An id, a state or some words.", self._query), self._set_query)

    def action_find_nothing(self) -> None:
        self._set_query("")

    def _set_query(self, text: str | None) -> None:
        if text is not None:
            self._query = one_line(text)
            self._fill()
            self._wake.set()

    def action_vote(self, value: Literal[1, -1]) -> None:
        task = self.subject.task or ""
        hint = f"Your vote {'puts it first' if value > 0 else 'shelves it'}. Why?"
        self._write(
            Ask(f"Vote {value:+} on {task}", hint),
            lambda reason: CastVote(id=task, value=value, reason=reason),
        )

    def action_comment(self) -> None:
        task = self.subject.task or ""
        hint = "Agents read it. If a question blocks the task, it is the answer."
        self._write(Ask(f"Comment on {task}", hint), lambda text: AddComment(id=task, text=text))

    def _write(self, ask: Ask, operation: Callable[[str], Operation]) -> None:
        """Asks for a line of text, and applies the operation that is made from the answer."""

        def answered(text: str | None) -> None:
            if text is not None:
                self._perform(lambda: steering.apply(self.paths, operation(text), self.actor))

        self.push_screen(ask, answered)

    def action_approve(self) -> None:
        assert self.snapshot
        change = self.snapshot.held[self.subject.task or ""]

        def answered(key: str | None) -> None:
            if key:
                self._perform(lambda: steering.approve(self.paths, change, self.actor))

        self.push_screen(Confirm(steering.losses(self.paths, change), {"y": "approve"}), answered)

    def action_pause(self) -> None:
        self._perform(lambda: steering.pause(self.paths))

    def action_resume(self) -> None:
        self._perform(lambda: steering.resume(self.paths))

    def action_stop(self) -> None:
        def answered(key: str | None) -> None:
            if key:
                self._perform(lambda: steering.stop(self.paths, now=key == "x"))

        choices = {"y": "stop after the current work", "x": "end the agents too"}
        self.push_screen(Confirm(steering.STOP, choices), answered)

    @work
    async def _perform(self, action: Callable[[], str]) -> None:
        """Runs an action and shows its reply. It uses a thread, since the plan may be locked."""
        try:
            self.notify(strip_controls(await asyncio.to_thread(action)), markup=False)
        except (ColonyError, OSError) as error:
            self.notify(strip_controls(str(error)), severity="error", timeout=10, markup=False)
        self._wake.set()
