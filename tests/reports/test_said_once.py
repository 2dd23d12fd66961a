"""Real test names and bodies are long. What a person reads first stays short, and says it once."""

from colony.journal.events import Noted, TurnEnded, Usage, Waited
from colony.plan.models import Blocked, Hold
from colony.reports import phrases
from colony.reports.event_text import EventText, describe_event
from colony.reports.explain import explain, explanation_document
from colony.reports.report import report
from colony.reports.status import status, status_document
from colony.ui.progress import progress_line
from colony.ui.terminal import TerminalDocument
from tests.support.screens import drawn

HOLDS = [
    Hold(kind="test-gone", subject=f"{n} {'should work ' * 8}", detail=f"body {n}\n" * 50)
    for n in range(20)
]


def test_status_shows_one_long_loss_and_explain_shows_all(night):
    task = night.task("Tidy", status="in-progress")
    night.turn("implementer", task)
    night.plan.queue.append(night.hold(task, HOLDS, ""))
    paths = night.save()

    brief = drawn(TerminalDocument(status_document(status(paths))))
    assert "body 0" in brief and "body 1" not in brief and "colony explain T-001" in brief
    assert (
        drawn(TerminalDocument(explanation_document(explain(paths, "T-001")))).count("body 19")
        == 50
    )
    assert phrases.hold_names(HOLDS).endswith("should work and 19 more")


def test_a_limit_is_a_wait_and_neither_an_attempt_nor_other_trouble(night):
    task = night.task("Parse")
    night.turn("implementer", task, ending="usage-limit")
    night.add(Waited(agent="claude", until=night.now + 60, reason="Usage limit."))
    night.turn("implementer", task)
    night.land(task)
    view = report(night.save())

    assert (view.landings.items[0].attempts, view.waits.total, view.incidents.total) == (1, 1, 0)


def test_a_blocked_task_stands_once_with_what_its_last_change_gave_up(night):
    task = night.task("Tidy")
    for _ in range(3):
        night.turn("implementer", task)
        night.decide(night.change(task), "held", "It needs approval: these.", holds=HOLDS)
    task.status, task.blocked = "blocked", Blocked(cause="attempts", reason="3 attempts failed.")
    night.add(Noted(text="T-001 is blocked", warning=True, task=task.id))
    paths = night.save()

    assert (report(paths).needs.total, report(paths).incidents.total) == (1, 0)
    told = drawn(TerminalDocument(explanation_document(explain(paths, "T-001"))))
    assert told.count("test gone: 0 ") == 1 and "It needs approval" not in told


def test_a_line_says_nothing_of_spend_that_nobody_reported():
    turn = TurnEnded(iteration=1, role="simplifier", slot=0, agent="mine", ending="finished")
    assert progress_line(describe_event(turn)) == "Iteration 1 (simplifier) finished"
    turn.usage = Usage(output_tokens=9)
    assert progress_line(describe_event(turn)) == "Iteration 1 (simplifier) finished (9 tokens)"


def test_a_line_goes_on_past_a_colon():
    told = EventText(kind="note", text="Fell", detail=f"{'x' * 50} failed:\nthe cause\nthe trace")
    assert progress_line(told).endswith("failed: the cause")
