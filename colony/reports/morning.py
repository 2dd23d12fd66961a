"""The report and the closing summary of a run, as documents."""

from colony.reports import phrases
from colony.reports.base import LIMIT, Page, command, short
from colony.reports.document import Document, Figure, Item, Quote, Section
from colony.reports.event_text import Moment, Tone
from colony.reports.landings import Approved, LandingView
from colony.reports.proof import Proof, Validation
from colony.reports.report import Report
from colony.text import one_line, plural


def report(view: Report, whole: bool = False) -> Document:
    """With `whole`, no text is cut short."""
    how = _all(view)

    def told(title: str, moments: Page[Moment]) -> Section:
        items = phrases.moment_items(moments.items, whole)
        return Section(f"{title} ({moments.total:,})", items, more=phrases.more(moments, how))

    sections = [
        _needs(view, whole),
        told("Approved or reverted since the run", view.since),
        _proof(view, whole),
        _doubts(view.proof),
        _landings(view),
        _approvals(view, view.approvals.total if whole else LIMIT, whole),
        told("Regressions and reverts", view.reverts),
        told("Refused", view.refusals),
        _shelved(view),
        told("Waits", view.waits),
        told("Other trouble", view.incidents),
        _spend(view),
        Section("Next", commands=view.commands, name="next"),
    ]
    return _headed(view, sections)


def closing(view: Report) -> Document:
    landed = [
        Item(phrases.named(one.task, one.title), short(one.commit), "good")
        if not one.reverted
        else Item(phrases.named(one.task, one.title), "reverted", "bad")
        for one in view.landings.items
    ]
    sections = [
        Section("What landed", landed, more=phrases.more(view.landings, _all(view))),
        _approvals(view, detailed=0),
        _shelved(view),
        _doubts(view.proof),
        phrases.needs_section(view.needs, _all(view)),
        Section("Next", commands=[command("report"), *view.commands]),
    ]
    return _headed(view, sections)


def _all(view: Report) -> str:
    earlier = ("--run", view.run.number) if view.run and not view.run.latest else ()
    return command("report", *earlier, "--all")


def _headed(view: Report, sections: list[Section]) -> Document:
    run, totals = view.run, view.totals
    tone, title = phrases.outcome(run)
    size = (
        f"+{totals.added:,} -{totals.removed:,} lines, {plural(totals.tests_added, 'test')} added"
    )
    lost = [f"{totals.reverted:,} of them reverted"] if totals.reverted else []
    figures = [
        Figure("Landed", plural(totals.landed, "change"), "; ".join([*lost, size])),
        *([phrases.tasks_figure(view.tasks)] if any(view.tasks.values()) else []),
        _health(view.proof),
        phrases.spend_figure(view.spend),
    ]
    if not totals.landed:
        figures[0] = Figure(
            "Landed", "nothing", f"{totals.refused:,} refused" if totals.refused else ""
        )
    facts = [one_line(view.project), *phrases.run_facts(run)]
    return Document(title, tone, facts, phrases.why(run), figures if run else [], sections)


def _health(proof: Proof) -> Figure:
    if proof.score is None:
        return Figure("Health", "not measured")
    was, now = proof.first_score, f"{proof.score:.2f}"
    if was is None:
        return Figure("Health", now, "no sensors at the start")
    return Figure("Health", now, "unchanged" if f"{was:.2f}" == now else f"from {was:.2f}")


def _needs(view: Report, whole: bool) -> Section:
    section = phrases.needs_section(view.needs, _all(view), whole)
    if view.run and not view.run.latest:
        later = "There has been a later run. This, and the tasks, are as they stand now."
        section.text = later if section else f"Nothing. {later}"
    elif view.run and view.run.state == "complete" and not section:
        section.text = "Nothing."
    if not view.needs.total:
        section.title = "What needs you"
    return section


def _proof(view: Report, whole: bool) -> Section:
    if view.run is None:
        return Section("")
    first = {sensor.name: sensor for sensor in view.proof.first_sensors}
    items = [phrases.sensor_item(sensor, first.get(sensor.name)) for sensor in view.proof.sensors]
    text = f"Colony ran the sensors itself, in a clean checkout of {short(view.proof.commit)}."
    text = text if items else "No tests or other sensors have run."
    items.append(_validation(view.proof.validation, whole))
    return Section("What proves it", items, text, name="proof")


def _validation(validation: Validation | None, whole: bool) -> Item:
    if validation is None:
        return Item("No validator checked the result against the goal", "unproven", "warn")
    verdicts: dict[bool | None, tuple[Tone, str, str]] = {
        True: ("good", "pass", "found the goal met"),
        False: ("bad", "fail", "found the goal not met"),
        None: ("warn", "unproven", "gave no verdict"),
    }
    tone, label, found = verdicts[validation.passed]
    facts = [f"run {validation.run}, iteration {validation.iteration}", "an agent's judgement"]
    if _is_nothing(validation.not_checked or ""):
        facts.append("it says that it left nothing unchecked")
    if validation.landings_since:
        facts.append(f"{plural(validation.landings_since, 'change')} landed since")
    return Item(
        f"The validator {found}", label, tone, facts, phrases.cut(validation.evidence, whole)
    )


def _is_nothing(said: str) -> bool:
    return said.lower().strip(". \n") in ("nothing", "none")


def _doubts(proof: Proof) -> Section:
    items = []
    if proof.validation and proof.validation.passed is not None:
        # Never cut: it is the one part of the evidence that warns.
        said = proof.validation.not_checked or "It did not say."
        if not _is_nothing(said):
            items.append(Item("What the validator could not check", "unchecked", "warn", text=said))
    for red in proof.already_red:
        title = f"{red.sensor}: {red.tests.total:,} already failing"
        text = "They block nothing. To have them repaired:"
        listed = [_listed(red.tests)]
        items.append(Item(title, "red", "warn", listed, text, commands=[red.command]))
    if proof.flaky.total:
        title = f"{plural(proof.flaky.total, 'test')} known to be flaky"
        items.append(Item(title, "flaky", "warn", [_listed(proof.flaky)]))
    return Section("What is not proven", items, name="doubts")


def _listed(names: Page[str]) -> str:
    rest = f" and {names.left_out:,} more" if names.left_out else ""
    return ", ".join(map(one_line, names.items)) + rest


def _landings(view: Report) -> Section:
    items = [_landing(landing) for landing in view.landings.items]
    title = f"What landed ({view.landings.total:,})"
    return Section(title, items, more=phrases.more(view.landings, _all(view)), name="landed")


def _landing(one: LandingView) -> Item:
    facts = [
        *([f"landed as {short(one.commit)}"] if one.reverted else []),
        *([] if one.task else [f"by the {one.role}"]),
        f"+{one.added:,} -{one.removed:,} in {plural(one.files, 'file')}",
        f"{plural(one.tests_added, 'test')} added",
        *one.sensor_changes,
        plural(one.attempts, "attempt"),
        one.spend.text,
    ]
    title = phrases.named(one.task, one.title)
    if one.reverted:
        return Item(title, "reverted", "bad", facts)
    return Item(title, short(one.commit), "good", facts)


def _approvals(view: Report, detailed: int, whole: bool = False) -> Section:
    """The newest few with their evidence, the rest by name."""
    brief = len(view.approvals.items) - detailed
    items = [
        _approval_in_brief(one) if index < brief else _approval(one, whole)
        for index, one in enumerate(view.approvals.items)
    ]
    title = f"Approved exceptions ({view.approvals.total:,})"
    return Section(title, items, more=phrases.more(view.approvals, _all(view)))


def _approval_in_brief(one: Approved) -> Item:
    facts = [f"by {one.by}", phrases.hold_names(one.holds)]
    return Item(phrases.named(one.task, one.title), "approved", "warn", facts)


def _approval(one: Approved, whole: bool) -> Item:
    quotes = phrases.hold_quotes(one.holds, one.author_reason, whole)
    if one.reason:
        quotes.append(Quote("The approver's reason", phrases.cut(one.reason, whole)))
    after = {"landed": "then landed", "empty": "nothing to land"}.get(one.result)
    facts = [f"by {one.by}", after or f"then {one.result} at the gate"]
    return Item(phrases.named(one.task, one.title), "approved", "warn", facts, quotes=quotes)


def _shelved(view: Report) -> Section:
    items = [phrases.need_item(need) for need in view.shelved.items]
    more = phrases.more(view.shelved, _all(view), "more")
    return Section(f"Shelved, and not done ({view.shelved.total:,})", items, more=more)


def _spend(view: Report) -> Section:
    rows = [
        [role, f"{spend.turns:,}", spend.cost_text, spend.tokens_text]
        for role, spend in view.spend_by_role.items()
    ]
    heading = ["Role", "Turns", "Cost", "Tokens"]
    return Section("Spend", table=[heading, *rows] if rows else [], name="spend")
