"""What the gate's decisions teach: the signals that they leave, and each kind's track record."""

from collections import defaultdict
from collections.abc import Sequence

from colony.journal.events import Decided, Event, Regressed
from colony.plan.areas import TOP, zone
from colony.plan.models import COLONY, Actor, Change, ChangeKind, Pause, Plan, Task, TrackRecord
from colony.plan.tasks import lookup
from colony.signals.consensus import reconsider
from colony.signals.recording import record_signal
from colony.text import join_first, one_line

GAIN, LOSS = 0.02, 0.03
LOWEST, HIGHEST = 0.05, 1.0
FAILURES = 3
"""This many with no landing between them pause the kind."""


def learn(plan: Plan, task: Task, *, landed: bool) -> None:
    """The goal and repairs are done whatever their record, so they have none."""
    if not task.housekeeping:
        return
    record = plan.kinds.setdefault(task.kind, TrackRecord())
    moved = record.weight + (GAIN if landed else -LOSS)
    record.weight = round(min(max(moved, LOWEST), HIGHEST), 4)
    record.failures = [] if landed else [*record.failures, task.id][-FAILURES:]
    record.landings += landed
    # One bad task must not stop a kind that has been landing; it is blocked on its own.
    excused = record.landings and len(set(record.failures)) == 1
    failing = len(record.failures) == FAILURES and not excused
    if failing and all(pause.kind != task.kind for pause in plan.pauses):
        reason = f"{FAILURES} changes in a row failed: {', '.join(dict.fromkeys(record.failures))}."
        plan.pauses.append(Pause(kind=task.kind, reason=reason))


ZONES = 3
"""A change marks only the folders in which it has most files."""
_WHAT = {"refusal": "was refused", "conflict": "did not merge", "revert": "was reverted"}


def note(plan: Plan, iteration: int, kind: str, text: str, path: str) -> None:
    """A signal from Colony's own checks."""
    record_signal(plan, Actor(iteration=iteration, role=COLONY), kind, one_line(text, 400), path)


def setback(plan: Plan, kind: str, change: Change, files: Sequence[str]) -> None:
    folders = defaultdict(list)
    for file in files:
        folders[zone(file)].append(file)
    text = f"{change.task or 'A change'} {_WHAT[kind]}: {change.title}"
    for folder, within in sorted(folders.items(), key=lambda each: -len(each[1]))[:ZONES]:
        path = folder if len(within) > 1 and folder != TOP else within[0]
        note(plan, change.iteration, kind, text, path)


FLAKY_TESTS = 5


def learn_from(plan: Plan, event: Event) -> None:
    """Call it once the plan reflects the event."""
    match event:
        case Decided():
            _decided(plan, event)
        case Regressed(action="note"):
            text = f"{join_first(event.sensors)} fell, perhaps because of: {event.title}"
            note(plan, plan.metadata.last_iteration, "bug", text, next(iter(event.files), ""))
    reconsider(plan)


def _decided(plan: Plan, decided: Decided) -> None:
    change, result = decided.change, decided.result
    for test in decided.flaky[:FLAKY_TESTS]:
        file, _, name = test.rpartition("::")
        path = file if "/" in file or file.endswith(".py") else ""
        note(plan, change.iteration, "bug", f"{name if path else test} is flaky", path)
    if change.kind == ChangeKind.REVERT and result != "landed":
        return
    task = lookup(plan, change.task) if change.task else None
    undone = change.kind == ChangeKind.REVERT
    if task and result in ("landed", "refused"):
        learn(plan, task, landed=result == "landed" and not undone)
    files = decided.conflicts or decided.files or (task.touched if task else [])
    if kind := "revert" if undone else {"refused": "refusal", "conflict": "conflict"}.get(result):
        setback(plan, kind, change, files)
