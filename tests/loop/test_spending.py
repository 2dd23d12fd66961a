"""Budgets, waits, fallback and escalation, with no clock."""

import os
from datetime import datetime

import pytest
import typer

from colony.agents.adapter import Login
from colony.agents.turn import TurnOutcome
from colony.cli import values
from colony.journal.events import Quota, TurnEnded, Usage, Waited
from colony.loop.agent_picker import AgentPicker, Choice, Outages
from colony.loop.billing import Billing
from colony.loop.budget import Budget, SpendCap
from colony.loop.first_answer import FirstAnswer
from colony.loop.stop import StopFlags
from colony.paths import ProjectPaths
from colony.plan.models import Task
from colony.project.options import Options
from colony.settings import Settings


def turn(ending="finished", **usage):
    who = {"iteration": 1, "role": "implementer", "slot": 0, "agent": "claude"}
    return TurnEnded(**who, ending=ending, usage=Usage(**usage))


def staff(asked="codex", **settings):
    return AgentPicker(Settings.model_validate(settings), asked)


def test_turns_in_flight_cannot_pass_a_cap_together():
    purse = SpendCap(10)
    shares = [purse.lend(number, free_slots=4 - number) for number in range(4)]
    assert shares == [2.5] * 4
    assert not purse.affords_turn

    purse.settle(0, 0.5)
    assert purse.affords_turn
    assert purse.lend(4, free_slots=1) == 2


def test_a_turn_that_reported_nothing_is_not_taken_for_free():
    purse = SpendCap(4)
    purse.settle(0, 2)
    purse.settle(1, None)
    assert purse.empty


def test_a_turn_on_paid_overage_that_finishes_past_the_default_cap_is_the_last():
    settings = Settings.model_validate({"limits": {"paid_overage": True}})
    billing = Billing(Options(), settings, lambda: {"claude": [Login("a plan", billed=False)]})
    for cost, exhausted in ((30, False), (30, True)):
        billing.lend(1, "claude", free_slots=1)
        billing.on_event(turn(cost=cost, billed=True))
        assert billing.exhausted("claude") == exhausted


def test_a_limit_or_an_outage_uses_up_no_iteration():
    budget = Budget(Options(max_iterations=1), Settings(), now=0)
    for ending in ("usage-limit", "outage", "fatal", "lost"):
        budget.record(turn(ending), [])
    assert budget.spent(0) is None
    assert not budget.affords_turn(in_flight=1)

    budget.record(turn(), [])
    assert "1 iteration" in budget.spent(0).reason


def test_by_default_a_run_ends_after_twelve_hours_or_at_most_of_a_weekly_quota():
    budget = Budget(Options(), Settings(), now=0)
    assert budget.spent(12 * 3600 - 1) is None
    assert budget.spent(12 * 3600).outcome == "stopped"

    budget.record(turn(), [Quota(used=0.99, minutes=300), Quota(used=0.89, minutes=10080)])
    assert budget.spent(0) is None
    budget.record(turn(), [Quota(used=0.9, minutes=10080, resets_at=50)])
    assert "weekly quota" in budget.spent(0).reason
    assert budget.spent(51) is None


def test_an_outage_backs_off_once_for_all_workers_and_not_for_ever():
    agents, now, waits = staff(), 1.0, []
    while hasattr(wait := agents.record("codex", TurnOutcome(ending="outage"), now), "until"):
        assert agents.record("codex", TurnOutcome(ending="outage"), now + 1) is None
        assert agents.choose("reviewer", None, wait.until - 1) is None
        waits.append(wait.until - now)
        now = wait.until

    assert waits[:7] == [30, 60, 120, 240, 480, 960, 960]
    assert wait.outcome == "failed"
    assert 4 * 3600 <= now < 4 * 3600 + 961


def test_the_fallback_works_until_the_reset_and_no_longer():
    agents = staff(agents={"codex": {"fallback": "claude"}}, roles={"implementer": {"model": "m"}})
    agents.record("codex", TurnOutcome(ending="usage-limit", resets_at=500), now=1)

    assert agents.choose("implementer", None, 499) == Choice("claude")
    assert agents.choose("implementer", None, 500) == Choice("codex", "m")


def test_a_cost_limit_is_not_lent_to_an_agent_that_reports_no_cost():
    budget = Budget(Options(max_cost=20), Settings(), now=0)
    assert [budget.lend_cost(1, "codex", 1), budget.lend_cost(2, "claude", 1)] == [None, 20]


def test_being_turned_away_spends_no_budget():
    budget = Budget(Options(max_cost=3, max_tokens=300), Settings(), now=0)
    budget.record(turn(cost=1, input_tokens=100), [])
    for ending in ("outage", "usage-limit") * 5:
        budget.record(turn(ending), [])
    budget.record(turn("lost", billed=True), [])
    assert (budget.cost.spent, budget.tokens.spent) == (1, 100)


def test_a_limit_that_outlasts_its_resets_is_not_tried_every_second():
    agents, now, waits = staff(), 1.0, []
    for _ in range(5):
        wait = agents.record("codex", TurnOutcome(ending="usage-limit", resets_at=now + 1), now)
        waits.append(wait.until - now)
        now = wait.until
    assert waits == [1, 1, 120, 240, 480]


@pytest.mark.parametrize("edited", [True, False])
def test_a_long_outage_does_not_stop_a_run_that_gets_on(edited):
    agents = staff() if edited else staff(agents={"codex": {"fallback": "claude"}})
    for hour in range(1, 9):
        wait = agents.record("codex", TurnOutcome(ending="outage"), hour * 3600, edited=edited)
        assert wait.until > hour * 3600


def test_only_three_launches_risk_a_bad_login_however_slowly_they_start():
    agents = staff()
    for _ in range(3):
        assert agents.choose("implementer", None, 1)
        agents.launched("codex", 1)
    assert agents.choose("implementer", None, 50) is None
    agents.answered("codex")
    assert agents.choose("implementer", None, 50)


def test_work_is_blamed_for_an_outage_only_if_other_work_keeps_succeeding():
    outages, down = Outages(), turn("outage").model_copy(update={"task": "T-001"})
    assert not any(outages.is_task_specific_outage(down) for _ in range(20))
    blamed = []
    for _ in range(4):
        assert outages.should_skip("claude", "implementer", "T-001")
        outages.is_task_specific_outage(turn())
        assert not outages.should_skip("claude", "implementer", "T-001")
        blamed.append(outages.is_task_specific_outage(down))
    assert blamed == [False, False, True, True]


def test_an_outage_that_ends_a_tasks_turns_side_by_side_counts_once():
    outages = Outages()
    for at in range(100, 105):
        down = turn("outage").model_copy(update={"task": "T-001", "at": at, "seconds": 60})
        assert not outages.is_task_specific_outage(down)
        assert not outages.should_skip("claude", "implementer", "T-001")
        outages.is_task_specific_outage(turn())


def test_a_failed_task_escalates():
    roles = {"implementer": {"model": "small", "effort": "low"}}
    fresh, failed = Task(id="T-001", title="a"), Task(id="T-002", title="b", attempts=1)

    same = staff(roles=roles, escalation={"model": "large"})
    assert same.choose("implementer", fresh, 0) == Choice("codex", "small", "low")
    assert same.choose("implementer", failed, 0) == Choice("codex", "large", "low")
    other = staff(roles=roles, escalation={"agent": "claude"})
    assert other.choose("implementer", failed, 0) == Choice("claude")
    assert other.choose("reviewer", failed, 0) == Choice("codex")


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (values.duration, "1h30m", 5400),
        (values.duration, "8 hours", 28800),
        (values.dollars, "$7.50", 7.5),
        (values.tokens, "2.5M", 2_500_000),
        (values.tokens, "500,000", 500_000),
        (values.share, "80%", 0.8),
        (values.share, "80", 0.8),
    ],
)
def test_amounts_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (values.duration, "8"),
        (values.duration, "1month"),
        (values.dollars, "nan"),
        (values.tokens, "1,5m"),
        (values.share, "0.8"),
        (values.next_time, "25:00"),
    ],
)
def test_ambiguous_amounts_are_refused(parse, text):
    with pytest.raises(typer.BadParameter):
        parse(text)


def test_until_means_the_next_time_the_clock_shows_it():
    night = datetime(2030, 5, 1, 23, 0)
    assert values.next_time("7am", night) == datetime(2030, 5, 2, 7).timestamp()
    assert values.next_time("23:30", night) == datetime(2030, 5, 1, 23, 30).timestamp()


@pytest.mark.parametrize("waiting", [True, False])
def test_early_outages_end_a_detached_run_only_while_the_person_waits(waiting, tmp_path):
    stop = StopFlags(ProjectPaths.find(tmp_path))
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe, open(writer, "wb"):
        if not waiting:
            pipe.close()
        first = FirstAnswer(writer, staff(), stop)
        for event in [turn("outage"), Waited(agent="claude", until=0, reason="Down.")] * 3:
            first.on_event(event)
    assert (stop.reason is not None) == waiting
