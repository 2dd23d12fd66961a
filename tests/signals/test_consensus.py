"""Signals fade, are reinforced, and become tasks."""

import pytest

from colony.errors import ColonyError
from colony.journal.events import Faded, Regressed, TurnEnded
from colony.journal.store import Journal
from colony.loop.apply_events import apply_events as settle_store
from colony.operations.commands import Create, LeaveSignal, Split, Update
from colony.operations.decisions import Accept, Dismiss, PauseWork, ResumeWork
from colony.operations.queries import Query
from colony.plan.models import HALF_LIFE, OPEN_PROPOSALS
from colony.plan.ranking import ready
from colony.plan.store import PlanStore
from colony.settings import Limits
from colony.signals.consensus import RECENT
from colony.signals.signals import REMEMBERED, live, state, strength
from tests.signals.support import (
    CRASH,
    PERSON,
    REWORDED,
    agent,
    confirm,
    do,
    gate,
    see,
    settle,
    wait,
)

LOGGED = "Passwords are written to the debug log"
SHOWN = "The debug log shows plaintext passwords to operators"


def refusals(plan):
    return [refusal.check for refusal in plan.signals[-1].refusals]


def test_strength_halves_with_iterations_and_only_another_iteration_adds_to_it(plan):
    see(plan, 1)
    wait(plan, HALF_LIFE)
    assert "already reported" in see(plan, 1, REWORDED)
    assert strength(plan, plan.signals[0]) == 0.25 and len(plan.tasks) == 1

    see(plan, 2, REWORDED, path="./src/dates.py:41")
    assert [strength(plan, signal) for signal in plan.signals] == [0.75]


def test_two_sources_make_a_task_that_cites_both_and_ranks_below_the_goal(plan):
    plan.cadence.empty_scouts = 2
    see(plan, 4)
    assert "now task T-002" in see(plan, 7, REWORDED)

    task = plan.tasks[1]
    assert (task.kind, task.paths, task.signals) == ("bug", ["src/dates.py"], ["S-001"])
    assert (
        f"reviewer 4: {CRASH}" in task.description and f"reviewer 7: {REWORDED}" in task.description
    )
    assert plan.cadence.empty_scouts == 0
    assert "It is task T-002" in see(plan, 9)
    assert [vote.iteration for vote in task.votes] == [9]
    assert [task.id for task in ready(plan)] == ["T-001", "T-002"]


@pytest.mark.parametrize(
    "other",
    [{"path": "src/times.py"}, {"kind": "docs"}, {"text": "parse_date crashes on a leap day"}],
)
def test_something_else_is_a_signal_of_its_own_and_is_linked(plan, other):
    see(plan, 1)
    see(plan, 2, **other)
    assert len(plan.tasks) == 1 and plan.signals[1].links == ["S-001"]


def test_a_task_and_a_signal_are_linked_whichever_comes_first(plan):
    see(plan, 1, "Sessions never expire", path="src/auth.py")
    do(plan, PERSON, Create(title="Add roles", paths=["src/auth.py"]))
    assert plan.signals[0].links == ["T-001", "T-002"]


@pytest.mark.parametrize("kind", ["pattern", "dead-end"])
def test_lessons_never_become_tasks(plan, kind):
    confirm(plan, kind=kind)
    with pytest.raises(ColonyError, match="do not become tasks"):
        do(plan, PERSON, Accept(id="S-001"))
    assert len(plan.tasks) == 1 and plan.signals[0].strength == 1


def test_a_person_accepts_alone_and_an_agent_cannot(plan):
    see(plan, 1)
    for ruling in (
        Accept(id="s1"),
        Dismiss(id="s1"),
        PauseWork(kind="bug"),
        ResumeWork(kind="bug"),
    ):
        with pytest.raises(ColonyError, match="Only a person"):
            do(plan, agent(2), ruling)
    do(plan, PERSON, Accept(id="s1"), Accept(id="S-001"))
    assert [task.signals for task in plan.tasks] == [[], ["S-001"]]


def test_what_was_dismissed_makes_no_task_under_any_kind_until_it_fades(plan):
    confirm(plan)
    assert "dropped T-002" in do(plan, PERSON, Dismiss(id="S-001", reason="It is meant to"))
    see(plan, 3, REWORDED)
    assert refusals(plan) == ["dismissed"]
    confirm(plan, kind="performance")
    assert refusals(plan) == ["dismissed"] and len(plan.tasks) == 2

    wait(plan, 5 * HALF_LIFE)
    assert "now task T-003" in confirm(plan)


def test_dropping_the_task_dismisses_its_signal_but_splitting_it_does_not(plan):
    confirm(plan)
    confirm(plan, "Imports are slow", path="src/load.py")
    do(plan, PERSON, Update(id="T-002", status="dropped"), Split(id="T-003", titles=["a", "b"]))
    assert [state(plan, signal) for signal in plan.signals] == ["dismissed", "taken"]


def test_a_signal_is_taken_until_the_parts_of_its_parts_are_done(plan):
    confirm(plan)
    do(plan, PERSON, Split(id="T-002", titles=["a", "b"]), Split(id="T-004", titles=["c", "d"]))
    for part in ("T-003", "T-005", "T-006"):
        assert state(plan, plan.signals[0]) == "taken"
        do(plan, PERSON, Update(id=part, status="done"))
    assert state(plan, plan.signals[0]) == "resolved"


def test_a_task_that_covers_it_stands_in(plan):
    do(plan, PERSON, Create(title=f"Fix: {CRASH}"))
    confirm(plan)
    assert refusals(plan) == ["duplicate"] and plan.signals[0].task == "T-002"
    assert len(plan.tasks) == 2


@pytest.mark.parametrize("target", [{"kind": "bug"}, {"path": "./src/"}, {"path": "src/*.py"}])
def test_a_paused_proposal_waits_without_fading(plan, target):
    do(plan, PERSON, PauseWork(**target))
    confirm(plan)
    wait(plan, 1000)
    assert refusals(plan) == ["paused"] and len(plan.tasks) == 1

    do(plan, PERSON, ResumeWork(**target))
    assert plan.tasks[1].signals == ["S-001"]


def test_a_recent_revert_delays_proposals_for_its_files(plan):
    gate(plan, "T-001", "landed")
    gate(plan, "T-001", "landed", kind="revert")
    confirm(plan)
    assert refusals(plan) == ["reverted"] and len(plan.tasks) == 1

    wait(plan, RECENT)
    gate(plan, "T-001", "landed")
    assert len(plan.tasks) == 2


def test_past_the_cap_a_proposal_waits_for_room(plan):
    for number in range(OPEN_PROPOSALS + 2):
        confirm(plan, path=f"src/{number}.py")
    assert refusals(plan) == ["cap"] and len(plan.tasks) == 1 + OPEN_PROPOSALS

    gate(plan, "T-002", "landed")
    assert len(plan.tasks) == 2 + OPEN_PROPOSALS
    do(plan, PERSON, Dismiss(id="S-002"))
    assert len(plan.tasks) == 3 + OPEN_PROPOSALS


def test_a_report_after_the_fix_starts_afresh(plan):
    confirm(plan)
    gate(plan, "T-002", "landed")
    assert see(plan, 9) == "Recorded S-002."


def test_a_loose_rewording_outlasts_an_ordinary_signal(plan):
    see(plan, 1, LOGGED, kind="docs")
    see(plan, 2, SHOWN, kind="docs")
    wait(plan, 4 * HALF_LIFE)
    assert [signal.resembles[:5] for signal in live(plan)] == ["S-001"]


def test_a_report_is_paired_with_the_likest_one_of_any_kind(plan):
    see(plan, 1, "The debug log is never rotated")
    see(plan, 2, LOGGED)
    see(plan, 3, SHOWN)
    see(plan, 4, LOGGED, kind="docs")
    assert [signal.resembles[:5] for signal in plan.signals[2:]] == ["S-002", "S-002"]


def test_a_near_miss_is_the_last_choice_for_a_possible_match(plan):
    see(plan, 1, "Off by one in pagination: the last page is dropped")
    see(plan, 2, "Pagination skips the first page")
    see(plan, 3, "Pagination skips the last page")
    assert plan.signals[2].resembles.startswith("S-001")


def test_a_faded_report_is_recognised_but_confirms_nothing(plan):
    for number in range(REMEMBERED):
        see(plan, 1, path=f"lib/{number}.py")
    see(plan, 1)
    see(plan, 1, kind="pattern")
    wait(plan, 20 * HALF_LIFE)
    settle(plan, Faded(signals=plan.signals))
    assert not plan.signals and len(plan.faded) == REMEMBERED

    see(plan, 700, REWORDED)
    assert plan.signals[0].resembles == f"S-{REMEMBERED + 1}: {CRASH}" and len(plan.tasks) == 1


@pytest.mark.parametrize("fate", ["lands", "is dismissed"])
def test_what_may_be_a_proposal_in_other_words_waits_for_its_fate(plan, fate):
    confirm(plan, LOGGED)
    confirm(plan, SHOWN)
    assert refusals(plan) == ["lookalike"] and len(plan.tasks) == 2

    if fate == "lands":
        wait(plan, 5)
        gate(plan, "T-002", "landed")
        assert len(plan.tasks) == 2
        see(plan, 9, SHOWN)
    else:
        do(plan, PERSON, Dismiss(id="S-001"))
    assert plan.tasks[2].signals == ["S-002"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (CRASH, "parse_date crashes on a leap day"),
        (CRASH, "parse_date drops the time zone"),
        ("Login accepts an expired session token", "Logout accepts an expired session token"),
        ("Page 2 of the search results is empty", "Page 3 of the search results is empty"),
    ],
)
def test_a_near_miss_of_a_proposal_does_not_wait(plan, one, other):
    confirm(plan, one)
    assert "now task T-003" in confirm(plan, other)


@pytest.mark.parametrize("path", ["/etc/hosts", "..", "src/../../other.py"])
def test_a_path_outside_the_repository_is_refused(plan, path):
    for operation in (LeaveSignal(kind="bug", text=CRASH, path=path), PauseWork(path=path)):
        with pytest.raises(ColonyError, match="outside the repository"):
            do(plan, PERSON, operation)


def test_control_characters_are_not_stored(plan):
    see(plan, 1, "It is \x1b[31mred\nand wrong", path="src/\x1b[2Ja.py")
    assert (plan.signals[0].text, plan.signals[0].path) == ("It is red and wrong", "src/a.py")


def test_the_gate_leaves_signals_and_is_one_source(plan):
    flaky = ["tests/test_sync.py::test_sync"]
    gate(plan, "T-001", "refused", flaky=flaky)
    gate(plan, "T-001", "refused", flaky=flaky)
    gate(plan, "T-001", "conflict", conflicts=["web/app.js"])
    settle(plan, Regressed(sensors=["slow"], detail="", action="note", score=0.2, files=["a.py"]))
    assert [(s.kind, s.path, len(s.seen_by)) for s in plan.signals] == [
        ("bug", "tests/test_sync.py", 2),
        ("refusal", "src/dates.py", 2),
        ("conflict", "web/app.js", 1),
        ("bug", "a.py", 1),
    ]
    assert len(plan.tasks) == 1
    assert "now task" in see(plan, 9, "test_sync fails intermittently", path="tests/test_sync.py")


def test_an_agent_is_not_shown_what_awaits_a_second_source(plan):
    see(plan, 1)
    for view in ("summary", "signals", "health"):
        assert "parse_date" not in do(plan, agent(2), Query(view=view, as_json=True))
    with pytest.raises(ColonyError, match="not shown"):
        do(plan, agent(2), Query(view="show", id="S-001"))
    assert CRASH in do(plan, PERSON, Query(view="show", id="S-001"))


@pytest.mark.parametrize("crash_at", [None, 1, 2])
def test_a_faded_signal_reaches_the_journal_exactly_once(plan, paths, monkeypatch, crash_at):
    see(plan, 1, kind="test-gap")
    confirm(plan, "Imports are slow", path="src/load.py")
    wait(plan, 10 * HALF_LIFE)
    store, writes = PlanStore(paths), []
    store.create(plan)

    def apply(*arguments):
        writes.append(arguments)
        if len(writes) == crash_at:
            raise KeyboardInterrupt
        return PlanStore.apply(store, *arguments)

    monkeypatch.setattr(store, "apply", apply)
    with Journal(paths.state, create=True) as journal:
        journal.add(TurnEnded(iteration=3, role="scout", slot=0, agent="a", ending="finished"))
        if crash_at:
            with pytest.raises(KeyboardInterrupt):
                settle_store(store, journal, Limits())
        again = LeaveSignal(kind="test-gap", text=CRASH, path="src/dates.py")
        assert PlanStore(paths).apply([again], PERSON) == ["Recorded S-003."]
        for _ in range(2):
            settle_store(PlanStore(paths), journal, Limits())
        assert [event.signals for event in journal.events(Faded)] == [plan.signals[:1]]
    assert [signal.id for signal in store.read().signals] == ["S-002", "S-003"]
