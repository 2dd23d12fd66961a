"""Each event of the journal in words, the same in live progress, explanations and reports."""

import time
from collections.abc import Iterable

from colony.journal.events import (
    UNCOUNTED,
    BreakerMoved,
    Decided,
    Ending,
    Event,
    Measured,
    Noted,
    PersonDecided,
    Regressed,
    RunStarted,
    SensorState,
    Step,
    TurnEnded,
    TurnStarted,
    Waited,
)
from colony.plan.models import COLONY, PERSON, Actor, ChangeKind, Hold
from colony.plan.roles import Role
from colony.reports import phrases
from colony.reports.base import View, short
from colony.reports.document import Item, Tone
from colony.reports.spend import of_turn
from colony.text import join_first, one_line, plural

# A test that fails leaves the first of these "ok", which would mislead under its bare name.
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


class Moment(View):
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


def moment(event: Event) -> Moment | None:
    told = _told(event)
    return told and _dated(told, event)


def moments(events: Iterable[Event]) -> list[Moment]:
    return [told for event in events if (told := moment(event))]


def decided(event: Decided) -> Moment:
    return _dated(_decided(event), event)


def _dated(told: Moment, event: Event) -> Moment:
    told.at = event.at
    told.task, told.iteration = event.about
    return told


def who(actor: Actor) -> str:
    agent = f"the {actor.role}" + (f" of iteration {actor.iteration}" if actor.iteration else "")
    return {PERSON: "a person", COLONY: "Colony"}.get(actor.role, agent)


def reading(sensor: SensorState) -> str:
    if sensor.result == "could-not-run":
        return "could not run"
    if sensor.kind == "junit":
        return f"{sensor.passed:,} passed, {sensor.failed:,} failed, {sensor.skipped:,} skipped"
    if sensor.value is not None:
        return f"{round(sensor.value, 4):,.10g}"
    return "passes" if sensor.score else "fails"


def _told(event: Event) -> Moment | None:
    match event:
        case RunStarted():
            sandbox = "" if event.sandboxed else ", with no sandbox"
            crew = event.agent and f": {event.agent}, {plural(event.workers, 'worker')}"
            return Moment(kind="run", text=f"Run {event.run} on {event.branch}{crew}{sandbox}")
        case TurnStarted():
            return Moment(kind="started", text=f"{_turn(event)} started", detail=event.title)
        case TurnEnded():
            return _ended(event)
        case Decided():
            return _decided(event)
        case PersonDecided():
            return _person_decided(event)
        case Measured():
            sensors = "; ".join(f"{s.name}: {reading(s)}" for s in event.sensors)
            text = f"Health {event.score:.2f}" if sensors else "No tests or other sensors yet"
            return Moment(kind="health", text=text, detail=sensors)
        case Regressed():
            return _regressed(event)
        case BreakerMoved():
            tones: dict[str, Tone] = {"open": "bad", "half-open": "warn", "closed": "good"}
            text = f"The breaker is {event.state}"
            lead = "It had opened: " if event.state == "half-open" and event.reason else ""
            tone = tones[event.state]
            return Moment(kind="breaker", tone=tone, text=text, detail=lead + event.reason)
        case Waited():
            until = time.strftime("%a %H:%M", time.localtime(event.until))
            text = f"Waiting for {event.agent} until {until}"
            return Moment(kind="wait", tone="warn", text=text, detail=event.reason)
        case Noted():
            return Moment(kind="note", tone="warn" if event.warning else "plain", text=event.text)
    return None


def _turn(event: TurnStarted | TurnEnded) -> str:
    if event.iteration == 0:
        return "Bootstrap"
    return f"Iteration {event.iteration} ({', '.join(filter(None, (event.role, event.task)))})"


def _ended(event: TurnEnded) -> Moment:
    told = Moment(kind="ended", text=f"{_turn(event)} {ENDINGS[event.ending]}", detail=event.detail)
    if event.ending != "finished":
        told.tone = "warn" if event.ending in UNCOUNTED else "bad"
    elif event.verdict:
        told.text = f"{_turn(event)} gave the verdict {'pass' if event.verdict.passed else 'fail'}"
        told.tone = "good" if event.verdict.passed else "warn"
        told.detail = event.verdict.evidence
        if event.role == Role.REVIEWER and event.verdict.passed:
            told.text = f"{_turn(event)} approved the held change"
        elif event.role == Role.REVIEWER:
            told.text = f"{_turn(event)} refused the held change"
            told.kind, told.tone = "refused", "bad"
    # Only what was reported; that the rest is unknown is said once, with the totals.
    spend = of_turn(event)
    known = [spend.cost_text if spend.cost else "", spend.tokens_text if spend.tokens else ""]
    told.evidence = [", ".join(filter(None, known))] if any(known) else []
    return told


def _decided(event: Decided) -> Moment:
    change = event.change
    author = change.task or f"the {change.role}'s change"
    name = f'{author} "{one_line(change.title, 100)}"'
    if change.kind == ChangeKind.REVERT:
        if event.result == "landed":
            text = f"Reverted {change.task or short(change.commit)} in {short(event.commit)}"
            return Moment(kind="reverted", tone="bad", text=text, detail=change.note)
        name = f"the revert of {change.task or short(change.commit)}"
    words: dict[str, tuple[Tone, str]] = {
        "landed": ("good", f"Landed {name} as {short(event.commit)}"),
        "empty": ("plain", f"Nothing to land for {name}"),
        "held": ("warn", f"Held {name} for a second opinion"),
        "refused": ("bad", f"Refused {name}"),
        "conflict": ("warn", f"Could not merge {name}"),
        "deferred": ("plain", f"Put off {name}"),
    }
    tone, text = words[event.result]
    told = Moment(kind=event.result, tone=tone, text=text, detail=event.reason, holds=event.holds)
    if event.result == "held" and event.holds:
        told.detail = ""  # it only lists them again
    if event.result == "landed":
        told.evidence.append(f"+{event.added:,} -{event.removed:,}")
        if event.tests_added:
            told.evidence.append(f"{plural(event.tests_added, 'test')} added")
    if change.approval:
        told.evidence.append(f"approved by {who(change.approval)}")
    if event.conflicts:
        told.evidence.append(f"conflicts in {join_first(event.conflicts)}")
    if event.flaky:
        told.evidence.append(f"found flaky: {join_first(event.flaky)}")
    return told


def _person_decided(event: PersonDecided) -> Moment:
    name = f'{event.task} "{one_line(event.title, 100)}"'
    phrasings: dict[str, tuple[str, Tone, str]] = {
        "approve": ("decision", "good", f"A person approved the held change of {name}"),
        "reject": ("refused", "bad", f"A person refused the held change of {name}"),
        "revert": ("decision", "warn", f"A person asked to revert {name}"),
        "retry": ("decision", "plain", f"A person reopened {name}"),
    }
    by_reply = f"A person decided: {one_line(event.reply, 200).removesuffix('.')}"
    kind, tone, text = phrasings.get(event.action, ("decision", "plain", by_reply))
    return Moment(kind=kind, tone=tone, text=text, detail=event.reason)


def _regressed(event: Regressed) -> Moment:
    action = {"revert": "reverting it", "repair": "a repair is filed", "note": "noted"}
    suspect = event.task or short(event.commit)
    blame = f"{suspect} is suspected ({event.score:.2f})" if suspect else "no landing is suspected"
    return Moment(
        kind="regression",
        tone="warn" if event.action == "note" else "bad",
        text=f"Regression in {join_first(event.sensors)}: {blame}; {action[event.action]}",
        detail=event.detail,
        evidence=[f"{piece.name} {piece.points:+.2f}" for piece in event.evidence],
    )


def step_items(steps: list[Step]) -> list[Item]:
    return [
        Item(_STEPS.get(step.name, step.name), "ok", "good", text=step.detail)
        if step.passed
        else Item(_STEPS.get(step.name, step.name), "no", "bad", text=step.detail)
        for step in steps
    ]


def moment_items(moments: Iterable[Moment], whole: bool = False) -> list[Item]:
    return [
        Item(
            phrases.cut(moment.text, whole),
            phrases.clock(moment.at, "%a %H:%M"),
            moment.tone,
            moment.evidence,
            phrases.cut(moment.detail, whole),
            phrases.hold_quotes(moment.holds, whole=whole),
        )
        for moment in moments
    ]
