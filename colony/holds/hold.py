"""The kinds of hold, how holds are listed, and what an approval covers."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from colony.plan.models import Change, Hold
from colony.text import clip, escape_surrogates, join_first, strip_controls

LISTED = 12
"""How many holds of each kind are listed."""
DETAIL = 1200


class HoldKind(StrEnum):
    """The reasons for which a change waits for a second opinion.

    The values are stored. A stored `Hold` has its kind as text, so one that is unknown still reads.
    """

    meaning: str
    """What the change does, as the table in docs/gate.md says it."""

    def __new__(cls, value: str, meaning: str) -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.meaning = value, meaning
        return kind

    TEST_GONE = "test-gone", "removes a test or some of its parameters, or keeps it from running"
    TEST_SKIPPED = "test-skipped", "skips a test or marks it as expected to fail"
    TEST_WEAKENED = (
        "test-weakened",
        "leaves a test or its helper with fewer assertions that can fail, always run, or pin a "
        "result; or stubs what it tested",
    )
    TEST_UNCOLLECTED = "test-uncollected", "adds a test file in which no sensor runs a test"
    EXPECTATION_CHANGED = (
        "expectation-changed",
        "fails the earlier version of the tests, or of their expected output",
    )
    CHECK_SUPPRESSED = (
        "check-suppressed",
        "turns off a linter or type checker, or one of its rules, for a whole file",
    )
    SENSOR_CHANGED = "sensor-changed", "edits a sensor's script or its runner's settings"
    RUNNER_TOUCHED = "runner-touched", "adds code that looks at or steers the test run"
    ATTRIBUTES_CHANGED = (
        "attributes-changed",
        "adds a `filter` or `working-tree-encoding` attribute, which could hide text from policy",
    )
    LARGE_DIFF = (
        "large-diff",
        "has more than `gate.max_diff_lines` lines, lock files aside, or is too large to read",
    )
    UNSEEN = "unseen", "edits the code of a project that no proven sensor sees"
    UNPROVEN = "unproven", "adds or alters functions, and no test notices any of them"
    SIDE_DROPPED = "side-dropped", "resolves a merge by dropping one side's change to a file"
    NO_CHANGE = "no-change", "calls a task done and changes nothing"


@dataclass(slots=True)
class FoundHold:
    """A hold as a check finds it, before the list is cut down. There may be one for each test."""

    kind: HoldKind
    subject: str
    """The test, file or sensor. An approval covers a kind and a subject."""
    detail: str


def few_lines(old: str, new: str, limit: int = 700) -> str:
    """Returns the lines that differ between two texts, in context. If cut, it ends in "…"."""
    before, after = old.splitlines(), new.splitlines()
    # difflib is quadratic, so it gets only the start of what differs.
    same = next((n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), None)
    start = max((min(len(before), len(after)) if same is None else same) - 1, 0)
    diff = difflib.unified_diff(before[start:][:300], after[start:][:300], n=1, lineterm="")
    lines = ["…" if line.startswith("@@") else line for line in list(diff)[3:]]
    if before[start + 300 :] != after[start + 300 :]:
        lines.append("…")
    return clip("\n".join(lines), limit)


def first_lines(lines: Sequence[str]) -> str:
    """Returns the first few lines, and then "…" if there are more."""
    return "\n".join([*lines[:5], "…"] if len(lines) > 5 else lines)


def bounded(holds: Sequence[FoundHold]) -> list[Hold]:
    """Returns the first `LISTED` holds of each kind, and one more that stands for the rest.

    The subject of that last hold has a digest of the rest, so an approval covers exactly those.
    """
    kinds: dict[str, dict[str, FoundHold]] = {}
    for hold in holds:
        kinds.setdefault(hold.kind.value, {}).setdefault(escape_surrogates(hold.subject), hold)
    listed = []
    for kind, by_subject in sorted(kinds.items()):
        subjects = sorted(by_subject)
        for subject in subjects[:LISTED]:
            detail = clip(strip_controls(by_subject[subject].detail), DETAIL)
            listed.append(Hold(kind=kind, subject=_short(subject), detail=detail))
        if rest := subjects[LISTED:]:
            places = Counter(subject.partition("::")[0] for subject in rest).most_common()
            detail = join_first([f"{place} ({number:,})" for place, number in places], 20)
            subject = f"{len(rest):,} more ({_digest(rest)})"
            listed.append(
                Hold(kind=kind, subject=subject, detail=clip(strip_controls(detail), DETAIL))
            )
    return listed


def _digest(subjects: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(subjects).encode(errors="replace")).hexdigest()[:12]


def _short(subject: str) -> str:
    shown = clip(strip_controls(subject), 300)
    return subject if shown == subject else f"{shown} ({_digest([subject])})"


def approved(holds: Sequence[Hold], change: Change) -> bool:
    """Returns whether the change's approval covers every one of these holds."""
    seen = {(hold.kind, hold.subject) for hold in change.holds} if change.approval else set()
    return all((hold.kind, hold.subject) in seen for hold in holds)
