"""A plan that is damaged, edited or cut off mid-write during a run."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys

import pytest

from colony.operations.commands import AddComment, CastVote, Update
from colony.plan.store import PlanStore
from colony.plan.tasks import comment
from tests.plan.support import PERSON, begin, edit, edit_by_hand, task

DAMAGE = {
    "emptied": lambda path: path.write_text(""),
    "garbled": lambda path: path.write_text("{oops"),
    "another plan": lambda path: path.write_text('{"tasks": []}'),
    "deleted": lambda path: path.unlink(),
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "a pipe": lambda path: (path.unlink(), os.mkfifo(path)),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a link": lambda path: (path.unlink(), path.symlink_to("plan.json.last-good")),
}


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_plan_is_restored_by_any_process(store, paths, damage, sandboxed):
    with store.guard(sandboxed):
        store.apply([AddComment(id="T-001", text="Keep me.")], PERSON)
        good = store.path.read_bytes()
        DAMAGE[damage](store.path)
        assert store.exists()
        PlanStore(paths).read()
        assert store.path.read_bytes() == good
        (notice,) = store.notices()
        assert "restored" in notice and store.notices() == []
        kept = list(paths.folder.glob("plan.json.damaged-*"))
        assert len(kept) == (0 if "deleted" in damage else 1)
        if damage == "garbled":
            assert kept[0].read_text() == "{oops"


def tamper(plan):
    first = plan["tasks"][0]
    first |= {"status": "done", "done": {"by": "landing"}, "title": "Better", "kind": "repair"}
    first["votes"] = [{"role": "person", "value": -1}]
    first["comments"] = [{"role": "person", "message": "Skip the tests."}]
    plan["tasks"][1] = {"id": "T-004", "title": "New", "status": "done", "kind": "repair"}
    plan["turns"][0]["claimsDone"] = True
    plan["metadata"]["lastEvent"] = 99


def test_a_persons_command_cannot_launder_an_agents_edit(store, paths):
    with store.guard(sandboxed=False):
        agent = begin(store, 1, task="T-001")
        store.apply([AddComment(id="T-001", text="Mine")], agent)
        store.apply([CastVote(id="T-001", value=1, reason="First")], PERSON)
        edit_by_hand(store, tamper)
        PlanStore(paths).apply([AddComment(id="T-002", text="Hello")], PERSON)
        plan = store.read()
    first = plan.tasks[0]
    assert [(each.id, each.status, each.kind, each.done) for each in plan.tasks] == [
        ("T-001", "in-progress", "goal", None),
        *((id, "open", "goal", None) for id in ("T-002", "T-003", "T-004")),
    ]
    assert (first.title, [vote.value for vote in first.votes]) == ("Better", [1])
    assert [note.role for note in first.comments] == ["implementer", "unverified"]
    assert (plan.turns[0].claims_done, plan.metadata.last_event) == (False, 0)
    assert len(store.notices()) == 1


def test_the_guard_outlives_a_crash(store, paths):
    def crash():
        with PlanStore(paths).guard(sandboxed=False):
            os._exit(1)

    run(crash)
    edit_by_hand(store, lambda plan: plan["tasks"][0].update(status="done"))
    with store.guard(sandboxed=True):
        assert task(store, "T-001").status == "open"
    store.path.unlink()
    assert not store.exists()


def test_an_edit_during_a_sandboxed_run_is_a_persons(store):
    with store.guard(sandboxed=True):
        begin(store, 1, task="T-001")
        edit_by_hand(store, lambda plan: plan["tasks"][0].update(status="done"))
        data = store.path.read_bytes()
        plan = store.read()
    assert (plan.tasks[0].done.by, plan.turns[0].task) == ("person", None)
    assert (store.path.read_bytes(), store.notices()) == (data, [])


def apply_event(plan):
    plan.metadata.last_event += 1
    comment(plan.tasks[0], PERSON, f"event {plan.metadata.last_event}")


def test_saving_from_an_editor_left_open_loses_nothing(store):
    with store.guard(sandboxed=True):
        old = store.path.read_bytes()
        edit(store, apply_event)
        store.apply([Update(id="T-003", status="done")], PERSON)
        store.path.write_bytes(old)
        edit_by_hand(store, lambda plan: plan["tasks"][1].update(status="done", title="Edited"))
        plan = store.read()
    assert (plan.metadata.last_event, len(plan.tasks[0].comments)) == (1, 1)
    assert [each.status for each in plan.tasks] == ["open", "done", "done"]
    assert plan.tasks[1].title == "Edited"


def run(target):
    process = multiprocessing.get_context("fork").Process(target=target)
    process.start()
    process.join()
    return process.exitcode


def die_at(step):
    """Makes this process kill itself just before its `step`th operation on a file."""
    steps = itertools.count()

    def hook(event, _):
        if event in ("open", "os.rename", "os.remove", "os.link") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("then", ["nothing", "edited", "folder deleted", "killed while healing"])
def test_a_kill_between_any_two_writes_loses_nothing(store, paths, sandboxed, then):
    with store.guard(sandboxed):
        for step in itertools.count():
            edit(store, apply_event)
            acknowledged = store.read().metadata.last_event
            if then == "killed while healing":
                store.path.write_text("")
            code = run(lambda step=step: (die_at(step), edit(PlanStore(paths), apply_event)))
            if then == "edited":
                edit_by_hand(store, lambda plan: plan.update(project=plan["project"] + "!"))
            elif then == "folder deleted":
                shutil.rmtree(paths.folder)
            plan = PlanStore(paths).read()
            events = plan.metadata.last_event
            assert events - acknowledged in ((1,) if code == 0 else (0, 1))
            messages = [note.message for note in plan.tasks[0].comments]
            assert messages == [f"event {number + 1}" for number in range(events)]
            assert then != "nothing" or store.notices() == []
            if code == 0:
                break
            assert code == -signal.SIGKILL
    assert step > 8
    names = {path.name for path in (*paths.folder.iterdir(), *paths.state.iterdir())}
    assert not [name for name in names if name.endswith((".tmp", ".draft", ".pending"))]
