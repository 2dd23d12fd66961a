"""The gate. Every landing, a revert too, takes the one path from `submit` through `_try`."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from colony.gate import batching, breaker, find_holds, merging
from colony.gate.admission import Admission
from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.landing import recover
from colony.gate.policy import Policy
from colony.gate.regression import BackgroundSensors
from colony.gate.sensor_runner import Measure, SensorRunner
from colony.gate.state import GateState
from colony.gate.tip import Tip
from colony.gate.verdicts import Verdicts
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.holds.background_sensors import watchers_of
from colony.holds.hold import approved, bounded
from colony.holds.weakened_tests import Sources, compare
from colony.journal.events import BreakerState, Decided, Measured, Noted, SensorState
from colony.journal.store import Journal
from colony.plan.models import Change, Hold
from colony.sensors.baseline import fails_without_naming_tests
from colony.settings import Sensor, Settings
from colony.text import join_first, one_line


class Gate:
    """Safe to share between threads. Only `start`, `submit`, `watch` and `health` take time."""

    def __init__(
        self,
        repo: Repo,
        branch: Branch,
        journal: Journal,
        settings: Settings,
        measure: Measure,
        *,
        protected: Sequence[str],
        secrets: Sequence[str],
    ) -> None:
        self._repo, self._branch, self._journal, self._settings = repo, branch, journal, settings
        self._memory = memory = GateState(journal, settings)
        self._runner = SensorRunner(repo, measure, "gate")
        self._tip = Tip(repo, branch, memory, self._runner, settings)
        policy = Policy(settings.gate, repo.checkout, protected, secrets)
        self._admit = Admission(repo, memory, policy)
        self._verdicts = Verdicts(repo, branch, memory, settings.breaker)
        self._watcher = BackgroundSensors(
            repo, memory, SensorRunner(repo, measure, "watch"), settings
        )
        self._gating, self._watching = threading.Lock(), threading.Lock()
        self._unmergeable: tuple[str, str] | None = None

    def start(self) -> Measured:
        with self._gating:
            recover(self._repo, self._branch, self._memory, self._settings.breaker)
            breaker.move(self._journal, breaker.restarted)
            self._follow(fresh=True)
        return self._memory.health()

    def submit(self, changes: Sequence[Change]) -> list[Decided]:
        """One decision for each change, in their order."""
        with self._gating:
            self._follow()
            entries = [self._admit.enter(change) for change in changes]
            admitted = [entry for entry in entries if self._passes(entry, self._screen)]
            waiting = batching.arrange(admitted, self._settings.gate.batch)
            while waiting:
                waiting[:1] = self._try(waiting[0])
        return [entry.decided for entry in entries if entry.decided]

    def _screen(self, entry: Entry) -> None:
        self._admit.breaker(entry)
        self._admit.policy(entry, entry.written)
        self._admit.oscillation(entry, entry.written)

    def _try(self, group: list[Entry]) -> batching.Groups:
        """Merges, measures, compares and lands. Returns what is still to be decided."""
        tip = self._follow()
        batch, later = self._stack(tip, group)
        if not batch:
            return later
        first, alone = batch[0], len(batch) == 1
        edit = merging.batch_commit(self._repo, tip, batch)
        trial = self._trial(
            edit, first.sources if edit.old == first.written.old and alone else None
        )
        try:
            concerned = [] if first.undoes else watchers_of(edit, self._memory.baselines)
            trial.choose(first.change.must_pass, first.undoes, concerned)
            trial.measure()
            trial.repair_first(first.change)
            if not alone and (parts := batching.split_on_failure(trial, batch)):
                return parts + later
            trial.compare()
            if not alone and (parts := batching.split_on_lost_tests(trial, batch)):
                return parts + later
            holds = self._second_opinion(batch, trial)
        except Rejection as stop:
            if self._branch.tip() != tip:
                return [batch, *later]
            if not alone and stop.result != "deferred":
                return batching.split_on_rejection(stop, batch) + later
            for entry in batch:
                self._verdicts.stop(entry, stop, trial)
            return later
        return later if self._verdicts.land(batch, trial, holds) else [batch, *later]

    def _stack(self, tip: str, group: list[Entry]) -> tuple[list[Entry], batching.Groups]:
        """Puts each change on the one before it. Those that must wait come second."""
        one_at_a_time = self.one_at_a_time
        batch: list[Entry] = []
        later: list[Entry] = []
        for entry in group:
            if batch and one_at_a_time:
                later.append(entry)
            elif not self._passes(entry, self._admit.breaker):
                continue
            elif not batch:
                batch += [entry] * self._passes(entry, partial(self._admit.merge, onto=tip))
            else:
                try:
                    self._admit.merge(entry, batch[-1].merged.new)
                    batch.append(entry)
                except Rejection:  # Perhaps over a batch-mate that will not land.
                    later.append(entry)
        return batch, [later] if later else []

    def _passes(self, entry: Entry, step: Callable[[Entry], None]) -> bool:
        try:
            step(entry)
        except Rejection as stop:
            self._verdicts.stop(entry, stop)
            return False
        return True

    def _trial(self, edit: Diff, sources: Sources | None) -> Candidate:
        return Candidate(edit, sources or compare(edit), self._runner, self._memory, self._settings)

    def _second_opinion(self, batch: Sequence[Entry], trial: Candidate) -> list[Hold]:
        """What the candidate takes away, all of which must have been approved."""
        undoes = batch[0].undoes
        lost = (
            find_holds.subtractions_of_revert(trial, undoes)
            if undoes
            else find_holds.subtractions(trial)
        )
        holds = bounded([hold for entry in batch for hold in entry.holds] + lost)
        if not approved(holds, batch[0].change):
            listed = join_first([f"{hold.kind} {one_line(hold.subject)}" for hold in holds], 10)
            stop = Rejection(
                "baseline" if lost else "policy", "held", f"It needs approval: {listed}."
            )
            stop.holds = holds
            raise stop
        return holds

    def _follow(self, *, fresh: bool = False) -> str:
        """The tip, measured, with a person's commits in it."""
        tip = self._tip.follow(fresh=fresh)
        head = self._branch.diverged()
        if head is None or (tip, head) == self._unmergeable:
            return tip
        try:
            trial = self._trial(merging.merge_user_commits(self._repo, tip, head), Sources())
            trial.choose([], None)
            trial.measure()
            trial.compare()
            self._verdicts.land([], trial, [])
        except Rejection as stop:
            if self._unmergeable is None or self._unmergeable[1] != head:
                text = f"Your commits on {self._branch.name} are not merged yet. {stop.reason}"
                self._journal.add(Noted(text=text, warning=True))
            self._unmergeable = tip, head
        return self._tip.follow()

    def watch_due(self) -> bool:
        return bool(self._memory.unwatched())

    def watch(self) -> None:
        with self._watching:
            self._watcher.watch()

    def health(self) -> Measured:
        with self._gating:
            self._follow()
            self.watch()
            return self._memory.health()

    def repairs_needed(self) -> list[SensorState]:
        """A watch sensor counts by its latest reading."""
        return [sensor for sensor in self._memory.states.values() if not sensor.passing]

    def completed(self) -> None:
        breaker.reset(self._journal)

    @property
    def sensors(self) -> dict[str, Sensor]:
        return self._settings.sensors or self._memory.ledger.sensors

    @property
    def tip(self) -> str:
        return self._memory.ledger.tip

    @property
    def breaker(self) -> BreakerState:
        return breaker.load(self._journal)

    @property
    def needs_tests(self) -> bool:
        """Whether the project has no sensor yet, so that a change must bring the first tests."""
        return not self.sensors and self._settings.gate.require_tests

    @property
    def one_at_a_time(self) -> bool:
        """Whether each change must land before the next is begun."""
        return self.needs_tests or self.breaker.state == "half-open"

    @property
    def repairs_only(self) -> bool:
        """Whether only repairs and reverts can land, because a new fault would go unnoticed."""
        return self.breaker.state == "open" or any(
            old.trouble or fails_without_naming_tests(old.sensor, old.reading)
            for old in self._memory.baselines.values()
            if old.sensor.when == "merge"
        )
