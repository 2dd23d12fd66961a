"""The repair and the pause that follow a suspected regression."""

import pytest

from colony.journal.events import Regressed
from colony.loop.apply_events import ApplyEvent
from colony.loop.gate_effects import MatchRepairs
from colony.plan.models import SELF
from colony.plan.ranking import ready
from colony.plan.store import PlanStore
from colony.settings import Limits


@pytest.mark.parametrize("status", ["done", "dropped"])
def test_a_lucky_reading_leaves_the_pause_and_a_persons_word_lifts_it(colony, status):
    colony.tasks("nearby --path src/b.py")
    store = PlanStore(colony.paths)
    fall = Regressed(sensors=["slow"], detail="", action="repair", score=0.6, files=["src/a.py"])
    store.apply([ApplyEvent(event=fall, limits=Limits()), MatchRepairs(red=[], file=[])], SELF)
    assert [task.kind for task in ready(store.read())] == ["repair"]

    colony.run("plan", "update", "T-002", "--status", status)
    assert [task.id for task in ready(store.read())] == ["T-001"]
