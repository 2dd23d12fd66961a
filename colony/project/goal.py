"""Finds the goal that a person means, and reads it from their checkout."""

import hashlib
import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unicodedata import combining, normalize

from colony.errors import ColonyError
from colony.files import MB, read_text
from colony.git.repo import Repo
from colony.paths import FOLDER, SETTINGS, ProjectPaths
from colony.settings import Settings
from colony.text import one_line

LIMIT = MB // 2
HINT = "Write what you want in goal.md (see goal.md.example), or name a file with --goal."


@dataclass(frozen=True)
class Goal:
    """The goal's text."""

    text: str

    @property
    def digest(self) -> str:
        """A hash of its words, which saving the file with other spacing leaves the same."""
        words = normalize("NFC", " ".join(self.text.split()))
        return hashlib.sha256(words.encode()).hexdigest()[:16]

    @property
    def body(self) -> str:
        """Its text without front matter."""
        return re.sub(r"\A---\n.*?\n---\n", "", self.text, flags=re.DOTALL).strip()

    @property
    def title(self) -> str:
        first = self.body.partition("\n")[0].lstrip("# ")
        return one_line(re.sub(r"(?i)^goal\s*:\s*", "", first), 80)

    @property
    def slug(self) -> str:
        """Its title as part of a branch name."""
        unaccented = "".join(c for c in normalize("NFD", self.title) if not combining(c))
        words = " ".join(re.findall(r"[a-z0-9]+", unaccented.lower()))
        return textwrap.shorten(words, 40, placeholder="").replace(" ", "-") or "goal"


def read_goal(path: Path) -> Goal:
    """Reads the goal, and raises if it is missing, empty or not text."""
    if not path.is_file():
        raise ColonyError(f"There is no goal at {path}.", HINT)
    text = read_text(path, LIMIT).strip()
    if not text:
        raise ColonyError(f"The goal in {path} is empty.", HINT)
    if "\0" in text:
        raise ColonyError(f"The goal in {path} is not plain text.", "Save it as UTF-8 text.")
    return Goal(text)


def goal_in(folder: Path) -> Path | None:
    """Returns the folder's goal.md, in any letter case."""
    return max(folder.glob("[Gg][Oo][Aa][Ll].[Mm][Dd]"), default=None)


def find_goal(checkout: Path) -> Path:
    """Returns the goal in one of its usual places; raises if there is none."""
    for folder in (checkout, checkout / FOLDER, checkout / "docs"):
        if found := goal_in(folder):
            return found
    raise ColonyError(f"There is no goal.md in {checkout}.", HINT)


_NOT_CODE = (".md", ".txt", ".rst", ".pdf", ".png", ".jpg", ".svg", ".example", ".log", ".out")


def choose_goal(paths: ProjectPaths, asked: Path | None, planned: str | None) -> str:
    """Chooses the goal's file and returns its path as the plan keeps it. Raises if unreadable."""
    top = paths.checkout
    if asked:
        path = asked.parent.resolve() / asked.name
    else:
        own = top / planned if planned else None
        if own and planned == "goal.md" and not own.exists():
            own = None  # the default, which nobody chose
        near = _goal_of_subfolder(paths, own)
        path = own or near or find_goal(top)
    read_goal(path)
    return str(path.relative_to(top) if path.is_relative_to(top) else path)


def check_new(folder: Path, goal_file: str, settings: Settings) -> None:
    """Raises if a folder without git has code, which agents would not see in a new repository."""
    words = [word for agent in settings.agents.values() for word in agent.command or ()]
    ours = {(folder / name).resolve() for name in (SETTINGS, goal_file, *words) if len(name) < 255}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != FOLDER and not name.startswith(".")]
        for name in names:
            path = Path(parent, name)
            if name[0] != "." and not name.lower().endswith(_NOT_CODE) and path not in ours:
                raise ColonyError(
                    f"{folder} is not a git repository, and agents see only what is committed, "
                    f"so they would miss files such as {path.relative_to(folder)}.",
                    "Run `git init`, and commit what they should start from.",
                )


def _goal_of_subfolder(paths: ProjectPaths, planned: Path | None) -> Path | None:
    """Returns the goal in the current subfolder, if any. Raises if git does not track that."""
    here, top = Path.cwd().resolve(), paths.checkout
    goal = goal_in(here) if paths.git and top in here.parents else None
    if goal and paths.git and goal != planned and here != paths.folder:
        repo = Repo(top, paths.git)
        head = repo.resolve("HEAD")
        if not (head and repo.snapshot(head).has_folder(here.relative_to(top).as_posix())):
            raise ColonyError(
                f"{here} has a goal, and lies in the repository {top}, which does not track it.",
                "For a project of its own, run `git init` here. "
                f"To work on {top.name}, add `--goal {goal.name}`.",
            )
    return goal
