"""The headline of `status` and `report`: how things stand now, whatever the last run said."""

from typing import Literal

from colony.journal.events import BreakerMoved, Event, PersonDecided, RunEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.plan.ranking import blocks_completion, ready
from colony.project.archive import has_archived_run
from colony.project.git_commands import checked_out
from colony.project.standing import standing_at_rest
from colony.reports.base import View, short
from colony.reports.document import Tone
from colony.reports.goal_changes import is_edited
from colony.reports.health import breaker_in
from colony.reports.runs import RunView, State, run_outcome, run_reason
from colony.text import join_first, one_line, plural

EDITED = "The goal has been edited since it was planned."


class Headline(View):
    """How things stand, in a few words and a few sentences."""

    state: State | Literal["no-run", "ready", "goal-changed", "unvalidated", "merged"]
    """The last run's state, unless something that a person has done since outdates it."""
    tone: Tone
    title: str
    reason: str = ""
    goal_edited: bool = False
    """The goal differs from the one that was planned."""


def as_it_ended(run: RunView | None) -> Headline:
    """Returns the headline that the run gave itself."""
    tone, title = run_outcome(run)
    state = run.state if run else "no-run"
    return Headline(state=state, tone=tone, title=title, reason=run_reason(run))


def headline(paths: ProjectPaths, plan: Plan, journal: Journal, run: RunView | None) -> Headline:
    """Returns the headline for the present. `run` is the latest run that had agents."""
    current = as_it_ended(run)
    if run is None and not plan.tasks and _is_archived(paths):
        current.title = "The run is archived"
        current.reason = "A build on another branch put it away. `colony build` here restores it."
    if run is None or run.state == "running":
        return current
    edited = is_edited(paths, plan, run.started)
    if run.scope == "build" and run.state in ("complete", "needs-person"):
        current = _since_the_end(paths, plan, journal, run, edited) or current
    if edited:
        current.reason, current.goal_edited = f"{EDITED}\n{current.reason}".strip(), True
    return current


def _since_the_end(
    paths: ProjectPaths, plan: Plan, journal: Journal, run: RunView, edited: bool
) -> Headline | None:
    """Returns what has become of a run that could do no more; None if it is as it ended."""
    held = {change.task for change in plan.queue if change.held}
    queued = {change.task for change in plan.queue}
    left = [t for t in plan.tasks if (t.id in queued if t.done else blocks_completion(t))]
    stuck = [task.id for task in left if task.id in held or task.status == "blocked"]
    movable = {*(queued - held), *(task.id for task in ready(plan))} if left else set()
    free = [task.id for task in left if task.id in movable]
    if run.state == "needs-person":
        changed = free or (edited and not stuck) or _has_acted(journal, run)
        if not changed or breaker_in(journal).state == "open":
            return None
    elif not left:
        return _finished(paths, plan, run, edited)
    lines = []
    if stuck:
        lines.append(f"{plural(len(stuck), 'task')} cannot go on without you: {join_first(stuck)}.")
    if free:
        lines.append(f"{plural(len(free), 'task')} can go on: {join_first(free)}.")
    if not left:
        lines.append("No task is left, and the result has yet to be validated.")
    reason = "\n".join([*lines, f"Run {run.number} had ended with: {one_line(run.reason, 300)}"])
    if stuck or (left and not free):
        return Headline(state="needs-person", tone="warn", title="Needs you", reason=reason)
    if run.state == "complete":
        return Headline(state="ready", tone="warn", title="No longer complete", reason=reason)
    return Headline(state="ready", tone="plain", title="Ready to go on", reason=reason)


def _is_archived(paths: ProjectPaths) -> bool:
    return has_archived_run(paths, checked_out(paths).get(paths.checkout))


def _finished(paths: ProjectPaths, plan: Plan, run: RunView, edited: bool) -> Headline | None:
    """Returns what has become of a complete run that still has no task left."""
    branch = standing_at_rest(paths, plan)
    if branch and branch.merged:
        then = "The next build plans it." if edited else f"Write the next goal in {plan.goal_file}."
        title = f"Merged into {one_line(branch.base or '')}"
        return Headline(state="merged", tone="good", title=title, reason=then)
    if edited:
        title, reason = "The goal has changed", f"Run {run.number} met it as it read before."
        return Headline(state="goal-changed", tone="warn", title=title, reason=reason)
    if branch and branch.tip != (validated := plan.cadence.validated_tip or run.tip):
        reason = (
            f"The validator passed {short(validated)}, and the branch is now at "
            f"{short(branch.tip)}. No task is left. The next build validates it again."
        )
        title = "Changed since it was validated"
        return Headline(state="unvalidated", tone="warn", title=title, reason=reason)
    return None


def _has_acted(journal: Journal, run: RunView) -> bool:
    """Returns whether a person has decided anything, or the breaker has moved, since the run."""
    end = journal.latest(RunEnded, run.number)
    kinds = (PersonDecided, BreakerMoved)
    later: list[Event] = journal.events(*kinds, after=end.seq, last=1) if end else []
    return bool(later)
