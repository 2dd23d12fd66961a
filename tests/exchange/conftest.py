import json

import pytest

from colony.paths import PLAN
from colony.plan.models import Plan


class Project:
    """Runs `colony plan` in this process, in a repository with no plan yet."""

    def __init__(self, path):
        self.path = path

    def run(self, *arguments, stdin=None):
        from typer.testing import CliRunner

        from colony.cli.plan import app

        result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def take(self, content, *options, name="tasks"):
        text = content if isinstance(content, str) else json.dumps(content)
        (self.path / name).write_bytes(text.encode())
        return self.run("import", name, *options)

    @property
    def tasks(self):
        return Plan.model_validate_json((self.path / PLAN).read_bytes()).tasks

    def each(self, field):
        return {task.title: getattr(task, field) for task in self.tasks}

    def after(self):
        titles = {task.id: task.title for task in self.tasks}
        return {title: {titles[id] for id in ids} for title, ids in self.each("depends_on").items()}


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return Project(repo)
