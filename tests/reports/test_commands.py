"""The commands as a person runs them."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from colony.reports.explain import explain
from colony.reports.log import iteration_log, log
from colony.reports.report import report
from colony.reports.status import status

pytestmark = pytest.mark.slow


def colony(paths, *words):
    return subprocess.run(["colony", *words], cwd=paths.checkout, capture_output=True, text=True)


def keys(data):
    if isinstance(data, dict):
        yield from data
    for value in data.values() if isinstance(data, dict) else data:
        if isinstance(value, dict | list):
            yield from keys(value)


@pytest.mark.parametrize(
    ("call", "view", "words"),
    [
        ("status", status, "What needs you (5)"),
        ("log", log, "12 iterations"),
        ("log 2", lambda paths: iteration_log(paths, 2), "Rounding is fixed."),
        ("explain T-006", lambda paths: explain(paths, "T-006"), "T-006: held"),
        ("report --run 1", lambda paths: report(paths, 1), "What landed (3)"),
    ],
)
def test_each_prints_text_or_its_read_model(troubled, call, view, words):
    assert words in colony(troubled, *call.split()).stdout
    printed = json.loads(colony(troubled, *call.split(), "--json").stdout)
    assert printed == view(troubled).model_dump(mode="json")
    assert not [key for key in keys(printed) if "_" in key]


def test_the_report_as_markdown_and_as_a_file(calm):
    (calm.checkout / "night.html").touch(0o644)
    done = colony(calm, "report", "--markdown", "--html", "night.html")
    assert (calm.checkout / "night.html").stat().st_mode & 0o777 == 0o600
    assert done.stdout.startswith("# Complete\n")
    assert "<h1>Complete</h1>" in (calm.checkout / "night.html").read_text()
    failed = colony(calm, "report", "--html", "missing/night.html")
    assert (failed.returncode, "Cannot write missing/night.html" in failed.stderr) == (1, True)
    assert colony(calm, "report", "--markdown", "--json").returncode == 2


def test_the_suggested_commands_settle_what_needs_a_person(troubled):
    view = report(troubled)
    for need in (*view.needs.items, *view.shelved.items):
        if need.task:
            done = colony(troubled, *shlex.split(need.commands[-1])[1:])
            assert done.returncode == 0, done.stderr
    after = report(troubled)
    assert ([need.kind for need in after.needs.items], after.shelved.total) == (["catch-up"], 0)


def test_reading_needs_neither_git_nor_a_process(troubled):
    script = """
import sys
from colony.cli import inspect
sys.addaudithook(lambda event, _: sys.exit(event) if event == "subprocess.Popen" else None)
inspect.status(), inspect.log(), inspect.explain("T-001"), inspect.report()
print("loaded:", [name for name in ("git", "jinja2") if name in sys.modules])
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=troubled.checkout, capture_output=True, text=True)
    assert re.search(r"loaded: \[\]\n$", done.stdout), done.stderr
