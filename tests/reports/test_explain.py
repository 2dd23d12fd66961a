"""Why a task stands as it does, and what one iteration did."""

import pytest

from colony.errors import ColonyError
from colony.journal.events import TurnEnded, TurnStarted
from colony.plan.models import Done
from colony.reports.explain import explain, explanation_document
from colony.reports.log import iteration_document, iteration_log, log
from colony.ui.terminal import TerminalDocument
from tests.support.screens import drawn


@pytest.mark.parametrize(
    ("task", "state", "evidence", "command"),
    [
        ("T-001", "landed", "assert 10.01 == 10.0", "colony revert T-001"),
        ("T-002", "landed", "approved by the reviewer of iteration 4: The goal", "colony log 3"),
        ("T-003", "reverted", "not on its parent +0.90", "colony build"),
        ("T-003", "reverted", "Its revert's pass through the gate", "colony build"),
        ("T-001", "landed", "Its last pass through the gate", "colony revert T-001"),
        ("T-004", "blocked", "Iteration 8 (implementer, T-004) crashed", "colony retry T-004"),
        ("T-005", "blocked", "or on pay day?", "colony plan comment T-005 'your answer'"),
        ("T-006", "held", "test gone: tests/test_export.py::test_empty", "colony reject T-006"),
        ("t-6", "held", "reason │ An empty year is now an error.", "colony approve T-006"),
        ("T-007", "shelved", "The goal asks for no colours.", "colony retry T-007"),
        ("T-008", "blocked", "Needs T-004", "colony explain T-004"),
    ],
)
def test_each_fate_has_its_evidence_and_next_command(troubled, task, state, evidence, command):
    view = explain(troubled, task)
    assert view.state == state
    assert command in view.commands
    assert evidence in drawn(TerminalDocument(explanation_document(view)))


def test_a_refusal_shows_the_step_that_said_no(night):
    task = night.task("Parse")
    later = night.task("Store", after=[task])
    night.turn("implementer", task)
    night.decide(night.change(task), "refused", "test_a fails now.")
    paths = night.save()
    view = explain(paths, task.id)
    assert (view.state, view.steps[-1].name, view.steps[-1].passed) == (
        "refused",
        "baseline",
        False,
    )
    assert "test_a fails now." in view.why
    assert explain(paths, later.id).why == "It waits for T-001."


def test_done_on_a_persons_word_is_not_called_tested(night):
    task = night.task("Parse", status="done", done=Done(by="person"))
    view = explain(night.save(), task.id)
    assert (view.state, view.commands) == ("done", [])
    assert "did not test" in view.why


def test_unknown_names_are_errors_with_a_way_on(calm):
    with pytest.raises(ColonyError, match="no task T-099"):
        explain(calm, "T-099")
    with pytest.raises(ColonyError, match="no iteration 99"):
        iteration_log(calm, 99)


def test_an_iteration_has_its_gate_steps_and_transcript(calm):
    with calm.transcript(1).open("a") as transcript:
        transcript.write('{"at": 1, "kind": "mess')
    view = iteration_log(calm, 1, limit=2)
    assert (view.task, view.result, view.gate[0].steps[-1].name) == ("T-001", "landed", "land")
    assert [entry.text for entry in view.transcript.items] == ["46 passed", "Done."]
    assert "1 earlier left out; `colony log 1 --all`" in drawn(
        TerminalDocument(iteration_document(view))
    )


def test_the_bootstrap_is_iteration_0_and_a_pruned_transcript_is_no_error(calm):
    shown = drawn(TerminalDocument(iteration_document(iteration_log(calm, 0))))
    assert shown.startswith("Bootstrap: finished")
    assert "None is kept" in shown


def test_each_bootstrap_is_paired_with_its_own_end(night):
    night.turn("bootstrap", ending="outage")
    night.turn("bootstrap")
    assert [one.ending for one in log(night.save()).iterations.items] == ["outage", "finished"]


def test_an_implementer_that_claimed_another_task_is_listed_under_it(night):
    turn = {"iteration": 1, "role": "implementer", "slot": 0, "agent": "claude"}
    night.add(TurnStarted(task="T-001", title="Parse", **turn))
    night.add(TurnEnded(task="T-002", ending="finished", **turn))
    (one,) = log(night.save()).iterations.items
    assert (one.task, one.title) == ("T-002", "")
