import pytest

from colony.places import Places
from colony.plan.commands import Create
from colony.plan.editing import Adopt, new_plan
from colony.plan.store import PlanStore
from tests.plan.support import PERSON


@pytest.fixture
def places(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return Places.find(tmp_path)


@pytest.fixture
def store(places):
    """An adopted plan with the open tasks T-001 to T-003."""
    store = PlanStore(places)
    store.create(new_plan("Project", "colony/goal", "goal.md"))
    tasks = [Create(title=title) for title in ("One", "Two", "Three")]
    store.apply([Adopt(base_branch="main", branch=""), *tasks], PERSON)
    return store
