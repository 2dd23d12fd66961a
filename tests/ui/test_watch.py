"""`colony watch` at 80x24: through Textual's pilot, and on a real build in tmux."""

import asyncio
import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time

import pytest

from colony.control import asked, only_run
from colony.operations.commands import CastVote, Create, LeaveSignal
from colony.plan.models import Actor, Outsider
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.plan.tasks import find
from colony.ui.watch import app, state
from tests.support import nights
from tests.support.colonies import COLONY, until

pytestmark = pytest.mark.slow


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *texts):
        deadline = time.monotonic() + 30
        while not all(text in " ".join(re.sub("[│▌]", "", self.screen).split()) for text in texts):
            assert time.monotonic() < deadline, f"{texts} never showed in\n{self.screen}"
            await asyncio.sleep(0.03)

    async def press(self, keys, *then):
        await self.pilot.press(*keys.split())
        await self.sees(*then)


def watching(paths, actor=None):
    """Runs the function that it decorates, at once, in front of the view."""

    async def run(scene):
        async with app.WatchApp(paths, actor or Actor()).run_test(
            size=(80, 24), notifications=True
        ) as pilot:
            person = Person(pilot)
            await person.sees("Breaker")
            await scene(person)

    return lambda scene: asyncio.run(run(scene))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(app, "POLL_SECONDS", 0.05)


def plan(paths):
    return PlanStore(paths).read()


def test_each_tab_shows_its_part_and_leads_to_the_evidence(troubled):
    signal = LeaveSignal(kind="bug", text="Dates parse twice.", path="ledger/core.py")
    PlanStore(troubled).apply([signal], Outsider(iteration=3, role="reviewer"))

    @watching(troubled)
    async def _(person):
        await person.sees("Needs you", "2 of 8", "half-open", "$19.80", "git merge --ff-only")
        await person.press("2", "shelved T-007 Add a colour theme -2")
        await person.press("3", "held T-006", "test gone: tests/test_export.py::test_empty_year")
        await person.press("enter", "T-006: held", "It passed on the parent")
        await person.press("escape 4 end up enter", "Iteration 2: landed")
        await person.press("end", "Rounding is fixed.", "48 passed")
        await person.press("e", "T-001: landed")
        await person.press("escape escape 5", "T-006")
        await person.press("enter", "git merge --ff-only", "The landings are safe.")
        await person.press("escape right", "hot ledger 1 signal")
        await person.press("enter", "Dates parse twice.")
        await person.press("escape 7", "coverage: 78.5")
        await person.press("end", "The breaker is half-open")


def test_votes_and_comments_are_a_persons_and_reach_the_task_under_the_cursor(troubled):
    @watching(troubled)
    async def _(person):
        await person.press("2 down", "ready T-003")
        first = [Create(title="Urgent"), CastVote(id="T-009", value=1, reason="First.")]
        PlanStore(troubled).apply(first, Actor())
        await person.sees("T-009 Urgent")
        await person.press("minus", "Vote -1 on T-003")
        await person.press("l a q s enter", "Voted -1 on T-003")
        await person.press("slash 0 0 5 enter", "1 with")
        await person.press("c n o escape c y e s enter", "T-005 is open again")

    vote, comment = find(plan(troubled), "T-003").votes[-1], find(plan(troubled), "T-005").comments
    assert (vote.role, vote.value, vote.reason) == ("person", -1, "laqs")
    assert [one.message for one in comment[1:]] == ["yes"]


def test_approving_shows_the_loss_and_how_it_lands_and_waits_for_a_yes(troubled):
    @watching(troubled)
    async def _(person):
        loss = "It passed on the parent, and no longer runs."
        await person.press("down a", loss, "No build is running", "next `colony build`")
        await person.press("enter a escape")
        assert plan(troubled).queue[0].held
        await person.press("a y", "Approved the change of T-006")

    assert plan(troubled).queue[0].approval.role == "person"


def test_a_change_that_was_replaced_meanwhile_is_not_approved(troubled):
    class Replace(Operation):
        def apply(self, plan, actor):
            plan.queue[0].commit = nights.digest("another")
            return ""

    @watching(troubled)
    async def _(person):
        await person.press("3 a", "Approve T-006")
        PlanStore(troubled).apply([Replace()], Actor())
        await person.press("y", "Nothing was approved")

    assert plan(troubled).queue[0].held


def test_an_agent_cannot_approve(troubled):
    @watching(troubled, Outsider(iteration=3, role="implementer"))
    async def _(person):
        await person.press("3 a y", "Only a person can")

    assert plan(troubled).queue[0].held


def test_stopping_waits_for_a_yes(troubled):
    with only_run(troubled):

        @watching(troubled)
        async def _(person):
            await person.press("s", "Stop the run?")
            await person.press("enter escape")
            assert not asked(troubled, "stop") and not asked(troubled, "stop-now")
            await person.press("s x", "Stopping now.")

    assert asked(troubled, "stop-now")


def test_text_stays_text_on_every_screen(odd):
    @watching(odd)
    async def _(person):
        await person.pilot.resize_terminal(240, 40)
        for keys in ("1", "2", "3", "enter", "a", "escape escape 4", "5", "7"):
            await person.press(keys, "<img src=x.png", "[bold red]rich[/] [/nope]", ":smile:")
            assert not re.search("[\x1b\x9b\x07\r\u202e]", person.screen)
        await person.press("2 slash left_square_bracket slash x right_square_bracket enter", "[/x]")


def test_it_reads_only_after_a_change_and_outlives_a_broken_plan(troubled, monkeypatch):
    reads, read = [], state.read
    monkeypatch.setattr(state, "read", lambda paths: reads.append(1) or read(paths))

    @watching(troubled)
    async def _(person):
        await asyncio.sleep(0.5)
        assert len(reads) == 1
        whole = troubled.plan.read_text()
        troubled.plan.write_text("{")
        await person.sees("may be out of date", "T-006")
        troubled.plan.write_text(whole.replace("Export a year", "Export a month"))
        # The warning stood between the tabs' underline and the first line of the list.
        await person.sees("Export a month", "━ 4 tasks cannot go on")
        assert "out of date" not in person.screen


def test_a_folder_with_no_plan_has_empty_tabs_and_harmless_keys(colony):
    @watching(colony.paths)
    async def _(person):
        await person.press("down end enter c a p s plus e 2 down enter", "The plan has no tasks")
        await person.press("5 down enter 6 up enter 7", "No run yet", "has not been measured")

    assert not colony.paths.plan.exists()


def test_it_needs_a_terminal(colony):
    assert "colony status" in colony.run("watch", code=1)


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("tmux is not installed.")
    with tempfile.TemporaryDirectory() as folder:  # short, as a socket's path must be
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/socket"]
        run = functools.partial(subprocess.run, capture_output=True, text=True)
        yield lambda *arguments: run([*command, *arguments]).stdout
        run([*command, "kill-server"])


def test_it_follows_and_steers_a_real_build_and_closing_it_leaves_the_run_alone(colony, tmux):
    def press(keys, text):
        tmux("send-keys", *keys.split())
        until(lambda: text in tmux("capture-pane", "-p"))

    colony.tasks("One", "Two")
    colony.agent('if on T-001; then echo "reading"; await more; echo "writing"; await go; fi')
    build = colony.start()
    watch = f"{shlex.join([*COLONY, 'watch'])}; echo closed $?; read x"
    tmux(
        "new", "-d", "-x", "80", "-y", "24", "-c", str(colony.path), "sh", "-c", f"{watch}; {watch}"
    )
    press("", "implementer   T-001 One")
    press("Enter", "reading")
    colony.release("more")
    press("", "writing")
    press("q", "Workers")
    press("p", "p Resume")
    assert asked(colony.paths, "pause")
    press("p", "p Pause")
    press("q", "closed 0")
    assert build.poll() is None and not asked(colony.paths, "pause")

    press("Enter", "s Stop")
    press("s", "Stop the run?")
    press("y", "Stopping after")
    colony.release("go")
    assert build.wait(60) == 3
    press("", "Stopped before the goal was met")
    press("2", "done          T-001 One")
