"""The documents of triage, zones, gaps, and explain for a path."""

from colony.surfaces import words
from colony.surfaces.document import Document, Figure, Item, Section
from colony.text import one_line
from colony.views.area import Area, Point
from colony.views.base import Some, command, short
from colony.views.gaps import Gaps
from colony.views.moments import Tone
from colony.views.triage import Triage
from colony.views.zones import Zones

_TONES: dict[str, Tone] = {"absent": "bad", "behind": "warn", "at": "good", "ahead": "good"}


def triage(view: Triage, whole: bool = False) -> Document:
    if not view.needs.total:
        return Document("Nothing needs you", "good")
    section = words.needs_section(view.needs, command("triage", "--all"), whole)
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
    more = words.more(view.zones, command("zones", "--all"), "more")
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
    def section(title: str, points: Some[Point]) -> Section:
        items = [
            Item(words.cut(p.text, whole), p.id, facts=[f"weight {p.weight:g}"])
            for p in points.items
        ]
        how = command("explain", view.path, "--all")
        return Section(title, items, more=words.more(points, how, "more"))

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
