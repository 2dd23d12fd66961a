"""What agents and people may do to tasks."""

import pytest

from colony.errors import ColonyError
from colony.operations.commands import (
    AddComment,
    CastVote,
    Claim,
    Create,
    EditSubtask,
    Split,
    Update,
)
from colony.operations.decisions import Approve, Reject, Retry, Revert
from colony.operations.verdicts import GiveVerdict
from colony.plan.lifecycle import fail_attempt
from colony.plan.models import Actor, Done, Outsider
from colony.plan.ranking import ready, shelved
from colony.plan.tasks import find
from tests.plan.support import PERSON, begin, edit, hold, set_fields, task


def refused(store, operation, actor, words):
    before = store.path.read_bytes()
    with pytest.raises(ColonyError, match=words):
        store.apply([operation], actor)
    assert store.path.read_bytes() == before


def shelve(store, id):
    for iteration in (90, 91):
        voter = Outsider(iteration=iteration, role="reviewer")
        store.apply([CastVote(id=id, value=-1, reason="no")], voter)


def test_an_agents_done_is_a_claim_that_it_can_take_back(store):
    agent = begin(store, 1, task="T-001")
    store.apply([Update(id="T-001", status="done")], agent)
    assert store.read().turns[0].claims_done
    assert task(store, "T-001").status == "in-progress"
    store.apply([Update(id="T-001", status="open")], agent)
    assert not store.read().turns[0].claims_done
    assert task(store, "T-001").status == "in-progress"


@pytest.mark.parametrize(
    "operation",
    [Update(id="T-001", status="done"), Create(title="x"), AddComment(id="T-001", text="x")],
)
def test_an_iteration_with_no_turn_cannot_write(store, operation):
    begin(store, 2, task="T-001")
    refused(store, operation, Actor(iteration=1, role="implementer"), "has ended")


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (Update(id="T-003", status="done"), "have not claimed"),
        (Update(id="T-003", status="blocked", reason="?"), "have not claimed"),
        (Update(id="T-001", status="dropped"), "Only a person"),
        (Update(id="T-001", status="blocked"), "needs a question"),
        (Update(id="T-002", title="Mine now"), "claimed by iteration 2"),
        (Update(id="T-002", status="open"), "claimed by iteration 2"),
        (EditSubtask(id="T-002", action="add", text="x"), "claimed by iteration 2"),
        (Split(id="T-002", titles=["a", "b"]), "claimed by iteration 2"),
        (Claim(id="T-002"), "claimed by iteration 2"),
        (Update(id="T-004", status="open"), "is done"),
        (Update(id="T-005", status="open"), "Only a person"),
        (Split(id="T-005", titles=["a", "b"]), "Only a person"),
        (Claim(id="T-005"), "is blocked"),
        (Claim(id="T-006"), "waits for T-003"),
        (Update(id="T-003", after=["T-006"]), "cycle"),
        (Update(id="T-003", after=["T-003"]), "cycle"),
        (Claim(id="T-099"), "no task T-099"),
        (EditSubtask(id="T-001", action="done", index=-1), "no subtask"),
        (AddComment(id="T-001", text="x" * 20_001), "limit is 20,000"),
        (Create(title=" "), "title is empty"),
        (GiveVerdict(passed=True, evidence="x"), "Only a running validator"),
        (Retry(id="T-005"), "Only a person"),
    ],
)
def test_what_an_implementer_may_not_do(store, operation, words):
    store.apply(
        [
            Create(title="Done"),
            Update(id="T-004", status="done"),
            Create(title="Blocked"),
            Update(id="T-005", status="blocked", reason="Which?"),
            Create(title="Later", after=["T-003"]),
        ],
        PERSON,
    )
    agent = begin(store, 1, task="T-001")
    begin(store, 2, task="T-002")
    refused(store, operation, agent, words)


def test_a_claim_swaps_tasks_but_not_to_one_just_created(store):
    agent = begin(store, 1, task="T-001")
    store.apply([Update(id="T-001", status="done"), Claim(id="T-001")], agent)
    assert store.read().turns[0].claims_done
    store.apply([Create(title="Easier"), Claim(id="t-2")], agent)
    turn = store.read().turns[0]
    assert (turn.task, turn.claims_done) == ("T-002", False)
    assert (task(store, "T-001").status, task(store, "T-001").claimed_by) == ("open", None)
    refused(store, Claim(id="T-004"), agent, "created in this iteration")
    refused(store, Claim(id="T-003"), begin(store, 2, "reviewer"), "Only an implementer")
    store.apply([Claim(id="T-004")], begin(store, 3))
    assert store.read().turns[2].task == "T-004"


def test_a_persons_comment_answers_a_question(store):
    agent = begin(store, 1, task="T-001")
    store.apply([Update(id="T-001", status="blocked", reason="Which port?")], agent)
    store.apply([AddComment(id="T-001", text="80, I guess")], agent)
    assert task(store, "T-001").blocked.reason == "Which port?"
    store.apply([AddComment(id="T-001", text="8080")], PERSON)
    assert task(store, "T-001").status == "open"
    assert task(store, "T-001") not in ready(store.read()), "its asker is still running"
    edit(store, lambda plan: plan.turns.clear())
    assert ready(store.read())[0].id == "T-001"


def test_a_split_passes_everything_on(store):
    store.apply([Update(id="T-002", after=["T-001"], paths=["src/*"])], PERSON)
    store.apply([Update(id="T-003", after=["T-002"])], PERSON)
    set_fields(store, "T-002", work="c1", kind="cleanup")
    agent = begin(store, 1, task="T-002")
    store.apply([Update(id="T-002", status="done"), Split(id="T-002", titles=["a", "b"])], agent)
    plan = store.read()
    assert (plan.tasks[1].status, plan.tasks[2].depends_on) == ("dropped", ["T-004", "T-005"])
    assert [(t.depends_on, t.paths, t.kind, t.work, t.split_from) for t in plan.tasks[3:]] == [
        (["T-001"], ["src/*"], "cleanup", "c1", "T-002"),
        (["T-001"], ["src/*"], "cleanup", None, "T-002"),
    ]
    assert (plan.turns[0].task, plan.turns[0].claims_done) == ("T-002", False)
    refused(store, Update(id="T-002", status="done"), agent, "dropped")
    refused(store, Create(title="x", after=["T-002"]), agent, "T-004, T-005")


def test_verdicts_come_from_validators_and_reviewers_of_held_changes(store):
    verdict = GiveVerdict(passed=False, evidence="Login fails.")
    hold(store, "T-001")
    refused(store, verdict, begin(store, 2, "reviewer"), "Only a running")
    refused(store, verdict, PERSON, "colony approve")
    refused(store, verdict, Outsider(iteration=3, role="validator"), "Only a running")
    validator = begin(store, 3, "validator")
    refused(store, GiveVerdict(passed=True, evidence=" "), validator, "evidence is empty")
    store.apply([verdict], validator)
    store.apply([verdict], begin(store, 4, "reviewer", "T-001"))
    assert [bool(turn.verdict) for turn in store.read().turns] == [False, True, True]


def test_a_validator_unshelves_only_what_agents_shelved(store):
    shelve(store, "T-001")
    store.apply([CastVote(id="T-002", value=-1, reason="no")], PERSON)
    refused(store, Update(id="T-001", status="open"), begin(store, 1), "is shelved")
    validator = begin(store, 2, "validator")
    store.apply([Update(id="T-001", status="open")], validator)
    store.apply([CastVote(id="T-002", value=1, reason="yes")], validator)
    refused(store, Update(id="T-002", status="open"), validator, "A person shelved")
    assert [shelved(each) for each in store.read().tasks] == [False, True, False]


def test_agents_cannot_put_off_a_repair(store):
    set_fields(store, "T-003", kind="repair")
    shelve(store, "T-003")
    assert ready(store.read())[0].id == "T-003"
    refused(store, Update(id="T-003", after=["T-001"]), begin(store, 1), "Only a person")


@pytest.mark.parametrize("status", ["done", "dropped", "open"])
def test_a_person_takes_a_task_from_the_gate_and_from_its_turn(store, status):
    hold(store, "T-001")
    agent = begin(store, 2, task="T-002")
    store.apply([Update(id=id, status=status) for id in ("T-001", "T-002")], PERSON)
    plan = store.read()
    assert (plan.queue, plan.turns[0].task, plan.tasks[0].work) == ([], None, "c1")
    assert plan.tasks[0].done == (Done(by="person") if status == "done" else None)
    refused(store, Update(id="T-002", status="done"), agent, "T-002")


def test_a_persons_claim_keeps_agents_off(store):
    store.apply([Claim(id="T-001")], PERSON)
    assert [each.id for each in ready(store.read())] == ["T-002", "T-003"]
    refused(store, Claim(id="T-001"), begin(store, 1, task="T-002"), "claimed by a person")
    refused(store, Claim(id="T-002"), PERSON, "claimed by iteration 1")


def test_an_outsider_cannot_use_a_running_turn_or_finish_a_task(store):
    begin(store, 1, task="T-001")
    outsider = Outsider(iteration=1, role="implementer")
    refused(store, Update(id="T-001", status="done"), outsider, "claimed by iteration 1")
    store.apply([Claim(id="T-002"), Update(id="T-002", status="done")], outsider)
    assert task(store, "T-002").status == "in-progress"


def test_approving_and_rejecting_a_held_change(store):
    hold(store, "T-001")
    hold(store, "T-002")
    store.apply([Approve(id="t1", reason="Fine."), Reject(id="t2", reason="Keep it.")], PERSON)
    (change,) = store.read().queue
    assert (change.task, change.held, change.approval.reason) == ("T-001", False, "Fine.")
    second = task(store, "T-002")
    assert (second.status, second.work, second.attempts) == ("open", "c1", 1)
    assert "Keep it." in second.feedback
    refused(store, Approve(id="T-002"), PERSON, "no held change")


def test_failed_attempts_block_with_their_reasons_until_a_retry(store):
    store.apply([Update(id="T-002", after=["T-001"])], PERSON)
    for number in (1, 2):
        edit(store, lambda plan, n=number: fail_attempt(find(plan, "T-001"), n, f"cause {n}", 2))
    assert task(store, "T-001").blocked.reason.splitlines() == [
        "2 attempts failed.",
        "Iteration 1: cause 1",
        "Iteration 2: cause 2",
    ]
    refused(store, Retry(id="T-002"), PERSON, "Needs T-001, which is blocked")
    shelve(store, "T-003")
    store.apply([Retry(id="T-001"), Retry(id="T-003")], PERSON)
    assert {each.id for each in ready(store.read())} == {"T-001", "T-003"}
    assert (task(store, "T-001").attempts, task(store, "T-002").status) == (0, "open")


def test_a_revert_is_queued_once_and_only_for_a_landed_commit(store):
    refused(store, Revert(id="T-001"), PERSON, "no commit")
    set_fields(store, "T-001", status="done", done=Done(by="landing", commit="c9", iteration=4))
    store.apply([Revert(id="T-001", reason="Slow.")], PERSON)
    assert [(c.kind, c.commit, c.note) for c in store.read().queue] == [("revert", "c9", "Slow.")]
    refused(store, Revert(id="T-001"), PERSON, "already waiting")
