"""Runs the background sensors behind the landings, and traces a regression to its commit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from colony.gate.bisection import Bisection
from colony.gate.flaky import SAMPLE, RerunResult, Reruns
from colony.gate.sensor_runner import SensorRunner
from colony.gate.state import GateState
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Evidence, Regressed
from colony.journal.queries import landing_of
from colony.plan.models import ChangeKind
from colony.sensors.baseline import WHOLE, Baseline, advance, describe_failure, new_failures
from colony.sensors.reading import Reading
from colony.settings import GateSettings, Settings
from colony.text import clip, escape_surrogates

Repeat = Literal["always", "often", "no"]
_BREAKS = str.maketrans(dict.fromkeys("_/.:,;-'\"()[]{}<>", " "))


@dataclass(frozen=True)
class SuspectFacts:
    """What is known about a commit that is suspected of a regression."""

    repeats: Repeat
    """Whether the failure comes back on the suspect and not on its parent."""
    files: Sequence[str]
    """What the suspect changed."""
    test_files: Sequence[str]
    """Where the failing tests are, if that is known."""
    text: str
    """What the failing tests printed, and their source."""
    sensors: int
    """How many sensors fell."""
    landings: int
    """How many commits have landed since the sensor last ran, the suspect included."""


def weigh(facts: SuspectFacts) -> list[Evidence]:
    """Turns the facts about a suspect into evidence, each piece with its points."""
    found = {}
    if facts.repeats == "always":
        found["reproduced on it and not on its parent"] = 0.9
    elif facts.repeats == "often":
        found["fails on it more often than on its parent, but not always"] = 0.6
    if touches := _touches(facts):
        found["the failing tests touch its files"] = 0.2
    if facts.sensors > 1:
        found["several sensors fell"] = 0.2
    # Reproduction is enough alone: nothing circumstantial counts against it.
    if facts.repeats != "always":
        if facts.landings > 1:
            found["other landings in the window"] = -min(0.05 * (facts.landings - 1), 0.1)
        if facts.test_files and not touches:
            found["an unrelated area"] = -0.2
    return [Evidence(name=name, points=points) for name, points in found.items()]


def _touches(facts: SuspectFacts) -> bool:
    """Returns whether the failing tests are in the suspect's files, or mention one by name."""
    return bool(set(facts.files) & set(facts.test_files) or _mentioned(facts.files, facts.text))


def _mentioned(paths: Sequence[str], text: str) -> list[str]:
    """Returns the paths for which the text has every word of the file's name, less its ending."""
    words = set(text.translate(_BREAKS).split())
    stems = {path: PurePosixPath(path).stem.translate(_BREAKS).split() for path in paths}
    return [path for path, stem in stems.items() if stem and words.issuperset(stem)]


def total(evidence: Sequence[Evidence]) -> float:
    """Adds the evidence up to a score from 0 to 1."""
    return round(min(max(sum(item.points for item in evidence), 0), 1), 2)


def action(
    score: float, limits: GateSettings, revertible: bool
) -> Literal["revert", "repair", "note"]:
    """Decides from its score what to do about a suspect."""
    if score >= limits.revert_score and revertible:
        return "revert"
    return "repair" if score >= min(limits.pause_score, limits.revert_score) else "note"


MOST_SUSPECTS = 4
"""The most commits that are blamed for one reading. Failures left after them get a repair."""


@dataclass
class Regression:
    """One sensor's new failures, traced to one commit."""

    sensor: str
    suspect: str
    reruns: RerunResult
    tests: list[str]
    test_files: list[str]
    detail: str
    landings: int


@dataclass
class BackgroundSensors:
    """Runs the sensors with `when = "watch"`, which do not delay a landing."""

    repo: Repo
    state: GateState
    runner: SensorRunner
    settings: Settings

    def catch_up(self) -> None:
        """Runs the background sensors that have not seen the tip, and journals each regression."""
        now = self.state.now
        tip, due = now.saved.tip, now.background_due()
        if not due:
            return
        readings = self.runner.read(tip, {name: old.sensor for name, old in due.items()})
        advanced, by_suspect = {}, defaultdict(list)
        for name, old in due.items():
            regressions, reading = self._trace(name, old, tip, readings[name])
            # A failing test that a person added is red from the start; one that landed is broken.
            landed = [each for each in regressions if landing_of(self.state.journal, each.suspect)]
            broken = [test for regression in landed for test in regression.tests]
            advanced[name] = advance(old, tip, reading, broken)
            for regression in regressions:
                by_suspect[regression.suspect].append(regression)
        reports = [self._report(regressions) for regressions in by_suspect.values()]
        with self.state.update() as update:
            for report in reports:
                self.state.journal.add(report)
            # A baseline that was replaced while the sensors ran must not be overwritten.
            update.record(
                {n: b for n, b in advanced.items() if update.draft.baselines.get(n) is due[n]}
            )

    def _trace(
        self, name: str, old: Baseline, tip: str, reading: Reading
    ) -> tuple[list[Regression], Reading]:
        """Returns a sensor's regressions, and its reading with flaky tests counted as passed."""
        regressions: list[Regression] = []
        left = new_failures(old, reading)
        window = self._landings(old.commit, tip) if left else []
        landings = len(window)
        while left and window and len(regressions) < MOST_SUSPECTS:
            suspect, tests = self._bisect(name, old, window, left, reading)
            result = self._repeat(name, old, suspect, tests, reading)
            # A flake that is already known is no news.
            if self.state.add_flaky(name, result.flaky) or result.broken or result.stale:
                detail = f"{describe_failure(name, old, reading, tests)}\n{result.counts}".strip()
                files = sorted({reading.files[test] for test in tests if test in reading.files})
                regressions.append(
                    Regression(name, suspect, result, tests, files, detail, landings)
                )
            if suspect == window[-1]:
                return regressions, result.reading
            # A flake on the way says nothing of the tip, which a later commit may have broken.
            left = sorted({*set(left).difference(tests), *result.flaky})
            window = window[window.index(suspect) + 1 :]
        return regressions, reading

    def _repeat(
        self, name: str, old: Baseline, suspect: str, tests: list[str], reading: Reading
    ) -> RerunResult:
        """Reruns the failing tests on the suspect and, if they are not new, on its parent."""
        known, limit = self.state.now.flaky(name), self.settings.gate.reruns
        reruns = Reruns(self.runner, name, old, suspect, reading, known, limit)
        if earlier := [test for test in tests if test == WHOLE or test in old.reading.tests]:
            return reruns.against(self.repo.parent(suspect), earlier)
        result = reruns.second_chance(tests)
        result.always = bool(result.broken)
        return result

    def _landings(self, old: str, new: str) -> list[str]:
        """Lists the commits after `old`, oldest first, with a batch's commits in place of it."""
        commits = []
        for commit in self.repo.first_parents(old, new):
            parents = self.repo.parents(commit)
            batch = len(parents) == 2 and landing_of(self.state.journal, parents[1])
            ours = batch and batch.tip == commit
            commits += self.repo.first_parents(*parents) if ours else [commit]
        return commits

    def _bisect(
        self, name: str, old: Baseline, window: Sequence[str], left: list[str], full: Reading
    ) -> tuple[str, list[str]]:
        """Returns the first commit on which any of these tests fails, and which of them do."""
        selectable = len(left) <= SAMPLE and all(test in old.reading.tests for test in left)
        bisection = Bisection(self.runner, name, old, full, left, left if selectable else [])
        if selectable and len(window) > 1 and not bisection.fails_on(window[-1]):
            bisection = replace(bisection, selected=[])  # They fail only among the others.
        culprit = bisection.culprit(window)
        return window[culprit.index], culprit.failures

    def _report(self, regressions: Sequence[Regression]) -> Regressed:
        """Scores the regressions that share a suspect, and returns the event for them."""
        suspect = regressions[0].suspect
        diff = Diff(self.repo, self.repo.parent(suspect), suspect)
        test_files = [file for regression in regressions for file in regression.test_files]
        detail = clip("\n".join(regression.detail for regression in regressions), 4000)
        sources = [diff.after.read(file) or "" for file in test_files[:SAMPLE]]
        sensors = list(dict.fromkeys(regression.sensor for regression in regressions))
        always = any(regression.reruns.always for regression in regressions)
        often = any(regression.reruns.broken for regression in regressions)
        facts = SuspectFacts(
            repeats="always" if always else "often" if often else "no",
            files=diff.paths,
            test_files=test_files,
            text="\n".join([detail, *sources]),
            sensors=len(sensors),
            landings=max(regression.landings for regression in regressions),
        )
        evidence = weigh(facts)
        score = total(evidence)
        landing = landing_of(self.state.journal, suspect)
        change = landing.change if landing and landing.change.kind != ChangeKind.REVERT else None
        revertible = change is not None and not change.merges  # That would undo the base's work.
        return Regressed(
            sensors=sensors,
            detail=detail,
            action=action(score, self.settings.gate, revertible=revertible),
            score=score,
            evidence=evidence,
            commit=suspect,
            task=change.task if change else None,
            title=change.title if change else self.repo.subject(suspect),
            files=list(map(escape_surrogates, diff.paths)),
        )
