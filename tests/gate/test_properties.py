"""What is true of the gate whatever the order and batching of good and bad changes."""

import random

import pytest

from colony.journal.events import Decided
from colony.plan.models import Noticing


def edits(name):
    """Maps each result to changes that must get it, whatever else is in their batch."""
    return {
        "landed": [{name: "new"}, {name: "new", f"checks/tests.{name}": f"{name}: True"}],
        "refused": [
            {name: "new", "a": "bad"},
            {name: "new", f"checks/tests.{name}": f"{name}: False"},
            {name: "new", "cannot-run": ""},
            {name: "new", "exit-1": ""},
            {name: "new", "goal.md": "Less."},
        ],
        "returned": [{name: "new"}],
        "held": [{name: "new", "checks/tests": "steady: True"}, {}],
    }


@pytest.mark.parametrize("seed", range(4))
def test_only_good_changes_land_and_only_on_commits_that_passed(project, toy, monkeypatch, seed):
    dice = random.Random(seed)
    toy.selects = seed % 2 == 0
    rig = project(settings={"gate": {"batch": dice.randint(2, 6)}})
    expected = {f"f{n}": dice.choice(["landed", *edits("")]) for n in range(9)}
    changes = [rig.change(dice.choice(edits(name)[result])) for name, result in expected.items()]
    results = {c.task: result for c, result in zip(changes, expected.values(), strict=True)}
    for change in changes:
        # An unnoticed change that also breaks something is refused, not asked for a test.
        if results[change.task] in ("returned", dice.choice(["refused", None])):
            change.noticing = Noticing(unnoticed=["a.py::f"])

    advance, moves = rig.branch.advance, []

    def checked_advance(old, new):
        whole_runs = [job for job in rig.jobs if not job.only]
        assert rig.repo.tree(new) in {rig.repo.tree(job.commit) for job in whole_runs}
        reading = toy.read(rig.repo.snapshot(new), "tests", "junit", None)
        assert reading.ok and reading.tests["a"] == "passed"
        moves.append(new)
        return advance(old, new)

    monkeypatch.setattr(rig.branch, "advance", checked_advance)
    start, waiting = rig.tip, dice.sample(changes, len(changes))
    while waiting:
        size = dice.randint(1, 7)
        submitted, waiting = waiting[:size], waiting[size:]
        assert [decided.change for decided in rig.gate.submit(submitted)] == submitted

    decisions = rig.journal.events(Decided)
    assert sorted((d.change.task, d.result) for d in decisions) == sorted(results.items())
    assert moves and rig.repo.first_parents(start, rig.tip) == moves
    assert {name for name in expected if rig.read(name)} == {
        name for name, result in expected.items() if result == "landed"
    }
