"""`colony triage`: what is stuck without a person, then what is worth their judgement."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Pause, Plan, Signal, Task
from colony.plan.ranking import pause_for, ready
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.document import Document
from colony.reports.health import breaker_in
from colony.reports.needs import Need, needs, needs_section
from colony.reports.runs import find_run
from colony.reports.zones import Zone, zones_in
from colony.signals.signals import live, priority, state
from colony.text import one_line, plural

T = TypeVar("T")

WORTH_A_LOOK = 1.0
"""The heat from which a zone is listed: more than one report."""


class Triage(View):
    """The JSON of `colony triage`."""

    needs: Page[Need]
    """Further kinds: paused, proposal, suppressed, signal, contested and hot."""


def triage(paths: ProjectPaths, limit: int | None = LIMIT) -> Triage:
    """Ranks everything that a person might act on."""
    plan = read_plan(paths)
    with Journal(paths.state) as journal:
        found = needs(plan, find_run(paths, journal), breaker_in(journal), limit)

    def add(items: Sequence[T], describe: Callable[[T], Need]) -> None:
        # A few of each, so that a flood of one kind hides no other.
        found.items += map(describe, items[: limit and max(limit // 4, 1)])
        found.total += len(items)

    signals = _by_state(plan)
    add([pause for pause in plan.pauses if not pause.until_task], paused)
    add([task for task in ready(plan) if task.signals and task.housekeeping], proposal)
    add(signals["suppressed"], lambda signal: undecided(plan, signal))
    add([s for s in signals["open"] if s.resembles], lambda signal: undecided(plan, signal))
    add([s for s in signals["open"] if not s.resembles], lambda signal: undecided(plan, signal))
    add([z for z in zones_in(plan) if z.state == "contested" or z.heat >= WORTH_A_LOOK], _zone)
    return Triage(needs=found)


def _by_state(plan: Plan) -> dict[str, list[Signal]]:
    """The live signals by state, each group with the most promising first."""
    groups: dict[str, list[Signal]] = defaultdict(list)
    for signal in sorted(live(plan), key=lambda signal: -priority(plan, signal)):
        groups[state(plan, signal)].append(signal)
    return groups


def paused(pause: Pause) -> Need:
    """The need to resume a paused kind or path."""
    option = ("--kind", pause.kind) if pause.kind else ("--path", pause.path)
    return Need(
        kind="paused",
        title=f"Work {'of the kind' if pause.kind else 'in'} {option[1]} is paused",
        why=pause.reason,
        commands=[command("resume", *option)],
    )


def proposal(task: Task) -> Need:
    """The need to decide on a housekeeping task that signals made."""
    return Need(
        kind="proposal",
        task=task.id,
        title=task.title,
        why="It is housekeeping, so it waits for the goal's work and may be left over.",
        commands=[
            command("plan", "vote", task.id, "+1", "Do this first"),
            command("dismiss", task.signals[0]),
        ],
    )


def undecided(plan: Plan, signal: Signal) -> Need:
    """The need to accept or dismiss a signal that has made no task."""
    place = f" in {signal.path}" if signal.path else ""
    why = f"One source reported it, as {signal.kind}{place}."
    if signal.resembles:
        why += f" It may be the same as {signal.resembles}"
    if signal.refusals:
        why = f"Confirmed, as {signal.kind}{place}. {signal.refusals[-1].detail}"
    pause = signal.refusals and pause_for(plan, signal.kind, signal.paths)
    commands = [command(verb, signal.id) for verb in ("accept", "dismiss")]
    return Need(
        kind="suppressed" if signal.refusals else "signal",
        title=f"{signal.id} {one_line(signal.text)}",
        why=why,
        commands=[*(paused(pause).commands if pause else []), *commands],
    )


def _zone(zone: Zone) -> Need:
    facts = f"{plural(zone.signals, 'open signal')} and {plural(zone.setbacks, 'setback')}"
    return Need(
        kind=zone.state,
        title=zone.path,
        why=f"{facts}; its heat is {zone.heat:g} and {zone.trend}.",
        commands=[command("explain", f"{zone.path}/")],
    )


def triage_document(view: Triage, whole: bool = False) -> Document:
    if not view.needs.total:
        return Document("Nothing needs you", "good")
    section = needs_section(view.needs, command("triage", "--all"), whole)
    return Document("Triage", facts=["the most pressing first"], sections=[section])
