"""What the report and the closing summary say."""

import pytest

from colony.errors import ColonyError
from colony.plan.models import Hold, Verdict
from colony.reports.report import closing_document, report, report_document
from colony.reports.status import status
from colony.ui import markdown, terminal
from colony.ui.html import page
from colony.ui.terminal import TerminalDocument
from tests.support import nights
from tests.support.screens import drawn, screen


def report_text(paths, run=None):
    return drawn(TerminalDocument(report_document(report(paths, run))))


def test_a_calm_night(calm):
    shown = report_text(calm)
    assert shown.startswith("Complete ledger · run 1 on colony/ledger")
    assert "What needs you Nothing." in shown
    assert "+104 -6 in 2 files · 3 tests added · tests: 40 → 43 passed" in shown
    assert "written in 1 turn ·" in shown
    assert "could not check statements in currencies other than euros." in shown
    assert "colony build" not in shown


@pytest.mark.parametrize("counted", [True, False])
def test_no_tests_added_is_said_only_where_a_sensor_counts_tests(night, counted):
    sensors = [sensor for sensor in night.sensors() if counted or sensor.kind != "junit"]
    night.sensors = lambda: sensors
    task = night.task("Parse")
    night.turn("implementer", task)
    night.land(task, tests=0)
    view = report(night.save())
    for document, places in ((closing_document(view), 1), (report_document(view), 2)):
        assert drawn(TerminalDocument(document)).count("0 tests added") == places * counted


def test_a_troubled_night(troubled):
    view = report(troubled)
    totals = {"landed": 3, "reverted": 1, "refused": 1, "added": 448, "removed": 28}
    assert dict(view.totals) == totals | {"tests_added": 14, "removed_by_hand": 0, "conflicts": 0}
    assert [one.reverted for one in view.landings.items] == [False, False, True]
    assert [one.kind for one in view.reverts.items] == ["regression", "reverted"]
    assert [(one.task, one.by) for one in view.approvals.items] == [
        ("T-002", "the reviewer of iteration 4")
    ]
    assert [one.task for one in view.shelved.items] == ["T-007"]
    assert (view.waits.total, view.incidents.total) == (1, 6)
    assert view.proof.flaky.items == ["tests/test_sync.py::test_retry"]
    assert view.proof.already_red[0].tests.total == 2


def test_the_three_forms_have_the_same_sections_in_the_same_order(troubled):
    view = report(troubled)
    titles = [section.title for section in report_document(view).sections]
    assert titles[:2] == ["What the goal promises", "What needs you (5)"]
    forms = {"\n{}\n": screen(TerminalDocument(report_document(view))), "<h2>{}</h2>": page(view)}
    forms["## {}\n"] = markdown.body(view).replace("\\", "")
    for heading, text in forms.items():
        positions = [text.index(heading.format(title)) for title in titles]
        assert positions == sorted(positions)


def test_the_closing_summary_is_short_and_complete(troubled):
    shown = drawn(terminal.closing(troubled))
    for words in ("T-001 Parse", "test_total", "T-007 Add", "at least $19.80", "approve T-006"):
        assert words in shown
    assert len(shown) < len(report_text(troubled)) * 0.6


@pytest.mark.parametrize(
    ("evidence", "proof", "doubt"),
    [
        ("Ran it. Not checked: email.", "Ran it.", "email."),
        ("Ran it.\n\n**Not checked:** email\n- Windows", "Ran it.", "email\n- Windows"),
        ("Ran it.\n## NOT CHECKED: email", "Ran it.", "email"),
        ("Ran it.", "Ran it.", None),
    ],
)
def test_what_was_not_checked_is_set_apart(night, evidence, proof, doubt):
    night.turn("validator", verdict=Verdict(passed=True, evidence=evidence))
    validation = report(night.save()).proof.validation
    assert (validation.evidence, validation.not_checked) == (proof, doubt)


def test_a_crashed_validator_proves_nothing(night):
    night.turn("validator", ending="crashed", verdict=Verdict(passed=True, evidence="Fine."))
    assert "The validator gave no verdict" in report_text(night.save())


def test_a_verdict_says_what_landed_after_it(night):
    night.turn("validator", verdict=Verdict(passed=True, evidence="Fine."))
    task = night.task("Parse")
    night.turn("implementer", task)
    night.land(task)
    assert "1 change landed since" in report_text(night.save())


def test_a_reviewers_no_is_a_refusal(night):
    task = night.task("Parse")
    night.turn("reviewer", task, verdict=Verdict(passed=False, evidence="The test is needed."))
    assert [one.detail for one in report(night.save()).refusals.items] == ["The test is needed."]


def test_an_earlier_run_is_reported_alone(night):
    for title in ("Parse", "Store"):
        task = night.task(title)
        night.turn("implementer", task)
        night.land(task)
        night.end("stopped", "Out of time.")
        night.start()
    paths = night.save()
    assert [one.title for one in report(paths, 1).landings.items] == ["Parse"]
    assert "There has been a later run." in report_text(paths, 1)
    with pytest.raises(ColonyError, match="no run 9"):
        report(paths, 9)


def test_what_a_person_does_in_the_morning_does_not_hide_the_night(night):
    task = night.task("Parse")
    night.turn("implementer", task)
    night.land(task)
    night.end("stopped", "Out of time.")
    night.slow = True
    night.measure()
    night.start(scope="gate", agent="")
    night.decide(night.change(task, kind="revert", commit=night.tip), "landed", commit="abc")
    night.end("complete", "Nothing is waiting.")
    paths = night.save()
    view = report(paths)
    assert (view.run.number, status(paths).run.state) == (1, "stopped")
    assert view.landings.items[0].reverted
    assert report(paths, 1).proof.score == view.health[-1].score > 0.9 > view.proof.score


def test_making_a_plan_is_not_meeting_the_goal(tmp_path):
    night = nights.Night(tmp_path)
    night.start(scope="plan")
    night.end("complete", "The plan has 3 tasks.")
    shown = report_text(night.save())
    assert shown.startswith("Planned")
    assert shown.endswith("colony build")


def test_long_lists_are_bounded_and_say_how_to_see_the_rest(tmp_path):
    paths = nights.large(tmp_path, tasks=500)
    view, everything = report(paths), report(paths, limit=None)
    assert (len(view.landings.items), len(everything.landings.items)) == (20, 495)
    assert (len(view.approvals.items), len(everything.approvals.items)) == (100, 125)
    assert view.landings.items == everything.landings.items[-20:]
    assert "475 earlier left out; `colony report --all` shows all." in report_text(paths)
    assert drawn(terminal.closing(paths)).count("by the reviewer") == 125
    assert len(page(view)) < 250_000
    body = markdown.body(everything, whole=True)
    assert 30_000 < len(body) < 65_536
    assert "did not fit" in body
    assert "colony retry T-100" in body
    assert "## Next" in body


def test_one_enormous_text_cannot_overflow_a_pull_request(night):
    huge = "語*" * 100_000
    night.plan.project = huge
    task = night.task(huge)
    task.status = "in-progress"
    night.plan.queue.append(night.hold(task, [Hold(kind="a", subject=huge, detail=huge)], huge))
    night.turn("validator", verdict=Verdict(passed=True, evidence=f"{huge} Not checked: {huge}"))
    night.end("stopped", huge, fix=huge)
    view = report(night.save())
    for whole in (False, True):
        assert len(markdown.body(view, whole).encode()) < 65_536


def test_a_dip_in_health_survives_thinning(night):
    with night.journal.together():
        for number in range(1000):
            night.slow = number == 501
            night.measure()
    curve = report(night.save()).health
    assert len(curve) <= 202
    assert min(point.score for point in curve) < 0.7
