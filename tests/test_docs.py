"""The manual cannot drift from the product."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from colony.settings import load_settings
from tests.loop.test_real_clis import TEST, builder
from tests.support.clis import cli_environment
from tests.support.colonies import COLONY, Colony
from tests.support.model import Model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_what_is_generated_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]():
        assert path.read_text() == text, "Run `python docs/generate.py`."


@pytest.mark.real_cli
def test_the_readmes_commands_take_a_goal_to_a_report(tmp_path):
    colony = Colony(tmp_path, {"goal.md": (ROOT / "goal.md.example").read_text()})
    (colony.path / "colony.toml").unlink()
    files = {"double.py": "def double(n):\n    return 2 * n\n"}
    files["test_double.py"] = f"from double import double{TEST}"
    with Model(builder(files, "python -m pytest -q")) as model:
        env = cli_environment(tmp_path / "home", model.url)
        _, first_screen, building, *_ = blocks(ROOT / "README.md", "sh")
        for line in (building + first_screen).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "colony"
            output = colony.run(*arguments, env=env)

    assert colony.landed() == ["T-001", "T-002"]
    assert "What proves it" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_example_settings_load(page, tmp_path):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    for block in blocks(page, "toml"):
        if "mcp_servers" not in block:  # Codex's settings, not ours
            (tmp_path / "colony.toml").write_text(block)
            load_settings(tmp_path / "colony.toml")


def test_the_help_fits_one_screen():
    lines = subprocess.check_output([*COLONY, "--help"], text=True).splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
