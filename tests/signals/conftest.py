import pytest

from colony.paths import ProjectPaths
from colony.plan.models import Plan, Task


@pytest.fixture
def plan():
    return Plan(tasks=[Task(id="T-001", title="Add login", paths=["src/auth.py"])])


@pytest.fixture
def paths(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return ProjectPaths.find(tmp_path)
