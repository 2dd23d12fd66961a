"""Tells the next goal from a change to this one, and carries over what the last run learned."""

import re
import shlex
from contextlib import suppress
from enum import Enum, auto

from colony.errors import ColonyError
from colony.gate.state import KEY, SavedGate
from colony.git.history import shared_point
from colony.git.repo import Repo
from colony.journal.events import TurnEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import FINISHED, PERSON, Actor, Plan, Signal, Task
from colony.plan.operation import Operation
from colony.plan.ranking import shelved
from colony.project.archive import last_archived
from colony.project.goal import Goal
from colony.project.run_goal import committed_goal, keeps_most, same_title, saved_goal
from colony.project.standing import Standing
from colony.signals.lessons import lessons
from colony.signals.signals import next_id, strength
from colony.text import join_first, plural


class GoalIs(Enum):
    """What the goal in the checkout is to the plan that is there."""

    THE_SAME = auto()
    """The plan's own goal, perhaps edited or added to."""
    THE_NEXT = auto()
    """The plan's work is finished and merged, and the person has moved on."""
    ANOTHER = auto()
    """A different goal, while the plan's work is unfinished or unmerged. A person must choose."""


def judge_goal(
    paths: ProjectPaths, repo: Repo, plan: Plan, goal: Goal, branch: Standing | None
) -> GoalIs:
    """Compares the goal with the one that the plan was made for."""
    old = _planned_goal(paths, repo, plan, goal)
    if old is None or old.digest == goal.digest or not plan.tasks:
        return GoalIs.THE_SAME
    edited = keeps_most(old, goal)
    if not unfinished(plan) and (branch is None or branch.deleted or _head_has(repo, branch)):
        addition = edited and old.slug == goal.slug
        return GoalIs.THE_SAME if addition else GoalIs.THE_NEXT
    return GoalIs.THE_SAME if edited or same_title(old, goal) else GoalIs.ANOTHER


def unfinished(plan: Plan) -> list[Task]:
    """Returns the unfinished tasks of the goal or of a person, and any that are at the gate."""
    at_gate = {change.task for change in plan.queue}
    return [
        task
        for task in plan.tasks
        if task.id in at_gate
        or (task.status not in FINISHED and not shelved(task) and _is_wanted(task))
    ]


def another_goal_text(
    repo: Repo, plan: Plan, goal: Goal, branch: Standing | None, command: str
) -> str:
    """Returns the message that asks what a new goal means, with a command for each choice."""
    name = plan.branch_name
    facts, choices = [], []
    if left := unfinished(plan):
        facts.append(f"{plural(len(left), 'task')} left ({join_first([t.id for t in left])})")
    if branch and not branch.deleted and not _head_has(repo, branch):
        facts.append("work that is not merged")
        published = repo.published(plan.base_branch) if plan.base_branch else []
        if any(shared_point(repo, branch.tip, commit) == branch.tip for commit in published):
            facts[-1] = f"work that is merged on the remote, and not in your {plan.base_branch}"
            first = "git pull"
        else:
            first = shlex.join(["git", "merge", branch.catch_up[-1] if branch.catch_up else name])
        if not left and repo.current_branch() == plan.base_branch:
            choices.append((f"{first} && {command}", "start the new goal on top of that work"))
    choices += [
        (f"{command} --fresh", "archive that plan, keep its branch, and start from HEAD"),
        (f"{command} --keep-plan", "keep the plan and its branch, and plan what is new"),
    ]
    width = max(len(typed) for typed, _ in choices)
    return "\n".join(
        [
            f'"{goal.title}" reads as a new goal, but {name} has {" and ".join(facts)}.',
            "Nothing was changed or spent. Choose:",
            *(f"  {typed:<{width}}  # {meaning}" for typed, meaning in choices),
        ]
    )


class InheritLessons(Operation):
    """Gives a new plan the last plan's lessons, at the strength that they had reached."""

    lessons: list[Signal]

    def apply(self, plan: Plan, actor: Actor) -> str:
        for lesson in self.lessons:
            own = {"id": next_id(plan), "at": 0, "links": [], "task": None}
            plan.signals.append(lesson.model_copy(update=own))
        said = f"Carried over {plural(len(self.lessons), 'lesson')} that earlier agents learned."
        return said if self.lessons else ""


def carry_over(paths: ProjectPaths) -> InheritLessons:
    """Copies the last archived run's proof and flaky tests, and returns its lessons to apply.

    The gate proves again whatever has changed since.
    """
    if (archived := last_archived(paths)) is None:
        return InheritLessons(lessons=[])
    plan, state = archived
    with suppress(ColonyError), Journal(state) as old:  # A damaged one costs only a new proof.
        if gate := old.load(KEY, SavedGate):
            gate.proven.asked = False
            with Journal(paths.state, create=True) as new:
                new.save(KEY, SavedGate(proven=gate.proven, flaky=gate.flaky))
    kept = [each.model_copy(update={"strength": strength(plan, each)}) for each in lessons(plan)]
    return InheritLessons(lessons=kept[::-1])


def _is_wanted(task: Task) -> bool:
    return not task.housekeeping or bool(task.created_by and task.created_by.role == PERSON)


def _head_has(repo: Repo, branch: Standing) -> bool:
    """Returns whether the checkout's commit has all of the branch's work."""
    head = repo.resolve("HEAD")
    return bool(head and shared_point(repo, branch.tip, head) == branch.tip)


def _planned_goal(paths: ProjectPaths, repo: Repo, plan: Plan, goal: Goal) -> Goal | None:
    """Returns the goal that the plan was made for; None if there is none to compare with.

    Of a plan from Colony 0.1.0 or a clone, only a digest is known. Its text is then the committed
    one if that fits, and else no more than the title that the branch is named after.
    """
    if saved := saved_goal(paths):
        return saved
    with Journal(paths.state) as journal:
        given = [turn.goal for turn in journal.events(TurnEnded, last=20) if turn.goal]
    digest = given[-1] if given else plan.cadence.planned_goal or plan.cadence.validated_goal
    if digest in (None, goal.digest):
        return None
    committed = committed_goal(repo, plan, plan.branch_name)
    if committed and committed.digest == digest:
        return committed
    if re.fullmatch(rf"colony[/-]{goal.slug}(-\d+)?", plan.branch_name):
        return Goal(goal.title)
    return Goal(plan.branch_name)
