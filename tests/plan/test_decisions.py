"""What `approve`, `retry` and `revert --drop` do to the plan, in cases that runs seldom meet."""

import pytest

from colony.errors import ColonyError
from colony.journal.events import Decided
from colony.loop.gate_effects import apply_decision
from colony.operations.commands import AddComment
from colony.operations.decisions import Approve, Retry, Revert
from colony.plan import lifecycle
from colony.plan.models import Actor, Change, Done, Hold, Plan, Task, Turn
from colony.settings import Limits

HOLDS = [Hold(kind="test-gone", subject="test_a")]


def change(commit, **fields):
    return Change(iteration=1, role="implementer", task="T-001", title="t", commit=commit, **fields)


def plan_of(**fields):
    return Plan(id="p", tasks=[Task(id="T-001", title="Parse", **fields)])


def landed():
    return plan_of(status="done", done=Done(by="landing", commit="c1"), paths=["a.py"])


def test_overruling_takes_the_task_from_the_turn_that_is_redoing_it():
    plan = plan_of(refused=change("old", holds=HOLDS), work="newer")
    lifecycle.claim(task := plan.tasks[0], Actor(iteration=3, role="implementer"))
    plan.turns = [Turn(iteration=3, role="implementer", task=task.id)]
    Approve(id="t1", reason="Fine").apply(plan, Actor())
    (queued,) = plan.queue
    assert (queued.commit, queued.holds, queued.approval.reason) == ("old", HOLDS, "Fine")
    assert (plan.turns[0].task, task.work, task.refused) == (None, "old", None)
    assert lifecycle.inconsistent(plan) == []


def test_a_later_change_at_the_gate_is_never_replaced_by_the_refused_one():
    plan = plan_of(status="in-progress", refused=change("old", holds=HOLDS))
    plan.queue = [change("new")]
    with pytest.raises(ColonyError, match="no held change"):
        Approve(id="t1").apply(plan, Actor())
    plan.queue[0].holds = HOLDS
    Approve(id="t1").apply(plan, Actor())
    assert [(one.commit, one.held) for one in plan.queue] == [("new", False)]


@pytest.mark.parametrize(
    ("result", "statuses"),
    [("landed", ["dropped"]), ("conflict", ["dropped", "open"]), ("held", ["done"])],
)
def test_a_revert_drops_its_task_once_it_lands_or_a_repair_takes_it_over(result, statuses):
    plan = landed()
    Revert(id="t1", drop=True).apply(plan, Actor())
    assert plan.tasks[0].status == "done"
    apply_decision(plan, Decided(change=plan.queue[0], result=result, commit="c2"), Limits())
    assert [task.status for task in plan.tasks] == statuses
    assert lifecycle.inconsistent(plan) == []


def test_a_request_is_a_task_of_the_goal_unless_the_work_is_being_reverted():
    plan = landed()
    plan.tasks[0].kind = "docs"
    Retry(id="t1", reason="Use tabs.").apply(plan, Actor())
    old, new = plan.tasks
    assert (old.status, new.kind, new.depends_on, new.paths) == ("done", "goal", [old.id], ["a.py"])
    assert "Use tabs." in new.description
    with pytest.raises(ColonyError, match="colony plan comment T-002"):
        Retry(id="t2", reason="And spaces.").apply(plan, Actor())
    Revert(id="t1").apply(plan, Actor())
    with pytest.raises(ColonyError, match="already waiting"):
        Retry(id="t1", reason="Use tabs.").apply(plan, Actor())


def test_a_retried_task_gets_the_request_as_a_persons_comment():
    plan = plan_of(status="dropped")
    Retry(id="t1", reason="Use tabs.").apply(plan, Actor())
    (task,) = plan.tasks
    assert (task.status, task.comments[0].role, task.comments[0].message) == (
        "open",
        "person",
        "Use tabs.",
    )


def test_a_comment_that_comes_after_the_landing_is_not_left_to_seem_heard():
    assert "colony retry T-001" in AddComment(id="t1", text="Keep the sign").apply(
        landed(), Actor()
    )
