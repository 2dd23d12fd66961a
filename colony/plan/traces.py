"""The marks that a change which went wrong leaves on the folders that it touched."""

from collections import defaultdict
from collections.abc import Sequence

from colony.plan.areas import TOP, zone
from colony.plan.models import COLONY, Actor, Change, Plan
from colony.plan.sightings import report
from colony.text import one_line

ZONES = 3
"""A change marks only the folders in which it has most files."""
_WHAT = {"refusal": "was refused", "conflict": "did not merge", "revert": "was reverted"}


def note(plan: Plan, iteration: int, kind: str, text: str, path: str) -> None:
    """A signal from Colony's own checks."""
    report(plan, Actor(iteration=iteration, role=COLONY), kind, one_line(text, 400), path)


def setback(plan: Plan, kind: str, change: Change, files: Sequence[str]) -> None:
    folders = defaultdict(list)
    for file in files:
        folders[zone(file)].append(file)
    text = f"{change.task or 'A change'} {_WHAT[kind]}: {change.title}"
    for folder, within in sorted(folders.items(), key=lambda each: -len(each[1]))[:ZONES]:
        path = folder if len(within) > 1 and folder != TOP else within[0]
        note(plan, change.iteration, kind, text, path)
