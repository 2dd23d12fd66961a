"""What outcomes teach about each kind of housekeeping."""

from colony.plan.models import Pause, Plan, Task, TrackRecord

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
