"""Who may change the goal's promises, and what the planner may do to tasks."""

import json

import pytest

from colony.errors import ColonyError
from colony.operations.commands import Create, Update
from colony.operations.promises import AddPromise, EditPromise, NameTests, NoteTried
from colony.operations.queries import Query
from colony.operations.requests import encode, perform, respond
from colony.operations.verdicts import GiveVerdict
from colony.plan.lifecycle import fail_attempt
from tests.plan.support import PERSON, begin, edit, task
from tests.plan.test_commands import plan


def send(store, actor, *operations):
    """Through the inbox's own decoding, so an operation that agents cannot send fails."""
    reply = json.loads(respond(store, encode(list(enumerate(operations, 1))), actor))
    return reply.get("output") or reply["cause"]


def test_a_batch_keeps_indexes_and_a_reworded_promise_loses_its_tests(store, tmp_path):
    script = """
        promise add "Saves"
        promise add "-v prints more"
        promise assume "Times are in UTC"
        promise add "Loads"
        promise add "Loads"
        promise show 1 "tests/test_cli.py::test_verbose" "a title"
        promise show 3 tests/test_load.py
        promise remove 0
        promise update 3 "Loads any version"
        promise add "Prints"
        promise list
    """
    assert plan(tmp_path, "batch", script).splitlines()[-4:] == [
        "1. -v prints more [tests: tests/test_cli.py::test_verbose, a title]",
        "2. Assumed: Times are in UTC",
        "3. Loads any version",
        "4. Prints",
    ]


def test_only_the_planner_changes_promises_and_only_the_validator_shows_them(store):
    planner, author = begin(store, 0, "bootstrap"), begin(store, 1, task="T-001")
    validator = begin(store, 2, "validator")
    send(store, planner, AddPromise(text="Saves"), AddPromise(text="UTC", assumed=True))
    before = store.read().promises
    for actor, operation, words in [
        (author, AddPromise(text="More"), "only the planner or the validator"),
        (author, NameTests(index=0, tests=["a"]), "only the validator"),
        (planner, NoteTried(index=0, evidence="Ran it"), "Only a running validator"),
        (validator, EditPromise(action="remove", index=0), "only the planner"),
        (validator, NameTests(index=1, tests=["a"]), "is an assumption"),
        (validator, NameTests(index=7, tests=["a"]), "no promise 7"),
        (validator, NameTests(index=0, tests=[" "]), "is empty"),
    ]:
        assert words in send(store, actor, operation)
    assert store.read().promises == before

    verdict = GiveVerdict(passed=True, evidence="Fine")
    assert "as not shown: 0, 2." in send(store, validator, AddPromise(text="Loads"), verdict)
    shown = NameTests(index=0, tests=["a"]), NoteTried(index=2, evidence="Ran it")
    assert send(store, validator, *shown, verdict).endswith("Verdict recorded: pass.")


def test_a_batch_blocks_the_task_that_it_creates_and_the_reason_is_shown_once(store):
    ask = Update(id="key", status="blocked", reason="Which provider?")
    send(store, begin(store, 1, "reviewer"), Create(title="Send mail", name="key"), ask)
    assert task(store, "T-004").blocked.cause == "question"
    edit(store, lambda plan: fail_attempt(plan.tasks[0], 1, "It broke\ntest_a.", 1))

    def shown(id):
        return perform(store, [(0, Query(view="show", id=id))], PERSON)

    assert shown("T-004").count("Which provider?") == shown("T-001").count("It broke") == 1
    edit(store, lambda plan: fail_attempt(plan.tasks[1], 1, "It broke\ntest_b.", 3))
    assert shown("T-002").count("It broke") == 1
    store.apply([Update(id="T-004", status="open")], PERSON)
    assert "Which provider?" in shown("T-004")


def test_the_planner_of_a_changed_goal_drops_open_tasks_and_repeats_none(store):
    edit(store, lambda plan: setattr(plan.cadence, "planned_goal", "earlier"))
    author, planner = begin(store, 1, task="T-001"), begin(store, 0, "bootstrap")
    assert "Not created: T-002" in send(store, planner, Create(title="Two"))
    assert "needs a reason" in send(store, planner, Update(id="T-002", status="dropped"))
    for actor, id in ((planner, "T-001"), (author, "T-002")):
        with pytest.raises(ColonyError, match="Only a person"):
            store.apply([Update(id=id, status="dropped", reason="Not wanted")], actor)
    send(store, planner, Update(id="T-002", status="dropped", reason="Not wanted"))
    assert [each.status for each in store.read().tasks] == ["in-progress", "dropped", "open"]


def test_the_validator_may_correct_an_assumption_and_an_author_may_not(store):
    planner, author = begin(store, 0, "bootstrap"), begin(store, 1, task="T-001")
    send(store, planner, AddPromise(text="UTC", assumed=True))
    correction = EditPromise(action="update", index=0, text="Local time")
    assert "only the planner or the validator" in send(store, author, correction)
    send(store, begin(store, 2, "validator"), correction)
    assert [promise.text for promise in store.read().promises] == ["Local time"]
