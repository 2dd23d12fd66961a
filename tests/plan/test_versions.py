"""A write never changes a plan that was read earlier, though the two share tasks."""

import random

import pytest

from colony.errors import ColonyError
from colony.operations.batch import Batch
from colony.operations.commands import AddComment, Create, EditSubtask, LeaveSignal, Update
from colony.paths import last_good
from colony.plan.models import LogEntry
from colony.plan.parsing import dump, parse
from tests.plan.support import PERSON, edit


def test_every_write_is_exact_and_leaves_earlier_versions_alone(store):
    dice, seen = random.Random(0), []
    entry = LogEntry(iteration=1, role="implementer")
    for number in range(120):
        plan = store.read()
        seen.append((plan, dump(plan)))
        id = dice.choice(plan.tasks).id
        operation = dice.choice(
            [
                Create(title='A "title"\n  ]', subtasks=["step"]),
                AddComment(id=id, text=f'\n  "signals": [ {number}'),
                EditSubtask(id=id, action="add", text="step"),
                Update(id=id, status=dice.choice(["done", "open"])),
                LeaveSignal(kind="docs", text=f"Remark {number}"),
            ]
        )
        if dice.random() < 0.2:
            with pytest.raises(ColonyError):
                store.apply([operation, AddComment(id="T-999", text="x")], PERSON)
            edit(store, lambda plan: None)
            assert store.path.read_bytes() == seen[-1][1]
        store.apply([operation], PERSON)
        edit(store, lambda plan: plan.metadata.iteration_log.append(entry))
        data = store.path.read_bytes()
        assert data == dump(store.read()) == dump(parse(data, store.path)) != seen[-1][1]
    assert all(dump(plan) == data for plan, data in seen)


def test_the_last_good_copy_catches_up_when_a_run_ends(store):
    with store.guard(sandboxed=True):
        store.apply([Create(title="Four")], PERSON)
    assert last_good(store.path).read_bytes() == store.path.read_bytes()


def test_a_batch_names_the_line_that_closes_a_cycle(store):
    edges = [("T-001", "t2"), ("T-002", "T-001"), ("T-003", "T-001")]
    steps = [(n, Update(id=id, after=[needed])) for n, (id, needed) in enumerate(edges, 1)]
    with pytest.raises(ColonyError, match="Line 2: A dependency cycle"):
        store.apply([Batch(steps=steps)], PERSON)
