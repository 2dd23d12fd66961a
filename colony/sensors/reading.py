"""What one run of one sensor found, before it is compared with anything."""

from typing import Literal

from pydantic import Field

from colony.journal.events import Record

TestResult = Literal["passed", "failed", "skipped"]


class Reading(Record):
    """The result of one run of one sensor."""

    ran: bool = True
    """False for a missing command, a timeout, failed set-up, no report or a stale one."""
    ok: bool = False
    """The command exited with 0."""
    tests: dict[str, TestResult] = {}
    """Each test's result, by an id that is unique and the same in every run and worktree."""
    files: dict[str, str] = {}
    """Each test's file, from the top of the repository, where it can be told."""
    failures: dict[str, str] = {}
    """A bounded message for each failed test, and the reason for each skipped one."""
    ignored_selection: bool = False
    """Only some tests were asked for, and the runner ran the rest too."""
    value: float | None = None
    output: str = ""
    """The end of what it printed; if it did not run, the cause first."""
    seconds: float = 0
    no_report: bool = False
    """A per-test sensor ran to its end and left no report, so only `ok` tells how it went."""
    failed_setups: list[str] = []
    """The ids of the set-up steps that failed, if that kept it from running."""
    withheld: str = ""
    """If it failed for want of something that the sandbox withholds: what, and how to allow it."""
    findings: dict[str, int] | None = None
    """For a failed exit sensor: how often its output has each finding, if it lists them."""
    written: dict[str, bytes] = Field(default_factory=dict, exclude=True)
    """For a command that regenerates files: their content afterwards, by path. Never stored."""
