"""Finds pairs of signals that may be the same, and merges a pair or keeps it apart."""

from collections.abc import Mapping

from colony.plan.models import Actor, Plan, Signal
from colony.signals.consensus import consider, similar_proposal
from colony.signals.recording import KEPT_SIGHTINGS
from colony.signals.signals import OWED, SIGHTING, live, now, revise, state, strength


def possible_matches(plan: Plan) -> list[tuple[Signal, Signal]]:
    """Returns pairs of a signal and the one that it may repeat, with bugs first.

    An unconfirmed signal may repeat an earlier report, and a confirmed one a proposal's signal.
    """
    known = {signal.id: signal for signal in (*plan.faded, *plan.signals)}
    pairs = [(signal, other) for signal in live(plan) if (other := _match(plan, signal, known))]
    return sorted(pairs, key=lambda pair: all(signal.kind != "bug" for signal in pair))


def _match(plan: Plan, signal: Signal, known: Mapping[str, Signal]) -> Signal | None:
    if signal.refusals and signal.refusals[-1].check == "lookalike":
        task = similar_proposal(plan, signal) if state(plan, signal) == "suppressed" else None
        return known.get(task.signals[0]) if task else None
    other = known.get(_resembled_id(signal))
    if other and state(plan, signal) == "open" and state(plan, other) in ("open", *OWED):
        return other
    return None


def keep_apart(plan: Plan, signal: Signal, other: Signal, actor: Actor) -> str:
    """Records that the two are different, which may make a task, and returns a line of reply."""
    signal = revise(
        plan,
        signal,
        resembles="",
        differs_from=[*signal.differs_from, other.id],
        strength=round(strength(plan, signal), 3),
        at=now(plan),
    )
    return f"{signal.id} and {other.id} stay apart. {consider(plan, signal, actor)}".strip()


def merge(plan: Plan, signal: Signal, other: Signal, actor: Actor) -> str:
    """Makes one signal of the two, with the sightings of both, and returns a line of reply."""
    outranks = signal.kind == "bug" and other.kind != "bug" and state(plan, other) == "open"
    kept, gone = (signal, other) if outranks or other in plan.faded else (other, signal)
    theirs = [seen.model_copy(update={"text": seen.text or gone.text}) for seen in gone.seen_by]
    first, *later = (*kept.seen_by, *theirs)
    plan.faded = [old for old in plan.faded if old.id != gone.id]
    plan.signals = [
        old.model_copy(update={"resembles": old.resembles.replace(gone.id, kept.id, 1)})
        if _resembled_id(old) == gone.id
        else old
        for old in plan.signals
        if old.id != gone.id
    ]
    kept = revise(
        plan,
        kept,
        kind="bug" if gone.kind == "bug" and not kept.task else kept.kind,
        path=kept.path or gone.path,
        strength=round(min(strength(plan, kept) + SIGHTING, 1), 3),
        at=now(plan),
        seen_by=[first, *later[1 - KEPT_SIGHTINGS :]],
        resembles="" if kept is signal else kept.resembles,
        not_reproduced=kept.not_reproduced if gone.not_reproduced else "",
    )
    outcome = "" if state(plan, kept) == "resolved" else consider(plan, kept, actor)
    return f"{gone.id} is now part of {kept.id}. {outcome}".strip()


def _resembled_id(signal: Signal) -> str:
    return signal.resembles.partition(":")[0]
