from functools import partial

import pytest

from colony.gate import breaker
from colony.journal.events import BreakerMoved, BreakerState
from colony.journal.store import Journal
from colony.settings import BreakerSettings

LIMITS = BreakerSettings()


def after_scores(first, *scores):
    state = breaker.measured(BreakerState(), LIMITS, first, passing=False)
    for score in scores:
        state = breaker.measured(breaker.landed(state, LIMITS, False), LIMITS, score, passing=False)
    return state.state


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.62, 0.59], "open"),
        ([1, 0.95, 0.9, 0.84], "open"),
        ([1, 0.85], "closed"),
        ([1, *[0.9] * 11, 0.8], "closed"),
        ([0.3, 0.3, 0.4, 0.5], "closed"),
    ],
)
def test_it_opens_on_a_fall_and_not_on_a_poor_start(scores, expected):
    assert after_scores(*scores) == expected


@pytest.mark.parametrize(("landings", "expected"), [("R.R.R", "open"), ("R........RR", "closed")])
def test_it_opens_on_three_reverts_in_the_window(landings, expected):
    state = BreakerState()
    for landing in landings:
        state = breaker.landed(state, LIMITS, revert=landing == "R")
    assert state.state == expected


@pytest.mark.parametrize(
    ("attempts", "workers", "expected"),
    [
        ("aabbcc", 1, "open"),
        ("aaabbbaaa", 1, "closed"),
        ("abc.abc", 1, "closed"),
        ("abcdefg", 8, "closed"),
        ("abcdefgh", 8, "open"),
    ],
)
def test_it_opens_on_failures_in_a_row_over_enough_tasks(attempts, workers, expected):
    state = BreakerState()
    for task in attempts:
        state = breaker.attempted(state, LIMITS, workers, task, failed=task != ".")
    assert state.state == expected


def test_failing_attempts_keep_it_open_until_a_new_build(project):
    rig = project()
    for task in "abcdef":
        breaker.move(
            rig.journal,
            partial(breaker.attempted, limits=LIMITS, workers=1, task=task, failed=True),
        )
    assert rig.submit({"b": "repair"}, kind="repair").result == "landed"
    assert (rig.gate.breaker.cause, rig.submit({"c": "1"}).result) == ("attempts", "deferred")
    rig.open().start()
    assert rig.submit({"c": "1"}).result == "landed"


def test_it_survives_a_restart_and_can_be_reset_from_outside(project):
    rig = project()
    rig.person_commits({"a": "bad"})
    rig.gate.health()
    rig.open().start()
    assert (rig.gate.breaker.state, rig.gate.breaker.cause) == ("open", "health")
    with Journal(rig.repo.git / "colony" / "current") as other:
        breaker.reset(other)
    assert rig.submit({"b": "1"}).result == "landed"
    assert [event.state for event in rig.journal.events(BreakerMoved)] == ["open", "closed"]
