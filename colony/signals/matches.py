"""Finds the pairs of reports that text similarity cannot tell apart, and settles one."""

from colony.plan.models import Actor, Plan, Signal
from colony.signals.consensus import consider
from colony.signals.recording import SIGHTINGS
from colony.signals.signals import SIGHTING, live, now, revise, state, strength


def possible_matches(plan: Plan) -> list[tuple[Signal, Signal]]:
    """Returns each unconfirmed signal with the earlier report that it may repeat, bugs first."""
    unsure = [s for s in live(plan) if s.resembles and state(plan, s) == "open"]
    known = {signal.id: signal for signal in (*plan.faded, *plan.signals)} if unsure else {}
    pairs = [
        (signal, other)
        for signal in unsure
        if (other := known.get(_resembled_id(signal)))
        if state(plan, other) in ("open", "suppressed", "taken")
    ]
    return sorted(pairs, key=lambda pair: all(signal.kind != "bug" for signal in pair))


def keep_apart(plan: Plan, signal: Signal) -> None:
    """Records that the signal is not the report that it resembles."""
    revise(plan, signal, resembles="", strength=round(strength(plan, signal), 3), at=now(plan))


def merge(plan: Plan, signal: Signal, other: Signal, actor: Actor) -> str:
    """Makes one signal of the two, with the sightings of both, and returns a line of reply."""
    outranks = signal.kind == "bug" != other.kind and state(plan, other) == "open"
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
        seen_by=[first, *later[1 - SIGHTINGS :]],
        resembles="" if kept is signal else kept.resembles,
        not_reproduced=kept.not_reproduced if gone.not_reproduced else "",
    )
    return f"{gone.id} is now part of {kept.id}. {consider(plan, kept, actor)}".strip()


def _resembled_id(signal: Signal) -> str:
    return signal.resembles.partition(":")[0]
