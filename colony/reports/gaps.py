"""`colony gaps`: the sensors, ranked by how far each is from its target."""

from colony.journal.events import Measured
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports.base import View, command, short
from colony.reports.document import Document, Item, Section, Tone
from colony.settings import load_settings
from colony.signals.gaps import Gap, rank

_TONES: dict[str, Tone] = {"absent": "bad", "behind": "warn", "at": "good", "ahead": "good"}


class Gaps(View):
    """The JSON of `colony gaps`."""

    commit: str | None
    """What was last measured. Nothing is run to answer."""
    gaps: list[Gap]
    commands: list[str]


def gaps(paths: ProjectPaths) -> Gaps:
    """Ranks the sensors by their latest measurement."""
    with Journal(paths.state) as journal:
        last = journal.latest(Measured)
    ranked = rank(last.sensors if last else [], load_settings(paths.settings_in_force).sensors)
    remedies = {"absent": command("health"), "behind": command("build", "--evolve")}
    standings = {gap.standing for gap in ranked}
    return Gaps(
        commit=last.commit if last else None,
        gaps=ranked,
        commands=[remedy for standing, remedy in remedies.items() if standing in standings],
    )


def gaps_document(view: Gaps) -> Document:
    items = [Item(g.sensor, g.standing, _TONES[g.standing], text=g.detail) for g in view.gaps]
    sections = [Section("Sensors, the worst first", items), Section("Next", commands=view.commands)]
    return Document("Gaps", facts=[short(view.commit)], sections=sections)
