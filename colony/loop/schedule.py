"""Which role works next, and on what. Pure: no git, no clock."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from colony.loop.stop import RunResult
from colony.plan.areas import PathsInFlight
from colony.plan.dependencies import chains
from colony.plan.models import FINISHED, Change, ChangeKind, Plan, Task, TaskKind
from colony.plan.ranking import rank_tier, ready, shelved
from colony.plan.roles import Role, rules
from colony.project.options import Options
from colony.text import join_first, plural

VALIDATIONS = 3
"""Validator turns in a row before an implementer looks for the gap."""
HOUSEKEEPING_TURNS = 5
"""Turns in a row that housekeeping may take before the goal is validated."""
SCOUTS = 3
"""Scouting turns in a row that may bring nothing to consensus."""
LOOKAHEAD = 32
"""How far down the ranking to look for a task that overlaps less."""


@dataclass(frozen=True)
class SchedulerInput:
    """What the scheduler needs to know beyond the plan."""

    options: Options = field(default_factory=Options)
    workers: int = 1
    tip: str = ""
    goal: str = ""
    """A digest of the goal as it reads now."""
    repairs_only: bool = False
    deferred: Container[str] = ()
    """The commits of the changes that the gate cannot take as things stand."""
    changing: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The files that each iteration in flight has changed so far."""
    available: Callable[[str, Task | None], bool] = lambda role, task: True
    """Whether the agent for this role and task can be launched now."""


@dataclass(frozen=True)
class Assignment:
    """A turn that the scheduler wants."""

    role: Role
    task: Task | None = None


def waiting(plan: Plan, facts: SchedulerInput) -> list[Change]:
    """The changes that the gate may take now."""
    return [change for change in _admitted(plan, facts) if not change.held]


def next_turn(plan: Plan, facts: SchedulerInput) -> Assignment | None:
    """The next turn on the work itself. `closing_turn` says what follows when there is none."""
    roles = {turn.role for turn in plan.turns}
    if len(plan.turns) >= facts.workers or any(rules(role).runs_alone for role in roles):
        return None
    wanted = _wanted(plan, facts, roles)
    return next((turn for turn in wanted if facts.available(turn.role, turn.task)), None)


def closing_turn(plan: Plan, facts: SchedulerInput) -> Assignment | RunResult:
    """What follows when nothing is in flight and nothing can be dispatched."""
    cadence = plan.cadence
    reverting = {change.task for change in plan.queue if change.kind == ChangeKind.REVERT}
    if left := [task for task in plan.tasks if _blocks_completion(task) or task.id in reverting]:
        names = join_first([task.id for task in left])
        return RunResult(
            "needs-person",
            f"{plural(len(left), 'task')} cannot go on without you: {names}.",
            f"See why with `colony explain {left[0].id}`.",
        )
    if (cadence.validated_tip, cadence.validated_goal) == (facts.tip, facts.goal):
        if facts.options.evolve and cadence.empty_scouts < SCOUTS:
            return Assignment(Role.SCOUT)
        return RunResult("complete", "The validator passed the goal, and every sensor passes.")
    if cadence.failed_validations < VALIDATIONS:
        return Assignment(Role.VALIDATOR)
    if not cadence.gap_sought:
        return Assignment(Role.IMPLEMENTER)
    if cadence.failed_validations == VALIDATIONS:
        return Assignment(Role.VALIDATOR)
    return RunResult(
        "needs-person",
        "Validation keeps failing, and no agent found the work that is missing.",
        "Read the last verdict with `colony log`, then add a task or make the goal more exact.",
    )


def _wanted(plan: Plan, facts: SchedulerInput, roles: set[str]) -> Iterator[Assignment]:
    """Possible turns, the most urgent first."""
    if not plan.tasks:
        yield Assignment(Role.BOOTSTRAP)
        return
    held = next((c for c in _admitted(plan, facts) if c.held and not c.needs_person), None)
    if held and Role.REVIEWER not in roles:
        yield Assignment(Role.REVIEWER, next(task for task in plan.tasks if task.id == held.task))
    # With one worker this makes each task start from the last one's landing.
    if len(waiting(plan, facts)) >= facts.workers:
        return
    tasks = _workable(plan, facts)
    if tasks and tasks[0].kind != TaskKind.REPAIR:
        number = plan.metadata.total_iterations + len(plan.turns) + 1
        for role, every, landings in (
            (Role.REVIEWER, facts.options.review_every, plan.cadence.unreviewed),
            (Role.SIMPLIFIER, facts.options.simplify_every, plan.cadence.unsimplified),
        ):
            if every and number % every == 0 and landings and role not in roles:
                yield Assignment(role)
    for task in _least_overlap_first(plan, facts, tasks):
        yield Assignment(Role.IMPLEMENTER, task)


def _admitted(plan: Plan, facts: SchedulerInput) -> list[Change]:
    """The queued changes that the gate does not defer as things stand."""
    return [
        change
        for change in plan.queue
        if change.commit not in facts.deferred
        if change.kind != ChangeKind.WORK or not facts.repairs_only
    ]


def _blocks_completion(task: Task) -> bool:
    """Whether the run cannot complete until this task is done."""
    return task.status not in ("done", "dropped") and not task.housekeeping and not shelved(task)


def _workable(plan: Plan, facts: SchedulerInput) -> list[Task]:
    """The ready tasks that this run may start, best first."""
    tasks = ready(plan)
    if facts.repairs_only:
        return [task for task in tasks if task.kind == TaskKind.REPAIR]
    if (facts.options.evolve and plan.cadence.evolving) or not any(
        task.housekeeping for task in tasks
    ):
        return tasks
    # Housekeeping gets one attempt when the goal has nothing ready, and is then left over.
    needed = {id for task in plan.tasks if _blocks_completion(task) for id in task.depends_on}
    spare = plan.cadence.housekeeping_turns < HOUSEKEEPING_TURNS
    return [
        task
        for task in tasks
        if not task.housekeeping
        or task.id in needed
        or (spare and not task.attempts)
        or any(vote.role == "person" for vote in task.votes)
    ]


def _least_overlap_first(plan: Plan, facts: SchedulerInput, tasks: list[Task]) -> list[Task]:
    """Orders equally ranked tasks by their overlap with the work in flight.

    Overlap only reorders, so no worker idles for it. Tasks that have conflicted take turns.
    """
    in_flight = {turn.task for turn in plan.turns} | {change.task for change in plan.queue}
    busy = [task for task in plan.tasks if task.id in in_flight] if in_flight else []
    if not busy:
        return tasks
    conflicting = {id for task in busy for id in task.conflicts_with}
    tasks = [t for t in tasks if t.id not in conflicting and in_flight.isdisjoint(t.conflicts_with)]
    if not tasks:
        return []
    taken = PathsInFlight(
        [path for task in busy for path in (*task.paths, *task.touched)]
        + [path for paths in facts.changing.values() for path in paths]
    )
    top = rank_tier(tasks[0], plan)
    equals = list(islice(takewhile(lambda task: rank_tier(task, plan) == top, tasks), LOOKAHEAD))
    # Take 1 from the overlap for each task in the chain that waits on this one: they all wait.
    links = chains([task for task in plan.tasks if task.status not in FINISHED])
    equals.sort(key=lambda t: max(taken.overlap(t.paths + t.touched) - links.get(t.id, 0), 0))
    return equals + tasks[len(equals) :]
