"""The bootstrap skill, where install.sh puts it, in a person's own session of each real CLI."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from colony.files import shipped
from tests.support.clis import CLIS, cli_environment
from tests.support.model import Model, say, shell
from tests.support.repos import write

SKILL = shipped("skills") / "colony-bootstrap"
FOLDERS = {"claude": ".claude/skills", "codex": ".agents/skills"}
SESSIONS = {
    "claude": ["claude", "--allowedTools=Bash", "-p", "/colony-bootstrap"],
    "codex": ["codex", "exec", "--sandbox=workspace-write", "--add-dir=.git", "$colony-bootstrap"],
}


@pytest.mark.parametrize("cli", CLIS)
def test_the_skill_reaches_the_model_and_its_commands_make_a_plan(colony, tmp_path, cli):
    home = tmp_path / "home"
    shutil.copytree(SKILL, home / FOLDERS[cli] / SKILL.name)
    # Codex starts a login shell, which may reset PATH.
    write(home, {".profile": f'PATH="{Path(sys.executable).parent}:$PATH"\n'})
    example = re.search(r"```sh\n(.*?)```", (SKILL / "SKILL.md").read_text(), re.DOTALL)[1]
    commands = ["colony init --goal goal.md", textwrap.dedent(example), "colony plan summary"]
    with Model([*map(shell, commands), say("Planned.")]) as model:
        done = subprocess.run(
            SESSIONS[cli],
            cwd=colony.path,
            env=cli_environment(home, model.url),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Cut what is missing into a few stories" in model.requests[0].everything
    assert "Search notes" in model.requests[-1].outputs[-1], model.requests[-1].outputs
    assert [task.depends_on for task in colony.plan().tasks] == [[], ["T-001"]]
    colony.build()
    assert colony.landed() == ["T-001", "T-002"]
