"""Sets up the demo's folder, and says what to look at afterwards."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from colony.errors import ColonyError
from colony.jobs.pool import empty_sandbox
from colony.project.open import open_project
from colony.project.options import Options
from colony.sandbox.backends import check_sandbox

GOAL = """\
# Roman numerals

`python roman.py 1994` prints MCMXCIV, and `python roman.py MCMXCIV` prints 1994.
Anything that is not a number from 1 to 3999 gets a short error and exit code 1.
"""
AGENT = [sys.executable, "-E", "-P", "-m", "colony.demo.agent"]


@contextmanager
def demo_project(say: Callable[[str], None]) -> Iterator[Options]:
    """Makes the demo's folder, enters it, and yields the options of its run.

    It changes this process's environment for good, and leaves the folder for the person to look at.
    """
    base = Path(tempfile.mkdtemp(prefix="colony-demo-")).resolve()
    folder = base / "roman"
    folder.mkdir()
    (folder / "goal.md").write_text(GOAL)
    (folder / "colony.toml").write_text(f"[agents.scripted]\ncommand = {json.dumps(AGENT)}\n")
    # The demo is isolated: no plan of the user's, no signing key, and nothing left in their home.
    for name in [name for name in os.environ if name.startswith("COLONY_")]:
        del os.environ[name]
    os.environ |= {"XDG_STATE_HOME": str(base / "state"), "GIT_CONFIG_GLOBAL": os.devnull}
    say("A script plays the agent here; no model is called. The loop, git and the gate are real.")
    say(f"The goal, in {folder}:\n\n{GOAL}")
    with chdir(folder):
        yield Options(agent="scripted", sandboxed=_sandbox_works(say))
    say(f"\nLook around: cd {shlex.quote(str(folder))}")
    say("  git log --stat colony/roman-numerals\n  colony explain T-002\n  colony report")


def _sandbox_works(say: Callable[[str], None]) -> bool:
    with open_project(Options()) as project:
        try:
            check_sandbox(empty_sandbox(project.context(sandboxed=True)))
        except ColonyError as error:
            say(f"{error.cause}\nThe script is Colony's own, so the demo goes on without one.\n")
            return False
    return True
