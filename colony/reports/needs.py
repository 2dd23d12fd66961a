"""What needs a person now, and what is only worth a look, each with the commands that settle it.

`report`, `status` and `triage` all take it from here, so they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from colony.plan.left_out import left_out_text, restore_command
from colony.plan.models import Change, ChangeKind, Hold, Pause, Plan, Signal, Task
from colony.plan.ranking import pause_for, ready
from colony.plan.tasks import lookup
from colony.project.standing import behind_text
from colony.reports import phrases
from colony.reports.base import Page, View, command, short
from colony.reports.document import Item, Section, Tone
from colony.reports.health import BreakerView
from colony.reports.runs import RunView
from colony.signals.bugs import is_open_bug, open_bugs
from colony.signals.signals import live, priority, quotes, sources, state
from colony.text import join_first, one_line, plural

_NEEDS: dict[str, tuple[Tone, str]] = {
    "failure": ("bad", "failed"),
    "breaker": ("bad", "breaker"),
    "catch-up": ("warn", "branch"),
    "behind": ("warn", "branch"),
    "removed": ("warn", "branch"),
    "attempts": ("bad", "blocked"),
    "dependency": ("plain", "waiting"),
    "bug": ("bad", "bug"),
    "left-out": ("warn", "left out"),
    "shelved": ("plain", "shelved"),
}
OVERRULE = "To land the change that the reviewer refused, read it and approve it."


class Need(View):
    """One thing that waits for a person, and the commands that settle it."""

    kind: str
    """failure, breaker, catch-up, removed, behind, held, question, attempts, dependency, left-out,
    bug or paused.

    For findings, which hold nothing up: shelved, proposal, suppressed, signal, contested or hot.
    """
    task: str | None = None
    title: str
    why: str = ""
    holds: list[Hold] = []
    author_reason: str = ""
    commands: list[str] = []


def needs(plan: Plan, run: RunView | None, breaker: BreakerView, limit: int | None) -> Page[Need]:
    """Lists what needs a person, the most urgent first. `run` is the latest run."""
    urgent = _of_run(run, breaker)
    order = ("question", "attempts", "dependency")
    stuck = [task for task in plan.tasks if task.status == "blocked"]
    stuck.sort(key=lambda task: order.index(_cause(task)))
    rest: list[Callable[[], Need]] = [partial(held, change) for change in plan.queue if change.held]
    rest += [partial(blocked, task) for task in stuck]
    rest += [partial(left_out, task) for task in plan.tasks if has_left_out(task)]
    rest += [partial(bug, plan, signal) for signal in open_bugs(plan) if _waits(plan, signal)]
    rest += [partial(paused, pause) for pause in plan.pauses if not pause.until_task]
    items = [*urgent, *(make() for make in rest[:limit])]
    return Page[Need](items=items, total=len(urgent) + len(rest))


def findings(plan: Plan, limit: int | None) -> Page[Need]:
    """Lists the open proposals and signals that hold nothing up, the most promising first."""
    signals = sorted(live(plan), key=lambda signal: -priority(plan, signal))
    bugs = {signal.task for signal in signals if is_open_bug(plan, signal)}
    proposals = [t for t in ready(plan) if t.signals and t.housekeeping and t.id not in bugs]
    groups: dict[tuple[str, bool], list[Signal]] = defaultdict(list)
    for signal in signals:
        if not is_open_bug(plan, signal):
            found = state(plan, signal)
            groups[found, found == "open" and bool(signal.resembles)].append(signal)
    unsettled = [groups["suppressed", False], groups["open", True], groups["open", False]]
    items = [proposal(plan, task) for task in proposals[: quota(limit)]]
    items += [undecided(plan, signal) for group in unsettled for signal in group[: quota(limit)]]
    return Page[Need](items=items, total=len(proposals) + sum(map(len, unsettled)))


def quota(limit: int | None) -> int | None:
    """Returns how many findings of one kind are listed, so that one kind hides no other."""
    return limit and max(limit // 4, 1)


def _of_run(run: RunView | None, breaker: BreakerView) -> list[Need]:
    """Returns the needs that concern no task, such as a failed run or an open breaker."""
    found = []
    if run and run.state == "failed":
        title = "Fix what stopped the run"
        why = run.fix or run.reason
        found.append(Need(kind="failure", title=title, why=why, commands=[run.resume]))
    if breaker.state == "open":
        title, why = "The circuit breaker is open", f"{breaker.reason}\n{breaker.meaning}"
        found.append(Need(kind="breaker", title=title, why=why, commands=breaker.commands))
    if run and run.catch_up:
        title = f"Bring {run.branch} up to date"
        why = "When the run ended, a local edit was in the way. The landings are safe."
        found.append(Need(kind="catch-up", title=title, why=why, commands=[run.catch_up]))
    if run and run.removed:
        title = f"{run.branch} no longer has the work of {join_first(run.removed)}"
        why = "The next run does that work again, unless you drop its task."
        drop = command("plan", "update", run.removed[0], "--status", "dropped")
        found.append(Need(kind="removed", title=title, why=why, commands=[run.resume, drop]))
    if run and run.behind:
        title = behind_text(run.branch, run.behind, run.base_branch)
        why = "What was tested is not what would merge. This merges them in, through the gate."
        found.append(Need(kind="behind", title=title, why=why, commands=[command("sync")]))
    return found


def held(change: Change) -> Need:
    """Returns the need for a second opinion on a held change."""
    judge = "a person" if change.needs_person else "a reviewer or a person"
    subject = "Its revert" if change.kind == ChangeKind.REVERT else "It"
    return Need(
        kind="held",
        task=change.task,
        title=change.title,
        why=f"{subject} lands only if {judge} approves this.",
        holds=change.holds,
        author_reason=change.note,
        commands=[command(verb, change.task) for verb in ("approve", "reject") if change.task],
    )


def _cause(task: Task) -> str:
    return task.blocked.cause if task.blocked else "attempts"


def blocked(task: Task) -> Need:
    """Returns the need to unblock a task, which depends on what blocked it."""
    cause, why = _cause(task), task.blocked.reason if task.blocked else task.feedback
    named_first = sorted(task.depends_on, key=lambda name: name not in why)
    commands = {
        "question": [command("plan", "comment", task.id, "your answer")],
        "attempts": [command("retry", task.id)],
        "dependency": [command("explain", name) for name in named_first[:1]],
    }
    need = Need(kind=cause, task=task.id, title=task.title, why=why, commands=commands[cause])
    if task.refused and cause != "dependency":
        need.why += f"\n{OVERRULE}"
        need.commands += overrule_commands(task)
    return need


def overrule_commands(task: Task) -> list[str]:
    """Returns the commands to read and to land the change of a task that a reviewer refused."""
    assert task.refused
    commit = task.refused.commit
    look = command("diff", task.id) if commit == task.work else f"git show {short(commit)}"
    return [look, command("approve", task.id)]


def has_left_out(task: Task) -> bool:
    """Returns whether the task has files that cannot land, and no further turn will get them."""
    return task.left_out is not None and task.status in ("done", "blocked")


def left_out(task: Task) -> Need:
    """Returns the need to look at a task's files that cannot land."""
    assert task.left_out
    settle = [command("plan", "comment", task.id, "Seen")] if task.status == "done" else []
    return Need(
        kind="left-out",
        task=task.id,
        title=task.title,
        why=f"Its author wrote {left_out_text(task.left_out)} The git command, run at the top of "
        "your checkout, gets the saved work back.",
        commands=[restore_command(task.left_out), *settle],
    )


def _waits(plan: Plan, signal: Signal) -> bool:
    """Returns whether an open bug is a need: it has no task that is in progress or blocked."""
    task = lookup(plan, signal.task) if signal.task else None
    return task is None or task.status not in ("in-progress", "blocked")


def bug(plan: Plan, signal: Signal) -> Need:
    """Returns the need to decide on a reported bug that no validator has answered."""
    place = f" in {signal.path}" if signal.path else ""
    why = f"{plural(sources(signal), 'source')} reported it{place}, and no validator has answered."
    need = undecided(plan, signal)
    if signal.task:
        why += f" Its task, {signal.task}, is housekeeping and may be left over."
        need.commands = [_do_first(signal.task), command("dismiss", signal.id)]
    elif signal.refusals:
        why += f" It made no task: {signal.refusals[-1].detail}"
    elif signal.resembles:
        why += f" It may be the same as {signal.resembles}"
    said = quotes(signal) if len(signal.text.encode()) > 200 or len(signal.wordings) > 1 else []
    return need.model_copy(update={"kind": "bug", "why": "\n".join([why, *said])})


def _do_first(task: str) -> str:
    return command("plan", "vote", task, "+1", "Do this first")


def _answer(signal: Signal) -> str:
    """Returns a line with the validator's reason for not reproducing a bug, if it gave one."""
    reason = signal.not_reproduced
    return reason and f"\nThe validator did not reproduce it: {reason}"


def paused(pause: Pause) -> Need:
    """Returns the need to resume a paused kind or path."""
    option = ("--kind", pause.kind) if pause.kind else ("--path", pause.path)
    return Need(
        kind="paused",
        title=f"Work {'of the kind' if pause.kind else 'in'} {option[1]} is paused",
        why=pause.reason,
        commands=[command("resume", *option)],
    )


def proposal(plan: Plan, task: Task) -> Need:
    """Returns the need to decide on a housekeeping task that signals made."""
    answers = [_answer(signal) for signal in plan.signals if signal.task == task.id]
    return Need(
        kind="proposal",
        task=task.id,
        title=task.title,
        why="It is housekeeping, so it waits for the goal's work and may be left over."
        + "".join(answers),
        commands=[
            _do_first(task.id),
            command("dismiss", task.signals[0]),
        ],
    )


def undecided(plan: Plan, signal: Signal) -> Need:
    """Returns the need to accept or dismiss a signal that has made no task."""
    place = f" in {signal.path}" if signal.path else ""
    why = f"One source reported it, as {signal.kind}{place}."
    if signal.resembles:
        why += f" It may be the same as {signal.resembles}"
    if signal.refusals:
        why = f"Confirmed, as {signal.kind}{place}. {signal.refusals[-1].detail}"
    why += _answer(signal)
    pause = signal.refusals and pause_for(plan, signal.kind, signal.paths)
    commands = [command(verb, signal.id) for verb in ("accept", "dismiss")]
    return Need(
        kind="suppressed" if signal.refusals else "signal",
        title=f"{signal.id} {one_line(signal.text)}",
        why=why,
        commands=[*(paused(pause).commands if pause else []), *commands],
    )


def shelved_need(task: Task) -> Need:
    """Returns the notice of a shelved task. It holds nothing up, but it was not done."""
    return Need(
        kind="shelved",
        task=task.id,
        title=task.title,
        why="\n".join([vote.reason for vote in task.votes if vote.value < 0 and vote.reason][-3:]),
        commands=[command("retry", task.id)],
    )


def shelved_page(tasks: list[Task], limit: int | None) -> Page[Need]:
    return Page[Need](items=[shelved_need(task) for task in tasks[:limit]], total=len(tasks))


def need_item(need: Need, whole: bool = False) -> Item:
    """Returns a need as an item, with a pointer to `explain` where that has more to say."""
    tone, label = _NEEDS.get(need.kind, ("warn", need.kind))
    texts = (need.why, need.author_reason, "".join(hold.detail for hold in need.holds))
    shortened = len(need.holds) > phrases.HOLDS or any(
        phrases.cut(text, whole) != text for text in texts
    )
    unsaid = need.kind == "attempts" or shortened
    look = [command("explain", need.task)] if need.task and unsaid else []
    return Item(
        phrases.named(need.task, need.title),
        label,
        tone,
        text=phrases.cut(need.why, whole),
        quotes=phrases.hold_quotes(need.holds, need.author_reason, whole),
        commands=[*look, *need.commands],
        diff=need.task if need.task and need.kind == "held" else "",
    )


def needs_section(needs: Page[Need], how: str, whole: bool = False) -> Section:
    items = [need_item(need, whole) for need in needs.items]
    title = f"What needs you ({needs.total:,})"
    return Section(title, items, more=phrases.more(needs, how, "more"), name="needs")


def findings_section(found: Page[Need], how: str, whole: bool = False) -> Section:
    items = [need_item(need, whole) for need in found.items]
    return Section(f"Worth a look ({found.total:,})", items, more=phrases.more(found, how, "more"))
