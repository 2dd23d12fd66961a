"""The parts that one run is made of."""

from dataclasses import dataclass

from colony.gate.gate import Gate
from colony.git.branch import Branch
from colony.jobs.context import JobContext
from colony.jobs.pool import Pool
from colony.journal.store import Journal
from colony.loop.mailbox import Mailbox
from colony.loop.stop import StopFlags
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.project.options import Options
from colony.settings import Settings


@dataclass(frozen=True)
class Run:
    paths: ProjectPaths
    options: Options
    settings: Settings
    context: JobContext
    store: PlanStore
    journal: Journal
    branch: Branch
    gate: Gate
    pool: Pool
    halt: StopFlags
    mailbox: Mailbox
