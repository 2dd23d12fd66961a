"""An ASCII locale, and files that nest more deeply than Python can follow."""

import os

import pytest

from colony.errors import ColonyError
from colony.plan.parsing import parse
from colony.settings import load_settings

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_a_whole_night_in_an_ascii_locale(colony):
    env = os.environ | ASCII
    (colony.path / "goal.md").write_text("# Café ☕\n")
    colony.agent('on T-001 && { echo é > naïve.txt; colony plan comment T-001 "déjà vu"; }')
    colony.run("plan", "init", env=env)
    colony.run("plan", "create", "--title", "Crème brûlée", env=env)
    built = colony.run("build", "--review-every", "0", "--simplify-every", "0", env=env)

    assert "Crème brûlée" in built
    assert colony.read("naïve.txt") == "é"
    assert "Crème brûlée" in colony.git("log", "--format=%s", colony.plan().branch_name)
    assert "Café ☕" in colony.prompt(1)
    assert "déjà vu" in colony.run("plan", "show", "T-001", env=env)
    assert "naïve.txt" in colony.run("log", "1", env=env)
    assert "Crème brûlée" in colony.run("report", env=env)
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert r"Cr\xe8me" in colony.run("plan", "show", "T-001", env=narrow)


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a = " + "{a = " * 5000 + "1" + "}" * 5000,
        "[sensors" + ".a" * 2000 + "]",
        "gate.protected" + ".a" * 2000 + " = 1",
    ],
    ids=["lists", "tables", "heading", "key"],
)
def test_deeply_nested_settings_are_refused_with_the_cause(tmp_path, text):
    (tmp_path / "colony.toml").write_text(text)
    with pytest.raises(ColonyError, match=r"colony\.toml"):
        load_settings(tmp_path / "colony.toml")


def test_a_deeply_nested_manifest_of_the_users_gives_no_traceback(colony):
    (colony.path / "pyproject.toml").write_text("[tool.pytest.ini_options" + ".a" * 2500 + "]\n")
    (colony.path / "test_a.py").write_text("def test_a():\n    assert 1\n")
    colony.git("add", "pyproject.toml", "test_a.py")
    colony.git("commit", "-qm", "Deep")
    colony.tasks("Work")
    said = colony.build(code=1)
    assert "nested too deeply" in said
    assert "Traceback" not in said


@pytest.mark.parametrize("depth", [300, 900, 100_000])
def test_a_deeply_nested_plan_is_refused_with_the_cause(tmp_path, depth):
    text = '{"tasks": ' + "[" * depth + "]" * depth + "}"
    with pytest.raises(ColonyError, match=r"plan\.json"):
        parse(text.encode(), tmp_path / "plan.json")
