import pytest

from colony.gate.state import GateState
from colony.journal.store import Journal
from colony.settings import Settings


@pytest.fixture
def state(tmp_path):
    with Journal(tmp_path, create=True) as journal:
        yield GateState(journal, Settings())


def test_an_update_is_seen_only_once_it_has_committed(state):
    before = state.now
    with state.update() as update:
        update.set_tip("new", {})
        update.add_flaky("tests", ["coin"])
        update.record({})
        assert state.now is before
    assert (before.saved.tip, before.flaky("tests")) == ("", [])
    assert (state.now.saved.tip, state.now.flaky("tests")) == ("new", ["coin"])
    assert GateState(state.journal, Settings()).now == state.now


def test_an_update_that_fails_leaves_nothing_behind(state):
    before = state.now
    with pytest.raises(OSError, match="disk full"), state.update() as update:
        update.set_tip("new", {})
        update.record({})
        raise OSError("disk full")
    state.journal.add(before.health())
    assert state.now == before == GateState(state.journal, Settings()).now


def test_whoever_hears_of_a_landing_finds_the_new_tip(project):
    rig, heard = project(), set()
    rig.journal.listeners.append(lambda event: heard.add(rig.gate.tip))
    assert rig.submit({"b": "new"}).result == "landed"
    assert heard == {rig.tip}
