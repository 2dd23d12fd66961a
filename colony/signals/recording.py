"""Records an observation: as a new signal, or as one more sighting of an old one."""

from math import inf

from colony.errors import ColonyError
from colony.plan import tasks
from colony.plan.areas import tidy
from colony.plan.models import COLONY, PROBLEMS, Actor, Plan, Sighting, Signal
from colony.plan.permissions import is_agent
from colony.plan.roles import Role
from colony.signals import consensus
from colony.signals.signals import SIGHTING, next_id, now, revise, source, state, strength
from colony.signals.similarity import (
    LINKS,
    alike,
    faded_like,
    related,
    same,
    signals_like,
    tasks_like,
    wording,
)
from colony.text import one_line

KEPT_SIGHTINGS = 8
"""A signal keeps its first sighting and the latest, this many in all."""


def record_signal(plan: Plan, actor: Actor, kind: str, text: str, path: str = "") -> str:
    """Adds or reinforces a signal, makes its task if one is due, and returns a line of reply."""
    new = Signal(
        id="",
        kind=kind,
        text=_unclipped_line(text),
        path=tidy(_unclipped_line(path)),
        strength=SIGHTING,
        at=now(plan),
        seen_by=[Sighting(iteration=actor.iteration, role=actor.role)],
    )
    if not new.text:
        raise ColonyError("The signal is empty.")
    near = signals_like(plan, new.text, new.paths)
    signal = next((old for old in near if _repeats(plan, old, new)), None)
    if signal is None:
        signal = _add(plan, new, near)
        reply = f"Recorded {signal.id}."
    elif any(
        _source_and_iteration(seen) == _source_and_iteration(actor) for seen in signal.seen_by
    ):
        return f"You have already reported {signal.id}."
    else:
        signal = _reinforce(plan, signal, new)
        reply = f"Reinforced {signal.id}."
    return f"{reply} {consensus.consider(plan, signal, actor)}".strip()


def _unclipped_line(text: str) -> str:
    return one_line(text, len(text.encode()))


def _source_and_iteration(actor: Actor) -> tuple[int | str, int]:
    return source(actor), actor.iteration


def _repeats(plan: Plan, old: Signal, new: Signal) -> bool:
    """Returns whether the new report is another sighting of the old signal."""
    # What is seen again after its fix has landed is news.
    if old.kind != new.kind or state(plan, old) == "resolved":
        return False
    if old.seen_by[0].role == COLONY == new.seen_by[0].role:
        return (old.text, old.path) == (new.text, new.path)
    return any(same(new.text, new.paths, said, old.paths) for said in old.wordings)


def _add(plan: Plan, new: Signal, near: list[Signal]) -> Signal:
    text, paths = new.text, new.paths
    tasks = [t.id for t in tasks_like(plan, text, paths) if related(text, paths, t.title, t.paths)]
    signals = [other.id for other in near if related(text, paths, other.text, other.paths)]
    match = _possible_match(plan, new, near) if new.kind in PROBLEMS else None
    signal = new.model_copy(
        update={
            "id": next_id(plan),
            "resembles": f"{match.id}: {one_line(match.text)}" if match else "",
            "links": [*tasks[:2], *signals][:LINKS],
        }
    )
    plan.signals.append(signal)
    if new.kind in PROBLEMS:
        plan.metadata.problems_reported += 1
    return signal


def _possible_match(plan: Plan, new: Signal, near: list[Signal]) -> Signal | None:
    """Returns another source's report that may be the same, but is too different or old to merge.

    Triage shows the two together, so that neither fades unseen.
    """
    words = wording(new.text).words

    def likeness(old: Signal) -> float:
        if same(new.text, new.paths, old.text, old.paths):
            return inf
        theirs = wording(old.text).words
        if (old.kind, old.path) != (new.kind, new.path) or len(words & theirs) < 2:
            return 0
        # A near miss shares the most words of all, so it must come after any that is not one.
        shared = len(words & theirs) / len(words | theirs)
        return 1 + shared if alike(new.text, old.text, new.path) else shared

    others = [
        old
        for old in (*near, *faded_like(plan, new.text, new.paths))
        if source(old.seen_by[0]) != source(new.seen_by[0]) and state(plan, old) == "open"
    ]
    return max(filter(likeness, others), key=likeness, default=None)


def _reinforce(plan: Plan, signal: Signal, new: Signal) -> Signal:
    """Adds the sighting and its strength to the signal, and an agent's vote to its open task."""
    seen = new.seen_by[0].model_copy(update={"text": "" if new.text == signal.text else new.text})
    task = tasks.lookup(plan, signal.task) if signal.task else None
    if task and is_agent(seen) and task.status == "open":
        tasks.vote(task, seen, 1, f"Saw it too: {one_line(new.text)}")
    first, *later = (*signal.seen_by, seen)
    return revise(
        plan,
        signal,
        path=signal.path or new.path,
        strength=round(min(strength(plan, signal) + SIGHTING, 1), 3),
        at=now(plan),
        not_reproduced=signal.not_reproduced if seen.role == Role.VALIDATOR else "",
        seen_by=[first, *later[1 - KEPT_SIGHTINGS :]],
    )
