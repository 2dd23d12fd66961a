"""`colony explain PATH`: the evidence for and against work on a file or folder."""

from colony.errors import ColonyError
from colony.paths import ProjectPaths
from colony.plan.areas import overlap, tidy
from colony.plan.models import FINISHED, Plan, Signal, Task
from colony.plan.ranking import shelved
from colony.reports import needs, phrases
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.document import Document, Figure, Item, Section
from colony.reports.zones import CONTESTED, disputed, setback_factor
from colony.signals.signals import SIGHTING, live, sources, state, strength
from colony.text import one_line, plural

DOUBT = 0.5
"""A weight that always counts against, so that one report alone gives an even chance."""


class Argument(View):
    """A signal or a task that counts as evidence, with its weight."""

    id: str
    text: str
    weight: float


class Area(View):
    """The JSON of `colony explain PATH`."""

    path: str
    confidence: float
    """How strongly the evidence says that the path needs attention, from 0 to 1. No probability."""
    evidence_for: Page[Argument]
    evidence_against: Page[Argument]
    lessons: Page[Argument]
    commands: list[str]


def area(paths: ProjectPaths, path: str, limit: int | None = LIMIT) -> Area:
    """Weighs the signals and the tasks that touch a path."""
    plan, path = read_plan(paths), tidy(path)
    signals = [s for s in live(plan) if s.path and overlap(path, s.path)]
    signals.sort(key=lambda signal: -strength(plan, signal))
    tasks = [t for t in plan.tasks if any(overlap(path, p) for p in (*t.paths, *t.touched))]
    if not (path and (signals or tasks or (paths.checkout / path).exists())):
        raise ColonyError(
            f"There is no task, signal or path {one_line(path, 100)}.",
            "`colony plan summary` lists the tasks, and `colony zones` the folders with signals.",
        )
    sides: dict[str, list[Argument]] = {"for": [], "against": [], "lesson": []}
    for side, point in [
        *(_of_signal(plan, s) for s in signals),
        *filter(None, map(_of_task, tasks)),
    ]:
        sides[side].append(point)
    pro, con = (sum(point.weight for point in sides[side]) for side in ("for", "against"))
    shown = {
        side: Page[Argument](
            items=sorted(points, key=lambda p: -p.weight)[:limit], total=len(points)
        )
        for side, points in sides.items()
    }
    return Area(
        path=path,
        confidence=round(pro / (pro + con + DOUBT), 2),
        evidence_for=shown["for"],
        evidence_against=shown["against"],
        lessons=shown["lesson"],
        commands=_next(plan, path, signals, tasks),
    )


def _of_signal(plan: Plan, signal: Signal) -> tuple[str, Argument]:
    """Returns the side that a signal counts for, and its argument."""
    signal_state = state(plan, signal)
    side, label = {
        "lesson": ("lesson", signal.kind),
        "setback": ("for", plural(len(signal.seen_by), signal.kind)),
        "resolved": ("against", f"settled by {signal.task}"),
        "dismissed": ("against", "dismissed"),
        "taken": ("for", f"{signal.kind}, now task {signal.task}"),
    }.get(signal_state, ("for", f"{signal.kind}, {plural(sources(signal), 'source')}"))
    weight = round(strength(plan, signal) * setback_factor(signal), 2)
    return side, Argument(id=signal.id, text=f"{signal.text} ({label})", weight=weight)


def _of_task(task: Task) -> tuple[str, Argument] | None:
    """Returns the side that a task counts for, and its argument; None if it is no evidence."""
    if shelved(task):
        side, label, weight = "against", "voted down", SIGHTING
    elif task.status == "blocked" or disputed(task):
        side, label, weight = "for", "blocked" if task.blocked else "opposed votes", 1
    else:
        return None
    return side, Argument(id=task.id, text=f"{task.title} ({label})", weight=weight)


def _next(plan: Plan, path: str, signals: list[Signal], tasks: list[Task]) -> list[str]:
    """Returns the commands that settle the most pressing matter at a path."""
    ids = {task.id for task in tasks}
    pauses = [p for p in plan.pauses if p.path and not p.until_task and overlap(p.path, path)]
    matters = [
        *(needs.held(change) for change in plan.queue if change.held and change.task in ids),
        *(needs.blocked(task) for task in tasks if task.status == "blocked"),
        *map(needs.paused, pauses),
    ]
    if matters:
        return matters[0].commands
    setbacks = [signal for signal in signals if state(plan, signal) == "setback"]
    if sum(strength(plan, s) * setback_factor(s) for s in setbacks) >= CONTESTED:
        return [command("pause", "--path", path)]
    for signal in signals:
        if state(plan, signal) in ("open", "suppressed"):
            return needs.undecided(plan, signal).commands
    waiting = any(task.status not in FINISHED and not shelved(task) for task in tasks)
    return [command("build") if waiting else command("triage")]


def area_document(view: Area, whole: bool = False) -> Document:
    def section(title: str, points: Page[Argument]) -> Section:
        items = [
            Item(phrases.cut(p.text, whole), p.id, facts=[f"weight {p.weight:g}"])
            for p in points.items
        ]
        how = command("explain", view.path, "--all")
        return Section(title, items, more=phrases.more(points, how, "more"))

    sections = [
        section("For", view.evidence_for),
        section("Against", view.evidence_against),
        section("Lessons", view.lessons),
    ]
    return Document(
        view.path,
        text="" if any(sections) else "Nothing has been reported here.",
        figures=[Figure("Confidence", f"{view.confidence:.0%}", "that it needs attention")],
        sections=[*sections, Section("Next", commands=view.commands)],
    )
