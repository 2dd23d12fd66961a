"""Proves sensors before they are trusted: each must be seen to pass, and to fail on broken code.

A detected sensor is a guess, and one that fails its proof gives way to the next. A configured
sensor stays whatever its proof shows, which then only decides which projects count as seen.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from colony.errors import ColonyError
from colony.gate.probes import Probes, tests_mention_code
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
from colony.text import one_line, plural

LISTED_FILES = 200
_NEEDS_SERVICE = re.compile(r"ECONNREFUSED|[Cc]onnection refused|could not connect|Can't connect")
_BLIND = "It does not fail when the project's code is broken."


@dataclass
class _Trial:
    """One sensor as it turned out on the commit."""

    sensor: Sensor
    origin: str
    purpose: Purpose
    reading: Reading
    probes: Probes
    earlier: SensorProof | None
    """Its proof from before, if what it runs is still the same."""
    runs_tests_of: list[str] = field(default_factory=list)
    sees: list[str] = field(default_factory=list)

    @property
    def all_red(self) -> bool:
        return no_test_passes(self.sensor, self.reading) and not self.earlier


class Prover:
    """Proves sensors on one commit, and collects what it finds in `proven`."""

    def __init__(
        self,
        runner: SensorRunner,
        setups: SetupTrials,
        files: Files,
        projects: Sequence[Subproject],
        earlier: ProvenSensors | None,
    ) -> None:
        self._runner, self._setups, self._files = runner, setups, files
        self._projects, self._earlier = projects, earlier or ProvenSensors()
        self._trials: dict[tuple[str, str], _Trial] = {}
        self._accepted: dict[str, _Trial] = {}
        self._failed: list[FailedGuess] = []

    def prove_detected(self) -> ProvenSensors:
        """Keeps, for each check of each project, the first guess that passes its proof."""
        for is_tests in (True, False):  # tests first, since they may change the set-up
            for project in self._projects:
                for check in project.checks:
                    if is_tests == (check.purpose == Purpose.TESTS):
                        self._choose(project, check)
        self._find_what_is_seen(self._projects, alone=False)
        return self._result()

    def prove_given(self, sensors: Mapping[str, Sensor], origin: str) -> ProvenSensors:
        """Proves the sensors of colony.toml, which all stay, or those of a `setup` turn."""
        for name, sensor in sensors.items():
            purpose = Purpose.LINT if is_linter(name, sensor) else Purpose.TESTS
            purpose = Purpose.COVERAGE if sensor.kind == "number" else purpose
            trial = self._trial(Guess(sensor, origin), purpose, self._projects, name)
            if origin == SETTINGS:
                self._require_usable(name, trial)
            elif cause := self._why_unusable(trial):
                self._note_failure(trial, cause)
                continue
            self._accepted[name] = trial
        self._find_what_is_seen(self._projects, alone=False)
        for name, trial in list(self._accepted.items()):
            if origin != SETTINGS and not self._is_shown_to_fail(trial):
                self._note_failure(self._accepted.pop(name), _BLIND)
        return self._result()

    def extend(self, touched: Sequence[Subproject], *, may_add: bool) -> ProvenSensors:
        """Proves what is still open about the projects that a change touches, on its commit.

        The sensors in force stay. With `may_add`, a project's first test sensor joins them.
        """
        known = self._earlier
        for proof in known.evidence.sensors:
            guess = Guess(known.sensors[proof.name], proof.origin)
            trial = self._trial(guess, Purpose(proof.purpose), touched, proof.name)
            trial.runs_tests_of, trial.sees = list(proof.runs_tests_of), list(proof.sees)
            self._accepted[proof.name] = trial
        self._find_tested(touched)
        for project in touched if may_add else ():
            if project.name not in self._tested():
                for check in project.checks:
                    if check.purpose == Purpose.TESTS:
                        self._choose(project, check)
        self._find_what_is_seen(touched, alone=True)
        return self._result()

    def _choose(self, project: Subproject, check: Check) -> None:
        """Accepts the first guess that proves itself, or else the first with a good excuse."""
        excused = []
        # What is in force goes first, so that a command which an agent adds cannot displace it.
        in_force = {sensor.shell for sensor in self._earlier.sensors.values()}
        for guess in sorted(check.guesses, key=lambda guess: guess.sensor.shell not in in_force):
            sharing = [p for p in self._projects if _has_guess(p, guess.sensor)]
            trial = self._trial(guess, check.purpose, sharing)
            cause = self._why_unusable(trial) or self._why_unproven(trial, project)
            if cause is None:
                return self._accept(trial, project)
            self._note_failure(trial, cause)
            if self._has_excuse(trial, project, cause):
                excused.append(trial)
        if excused:
            self._accept(min(excused, key=lambda trial: trial.all_red), project)
        return None

    def _trial(
        self, guess: Guess, purpose: Purpose, group: Sequence[Subproject], name: str = ""
    ) -> _Trial:
        """Runs a sensor on the commit as it is, once however many projects share it."""
        sensor, name = guess.sensor, name or purpose.value
        if (key := (sensor.folder, sensor.command)) not in self._trials:
            earlier = self._earlier.proof_of(sensor, self._files)
            if earlier and guess.origin != SETTINGS:
                sensor = self._earlier.sensors[earlier.name]
            reading = self._setups.read(name, sensor, group, settled=bool(earlier))
            if reading.no_report and guess.origin != SETTINGS and not earlier:
                sensor = sensor.model_copy(update={"kind": "exit"})
                reading = reading.model_copy(update={"ran": True, "no_report": False})
                reading.output = reading.output.partition("\n")[2]
                self._runner.remember(self._setups.commit, sensor, reading, self._setups.choice)
            probes = Probes(sensor, reading, group, self._broken_runs(name, sensor))
            self._trials[key] = _Trial(sensor, guess.origin, purpose, reading, probes, earlier)
        return self._trials[key]

    def _broken_runs(self, name: str, sensor: Sensor) -> Callable[[Sequence[str]], Reading]:
        setups = self._setups
        return lambda paths: self._runner.read_broken(
            setups.commit, name, sensor, paths, setups.choice
        )

    def _require_usable(self, name: str, trial: _Trial) -> None:
        """Ends the run if a configured sensor could gate nothing."""
        reading = trial.reading
        if not reading.ran:
            raise cannot_run(name, trial.sensor, reading)
        if trial.earlier:
            return
        if set(reading.tests.values()) == {"skipped"}:
            raise ColonyError(
                f"Sensor {name} proves nothing. {_all_skipped(reading)}",
                "Make a test run in a clean checkout, or correct [workspace] in colony.toml.",
            )
        if not reading.ok and "passed" not in reading.tests.values() and self._setups.gave_up:
            failure = reading.model_copy(update={"output": self._setups.gave_up})
            raise cannot_run(name, trial.sensor, failure)

    def _why_unusable(self, trial: _Trial) -> str | None:
        """Says why a guess cannot serve as a sensor at all, if that is so."""
        reading, output = trial.reading, clip_output(trial.reading.output, 1000)
        if not reading.ran:
            return f"It could not run. {output}"
        if trial.earlier:
            return None
        if trial.sensor.kind != "junit":
            lists_findings = reading.findings and trial.purpose in (Purpose.LINT, Purpose.TYPES)
            return None if reading.ok or lists_findings else f"It fails:\n{output}"
        if not reading.tests:
            return f"It ran no test:\n{output}"
        if set(reading.tests.values()) == {"skipped"}:
            return _all_skipped(reading)
        if not reading.ok and "failed" not in reading.tests.values():
            return f"It fails, though no test does:\n{output}"
        return None

    def _why_unproven(self, trial: _Trial, project: Subproject) -> str | None:
        """Says what a usable guess fails to show about the project, if anything."""
        if trial.purpose == Purpose.COVERAGE:
            return None
        if trial.purpose != Purpose.TESTS:
            return None if not project.sources or self._is_shown_to_fail(trial) else _BLIND
        if trial.all_red:
            return f"No test passes. The first says:\n{_first_message(trial.reading)}"
        if not self._runs_tests_of(trial, project):
            return f"It does not run the tests of {project.name}."
        return None if not project.sources or self._sees(trial, project, alone=True) else _BLIND

    def _has_excuse(self, trial: _Trial, project: Subproject, cause: str) -> bool:
        """Whether a test guess that failed its proof is still the project's real suite.

        That is so if the tests use none of the code yet, or are all red, as in test-first work.
        """
        if trial.purpose != Purpose.TESTS or not trial.reading.ran:
            return False
        if cause == _BLIND:
            return not tests_mention_code(project, self._files)
        messages = "\n".join(trial.reading.failures.values())
        is_environment = self._setups.gave_up or _NEEDS_SERVICE.search(messages)
        return trial.all_red and "failed" in trial.reading.tests.values() and not is_environment

    def _accept(self, trial: _Trial, project: Subproject) -> None:
        if not any(trial is each for each in self._accepted.values()):
            name = sensor_name(project, trial.purpose, trial.sensor, self._accepted)
            self._accepted[name] = trial
        if trial.purpose == Purpose.TESTS and project.name not in trial.runs_tests_of:
            trial.runs_tests_of.append(project.name)

    def _find_tested(self, projects: Sequence[Subproject]) -> None:
        """Notes which of the projects that have tests are run by a sensor in force."""
        for project in projects:
            for trial in self._accepted.values():
                open_question = project.tests and project.name not in self._tested()
                can_tell = trial.purpose == Purpose.TESTS and trial.reading.ran
                if open_question and can_tell and self._runs_tests_of(trial, project):
                    trial.runs_tests_of.append(project.name)

    def _find_what_is_seen(self, projects: Sequence[Subproject], *, alone: bool) -> None:
        """Notes for each project the first sensor that fails when its code is broken.

        Where the project's tests use its code, only a sensor that runs those tests counts.
        """
        self._find_tested(projects)
        trials = sorted(self._accepted.values(), key=lambda trial: trial.purpose != Purpose.TESTS)
        for project in projects:
            if not project.sources or any(project.name in trial.sees for trial in trials):
                continue
            needs_own = bool(project.tests) and tests_mention_code(project, self._files)
            for trial in trials:
                runs_them = project.name in trial.runs_tests_of
                in_group = any(project is each for each in trial.probes.group)
                counts = trial.reading.ran and in_group and (runs_them or not needs_own)
                if counts and self._sees(trial, project, alone=alone or runs_them):
                    trial.sees.append(project.name)
                    break

    def _runs_tests_of(self, trial: _Trial, project: Subproject) -> bool:
        if trial.earlier and project.name in trial.earlier.runs_tests_of:
            return True
        # A red sensor that names no test fails whatever is broken. Its repair comes first anyway.
        unknowable = trial.sensor.kind == "exit" and not trial.reading.ok
        return unknowable or trial.probes.runs_tests_of(project)

    def _sees(self, trial: _Trial, project: Subproject, *, alone: bool) -> bool:
        if trial.earlier and project.name in trial.earlier.sees:
            return True
        if trial.purpose == Purpose.COVERAGE and not alone:
            return False  # a number is slow, and is asked only when a change needs it
        return trial.probes.sees_code_of(project, alone=alone)

    def _is_shown_to_fail(self, trial: _Trial) -> bool:
        """Whether the sensor has failed on broken code, or runs tests that are known to be real."""
        if trial.earlier or trial.sees or trial.purpose == Purpose.COVERAGE:
            return True
        group = trial.probes.group
        unused = [p.name for p in group if not (p.sources and tests_mention_code(p, self._files))]
        if not set(unused).isdisjoint(trial.runs_tests_of) or trial.all_red:
            return True
        return trial.probes.fails_on_broken_code()

    def _tested(self) -> set[str]:
        return {name for trial in self._accepted.values() for name in trial.runs_tests_of}

    def _note_failure(self, trial: _Trial, cause: str) -> None:
        failed = FailedGuess(
            purpose=trial.purpose, command=trial.sensor.shell, origin=trial.origin, cause=cause
        )
        if failed not in self._failed:
            self._failed.append(failed)

    def _result(self) -> ProvenSensors:
        proven = ProvenSensors(setup=self._setups.choice)
        evidence, trials = proven.evidence, self._accepted
        for name, trial in trials.items():
            proven.sensors[name] = trial.sensor
            proven.definitions[name] = definition_digest(trial.sensor, self._files)
            evidence.sensors.append(_proof(name, trial))
        evidence.setup = self._setups.command
        in_force = {trial.sensor.shell for trial in trials.values() if not trial.all_red}
        evidence.failed = self._setups.failed + [
            f for f in self._failed if f.command not in in_force
        ]
        green = {name for t in trials.values() if not t.all_red for name in t.runs_tests_of}
        evidence.untested = [p.name for p in self._projects if p.tests and p.name not in green]
        evidence.unseen = [
            p.name for p in self._projects if p.sources and p.name not in proven.seen
        ]
        not_run = _files_not_run(self._projects, list(trials.values()))
        evidence.not_run = dict(list(not_run.items())[:LISTED_FILES])
        evidence.not_run_total = len(not_run)
        return proven


def _has_guess(project: Subproject, sensor: Sensor) -> bool:
    return any(guess.sensor == sensor for check in project.checks for guess in check.guesses)


def _first_message(reading: Reading) -> str:
    test, message = next(iter(reading.failures.items()), ("", reading.output))
    return clip_output(f"{test}: {message}".removeprefix(": "), 1000)


def _all_skipped(reading: Reading) -> str:
    return f"Every test is skipped. {one_line(_first_message(reading), 300)}"


def _proof(name: str, trial: _Trial) -> SensorProof:
    """Puts into words what a sensor was seen to do."""
    reading, counts = trial.reading, Counter(trial.reading.tests.values())
    if trial.sensor.kind == "junit":
        passes = f"{counts['passed']:,} of {plural(len(reading.tests), 'test')} pass"
    elif reading.findings:
        passes = f"has {plural(sum(reading.findings.values()), 'old finding')}"
    else:
        passes = "passes" if reading.ok else "fails"
    failed = bool(trial.sees or trial.probes.has_failed or (trial.earlier and trial.earlier.failed))
    return SensorProof(
        name=name,
        purpose=trial.purpose,
        command=trial.sensor.shell,
        origin=trial.origin,
        reading=passes,
        failed=failed,
        runs_tests_of=trial.runs_tests_of,
        sees=trial.sees,
    )


def _files_not_run(projects: Sequence[Subproject], trials: Sequence[_Trial]) -> dict[str, str]:
    """Returns each test file in which no test was seen to run, with the cause."""
    ran, causes = set(), {}
    for reading in (trial.reading for trial in trials):
        for test, file in reading.files.items():
            result, message = reading.tests.get(test), one_line(reading.failures.get(test, ""), 150)
            if result == "skipped":
                causes[file] = f"its tests are skipped: {message}".removesuffix(": ")
            elif result == "failed" and "::" not in test:
                causes[file] = f"it fails to load: {message}"
            else:
                ran.add(file)
    unnamed = {name for t in trials if not t.reading.files for name in t.runs_tests_of}
    found: dict[str, str] = {}
    for project in projects:
        usual = (
            "its sensor names no files, so it cannot be told"
            if project.name in unnamed
            else "no sensor runs it"
        )
        found |= {path: causes.get(path, usual) for path in project.tests if path not in ran}
    return found
