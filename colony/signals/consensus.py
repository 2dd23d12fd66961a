"""Makes a task of a confirmed signal, if it passes the checks on such proposals."""

from collections.abc import Iterator

from colony.plan.areas import overlap
from colony.plan.index import Index
from colony.plan.models import COLONY, FINISHED, PROBLEMS, Actor, Plan, Refusal, Signal, Task
from colony.plan.ranking import pause_for, paused, shelved
from colony.plan.tasks import add_task, comment
from colony.signals.signals import confirmed, now, priority, quotes, revise, state
from colony.signals.similarity import alike, same, signals_like, tasks_like
from colony.text import one_line

RECENT = 20
"""For this many iterations after a revert, its files get no proposals."""
REFUSALS = 5
"""How many of its latest refusals a signal keeps."""
TITLE_BYTES = 200
VERBS = {
    "bug": "Fix",
    "test-gap": "Test",
    "duplication": "Deduplicate",
    "performance": "Speed up",
    "docs": "Document",
}


def consider(plan: Plan, signal: Signal, actor: Actor) -> str:
    """Makes a task of a confirmed problem unless a check objects, and returns a line of reply.

    The reply is empty for a signal that is not a problem, or has only one source.
    """
    if state(plan, signal) == "taken":
        return f"It is task {signal.task}."
    if signal.kind not in PROBLEMS or not confirmed(signal):
        return ""
    if refusal := next(_objections(plan, signal), None):
        _refuse(plan, signal, *refusal)
        return f"It makes no task: {refusal[1]}"
    task = make_task(plan, signal, Actor(iteration=actor.iteration, role=COLONY))
    plan.cadence.empty_scouts = 0
    return f"Two sources agree, so it is now task {task.id}."


def reconsider(plan: Plan) -> None:
    """Retries the signals that wait to become tasks, highest priority first."""
    waiting = [s for s in plan.signals if s.refusals and state(plan, s) == "suppressed"]
    for signal in sorted(waiting, key=lambda signal: -priority(plan, signal)):
        if _at_cap(plan):
            break
        if not any(_delays(plan, signal)):
            consider(plan, signal, Actor(iteration=plan.metadata.last_iteration, role=COLONY))


def make_task(plan: Plan, signal: Signal, actor: Actor) -> Task:
    """Adds a task that quotes the signal's sources, with no checks, and links the two."""
    cited = [f"- {quote}" for quote in quotes(signal)]
    advice = "Check that it is so. If it is not, change nothing, and mark the task done."
    task = add_task(
        plan,
        actor,
        one_line(f"{VERBS[signal.kind]}: {signal.text}", TITLE_BYTES),
        "\n".join([f"From signal {signal.id}, reported by:", *cited, advice]),
        kind=signal.kind,
        paths=signal.paths,
        signals=[signal.id],
    )
    revise(plan, signal, task=task.id, dismissed="")
    return task


def covers(task: Task, text: str, paths: list[str]) -> bool:
    """Returns whether the task is about what the text says."""
    if task.signals:
        return same(text, paths, _signal_text(task), task.paths)
    return same(text, paths, task.title, task.paths, titles=True)


def _signal_text(task: Task) -> str:
    return task.title.removeprefix(f"{VERBS.get(task.kind)}: ")


def _objections(plan: Plan, signal: Signal) -> Iterator[tuple[str, str, Task | None]]:
    """Yields each check that fails, why, and any task that stands in for the signal."""
    text, paths = signal.text, signal.paths
    # Under any kind, so that filing it under another gets round nothing.
    for other in [signal, *signals_like(plan, text, paths)]:
        if state(plan, other) == "dismissed" and same(text, paths, other.text, other.paths):
            yield "dismissed", f"{other.id} was dismissed.", None
    for task in tasks_like(plan, text, paths):
        if task.status not in FINISHED and any(covers(task, w, paths) for w in signal.wordings):
            yield "duplicate", f"{task.id} covers it.", task
    yield from _delays(plan, signal)


def _delays(plan: Plan, signal: Signal) -> Iterator[tuple[str, str, None]]:
    """Yields the objections that time or a person can lift."""
    if pause := pause_for(plan, signal.kind, signal.paths):
        yield "paused", f"{pause.kind or pause.path} is paused.", None
    for revert in _Reverts.of(plan, plan.signals).recent(plan):
        if signal.path and revert.path and overlap(signal.path, revert.path):
            yield "reverted", f"A change to {revert.path} was reverted recently.", None
    if task := similar_proposal(plan, signal):
        yield (
            "lookalike",
            f"It may be {task.id} in other words, unless seen after that lands.",
            None,
        )
    if _at_cap(plan):
        yield "cap", f"The cap on open proposals is {plan.signal_settings.open_proposals}.", None


def similar_proposal(plan: Plan, signal: Signal) -> Task | None:
    """Finds a proposal that may be this signal in other words.

    One that had landed before the signal was last seen does not count, since it did not fix this.
    """
    last_seen = max(signal.at, signal.seen_by[-1].iteration)
    for task in tasks_like(plan, signal.text, signal.paths):
        if not task.signals or (task.kind, task.paths) != (signal.kind, [signal.path]):
            continue
        if task.signals[0] in signal.differs_from:
            continue
        coming = task.status in ("open", "in-progress") and not shelved(task)
        since = task.done and task.done.by == "landing" and task.done.iteration > last_seen
        if (coming or since) and alike(signal.text, _signal_text(task), signal.path):
            return task
    return None


def _refuse(plan: Plan, signal: Signal, check: str, detail: str, task: Task | None) -> None:
    """Records on the signal why it made no task, and dismisses or links it if need be."""
    if signal.refusals and signal.refusals[-1].detail == detail and not task:
        return
    refusal = Refusal.model_validate({"check": check, "detail": detail, "at": now(plan)})
    signal = revise(plan, signal, refusals=[*signal.refusals, refusal][-REFUSALS:])
    if check == "dismissed" and state(plan, signal) != "dismissed":
        revise(plan, signal, dismissed=detail)
    if task:
        revise(plan, signal, task=task.id)
        comment(task, Actor(role=COLONY), f"Also reported as {signal.id}: {signal.text}")


def _at_cap(plan: Plan) -> bool:
    """Returns whether as many proposals are open as the settings allow.

    One that has been tried and left, or that cannot start, takes up no room.
    """
    waiting = [
        task
        for task in _Proposals.of(plan, plan.tasks).tasks
        if task.status in ("open", "in-progress") and not task.attempts
        if not shelved(task) and not paused(task, plan)
    ]
    return len(waiting) >= plan.signal_settings.open_proposals


class _Proposals(Index[Task]):
    """An index of the tasks that consensus made."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []

    def add(self, position: int, item: Task) -> None:
        if item.signals and item.created_by and item.created_by.role == COLONY:
            self.tasks.append(item)


class _Reverts(Index[Signal]):
    """An index of the signals that reverts left."""

    def __init__(self) -> None:
        self._positions: list[int] = []

    def add(self, position: int, item: Signal) -> None:
        if item.kind == "revert":
            self._positions.append(position)

    def recent(self, plan: Plan) -> list[Signal]:
        reverts = (plan.signals[position] for position in self._positions)
        return [it for it in reverts if now(plan) - it.at < RECENT and not it.dismissed]
