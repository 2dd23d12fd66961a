"""File names that are not UTF-8 reach the journal as escapes."""

import os
import sys

import pytest

from colony.journal.events import Decided, Regressed
from tests.support.gates import Rig

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses such names")
NAME, SHOWN = os.fsdecode(b"caf\xe9"), "caf\\udce9"


@pytest.fixture
def rig(project) -> Rig:
    slow = {"checks/slow": f"x: f({NAME!a}) != 'bad'"}
    return project(slow, {"slow": {"when": "watch"}})


def test_such_a_file_lands_conflicts_and_is_traced(rig):
    late = rig.change({NAME: "other"})
    landed = rig.submit({NAME: "bad"})
    assert (landed.result, rig.journal.latest(Decided).files) == ("landed", [SHOWN])
    (conflict,) = rig.gate.submit([late])
    assert (conflict.conflicts, conflict.conflicts_with) == ([SHOWN], [landed.change.task])
    rig.gate.watch()
    assert rig.journal.latest(Regressed).files == [SHOWN]
    assert rig.revert(landed).result == "landed"


def test_such_a_file_is_named_in_a_refusal_and_a_hold(rig):
    assert SHOWN in rig.submit({NAME: "<" * 7 + " ours\n"}).reason
    held = rig.submit({NAME: "COLONY_REPORT\n"})
    assert [hold.subject for hold in held.holds] == [SHOWN]
    assert rig.approve(held).result == "landed"
