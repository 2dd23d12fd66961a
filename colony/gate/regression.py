"""Runs the slow sensors behind the landings, and traces a fall to the commit that caused it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from colony.gate.batching import first_bad
from colony.gate.flaky import SAMPLE, Reruns, Settled
from colony.gate.sensor_runner import SensorRunner
from colony.gate.state import GateState
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Evidence, Regressed
from colony.plan.models import ChangeKind
from colony.sensors.baseline import WHOLE, Baseline, advance, explain, new_failures, passes
from colony.sensors.reading import Reading
from colony.settings import GateSettings, Settings
from colony.text import clip, escape_surrogates

Repeat = Literal["always", "often", "no"]


@dataclass(frozen=True)
class Facts:
    repeats: Repeat
    """Whether the failure comes back on the suspect and not on its parent."""
    files: Sequence[str]
    """What the suspect changed."""
    test_files: Sequence[str]
    """Where the failing tests are, if that is known."""
    text: str
    """What they printed, and their source."""
    sensors: int
    landings: int
    """In the window, the suspect included."""


def weigh(facts: Facts) -> list[Evidence]:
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


def _touches(facts: Facts) -> bool:
    words = set(facts.text.replace("_", " ").translate(_BREAKS).split())
    for path in facts.files:
        stem = PurePosixPath(path).stem.replace("_", " ").translate(_BREAKS).split()
        if path in facts.test_files or (stem and words.issuperset(stem)):
            return True
    return False


_BREAKS = str.maketrans(dict.fromkeys("/.:,;-'\"()[]{}<>", " "))


def total(evidence: Sequence[Evidence]) -> float:
    return round(min(max(sum(item.points for item in evidence), 0), 1), 2)


def action(
    score: float, limits: GateSettings, revertible: bool
) -> Literal["revert", "repair", "note"]:
    if score >= limits.revert_score and revertible:
        return "revert"
    return "repair" if score >= min(limits.pause_score, limits.revert_score) else "note"


MOST_SUSPECTS = 4
"""For one sensor's fall. What is left after them stays below the baseline, and gets a repair."""


@dataclass
class Regression:
    sensor: str
    suspect: str
    reruns: Settled
    tests: list[str]
    test_files: list[str]
    detail: str
    landings: int


@dataclass
class BackgroundSensors:
    repo: Repo
    memory: GateState
    runner: SensorRunner
    settings: Settings

    def watch(self) -> None:
        tip, due = self.memory.ledger.tip, self.memory.unwatched()
        if not due:
            return
        readings = self.runner.read(tip, {name: old.sensor for name, old in due.items()})
        risen, by_suspect = {}, defaultdict(list)
        for name, old in due.items():
            falls, reading = self._trace(name, old, tip, readings[name])
            # A failing test that a person added is red from the start; one that landed is owed.
            landed = [fall for fall in falls if self.memory.landing_of(fall.suspect)]
            risen[name] = advance(old, tip, reading, [t for fall in landed for t in fall.tests])
            for fall in falls:
                by_suspect[fall.suspect].append(fall)
        reports = [self._report(falls) for falls in by_suspect.values()]
        with self.memory.journal.together():
            for report in reports:
                self.memory.journal.add(report)
            # A baseline that was begun anew meanwhile is not this one's successor.
            self.memory.record(
                {n: b for n, b in risen.items() if self.memory.baselines.get(n) is due[n]}
            )

    def _trace(
        self, name: str, old: Baseline, tip: str, reading: Reading
    ) -> tuple[list[Regression], Reading]:
        """The falls, and the reading with flaky failures excused."""
        falls: list[Regression] = []
        left = new_failures(old, reading)
        window = self._landings(old.commit, tip) if left else []
        landings = len(window)
        while left and window and len(falls) < MOST_SUSPECTS:
            suspect, tests = self._bisect(name, old, window, left, reading)
            settled = self._repeat(name, old, suspect, tests, reading)
            # A flake that is already known is no news.
            if self.memory.add_flaky(name, settled.flaky) or settled.broken or settled.stale:
                detail = f"{explain(name, old, reading, tests)}\n{settled.counts}".strip()
                files = sorted({reading.files[test] for test in tests if test in reading.files})
                falls.append(Regression(name, suspect, settled, tests, files, detail, landings))
            if suspect == window[-1]:
                return falls, settled.reading
            # A flake on the way says nothing of the tip, which a later commit may have broken.
            left = sorted({*set(left).difference(tests), *settled.flaky})
            window = window[window.index(suspect) + 1 :]
        return falls, reading

    def _repeat(
        self, name: str, old: Baseline, suspect: str, tests: list[str], reading: Reading
    ) -> Settled:
        known, limit = self.memory.flaky(name), self.settings.gate.reruns
        reruns = Reruns(self.runner, name, old, suspect, reading, known, limit)
        if earlier := [test for test in tests if test == WHOLE or test in old.reading.tests]:
            return reruns.against(self.repo.parent(suspect), earlier)
        settled = reruns.second_chance(tests)
        settled.always = bool(settled.broken)
        return settled

    def _landings(self, old: str, new: str) -> list[str]:
        """Oldest first, with each batch opened into its tasks' commits."""
        commits = []
        for commit in self.repo.first_parents(old, new):
            parents = self.repo.parents(commit)
            batch = len(parents) == 2 and self.memory.landing_of(parents[1])
            ours = batch and batch.tip == commit
            commits += self.repo.first_parents(*parents) if ours else [commit]
        return commits

    def _bisect(
        self, name: str, old: Baseline, window: Sequence[str], left: list[str], full: Reading
    ) -> tuple[str, list[str]]:
        """The first commit on which any of these fails, and which do."""
        earlier = [test for test in left if test in old.reading.tests]
        asked = earlier if 0 < len(earlier) == len(left) <= SAMPLE else []
        failures: dict[str, list[str]] = {}

        def bad(commit: str) -> bool:
            reading = self.runner.probe(commit, name, old.sensor, asked, full)
            whole = not passes(old, reading, WHOLE)
            failures[commit] = [
                t for t in left if (whole if t == WHOLE else reading.tests.get(t) == "failed")
            ]
            return bool(failures[commit])

        if asked and len(window) > 1 and not bad(window[-1]):
            asked = []  # They fail only among the others.
        failures[window[-1]] = left
        suspect = window[first_bad(window, bad)]
        return suspect, failures[suspect]

    def _report(self, falls: Sequence[Regression]) -> Regressed:
        suspect = falls[0].suspect
        edit = Diff(self.repo, self.repo.parent(suspect), suspect)
        test_files = [file for fall in falls for file in fall.test_files]
        detail = clip("\n".join(fall.detail for fall in falls), 4000)
        sources = [edit.after.read(file) or "" for file in test_files[:SAMPLE]]
        sensors = list(dict.fromkeys(fall.sensor for fall in falls))
        always = any(fall.reruns.always for fall in falls)
        often = any(fall.reruns.broken for fall in falls)
        facts = Facts(
            repeats="always" if always else "often" if often else "no",
            files=edit.paths,
            test_files=test_files,
            text="\n".join([detail, *sources]),
            sensors=len(sensors),
            landings=max(fall.landings for fall in falls),
        )
        evidence = weigh(facts)
        score = total(evidence)
        landing = self.memory.landing_of(suspect)
        change = landing.change if landing and landing.change.kind != ChangeKind.REVERT else None
        return Regressed(
            sensors=sensors,
            detail=detail,
            action=action(score, self.settings.gate, revertible=change is not None),
            score=score,
            evidence=evidence,
            commit=suspect,
            task=change.task if change else None,
            title=change.title if change else self.repo.message(suspect).partition("\n")[0],
            files=list(map(escape_surrogates, edit.paths)),
        )
