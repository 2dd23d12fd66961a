"""Figures about a plan and the iterations spent on it."""

from collections import Counter
from itertools import groupby
from typing import get_args

from colony.plan.models import FINISHED, PERSON, LogEntry, Model, Plan, Status, Task
from colony.plan.ranking import shelved
from colony.plan.roles import Role
from colony.signals.scores import Score, scores
from colony.text import one_line, plural

LONG_CLAIM = 15
"""Iterations after which a task that is still in progress counts as stuck."""
LONG_STREAK = 3
LISTED = 10


class Stats(Model):
    """What `colony plan stats` prints."""

    total_tasks: int
    by_status: dict[str, int]
    shelved: int
    total_iterations: int
    roles: dict[str, int]
    compactions: int

    def text(self) -> str:
        return "\n".join(
            [
                f"Tasks: {self.total_tasks:,} ({_counts(self.by_status)})",
                f"Shelved: {self.shelved:,}",
                f"Iterations: {self.total_iterations:,} ({_counts(self.roles)})",
                f"Compactions: {self.compactions:,}",
            ]
        )


class PlanHealth(Model):
    """What `colony plan health` prints."""

    total_iterations: int
    implementer_turns: int
    no_ops: int
    no_op_rate: float | None
    no_op_streak: int
    longest_no_op_streak: int
    stuck: dict[str, str]
    """Why, by task id."""
    compactions: int
    roles: dict[str, int]
    warnings: list[str]
    colony: dict[str, Score]
    """Trail, connectivity, reinforcement and emergence."""

    def text(self) -> str:
        rate = "" if self.no_op_rate is None else f" ({self.no_op_rate:.0%})"
        return "\n".join(
            [
                f"Iterations: {self.total_iterations:,}",
                f"Role mix: {_counts(self.roles)}",
                f"No-op rate: {self.no_ops:,} of "
                f"{plural(self.implementer_turns, 'implementer turn')}{rate}",
                f"No-op streak: {self.no_op_streak} now, {self.longest_no_op_streak} at most",
                f"Compactions: {self.compactions:,}",
                f"Stuck tasks: {len(self.stuck):,}",
                *(f"  {id}: {why}" for id, why in list(self.stuck.items())[:LISTED]),
                *(f"Warning: {warning}" for warning in self.warnings),
                "Colony health, each from 0 to 25:",
                *(f"  {name}: {vital.text()}" for name, vital in self.colony.items()),
            ]
        )


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number) or "none"


def stats(plan: Plan) -> Stats:
    """Counts the plan's tasks by status, and its iterations by role."""
    log = plan.metadata.iteration_log
    statuses = Counter(task.status for task in plan.tasks)
    return Stats(
        total_tasks=len(plan.tasks),
        by_status={status: statuses[status] for status in get_args(Status)},
        shelved=sum(map(shelved, plan.tasks)),
        total_iterations=plan.metadata.total_iterations,
        roles=dict(Counter(entry.role for entry in log).most_common()),
        compactions=sum(entry.context_compacted for entry in log),
    )


def health(plan: Plan) -> PlanHealth:
    """Returns the signs of wasted turns and stuck tasks, with the colony's scores."""
    totals = stats(plan)
    idle = [_idle(entry) for entry in plan.metadata.iteration_log if entry.role == Role.IMPLEMENTER]
    streaks = [len(list(run)) for was_idle, run in groupby(idle) if was_idle]
    streak = streaks[-1] if idle and idle[-1] else 0
    now = max(plan.metadata.last_iteration, totals.total_iterations)
    warnings = []
    if streak >= LONG_STREAK or (len(idle) >= 10 and sum(idle) * 3 > len(idle)):
        warnings.append("Implementers often change nothing. `colony log` shows what they said.")
    if totals.compactions >= 3 and totals.compactions * 5 > totals.total_iterations:
        warnings.append("Agents often run out of context. Split the larger tasks.")
    return PlanHealth(
        total_iterations=totals.total_iterations,
        implementer_turns=len(idle),
        no_ops=sum(idle),
        no_op_rate=sum(idle) / len(idle) if idle else None,
        no_op_streak=streak,
        longest_no_op_streak=max(streaks, default=0),
        stuck={task.id: why for task in plan.tasks if (why := _stuck(task, now))},
        compactions=totals.compactions,
        roles=totals.roles,
        warnings=warnings,
        colony=scores(plan),
    )


def _idle(entry: LogEntry) -> bool:
    return not entry.task_worked if entry.idle is None else entry.idle


def _stuck(task: Task, now: int) -> str:
    """Returns why a task counts as stuck; empty if it does not."""
    if task.status in FINISHED or shelved(task):
        return ""
    if task.blocked:
        return f"blocked. {one_line(task.blocked.reason, 120)}"
    holder = task.claimed_by if task.status == "in-progress" else None
    if holder and holder.role != PERSON and now - holder.iteration > LONG_CLAIM:
        return f"in progress for {now - holder.iteration} iterations"
    if task.attempts >= 2 or task.turns >= 3:
        return f"{plural(task.attempts, 'failed attempt')}, {plural(task.turns, 'unfinished turn')}"
    return ""
