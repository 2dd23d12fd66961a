"""Turns the gate's decisions into signals, and into a track record for each kind of task."""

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
"""What a landing adds to the weight of its kind, and what a failure takes from it."""
LOWEST, HIGHEST = 0.05, 1.0
FAILURES = 3
"""This many failures with no landing between them pause the kind."""
ZONES = 3
"""A setback is recorded in at most this many folders: those with most of the change's files."""
FLAKY_TESTS = 5
"""The most flaky tests of one decision that leave a signal."""
_SETBACKS = {"refusal": "was refused", "conflict": "did not merge", "revert": "was reverted"}


def learn_from(plan: Plan, event: Event) -> None:
    """Records what the event shows, then retries the signals that wait to become tasks.

    Call it once the plan reflects the event.
    """
    match event:
        case Decided():
            _learn_from_decision(plan, event)
        case Regressed(action="note"):
            text = f"{join_first(event.sensors)} fell, perhaps because of: {event.title}"
            _record_own_signal(
                plan, plan.metadata.last_iteration, "bug", text, next(iter(event.files), "")
            )
    reconsider(plan)


def _learn_from_decision(plan: Plan, decided: Decided) -> None:
    change, result = decided.change, decided.result
    for test in decided.flaky[:FLAKY_TESTS]:
        file, _, name = test.rpartition("::")
        path = file if "/" in file or file.endswith(".py") else ""
        _record_own_signal(
            plan, change.iteration, "bug", f"{name if path else test} is flaky", path
        )
    if change.kind == ChangeKind.REVERT and result != "landed":
        return
    task = lookup(plan, change.task) if change.task else None
    undone = change.kind == ChangeKind.REVERT
    if task and result in ("landed", "refused"):
        learn(plan, task, landed=result == "landed" and not undone)
    files = decided.conflicts or decided.files or (task.touched if task else [])
    if undone:
        setback(plan, "revert", change, files)
    elif result == "refused":
        setback(plan, "refusal", change, files)
    elif result == "conflict":
        setback(plan, "conflict", change, files)


def learn(plan: Plan, task: Task, *, landed: bool) -> None:
    """Moves the weight of the task's kind, and pauses a kind that keeps failing.

    Only housekeeping has a track record, since the goal's tasks and repairs must be done anyway.
    """
    if not task.housekeeping:
        return
    record = plan.kinds.setdefault(task.kind, TrackRecord())
    moved = record.weight + (GAIN if landed else -LOSS)
    record.weight = round(min(max(moved, LOWEST), HIGHEST), 4)
    record.failures = [] if landed else [*record.failures, task.id][-FAILURES:]
    if landed:
        record.landings += 1
    # One bad task must not stop a kind that has been landing; it is blocked on its own.
    excused = record.landings and len(set(record.failures)) == 1
    failing = len(record.failures) == FAILURES and not excused
    if failing and all(pause.kind != task.kind for pause in plan.pauses):
        reason = f"{FAILURES} changes in a row failed: {', '.join(dict.fromkeys(record.failures))}."
        plan.pauses.append(Pause(kind=task.kind, reason=reason))


def setback(plan: Plan, kind: str, change: Change, files: Sequence[str]) -> None:
    """Records a refusal, conflict or revert as a signal in the change's main folders."""
    folders = defaultdict(list)
    for file in files:
        folders[zone(file)].append(file)
    text = f"{change.task or 'A change'} {_SETBACKS[kind]}: {change.title}"
    for folder, within in sorted(folders.items(), key=lambda each: -len(each[1]))[:ZONES]:
        path = folder if len(within) > 1 and folder != TOP else within[0]
        _record_own_signal(plan, change.iteration, kind, text, path)


def _record_own_signal(plan: Plan, iteration: int, kind: str, text: str, path: str) -> None:
    """Records a signal whose source is Colony's own checks."""
    record_signal(plan, Actor(iteration=iteration, role=COLONY), kind, one_line(text, 400), path)
