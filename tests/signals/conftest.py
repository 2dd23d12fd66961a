import pytest

from colony.places import Places
from colony.plan.models import Plan, Task


@pytest.fixture
def plan():
    return Plan(tasks=[Task(id="T-001", title="Add login", paths=["src/auth.py"])])


@pytest.fixture
def places(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return Places.find(tmp_path)
