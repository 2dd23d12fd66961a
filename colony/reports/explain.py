"""Why a task stands as it does, with the evidence and the next command."""

from colony.journal.events import Decided, Event, Noted, Regressed, Step, TurnEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import ChangeKind, Comment, Hold, Plan, Task
from colony.plan.tasks import find
from colony.reports import needs
from colony.reports.base import LIMIT, Page, View, command, newest, plan_store, short
from colony.reports.event_text import Moment, moments, who
from colony.reports.landings import sensor_changes
from colony.reports.runs import build_command, main_run
from colony.reports.spend import Spend, by_role, total
from colony.text import join_first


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
        events: list[Event] = journal.events(TurnEnded, Decided, Regressed, Noted, task=task.id)
        spend = total(by_role(journal, "task = ?", (task.id,)).values())
        build = build_command(main_run(paths, journal))
    last = next((event for event in reversed(events) if isinstance(event, Decided)), None)
    standing = _standing(plan, task, last, build)
    if turns := [event.iteration for event in events if isinstance(event, TurnEnded)]:
        own = last and last.change.kind != ChangeKind.REVERT and last.change.iteration
        look = command("log", own or turns[-1])
        # Of a task that needs nothing, the first suggestion should not be to undo it.
        standing.commands.insert(0 if task.status == "done" else len(standing.commands), look)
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


def _standing(plan: Plan, task: Task, last: Decided | None, build: str) -> Standing:
    for change in plan.queue:
        if change.task == task.id:
            if change.held:
                return _needing("held", needs.held(change))
            what = "Its revert" if change.kind == ChangeKind.REVERT else "Its change"
            put_off = f" {last.reason}" if last and last.result == "deferred" else ""
            return Standing(state="queued", why=f"{what} is waiting for the gate.{put_off}")
    if task.status == "done":
        return _done(task, last)
    if task.status == "blocked":
        standing = _needing("blocked", needs.blocked(task))
        standing.holds = last.holds if last and last.result == "held" else []
        return standing
    if needs.is_shelved(task):
        return _needing("shelved", needs.set_aside(task), "It was voted down.\n")
    if task.status == "dropped":
        parts = [other.id for other in plan.tasks if other.split_from == task.id]
        why = f"It was split into {join_first(parts)}." if parts else "A person gave it up."
        return Standing(state="dropped", why=why, commands=[command("explain", p) for p in parts])
    if task.status == "in-progress":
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
