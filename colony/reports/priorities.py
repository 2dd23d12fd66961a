"""The documents of triage, zones, gaps, and explain for a path."""

from colony.reports import phrases
from colony.reports.area import Area, Argument
from colony.reports.base import Page, command, short
from colony.reports.document import Document, Figure, Item, Section
from colony.reports.event_text import Tone
from colony.reports.gaps import Gaps
from colony.reports.triage import Triage
from colony.reports.zones import Zones
from colony.text import one_line

_TONES: dict[str, Tone] = {"absent": "bad", "behind": "warn", "at": "good", "ahead": "good"}


def triage(view: Triage, whole: bool = False) -> Document:
    if not view.needs.total:
        return Document("Nothing needs you", "good")
    section = phrases.needs_section(view.needs, command("triage", "--all"), whole)
    return Document("Triage", facts=["the most pressing first"], sections=[section])


def zones(view: Zones) -> Document:
    found = view.zones.items
    if not found:
        return Document("No zones yet", text="A folder is listed once a signal names a path in it.")
    table = [["Zone", "State", "Heat", "Trend", "Signals", "Setbacks"]]
    table += [
        [
            one_line(z.path, 60),
            z.state,
            f"{z.heat:.2f}",
            z.trend,
            f"{z.signals:,}",
            f"{z.setbacks:,}",
        ]
        for z in found
    ]
    more = phrases.more(view.zones, command("zones", "--all"), "more")
    sections = [
        Section("Folders", table=table, more=more),
        Section("Next", commands=[command("explain", f"{found[0].path}/")]),
    ]
    return Document("Zones", sections=sections)


def gaps(view: Gaps) -> Document:
    items = [Item(g.sensor, g.standing, _TONES[g.standing], text=g.detail) for g in view.gaps]
    sections = [Section("Sensors, the worst first", items), Section("Next", commands=view.commands)]
    return Document("Gaps", facts=[short(view.commit)], sections=sections)


def area(view: Area, whole: bool = False) -> Document:
    def section(title: str, points: Page[Argument]) -> Section:
        items = [
            Item(phrases.cut(p.text, whole), p.id, facts=[f"weight {p.weight:g}"])
            for p in points.items
        ]
        how = command("explain", view.path, "--all")
        return Section(title, items, more=phrases.more(points, how, "more"))

    sections = [
        section("For", view.evidence_for),
        section("Against", view.evidence_against),
        section("Lessons", view.lessons),
    ]
    return Document(
        view.path,
        text="" if any(sections) else "Nothing has been reported here.",
        figures=[Figure("Confidence", f"{view.confidence:.0%}", "that it needs attention")],
        sections=[*sections, Section("Next", commands=view.commands)],
    )
