"""Proves sensors before they are trusted: each must be seen to pass, and to fail on broken code.

A detected sensor is a guess, and one that fails its proof gives way to the next. A configured
sensor stays whatever its proof shows, which then only decides which projects count as seen.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from colony.errors import ColonyError
from colony.gate.evidence import with_evidence
from colony.gate.probes import Probes, may_have_tests, tests_mention_code
from colony.gate.proven import ProvenSensors, definition_digest
from colony.gate.sensor_runner import SensorRunner
from colony.gate.setup_trials import SetupTrials, cannot_run
from colony.journal.events import FailedGuess, SensorProof
from colony.paths import SETTINGS
from colony.sensors.baseline import clip_output, is_linter, no_test_passes
from colony.sensors.detect import sensor_name
from colony.sensors.project_files import Files
from colony.sensors.reading import Reading
from colony.sensors.subprojects import Check, Guess, Subproject
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor
from colony.text import one_line

_NEEDS_SERVICE = re.compile(r"ECONNREFUSED|[Cc]onnection refused|could not connect|Can't connect")
_BLIND = "It does not fail when the project's code is broken."


@dataclass
class _Trial:
    """One sensor as it turned out on the commit."""

    sensor: Sensor
    reading: Reading
    probes: Probes
    proof: SensorProof
    """What has been shown of the sensor so far."""
    proven_earlier: bool

    @property
    def is_tests(self) -> bool:
        return self.proof.purpose == Purpose.TESTS

    @property
    def all_red(self) -> bool:
        return no_test_passes(self.sensor, self.reading) and not self.proven_earlier


@dataclass
class Prover:
    """Proves sensors on one commit."""

    runner: SensorRunner
    setups: SetupTrials
    files: Files
    projects: Sequence[Subproject]
    earlier: ProvenSensors
    outdated: Collection[str] = ()
    """The sensors of `earlier` that must be proven again."""

    def __post_init__(self) -> None:
        self._trials: dict[str, _Trial] = {}
        self._accepted: dict[str, _Trial] = {}
        self._failed: list[FailedGuess] = []
        self._passed_over: set[str] = set()
        """The commands of the guesses whose check is served by another."""
        self._alone = False
        """Whether a project that shares a sensor may get a run of its own, as at the gate."""

    def prove_detected(self) -> ProvenSensors:
        """Keeps, for each check of each project, the first guess that passes its proof."""
        for is_tests in (True, False):  # tests first, since they may change the set-up
            for project in self.projects:
                for check in project.checks:
                    if is_tests == (check.purpose == Purpose.TESTS):
                        self._choose(project, check)
        # Beside working tests, a suite of which nothing loads is not test-first work.
        if any(trial.is_tests and not trial.all_red for trial in self._accepted.values()):
            for name, trial in list(self._accepted.items()):
                if trial.all_red and not any("::" in test for test in trial.reading.tests):
                    del self._accepted[name]
        self._find_what_is_seen(self.projects)
        return self._result()

    def prove_given(self, sensors: Mapping[str, Sensor], origin: str) -> ProvenSensors:
        """Proves the sensors of colony.toml, which all stay, or those of a `setup` turn."""
        for name, sensor in sensors.items():
            purpose = Purpose.LINT if is_linter(name, sensor) else Purpose.TESTS
            purpose = Purpose.COVERAGE if sensor.kind == "number" else purpose
            trial = self._trial(Guess(sensor, origin), purpose, self.projects, name)
            if origin == SETTINGS:
                self._require_usable(name, trial)
            elif cause := self._why_unusable(trial):
                self._note_failure(trial, cause)
                continue
            self._accepted[name] = trial
        self._find_what_is_seen(self.projects)
        for name, trial in list(self._accepted.items()):
            if origin != SETTINGS and not self._is_shown_to_fail(trial):
                self._note_failure(self._accepted.pop(name), _BLIND)
        return self._result()

    def extend(
        self, touched: Sequence[Subproject], had_tests: Collection[str], *, may_add: bool
    ) -> ProvenSensors:
        """Proves what is still open about the projects that a change touches, on its commit.

        The sensors in force stay. With `may_add`, a project's first test sensor joins them. For a
        project that `had_tests` before, it joins only if it passes: those failures are not the
        change's, and must not get it refused.
        """
        self._alone = True
        for proof in self.earlier.evidence.sensors:
            guess = Guess(self.earlier.sensors[proof.name], proof.origin)
            self._accepted[proof.name] = self._trial(
                guess, Purpose(proof.purpose), touched, proof.name
            )
        self._find_tested(touched)
        for project in touched if may_add else ():
            if project.name not in self._tested():
                for check in project.checks:
                    if check.purpose == Purpose.TESTS:
                        self._choose(project, check, only_green=project.name in had_tests)
        self._find_what_is_seen(touched)
        return self._result()

    def _choose(self, project: Subproject, check: Check, *, only_green: bool = False) -> None:
        """Accepts the first guess that passes its proof, or else one that `_has_excuse` allows."""
        excused = []
        is_untested = check.purpose == Purpose.TESTS and not may_have_tests(project, self.files)
        # What is in force goes first, so that a command which an agent adds cannot displace it.
        for guess in sorted(check.guesses, key=lambda g: not self.earlier.proof_of(g.sensor)):
            if is_untested and self._is_repeat(guess):
                continue
            sharing = [p for p in self.projects if _has_guess(p, guess.sensor)]
            trial = self._trial(guess, check.purpose, sharing)
            if only_green and not trial.reading.ok:
                continue
            cause = self._why_unusable(trial) or self._why_unproven(trial, project)
            if cause is None:
                self._passed_over |= {g.sensor.shell for g in check.guesses if g is not guess}
                return self._accept(trial, project)
            self._note_failure(trial, cause)
            if self._has_excuse(trial, project, cause):
                excused.append(trial)
        if excused:
            self._accept(min(excused, key=lambda trial: trial.all_red), project)
        return None

    def _is_repeat(self, guess: Guess) -> bool:
        """Returns whether a guess would only run another project's tests a second time."""
        in_force = (trial.sensor.shell for trial in self._accepted.values())
        return guess.sensor.shell in self._passed_over.difference(in_force)

    def _trial(
        self, guess: Guess, purpose: Purpose, group: Sequence[Subproject], name: str = ""
    ) -> _Trial:
        """Runs a sensor on the commit as it is, once however many projects share it."""
        sensor = guess.sensor
        name = name or purpose.value
        is_given = guess.origin == SETTINGS
        key = name if is_given else sensor.shell
        if key in self._trials:
            return self._trials[key]
        earlier = self.earlier.proof_of(sensor)
        earlier = earlier if earlier and earlier.name not in self.outdated else None
        if earlier and not is_given:
            sensor = self.earlier.sensors[earlier.name]
        if self._alone and sensor.when == "watch":  # too slow for the gate
            reading = Reading(ran=False)
        elif is_given and not earlier and purpose == Purpose.TESTS and sensor.kind == "exit":
            reading = self._read_with_report(name, sensor, group)
        else:
            reading = self.setups.read(name, sensor, group, settled=bool(earlier))
        if reading.no_report and not is_given and not earlier:
            sensor = sensor.model_copy(update={"kind": "exit"})
            reading = reading.model_copy(update={"ran": True, "no_report": False})
            reading.output = reading.output.partition("\n")[2]
            self.runner.remember(self.setups.commit, sensor, reading, self.setups.choice)
        known = earlier.model_dump() if earlier else {}
        facts = {"name": name, "purpose": purpose, "command": sensor.shell, "origin": guess.origin}
        probes = Probes(sensor, reading, group, self._broken_runs(name, sensor))
        self._trials[key] = _Trial(
            sensor, reading, probes, SensorProof(**known | facts), bool(earlier)
        )
        return self._trials[key]

    def _read_with_report(self, name: str, sensor: Sensor, group: Sequence[Subproject]) -> Reading:
        """Runs a configured exit sensor, asking its runner for each test's result this once.

        An exit code of 0 does not show that a test passed.
        """
        if any(project.tests for project in group):
            per_test = sensor.model_copy(update={"kind": "junit"})
            reading = self.setups.read(name, per_test, group, settled=False)
            if reading.ok:
                plain = Reading(ok=True, seconds=reading.seconds)
                self.runner.remember(self.setups.commit, sensor, plain, self.setups.choice)
                return reading if reading.ran else plain
        return self.setups.read(name, sensor, group, settled=False)

    def _broken_runs(self, name: str, sensor: Sensor) -> Callable[[Sequence[str]], Reading]:
        setups = self.setups
        return lambda paths: self.runner.read_broken(
            setups.commit, name, sensor, paths, setups.choice
        )

    def _require_usable(self, name: str, trial: _Trial) -> None:
        """Ends the run if a configured sensor could gate nothing."""
        reading = trial.reading
        if not reading.ran:
            raise cannot_run(name, trial.sensor, reading)
        if trial.proven_earlier:
            return
        if set(reading.tests.values()) == {"skipped"}:
            raise ColonyError(
                f"Sensor {name} proves nothing. {_all_skipped(reading)}",
                "Make a test run in a clean checkout, or correct [workspace] in colony.toml.",
            )
        if not reading.ok and "passed" not in reading.tests.values() and self.setups.gave_up:
            failure = reading.model_copy(update={"output": self.setups.gave_up})
            raise cannot_run(name, trial.sensor, failure)

    def _why_unusable(self, trial: _Trial) -> str | None:
        """Returns why a guess cannot serve as a sensor at all, or None if it can."""
        reading, output = trial.reading, clip_output(trial.reading.output, 1000)
        if not reading.ran:
            return f"It could not run. {output}"
        if trial.proven_earlier:
            return None
        if trial.sensor.kind != "junit":
            finds_faults = trial.proof.purpose in (Purpose.LINT, Purpose.TYPES)
            lists_findings = finds_faults and reading.findings
            return None if reading.ok or lists_findings else f"It fails:\n{output}"
        if not reading.tests:
            return f"It ran no test:\n{output}"
        if set(reading.tests.values()) == {"skipped"}:
            return _all_skipped(reading)
        if not reading.ok and "failed" not in reading.tests.values():
            return f"It fails, though no test does:\n{output}"
        return None

    def _why_unproven(self, trial: _Trial, project: Subproject) -> str | None:
        """Returns what a usable guess fails to show about the project, or None if it is proven."""
        if not trial.is_tests:
            return None if not project.sources or self._is_shown_to_fail(trial) else _BLIND
        if trial.all_red:
            return f"No test passes. The first says:\n{_first_message(trial.reading)}"
        if project.tests and self._runs_tests_of(trial, project) is False:
            return f"It does not run the tests of {project.name}, or none passes."
        if not (trial.reading.tests or may_have_tests(project, self.files)):
            return f"It reports no test, and {project.name} has no file that is named like one."
        return _BLIND if project.sources and self._sees(trial, project) is False else None

    def _has_excuse(self, trial: _Trial, project: Subproject, cause: str) -> bool:
        """Returns whether a test guess that failed its proof is still the project's real suite.

        That is so if the tests use none of the code yet, or are all red, as in test-first work.
        """
        if not trial.is_tests or not trial.reading.ran:
            return False
        if cause == _BLIND:
            return not tests_mention_code(project, self.files)
        messages = "\n".join(trial.reading.failures.values())
        is_environment = self.setups.gave_up or _NEEDS_SERVICE.search(messages)
        return trial.all_red and "failed" in trial.reading.tests.values() and not is_environment

    def _accept(self, trial: _Trial, project: Subproject) -> None:
        if not any(trial is each for each in self._accepted.values()):
            self._accepted[self._name_for(trial, project)] = trial
        if trial.all_red:
            trial.proof.runs_tests_of.append(project.name)

    def _name_for(self, trial: _Trial, project: Subproject) -> str:
        """Returns the name that the sensor had, which its baseline has too, or else a new one."""
        if known := self.earlier.proof_of(trial.sensor):
            return known.name
        guesses = (g for p in self.projects for check in p.checks for g in check.guesses)
        reserved = {proof.name for g in guesses if (proof := self.earlier.proof_of(g.sensor))}
        taken = reserved | self._accepted.keys()
        return sensor_name(project, Purpose(trial.proof.purpose), trial.sensor, taken)

    def _find_tested(self, projects: Sequence[Subproject]) -> None:
        """Finds, for each project that has tests, a sensor in force that runs them."""
        for project in projects:
            if project.tests and project.name not in self._tested():
                for trial in self._accepted.values():
                    if trial.is_tests and trial.reading.ran and self._runs_tests_of(trial, project):
                        break

    def _find_what_is_seen(self, projects: Sequence[Subproject]) -> None:
        """Finds, for each project, a sensor in force that fails when its code is broken.

        Where the project's tests use its code, only a sensor that runs those tests counts.
        """
        self._find_tested(projects)
        trials = sorted(self._accepted.values(), key=lambda trial: not trial.is_tests)
        for project in projects:
            if not project.sources or any(project.name in t.proof.sees for t in trials):
                continue
            needs_own = bool(project.tests) and tests_mention_code(project, self.files)
            for trial in trials:
                counts = project.name in trial.proof.runs_tests_of or not needs_own
                if counts and trial.reading.ran and self._sees(trial, project):
                    break

    def _runs_tests_of(self, trial: _Trial, project: Subproject) -> bool | None:
        """Finds out, and notes in the proof, whether the sensor runs the project's tests."""
        proof = trial.proof
        if project.name in proof.runs_tests_of:
            return True
        if project.name in proof.may_run_tests_of and not self._alone:
            return None
        # A red sensor that names no test fails whatever is broken. Its repair comes first anyway.
        is_red = trial.sensor.kind == "exit" and not trial.reading.ok
        found = None if is_red else trial.probes.runs_tests_of(project, alone=self._alone)
        proof.may_run_tests_of = [name for name in proof.may_run_tests_of if name != project.name]
        if found is not False:
            (proof.runs_tests_of if found else proof.may_run_tests_of).append(project.name)
        return found

    def _sees(self, trial: _Trial, project: Subproject) -> bool | None:
        """Finds out, and notes in the proof, whether the sensor sees the project's code."""
        if project.name in trial.proof.sees:
            return True
        is_slow = trial.proof.purpose == Purpose.COVERAGE
        if not self._alone and (is_slow or trial.proven_earlier):
            return None  # it is asked when a change needs it
        if not self._alone and project not in trial.probes.group:
            return None
        found = trial.probes.sees_code_of(project, alone=self._alone)
        pending = project.tests and project.name not in trial.proof.runs_tests_of
        if found and not (pending and tests_mention_code(project, self.files)):
            trial.proof.sees.append(project.name)
        return found

    def _is_shown_to_fail(self, trial: _Trial) -> bool:
        """Returns whether the sensor has failed on broken code, or runs tests known to be real."""
        if trial.proven_earlier or trial.all_red or trial.proof.purpose == Purpose.COVERAGE:
            return True
        group = trial.probes.group
        unused = [p.name for p in group if not (p.sources and tests_mention_code(p, self.files))]
        runs_real_tests = not set(unused).isdisjoint(trial.proof.runs_tests_of)
        return runs_real_tests or trial.probes.fails_on_broken_code()

    def _tested(self) -> set[str]:
        return {name for trial in self._accepted.values() for name in trial.proof.runs_tests_of}

    def _note_failure(self, trial: _Trial, cause: str) -> None:
        facts = trial.proof.model_dump(include={"purpose", "command", "origin"})
        if (failed := FailedGuess(**facts, cause=cause)) not in self._failed:
            self._failed.append(failed)

    def _result(self) -> ProvenSensors:
        proven = ProvenSensors(setup=self.setups.choice)
        evidence, trials = proven.evidence, self._accepted
        for name, trial in trials.items():
            proven.sensors[name] = trial.sensor
            # An old digest stays, so that the next start notices what has changed since the proof.
            old = self.earlier.proof_of(trial.sensor) if trial.proven_earlier else None
            digest = self.earlier.definitions.get(old.name) if old else None
            proven.definitions[name] = digest or definition_digest(trial.sensor, self.files)
            failed = trial.proof.failed or trial.probes.has_failed
            evidence.sensors.append(trial.proof.model_copy(update={"name": name, "failed": failed}))
        evidence.setup = self.setups.command
        in_force = {trial.sensor.shell for trial in trials.values() if not trial.all_red}
        unused = [failed for failed in self._failed if failed.command not in in_force]
        evidence.failed = self.setups.failed + unused
        return with_evidence(proven, self.projects, {n: t.reading for n, t in trials.items()})


def _has_guess(project: Subproject, sensor: Sensor) -> bool:
    return any(guess.sensor == sensor for check in project.checks for guess in check.guesses)


def _first_message(reading: Reading) -> str:
    test, message = next(iter(reading.failures.items()), ("", reading.output))
    return clip_output(f"{test}: {message}".removeprefix(": "), 1000)


def _all_skipped(reading: Reading) -> str:
    return f"Every test is skipped. {one_line(_first_message(reading), 300)}"
