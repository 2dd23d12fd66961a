"""Weights, pauses, lessons, colony health and the throttle."""

import pytest

from colony.journal.events import Decided, Measured, SensorState, TurnEnded
from colony.loop.attempts import attempt_outcome
from colony.loop.prompts import PARTS, Prompts
from colony.loop.schedule import Assignment
from colony.loop.throttle import Throttle, pace_for
from colony.operations.decisions import Reject, ResumeWork
from colony.operations.stats import health
from colony.plan.models import Change, Comment, Hold, Plan, Sighting, Signal, Task, Turn
from colony.plan.ranking import ready, weight
from colony.plan.summary import agent_summary
from colony.plan.tasks import add_task
from colony.project.goal import Goal
from colony.settings import Sensor
from colony.signals.lessons import (
    ImportLessons,
    describe,
    from_markdown,
    lessons,
    recall,
    to_markdown,
)
from colony.signals.outcomes import learn
from tests.signals.support import PERSON, confirm, do, gate, see


def chores(plan, *kinds):
    return [add_task(plan, PERSON, f"Chore {n}", kind=kind).id for n, kind in enumerate(kinds)]


def test_a_kinds_weight_follows_its_outcomes_and_orders_its_tasks(plan):
    docs, bug, _, _ = chores(plan, "docs", "bug", "docs", "bug")
    gate(plan, bug, "landed")
    gate(plan, docs, "landed")
    gate(plan, docs, "landed", kind="revert")
    gate(plan, "T-001", "refused")

    assert {kind: record.weight for kind, record in plan.kinds.items()} == {
        "bug": 0.52,
        "docs": 0.49,
    }
    assert [task.id for task in ready(plan)] == ["T-001", "T-005", "T-004", docs]
    for landed, bound in ((True, 1), (False, 0.05)):
        for _ in range(50):
            learn(plan, plan.tasks[1], landed=landed)
        assert weight(plan, "docs") == bound


def test_three_failures_pause_a_kind_until_a_person_resumes_it(plan):
    one, two, three = chores(plan, "docs", "docs", "docs")
    gate(plan, one, "refused")
    gate(plan, two, "refused")
    gate(plan, three, "held", holds=[Hold(kind="test-gone", subject="a")])
    assert not plan.pauses
    do(plan, PERSON, Reject(id=three))
    assert [task.id for task in ready(plan)] == ["T-001"]

    do(plan, PERSON, ResumeWork(kind="docs"))
    gate(plan, one, "refused")
    assert len(ready(plan)) == 4


@pytest.mark.parametrize(("landed_kind", "paused"), [("docs", []), ("bug", ["docs"])])
def test_one_hopeless_task_pauses_only_a_kind_that_has_never_landed(plan, landed_kind, paused):
    earlier, hopeless = chores(plan, landed_kind, "docs")
    gate(plan, earlier, "landed")
    for _ in range(3):
        gate(plan, hopeless, "refused")
    assert [pause.kind for pause in plan.pauses] == paused


def test_a_prompt_gets_the_lessons_nearest_its_task_first(plan):
    confirm(plan, "Charts go through the theme", kind="pattern", path="web/chart.js")
    see(plan, 1, "Sessions in memory break with two servers", kind="dead-end", path="src/auth.py")
    see(plan, 1, "Raise ValueError for bad input", kind="pattern", path="")
    see(plan, 1)

    lines = describe(recall(plan, plan.tasks[0])).splitlines()
    assert [line.split(": ")[1].split()[0] for line in lines] == ["Sessions", "Raise", "Charts"]


@pytest.mark.parametrize("role", PARTS[1:])
def test_the_prompt_budget_holds_with_ten_thousand_signals(tmp_path, role):
    long = "Ünïcode and more words. " * 400
    tasks = [Task(id=f"T-{n:03}", title=long[:200], description=long) for n in range(1, 200)]
    tasks[0].comments, tasks[0].work = [Comment(message=long)] * 9, "a" * 40
    plan = Plan(tasks=tasks)
    plan.cadence.reviewed_tip = plan.cadence.simplified_tip = "b" * 40
    holds = [Hold(kind="test-gone", subject="test", detail=long)]
    who = {"iteration": 1, "role": "implementer", "task": "T-001"}
    plan.queue = [Change(**who, title="t", commit="c", note=long, holds=holds)]
    fields = {"text": long[:900], "strength": 1, "at": 0, "seen_by": [Sighting()]}
    plan.signals = [
        Signal(id=f"S-{n}", kind=("bug", "pattern")[n % 2], path=f"src/{n}.py", **fields)
        for n in range(10_000)
    ]
    task = tasks[0] if role in ("implementer", "reviewer") else None
    prompt = Prompts(tmp_path).render(
        plan,
        Turn(iteration=10_000, role=role, task=task and task.id),
        task,
        Goal(""),
        sensors={f"check-{n}": Sensor(command="x" * 90) for n in range(20)},
        gaps=long if role == "scout" else "",
    )
    prompt += describe(recall(plan, task))
    asked = "" if role == "implementer" else agent_summary(plan)
    assert "- pattern in src/" in prompt and len((prompt + asked).encode()) <= 8000


def test_lessons_travel_as_markdown(plan):
    see(plan, 1, "# Use `tmp_path` (always)\nin tests", kind="pattern", path="tests")
    see(plan, 1, "Threads gave no speedup", kind="dead-end", path="")
    see(plan, 1)
    other = Plan(tasks=[])
    markdown = to_markdown(plan).replace("\n", "\r\n")
    assert "2 lessons" in do(other, PERSON, ImportLessons(markdown=markdown))
    assert "2 already known" in do(other, PERSON, ImportLessons(markdown=markdown))
    assert to_markdown(other) == to_markdown(plan) and len(other.signals) == 2

    do(other, PERSON, ImportLessons(markdown="Prose\n\n* Keep handlers\n  thin\n```\n- code\n```"))
    assert [lesson.text for lesson in lessons(other)][:-2] == ["Keep handlers thin"]


@pytest.mark.parametrize(
    ("strength", "confirmed", "linked", "expected"),
    [(0.5, 3, True, [12.5, 15.8, 15.16, 15.8]), (1, 4, False, [22.02, 0, 25, 0])],
)
def test_the_health_scores_of_five_signals(strength, confirmed, linked, expected):
    """If they are linked, it is in a ring of which three links cross zones."""
    signals = [
        Signal(
            id=f"S-{n}",
            kind="bug",
            text="It crashes",
            path=f"{folder}/file.py",
            strength=strength,
            at=0,
            seen_by=[Sighting(), Sighting(iteration=1, role="scout")][: 2 if n < confirmed else 1],
            links=[f"S-{(n + 1) % 5}"] if linked else [],
        )
        for n, folder in enumerate(["api", "api", "web", "web", "docs"])
    ]
    scores = health(Plan(tasks=[], signals=signals)).colony
    names = ["trail", "connectivity", "reinforcement", "emergence"]
    assert [scores[name].score for name in names] == expected


@pytest.mark.parametrize(
    "text", ["1. Lint first", "- is stdin", "> quotes", "``` fences", "<!-- stays -->", "[a]: b"]
)
def test_a_lesson_that_looks_like_markup_survives_export(plan, text):
    see(plan, 1, text, kind="dead-end", path="")
    see(plan, 1, "Threads gave no speedup", kind="dead-end", path="src")
    assert from_markdown(to_markdown(plan)) == [
        ("dead-end", "Threads gave no speedup", "src"),
        ("dead-end", text, ""),
    ]


def test_health_gives_no_number_on_little_data_and_warns_of_unanimity(plan):
    confirm(plan)
    assert {each.score for each in health(plan).colony.values()} == {None}
    for number in range(4):
        confirm(plan, path=f"part{number}/dates.py")
    gate(plan, "T-002", "landed")

    colony = health(plan).colony
    assert colony["reinforcement"].score == 3.38 and "echoes" in colony["reinforcement"].note
    # Nine links join the five signals across zones, five lead to their own tasks, and seven
    # to earlier tasks elsewhere. One signal in five has landed.
    assert colony["emergence"].measure == pytest.approx((16 / 21 + 1 / 5) / 2, abs=1e-4)
    assert colony["connectivity"].measure == pytest.approx(21 / 11, abs=1e-4)


@pytest.mark.parametrize(
    ("landed", "failed", "health", "workers", "expected"),
    [
        (0, 0, 1, 4, (4, 0)),
        (0, 9, 0.1, 4, (4, 0)),
        (10, 10, 1, 4, (4, 0)),
        (20, 0, 2, 4, (4, 0)),
        (9, 11, 1, 4, (2, 0)),
        (9, 11, 2, 1, (1, 1)),
        (16, 4, 0.5, 1, (1, 1)),
        (4, 16, 1, 1, (1, 9)),
        (4, 16, 1, 30, (3, 0)),
    ],
)
def test_the_throttle_slows_only_an_unfit_run(landed, failed, health, workers, expected):
    pace = pace_for([True] * landed + [False] * failed, health, 1, workers)
    assert (pace.workers, pace.rest) == expected


def test_the_throttle_rests_by_the_length_of_a_turn_and_recovers():
    throttle, task = Throttle(1), Task(id="T-001", title="x")
    who = {"iteration": 1, "role": "implementer", "task": task.id}
    change = Change(**who, title="x", commit="c")
    plan = Plan(tasks=[task], queue=[change])
    sensors = [SensorState(name="tests", kind="exit", result="held")]
    throttle.on_event(Measured(commit="c", score=0.3, sensors=sensors))

    def attempts(number, result, ending="finished"):
        turn = TurnEnded(**who, slot=0, agent="a", ending=ending, edited=True, seconds=2, at=100)
        events = [turn, Decided(change=change, result=result)] * number
        notes = []
        for event in events:
            throttle.on_event(event)
            if attempt := attempt_outcome(plan, event):
                throttle.count(attempt)
            notes.append(throttle.update())
        return list(filter(None, notes))

    assert not attempts(30, "conflict") and not attempts(30, "deferred", "usage-limit")
    assert "a tenth" in attempts(20, "refused")[0]
    assert [throttle.delays(Assignment("implementer", task), at) for at in (117, 118)] == [1, 0]
    repair = Assignment("implementer", task.model_copy(update={"kind": "repair"}))
    assert not throttle.delays(repair, 100) and not throttle.delays(Assignment("validator"), 100)
    assert [text.split(",")[0][:17] for text in attempts(10, "landed")] == [
        "Slowed to half pa",
        "Back to full pace",
    ]
