import random

import pytest

from colony.gate.batching import around, groups, without
from colony.gate.bisection import first_bad

pytestmark = pytest.mark.slow


def results(rig, *edits):
    return [decided.result for decided in rig.gate.submit([rig.change(e) for e in edits])]


def test_a_batch_is_one_tested_merge_whose_tasks_can_be_reverted_alone(project):
    rig = project()
    start = rig.tip
    edits = [{f"f{n}": "new", f"checks/tests.{n}": f"t{n}: f('f{n}') > ''"} for n in range(16)]
    decisions = rig.gate.submit([rig.change(edit) for edit in edits])
    assert [job.commit for job in rig.jobs] == [rig.tip]
    assert rig.repo.parents(rig.tip) == [start, decisions[-1].commit]
    assert rig.repo.first_parents(start, decisions[-1].commit) == [d.commit for d in decisions]
    assert {(d.result, d.tip, d.tests_added) for d in decisions} == {("landed", rig.tip, 1)}
    assert rig.revert(decisions[3]).result == "landed"
    assert [rig.read(f"f{n}") for n in (2, 3, 4)] == ["new", None, "new"]


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        ({"a": "bad"}, "refused"),
        ({"checks/tests.new": "new: False"}, "refused"),
        ({"cannot-run": ""}, "refused"),
        ({"polluter": "on"}, "refused"),
        ({"goal.md": "Less."}, "refused"),
        ({"checks/tests": "steady: True"}, "held"),
        ({}, "held"),
    ],
)
def test_one_change_costs_the_others_nothing(project, edit, result):
    rig = project({"checks/tests.order": "order: not (full and f('polluter'))"})
    found = results(rig, {"b": "1"}, {"c": "1"}, edit, {"d": "1"}, {"e": "1"})
    assert found == ["landed", "landed", result, "landed", "landed"]
    start = rig.repo.resolve("main")
    assert [file.path for file in rig.repo.changes(start, rig.tip)] == ["b", "c", "d", "e"]


def test_the_changes_on_either_side_of_a_bad_one_share_a_run(project):
    rig = project()
    assert results(rig, {"b": "1"}, {"a": "bad"}, {"c": "1"}) == ["landed", "refused", "landed"]
    assert rig.suite_runs == 2  # on top of them, the bad one has the tree that has just failed


def test_two_changes_that_fail_only_together_never_both_land(project):
    rig = project({"checks/tests.both": "both: not (f('b') and f('c'))"})
    assert results(rig, {"b": "1"}, {"c": "1"}) == ["landed", "conflict"]
    assert rig.read("c") is None


def test_a_gain_does_not_cover_a_loss_in_the_same_batch(project):
    files = {"checks/size": "x: 50 + len(f('up')) - len(f('down'))", "checks/tests.p": "p[1]: True"}
    rig = project(files, {"size": {"kind": "number"}})
    assert results(rig, {"up": "12345"}, {"down": "12"}) == ["landed", "refused"]
    swap = {"checks/tests.p": None}, {"checks/tests.q": "p[2]: True"}
    assert results(rig, *swap) == ["held", "landed"]


def test_a_conflict_names_the_files_and_the_tasks(project):
    rig = project({"b": "old\n"})
    first, second = rig.gate.submit([rig.change({"b": "one\n"}), rig.change({"b": "two\n"})])
    assert (first.result, second.result) == ("landed", "conflict")
    assert (second.conflicts, second.conflicts_with) == (["b"], ["T-001"])


def test_a_conflict_with_a_batch_mate_that_fails_is_none(project):
    rig = project({"b": "old\n"})
    assert results(rig, {"b": "one\n", "a": "bad"}, {"b": "two\n"}) == ["refused", "landed"]
    assert rig.read("b") == "two\n"


@pytest.mark.parametrize(("selects", "share"), [(True, 0.4), (False, 0.8)])
def test_batches_save_suite_runs_with_one_change_in_ten_bad(project, toy, selects, share):
    toy.selects = selects
    rig = project({"checks/tests.all": "\n".join(f"t{n}: f('f{n}') != 'bad'" for n in range(33))})
    bad = set(random.Random(0).sample(range(32), 3))
    for numbers in (range(16), range(16, 32)):
        found = results(rig, *({f"f{n}": "bad" if n in bad else "ok"} for n in numbers))
        assert found == ["refused" if n in bad else "landed" for n in numbers]

    def suite_runs():
        return rig.suite_runs if selects else len(rig.jobs)

    batched = suite_runs()
    rig.jobs.clear()
    alone = rig.change({"f32": "bad"}, on=rig.repo.resolve("main"))
    assert rig.gate.submit([alone])[0].result == "refused"
    assert batched <= share * (29 + 3 * suite_runs())


def test_bisection_finds_the_first_bad_one_and_never_runs_the_last():
    for size in range(1, 34):
        for culprit in range(size):
            asked = []
            found = first_bad(range(size), lambda n, c=culprit, a=asked: a.append(n) or n >= c)
            assert found == culprit
            assert size - 1 not in asked
            assert len(asked) <= (size - 1).bit_length()


def test_splitting_keeps_every_change_and_makes_every_group_smaller():
    assert groups(range(6), lambda n: n == 1, 3) == [[0, 2, 3], [4, 5], [1]]
    assert around([0, 1, 2], 0) == [[0], [1, 2]]
    assert without([0, 1, 2, 3], lambda n: n == 1) == [[0, 2, 3], [1]]
    assert (
        without([0, 1, 2], lambda n: True) == without([0, 1, 2], lambda n: False) == [[0], [1, 2]]
    )
