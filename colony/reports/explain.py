"""Why a task stands as it does, with the evidence and the next command."""

import re

from colony.errors import ColonyError
from colony.journal.events import Decided, Event, Noted, PersonDecided, Regressed, Step, TurnEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Actor, ChangeKind, Comment, Hold, Plan, Task
from colony.plan.summary import states
from colony.plan.tasks import find, lookup, number
from colony.reports import needs, phrases
from colony.reports.area import Area, area
from colony.reports.base import LIMIT, Page, View, command, newest, plan_store, read_plan, short
from colony.reports.document import Document, Item, Section
from colony.reports.event_text import Moment, moment_items, moments, step_items, who
from colony.reports.landings import sensor_changes
from colony.reports.runs import build_command, main_run
from colony.reports.spend import Spend, of_task
from colony.signals.listing import SignalList, listing
from colony.text import join_first, one_line, plural


class Standing(View):
    state: str
    """landed, done, held, queued, blocked, shelved, reverted, refused, or the task's status."""
    why: str
    holds: list[Hold] = []
    """What a held change loses, or an approved one lost."""
    author_reason: str = ""
    commands: list[str] = []


class Explanation(Standing):
    task: str
    title: str
    steps: list[Step]
    """Of its last pass through the gate."""
    sensor_changes: list[str]
    history: Page[Moment]
    comments: Page[Comment]
    spend: Spend


def explain(paths: ProjectPaths, name: str, limit: int | None = LIMIT) -> Explanation:
    plan = plan_store(paths).read()
    task = find(plan, name)
    with Journal(paths.state) as journal:
        kinds = (TurnEnded, Decided, PersonDecided, Regressed, Noted)
        events: list[Event] = journal.events(*kinds, task=task.id)
        spend = of_task(journal, task.id)
        build = build_command(main_run(paths, journal))
    passes = [event for event in events if isinstance(event, Decided)]
    last = passes[-1] if passes else None
    standing = _standing(plan, task, passes, build)
    if turns := [event.iteration for event in events if isinstance(event, TurnEnded)]:
        own = last and last.change.kind != ChangeKind.REVERT and last.change.iteration
        look = command("log", own or turns[-1])
        # Of a task that needs nothing, the first suggestion should not be to undo it.
        standing.commands.insert(
            0 if standing.state in ("landed", "done") else len(standing.commands), look
        )
    return Explanation(
        **dict(standing),
        task=task.id,
        title=task.title,
        steps=last.steps if last else [],
        sensor_changes=sensor_changes(last.before, last.after) if last else [],
        history=Page[Moment](items=moments(newest(events, limit)), total=len(events)),
        comments=Page[Comment](items=list(newest(task.comments, limit)), total=len(task.comments)),
        spend=spend,
    )


def _standing(plan: Plan, task: Task, passes: list[Decided], build: str) -> Standing:
    """The task's state, told apart further by its passes through the gate."""
    last = passes[-1] if passes else None
    # The queue comes first, because a task stays done while its revert waits there.
    for change in plan.queue:
        if change.task == task.id:
            if change.held:
                return _needing("held", needs.held(change))
            what = "Its revert" if change.kind == ChangeKind.REVERT else "Its change"
            put_off = f" {last.reason}" if last and last.result == "deferred" else ""
            return Standing(state="queued", why=f"{what} is waiting for the gate.{put_off}")
    state = next(name for name, tasks in states(plan).items() if any(t is task for t in tasks))
    if state == "done":
        own = [one for one in passes if one.change.kind != ChangeKind.REVERT]
        return _done(task, own[-1] if own else None)
    if state == "blocked":
        standing = _needing("blocked", needs.blocked(task))
        standing.holds = last.holds if last and last.result == "held" else []
        return standing
    if state == "shelved":
        return _needing("shelved", needs.set_aside(task), "It was voted down.\n")
    if state == "dropped":
        parts = [other.id for other in plan.tasks if other.split_from == task.id]
        why = f"It was split into {join_first(parts)}." if parts else "A person gave it up."
        return Standing(state="dropped", why=why, commands=[command("explain", p) for p in parts])
    if state == "in-progress":
        holder = who(task.claimed_by) if task.claimed_by else "nobody"
        return Standing(state="in-progress", why=f"It is claimed by {holder}.")
    return _open(plan, task, last, [build])


def _needing(state: str, need: needs.Need, lead: str = "") -> Standing:
    kept = need.model_dump(include={"holds", "author_reason", "commands"}, by_alias=False)
    return Standing(state=state, why=lead + need.why, **kept)


def _done(task: Task, last: Decided | None) -> Standing:
    by, commit = (task.done.by, task.done.commit) if task.done else ("import", None)
    why = {
        "landing": f"It passed the gate and landed as {short(commit)}.",
        "review": "It needed no change, and a second opinion agreed.",
        "person": "A person marked it done. Colony did not test that.",
        "import": "It was done before Colony met this plan. Colony did not test that.",
    }
    standing = Standing(state="landed" if by == "landing" else "done", why=why[by])
    if by == "landing":
        standing.commands = [command("revert", task.id)]
    if by in ("landing", "review") and last and (approval := last.change.approval):
        standing.why += f"\nIt was held, and approved by {who(approval)}: {approval.reason}"
        standing.holds, standing.author_reason = last.change.holds, last.change.note
    return standing


def _open(plan: Plan, task: Task, last: Decided | None, build: list[str]) -> Standing:
    if last and last.change.kind == ChangeKind.REVERT and last.result == "landed":
        check = (
            f"\nIts next change must pass {join_first(task.must_pass)}." if task.must_pass else ""
        )
        why = f"It landed, was reverted and is open again. {last.change.note}{check}"
        return Standing(state="reverted", why=why, commands=build)
    if last and last.result in ("refused", "conflict", "held"):
        why = f"Its last change did not land, and it is open again.\n{task.feedback or last.reason}"
        return Standing(state="refused", why=why, holds=last.holds, commands=build)
    done = {other.id for other in plan.tasks if other.status == "done"}
    if waiting := [name for name in task.depends_on if name not in done]:
        commands = [command("explain", name) for name in waiting[:3]]
        return Standing(state="open", why=f"It waits for {join_first(waiting)}.", commands=commands)
    return Standing(
        state="open", why=f"It waits its turn.\n{task.feedback}".strip(), commands=build
    )


def is_signal(name: str) -> bool:
    return bool(re.fullmatch(r"[Ss]-[0-9]+", name))


def explain_name(
    paths: ProjectPaths, name: str, limit: int | None = LIMIT
) -> Explanation | SignalList | Area:
    if not name:
        raise ColonyError("Name a task, a signal or a path.", "For instance, T-001.")
    if is_signal(name):
        return listing(read_plan(paths), Actor(), name)
    return explain(paths, name, limit) if is_task(paths, name) else area(paths, name, limit)


def is_task(paths: ProjectPaths, name: str) -> bool:
    return bool(number(name[:30]) or lookup(read_plan(paths), name))


def explanation_document(view: Explanation, whole: bool = False) -> Document:
    how = command("explain", view.task, "--all")
    quotes = phrases.hold_quotes(view.holds, view.author_reason, whole=True)
    # The holds in question stand above, in full; the history need not repeat them.
    history = [
        moment.model_copy(update={"holds": []}) if moment.holds == view.holds else moment
        for moment in view.history.items
    ]
    comments = [Item(who(one), text=phrases.cut(one.message, whole)) for one in view.comments.items]
    sections = [
        Section("What the change gives up", [Item("", quotes=quotes)] if quotes else []),
        Section("Its last pass through the gate", step_items(view.steps)),
        Section("Sensors", text="\n".join(view.sensor_changes)),
        Section("History", moment_items(history, whole), more=phrases.more(view.history, how)),
        Section("Comments", comments, more=phrases.more(view.comments, how)),
        Section("Next", commands=view.commands),
    ]
    facts = [one_line(view.title), plural(view.spend.turns, "turn"), view.spend.text]
    tone = phrases.STATE_TONES.get(view.state, "plain")
    return Document(f"{view.task}: {view.state}", tone, facts, view.why, [], sections)
