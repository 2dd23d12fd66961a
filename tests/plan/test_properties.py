"""Whatever people and agents do, in any order, the plan's promises hold."""

import random

import pytest

from colony.errors import ColonyError
from colony.operations import commands
from colony.operations.decisions import Retry
from colony.plan import summary
from colony.plan.parsing import parse
from colony.plan.ranking import rank_tier, ready, shelved
from colony.plan.tasks import find, release
from colony.plan.versions import dump
from tests.plan.support import PERSON, begin, edit


def random_operation(rng, plan):
    own = [turn.task for turn in plan.turns if turn.task]
    id, other = (rng.choice([task.id for task in plan.tasks] + own * 3) for _ in range(2))
    status = rng.choice(["open", "open", "in-progress", "done", "blocked", "dropped"])
    return rng.choice(
        [
            commands.Create(title="New é", after=[id] * rng.randrange(2), subtasks=["a"]),
            commands.Update(id=id, status=status, reason="Why?"),
            commands.Update(id=id, after=[other]),
            commands.Update(id=id, not_after=[other]),
            commands.Claim(id=id),
            commands.CastVote(id=id, value=rng.choice([1, -1, -1]), reason="So."),
            commands.AddComment(id=id, text="Note."),
            commands.EditSubtask(id=id, action=rng.choice(["add", "done", "remove"]), text="b"),
            commands.Split(id=id, titles=["Left", "Right"]),
            Retry(id=id),
        ]
    )


def end_first_turn(plan):
    if task := plan.turns.pop(0).task:
        release(find(plan, task))


def check(plan):
    holders = [turn.task for turn in plan.turns if turn.task]
    assert len(holders) == len(set(holders))
    expected = set()
    for task in plan.tasks:
        needs = [find(plan, id) for id in task.depends_on]
        stuck = any(need.status in ("blocked", "dropped") or shelved(need) for need in needs)
        assert (task.status == "blocked") == (task.blocked is not None)
        assert (task.status == "done") == (task.done is not None)
        if task.blocked and task.blocked.cause == "dependency":
            assert stuck
        if task.status == "open":
            assert not stuck
            if all(need.status == "done" for need in needs) and not shelved(task):
                expected.add(task.id)
    for turn in plan.turns:  # what a turn will hand its work to must wait for it
        if turn.task:
            expected -= set([t.id for t in plan.tasks if t.split_from == turn.task][:1])
        elif turn.role == "implementer":
            expected -= {t.id for t in plan.tasks if t.created_by.iteration == turn.iteration}
    ranked = ready(plan)
    assert sorted(task.id for task in ranked) == sorted(expected - set(holders))
    standings = [rank_tier(task, plan) for task in ranked]
    assert standings == sorted(standings)
    assert len(summary.agent_summary(plan, 400).encode()) <= 400


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_keep_the_plan_sound(store, seed):
    rng = random.Random(seed)
    agents = []
    for step in range(1, 200):
        if step % 10 == 1:
            if len(agents) > 1:
                edit(store, end_first_turn)
            best = ready(store.read())
            role = rng.choice(["implementer", "implementer", "validator"])
            task = best[0].id if best and role == "implementer" else None
            agents = [*agents[-2:], begin(store, step, role, task)]
        before, data = store.read(), store.path.read_bytes()
        actor = rng.choice([PERSON, *agents])
        try:
            store.apply([random_operation(rng, before) for _ in range(rng.randint(1, 2))], actor)
        except ColonyError:
            assert store.path.read_bytes() == data
        plan = store.read()
        assert dump(before) == data, "a plan that was read never changes"
        assert dump(parse(store.path.read_bytes(), store.path)) == dump(plan)
        check(plan)
        for old, new in zip(before.tasks, plan.tasks[: len(before.tasks)], strict=True):
            assert new.votes[: len(old.votes)] == old.votes
            assert new.comments[: len(old.comments)] == old.comments
            if actor is not PERSON:
                assert (old.status == "done") == (new.status == "done")
