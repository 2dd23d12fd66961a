"""The tabs, the keys, and the loop that keeps them up to date."""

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
from colony.ui.watch.listing import Listing, Row, Subject
from colony.ui.watch.screens import Ask, Confirm, Detail, Paper

TABS = ("now", "plan", "queue", "log", "triage", "zones", "health")
POLL_SECONDS = 1.0
REST = 4
"""After a read, wait this many times as long as it took: the run needs the machine more."""


class Watch(App[None]):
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
        Binding("right,tab,l", "turn(1)", show=False, priority=True),
        Binding("left,shift+tab,h", "turn(-1)", show=False, priority=True),
        *(Binding(str(n), f"tab('{name}')", show=False) for n, name in enumerate(TABS, 1)),
    ]

    def __init__(self, paths: ProjectPaths, actor: Actor) -> None:
        super().__init__()
        self.paths, self.actor = paths, actor
        self.seen: ChangeToken | None = None
        self.snapshot: state.WatchState | None = None
        self._wake = asyncio.Event()
        self._sought = ""
        self._paused = False
        self._heading = Static("Reading the plan…", id="heading")
        self._trouble = Static(id="trouble")
        self._tabs = Tabs(*(Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(TABS, 1)))
        self._tabs.can_focus = False
        self._lists = {name: Listing(name) for name in TABS if name != "health"}
        self._health = Paper(id="health")
        self._panes = ContentSwitcher(*self._lists.values(), self._health, initial=TABS[0])

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._tabs, self._trouble, self._panes, Footer(compact=True))

    def on_mount(self) -> None:
        self.title, self.animation_level = "colony watch", "none"
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        while True:
            self._wake.clear()
            started = time.monotonic()
            try:
                await self._look()
            except (ColonyError, OSError) as error:
                self._trouble.update(
                    Text(strip_controls(f"What is shown may be out of date. {error}"))
                )
                self._trouble.display = True
            else:
                self._trouble.display = False
            rest = max(POLL_SECONDS, REST * (time.monotonic() - started))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), rest)

    async def _look(self) -> None:
        now = await asyncio.to_thread(change_token, self.paths)
        if self.snapshot is None or self.seen is None or now.stamp != self.seen.stamp:
            self.snapshot = await asyncio.to_thread(state.read, self.paths)
            self._health.show(*self.snapshot.health)
            self._fill()
            self.refresh_bindings()
        self.seen, status = now, self.snapshot.status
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
        if sought := self._sought.casefold():
            rows = [
                row
                for row in rows
                if row.subject and sought in f"{row.label} {row.text} {row.note}".casefold()
            ]
            found = f"{len(rows):,} with “{self._sought}”; esc shows all"
            rows.insert(0, Row(found, style="bold yellow"))
        self._lists[name].show(rows)

    @property
    def subject(self) -> Subject:
        if isinstance(self.screen, Detail):
            return self.screen.subject
        listing = self._lists.get(self._panes.current or "")
        return (listing and listing.subject) or Subject()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer offers only the keys that would do something."""
        if not self.screen_stack or isinstance(self.screen, ModalScreen):
            return action == "quit"
        task, listed = self.subject.task, not isinstance(self.screen, Detail)
        running = bool(self.snapshot and self.snapshot.status.runner)
        return {
            **dict.fromkeys(("vote", "comment"), bool(task)),
            **dict.fromkeys(("turn", "tab", "find_nothing"), listed),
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

    def action_turn(self, by: int) -> None:
        self.action_tab(TABS[(TABS.index(self._tabs.active) + by) % len(TABS)])

    @on(Listing.Opened)
    def _open(self) -> None:
        if self.subject != Subject():
            self._detail(self.subject)

    def action_explain(self) -> None:
        self._detail(Subject(self.subject.task))

    def _detail(self, subject: Subject) -> None:
        self.push_screen(Detail(self.paths, subject, lambda: self.seen and self.seen.stamp))

    def action_find(self) -> None:
        self.push_screen(Ask("Find", "An id, a state or some words.", self._sought), self._seek)

    def action_find_nothing(self) -> None:
        self._seek("")

    def _seek(self, text: str | None) -> None:
        if text is not None:
            self._sought = one_line(text)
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
        def answered(text: str | None) -> None:
            if text is not None:
                self._do(lambda: steering.apply(self.paths, operation(text), self.actor))

        self.push_screen(ask, answered)

    def action_approve(self) -> None:
        assert self.snapshot
        change = self.snapshot.held[self.subject.task or ""]

        def answered(key: str | None) -> None:
            if key:
                self._do(lambda: steering.approve(self.paths, change, self.actor))

        self.push_screen(Confirm(steering.losses(self.paths, change), {"y": "approve"}), answered)

    def action_pause(self) -> None:
        self._do(lambda: steering.pause(self.paths))

    def action_resume(self) -> None:
        self._do(lambda: steering.resume(self.paths))

    def action_stop(self) -> None:
        def answered(key: str | None) -> None:
            if key:
                self._do(lambda: steering.stop(self.paths, now=key == "x"))

        choices = {"y": "stop after the current work", "x": "end the agents too"}
        self.push_screen(Confirm(steering.STOP, choices), answered)

    @work
    async def _do(self, deed: Callable[[], str]) -> None:
        """In a thread, since the plan's lock may be taken."""
        try:
            self.notify(strip_controls(await asyncio.to_thread(deed)), markup=False)
        except (ColonyError, OSError) as error:
            self.notify(strip_controls(str(error)), severity="error", timeout=10, markup=False)
        self._wake.set()
