"""Keeps a list of holds short enough to read, and says what an approval covers. Pure."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from colony.plan.models import Change, Hold
from colony.text import clip, escape_surrogates, join_first, strip_controls

LISTED = 12
"""Of each kind."""
DETAIL = 1200


@dataclass(slots=True)
class FoundHold:
    """A hold before the list is cut down. There may be one for every test."""

    kind: str
    subject: str
    detail: str


def few_lines(old: str, new: str, limit: int = 700) -> str:
    """The lines that differ, with one of context."""
    before, after = old.splitlines(), new.splitlines()
    # difflib is quadratic, so it gets only the start of what differs.
    same = next((n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), None)
    start = max((min(len(before), len(after)) if same is None else same) - 1, 0)
    diff = difflib.unified_diff(before[start:][:300], after[start:][:300], n=1, lineterm="")
    lines = ["…" if line.startswith("@@") else line for line in list(diff)[3:]]
    return clip("\n".join(lines), limit)


def bounded(holds: Sequence[FoundHold]) -> list[Hold]:
    """The first few of each kind, and one more that stands for exactly the rest."""
    kinds: dict[str, dict[str, FoundHold]] = {}
    for hold in holds:
        kinds.setdefault(hold.kind, {}).setdefault(escape_surrogates(hold.subject), hold)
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
    seen = {(hold.kind, hold.subject) for hold in change.holds} if change.approval else set()
    return all((hold.kind, hold.subject) in seen for hold in holds)
