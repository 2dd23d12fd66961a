import pytest

from colony.operations.commands import Create
from colony.paths import ProjectPaths
from colony.plan.adoption import Adopt
from colony.plan.store import PlanStore
from colony.plan.tasks import new_plan
from tests.plan.support import PERSON


@pytest.fixture
def paths(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return ProjectPaths.find(tmp_path)


@pytest.fixture
def store(paths):
    """An adopted plan with the open tasks T-001 to T-003."""
    store = PlanStore(paths)
    store.create(new_plan("Project", "colony/goal", "goal.md"))
    tasks = [Create(title=title) for title in ("One", "Two", "Three")]
    store.apply([Adopt(base_branch="main", branch=""), *tasks], PERSON)
    return store
