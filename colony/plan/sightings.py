"""Recording an observation: as a new signal, or as one more sighting of an old one."""

from colony.errors import ColonyError
from colony.plan import consensus, editing
from colony.plan.areas import tidy
from colony.plan.lookalikes import LINKS, paths_of, related, signals_like, tasks_like
from colony.plan.models import COLONY, PROBLEMS, Actor, Plan, Sighting, Signal
from colony.plan.rules import is_agent
from colony.plan.sameness import same
from colony.plan.signals import SIGHTING, next_id, now, revise, source, state, strength
from colony.plan.wording import wording
from colony.text import line

SIGHTINGS = 8
"""A signal keeps its first sighting and the latest, this many in all."""


def report(plan: Plan, actor: Actor, kind: str, text: str, path: str = "") -> str:
    """Returns a line for whoever made the observation."""
    text, path = line(text, len(text.encode())), tidy(path)
    if not text:
        raise ColonyError("The signal is empty.")
    paths = [path] if path else []
    near = signals_like(plan, text, paths)
    signal = next((s for s in near if _repeats(plan, s, actor, kind, text, paths)), None)
    if signal is None:
        signal = _add(plan, actor, kind, text, path, near)
        reply = f"Recorded {signal.id}."
    elif any(_occasion(seen) == _occasion(actor) for seen in signal.seen_by):
        return f"You have already reported {signal.id}."
    else:
        signal = _reinforce(plan, signal, actor, text, path)
        reply = f"Reinforced {signal.id}."
    return f"{reply} {consensus.consider(plan, signal, actor)}".strip()


def _occasion(actor: Actor) -> tuple[int | str, int]:
    return source(actor), actor.iteration


def _repeats(
    plan: Plan, signal: Signal, actor: Actor, kind: str, text: str, paths: list[str]
) -> bool:
    # What is seen again after its fix has landed is news.
    if signal.kind != kind or state(plan, signal) == "resolved":
        return False
    if actor.role == COLONY == signal.seen_by[0].role:
        return (signal.text, paths_of(signal)) == (text, paths)
    wordings = [signal.text, *(seen.text for seen in signal.seen_by if seen.text)]
    return any(same(text, paths, said, paths_of(signal)) for said in wordings)


def _add(plan: Plan, actor: Actor, kind: str, text: str, path: str, near: list[Signal]) -> Signal:
    paths = [path] if path else []
    tasks = [t.id for t in tasks_like(plan, text, paths) if related(text, paths, t.title, t.paths)]
    signals = [other.id for other in near if related(text, paths, other.text, paths_of(other))]
    alike = next(
        (other for other in near if _resembles(plan, other, actor, kind, text, path)), None
    )
    signal = Signal(
        id=next_id(plan),
        kind=kind,
        text=text,
        path=path,
        strength=SIGHTING,
        at=now(plan),
        seen_by=[Sighting(iteration=actor.iteration, role=actor.role)],
        resembles=f"{alike.id}: {line(alike.text)}" if alike else "",
        links=[*tasks[:2], *signals][:LINKS],
    )
    plan.signals.append(signal)
    plan.metadata.problems_reported += kind in PROBLEMS
    return signal


def _resembles(plan: Plan, other: Signal, actor: Actor, kind: str, text: str, path: str) -> bool:
    """Too unlike to merge, but too like to let both fade unseen."""
    if (other.kind, other.path, state(plan, other)) != (kind, path, "open"):
        return False
    shared = wording(text).words & wording(other.text).words
    return source(other.seen_by[0]) != source(actor) and len(shared) >= 2


def _reinforce(plan: Plan, signal: Signal, actor: Actor, text: str, path: str) -> Signal:
    own_words = "" if text == signal.text else text
    later = [*signal.seen_by[1:], Sighting(**dict(editing.stamp(actor)), text=own_words)]
    task = editing.lookup(plan, signal.task) if signal.task else None
    if task and is_agent(actor) and task.status == "open":
        editing.vote(task, actor, 1, f"Saw it too: {line(text)}")
    return revise(
        plan,
        signal,
        path=signal.path or path,
        strength=round(min(strength(plan, signal) + SIGHTING, 1), 3),
        at=now(plan),
        seen_by=[signal.seen_by[0], *later[1 - SIGHTINGS :]],
    )
