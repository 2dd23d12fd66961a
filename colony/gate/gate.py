"""The gate, through which every change lands, a revert too.

`Gate` is what the rest of Colony calls. How a change gets to the branch is in `pipeline.py`.
"""

import threading
from collections.abc import Callable, Sequence

from colony.gate import breaker, landing
from colony.gate.candidate import hides_new_faults, merge_baselines
from colony.gate.incoming import IncomingMerges
from colony.gate.merging import Resolving
from colony.gate.messages.writer import MessageWriter
from colony.gate.noticing import check_noticing
from colony.gate.pipeline import Pipeline
from colony.gate.policy import Policy
from colony.gate.proven import ProvenSensors, no_test_sensor
from colony.gate.regression import BackgroundSensors
from colony.gate.screening import Screening
from colony.gate.sensor_runner import Measure, SensorRunner
from colony.gate.state import GateState
from colony.gate.tip import Tip
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.jobs.context import Interrupted
from colony.jobs.sensors import SensorJob
from colony.journal.events import BreakerState, Decided, Measured, SensorState, TurnEnded
from colony.journal.store import Journal
from colony.plan.models import Change, Noticing
from colony.sensors.baseline import starts_all_red
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings


class Gate:
    """Tests changes, and lands those that pass.

    Safe to share between threads. Only `start`, `prove`, `check_noticing`, `submit`, `merge`,
    `watch`, `health` and `take_proposal` run sensors, and so take time.
    """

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
        scope: str = "",
    ) -> None:
        self._repo, self._branch, self._journal, self._settings = repo, branch, journal, settings
        self._measure = measure
        self._state = GateState(journal, settings)
        runner = SensorRunner(repo, measure, "gate", self._state)
        self._tip = Tip(repo, branch, self._state, runner, settings, scope)
        self._messages = MessageWriter(branch, self._state, measure, secrets)
        self._policy = Policy(settings.gate, repo.checkout, protected, secrets)
        self._background = BackgroundSensors(
            repo, self._state, SensorRunner(repo, measure, "watch", self._state), settings
        )
        self._incoming = IncomingMerges(self._tip, self._messages)
        screening = Screening(self._tip, self._policy, self._messages)
        self._pipeline = Pipeline(self._tip, screening, self._incoming, self._messages)
        self._gate_lock, self._background_lock = threading.Lock(), threading.Lock()

    def start(self) -> Measured:
        """Finishes a landing that a crash cut short, and returns the tip's health, read afresh."""
        with self._gate_lock:
            landing.recover(self._branch, self._state)
            breaker.move(self._journal, breaker.restarted)
            self._incoming.follow(fresh=True)
            self._tip.update_evidence()
            self._messages.learn()
        return self._state.now.health()

    def prove(self) -> ProvenSensors:
        """Measures the tip afresh, proving whatever is not proven yet, and returns the proof."""
        with self._gate_lock:
            self._incoming.follow(fresh=True)
            self._tip.update_evidence()
        return self.proven

    def check_noticing(
        self, change: Change, slot: str, withdrawn: Callable[[], bool] = lambda: False
    ) -> Noticing:
        """Returns what the tests notice of a change, which `submit` then reads from the change.

        It takes no lock, so changes are checked side by side, each in a slot of its own.
        """

        def measure_unless_withdrawn(job: SensorJob) -> dict[str, Reading]:
            if withdrawn():
                raise Interrupted
            return self._measure(job)

        diff = Diff(self._repo, self._repo.parent(change.commit), change.commit)
        now = self._state.now
        runner = SensorRunner(self._repo, measure_unless_withdrawn, slot, self._state)
        try:
            if not self._policy.violations(diff):
                return check_noticing(runner, self._tip, diff, now.baselines, now.saved.proven)
        except RecursionError:
            pass
        return Noticing(trouble="It breaks a rule of the gate, so nothing was run.")

    def awaits_first_run(self, change: Change) -> bool:
        """Returns whether the sensors have yet to pass a change that awaits its noticing check.

        If they refuse the change, the check is spared.
        """
        passed = self._pipeline.unchecked
        return not self.needs_tests and not (passed and passed.change.commit == change.commit)

    def submit(
        self,
        changes: Sequence[Change],
        ahead: Sequence[Resolving] = (),
        *,
        only_checked: bool = False,
    ) -> list[Decided]:
        """Lands the changes that pass, and returns one decision for each, in their order.

        A change that would conflict with one of the tasks that are `ahead` is deferred. With
        `only_checked`, a change that passes and awaits its noticing check gets no decision yet.
        """
        with self._gate_lock:
            return self._pipeline.decide(changes, ahead, only_checked)

    def merge(self, commit: str, title: str) -> None:
        """Lands the merge of a commit of the base branch, or raises the Rejection that stops it."""
        with self._gate_lock:
            self._incoming.merge(commit, title)

    def protects(self, path: str) -> bool:
        """Returns whether a file is protected from agents' changes."""
        return self._policy.is_protected(path)

    def watch(self) -> None:
        """Runs the background sensors that have not seen the tip, and journals regressions."""
        with self._background_lock:
            self._background.catch_up()

    def watch_due(self) -> bool:
        """Returns whether a background sensor has not seen the tip."""
        return bool(self._state.now.background_due())

    def health(self) -> Measured:
        """Brings every sensor up to the tip, and returns what they read."""
        with self._gate_lock:
            self._incoming.follow()
            self._tip.measure_again()
            self.watch()
            self._tip.update_evidence()
            return self._state.now.health()

    def take_proposal(self, turn: TurnEnded) -> None:
        """Proves what a `setup` turn proposed."""
        with self._gate_lock:
            self._tip.take_proposal(turn)

    def require_test_sensor(self) -> None:
        """Raises, with what was tried, if there are tests and no sensor that runs any."""
        if self.needs_tests and self.proven.evidence.untested:
            raise no_test_sensor(self.proven.evidence)

    def repairs_needed(self, *, finishing: bool = True) -> list[SensorState]:
        """Returns the sensors that are not passing, each by its latest reading.

        Until the run is `finishing`, that leaves out a suite that starts all red, which the plan's
        own tasks will turn green, and failures that a temporary disturbance may explain.
        """
        now = self._state.now
        can_wait = {n for n, old in now.baselines.items() if starts_all_red(old) or old.unexplained}
        failing = [sensor for sensor in now.states.values() if not sensor.passing]
        return [sensor for sensor in failing if finishing or sensor.name not in can_wait]

    def completed(self) -> None:
        """Closes the breaker, because the run has reached its goal."""
        breaker.reset(self._journal)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """The sensors in force on the tip."""
        return self._tip.sensors

    @property
    def proven(self) -> ProvenSensors:
        """The proof of the sensors in force, with the set-up that every job must use."""
        return self._state.now.saved.proven

    @property
    def wants_setup_turn(self) -> bool:
        """Whether detection has failed for some project's tests, and no agent has been asked."""
        guessed = not self._settings.sensors and self._settings.gate.require_tests
        return guessed and bool(self.proven.evidence.untested) and not self.proven.asked

    @property
    def circumstances(self) -> object:
        """A value that changes whenever a deferred change might be decided differently."""
        baselines = self._state.now.baselines.values()
        return self.tip, self.breaker.state, [old.broken for old in baselines]

    @property
    def tip(self) -> str:
        """The last tip that was measured."""
        return self._state.now.saved.tip

    @property
    def breaker(self) -> BreakerState:
        return breaker.load(self._journal)

    @property
    def needs_tests(self) -> bool:
        """Whether there is no test sensor yet, so that a change must bring the first tests."""
        return self._tip.needs_tests

    @property
    def one_at_a_time(self) -> bool:
        """Whether each change must land before the next is begun."""
        return self._pipeline.one_at_a_time

    @property
    def repairs_only(self) -> bool:
        """Whether only repairs and reverts can land, because a new fault would go unnoticed."""
        baselines = merge_baselines(self._state.now.baselines)
        return self.breaker.state == "open" or any(map(hides_new_faults, baselines.values()))
