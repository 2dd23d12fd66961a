"""Stand-ins for the coordinator's part, and short ways to say what a test does."""

import json
from collections.abc import Callable

from colony.plan.lifecycle import claim
from colony.plan.models import COLONY, Actor, Change, Hold, Turn
from colony.plan.operation import Operation
from colony.plan.tasks import find

PERSON = Actor()


class Edit(Operation):
    change: Callable

    def apply(self, plan, actor):
        self.change(plan)
        return ""


def edit(store, change):
    store.apply([Edit(change=change)], Actor(role=COLONY))


def set_fields(store, id, **fields):
    edit(store, lambda plan: vars(find(plan, id)).update(fields))


def begin(store, iteration, role="implementer", task=None):
    actor = Actor(iteration=iteration, role=role)

    def change(plan):
        plan.turns.append(Turn(iteration=iteration, role=role, task=task))
        plan.metadata.last_iteration = iteration
        if task and role == "implementer":
            claim(find(plan, task), actor)

    edit(store, change)
    return actor


def hold(store, id):
    def change(plan):
        claim(find(plan, id), Actor(iteration=1, role="implementer"))
        holds = [Hold(kind="test-gone", subject="test_a")]
        plan.queue.append(
            Change(iteration=1, role="implementer", task=id, title="x", commit="c1", holds=holds)
        )

    edit(store, change)


def task(store, id):
    return find(store.read(), id)


def edit_by_hand(store, change):
    content = json.loads(store.path.read_bytes())
    change(content)
    store.path.write_text(json.dumps(content))
