"""The documents of the commands that answer one question: status, log, explain, health, breaker."""

from colony.journal.events import Step
from colony.reports import phrases
from colony.reports.base import command, short
from colony.reports.document import Document, Figure, Item, Quote, Section
from colony.reports.event_text import Tone, who
from colony.reports.explain import Explanation
from colony.reports.health import BreakerView, Health
from colony.reports.log import IterationLog, Log
from colony.reports.status import Status
from colony.text import clip, join_first, one_line, plural

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("landed", "done", "closed", "rising"), "good"),
    **dict.fromkeys(("held", "shelved", "half-open", "falling"), "warn"),
    **dict.fromkeys(("blocked", "refused", "reverted"), "bad"),
}

# A test that fails leaves the first of these "ok", which would mislead under its bare name.
_STEPS = {"sensors": "sensors ran", "baseline": "no worse than the baseline"}


def status(view: Status, whole: bool = False) -> Document:
    run = view.run
    tone, title = phrases.outcome(run)
    if view.runner and not (run and run.state == "running"):
        tone, title, run = "plain", "Starting", None
    figures = [phrases.tasks_figure(view.tasks)] if any(view.tasks.values()) else []
    if view.queued:
        figures.append(Figure("At the gate", plural(view.queued, "change")))
    if view.health.score is not None:
        figures.append(Figure("Health", f"{view.health.score:.2f}", view.health.trend or ""))
    if view.breaker.state != "closed":
        figures.append(Figure("Breaker", view.breaker.state, view.breaker.meaning))
    if view.spend.turns:
        figures.append(phrases.spend_figure(view.spend))
    sections = [
        Section("Now", phrases.live_items(view.live) if view.live else []),
        phrases.needs_section(view.needs, command("status", "--all"), whole),
        Section("Next", commands=[] if title == "Starting" else view.commands),
    ]
    facts = [view.project, *phrases.run_facts(run), view.runner or ""]
    return Document(title, tone, facts, phrases.why(run), figures, sections)


def log(view: Log) -> Document:
    rows = [
        [
            str(one.iteration),
            phrases.clock(one.started, "%a %H:%M"),
            one.role,
            one.outcome,
            one.spend.cost_text if one.spend.cost is not None else one.spend.text,
            one_line(phrases.named(one.task, one.title), 60),
        ]
        for one in view.iterations.items
    ]
    if not rows:
        return Document(
            "No iterations yet", sections=[Section("Next", commands=[command("build")])]
        )
    table = [["#", "Started", "Role", "Outcome", "Spend", "Task"], *rows]
    sections = [
        Section("", table=table, more=phrases.more(view.iterations, command("log", "--all"))),
        Section("To see one", commands=[command("log", rows[-1][0])]),
    ]
    return Document(plural(view.iterations.total, "iteration"), sections=sections)


def iteration(view: IterationLog, whole: bool = False) -> Document:
    name = f"Iteration {view.iteration}" if view.iteration else "Bootstrap"
    facts = [
        view.role,
        " ".join(filter(None, (view.agent, view.model))),
        phrases.clock(view.started, "%a %d %b %H:%M"),
        "" if view.seconds is None else phrases.duration(view.seconds),
        view.spend.text,
        "its context was compacted" if view.compacted else "",
    ]
    sections = [
        Section("Its last message", text=view.summary),
        Section("Its verdict", text=view.verdict.evidence if view.verdict else ""),
        Section(
            f"Its work, {short(view.commit)}",
            text=join_first(view.files, len(view.files) if whole else 20),
        ),
        *(
            Section("At the gate", _steps(one.steps) + phrases.moment_items([one.outcome], True))
            for one in view.gate
        ),
        _transcript(view, whole),
    ]
    text = f"{phrases.named(view.task, view.title)}\n{view.detail}".strip()
    tone = _TONES.get(view.outcome, "plain")
    return Document(f"{name}: {view.outcome}", tone, facts, text, [], sections)


def _transcript(view: IterationLog, whole: bool) -> Section:
    if view.transcript is None:
        return Section(
            "Transcript", text="None is kept. The oldest go when logs outgrow their limit."
        )
    items = [
        Item(
            entry.kind,
            phrases.clock(entry.at, "%H:%M:%S"),
            quotes=[Quote("", entry.text if whole else clip(entry.text, 1000), code=True)],
        )
        for entry in view.transcript.items
    ]
    how = command("log", view.iteration, "--all")
    cut = not whole and any(clip(entry.text, 1000) != entry.text for entry in view.transcript.items)
    more = phrases.more(view.transcript, how) or (
        f"`{how}` shows long entries whole." if cut else ""
    )
    return Section("Transcript", items, more=more)


def _steps(steps: list[Step]) -> list[Item]:
    return [
        Item(_STEPS.get(step.name, step.name), "ok", "good", text=step.detail)
        if step.passed
        else Item(_STEPS.get(step.name, step.name), "no", "bad", text=step.detail)
        for step in steps
    ]


def explanation(view: Explanation, whole: bool = False) -> Document:
    how = command("explain", view.task, "--all")
    quotes = phrases.hold_quotes(view.holds, view.author_reason, whole=True)
    # The holds in question stand above, in full; the history need not repeat them.
    history = [
        moment.model_copy(update={"holds": []}) if moment.holds == view.holds else moment
        for moment in view.history.items
    ]
    comments = [Item(who(one), text=phrases.cut(one.message, whole)) for one in view.comments.items]
    sections = [
        Section("What the change gives up", [Item("", quotes=quotes)] if quotes else []),
        Section("Its last pass through the gate", _steps(view.steps)),
        Section("Sensors", text="\n".join(view.sensor_changes)),
        Section(
            "History", phrases.moment_items(history, whole), more=phrases.more(view.history, how)
        ),
        Section("Comments", comments, more=phrases.more(view.comments, how)),
        Section("Next", commands=view.commands),
    ]
    facts = [one_line(view.title), plural(view.spend.turns, "turn"), view.spend.text]
    tone = _TONES.get(view.state, "plain")
    return Document(f"{view.task}: {view.state}", tone, facts, view.why, [], sections)


def health(view: Health) -> Document:
    if view.score is None or view.at is None:
        return Document("Health has not been measured", text="No sensor has run on this branch.")
    items = []
    for sensor in view.sensors:
        item = phrases.sensor_item(sensor)
        item.facts += [f"score {sensor.score:.2f}", f"weight {sensor.weight:g}"]
        item.facts.append(phrases.duration(sensor.seconds))
        listed = {"Failing": sensor.red, "Flaky": sensor.flaky}
        item.quotes = [
            Quote(label, join_first(names, 10)) for label, names in listed.items() if names
        ]
        items.append(item)
    figures = []
    if view.trend:
        bars = "".join("▁▂▃▄▅▆▇█"[min(max(int(p.score * 8), 0), 7)] for p in view.history)
        span = f"from {view.history[0].score:.2f} over {plural(len(view.history), 'measurement')}"
        figures.append(Figure("Trend", f"{bars} {view.trend}", span))
    tone: Tone = "good" if all(sensor.result == "held" for sensor in view.sensors) else "bad"
    facts = [short(view.commit), phrases.clock(view.at, "%a %d %b %H:%M")]
    return Document(
        f"Health {view.score:.2f}", tone, facts, "", figures, [Section("Sensors", items)]
    )


def breaker(view: BreakerView) -> Document:
    sections = [
        Section("Its last moves", phrases.moment_items(view.moves)),
        Section("Once the cause is fixed", commands=view.commands),
    ]
    tone = _TONES.get(view.state, "bad")
    text = f"{view.reason}\n{view.meaning}".strip()
    return Document(f"The breaker is {view.state}", tone, [], text, [], sections)
