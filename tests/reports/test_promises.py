"""The table of promises says no more than Colony has seen."""

import pytest

from colony.gate.state import KEY, SavedGate
from colony.plan.models import Promise
from colony.project.goal import Goal
from colony.project.run_goal import keep_goal
from colony.reports.report import report, report_document
from colony.sensors.baseline import first_baseline
from colony.sensors.reading import Reading
from colony.settings import Sensor
from colony.ui import markdown, terminal
from colony.ui.html import page
from tests.support.screens import drawn

RESULTS = {"a.py::one": "passed", "a.py::two": "passed", "b.py::two": "passed"}
RESULTS |= {"b.py::skips": "skipped", "c.py::fails": "failed", "c.py::wavers": "passed"}
PER_TEST = Sensor(kind="junit", command="pytest"), Reading(ok=True, tests=RESULTS)


def measured(night, commit=None, **sensors):
    chosen = {name: sensor for name, (sensor, _) in sensors.items()}
    flaky = {"tests": ["c.py::wavers"]}
    night.journal.save(KEY, SavedGate(tip=night.tip, sensors=chosen, flaky=flaky))
    for name, (sensor, reading) in sensors.items():
        night.journal.save(f"baseline:{name}", first_baseline(sensor, commit or night.tip, reading))


def states(night, *promises):
    night.plan.promises = [Promise(index=n, text=f"P{n}", **p) for n, p in enumerate(promises)]
    items = report(night.save()).promises.items
    return [(item.state, *(test.result for test in item.tests)) for item in items]


def test_a_promise_is_shown_only_if_all_of_its_tests_passed_on_the_tip(night):
    measured(night, tests=PER_TEST, build=(Sensor(command="make"), Reading(ok=True)))
    tried = {"tried": "Ran it", "tried_in": night.turn("validator").iteration}
    cases = [
        ({"tests": ["one", "a.py"]}, ("shown", "passed", "passed")),
        ({"tests": ["one", "gone"]}, ("not-shown", "passed", "missing")),
        ({"tests": ["b.py"]}, ("not-shown", "skipped")),
        ({"tests": ["two"]}, ("not-shown", "ambiguous")),
        ({"tests": ["wavers"]}, ("not-shown", "flaky")),
        ({"tests": ["fails"], **tried}, ("not-shown", "failed")),
        ({"tests": ["skips"], **tried}, ("tried", "skipped")),
        (tried, ("tried",)),
        ({"tried": "An earlier validator ran it", "tried_in": 99}, ("not-shown",)),
        ({}, ("not-shown",)),
    ]
    assert states(night, *(promise for promise, _ in cases)) == [state for _, state in cases]


def test_a_crashed_validator_has_tried_nothing(night):
    crashed = night.turn("validator", ending="crashed")
    assert states(night, {"tried": "Ran it", "tried_in": crashed.iteration}) == [("not-shown",)]


def test_a_background_sensor_that_is_behind_shows_nothing(night):
    sensor, reading = PER_TEST
    measured(night, "earlier", slow=(sensor.model_copy(update={"when": "watch"}), reading))
    assert states(night, {"tests": ["one"]}) == [("not-shown", "not-run")]


@pytest.mark.parametrize(("ok", "state"), [(True, "unchecked"), (False, "not-shown")])
def test_an_exit_code_does_not_show_that_a_test_ran(night, ok, state):
    measured(night, check=(Sensor(command="./check"), Reading(ok=ok)))
    assert states(night, {"tests": ["one"]})[0][0] == state
    assert "gives only an exit code" in markdown.body(report(night.paths))


def test_every_form_opens_with_the_promises_and_then_the_assumptions(night):
    measured(night, tests=PER_TEST)
    keep_goal(night.journal, Goal("A larger goal"))
    night.plan.cadence.planned_goal = "of an earlier goal"
    night.plan.promises = [
        Promise(index=0, text="Times are in UTC", assumed=True),
        Promise(index=1, text="Adds <b>up</b>", tests=["one"]),
    ]
    view = report(night.save())
    document = terminal.TerminalDocument(report_document(view))
    order = [
        "What the goal promises (1)",
        "1 shown by tests.",
        "goal has changed",
        "a.py::one (passed)",
    ]
    order += ["What the planner assumed (1)", "Times are in UTC", "What proves it"]
    for text in (drawn(document), markdown.body(view), page(view)):
        places = [text.index(words) for words in order]
        assert places == sorted(places)
    assert "<b>up" not in page(view) + markdown.body(view)
    assert "shown Adds <b>up</b>" in drawn(terminal.closing(night.paths))


def test_a_plan_with_no_list_says_so(calm):
    assert report_document(report(calm)).sections[0].text.startswith("The plan lists none")
