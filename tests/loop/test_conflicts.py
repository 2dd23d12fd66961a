"""What conflicts cost in turns: in the scheduler, and in whole runs."""

from collections import Counter

import pytest

from benchmarks.workload import Project, Shape, draw, simulation
from colony.journal.events import Decided
from colony.loop.schedule import SchedulerInput, next_turn
from colony.plan.models import Change, Hold, Plan, Task, Turn
from tests.support.colonies import until
from tests.support.repos import commit

HELD = [Hold(kind="test-gone", subject="a")]


def starts(first, second, *, queued=None, harmless=(), copies=1):
    """Whether the second task may start while the first is running, or has a `queued` change."""
    tasks = [
        Task(id=f"T-00{n}", title="t", **task)
        for n, task in enumerate([first, *[second] * copies], 1)
    ]
    plan = Plan(tasks=tasks)
    tasks[0].status, plan.cadence.merged_alone = "in-progress", list(harmless)
    who = {"iteration": 1, "role": "implementer", "task": "T-001"}
    if queued is None:
        plan.turns = [Turn(**who)]
    else:
        plan.queue = [Change(**who, title="t", commit="c", needs_person=True, **queued)]
    return next_turn(plan, SchedulerInput(workers=3)) is not None


def test_a_task_waits_only_for_an_overlapping_change_that_is_about_to_land():
    first, second = {"touched": ["src/a", "log"]}, {"paths": ["src", "log"]}
    assert not starts(first, second, queued={})
    assert starts(first, second, queued={}, harmless=["log"])
    assert starts(first, second, queued={}, copies=5)
    assert starts(first, second, queued={"holds": HELD})
    assert starts(first, second)


def test_tasks_whose_conflicts_overlap_go_back_one_at_a_time():
    first = {"touched": ["a", "b", "log"], "contested": ["a"]}
    assert not starts(first, {"touched": ["a"], "contested": ["a"]}, harmless=["a"])
    assert not starts(first, {"touched": ["b", "c"], "contested": ["c"]})
    assert not starts(first, {"paths": ["a"]})
    assert starts(first, {"paths": ["b"]})
    assert starts(first, {"touched": ["c", "log"], "contested": ["c"]}, harmless=["log"])


def test_a_repair_does_not_wait_for_a_resolution_that_waits_for_the_repair():
    resolved = Task(id="T-001", title="t", status="in-progress", touched=["a"], contested=["a"])
    repair = Task(id="T-002", title="t", kind="repair", paths=["a"])
    change = Change(iteration=1, role="implementer", task="T-001", title="t", commit="c")
    plan = Plan(tasks=[resolved, repair], queue=[change])
    assert next_turn(plan, SchedulerInput(workers=3)) is None
    assert next_turn(plan, SchedulerInput(workers=3, repairs_only=True)).task == repair


@pytest.mark.parametrize("seed", range(6))
def test_no_task_has_a_second_conflict_however_much_they_overlap(seed):
    shape = Shape(tasks=30, needs=seed % 2, files=5, declared=seed < 3)
    project = Project(draw(shape, seed), gate=1 + 3 * seed)
    run = simulation(project, 8, declared=shape.declared)
    assert run.run().outcome == "complete"
    assert project.counts["landed"] == 30
    assert max(task.conflicts for task in run.plan.tasks) == 1


def test_a_conflict_costs_one_turn_and_no_second_approval(colony):
    files = {"list": "all:\n\nmore:\n", "CHANGELOG.md": "# Log\n", "tests/old.sh": "true\n"}
    commit(colony.path, files)
    colony.tasks("one", "two", "three", "four")
    colony.agent(r"""
        on reviewer && await landed && colony plan verdict pass "The test is obsolete."
        if on implementer && told "conflict markers"; then
            grep -q "^<<<<<<< landed: T-00" list && told "is from:" || exit 1
            first resolver && touch "$SHARED/resolving" && await deferred
            echo all: $(grep -v '^[<>]' list | grep -o 'T-00.' | sort -u) > both
            git show HEAD:list | tail -n +2 >> both; mv both list
        elif on implementer; then
            touch "$SHARED/$COLONY_TASK"; for n in 1 2 3 4; do await T-00$n; done
            on T-001 && await held
            on T-002 && rm tests/old.sh
            on T-003 && await landed
            on T-004 && await resolving
            echo "- $COLONY_TASK" >> CHANGELOG.md
            on T-004 && echo last >> list || perl -pi -e "s/all:/all: $COLONY_TASK/" list
        fi
    """)
    build = colony.start("--workers", "5")
    for result in ("held", "landed", "deferred"):
        until(lambda result=result: result in [each.result for each in decisions(colony)])
        colony.release(result)

    assert build.wait(120) == 0
    assert colony.read("list") == "all: T-001 T-002 T-003\n\nmore:\nlast"
    assert colony.read("CHANGELOG.md").split("\n- ")[1:] == colony.landed()
    assert colony.landed().index("T-004") > 1
    turns = Counter(colony.turns())
    assert [turns[name] for name in ("T-001", "T-002", "T-003", "T-004")] == [1, 2, 2, 1]
    assert [each.result for each in decisions(colony)].count("held") == turns["reviewer"] == 1
    assert [task.attempts for task in colony.plan().tasks] == [0] * 4


def decisions(colony):
    return colony.events(Decided) if (colony.shared / "T-001").exists() else []
