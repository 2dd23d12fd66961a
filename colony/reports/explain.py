"""`colony explain`: why a task is in its state, with the evidence and the next command."""

import re

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal.events import (
    Decided,
    Event,
    Judged,
    Live,
    Noted,
    PersonDecided,
    Regressed,
    Step,
    TurnEnded,
)
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Actor, ChangeKind, Comment, Hold, Plan, Task
from colony.plan.ranking import shelved
from colony.plan.summary import states
from colony.plan.tasks import find, lookup, number
from colony.reports import needs, phrases
from colony.reports.area import Area, area
from colony.reports.base import LIMIT, Page, View, command, newest, plan_store, read_plan, short
from colony.reports.document import Document, Item, Section
from colony.reports.event_text import EventText, describe_events, event_items, step_items, who
from colony.reports.landings import sensor_changes
from colony.reports.runs import build_command, main_run
from colony.reports.spend import Spend, of_task
from colony.signals.listing import SignalList, listing
from colony.text import join_first, one_line, plural

ITS_TURN = "It waits its turn."


class TaskState(View):
    """A task's state as a person sees it, the reason, and what to do next."""

    state: str
    """landed, done, held, queued, blocked, shelved, reverted, refused, conflict, or its status."""
    why: str
    holds: list[Hold] = []
    """What a held change loses, or an approved one lost."""
    author_reason: str = ""
    commands: list[str] = []


class Explanation(TaskState):
    """The JSON of `colony explain` for a task."""

    task: str
    title: str
    steps: list[Step]
    """The steps of the task's last pass through the gate."""
    steps_of_revert: bool = False
    """That pass, and `sensor_changes`, are those of its revert."""
    sensor_changes: list[str]
    history: Page[EventText]
    comments: Page[Comment]
    spend: Spend


def explain(paths: ProjectPaths, name: str, limit: int | None = LIMIT) -> Explanation:
    """Explains one task, from the plan and from its events."""
    plan = plan_store(paths).read()
    task = find(plan, name)
    with Journal(paths.state) as journal:
        kinds = (TurnEnded, Judged, Decided, PersonDecided, Regressed, Noted)
        events: list[Event] = journal.events(*kinds, task=task.id)
        spend = of_task(journal, task.id)
        live = (journal.load("live", Live) or Live()) if running_build(paths) else None
        build = [] if live else [build_command(main_run(paths, journal))]
    passes = [event for event in events if isinstance(event, Decided)]
    # After a fan-out, the change that the task goes on from need not be the last one decided.
    queued = [change.commit for change in plan.queue if change.task == task.id]
    passes.sort(key=lambda one: one.change.commit in (queued or [task.work or ""]))
    last = passes[-1] if passes else None
    task_state = _task_state(plan, task, passes, build)
    if live and task.status == "open" and (wait := _wait(live, task, plan)):
        task_state.why = f"{task_state.why.removeprefix(ITS_TURN)}\n{wait}".strip()
    if task.refused and task_state.state not in ("held", "queued"):
        if not task.blocked:  # For a blocked task, `needs.blocked` has added this.
            task_state.why += f"\n{needs.OVERRULE}"
            task_state.commands += needs.overrule_commands(task)
    elif task.work or (task.done and task.done.commit):
        task_state.commands.insert(
            0 if task.done else len(task_state.commands), command("diff", task.id)
        )
    if turns := [event.iteration for event in events if isinstance(event, TurnEnded)]:
        own = last and last.change.kind != ChangeKind.REVERT and last.change.iteration
        look = command("log", own or turns[-1])
        # Of a task that needs nothing, the first suggestion should not be to undo it.
        task_state.commands.insert(
            0 if task_state.state in ("landed", "done") else len(task_state.commands), look
        )
    if needs.has_left_out(task):
        need = needs.left_out(task)
        task_state.why += f"\n{need.why}"
        task_state.commands[:0] = need.commands
    return Explanation(
        **dict(task_state),
        task=task.id,
        title=task.title,
        steps=last.steps if last else [],
        steps_of_revert=last is not None and last.change.kind == ChangeKind.REVERT,
        sensor_changes=sensor_changes(last.before, last.after) if last else [],
        history=Page[EventText](items=describe_events(newest(events, limit)), total=len(events)),
        comments=Page[Comment](items=list(newest(task.comments, limit)), total=len(task.comments)),
        spend=spend,
    )


def _task_state(plan: Plan, task: Task, passes: list[Decided], build: list[str]) -> TaskState:
    """Returns the task's state, told apart further by its passes through the gate."""
    last = passes[-1] if passes else None
    # The queue comes first, because a task stays done while its revert waits there.
    for change in plan.queue:
        if change.task == task.id:
            if change.held:
                return _from_need("held", needs.held(change))
            what = "Its revert" if change.kind == ChangeKind.REVERT else "Its change"
            put_off = f" {last.reason}" if last and last.result == "deferred" else ""
            return TaskState(state="queued", why=f"{what} is waiting for the gate.{put_off}")
    state = next(name for name, tasks in states(plan).items() if any(t is task for t in tasks))
    if state == "done":
        own = [one for one in passes if one.change.kind != ChangeKind.REVERT]
        return _done(task, own[-1] if own else None)
    if state == "blocked":
        task_state = _from_need("blocked", needs.blocked(task))
        task_state.holds = last.holds if last and last.result == "held" else []
        return task_state
    if state == "shelved":
        return _from_need("shelved", needs.shelved_need(task), "It was voted down.\n")
    if state == "dropped":
        parts = [other.id for other in plan.tasks if other.split_from == task.id]
        why = f"It was split into {join_first(parts)}." if parts else "A person gave it up."
        return TaskState(state="dropped", why=why, commands=[command("explain", p) for p in parts])
    if task.approaches:
        each = (f"Iteration {one.iteration}: {one.result}" for one in task.approaches)
        why = "\n".join(
            ["It has fanned out, and the first approach to pass the gate lands.", *each]
        )
        return TaskState(state="in-progress", why=why)
    if state == "in-progress":
        claimant = who(task.claimed_by) if task.claimed_by else "nobody"
        return TaskState(state="in-progress", why=f"It is claimed by {claimant}.")
    return _open(plan, task, last, build)


def _from_need(state: str, need: needs.Need, lead: str = "") -> TaskState:
    kept = need.model_dump(include={"holds", "author_reason", "commands"}, by_alias=False)
    return TaskState(state=state, why=lead + need.why, **kept)


def _done(task: Task, last: Decided | None) -> TaskState:
    """Explains why a task counts as done. `last` is its last pass that was no revert."""
    by, commit = (task.done.by, task.done.commit) if task.done else ("import", None)
    why = {
        "landing": f"It passed the gate and landed as {short(commit)}.",
        "review": "It needed no change, and a second opinion agreed.",
        "person": "A person marked it done. Colony did not test that.",
        "import": "It was done before Colony met this plan. Colony did not test that.",
    }
    task_state = TaskState(state="landed" if by == "landing" else "done", why=why[by])
    if by == "landing":
        task_state.commands = [
            command("retry", task.id, "what to change"),
            command("revert", task.id),
        ]
    if by in ("landing", "review") and last and (approval := last.change.approval):
        task_state.why += f"\nIt was held, and approved by {who(approval)}: {approval.reason}"
        task_state.holds, task_state.author_reason = last.change.holds, last.change.note
    return task_state


def _open(plan: Plan, task: Task, last: Decided | None, build: list[str]) -> TaskState:
    """Explains why a task is open: it was reverted, in conflict or refused, or it is waiting."""
    if last and last.change.kind == ChangeKind.REVERT and last.result == "landed":
        check = (
            f"\nIts next change must pass {join_first(task.must_pass)}." if task.must_pass else ""
        )
        why = f"It landed, was reverted and is open again. {last.change.note}{check}"
        return TaskState(state="reverted", why=why, commands=build)
    if last and last.result == "conflict":
        other = join_first(last.conflicts_with) or "what landed meanwhile"
        files = f" in {join_first(last.conflicts)}" if last.conflicts else ""
        why = (
            f"Its last change conflicts with {other}{files}. That costs no attempt: its work is "
            "kept, and its next turn resolves the conflict."
        )
        return TaskState(state="conflict", why=why, commands=build)
    if last and last.result in ("refused", "returned", "held"):
        why = f"Its last change did not land, and it is open again.\n{task.feedback or last.reason}"
        return TaskState(state="refused", why=why, holds=last.holds, commands=build)
    done = {other.id for other in plan.tasks if other.status == "done"}
    if waiting := [name for name in task.depends_on if name not in done]:
        commands = [command("explain", name) for name in waiting[:3]]
        return TaskState(
            state="open", why=f"It waits for {join_first(waiting)}.", commands=commands
        )
    return TaskState(state="open", why=f"{ITS_TURN}\n{task.feedback}".strip(), commands=build)


def _wait(live: Live, task: Task, plan: Plan) -> str:
    """Returns what keeps a running build from starting an open task, beyond its dependencies."""
    if shelved(task) or any(find(plan, id).status != "done" for id in task.depends_on):
        return ""
    own = [each for each in live.idle if task.id in each.tasks]
    if reasons := own or [each for each in live.idle if not each.tasks]:
        return f"It waits for {reasons[0].reason}."
    if live.state != "running":
        return f"The run is {live.state}."
    return "It waits for a free worker." if len(live.workers) >= live.slots else ""


def is_signal(name: str) -> bool:
    """Returns whether a name has the form of a signal's id."""
    return bool(re.fullmatch(r"[Ss]-[0-9]+", name))


def explain_name(
    paths: ProjectPaths, name: str, limit: int | None = LIMIT
) -> Explanation | SignalList | Area:
    """Explains whatever a person names: a task, a signal or a path."""
    if not name:
        raise ColonyError("Name a task, a signal or a path.", "For instance, T-001.")
    if is_signal(name):
        return listing(read_plan(paths), Actor(), name)
    return explain(paths, name, limit) if is_task(paths, name) else area(paths, name, limit)


def is_task(paths: ProjectPaths, name: str) -> bool:
    """Returns whether a name has the form of a task's id, or is one in this plan."""
    return bool(number(name[:30]) or lookup(read_plan(paths), name))


def explanation_document(view: Explanation, whole: bool = False) -> Document:
    how = command("explain", view.task, "--all")
    quotes = phrases.hold_quotes(view.holds, view.author_reason, whole=True)
    # The holds in question stand above, in full; the history need not repeat them.
    history = [
        one.model_copy(update={"holds": []}) if one.holds == view.holds else one
        for one in view.history.items
    ]
    comments = [Item(who(one), text=phrases.cut(one.message, whole)) for one in view.comments.items]
    whose = "Its revert's" if view.steps_of_revert else "Its last"
    sensors = "Sensors, before and after the revert" if view.steps_of_revert else "Sensors"
    sections = [
        Section("What the change gives up", [Item("", quotes=quotes)] if quotes else []),
        Section(f"{whose} pass through the gate", step_items(view.steps)),
        Section(sensors, text="\n".join(view.sensor_changes)),
        Section("History", event_items(history, whole), more=phrases.more(view.history, how)),
        Section("Comments", comments, more=phrases.more(view.comments, how)),
        Section("Next", commands=view.commands),
    ]
    facts = [one_line(view.title), plural(view.spend.turns, "turn"), view.spend.text]
    tone = phrases.STATE_TONES.get(view.state, "plain")
    return Document(f"{view.task}: {view.state}", tone, facts, view.why, [], sections)
