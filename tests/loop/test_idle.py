"""Why a worker is idle: the scheduler's reasons, and how they reach a person."""

import pytest

from colony.agents.turn import TurnOutcome
from colony.journal.events import Live, TurnEnded
from colony.loop.agent_picker import AgentPicker
from colony.loop.live import idle_reasons
from colony.loop.schedule import SchedulerInput, next_turn_or_waits
from colony.plan.models import Blocked, Change, Pause, Plan, Task, Turn
from colony.reports.log import log
from colony.reports.status import idle_lines, status
from colony.settings import Settings
from colony.ui.watch import panes
from tests.support.colonies import until

ASKS = {"status": "blocked", "blocked": Blocked(cause="question", reason="Tabs?")}
QUEUED = [Change(iteration=1, role="implementer", task="T-001", title="t", commit="a")]
LIMITED = {"obstacle": lambda *_: "claude until 03:00"}


def lines(tasks, plan=None, **facts):
    """What a person reads while T-001 is being worked on, and these tasks are not."""
    tasks = [{"status": "in-progress", "touched": ["a.py"]}, *tasks]
    fields = {"turns": [Turn(iteration=1, role="implementer", task="T-001")]} | (plan or {})
    listed = [Task(id=f"T-{n:03}", title="t", **task) for n, task in enumerate(tasks, 1)]
    waits = next_turn_or_waits(
        Plan(tasks=listed, **fields), SchedulerInput(**{"workers": 2} | facts)
    )
    return idle_lines(Live(idle=idle_reasons(waits)))


@pytest.mark.parametrize(
    ("tasks", "plan", "facts", "said"),
    [
        ([], {}, {}, "waiting for more work"),
        ([{"depends_on": ["T-001"]}] * 70, {}, {}, "T-004 and 67 more wait for T-001 to land"),
        ([{"conflicts_with": ["T-001"]}], {}, {}, "T-002 waits for a turn after T-001"),
        ([{"paths": ["a.py"]}], {"queue": QUEUED}, {}, "T-002 waits for a change to the same"),
        ([{}], {"queue": QUEUED, "turns": []}, {"workers": 1}, "the gate, which has 1 change"),
        ([{}], {"turns": [Turn(iteration=1, role="validator")]}, {}, "validator turn, which runs"),
        ([{}], {}, {"workers": 1, "why_fewer": "the throttle"}, "waiting for the throttle"),
        ([{}], {}, {"repairs_only": True, "breaker_open": True}, "since the breaker is open"),
        ([{}], {}, LIMITED, "T-002 waits for claude until 03:00"),
        ([{}], {"pauses": [Pause(kind="goal")]}, {}, "T-002 waits for the pause of goal"),
        ([ASKS], {}, {}, "T-002 waits for a person"),
    ],
)
def test_each_cause_is_named(tasks, plan, facts, said):
    (line,) = lines(tasks, plan, **facts)
    assert said in line


@pytest.mark.parametrize(
    ("ending", "cause"), [("usage-limit", "a usage limit"), ("outage", "an outage")]
)
def test_an_agent_that_must_wait_says_why(ending, cause):
    picker = AgentPicker(Settings(), "claude")
    assert picker.obstacle("implementer", None, 0) == ""
    picker.record("claude", TurnOutcome(ending=ending), 0)
    assert picker.obstacle("implementer", None, 1).endswith(f"after {cause}")


@pytest.mark.slow
def test_a_run_says_why_it_waits_and_dropping_the_task_in_flight_ends_its_turn(colony):
    def idle():
        live = status(colony.paths).live
        return " ".join(idle_lines(live)) if live else ""

    colony.tasks("one", "two --after T-001", "three")
    colony.run("plan", "update", "T-003", "--status", "blocked", "--reason", "Later?")
    colony.agent("""
        on T-001 && { echo half > half.txt; touch "$SHARED/working"; sleep 300; }
        on T-003 && await never
    """)
    build = colony.start("2", "--workers", "3")
    colony.reached("working")
    until(lambda: "T-002 waits for T-001 to land" in idle())
    assert "2 workers: T-002 waits for T-001 to land" in colony.run("status")
    view = status(colony.paths)
    rows = panes.now(view, view.live, log(colony.paths))
    assert "T-003 waits for a person" in [row.text for row in rows]

    colony.run("plan", "comment", "T-003", "Now")
    until(lambda: "the budget has no room" in idle())
    colony.tasks("four")
    assert "It waits for the work in flight, since the budget" in colony.run("explain", "T-004")

    colony.run("stop")
    for id in ("T-003", "T-001"):
        colony.run("plan", "update", id, "--status", "dropped", "--reason", "Not now")
    assert build.wait(60) == 3
    (ended,) = colony.events(TurnEnded, task="T-001")
    assert ended.ending == "interrupted" and "dropped" in ended.detail
    assert "half.txt" in colony.files(colony.task("T-001").work)
    assert [comment.message for comment in colony.task("T-001").comments] == ["Not now"]
