"""Which role works next, and on what. Pure: no git, no clock."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import NamedTuple

from colony.loop import reviews
from colony.loop.fan_out import next_approach
from colony.loop.replanning import needs_planner
from colony.loop.stop import RunResult
from colony.plan.areas import PathsInFlight
from colony.plan.conflicts import must_wait
from colony.plan.dependencies import chains
from colony.plan.models import (
    FINISHED,
    PERSON,
    Change,
    ChangeKind,
    Plan,
    Task,
    TaskKind,
    Turn,
    Unread,
)
from colony.plan.ranking import blocks_completion, paused, rank_tier, ready, shelved
from colony.plan.roles import Role, rules
from colony.plan.tasks import find
from colony.plan.votes import tally
from colony.project.options import Options
from colony.settings import Escalation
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
    breaker_open: bool = False
    deferred: Container[str] = ()
    """The commits of the changes that the gate cannot take as things stand."""
    changing: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The files that each iteration in flight has changed so far."""
    obstacle: Callable[[str, Task | None], str] = lambda role, task: ""
    """What the agent for this role and task must wait for; empty if it can be launched now."""
    review_by_author: bool = False
    """Each review is of one agent's work, so that another agent can take it."""
    escalation: Escalation | None = None
    why_fewer: str = ""
    """What the other workers wait for, if `workers` is fewer than the run has."""


@dataclass(frozen=True)
class Assignment:
    """A turn that the scheduler wants."""

    role: Role
    task: Task | None = None
    reads: Sequence[Unread] = ()
    """The landings that a reviewer or a validator is to read."""
    judges: Sequence[Change] = ()
    """The held changes that a reviewer is to judge. The first is `task`'s."""
    approach: int = 0
    """Its number, from 1, among the turns that try the task side by side."""

    @property
    def author(self) -> str:
        """The agent whose work a reviewer is given, if that is known."""
        agents = [change.agent for change in self.judges] + [each.agent for each in self.reads]
        return next(filter(None, agents), "")

    @property
    def title(self) -> str:
        """What the turn is about, for people."""
        if len(self.judges) > 1:
            return f"Judge {join_first([str(change.task) for change in self.judges])}"
        if self.role == Role.REVIEWER and self.task is None:
            return f"Read {join_first([each.task or each.commit[:10] for each in self.reads], 4)}"
        return self.task.title if self.task else ""

    def turn(self, iteration: int, base: str, slot: int = 0, agent: str = "") -> Turn:
        """Returns the plan's record of this turn."""
        return Turn(
            iteration=iteration,
            role=self.role,
            slot=slot,
            agent=agent,
            task=self.task.id if self.task else None,
            base=base,
            approach=self.approach,
            reads=[each.commit for each in self.reads],
            judges=[str(change.task) for change in self.judges] if len(self.judges) > 1 else [],
        )


class Wait(NamedTuple):
    """Why a free worker starts nothing, or why one task does not start."""

    reason: str
    """What is waited for, as the object of "waiting for"."""
    task: str | None = None


def waiting(plan: Plan, facts: SchedulerInput) -> list[Change]:
    """Returns the changes that the gate may take now."""
    return [change for change in _admitted(plan, facts) if not change.held]


def next_turn(plan: Plan, facts: SchedulerInput) -> Assignment | None:
    """Returns the next turn on the work itself; with None, `closing_turn` says what follows."""
    found = next_turn_or_waits(plan, facts)
    return found if isinstance(found, Assignment) else None


def next_turn_or_waits(plan: Plan, facts: SchedulerInput) -> Assignment | list[Wait]:
    """Returns the next turn, or else the reasons that there is none, which people are shown."""
    roles = {turn.role for turn in plan.turns}
    if alone := next((role for role in roles if rules(role).runs_alone), None):
        return [Wait(f"the {alone} turn, which runs alone")]
    if len(plan.turns) >= facts.workers:
        return [Wait(facts.why_fewer)] if facts.why_fewer else []
    waits = []
    for each in _wanted(plan, facts, roles):
        if isinstance(each, Wait):
            waits.append(each)
        elif obstacle := facts.obstacle(each.role, each.task):
            waits.append(Wait(obstacle, each.task.id if each.task else None))
        else:
            return each
    return waits or [Wait("more work: no other task is left to start")]


def validator_beside_reviews(plan: Plan, facts: SchedulerInput) -> Assignment | None:
    """Returns the validator's turn, if all that is left beside it is the reviews in flight."""
    if not (0 < len(plan.turns) < facts.workers and _only_reading(plan, facts)):
        return None
    if any(isinstance(each, Assignment) for each in _wanted(plan, facts, {Role.REVIEWER})):
        return None
    turn = closing_turn(plan, facts)
    return turn if isinstance(turn, Assignment) and turn.role == Role.VALIDATOR else None


def closing_turn(plan: Plan, facts: SchedulerInput) -> Assignment | RunResult:
    """Returns what follows when nothing is in flight and nothing can be dispatched."""
    cadence, unread = plan.cadence, _to_read(plan, facts)
    reverting = {change.task for change in plan.queue if change.kind == ChangeKind.REVERT}
    if left := [task for task in plan.tasks if blocks_completion(task) or task.id in reverting]:
        names = join_first([task.id for task in left])
        return RunResult(
            "needs-person",
            f"{plural(len(left), 'task')} cannot go on without you: {names}.",
            f"See why with `colony explain {left[0].id}`.",
        )
    if (cadence.validated_tip, cadence.validated_goal) == (facts.tip, facts.goal):
        if unread:  # no validator is to come that could read it
            return _review(unread, facts)
        if facts.options.evolve and cadence.empty_scouts < SCOUTS:
            return Assignment(Role.SCOUT)
        reason = "The validator passed the goal, and every sensor passes."
        if plan.unread and facts.options.review_every != 0:
            reason += f" Nobody read {plural(len(plan.unread), 'landing')}: reviews kept failing."
        return RunResult("complete", reason)
    validator = Assignment(Role.VALIDATOR, reads=reviews.portion(unread, reviews.BESIDE_VALIDATION))
    if cadence.failed_validations < VALIDATIONS:
        return validator
    if not cadence.gap_sought:
        return Assignment(Role.IMPLEMENTER)
    if cadence.failed_validations == VALIDATIONS:
        return validator
    return RunResult(
        "needs-person",
        "Validation keeps failing, and no agent found the work that is missing.",
        "Read the last verdict with `colony log`, then add a task or make the goal more exact.",
    )


def _wanted(plan: Plan, facts: SchedulerInput, roles: set[str]) -> Iterator[Assignment | Wait]:
    """Yields the possible turns, the most urgent first, and what other work waits for."""
    if needs_planner(plan, facts.goal):
        yield Assignment(Role.BOOTSTRAP)
        return
    yield from _review_of_holds(plan, facts)
    # With one worker this makes each task start from the last one's landing.
    if (queued := len(waiting(plan, facts))) >= facts.workers:
        yield Wait(f"the gate, which has {plural(queued, 'change')} to test")
        return
    if facts.repairs_only:
        cause = "the breaker is open" if facts.breaker_open else "a sensor fails on the branch"
        yield Wait(f"a repair, since {cause}")
    could_start = ready(plan)
    tasks, unread = _workable(plan, facts, could_start), _to_read(plan, facts)
    yield from _further_approaches(plan, facts, tasks)
    if tasks and tasks[0].kind != TaskKind.REPAIR:
        yield from _before_tasks(plan, facts, roles, unread)
    conflicts = _conflict_waits(plan, facts, tasks)
    for task in _least_overlap_first(plan, facts, [t for t in tasks if t.id not in conflicts]):
        approach = next_approach(task, facts.escalation) if facts.workers > 1 else 0
        yield Assignment(Role.IMPLEMENTER, task, approach=approach)
    if tasks or not _only_reading(plan, facts):
        yield from _for_idle_worker(plan, facts, roles, unread)
    elif reviews.portion(unread, reviews.BESIDE_VALIDATION) != unread:
        yield _review(unread, facts)
    yield from (Wait(reason, id) for id, reason in conflicts.items())
    yield from _not_ready(plan, could_start)


def _not_ready(plan: Plan, could_start: list[Task]) -> Iterator[Wait]:
    """Yields what each open or blocked task outside `could_start` waits for."""
    passed = {task.id for task in could_start}
    left = [t for t in plan.tasks if t.status in ("open", "blocked") and t.id not in passed]
    done = {task.id for task in plan.tasks if task.status == "done"} if left else set()
    for task in left:
        if task.blocked and task.blocked.cause != "dependency":
            yield Wait("a person", task.id)
        elif needed := [id for id in task.depends_on if id not in done]:
            yield Wait(f"{join_first(needed)} to land", task.id)
        elif pause := paused(task, plan):
            yield Wait(f"the pause of {pause.kind or pause.path} to end", task.id)
        elif not shelved(task):
            yield Wait("a turn or a revert that changes where it starts", task.id)


def _further_approaches(
    plan: Plan, facts: SchedulerInput, workable: list[Task]
) -> Iterator[Assignment]:
    """Yields more turns for tasks that have fanned out. Only a repair goes before them."""
    repairs_only = facts.repairs_only or bool(workable and workable[0].kind == TaskKind.REPAIR)
    for id in dict.fromkeys(turn.task for turn in plan.turns if turn.approach and turn.task):
        task = find(plan, id)
        is_wanted = not (shelved(task) or paused(task, plan))
        approach = next_approach(task, facts.escalation)
        if approach and is_wanted and (task.kind == TaskKind.REPAIR or not repairs_only):
            yield Assignment(Role.IMPLEMENTER, task, approach=approach)


def _review_of_holds(plan: Plan, facts: SchedulerInput) -> Iterator[Assignment]:
    """Yields the review that held changes wait for, with a few landings to read besides."""
    held = [change for change in _admitted(plan, facts) if change.held and not change.needs_person]
    if changes := reviews.holds_to_judge(plan, held, one_author=facts.review_by_author):
        landings = _by(changes[0].agent, reviews.unassigned(plan), facts)
        task = next(task for task in plan.tasks if task.id == changes[0].task)
        reads = reviews.portion(landings, reviews.BESIDE_HOLDS)
        yield Assignment(Role.REVIEWER, task, reads, changes)


def _before_tasks(
    plan: Plan, facts: SchedulerInput, roles: set[str], unread: list[Unread]
) -> Iterator[Assignment]:
    """Yields the review and the simplification that are due, by iteration or else by size."""
    options, cadence = facts.options, plan.cadence
    number = plan.metadata.total_iterations + len(plan.turns) + 1

    def due(every: int | None, role: Role, enough: bool) -> bool:
        return enough if every is None else every > 0 and number % every == 0 and role not in roles

    enough = reviews.total_lines(unread) >= reviews.REVIEW_FIRST
    if unread and due(options.review_every, Role.REVIEWER, enough):
        yield _review(unread, facts)
    enough = cadence.unsimplified_lines >= reviews.SIMPLIFY_FIRST and Role.SIMPLIFIER not in roles
    if cadence.unsimplified and due(options.simplify_every, Role.SIMPLIFIER, enough):
        yield Assignment(Role.SIMPLIFIER)


def _for_idle_worker(
    plan: Plan, facts: SchedulerInput, roles: set[str], unread: list[Unread]
) -> Iterator[Assignment]:
    """Yields the turns that are worth a worker which no task needs."""
    if facts.options.review_every is None and unread:
        review = _review(unread, facts)
        full = len(review.reads) == reviews.REVIEW.landings
        least = reviews.REVIEW_AT_END if full else reviews.REVIEW_IF_IDLE
        if reviews.total_lines(review.reads) >= least:
            yield review
    wanted = facts.options.simplify_every is None and not facts.repairs_only
    enough = plan.cadence.unsimplified_lines >= reviews.SIMPLIFY_IF_IDLE
    # With no task still to start, the validator would have to wait for it.
    to_start = (task.status == "open" and blocks_completion(task) for task in plan.tasks)
    if wanted and enough and Role.SIMPLIFIER not in roles and any(to_start):
        yield Assignment(Role.SIMPLIFIER)


def _to_read(plan: Plan, facts: SchedulerInput) -> list[Unread]:
    """Returns the landings for which this run may spend a turn now."""
    return [] if facts.options.review_every == 0 or facts.repairs_only else reviews.unassigned(plan)


def _review(unread: list[Unread], facts: SchedulerInput) -> Assignment:
    """Returns a review of as many of the landings as one turn can read."""
    landings = _by(Assignment(Role.REVIEWER, reads=unread).author, unread, facts)
    return Assignment(Role.REVIEWER, reads=reviews.portion(landings, reviews.REVIEW))


def _by(author: str, unread: list[Unread], facts: SchedulerInput) -> list[Unread]:
    """Returns the landings that may share a review with this author's work."""
    return [each for each in unread if not facts.review_by_author or each.agent in (author, "")]


def _only_reading(plan: Plan, facts: SchedulerInput) -> bool:
    """Returns whether nothing in flight can land: no change waits, and turns only read."""
    readers = (turn.role == Role.REVIEWER and not (turn.task or turn.judges) for turn in plan.turns)
    return all(readers) and not waiting(plan, facts)


def _admitted(plan: Plan, facts: SchedulerInput) -> list[Change]:
    """Returns the queued changes that the gate does not defer as things stand."""
    return [
        change
        for change in plan.queue
        if change.commit not in facts.deferred
        if change.kind != ChangeKind.WORK or not facts.repairs_only
    ]


def _workable(plan: Plan, facts: SchedulerInput, tasks: list[Task]) -> list[Task]:
    """Returns the ready tasks that this run may start, best first."""
    if facts.repairs_only:
        return [task for task in tasks if task.kind == TaskKind.REPAIR]
    evolving = facts.options.evolve and plan.cadence.evolving
    if evolving or not any(task.housekeeping for task in tasks):
        return tasks
    # Housekeeping gets one attempt when the goal has nothing ready, and is then left over.
    needed = {id for task in plan.tasks if blocks_completion(task) for id in task.depends_on}
    spare = plan.cadence.housekeeping_turns < HOUSEKEEPING_TURNS
    return [
        task
        for task in tasks
        if not task.housekeeping
        or task.id in needed
        or (spare and not task.attempts and tally(task).net >= 0)
        or any(vote.role == PERSON for vote in task.votes)
    ]


def _in_flight(plan: Plan) -> list[Task]:
    """Returns the tasks that a turn or the gate has."""
    ids = {turn.task for turn in plan.turns} | {change.task for change in plan.queue}
    return [task for task in plan.tasks if task.id in ids] if ids else []


def _conflict_waits(plan: Plan, facts: SchedulerInput, tasks: list[Task]) -> dict[str, str]:
    """Returns, by id, what each task waits for that would conflict if it started now.

    A task waits for an overlapping change that is about to land, and tasks that have conflicted
    take turns.
    """
    if not (busy := _in_flight(plan)):
        return {}
    ids = {task.id for task in busy}
    rivals = {id: task.id for task in busy for id in task.conflicts_with}
    overlaps = must_wait(plan, waiting(plan, facts))
    waits = {}
    for task in tasks:
        own_rivals = (id for id in task.conflicts_with if id in ids)
        if rival := rivals.get(task.id) or next(own_rivals, ""):
            waits[task.id] = f"a turn after {rival}, since they have conflicted"
        elif overlaps(task):
            waits[task.id] = "a change to the same files to land"
    return waits


def _least_overlap_first(plan: Plan, facts: SchedulerInput, tasks: list[Task]) -> list[Task]:
    """Orders equally ranked tasks by their overlap with the work in flight. None is held back."""
    if not (tasks and (busy := _in_flight(plan))):
        return tasks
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
