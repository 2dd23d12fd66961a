"""Runs the slow sensors behind the landings, and traces a fall to the commit that caused it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from colony.gate import suspicion
from colony.gate.batching import first_bad
from colony.gate.memory import Memory
from colony.gate.reruns import SAMPLE, Reruns, Settled
from colony.gate.runner import Runner
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Regressed
from colony.sensors.baseline import WHOLE, Baseline, advance, explain, new_failures, passes
from colony.sensors.reading import Reading
from colony.settings import Settings
from colony.text import clip, escape_surrogates

MOST_SUSPECTS = 4
"""For one sensor's fall. What is left after them stays below the baseline, and gets a repair."""


@dataclass
class Fall:
    sensor: str
    suspect: str
    reruns: Settled
    tests: list[str]
    test_files: list[str]
    detail: str
    landings: int


@dataclass
class Watcher:
    repo: Repo
    memory: Memory
    runner: Runner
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
    ) -> tuple[list[Fall], Reading]:
        """The falls, and the reading with flaky failures excused."""
        falls: list[Fall] = []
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
                falls.append(Fall(name, suspect, settled, tests, files, detail, landings))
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

    def _report(self, falls: Sequence[Fall]) -> Regressed:
        suspect = falls[0].suspect
        edit = Diff(self.repo, self.repo.parent(suspect), suspect)
        test_files = [file for fall in falls for file in fall.test_files]
        detail = clip("\n".join(fall.detail for fall in falls), 4000)
        sources = [edit.after.read(file) or "" for file in test_files[:SAMPLE]]
        sensors = list(dict.fromkeys(fall.sensor for fall in falls))
        always = any(fall.reruns.always for fall in falls)
        often = any(fall.reruns.broken for fall in falls)
        facts = suspicion.Facts(
            repeats="always" if always else "often" if often else "no",
            files=edit.paths,
            test_files=test_files,
            text="\n".join([detail, *sources]),
            sensors=len(sensors),
            landings=max(fall.landings for fall in falls),
        )
        evidence = suspicion.weigh(facts)
        score = suspicion.total(evidence)
        landing = self.memory.landing_of(suspect)
        change = landing.change if landing and landing.change.kind != "revert" else None
        return Regressed(
            sensors=sensors,
            detail=detail,
            action=suspicion.action(score, self.settings.gate, revertible=change is not None),
            score=score,
            evidence=evidence,
            commit=suspect,
            task=change.task if change else None,
            title=change.title if change else self.repo.message(suspect).partition("\n")[0],
            files=list(map(escape_surrogates, edit.paths)),
        )
