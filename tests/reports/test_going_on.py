"""What a real run tells a person to do next."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest
from rich.console import Console
from typer.testing import CliRunner

from colony import extras
from colony.cli import start
from colony.cli.app import app
from colony.loop.build import build
from colony.preflight.doctor import examine
from colony.project.open import open_project
from colony.project.options import Options
from colony.reports.base import read_plan
from colony.reports.report import report
from colony.ui.progress import follow
from tests.support.colonies import Colony
from tests.support.repos import commit


@pytest.fixture
def colony(tmp_path):
    return Colony(tmp_path)


def test_the_offered_command_keeps_the_options_of_the_run(colony):
    colony.tasks("One")
    again = "colony build --agent script --workers 2 --no-sandbox"
    closing = colony.run("build", "0", *again.split()[2:], code=3)

    assert f"`{again}`" in closing and f"\n  {again}\n" in closing
    for question in (["status"], ["report"], ["explain", "T-001"]):
        assert again in json.loads(colony.run(*question, "--json"))["commands"]


def test_every_kept_option_comes_back_as_it_was(monkeypatch):
    kept = Options(agent="my agent", workers=3, cluster="tls://a:1", review_every=0, evolve=True)
    kept = replace(kept, simplify_every=2, max_cost=7.5, max_tokens=10**9, max_quota=0.8)
    asked = []
    monkeypatch.setattr(start, "run", asked.append)
    CliRunner().invoke(app, shlex.split(replace(kept, fresh=True).again())[1:])
    assert asked == [kept]


def test_a_missing_notify_extra_is_named_in_the_run_and_its_report(colony, monkeypatch, capsys):
    colony.configure('[notify]\nurls = ["json://127.0.0.1:1"]')
    colony.tasks("One")
    monkeypatch.chdir(colony.path)
    monkeypatch.setitem(extras.MODULES, "notify", ("not_installed",))
    monkeypatch.setattr("colony.loop.notify.Notifier.send", lambda *_: None)
    with open_project(options := Options(max_iterations=0, sandboxed=False)) as project:
        build(project, options, lambda journal: follow(journal, Console()))

    assert "`notify` extra" in capsys.readouterr().out
    assert any("`notify` extra" in one.text for one in report(colony.paths).incidents.items)


def test_init_as_json(colony):
    found = json.loads(colony.run("init", "--json"))
    assert {"name": "goal", "detail": "goal.md"} in found["findings"]
    assert found["commands"] == ["colony bootstrap", "colony build"]


def test_the_plan_is_parsed_again_only_when_it_has_changed(colony):
    colony.tasks("One")
    assert read_plan(colony.paths) is read_plan(colony.paths)
    colony.tasks("Two")
    assert [task.title for task in read_plan(colony.paths).tasks] == ["One", "Two"]


def test_doctor_names_the_installer_that_the_detected_set_up_lacks(colony, monkeypatch):
    commit(colony.path, {"pyproject.toml": "[project]\nname = 'x'\n", "uv.lock": ""})
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **_: None if name == "uv" else which(name))
    checks = examine(colony.paths, Options(sandboxed=False)).checks
    assert ["needs uv" in one.detail for one in checks if one.result == "problem"] == [True]


def test_the_report_tells_what_a_person_reverted_after_the_run(colony):
    colony.tasks("One")
    colony.build()
    colony.run("revert", "T-001", "Not wanted.")

    assert [(one.kind, one.task) for one in report(colony.paths).since.items] == [
        ("reverted", "T-001")
    ]
    assert "## Regressions and reverts (1)" in colony.run("report", "--markdown")
    night = colony.run("report", "--run", "1", "--markdown")
    assert "## Approved or reverted since the run (1)" in night
