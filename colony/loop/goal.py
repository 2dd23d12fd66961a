"""The goal, as it reads in the user's checkout."""

import hashlib
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unicodedata import combining, normalize

from colony.errors import ColonyError
from colony.files import MB, read_text
from colony.paths import FOLDER
from colony.text import one_line

LIMIT = MB // 2
HINT = "Write what you want in goal.md (see goal.md.example), or name a file with --goal."


@dataclass(frozen=True)
class Goal:
    text: str

    @property
    def digest(self) -> str:
        """Blind to line endings and spacing, so that saving the file again changes nothing."""
        words = normalize("NFC", " ".join(self.text.split()))
        return hashlib.sha256(words.encode()).hexdigest()[:16]

    @property
    def title(self) -> str:
        body = re.sub(r"\A---\n.*?\n---\n", "", self.text, flags=re.DOTALL).strip()
        first = body.partition("\n")[0].lstrip("# ")
        return one_line(re.sub(r"(?i)^goal\s*:\s*", "", first), 80)

    @property
    def slug(self) -> str:
        unaccented = "".join(c for c in normalize("NFD", self.title) if not combining(c))
        words = " ".join(re.findall(r"[a-z0-9]+", unaccented.lower()))
        return textwrap.shorten(words, 40, placeholder="").replace(" ", "-") or "goal"


def read_goal(path: Path) -> Goal:
    if not path.is_file():
        raise ColonyError(f"There is no goal at {path}.", HINT)
    text = read_text(path, LIMIT).strip()
    if not text:
        raise ColonyError(f"The goal in {path} is empty.", HINT)
    if "\0" in text:
        raise ColonyError(f"The goal in {path} is not plain text.", "Save it as UTF-8 text.")
    return Goal(text)


def goal_in(folder: Path) -> Path | None:
    return max(folder.glob("[Gg][Oo][Aa][Ll].[Mm][Dd]"), default=None)


def find_goal(checkout: Path) -> Path:
    for folder in (checkout, checkout / FOLDER, checkout / "docs"):
        if found := goal_in(folder):
            return found
    raise ColonyError(f"There is no goal.md in {checkout}.", HINT)
