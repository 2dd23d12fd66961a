"""Whatever people and agents do, in any order, the plan's promises hold."""

import random
from contextlib import suppress
from itertools import count

import pytest

from colony.errors import ColonyError
from colony.journal.events import Decided, Regressed, TurnEnded
from colony.loop.apply_events import ApplyEvent
from colony.loop.attempts import AttemptOutcome
from colony.loop.fan_out import next_approach
from colony.loop.turn_effects import BeginTurn
from colony.operations import commands
from colony.operations.decisions import Approve, Reject, Retry, Revert
from colony.plan import summary
from colony.plan.lifecycle import release
from colony.plan.models import SELF, Actor, Hold, Turn, Verdict
from colony.plan.parsing import dump, parse
from colony.plan.ranking import rank_tier, ready, shelved
from colony.plan.tasks import find
from colony.settings import Escalation, Limits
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
            Retry(id=id, reason=rng.choice(["", "Otherwise."])),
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


class Night:
    """Random turns, gate decisions and a person's decisions, as the coordinator applies them."""

    def __init__(self, store, rng, fan_out):
        self.escalation = Escalation(fan_out=fan_out)
        self.store, self.rng, self.iterations = store, rng, count(1)

    def apply(self, event):
        step = ApplyEvent(event=event, limits=Limits())
        self.store.apply([step], SELF)
        return step.attempt

    def begin_turn(self, plan):
        held = [change.task for change in plan.queue if change.held]
        busy = {turn.task for turn in plan.turns}
        wanted = [("implementer", task.id) for task in ready(plan)[:2]]
        fanned_out = [t for t in plan.tasks if t.approaches and next_approach(t, self.escalation)]
        wanted += [("implementer", task.id) for task in fanned_out] * 5
        wanted += [("reviewer", task) for task in held if task not in busy]
        role, task = self.rng.choice([*wanted, ("simplifier", None), ("validator", None)])
        turn = Turn(iteration=next(self.iterations), role=role, task=task)
        if role == "implementer":
            turn.approach = next_approach(find(plan, task), self.escalation)
        turn.claims_done = self.rng.random() < 0.8
        self.store.apply([BeginTurn(turn=turn)], SELF)

    def end_turn(self, plan):
        rng, turn = self.rng, self.rng.choice(plan.turns)
        ended = TurnEnded(
            **turn.model_dump(include={"iteration", "role", "task", "slot", "agent"}),
            ending=rng.choice(["finished"] * 5 + ["crashed", "outage"]),
            verdict=Verdict(passed=rng.random() < 0.5, evidence="Seen."),
            commit=f"work-{turn.iteration}",
            files=["a.py"],
            edited=rng.random() < 0.7,
        )
        return self.apply(ended)

    def decide(self, plan):
        change = self.rng.choice([change for change in plan.queue if not change.held])
        result = self.rng.choice(["landed", "landed", "held", "held", "refused", "conflict"])
        holds = [Hold(kind="test-gone", subject="test_a")] if result == "held" else []
        commit = f"landed-{change.commit}"
        return self.apply(Decided(change=change, result=result, holds=holds, commit=commit))

    def regress(self, plan):
        task = self.rng.choice([None, *(task for task in plan.tasks if task.done)])
        facts = {"task": task.id, "commit": task.done.commit} if task else {"commit": "tidying"}
        self.apply(Regressed(sensors=["slow"], detail="", action="revert", score=1, **facts))

    def ask_approach(self, plan):
        turn = self.rng.choice([turn for turn in plan.turns if turn.approach])
        with suppress(ColonyError):
            actor = Actor(iteration=turn.iteration, role=turn.role)
            self.store.apply([random_operation(self.rng, plan)], actor)

    def ask_person(self, plan):
        id = self.rng.choice([task.id for task in plan.tasks] + [c.task or "" for c in plan.queue])
        revert = Revert(id=id, drop=self.rng.random() < 0.5)
        choices = [Approve(id=id), Reject(id=id), revert, random_operation(self.rng, plan)]
        operation = self.rng.choice(choices)
        with suppress(ColonyError):
            self.store.apply([operation], PERSON)
        return operation


def check_fan_outs(plan):
    for task in plan.tasks:
        running = [turn.iteration for turn in plan.turns if turn.approach and turn.task == task.id]
        assert running == [each.iteration for each in task.approaches if each.result == "running"]
        if task.approaches:
            queued = [change for change in plan.queue if change.task == task.id]
            assert running or queued, "something will end it"
            assert len(queued) <= 1 and not any(change.held for change in queued)
            assert bool(queued) == any(each.result == "submitted" for each in task.approaches)


@pytest.mark.parametrize(("seed", "fan_out"), [(n, 1 if n < 6 else 3) for n in range(12)])
def test_the_gate_and_a_person_keep_each_task_s_record_whole(store, seed, fan_out):
    night = Night(store, random.Random(seed), fan_out)
    for _ in range(250):
        before, data = store.read(), store.path.read_bytes()
        steps = [night.ask_person, night.ask_person]
        steps += [night.begin_turn] * (len(before.turns) < 3) + [night.end_turn] * len(before.turns)
        steps += [night.decide] * 3 * any(not change.held for change in before.queue)
        steps += [night.ask_approach] * any(turn.approach for turn in before.turns)
        step = night.regress if night.rng.random() < 0.02 else night.rng.choice(steps)
        result, plan = step(before), store.read()
        assert dump(parse(store.path.read_bytes(), store.path)) == dump(plan), "nothing to repair"
        assert dump(before) == data, "a plan that was read never changes"
        check_fan_outs(plan)
        failed = result.task if isinstance(result, AttemptOutcome) and result.failed else None
        for old, new in zip(before.tasks, plan.tasks, strict=False):
            assert (new.status == "blocked") == (new.blocked is not None)
            assert (new.status == "done") == (new.done is not None)
            if step != night.ask_person:
                assert new.attempts == old.attempts + (new.id == failed)
            dropping = any(one.drops_task and one.task == new.id for one in before.queue)
            by_person = isinstance(result, commands.Update) or (
                dropping and new.status == "dropped"
            )
            undoing = [task.id for task in plan.tasks[len(before.tasks) :] if "Undo:" in task.title]
            if undoing and new.depends_on == [*old.depends_on, *undoing]:
                assert not new.done, "a person's revert that needs an agent is done again after it"
            elif old.done and new.id != failed and not by_person:
                assert new.done, "only a revert that lands, or a person, undoes a task"
