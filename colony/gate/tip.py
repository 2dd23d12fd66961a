"""Decides which sensors are in force on the tip, and measures what reached it past the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from colony.errors import ColonyError
from colony.gate.entry import Rejection
from colony.gate.flaky import Reruns
from colony.gate.proven import (
    Proposal,
    ProvenSensors,
    describe_failures,
    inputs_digest,
    read_proposal,
)
from colony.gate.prover import Prover
from colony.gate.sensor_runner import SensorRunner
from colony.gate.setup_trials import SetupTrials, cannot_run
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import FailedGuess, Noted
from colony.paths import SETTINGS
from colony.plan.areas import covers
from colony.sensors import baseline as baselines
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    describe_failure,
    failing,
    fails_without_naming_tests,
    is_linter,
    new_failures,
)
from colony.sensors.detect import affects_setup, detect, runs_tests
from colony.sensors.reading import Reading
from colony.sensors.subprojects import SetupChoice, Subproject, is_code, owner
from colony.settings import Sensor, Settings
from colony.text import one_line

SETUP_TURN = "the setup turn"


@dataclass(frozen=True)
class Coverage:
    """How far the sensors reach on a change's commit."""

    proven: ProvenSensors | None = None
    """The proof with what the change adds to it; None if it adds nothing."""
    new_sensors: Mapping[str, Sensor] = field(default_factory=dict)
    unseen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The changed code of each project that no sensor sees."""
    failed: Sequence[FailedGuess] = ()
    """The guesses at its tests that failed their proof."""


@dataclass
class Tip:
    """Keeps the proven sensors and their baselines in step with the branch."""

    repo: Repo
    branch: Branch
    state: GateState
    runner: SensorRunner
    settings: Settings
    scope: str = ""
    """The folder of the goal. If a project is there, only its checks are used."""
    _projects: Sequence[Subproject] | None = None
    """As last detected, in the whole repository."""

    def follow(self, *, fresh: bool = False) -> str:
        """Returns the tip, measuring it if it has moved.

        With `fresh`, no earlier reading of a merge sensor is trusted.
        """
        commit = self.branch.tip()
        if fresh or self._projects is None or commit != self.state.now.saved.tip:
            if fresh:
                self.runner.forget()
            self._measure(commit, self._proven_at(commit, starting=fresh), fresh=fresh)
        return commit

    def measure_again(self) -> None:
        """Runs afresh the sensors whose tests began to fail with no change to the code."""
        now = self.state.now
        doubtful = {n: old for n, old in now.baselines.items() if old.unexplained}
        sensors = {n: old.sensor for n, old in doubtful.items() if old.commit == now.saved.tip}
        if readings := self.runner.read(now.saved.tip, sensors, fresh=True):
            after = {
                n: baselines.advance(doubtful[n], now.saved.tip, r) for n, r in readings.items()
            }
            with self.state.update() as update:
                update.record(after)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """The sensors in force: those that are configured, or else those that were proven."""
        return self.settings.sensors or self.state.now.saved.sensors

    @property
    def needs_tests(self) -> bool:
        """Whether the project has no sensor yet, so that a change must bring the first tests."""
        return not self.sensors and self.settings.gate.require_tests

    def take_proposal(self, commit: str | None, said: str) -> None:
        """Proves what a `setup` turn left in this commit, and keeps it if more tests then pass."""
        tip, known = self.state.now.saved.tip, self.state.now.saved.proven
        proven = known.model_copy(deep=True)
        try:
            proposal = read_proposal(self.repo.snapshot(commit or tip))
        except ColonyError as error:
            cause = f"{error.cause} It said: {said}" if said else error.cause
            failed = FailedGuess(purpose="tests", command="", origin=SETUP_TURN, cause=cause)
            proven.evidence.failed.insert(0, failed)
        else:
            proposed = self._prove(tip, known.inputs, proposal, None)
            if set(proposed.evidence.untested) < set(known.evidence.untested):
                proven = proposed
            else:
                proven.evidence.failed[:0] = proposed.evidence.failed
        proven.asked = True
        self._measure(tip, proven, fresh=False)

    def coverage_of(self, diff: Diff) -> Coverage:
        """Proves, on a change's commit, what is not yet known of the projects that it touches."""
        known = self.state.now.saved.proven
        settled = known.tested & known.seen
        paths = [path for path in diff.paths if is_code(path) or affects_setup(path)]
        owners = [owner(self._projects or (), path) for path in paths]
        same_projects = all(each and each.name in settled for each in owners)
        if self.sensors and same_projects and not any(map(affects_setup, paths)):
            return Coverage()
        had_tests = {project.name for project in self._projects or () if project.tests}
        projects = detect(diff.after).projects
        edited = {p.name: [x for x in paths if owner(projects, x) is p] for p in projects}
        touched = [p for p in projects if edited[p.name] or not self.sensors]
        if not (touched := [project for project in touched if project.name not in settled]):
            return Coverage()
        in_scope = self._in_scope(projects)
        trials = self._setup_trials(diff.new, in_scope, known.setup, fixed=True)
        prover = Prover(self.runner, trials, diff.after, in_scope, known)
        proven = prover.extend(touched, may_add=not self.settings.sensors)
        failed, proven.evidence.failed = proven.evidence.failed, known.evidence.failed
        proven.inputs, proven.proposal, proven.asked = known.inputs, known.proposal, known.asked
        first_tests = proven.tested - known.tested - had_tests
        unseen = {
            project.name: code
            for project in touched
            if project.name not in proven.seen | first_tests and self.settings.gate.require_tests
            if (code := sorted(set(edited[project.name]).intersection(project.sources)))
        }
        new = {name: sensor for name, sensor in proven.sensors.items() if name not in known.sensors}
        adds = (proven.seen, proven.tested) != (known.seen, known.tested)
        return Coverage(proven if adds else None, new, unseen, failed)

    def require_passing_tests(
        self, coverage: Coverage, readings: Mapping[str, Reading], parent: str
    ) -> None:
        """Refuses a change whose new sensors fail, or that brings none where one is needed."""
        for name, sensor in coverage.new_sensors.items():
            green = baselines.first_baseline(
                sensor, parent, Reading(ok=True, tests={WHOLE: "skipped"})
            )
            if failures := new_failures(green, readings[name]):
                reason = describe_failure(name, green, readings[name], failures)
                raise Rejection("baseline", "refused", reason)
        if self.needs_tests and not coverage.new_sensors:
            reason = (
                "The project has no tests, and nothing lands without them. Set up a test runner "
                "that Colony can detect, such as pytest or `npm test`, with a test that passes."
            )
            tried = f" Tried:\n{describe_failures(coverage.failed)}" if coverage.failed else ""
            raise Rejection("sensors", "refused", reason + tried)

    def _proven_at(self, commit: str, *, starting: bool) -> ProvenSensors:
        """Returns the proof for a commit: the saved one, unless what it was made from has changed.

        A run that is `starting` also tries again where tests could not be run, as a person may
        since have installed what was missing.
        """
        files, known = self.repo.snapshot(commit), self.state.now.saved.proven
        self._projects = detect(files).projects
        inputs = inputs_digest(self.settings, self.scope, self._in_scope(self._projects))
        same = inputs == known.inputs and all(
            known.proof_of(s, files) for s in known.sensors.values()
        )
        if same and not (starting and known.evidence.untested):
            return known
        proposal = None if self.settings.sensors else known.proposal
        proven = self._prove(commit, inputs, proposal, known)
        if proposal and proven.evidence.untested and not proven.tested:
            proven = self._prove(commit, inputs, None, known)
        proven.asked = known.asked and inputs == known.inputs
        return proven

    def _prove(
        self, commit: str, inputs: str, proposal: Proposal | None, earlier: ProvenSensors | None
    ) -> ProvenSensors:
        """Proves the configured sensors, or else those of a proposal, or else the guesses."""
        files = self.repo.snapshot(commit)
        projects = self._in_scope(self._projects or ())
        scope = self.scope if projects is not self._projects else ""
        choice = SetupChoice(scope=scope, command=proposal.workspace.setup if proposal else None)
        if earlier and earlier.tested and not earlier.evidence.untested:
            choice.skipped, choice.env_examples = earlier.setup.skipped, earlier.setup.env_examples
        elif earlier and (earlier.setup.skipped or earlier.setup.env_examples):
            earlier = None  # its sensors were proven under a set-up that is now tried afresh
        trials = self._setup_trials(commit, projects, choice, fixed=False)
        prover = Prover(self.runner, trials, files, projects, earlier)
        if self.settings.sensors:
            proven = prover.prove_given(self.settings.sensors, SETTINGS)
        elif proposal:
            proven = prover.prove_given(proposal.sensors, SETUP_TURN)
        else:
            proven = prover.prove_detected()
        proven.inputs, proven.proposal = inputs, proposal
        return proven

    def _setup_trials(
        self, commit: str, projects: Sequence[Subproject], choice: SetupChoice, *, fixed: bool
    ) -> SetupTrials:
        return SetupTrials(self.repo, self.runner, self.settings, commit, projects, choice, fixed)

    def _in_scope(self, projects: Sequence[Subproject]) -> Sequence[Subproject]:
        """Returns the projects in the goal's folder, or all of them if it holds none."""
        inside = self.scope and [p for p in projects if covers(self.scope, p.folder or ".")]
        return inside or projects

    def _measure(self, commit: str, proven: ProvenSensors, *, fresh: bool) -> None:
        """Runs the sensors that are due on a commit, and saves it as the tip."""
        if fresh or proven != self.state.now.saved.proven:
            with self.state.update() as update:
                update.set_proven(proven)
        sensors = dict(proven.sensors)
        kept = {
            name: old
            for name, old in self.state.now.baselines.items()
            if old.sensor == sensors.get(name) and self._leads_to(old.commit, commit)
        }
        for old in kept.values():
            if not (
                old.trouble or (fresh and self.repo.tree(old.commit) == self.repo.tree(commit))
            ):
                self.runner.remember(old.commit, old.sensor, old.reading)
        # A background sensor that has a baseline catches up in the background.
        due = {n: s for n, s in sensors.items() if s.when == "merge" or n not in kept}
        measured = {}
        for name, reading in self.runner.read(commit, due).items():
            if reading.ran:
                measured[name] = self._baseline(
                    name, sensors[name], commit, reading, kept.get(name)
                )
            elif self.settings.sensors or runs_tests(name, sensors[name]):
                raise cannot_run(name, sensors[name], reading)
            else:
                del sensors[name]
                text = f"Sensor {name} cannot run, and is left out: {one_line(reading.output)}"
                self.state.journal.add(Noted(text=text, warning=True))
        with self.state.update() as update:
            update.set_tip(commit, sensors)
            update.record(measured)

    def _leads_to(self, old: str, new: str) -> bool:
        return old == new or bool(self.repo.resolve(old) and self.repo.is_ancestor(old, new))

    def _baseline(
        self, name: str, sensor: Sensor, commit: str, reading: Reading, old: Baseline | None
    ) -> Baseline:
        """Returns a sensor's baseline on the commit.

        New failures are rerun first, so that a flaky test is not taken for red.
        """
        if old is None and is_linter(name, sensor) and not reading.ok:
            # What it finds at the start is old, and blocks nothing.
            reading = reading.model_copy(update={"ok": True, "findings": reading.findings or {}})
        start = old or baselines.first_baseline(sensor, commit, reading)
        red = (
            [WHOLE]
            if sensor.kind == "exit" and fails_without_naming_tests(sensor, reading)
            else failing(reading)
        )
        if failures := new_failures(old, reading) if old else red:
            limit = self.settings.gate.reruns
            reruns = Reruns(
                self.runner, name, start, commit, reading, self.state.now.flaky(name), limit
            )
            result = reruns.second_chance(failures)
            self.state.add_flaky(name, result.flaky)
            self.runner.remember(commit, sensor, reading := result.reading)
        return (
            baselines.advance(old, commit, reading)
            if old
            else baselines.first_baseline(sensor, commit, reading)
        )
