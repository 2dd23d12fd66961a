"""Decides which sensors are in force on the tip, and measures a tip that the gate did not make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from colony.errors import ColonyError
from colony.gate.coverage import Coverage, ProjectMap, unseen_edits
from colony.gate.entry import Rejection
from colony.gate.evidence import with_evidence
from colony.gate.flaky import Reruns
from colony.gate.proven import (
    Proposal,
    ProvenSensors,
    describe_failures,
    inputs_digest,
    read_proposal,
)
from colony.gate.prover import Prover
from colony.gate.sensor_runner import SensorRunner, accept_findings
from colony.gate.setup_trials import SetupTrials, cannot_run
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import FailedGuess, Noted, TurnEnded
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
from colony.sensors.detect import runs_tests
from colony.sensors.reading import Reading
from colony.sensors.subprojects import SetupChoice, Subproject
from colony.sensors.testfiles import is_test_file
from colony.settings import Sensor, Settings
from colony.text import one_line

SETUP_TURN = "the setup turn"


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
    _maps: dict[str, ProjectMap] = field(default_factory=dict)
    """The projects of the last few commits."""

    def follow(self, *, fresh: bool = False) -> str:
        """Returns the tip, measuring it if it has moved.

        With `fresh`, no earlier reading of a merge sensor is trusted.
        """
        commit = self.branch.tip()
        if fresh or not self._maps or commit != self.state.now.saved.tip:
            if fresh:
                self.runner.forget()
            self._measure(commit, self._proven_at(commit, starting=fresh), fresh=fresh)
        return commit

    def proof_for(self, commit: str) -> ProvenSensors:
        """Returns the proof that a commit would have as the tip. Nothing is saved."""
        return self._proven_at(commit, starting=False)

    def adopt(self, proven: ProvenSensors) -> None:
        """Puts a proof's sensors in force on the tip, and no others."""
        self._measure(self.state.now.saved.tip, proven, fresh=False)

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
        """Whether there is no test sensor yet, so that a change must bring the first tests."""
        has_tests = self.settings.sensors or self.state.now.saved.proven.has_test_sensor
        return self.settings.gate.require_tests and not has_tests

    def take_proposal(self, turn: TurnEnded) -> None:
        """Proves what a `setup` turn left in its worktree, and keeps it if more tests then pass."""
        tip, known = self.state.now.saved.tip, self.state.now.saved.proven
        proven = known.model_copy(deep=True)
        try:
            proposal = read_proposal(self.repo.snapshot(turn.commit or tip))
        except ColonyError as error:
            said = turn.summary or turn.detail
            cause = f"{error.cause} It said: {said}" if said else error.cause
            failed = FailedGuess(purpose="tests", command="", origin=SETUP_TURN, cause=cause)
            proven.evidence.failed.insert(0, failed)
        else:
            proposed = self._prove(tip, known.inputs, proposal, ProvenSensors(), starting=True)
            if set(proposed.evidence.untested) < set(known.evidence.untested):
                proven = proposed
            else:
                proven.evidence.failed[:0] = proposed.evidence.failed
        proven.asked = turn.ending == "finished"
        self._measure(tip, proven, fresh=False)

    def coverage_of(self, diff: Diff) -> Coverage:
        """Proves, on a change's commit, what is not yet known of the projects that it touches."""
        known, before = self.state.now.saved.proven, self._map(diff.old)
        if not self.needs_tests and all(before.is_settled(path, known) for path in diff.paths):
            self._keep_map(diff.new, before)
            return Coverage()
        after = self._map(diff.new)
        edited, settled = after.edited(diff.paths), known.seen & known.tested
        brings_tests = after.edited([path for path in diff.paths if is_test_file(path)])
        touched = [
            project
            for project in after.projects
            if self.needs_tests or (project.name in edited and project.name not in settled)
            if self.needs_tests or project.name not in known.seen or project.name in brings_tests
        ]
        proven, failed = known, list[FailedGuess]()
        if touched:
            in_scope = self._in_scope(after.projects)
            setups = self._setup_trials(diff.new, in_scope, known.setup, fixed=True)
            had_tests = [p.name for p in before.projects if p.tests and not self.needs_tests]
            prover = Prover(self.runner, setups, diff.after, in_scope, known)
            proven = prover.extend(touched, had_tests, may_add=not self.settings.sensors)
            failed, proven.evidence.failed = proven.evidence.failed, known.evidence.failed
            proven.inputs, proven.proposal, proven.asked = known.inputs, known.proposal, known.asked
        unseen = unseen_edits(diff.paths, before, after, known, proven)
        new = {name: sensor for name, sensor in proven.sensors.items() if name not in known.sensors}
        adds = new or (proven.seen, proven.tested) != (known.seen, known.tested)
        held = unseen if self.settings.gate.require_tests else {}
        return Coverage(proven if adds else None, new, held, failed)

    def update_evidence(self) -> None:
        """Brings what the report says of unchecked files and projects up to the tip."""
        now = self.state.now
        projects = self._in_scope(self._map(now.saved.tip, exact=True).projects)
        readings = {name: baseline.reading for name, baseline in now.baselines.items()}
        if (proven := with_evidence(now.saved.proven, projects, readings)) != now.saved.proven:
            with self.state.update() as update:
                update.set_proven(proven)

    def _map(self, commit: str, *, exact: bool = False) -> ProjectMap:
        """Returns a commit's projects.

        Unless `exact`, the map may be an earlier commit's, with outdated lists of files for the
        projects that a sensor sees.
        """
        if exact or commit not in self._maps:
            self._keep_map(commit, ProjectMap.of(self.repo.snapshot(commit)))
        return self._maps[commit]

    def _keep_map(self, commit: str, projects: ProjectMap) -> None:
        tip = self.state.now.saved.tip
        self._maps = {c: kept for c, kept in self._maps.items() if c == tip} | {commit: projects}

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
        known = self.state.now.saved.proven
        projects = self._in_scope(self._map(commit, exact=True).projects)
        inputs = inputs_digest(self.settings, self.scope, projects)
        in_doubt = starting and (
            known.evidence.untested or known.outdated(self.repo.snapshot(commit))
        )
        if inputs == known.inputs and not in_doubt:
            return known
        proposal = None if self.settings.sensors else known.proposal
        proven = self._prove(commit, inputs, proposal, known, starting=starting)
        if proposal and not proven.has_test_sensor:
            proven = self._prove(commit, inputs, None, known, starting=starting)
        proven.asked = known.asked and inputs == known.inputs
        return proven

    def _prove(
        self,
        commit: str,
        inputs: str,
        proposal: Proposal | None,
        earlier: ProvenSensors,
        *,
        starting: bool,
    ) -> ProvenSensors:
        """Proves the configured sensors, or else those of a proposal, or else the guesses.

        During a run, a sensor in force stays as long as it runs at all. If it fails, it gets a
        repair.
        """
        files, everything = self.repo.snapshot(commit), self._map(commit).projects
        projects = self._in_scope(everything)
        untested = [p for p in projects if starting and p.name in earlier.evidence.untested]
        to_retry = {step.id for project in untested for step in project.setups}
        choice = SetupChoice(
            scope="" if projects is everything else self.scope,
            skipped=[id for id in earlier.setup.skipped if id not in to_retry],
            command=proposal.workspace.setup if proposal else None,
            env_examples=earlier.setup.env_examples,
        )
        outdated = earlier.outdated(files) if starting else set()
        # A suite that has never passed has not been proven.
        outdated |= {
            proof.name
            for proof in earlier.evidence.sensors
            if any(project.name in proof.runs_tests_of for project in untested)
        }
        setups = self._setup_trials(commit, projects, choice, fixed=False)
        prover = Prover(self.runner, setups, files, projects, earlier, outdated)
        if self.settings.sensors:
            proven = prover.prove_given(self.settings.sensors, SETTINGS)
        elif proposal:
            proven = prover.prove_given(proposal.as_sensors(), SETUP_TURN)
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
            must_rerun = fresh and self.repo.tree(old.commit) == self.repo.tree(commit)
            if not (old.trouble or must_rerun):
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
            reading = accept_findings(reading)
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
            reading = result.reading
            self.runner.remember(commit, sensor, reading)
        if old:
            return baselines.advance(old, commit, reading)
        return baselines.first_baseline(sensor, commit, reading)
