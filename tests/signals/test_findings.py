"""No reported bug is lost: the validator answers it, or a person is told."""

import random
from contextlib import suppress

import pytest

from colony.errors import ColonyError
from colony.journal.store import Journal
from colony.loop.role_notes import role_notes
from colony.operations.commands import CastVote, Create, Update
from colony.operations.decisions import Accept, Dismiss, PauseWork
from colony.operations.findings import JudgeMatch, NotReproduced
from colony.operations.queries import Query
from colony.plan.models import HALF_LIFE, PROBLEMS, Actor, Hold, Turn
from colony.plan.store import PlanStore
from colony.project.goal import Goal
from colony.reports.needs import findings
from colony.reports.report import report
from colony.reports.status import status
from colony.reports.triage import triage, triage_document
from colony.signals.bugs import open_bugs
from colony.signals.matches import possible_matches
from colony.signals.signals import live, retire, state
from tests.signals.support import CRASH, PERSON, confirm, do, gate, see, wait
from tests.signals.test_consensus import LOGGED, SHOWN

TEXTS = (CRASH, LOGGED, SHOWN, "Imports are slow", "Totals are rounded twice")


def turn(plan, role, iteration=50):
    plan.turns.append(Turn(iteration=iteration, role=role))
    return Actor(iteration=iteration, role=role)


@pytest.fixture
def notes(plan, paths):
    with Journal(paths.state) as journal:
        yield lambda role: role_notes(plan, role, Goal("The goal."), journal)


def test_the_validator_reproduces_a_bug_or_says_why_not_and_the_rest_stays_open(plan, notes):
    confirm(plan)
    see(plan, 3, "Imports hang", path="a.py")
    see(plan, 3, "Totals are rounded twice", path="b.py")
    wait(plan, 20 * HALF_LIFE)
    assert all(f"S-00{n} (" in notes("validator") for n in (1, 2, 3))
    assert notes("implementer") == notes("reviewer") == ""

    answers = (
        Create(title="Read an empty date", signals=["s1"]),
        NotReproduced(id="s2", reason="Ran"),
    )
    for answer in answers:
        with pytest.raises(ColonyError, match="validator"):
            do(plan, turn(plan, "implementer", 49), answer)
    do(plan, turn(plan, "validator"), *answers)
    assert [(t.status, t.housekeeping) for t in plan.tasks[1:]] == [
        ("dropped", True),
        ("open", False),
    ]
    assert CRASH in plan.tasks[2].comments[0].message
    assert [signal.id for signal in open_bugs(plan)] == ["S-003"]
    (answered,) = findings(plan, None).items
    assert answered.why.endswith("did not reproduce it: Ran")

    see(plan, 60, "Imports hang", path="a.py")
    assert [signal.id for signal in open_bugs(plan)] == ["S-002", "S-003"]


def test_a_flood_of_bugs_is_bounded_in_the_prompt_and_a_command_has_the_rest(plan, notes):
    for number in range(60):
        see(plan, number, f"Report {number} " + "is long. " * 100, path=f"f{number}.py")
    assert len(notes("validator").encode()) < 1800
    assert "more. `colony plan signals`" in notes("validator")
    assert do(plan, turn(plan, "validator"), Query(view="signals")).count("is long.") == 6000


@pytest.mark.parametrize("faded", [False, True])
def test_a_reviewer_says_that_two_reports_are_one(plan, notes, faded):
    see(plan, 1, LOGGED, kind="docs")
    if faded:
        retire(plan, plan.signals)
    see(plan, 2, SHOWN, kind="docs")
    assert all(words in notes("reviewer") for words in (LOGGED, SHOWN, "same ID yes"))
    with pytest.raises(ColonyError, match="reviewer or a person"):
        do(plan, turn(plan, "implementer", 49), JudgeMatch(id="S-002", same=True))
    for id, text in (("S-001", LOGGED), ("S-002", SHOWN))[faded:]:
        assert text in do(plan, turn(plan, "reviewer"), Query(view="show", id=id))
        with pytest.raises(ColonyError, match="not shown to agents"):
            do(plan, turn(plan, "implementer", 49), Query(view="show", id=id))

    assert "now task T-002" in do(plan, turn(plan, "reviewer"), JudgeMatch(id="S-002", same=True))
    assert LOGGED in plan.tasks[1].description and SHOWN in plan.tasks[1].description
    assert (len(plan.signals), plan.faded, notes("reviewer")) == (1, [], "")


def test_a_reviewers_task_can_stand_for_a_reported_bug(plan):
    see(plan, 1, LOGGED)
    do(plan, turn(plan, "reviewer"), Create(title="Log it once", signals=["S-001"]))
    assert open_bugs(plan) == [] and plan.signals[0].task == plan.tasks[-1].id


def test_reports_that_a_reviewer_keeps_apart_are_not_asked_about_again(plan):
    see(plan, 1, LOGGED)
    see(plan, 2, SHOWN)
    do(plan, turn(plan, "reviewer"), JudgeMatch(id="S-002", same=False))
    assert (possible_matches(plan), len(open_bugs(plan)), len(plan.tasks)) == ([], 2, 1)


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize("same", [False, True])
def test_a_reviewer_settles_a_confirmed_signal_that_resembles_a_proposal(plan, notes, same, landed):
    confirm(plan, LOGGED)
    confirm(plan, SHOWN)
    if landed:
        wait(plan, 5)
        gate(plan, "T-002", "landed")
    assert LOGGED in notes("reviewer") and SHOWN in notes("reviewer")

    do(plan, turn(plan, "reviewer"), JudgeMatch(id="S-002", same=same))
    made = [task.signals for task in plan.tasks[1:]]
    assert made == ([["S-001"]] if same else [["S-001"], ["S-002"]])
    assert (len(plan.signals), notes("reviewer")) == (len(made), "")


@pytest.mark.parametrize("seed", range(25))
def test_report_triage_and_status_agree_and_list_every_unsettled_signal(plan, paths, seed):
    chance, validator = random.Random(seed), turn(plan, "validator", 999)
    for iteration in range(1, chance.randint(2, 60)):
        task, signal = chance.choice(plan.tasks).id, f"S-{chance.randint(1, 8)}"
        actor, operation = chance.choice(
            [
                (PERSON, Update(id=task, status=chance.choice(["blocked", "dropped"]), reason="?")),
                (PERSON, CastVote(id=task, value=-1, reason="No")),
                (PERSON, PauseWork(kind=chance.choice(PROBLEMS))),
                (PERSON, chance.choice([Accept, Dismiss])(id=signal)),
                (PERSON, JudgeMatch(id=signal, same=chance.random() < 0.7)),
                (validator, NotReproduced(id=signal, reason="It works")),
                (validator, Create(title=f"Mend {iteration}", signals=[signal])),
            ]
        )
        with suppress(ColonyError):
            do(plan, actor, operation)
        kind, path = chance.choice(["bug", *PROBLEMS]), chance.choice(["a.py", "b.py"])
        see(plan, iteration, chance.choice(TEXTS), kind, path)
        wait(plan, chance.choice([0, 1, 20]))
    if plan.tasks[0].status == "open" and seed % 2:
        gate(plan, "T-001", "held", holds=[Hold(kind="test-gone", subject="a")])
    PlanStore(paths).create(plan)

    for limit in (2, None):
        told, listed = report(paths, limit=limit), triage(paths, limit)
        assert told.needs == listed.needs == status(paths, limit).needs
        assert told.findings.items == listed.findings.items[: len(told.findings.items)]
        assert (triage_document(listed).title == "Nothing needs you") == (not told.needs.total)
    titles = [need.title.split()[0] for need in (*told.needs.items, *told.findings.items)]
    unsettled = [s.id for s in live(plan) if state(plan, s) in ("open", "suppressed")]
    assert all(titles.count(id) == 1 for id in unsettled)


def test_an_agent_is_not_pointed_to_a_signal_that_it_may_not_see(plan):
    see(plan, 1, "Imports are slow", kind="performance")
    see(plan, 2, "Read the settings once", kind="pattern")
    plan.signals[1] = plan.signals[1].model_copy(update={"links": ["S-001"]})
    assert "Related: S-001" in do(plan, PERSON, Query(view="show", id="S-002"))
    assert "S-001" not in do(plan, turn(plan, "reviewer"), Query(view="show", id="S-002"))


def test_a_reviewers_task_stands_for_any_problem_so_that_it_gets_no_second(plan):
    see(plan, 1, LOGGED, kind="docs")
    see(plan, 2, SHOWN, kind="docs")
    see(plan, 2, "Read the settings once", kind="pattern")
    reviewer = turn(plan, "reviewer")
    with pytest.raises(ColonyError, match="S-003 is a pattern, not a problem"):
        do(plan, reviewer, Create(title="Mend it", signals=["S-003"]))
    do(plan, reviewer, Create(title="Mend it", signals=["S-002"]))
    assert possible_matches(plan) == []
    see(plan, 3, SHOWN, kind="docs")
    assert [task.title for task in plan.tasks] == ["Add login", "Mend it"]
