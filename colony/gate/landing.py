"""The one place where the branch moves, and what finishes a move that a crash cut short."""

from collections.abc import Mapping
from functools import partial

from colony.errors import ColonyError
from colony.gate import breaker
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.repo import Repo
from colony.journal.events import Decided, Record
from colony.plan.models import ChangeKind
from colony.sensors.baseline import Baseline
from colony.settings import BreakerSettings, Sensor

KEY = "landing"


class Landing(Record):
    """Journalled before the branch moves, and forgotten with the write that records the move."""

    old: str
    new: str
    """The commit that was tested."""
    sensors: dict[str, Sensor]
    decisions: list[Decided] = []
    reverted: dict[str, str] = {}
    best: dict[str, float | None] = {}
    """Each number's best value, which a revert may lower."""


def land(
    landing: Landing,
    baselines: Mapping[str, Baseline],
    branch: Branch,
    memory: GateState,
    limits: BreakerSettings,
) -> bool:
    """False if the tip has moved since the test began."""
    journal = memory.journal
    landing.best = {name: baseline.best for name, baseline in baselines.items()}
    journal.save(KEY, landing)
    moved = branch.advance(landing.old, landing.new)
    with journal.together():
        if moved:
            _record(landing, memory, limits)
            memory.record(baselines)
        journal.forget(KEY)
    if not moved and branch.tip() == landing.old:
        raise ColonyError(f"Git would not move {branch.own_ref}.", "See whether it is locked.")
    return moved


def recover(repo: Repo, branch: Branch, memory: GateState, limits: BreakerSettings) -> None:
    """Records a landing if the branch moved. If not, its changes are still waiting."""
    journal = memory.journal
    if (landing := journal.load(KEY, Landing)) is None:
        return
    moved = repo.resolve(landing.new) and repo.is_ancestor(landing.new, branch.tip())
    with journal.together():
        if moved:
            _record(landing, memory, limits)
            for name in landing.best.keys() & memory.baselines.keys():
                memory.baselines[name].best = landing.best[name]
                journal.save(f"baseline:{name}", memory.baselines[name])
        journal.forget(KEY)


def _record(landing: Landing, memory: GateState, limits: BreakerSettings) -> None:
    memory.set_tip(landing.new, landing.sensors)
    with memory.writing() as ledger:
        ledger.reverted |= landing.reverted
        for decided in landing.decisions:
            memory.journal.add(decided)
            revert = decided.change.kind == ChangeKind.REVERT
            breaker.move(memory.journal, partial(breaker.landed, limits=limits, revert=revert))
