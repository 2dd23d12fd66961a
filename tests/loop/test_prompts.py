"""Colony's part of a prompt, with an agent's summary, stays under 8 KB whatever the plan holds."""

import pytest

from colony.jobs.handover import MAP, SETUP
from colony.loop.prompts import PARTS, Prompts
from colony.plan.models import Change, Comment, Done, Hold, Message, Plan, Subtask, Task, Turn
from colony.plan.summary import agent_summary
from colony.project.goal import Goal
from colony.settings import Sensor
from colony.signals.lessons import MEMORY

LONG = "Ünïcode and more words. " * 400


@pytest.fixture(scope="module")
def plan():
    tasks = [Task(id=f"T-{n:03}", title=LONG[:200]) for n in range(1, 5001)]
    task = tasks[0]
    task.description = task.feedback = LONG
    task.work, task.message = "a" * 40, Message(text=LONG)
    for needed in tasks[-20:]:
        needed.status, needed.done = "done", Done(by="landing", commit="d" * 40)
        task.depends_on.append(needed.id)
    task.subtasks = [Subtask(description=LONG)] * 50
    task.comments = [Comment(message=LONG)] * 50
    holds = [Hold(kind="test-gone", subject=f"test_{n}", detail=LONG) for n in range(50)]
    who = {"iteration": 1, "role": "implementer", "task": task.id}
    plan = Plan(tasks=tasks, queue=[Change(**who, title="t", commit="c", note=LONG, holds=holds)])
    plan.cadence.reviewed_tip = plan.cadence.simplified_tip = "b" * 40
    return plan


@pytest.mark.parametrize(
    ("role", "approach"),
    [*((role, 0) for role in PARTS[1:]), ("implementer", 1), ("implementer", 3)],
)
def test_the_prompt_budget_holds_and_what_is_stable_comes_first(tmp_path, plan, role, approach):
    task = plan.tasks[0] if role in ("implementer", "reviewer") else None
    sensors = {f"check-{n}": Sensor(command="x" * 90) for n in range(20)}
    first, second = (
        Prompts(tmp_path).render(
            plan,
            Turn(iteration=number, role=role, task=task and task.id, approach=approach),
            task,
            Goal("The goal."),
            sensors=sensors,
            gaps=LONG if role == "scout" else "",
        )
        for number in (10_000, 10_001)
    )

    # An implementer is given the other tasks, and does not ask for them.
    more = MAP if role == "implementer" else len(agent_summary(plan).encode())
    assert len(first.encode()) + SETUP + MEMORY + more <= 8000
    assert "whole assignment" in first and "no more input" in first
    stable = first.index("# Your assignment")
    assert first[:stable] == second[:stable] and "The goal." in first[:stable]
