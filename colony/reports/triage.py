"""`colony triage`: what is stuck without a person, then what is worth their judgement."""

from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.document import Document
from colony.reports.health import breaker_in
from colony.reports.needs import Need, findings, findings_section, needs, needs_section, quota
from colony.reports.runs import find_run
from colony.reports.zones import Zone, zones_in
from colony.text import plural

WORTH_A_LOOK = 1.0
"""The heat from which a zone is listed: more than one report."""


class Triage(View):
    """The JSON of `colony triage`."""

    needs: Page[Need]
    """The same needs as in `colony report` and `colony status`."""
    findings: Page[Need]
    """The report's findings, followed by the contested and the hot zones."""


def triage(paths: ProjectPaths, limit: int | None = LIMIT) -> Triage:
    """Ranks everything that a person might act on."""
    plan = read_plan(paths)
    with Journal(paths.state) as journal:
        needed = needs(plan, find_run(paths, journal), breaker_in(journal), limit)
    found = findings(plan, limit)
    zones = [z for z in zones_in(plan) if z.state == "contested" or z.heat >= WORTH_A_LOOK]
    found.items += map(_zone, zones[: quota(limit)])
    found.total += len(zones)
    return Triage(needs=needed, findings=found)


def _zone(zone: Zone) -> Need:
    facts = f"{plural(zone.signals, 'open signal')} and {plural(zone.setbacks, 'setback')}"
    return Need(
        kind=zone.state,
        title=zone.path,
        why=f"{facts}; its heat is {zone.heat:g} and {zone.trend}.",
        commands=[command("explain", f"{zone.path}/")],
    )


def triage_document(view: Triage, whole: bool = False) -> Document:
    how = command("triage", "--all")
    sections = [needs_section(view.needs, how, whole), findings_section(view.findings, how, whole)]
    if not view.needs.total:
        return Document("Nothing needs you", "good", sections=sections)
    return Document("Triage", facts=["the most pressing first"], sections=sections)
