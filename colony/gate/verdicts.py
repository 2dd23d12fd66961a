"""Writes down what was decided, and has what passed landed."""

from collections.abc import Sequence
from dataclasses import dataclass

from colony.gate import merging
from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.landing import Landing, land
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Decided, SensorState
from colony.plan.models import Hold
from colony.settings import BreakerSettings
from colony.text import plural


@dataclass
class Verdicts:
    repo: Repo
    branch: Branch
    memory: GateState
    limits: BreakerSettings

    def stop(self, entry: Entry, stop: Rejection, trial: Candidate | None = None) -> None:
        journal = self.memory.journal
        decided = entry.decision(stop.result, self.memory.ledger.tip, stop)
        if stop.conflicts:
            decided.conflicts_with = merging.conflicting_tasks(
                self.repo, journal, entry, decided.conflicts
            )
        if trial:
            decided.before, decided.flaky = list(self.memory.states.values()), trial.flaky
            decided.after = list(self.memory.describe(trial.after()).values())
        entry.decided = journal.add(decided)

    def land(self, batch: Sequence[Entry], trial: Candidate, holds: list[Hold]) -> bool:
        """False if the tip has moved. `holds` are the ones that were approved."""
        risen = trial.after()
        after = list((self.memory.states | self.memory.describe(risen)).values())
        decisions = [self._landed(entry, trial, after, len(batch)) for entry in batch]
        sensors = self.memory.ledger.sensors | trial.new_sensors
        landing = Landing(
            old=trial.edit.old, new=trial.edit.new, sensors=sensors, decisions=decisions
        )
        for entry, decided in zip(batch, decisions, strict=True):
            decided.holds, decided.flaky = holds, trial.flaky if entry is batch[0] else []
            if entry.undoes:
                landing.reverted = self._patches(entry.undoes)
        if not land(landing, risen, self.branch, self.memory, self.limits):
            return False
        for entry, decided in zip(batch, decisions, strict=True):
            entry.decided = decided
        return True

    def _landed(
        self, entry: Entry, trial: Candidate, after: list[SensorState], size: int
    ) -> Decided:
        passed = sum(list(r.tests.values()).count("passed") for r in trial.readings.values())
        entry.notes["sensors"] = (
            f"{', '.join(trial.readings) or 'none'}: {plural(passed, 'test')} passed"
        )
        entry.notes["land"] = f"in a batch of {size}" if size > 1 else "alone"
        decided = entry.decision("landed", trial.edit.old)
        decided.commit, decided.tip = entry.merged.new, trial.edit.new
        decided.before, decided.after = list(self.memory.states.values()), after
        decided.tests_added = sum(
            number for file, number in trial.added.items() if size == 1 or file in decided.files
        )
        return decided

    def _patches(self, undone: Decided) -> dict[str, str]:
        """The patch as it landed, and as it was written."""
        commits = [c for c in (undone.commit, undone.change.commit) if c and self.repo.resolve(c)]
        ids = [Diff(self.repo, self.repo.parent(c), c).patch_id for c in commits]
        return dict.fromkeys(ids, undone.change.title)
