"""Computes a signal's strength and state, and finds, changes and retires signals in the plan."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from colony.errors import ColonyError
from colony.plan.index import Index
from colony.plan.models import (
    COLONY,
    FINISHED,
    LESSONS,
    PERSON,
    PROBLEMS,
    Actor,
    Plan,
    Signal,
    Task,
)
from colony.plan.ranking import weight
from colony.plan.tasks import lookup
from colony.text import one_line

SIGHTING = 0.5
"""The strength that one sighting gives or adds, up to 1."""
SLOW_FADE = 10 / 3
"""A lesson, or a signal that resembles another, lasts this many times as long."""
FADED = 0.05
"""Below this strength a signal counts as gone."""
REMEMBERED = 200
"""How many faded signals the plan can still recognise."""
SOURCES = 2
"""How many independent sources confirm a signal."""

State = Literal["open", "suppressed", "taken", "resolved", "dismissed", "lesson", "setback"]
OWED = ("suppressed", "taken")
"""The states of a signal whose work is still to be done, and which therefore never fades."""


def now(plan: Plan) -> int:
    """Returns the time that signals fade by: the count of iterations so far."""
    return plan.metadata.total_iterations


def strength(plan: Plan, signal: Signal, ago: int = 0) -> float:
    """Returns the signal's strength after fading, now or `ago` iterations earlier."""
    half_lives = max(now(plan) - ago - signal.at, 0) / plan.signal_settings.half_life
    if signal.resembles or signal.kind in LESSONS:
        half_lives /= SLOW_FADE
    return float(signal.strength * 0.5**half_lives)


def priority(plan: Plan, signal: Signal) -> float:
    """Returns the signal's strength times the weight of its kind."""
    return strength(plan, signal) * weight(plan, signal.kind)


def source(actor: Actor) -> int | str:
    """Returns the source that the actor counts as: its iteration, the person or Colony."""
    return actor.role if actor.role in (PERSON, COLONY) else actor.iteration


def sources(signal: Signal) -> int:
    """Counts the independent sources that reported the signal."""
    return len(set(map(source, signal.seen_by)))


def confirmed(signal: Signal) -> bool:
    """Returns whether enough independent sources reported the signal."""
    return sources(signal) >= SOURCES


def quotes(signal: Signal) -> list[str]:
    """Returns a line for each sighting of the signal, with who said what."""
    return [
        f"{seen.role}{f' {seen.iteration}' if seen.iteration else ''}: {seen.text or signal.text}"
        for seen in signal.seen_by
    ]


def state(plan: Plan, signal: Signal) -> State:
    """Returns the signal's state, which follows from its kind, its refusals and its task."""
    if signal.dismissed:
        return "dismissed"
    if signal.kind not in PROBLEMS:
        return "lesson" if signal.kind in LESSONS else "setback"
    if signal.task is None:
        return "suppressed" if signal.refusals else "open"
    task = lookup(plan, signal.task)
    if task is None or (task.done and task.done.by == "review"):
        return "dismissed"
    if task.status == "dropped":
        if not (parts := _parts(plan, task)):
            return "dismissed"
        return "resolved" if all(part.status in FINISHED for part in parts) else "taken"
    return "resolved" if task.status == "done" else "taken"


def _parts(plan: Plan, task: Task) -> list[Task]:
    """Returns the tasks that a task was split into, and theirs in turn."""
    wholes = {task.id}
    parts = []
    for other in plan.tasks:  # A part always comes after its whole.
        if other.split_from in wholes:
            wholes.add(other.id)
            parts.append(other)
    return parts


def faded(plan: Plan, signal: Signal) -> bool:
    """Returns whether the signal counts as gone, though it may not have left the plan yet."""
    if strength(plan, signal) >= FADED:
        return False
    found = state(plan, signal)
    return found not in OWED and not (found == "open" and _awaits_validator(signal))


def _awaits_validator(signal: Signal) -> bool:
    """Returns whether an agent or a person reported a bug, which must not fade unanswered."""
    reported = any(seen.role != COLONY for seen in signal.seen_by)
    return signal.kind == "bug" and reported and not signal.not_reproduced


def live(plan: Plan) -> list[Signal]:
    """Returns the signals that have not faded, oldest first."""
    return [signal for signal in plan.signals if not faded(plan, signal)]


def retire(plan: Plan, gone: Sequence[Signal]) -> None:
    """Takes faded signals out of the plan, once the journal has them."""
    ids = {signal.id for signal in gone}
    plan.signals = [signal for signal in plan.signals if signal.id not in ids]
    unconfirmed = [s.model_copy(update={"links": []}) for s in gone if state(plan, s) == "open"]
    plan.faded = [*plan.faded, *unconfirmed][-REMEMBERED:]


def find_signal(plan: Plan, id: str) -> Signal:
    """Returns the live signal with an id such as S-004 or s4, or raises."""
    positions = _Positions.of(plan, plan.signals).by_id
    position = positions.get(id, positions.get(f"S-{_number(id):03}"))
    if position is None or faded(plan, plan.signals[position]):
        raise ColonyError(
            f"There is no signal {one_line(id, 60)}, or it has faded.",
            "`colony plan signals` lists them.",
        )
    return plan.signals[position]


def revise(plan: Plan, signal: Signal, **changes: Any) -> Signal:
    """Replaces the signal in the plan by a changed copy, and returns the copy."""
    revised = signal.model_copy(update=changes)
    plan.signals[_Positions.of(plan, plan.signals).by_id[signal.id]] = revised
    return revised


def next_id(plan: Plan) -> str:
    """Takes the next unused signal id."""
    metadata = plan.metadata
    metadata.last_signal = max(metadata.last_signal, _Positions.of(plan, plan.signals).highest) + 1
    return f"S-{metadata.last_signal:03}"


class _Positions(Index[Signal]):
    """An index of where each id is in `plan.signals`, and of the highest id."""

    def __init__(self) -> None:
        self.by_id: dict[str, int] = {}
        self.highest = 0

    def add(self, position: int, item: Signal) -> None:
        self.by_id[item.id] = position
        self.highest = max(self.highest, _number(item.id))


def _number(id: str) -> int:
    match = re.fullmatch(r"[Ss]-?([0-9]{1,18})", id)
    return int(match[1]) if match else 0
