"""Zones, triage, explain and gaps."""

import pytest

from colony.errors import ColonyError
from colony.journal.events import SensorState
from colony.operations.commands import CastVote, Create, Update
from colony.operations.decisions import Dismiss, PauseWork
from colony.plan.models import Hold
from colony.plan.store import PlanStore
from colony.reports.area import area
from colony.reports.triage import triage
from colony.reports.zones import zones_in
from colony.signals.gaps import rank
from tests.signals.support import PERSON, agent, confirm, do, gate, see, wait


def states(plan):
    return [(zone.path, zone.state, zone.trend) for zone in zones_in(plan)]


def test_zones_are_contested_hot_or_cooling(plan):
    see(plan, 1, path="old/a.py")
    wait(plan, 30)
    see(plan, 30, path="new/a.py")
    see(plan, 30, kind="pattern", path="wise/a.py")
    gate(plan, "T-001", "refused", files=["hard/a.py", "hard/b.py"])
    gate(plan, "T-001", "refused", files=["hard/a.py", "hard/b.py"])
    for iteration, value in ((1, 1), (2, -1)):
        do(plan, agent(iteration), CastVote(id="T-001", value=value, reason="So I think"))

    assert states(plan) == [
        ("src", "contested", "steady"),
        ("hard", "contested", "rising"),
        ("new", "hot", "rising"),
        ("old", "cooling", "falling"),
    ]


@pytest.mark.parametrize(
    ("path", "folder"),
    [("LICENSE", "."), ("ci/Dockerfile", "ci"), ("app/profile", "app/profile"), ("a/*.py", "a")],
)
def test_a_zone_is_a_folder(plan, path, folder):
    see(plan, 1, path=path)
    assert states(plan) == [(folder, "hot", "rising")]


def test_triage_puts_what_is_stuck_first_and_changes_nothing(plan, paths):
    see(plan, 1, "The guide is out of date", kind="docs", path="docs/guide.md")
    confirm(plan)
    do(plan, PERSON, PauseWork(kind="performance"), Create(title="Pick a licence"))
    confirm(plan, "Imports are slow", kind="performance", path="lib/load.py")
    do(plan, PERSON, Update(id="T-003", status="blocked", reason="Which one?"))
    gate(plan, "T-001", "held", holds=[Hold(kind="test-gone", subject="a")])
    confirm(plan, "Imports are slow", kind="performance", path="lib/other.py")
    PlanStore(paths).create(plan)
    before = paths.plan.read_bytes()

    view = triage(paths)
    assert [(need.kind, need.commands[0]) for need in view.needs.items] == [
        ("held", "colony approve T-001"),
        ("question", "colony plan comment T-003 'your answer'"),
        ("bug", "colony plan vote T-002 +1 'Do this first'"),
        ("paused", "colony resume --kind performance"),
    ]
    assert [(need.kind, need.commands[0]) for need in view.findings.items] == [
        *[("suppressed", "colony resume --kind performance")] * 2,
        ("signal", "colony accept S-001"),
        ("hot", "colony explain lib/"),
    ]
    assert triage(paths, limit=4).findings.left_out == 1
    assert paths.plan.read_bytes() == before and not paths.state.exists()


def test_explain_weighs_a_path_and_names_the_next_command(plan, paths):
    see(plan, 1)
    see(plan, 1, "Tabs are mixed with spaces", path="src/other.py")
    see(plan, 1, "Use fromisoformat", kind="pattern")
    do(plan, PERSON, Dismiss(id="S-002"))
    PlanStore(paths).create(plan)

    folder, file = area(paths, "src/"), area(paths, "src/dates.py")
    sides = (folder.evidence_for, folder.evidence_against, folder.lessons)
    assert [[point.id for point in side.items] for side in sides] == [
        ["S-001"],
        ["S-002"],
        ["S-003"],
    ]
    assert (folder.confidence, file.confidence) == (0.25, 0.5)
    assert file.commands[0] == "colony accept S-001"
    with pytest.raises(ColonyError, match="no task, signal or path"):
        area(paths, "nowhere")


def test_gaps_rank_absent_behind_at_and_ahead():
    def number(name, value, target, **fields):
        return SensorState(
            name=name, kind="number", result="held", value=value, target=target, **fields
        )

    sensors = [
        number("size", 80, 100, direction="lower"),
        number("free", 5, None),
        number("coverage", 60, 80),
        number("warnings", 9, 0, direction="lower"),
        SensorState(name="tests", kind="junit", result="held", score=1, passed=9),
        SensorState(name="lint", kind="exit", result="could-not-run"),
    ]
    assert [(gap.sensor, gap.standing) for gap in rank(sensors, ["tests", "types"])] == [
        ("lint", "absent"),
        ("types", "absent"),
        ("warnings", "behind"),
        ("coverage", "behind"),
        ("free", "at"),
        ("tests", "at"),
        ("size", "ahead"),
    ]
