"""Reads all that `colony watch` shows, away from the thread that draws it."""

from dataclasses import dataclass

from colony.paths import ProjectPaths
from colony.plan.models import Change
from colony.reports.base import read_plan
from colony.reports.document import Document
from colony.reports.health import breaker_document, health_document
from colony.reports.log import Log, log
from colony.reports.spend import spend_figure
from colony.reports.status import Status, status
from colony.reports.triage import triage
from colony.reports.zones import zones_in
from colony.text import plural
from colony.ui.watch import panes
from colony.ui.watch.listing import Row

LISTED = 200
"""The most iterations, and the most things that need a person, in a list. Tasks have no limit."""


@dataclass
class WatchState:
    """One snapshot of the project, with the rows of each tab."""

    status: Status
    log: Log
    lists: dict[str, list[Row]]
    """The rows of each list, by tab. Not the first tab's, which change every second."""
    health: list[Document]
    held: dict[str, Change]
    """The held changes, by task."""


def read(paths: ProjectPaths) -> WatchState:
    """Takes a snapshot of the project."""
    now, iterations, plan = status(paths, LISTED), log(paths, LISTED), read_plan(paths)
    lists = {
        "plan": panes.plan(plan),
        "queue": panes.queue(plan),
        "log": panes.log(iterations),
        "triage": panes.triage(triage(paths, LISTED)),
        "zones": panes.zones(zones_in(plan)),
    }
    health = [health_document(now.health), breaker_document(now.breaker)]
    if now.spend.turns:
        turns = [plural(now.spend.turns, "turn")]
        health.append(Document("Spend", facts=turns, figures=[spend_figure(now.spend)]))
    held = {change.task: change for change in plan.queue if change.held and change.task}
    return WatchState(now, iterations, lists, health, held)
