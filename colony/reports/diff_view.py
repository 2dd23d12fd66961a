"""The JSON of a change's files and patches, their limits, and the labels that all views use."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field

from colony.files import MB
from colony.reports.base import Page, View, short
from colony.reports.document import Tone
from colony.text import plural

Group = Literal["code", "tests", "other"]
GROUPS: tuple[Group, ...] = get_args(Group)
_HEADINGS = {"code": "Code", "tests": "Tests", "other": "Other files"}

State = Literal[
    "branch", "landed", "reverted", "removed", "held", "queued", "in-flight", "unfinished"
]
_STATES: dict[State, tuple[Tone, str]] = {
    "branch": ("plain", "What a merge would bring"),
    "landed": ("good", "Landed"),
    "reverted": ("bad", "Landed, and was reverted"),
    "removed": ("bad", "Landed, and was taken off the branch"),
    "held": ("warn", "Held for a second opinion"),
    "queued": ("plain", "Waiting for the gate"),
    "in-flight": ("plain", "Being written, and not tested yet"),
    "unfinished": ("warn", "Unfinished, and has not landed"),
}


@dataclass(frozen=True)
class DiffLimits:
    """How much of a diff is shown. Patches are measured in characters."""

    files: int = 200
    """How many files are listed for each change."""
    line: int = 500
    file: int = 40_000
    change: int = 200_000
    total: int = 300_000
    read: int = 16 * MB
    """The bytes of all the files that are compared."""
    generated: bool = False
    """Whether the patches of generated files are shown too."""


DEFAULT = DiffLimits()
EVERYTHING = DiffLimits(10**6, MB, 8 * MB, 64 * MB, 64 * MB, 64 * MB, generated=True)


class FileDiff(View):
    """One file of a change. Secrets are masked, and control characters are spelled out."""

    path: str
    old_path: str | None = None
    status: str
    """added, modified, deleted or renamed."""
    mode: str = ""
    """Such as "executable", if that is new."""
    group: Group
    added: int
    removed: int
    unnoticed: list[str] = []
    """Its functions that no test notices."""
    patch: str = ""
    """Its hunks, in the unified format."""
    marked: list[int] = []
    """The lines of `patch`, from 0, that define those functions."""
    lines_left_out: int = 0
    omitted: str = ""
    """Why there is no patch."""

    @property
    def facts(self) -> list[str]:
        status = f"renamed from {self.old_path}" if self.old_path else self.status
        return [fact for fact in (status, self.mode) if fact not in ("", "modified")]

    @property
    def shortfall(self) -> str:
        """A sentence on what is left out of the patch; empty if nothing is."""
        if self.omitted:
            return f"Not shown: {self.omitted}."
        return f"{plural(self.lines_left_out, 'more line')}." if self.lines_left_out else ""


class ChangeDiff(View):
    """One change, landed or not, or the whole branch."""

    state: State
    old: str
    new: str
    """The second argument to `git diff`, after `old`. Git does not keep that of work in flight."""
    commit: str | None = None
    """The commit that the change landed as."""
    iteration: int | None = None
    note: str = ""
    missing: bool = False
    """Its files could not be read, and `note` says why."""
    added: int = 0
    removed: int = 0
    unnoticed: list[str] = []
    """The functions that no test noticed when the gate tried them, each as `path::name`."""
    files: Page[FileDiff] = Field(default_factory=Page[FileDiff])

    @property
    def tone(self) -> Tone:
        return _STATES[self.state][0]

    @property
    def heading(self) -> str:
        return _STATES[self.state][1].replace("Landed", f"Landed as {short(self.commit)}")

    @property
    def size(self) -> str:
        return f"+{self.added:,} -{self.removed:,} in {plural(self.files.total, 'file')}"

    @property
    def groups(self) -> dict[str, list[FileDiff]]:
        """The listed files under their headings: code, then tests, then the rest."""
        groups: dict[str, list[FileDiff]] = {}
        for file in self.files.items:
            groups.setdefault(_HEADINGS[file.group], []).append(file)
        return groups

    @property
    def is_cut(self) -> bool:
        """Whether any file or line of the change is left out."""
        return bool(self.files.left_out) or any(file.shortfall for file in self.files.items)

    @property
    def git_command(self) -> str:
        """The command that shows the whole change; empty if git does not keep it."""
        if self.missing or self.state == "in-flight":
            return ""
        old, new = (
            f"{short(side)}~" if side.endswith("^") else short(side)
            for side in (self.old, self.new)
        )
        return f"git diff {old} {new}"


class DiffReport(View):
    """The JSON of `colony diff`."""

    name: str
    """The task, the commit or the branch."""
    title: str
    changes: list[ChangeDiff]
    """Oldest first. A task may have landed more than once, and have further work."""
