"""The phrases and items that several documents share."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from colony.journal.events import Live, SensorState
from colony.plan.models import FINISHED, Hold
from colony.reports.base import Page, command
from colony.reports.document import Figure, Item, Quote, Section
from colony.reports.event_text import Moment, Tone, reading
from colony.reports.needs import Need
from colony.reports.runs import RunView, State
from colony.reports.spend import Spend
from colony.text import clip, join_first, one_line, plural

OUTCOMES: dict[State, tuple[Tone, str]] = {
    "complete": ("good", "Complete"),
    "running": ("plain", "Running"),
    "stopped": ("warn", "Stopped before the goal was met"),
    "interrupted": ("warn", "Interrupted"),
    "needs-person": ("warn", "Needs you"),
    "failed": ("bad", "Could not run"),
    "killed": ("bad", "Killed"),
}
_NEEDS: dict[str, tuple[Tone, str]] = {
    "failure": ("bad", "failed"),
    "breaker": ("bad", "breaker"),
    "catch-up": ("warn", "branch"),
    "attempts": ("bad", "blocked"),
    "dependency": ("plain", "waiting"),
    "shelved": ("plain", "shelved"),
}
HOLDS = 5
TEXT = 600
NAMES = 160


def clock(at: float, form: str = "%H:%M") -> str:
    return time.strftime(form, time.localtime(at))


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if not minutes:
        return f"{rest} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def named(task: str | None, title: str) -> str:
    return one_line(f"{task or ''} {title}")


def cut(text: str, whole: bool) -> str:
    return text if whole else clip(text, TEXT)


def more(part: Page[Any], how: str, which: str = "earlier") -> str:
    return f"{part.left_out:,} {which} left out; `{how}` shows all." if part.left_out else ""


def outcome(run: RunView | None) -> tuple[Tone, str]:
    if run and run.state == "complete" and run.scope != "build":
        return "plain", "Planned" if run.scope == "plan" else "The gate has finished"
    return OUTCOMES[run.state] if run else ("plain", "No run yet")


def why(run: RunView | None) -> str:
    if run is None:
        return ""
    # The fix of the latest failure stands under what needs a person.
    fix = "" if run.state == "failed" and run.latest else run.fix
    return f"{clip(run.reason, 2000)}\n{clip(fix, 2000)}".strip()


def run_facts(run: RunView | None) -> list[str]:
    if run is None:
        return []
    ended = time.time() if run.state == "running" else run.ended
    return [
        f"run {run.number} on {one_line(run.branch)}",
        f"{clock(run.started, '%a %d %b %H:%M')}, {duration(ended - run.started)}",
        run.agent and f"{one_line(run.agent)}, {plural(run.workers, 'worker')}",
        *([] if run.sandboxed else ["no sandbox"]),
    ]


def tasks_figure(counts: dict[str, int]) -> Figure:
    wanted = sum(counts.values()) - counts["dropped"]
    left = {name: n for name, n in counts.items() if n and name not in FINISHED}
    rest = (f"{n:,} {name.replace('-', ' ')}" for name, n in left.items())
    return Figure("Tasks done", f"{counts['done']:,} of {wanted:,}", ", ".join(rest))


def spend_figure(spend: Spend) -> Figure:
    cost = spend.cost_text.removeprefix("cost ").removesuffix(" (estimate)")
    estimate = "an estimate: list price of what a subscription paid" if spend.estimated else ""
    return Figure("Cost", cost, "; ".join(filter(None, (spend.tokens_text, estimate))))


def hold_name(hold: Hold) -> str:
    return one_line(f"{hold.kind.replace('-', ' ')}: {hold.subject}", 400)


def hold_names(holds: Sequence[Hold]) -> str:
    """The first few, or fewer where their names are long."""
    names = [hold_name(hold) for hold in holds]
    return join_first(names, 3 if len("".join(names[:3])) <= NAMES else 1)


def hold_quotes(holds: Sequence[Hold], author_reason: str = "", whole: bool = False) -> list[Quote]:
    """Unless `whole`, a few by name, and as many of their details as make one short text."""
    shown, quotes, size = holds if whole else holds[:HOLDS], list[Quote](), 0
    for hold in shown:
        size += len(hold.detail.encode())
        detail = cut(hold.detail, whole) if whole or not quotes or size <= TEXT else ""
        quotes.append(Quote(hold_name(hold), detail, code=True))
    if len(holds) > len(shown):
        quotes.append(Quote(f"and {len(holds) - len(shown):,} more"))
    if author_reason:
        quotes.append(Quote("The author's reason", cut(author_reason, whole)))
    return quotes


def need_item(need: Need, whole: bool = False) -> Item:
    tone, label = _NEEDS.get(need.kind, ("warn", need.kind))
    texts = (need.why, need.author_reason, "".join(hold.detail for hold in need.holds))
    shortened = len(need.holds) > HOLDS or any(cut(text, whole) != text for text in texts)
    unsaid = need.kind == "attempts" or shortened
    look = [command("explain", need.task)] if need.task and unsaid else []
    return Item(
        named(need.task, need.title),
        label,
        tone,
        text=cut(need.why, whole),
        quotes=hold_quotes(need.holds, need.author_reason, whole),
        commands=[*look, *need.commands],
    )


def needs_section(needs: Page[Need], how: str, whole: bool = False) -> Section:
    items = [need_item(need, whole) for need in needs.items]
    title = f"What needs you ({needs.total:,})"
    return Section(title, items, more=more(needs, how, "more"), name="needs")


def moment_items(moments: Iterable[Moment], whole: bool = False) -> list[Item]:
    return [
        Item(
            cut(moment.text, whole),
            clock(moment.at, "%a %H:%M"),
            moment.tone,
            moment.evidence,
            cut(moment.detail, whole),
            hold_quotes(moment.holds, whole=whole),
        )
        for moment in moments
    ]


def sensor_item(sensor: SensorState, first: SensorState | None = None) -> Item:
    tone: Tone = "bad" if sensor.result != "held" else "good" if sensor.score else "warn"
    label = {"held": "holds" if sensor.score else "red", "failed": "failing"}.get(sensor.result)
    facts = (
        [f"at the start: {reading(first)}"] if first and reading(first) != reading(sensor) else []
    )
    if sensor.target is not None:
        facts.append(f"target {sensor.target:,.10g}")
    if sensor.when == "watch":
        facts.append("runs in the background, after landings")
    text = "" if sensor.result == "held" else cut(sensor.detail, False)
    return Item(f"{sensor.name}: {reading(sensor)}", label or "unknown", tone, facts, text)


def live_items(live: Live) -> list[Item]:
    """What each worker and the gate are doing."""
    items = [
        Item(
            named(worker.task, worker.title) or f"iteration {worker.iteration}",
            worker.role,
            facts=[duration(time.time() - worker.started), one_line(worker.activity, 120)],
        )
        for worker in live.workers
    ]
    if live.gate:
        items.append(Item(one_line(live.gate), "gate"))
    if live.state != "running":
        items.append(Item(one_line(live.state), "run", "warn"))
    return items
