"""Describes the journal's events, in the same way for live progress, `explain` and `report`."""

from collections.abc import Iterable

from colony.journal.events import (
    UNCOUNTED,
    BreakerMoved,
    Decided,
    Ending,
    Event,
    Judged,
    Measured,
    Noted,
    PersonDecided,
    Proved,
    Regressed,
    RunStarted,
    SensorState,
    Step,
    TurnEnded,
    TurnStarted,
    Waited,
)
from colony.plan.models import COLONY, PERSON, Actor, ChangeKind, Hold, Verdict
from colony.plan.roles import Role
from colony.reports import phrases
from colony.reports.base import View, short
from colony.reports.document import Item, Tone
from colony.reports.spend import of_turn
from colony.text import join_first, one_line, plural

# The step "sensors" passes even when a test fails, so "ok sensors" would mislead.
_STEPS = {"sensors": "sensors ran", "baseline": "no worse than the baseline"}
ENDINGS: dict[Ending, str] = {
    "finished": "finished",
    "crashed": "crashed",
    "timeout": "ran out of time",
    "idle": "went silent",
    "overflow": "overflowed its context",
    "usage-limit": "met a usage limit",
    "outage": "met an outage",
    "fatal": "could not run",
    "budget": "reached the budget",
    "interrupted": "was interrupted",
    "lost": "was lost with its worker",
}


class EventText(View):
    """One event as a person reads it."""

    at: float = 0
    kind: str
    """The gate's result; or run, started, ended, decision, health, regression, breaker, wait, note.

    A person's rejection is "refused", like the gate's.
    """
    task: str | None = None
    iteration: int | None = None
    tone: Tone = "plain"
    text: str
    detail: str = ""
    holds: list[Hold] = []
    evidence: list[str] = []


def describe_event(event: Event) -> EventText | None:
    """Returns the text of an event; None for a kind that is not shown."""
    entry = _undated(event)
    return entry and _dated(entry, event)


def describe_events(events: Iterable[Event]) -> list[EventText]:
    """Returns the text of each event that is of a kind to show."""
    return [entry for event in events if (entry := describe_event(event))]


def describe_decided(event: Decided) -> EventText:
    """Returns the text of one decision of the gate."""
    return _dated(_decided(event), event)


def _dated(entry: EventText, event: Event) -> EventText:
    """Fills in the entry's time, task and iteration from its event."""
    entry.at = event.at
    entry.task, entry.iteration = event.about
    return entry


def who(actor: Actor) -> str:
    """Returns an actor as a phrase, such as "the reviewer of iteration 4"."""
    agent = f"the {actor.role}" + (f" of iteration {actor.iteration}" if actor.iteration else "")
    return {PERSON: "a person", COLONY: "Colony"}.get(actor.role, agent)


def reading(sensor: SensorState) -> str:
    """Returns what a sensor measured, such as "40 passed, 0 failed, 1 skipped"."""
    if sensor.result == "could-not-run":
        return "could not run"
    if sensor.kind == "junit":
        return f"{sensor.passed:,} passed, {sensor.failed:,} failed, {sensor.skipped:,} skipped"
    if sensor.value is not None:
        return f"{round(sensor.value, 4):,.10g}"
    if sensor.failed:
        return plural(sensor.failed, "old finding")
    return "passes" if sensor.score else "fails"


def _undated(event: Event) -> EventText | None:
    """Returns an event's text without its time, task and iteration; None if it is not shown."""
    match event:
        case RunStarted():
            sandbox = "" if event.sandboxed else ", with no sandbox"
            paid = ", ".join(f"{name} (paid by {payer})" for name, payer in event.payers.items())
            agents = event.agent and f": {paid or event.agent}, {plural(event.workers, 'worker')}"
            return EventText(kind="run", text=f"Run {event.run} on {event.branch}{agents}{sandbox}")
        case TurnStarted():
            return EventText(
                kind="started", text=f"{_turn_name(event)} started", detail=event.title
            )
        case TurnEnded():
            return _turn_ended(event)
        case Judged():
            return _judged(event, event.verdict)
        case Decided():
            return _decided(event)
        case PersonDecided():
            return _person_decided(event)
        case Measured():
            sensors = "; ".join(f"{s.name}: {reading(s)}" for s in event.sensors)
            text = f"Health {event.score:.2f}" if sensors else "No tests or other sensors yet"
            return EventText(kind="health", text=text, detail=sensors)
        case Regressed():
            return _regressed(event)
        case BreakerMoved():
            tones: dict[str, Tone] = {"open": "bad", "half-open": "warn", "closed": "good"}
            text = f"The breaker is {event.state}"
            lead = "It had opened: " if event.state == "half-open" and event.reason else ""
            tone = tones[event.state]
            return EventText(kind="breaker", tone=tone, text=text, detail=lead + event.reason)
        case Waited():
            until = phrases.clock(event.until, "%a %H:%M")
            text = f"Waiting for {event.agent} until {until}"
            return EventText(kind="wait", tone="warn", text=text, detail=event.reason)
        case Proved() if event.untested:
            text = f"No test has been seen to pass in {join_first(event.untested)}"
            return EventText(kind="note", tone="warn", text=f"{text}; `colony init` shows why")
        case Noted():
            return EventText(
                kind="note", tone="warn" if event.warning else "plain", text=event.text
            )
    return None


def _turn_name(event: TurnStarted | TurnEnded | Judged) -> str:
    if event.iteration == 0:
        return "Bootstrap"
    continued = "follow-up" if isinstance(event, TurnEnded) and event.continued else ""
    approach = isinstance(event, TurnStarted) and event.approach and f"approach {event.approach}"
    facts = ", ".join(filter(None, (event.role, event.task, continued, approach or "")))
    return f"Iteration {event.iteration} ({facts})"


def _judged(event: TurnEnded | Judged, verdict: Verdict) -> EventText:
    """Describes a reviewer's verdict on a held change."""
    return EventText(
        kind="ended" if verdict.passed else "refused",
        tone="good" if verdict.passed else "bad",
        text=f"{_turn_name(event)} {'approved' if verdict.passed else 'refused'} the held change",
        detail=verdict.evidence,
    )


def _turn_ended(event: TurnEnded) -> EventText:
    entry = EventText(
        kind="ended", text=f"{_turn_name(event)} {ENDINGS[event.ending]}", detail=event.detail
    )
    if event.superseded:
        entry.text = f"{_turn_name(event)} was stopped"
    elif event.ending != "finished":
        entry.tone = "warn" if event.ending in UNCOUNTED else "bad"
    elif event.verdict and event.role == Role.REVIEWER:
        entry = _judged(event, event.verdict)
    elif event.verdict:
        entry.text = (
            f"{_turn_name(event)} gave the verdict {'pass' if event.verdict.passed else 'fail'}"
        )
        entry.tone = "good" if event.verdict.passed else "warn"
        entry.detail = event.verdict.evidence
    # Only reported figures are shown here. The totals say once that some are unknown.
    spend = of_turn(event)
    known = [spend.cost_text if spend.cost else "", spend.tokens_text if spend.tokens else ""]
    entry.evidence = [", ".join(filter(None, known))] if any(known) else []
    return entry


def _decided(event: Decided) -> EventText:
    change = event.change
    author = change.task or f"the {change.role}'s change"
    name = f'{author} "{one_line(change.title, 100)}"'
    if change.kind == ChangeKind.REVERT:
        if event.result == "landed":
            text = f"Reverted {change.task or short(change.commit)} in {short(event.commit)}"
            return EventText(kind="reverted", tone="bad", text=text, detail=change.note)
        name = f"the revert of {change.task or short(change.commit)}"
    phrasings: dict[str, tuple[Tone, str]] = {
        "landed": ("good", f"Landed {name} as {short(event.commit)}"),
        "empty": ("plain", f"Nothing to land for {name}"),
        "held": ("warn", f"Held {name} for a second opinion"),
        "refused": ("bad", f"Refused {name}"),
        "returned": ("warn", f"Asked for a test of {name}"),
        "conflict": ("warn", f"Could not merge {name}"),
        "deferred": ("plain", f"Put off {name}"),
    }
    tone, text = phrasings[event.result]
    entry = EventText(
        kind=event.result, tone=tone, text=text, detail=event.reason, holds=event.holds
    )
    if event.result == "held" and event.holds:
        entry.detail = ""  # The reason only repeats the holds.
    if event.result == "landed":
        entry.evidence.append(f"+{event.added:,} -{event.removed:,}")
        if event.tests_added:
            entry.evidence.append(f"{plural(event.tests_added, 'test')} added")
    if change.approval:
        entry.evidence.append(f"approved by {who(change.approval)}")
    if event.conflicts:
        entry.evidence.append(f"conflicts in {join_first(event.conflicts)}")
    if event.flaky:
        entry.evidence.append(f"found flaky: {join_first(event.flaky)}")
    return entry


def _person_decided(event: PersonDecided) -> EventText:
    name = f'{event.task} "{one_line(event.title, 100)}"'
    phrasings: dict[str, tuple[str, Tone, str]] = {
        "approve": ("decision", "good", f"A person approved the held change of {name}"),
        "overrule": ("decision", "warn", f"A person overruled the reviewer, and approved {name}"),
        "change": ("decision", "plain", f"A person asked for a change to {name}"),
        "reject": ("refused", "bad", f"A person refused the held change of {name}"),
        "revert": ("decision", "warn", f"A person asked to revert {name}"),
        "retry": ("decision", "plain", f"A person reopened {name}"),
    }
    by_reply = f"A person decided: {one_line(event.reply, 200).removesuffix('.')}"
    kind, tone, text = phrasings.get(event.action, ("decision", "plain", by_reply))
    return EventText(kind=kind, tone=tone, text=text, detail=event.reason)


def _regressed(event: Regressed) -> EventText:
    action = {"revert": "reverting it", "repair": "a repair is filed", "note": "noted"}
    suspect = event.task or short(event.commit)
    blame = f"{suspect} is suspected" if suspect else "no landing is suspected"
    return EventText(
        kind="regression",
        tone="warn" if event.action == "note" else "bad",
        text=f"Regression in {join_first(event.sensors)}: {blame}; {action[event.action]}",
        detail=event.detail,
        evidence=[
            *(f"{piece.name} {piece.points:+.2f}" for piece in event.evidence),
            *([f"the evidence against it adds up to {event.score:.2f} of 1"] if suspect else []),
        ],
    )


def step_items(steps: list[Step]) -> list[Item]:
    """Returns the gate's steps as items of a document."""
    return [
        Item(_STEPS.get(step.name, step.name), "ok", "good", text=step.detail)
        if step.passed
        else Item(_STEPS.get(step.name, step.name), "no", "bad", text=step.detail)
        for step in steps
    ]


def event_items(events: Iterable[EventText], whole: bool = False) -> list[Item]:
    """Returns events as items of a document, each labelled with its time."""
    return [
        Item(
            phrases.cut(one.text, whole),
            phrases.clock(one.at, "%a %H:%M"),
            one.tone,
            one.evidence,
            phrases.cut(one.detail, whole),
            phrases.hold_quotes(one.holds, whole=whole),
        )
        for one in events
    ]
