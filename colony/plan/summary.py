"""The plan as people, agents and scripts read it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from colony.plan.lifecycle import FAILED, REASON_BYTES
from colony.plan.models import (
    FINISHED,
    PERSON,
    Actor,
    Change,
    Hold,
    Model,
    Plan,
    Status,
    Task,
    TaskKind,
)
from colony.plan.ranking import paused, ready
from colony.plan.tasks import find
from colony.plan.votes import tally
from colony.text import clip, join_first, one_line, plural, strip_controls

STATES = ("in-progress", "held", "ready", "waiting", "paused", "blocked", "shelved", *FINISHED)


class TaskRow(Model):
    """One task in `colony plan summary --json`."""

    id: str
    title: str
    status: Status
    state: str
    """One of STATES: the status, told apart further."""
    net_votes: int
    shelved: bool
    rank: int | None
    """From 1, among the tasks that are ready."""
    kind: str
    subtasks_done: int
    subtasks_total: int
    depends_on: list[str]
    claimed_by: Actor | None
    note: str
    """Who has it, or what it waits for."""


class Summary(Model):
    """What `colony plan summary --json` prints."""

    project: str
    branch_name: str
    goal_file: str
    counts: dict[str, int]
    tasks: list[TaskRow]


class TaskDetails(Task):
    """What `colony plan show --json` prints."""

    net_votes: int = 0
    shelved: bool = False
    holds: list[Hold] = []
    """What its change waits for a second opinion on."""


def states(plan: Plan) -> dict[str, list[Task]]:
    """Returns the tasks in each state that has any; the ready ones best first."""
    groups: dict[str, list[Task]] = {state: [] for state in STATES}
    groups["ready"] = ready(plan)
    placed = {task.id for task in groups["ready"]}
    held = {change.task for change in plan.queue if change.held}
    for task in plan.tasks:
        if task.status in FINISHED:
            groups[task.status].append(task)
        elif task.id not in placed:
            groups["held" if task.id in held else _state(task, plan)].append(task)
    return {state: tasks for state, tasks in groups.items() if tasks}


def _state(task: Task, plan: Plan) -> str:
    if task.status != "in-progress" and tally(task).shelved:
        return "shelved"
    if task.status == "open":
        return "paused" if paused(task, plan) else "waiting"
    return task.status


def note(task: Task, state: str) -> str:
    """Returns a few words on who has the task, or on what it waits for."""
    if task.blocked:
        return one_line(task.blocked.reason, 120)
    if state == "in-progress" and task.claimed_by:
        return _who(task.claimed_by)
    if state == "waiting" and task.depends_on:
        return f"after {join_first(task.depends_on, 3)}"
    return plural(task.attempts, "failed attempt") if task.attempts and state != "done" else ""


def _who(actor: Actor) -> str:
    return "a person" if actor.role == PERSON else f"{one_line(actor.role, 20)} {actor.iteration}"


def summary(plan: Plan) -> Summary:
    """Returns every task, in the plan's order."""
    groups = states(plan)
    rows = {
        task.id: _row(task, state, place if state == "ready" else None)
        for state, tasks in groups.items()
        for place, task in enumerate(tasks, 1)
    }
    return Summary(
        project=plan.project,
        branch_name=plan.branch_name,
        goal_file=plan.goal_file,
        counts={state: len(tasks) for state, tasks in groups.items()},
        tasks=[rows[task.id] for task in plan.tasks],
    )


def _row(task: Task, state: str, rank: int | None) -> TaskRow:
    votes = tally(task)
    return TaskRow(
        id=task.id,
        title=task.title,
        status=task.status,
        state=state,
        net_votes=votes.net,
        shelved=votes.shelved,
        rank=rank,
        kind=task.kind,
        subtasks_done=_subtasks_done(task),
        subtasks_total=len(task.subtasks),
        depends_on=task.depends_on,
        claimed_by=task.claimed_by,
        note=note(task, state),
    )


def _subtasks_done(task: Task) -> int:
    return sum([subtask.done for subtask in task.subtasks])


def show(plan: Plan, id: str) -> TaskDetails:
    """Returns one task with its net votes and its holds."""
    task = find(plan, id)
    votes = tally(task)
    holds = [hold for change in held_changes(plan, task) for hold in change.holds]
    return TaskDetails.model_validate(
        {**dict(task), "netVotes": votes.net, "shelved": votes.shelved, "holds": holds}
    )


def held_changes(plan: Plan, task: Task) -> list[Change]:
    """Returns the task's changes that wait for a second opinion."""
    return [change for change in plan.queue if change.held and change.task == task.id]


def _totals(groups: dict[str, list[Task]]) -> str:
    total = plural(sum(map(len, groups.values())), "task")
    parts = ", ".join(f"{len(tasks):,} {state}" for state, tasks in groups.items())
    return f"{total}: {parts}." if parts else "The plan has no tasks."


def table(plan: Plan) -> str:
    """Returns every task as a table for a person, those under way first and finished ones last."""
    groups = states(plan)
    heading = [one_line(text) for text in (plan.project, plan.branch_name) if text]
    rows = [("ID", "STATE", "VOTES", "SUBTASKS", "TITLE")] if groups else []
    for state, tasks in groups.items():
        for task in tasks:
            votes, remark = tally(task).net, note(task, state)
            steps = f"{_subtasks_done(task)}/{len(task.subtasks)}" if task.subtasks else ""
            title = one_line(task.title) + (f"  ({remark})" if remark else "")
            rows.append((task.id, state, f"{votes:+}" if votes else "", steps, title))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    body = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n\n".join(filter(None, [" on ".join(heading), body, _totals(groups)]))


def agent_summary(plan: Plan, budget: int = 2500) -> str:
    """Returns the unfinished tasks in at most `budget` bytes, with the finished ones as a count."""
    groups = states(plan)
    listed = {state: tasks for state, tasks in groups.items() if state not in FINISHED}
    totals = _totals(groups)
    room = budget - len(totals) - sum(len(state) + 25 for state in listed)
    lines: dict[str, list[str]] = {state: [] for state in listed}
    # Each state takes turns, so that a long backlog cannot hide what is blocked or shelved.
    turns = [
        (place / (4 if state == "ready" else 1), state, task)
        for state, tasks in listed.items()
        for place, task in enumerate(tasks[: budget // 8])
    ]
    for _, state, task in sorted(turns, key=lambda turn: turn[0]):
        text = _entry(task, state)
        if (room := room - len(text.encode()) - 1) < 0:
            break
        lines[state].append(text)
    parts = [totals]
    for state, tasks in listed.items():
        more = len(tasks) - len(lines[state])
        parts += [f"{state}:", *lines[state], *([f"and {more:,} more"] if more else [])]
    return clip("\n".join(parts), budget)


def _entry(task: Task, state: str) -> str:
    votes = tally(task).net
    remarks = [
        f"{votes:+}" if votes else "",
        _unusual_kind(task),
        note(task, state),
    ]
    remark = one_line("; ".join(filter(None, remarks)), 70)
    return f"{one_line(task.id, 20)} {one_line(task.title, 90)}" + (
        f" ({remark})" if remark else ""
    )


def _unusual_kind(task: Task) -> str:
    return "" if task.kind == TaskKind.GOAL else task.kind


def task_brief(task: Task, budget: int, held: Sequence[Change] = ()) -> str:
    """Returns a description of one task and its `held` changes, in at most `budget` bytes."""
    votes = tally(task)
    status = f"{task.status}, its change is held" if held else task.status
    facts = [status, "shelved" if votes.shelved else "", _unusual_kind(task)]
    facts += [f"net votes {votes.net:+}" if task.votes else ""]
    facts += [f"claimed by {_who(task.claimed_by)}" if task.claimed_by and not task.done else ""]
    facts += [f"after {join_first(task.depends_on)}" if task.depends_on else ""]
    facts += [f"paths {join_first(task.paths, 20)}" if task.paths else ""]
    steps = [
        f"{index}. [{'x' if subtask.done else ' '}] {subtask.description}"
        for index, subtask in enumerate(task.subtasks)
    ]
    # A block's reason is made of comments and of the last feedback, which are not said again.
    blocked = task.blocked.reason if task.blocked else ""
    latest = FAILED + one_line(task.feedback, REASON_BYTES)
    said = [c for c in task.comments if c.message != latest and not _in_reason(c.message, blocked)]
    feedback = "" if _in_reason(" ".join(task.feedback.split()), blocked) else task.feedback
    # Newest first, so that it is old remarks that get cut; a person's are never crowded out.
    remarks = [(each.role == PERSON, f"{_who(each)}: {each.message}") for each in said]
    reasons = (f"{each.value:+} {_who(each)}: {each.reason}" for each in reversed(task.votes))
    holds = (f"{h.kind}: {h.subject}\n{h.detail}".rstrip() for each in held for h in each.holds)
    sections = [
        f"{task.id}: {one_line(task.title, 500)}\n{one_line('; '.join(filter(None, facts)), 600)}",
        task.description,
        _section("Subtasks", steps),
        _section("Its change is held for", holds),
        _section("The change's author says", (change.note for change in held if change.note)),
        _section("Blocked", [blocked] if blocked else []),
        _section("Why the last attempt did not land", [feedback] if feedback else []),
        _section("From a person, newest first", (text for own, text in remarks[::-1] if own)),
        _section("Comments, newest first", (text for own, text in remarks[::-1] if not own)),
        _section("Votes, newest first", reasons),
    ]
    return _fit([strip_controls(section) for section in sections if section], budget)


def _in_reason(text: str, reason: str) -> bool:
    """Returns whether a block's reason is this text, or quotes it whole at the end of a line."""
    text = text.removeprefix(FAILED)
    return bool(reason) and (text == reason or any(f"{c} {text}\n" in f"{reason}\n" for c in ":."))


def _section(heading: str, items: Iterable[str]) -> str:
    # Indented, so that a line within one remark cannot pass for a heading or another's remark.
    body = "\n".join("  " + item.replace("\n", "\n    ") for item in items)
    return body and f"{heading}:\n{body}"


def _fit(sections: list[str], budget: int) -> str:
    """Joins the sections within `budget` bytes. Short ones stay whole; long ones share the rest."""
    room = budget - 2 * len(sections)
    sizes = Counter({index: len(text.encode()) for index, text in enumerate(sections)})
    for left, (index, size) in reversed(list(enumerate(sizes.most_common(), 1))):
        share = min(size, max(room, 0) // left)
        sections[index] = clip(sections[index], share)
        room -= share
    return clip("\n\n".join(sections), budget)
