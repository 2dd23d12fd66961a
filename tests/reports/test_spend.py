"""Unknown is never zero, partly known is "at least", and estimates say so."""

import random

import pytest

from colony.journal.events import TurnStarted, Usage
from colony.reports.explain import explain
from colony.reports.log import log
from colony.reports.report import report
from colony.reports.spend import total
from colony.reports.status import status

PRICED = Usage(input_tokens=1000, output_tokens=500, cost=1.25)


@pytest.mark.parametrize(
    ("usages", "text"),
    [
        ([], "nothing spent"),
        ([PRICED, PRICED], "$2.50, 3k tokens"),
        ([Usage()], "spend unknown"),
        ([Usage(output_tokens=999)], "cost unknown, 999 tokens"),
        ([PRICED, Usage()], "at least $1.25, at least 1.5k tokens"),
        ([PRICED, Usage(input_tokens=500)], "at least $1.25, 2k tokens"),
        ([PRICED, Usage(cost=1, estimated=True)], "$2.25 (estimate), at least 1.5k tokens"),
        ([Usage(cost=0.002, input_tokens=0)], "$0.0020, 0 tokens"),
        ([Usage(cost=0, input_tokens=0)], "$0.00, 0 tokens"),
    ],
)
def test_a_run_and_a_task_say_what_is_known(night, usages, text):
    task = night.task("Parse")
    for usage in usages:
        night.turn("implementer", task, usage=usage)
    paths = night.save()
    assert status(paths).spend.text == text
    assert report(paths).spend.text == text
    assert explain(paths, task.id).spend.text == text


def test_a_turn_that_never_ended_has_spent_something(night):
    night.turn("implementer", usage=PRICED)
    night.add(TurnStarted(iteration=2, role="reviewer", slot=0, agent="claude"))
    view = report(night.save())
    assert view.spend.cost_text == "at least $1.25"
    assert view.spend_by_role["reviewer"].text == "spend unknown"


def test_the_sum_in_sql_equals_the_sum_of_the_iterations(night):
    dice = random.Random(7)
    for _ in range(60):
        usage = Usage(
            input_tokens=dice.choice([None, 0, 1200]),
            output_tokens=dice.choice([None, 0, 35]),
            cost=dice.choice([None, 0, 0.5]),
            estimated=dice.random() < 0.1,
        )
        night.turn(dice.choice(["implementer", "reviewer"]), usage=usage)
    paths = night.save()
    assert report(paths).spend == total(one.spend for one in log(paths, None).iterations.items)


def test_a_landing_counts_attempts_of_earlier_runs_and_a_run_only_its_own(night):
    task = night.task("Parse")
    night.turn("implementer", task, usage=PRICED, ending="timeout")
    night.end("stopped", "Out of time.")
    night.start()
    night.turn("implementer", task, usage=PRICED)
    night.land(task)
    view = report(night.save())
    (landing,) = view.landings.items
    assert (landing.attempts, landing.spend.cost, view.spend.cost) == (2, 2.5, 2.5)
    assert view.spend_of_run.cost == report(night.paths, 2).spend.cost == 1.25
