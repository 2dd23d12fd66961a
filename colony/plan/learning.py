"""What outcomes teach about each kind of housekeeping."""

from colony.plan.models import Pause, Plan, Task, TrackRecord

GAIN, LOSS = 0.02, 0.03
LOWEST, HIGHEST = 0.05, 1.0
FAILURES = 3
"""This many with no landing between them pause the kind, unless they are all one bad task's."""


def learn(plan: Plan, task: Task, *, landed: bool) -> None:
    """The goal and repairs are done whatever their record, so they have none."""
    if not task.housekeeping:
        return
    record = plan.kinds.setdefault(task.kind, TrackRecord())
    moved = record.weight + (GAIN if landed else -LOSS)
    record.weight = round(min(max(moved, LOWEST), HIGHEST), 4)
    record.failures = [] if landed else [*record.failures, task.id][-FAILURES:]
    failing = len(record.failures) == FAILURES and len(set(record.failures)) > 1
    if failing and all(pause.kind != task.kind for pause in plan.pauses):
        reason = f"{FAILURES} changes in a row failed: {', '.join(record.failures)}."
        plan.pauses.append(Pause(kind=task.kind, reason=reason))
