"""Merges and tests commits that Colony did not write: the base branch's, or a person's.

They are nobody's task, so neither policy nor holds apply to them. Where an agent resolves the
merge, policy and holds apply to what it did beyond the merge that Colony can make by itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from colony.errors import ColonyError
from colony.gate import landing
from colony.gate.candidate import (
    Candidate,
    merge_baselines,
    require_new_tests_pass,
    rerun_failures,
)
from colony.gate.coverage import Coverage
from colony.gate.entry import Entry, Rejection
from colony.gate.messages.subjects import Draft
from colony.gate.messages.writer import MessageWriter
from colony.gate.proven import ProvenSensors
from colony.gate.sensor_runner import accept_findings
from colony.gate.tip import Tip
from colony.git.diff import Diff
from colony.git.history import shared_point
from colony.git.repo import Repo
from colony.holds.missing_tests import Moves, new_ids
from colony.holds.weakened_tests import Sources, compare
from colony.jobs.merge import Regenerate, carry
from colony.journal.events import Noted
from colony.plan.models import Hold
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    clip_output,
    failing,
    first_baseline,
    is_linter,
    new_failures,
)
from colony.sensors.reading import Reading, TestResult
from colony.settings import Settings
from colony.text import join_first


class IncomingMerges:
    """Lands the merges of other people's commits. It serves one thread at a time."""

    def __init__(self, tip: Tip, messages: MessageWriter) -> None:
        self._tip, self._messages = tip, messages
        self._unmergeable: tuple[str, str] | None = None
        """The tip and a person's commit that last failed to merge, so as not to try them again."""

    def follow(self, *, fresh: bool = False) -> str:
        """Returns the measured tip, after merging into it a person's commits that it lacks."""
        tip, branch = self._tip.follow(fresh=fresh), self._tip.branch
        head = branch.diverged()
        if head is None or (tip, head) == self._unmergeable:
            return tip
        try:
            title = "Merge the commits that were added to the branch"
            self._test_and_land(tip, head, title, excuses=False)
        except Rejection as rejection:
            if self._unmergeable is None or self._unmergeable[1] != head:
                text = f"Your commits on {branch.name} are not merged yet. {rejection.reason}"
                self._tip.state.journal.add(Noted(text=text, warning=True))
            self._unmergeable = tip, head
        return self._tip.follow()

    def merge(self, commit: str, title: str) -> None:
        """Lands the merge of a commit of the base branch, or raises the Rejection that stops it."""
        while not self._tip.repo.is_ancestor(commit, tip := self.follow()):
            self._test_and_land(tip, commit, title, excuses=True)

    def land(self, batch: list[Entry], candidate: Candidate, holds: list[Hold]) -> bool:
        """Lands a merge that has passed, and puts in force the sensors that were proven on it."""
        landed = landing.land(self._tip, self._messages, batch, candidate, holds)
        if landed and candidate.coverage.proven:
            self._tip.adopt(candidate.coverage.proven)
        return landed

    def _test_and_land(self, tip: str, commit: str, title: str, *, excuses: bool) -> None:
        incoming = Incoming.of(self._tip.repo, tip, commit)
        settings, regenerate = self._tip.settings, self._tip.runner.regenerate
        diff = incoming.merge(title, self._messages, settings, regenerate)
        self.land([], MergeTest(self._tip, incoming, excuses).passed(diff), [])


@dataclass(frozen=True)
class Incoming:
    """A commit that is to be merged into a tip."""

    repo: Repo
    tip: str
    commit: str
    fork: str
    """The newest commit whose changes both have."""

    @classmethod
    def of(cls, repo: Repo, tip: str, commit: str) -> "Incoming":
        if (fork := shared_point(repo, tip, commit)) is None:
            raise Rejection("merge", "deferred", "The two have no commit in common.")
        return cls(repo, tip, commit, fork)

    def as_work(self) -> str:
        """Returns all that the commit brings as one commit, which merges as any change does."""
        return self.repo.commit(self.commit, [self.fork], "What the merge brings")

    def merge(
        self, title: str, messages: MessageWriter, settings: Settings, regenerate: Regenerate | None
    ) -> Diff:
        """Makes the merge, a fast-forward if possible, and returns its diff from the tip."""
        repo, parents = self.repo, [self.tip, self.commit]
        if repo.is_ancestor(self.tip, self.commit):
            return Diff(repo, self.tip, self.commit)
        merged = carry(repo, settings, self.as_work(), self.tip, regenerate)
        if merged.conflicts:
            reason = f"They conflict with landed work in {join_first(merged.conflicts)}."
            raise Rejection("merge", "conflict", reason, conflicts=merged.conflicts)
        draft = Draft(title, is_merge=True)
        return Diff(repo, self.tip, messages.commit(merged.tree, parents, draft, {}))

    def own_edits(self, resolved: str, settings: Settings) -> Diff:
        """Returns the diff from Colony's own merge to an agent's resolution.

        In Colony's own merge, each file that conflicts is as the tip has it.
        """
        repo = self.repo
        merged = carry(repo, settings, self.as_work(), self.tip)
        tree = repo.overlay(merged.tree, self.tip, merged.conflicts)
        return Diff(repo, repo.commit(tree, [self.tip], "The merge before any edit"), resolved)


@dataclass(frozen=True)
class MergeTest:
    """Runs the sensors on a merge, and tells the merge's own faults from those that it inherits."""

    tip: Tip
    incoming: Incoming
    excuses: bool
    """Whether what fails on the incoming commit alone is taken as red from the start."""

    def passed(self, diff: Diff) -> Candidate:
        """Returns the measured merge, or raises a Rejection."""
        tip, now = self.tip, self.tip.state.now
        proven = self._proof(diff.new)
        before = merge_baselines(now.baselines)
        new = {n: s for n, s in proven.sensors.items() if s != now.saved.proven.sensors.get(n)}
        before = {name: old for name, old in before.items() if name in proven.sensors}
        green = Reading(ok=True, tests={WHOLE: "skipped"})
        before |= merge_baselines({n: first_baseline(s, diff.old, green) for n, s in new.items()})
        readings = tip.runner.read(diff.new, {name: old.sensor for name, old in before.items()})
        for name, old in before.items():
            if self.excuses and (new_failures(old, readings[name]) or not readings[name].ran):
                before[name], readings[name] = self._excuse(name, old, diff.new, readings[name])
            if not readings[name].ran:
                output = clip_output(readings[name].output)
                raise Rejection("sensors", "refused", f"Sensor {name} could not run:\n{output}")
        added = {name: sensor for name, sensor in new.items() if name in readings}
        coverage = Coverage(proven if proven != now.saved.proven else None, added)
        candidate = self._candidate(diff, Sources(), before, readings, coverage)
        require_new_tests_pass(candidate)
        candidate, failed = rerun_failures(tip.runner, tip.state, tip.settings, candidate)
        if failed:
            raise failed
        return candidate

    def as_resolved(self, candidate: Candidate, edits: Diff) -> Candidate:
        """Returns the candidate for a resolved merge, in the form that the checks for holds need.

        Its diff is the agent's own edits, and its baselines have the tests of both sides.
        """
        before = {
            name: old.model_copy(update={"reading": self._both_sides(name, old)})
            for name, old in candidate.before.items()
        }
        return self._candidate(edits, compare(edits), before, candidate.readings, Coverage())

    def _proof(self, merge: str) -> ProvenSensors:
        """Returns the proof of the sensors that the merge calls for.

        If that would leave more projects untested, the tip's sensors stay in force too.
        """
        known = self.tip.state.now.saved.proven
        try:
            proven = self.tip.proof_for(merge)
        except ColonyError:
            # Set-up or a sensor cannot run. The readings will tell whose fault that is.
            return known
        if set(proven.evidence.untested) <= set(known.evidence.untested):
            return proven
        return proven.model_copy(update={"sensors": known.sensors | proven.sensors})

    def _excuse(
        self, name: str, old: Baseline, merge: str, reading: Reading
    ) -> tuple[Baseline, Reading]:
        """Returns a failing sensor's baseline and reading, less what the incoming commit broke."""
        theirs, sensor = self._read(self.incoming.commit, name, old), old.sensor
        if theirs.ran and sensor.kind == "number" and new_failures(old, theirs):
            return first_baseline(sensor, old.commit, theirs), reading
        if theirs.ran and reading.ran and not theirs.ok and is_linter(name, sensor):
            reading = accept_findings(reading)
            self.tip.runner.remember(merge, sensor, reading)
            return old, reading
        if not theirs.ran or WHOLE in new_failures(old, theirs):
            # It would hide any fault of the merge, and every later one.
            how = "fails" if theirs.ran else "cannot run"
            reason = f"Sensor {name} {how} on it alone:\n{clip_output(theirs.output, 600)}"
            raise Rejection("sensors", "deferred", reason)
        if not (red := failing(theirs)):
            return old, reading
        at_fork = self._read(self.incoming.fork, name, old).tests
        tests = dict(old.reading.tests)
        # One that was red at the fork and passes on the tip has been mended, and must stay so.
        tests.update({t: "failed" for t in red if at_fork.get(t) != "failed" or t not in tests})
        expected = old.reading.model_copy(update={"tests": tests})
        return old.model_copy(update={"reading": expected}), reading

    def _both_sides(self, name: str, old: Baseline) -> Reading:
        """Returns the tip's reading, with what the other side added, removed or skipped."""
        if old.sensor.kind != "junit":
            return old.reading
        theirs = self._read(self.incoming.commit, name, old)
        fork = self._read(self.incoming.fork, name, old)
        if not theirs.ran:
            return old.reading
        gone = {WHOLE, *fork.tests.keys() - theirs.tests.keys()}
        tests: dict[str, TestResult] = {t: r for t, r in old.reading.tests.items() if t not in gone}
        tests |= {t: result for t, result in theirs.tests.items() if result != fork.tests.get(t)}
        files = old.reading.files | theirs.files
        return old.reading.model_copy(update={"tests": tests, "files": files})

    def _read(self, commit: str, name: str, old: Baseline) -> Reading:
        return self.tip.runner.read(commit, {name: old.sensor})[name]

    @staticmethod
    def _candidate(
        diff: Diff,
        sources: Sources,
        before: Mapping[str, Baseline],
        readings: Mapping[str, Reading],
        coverage: Coverage,
    ) -> Candidate:
        moves = Moves(diff)
        ids = {n: new_ids(old.reading, readings[n], sources, moves) for n, old in before.items()}
        return Candidate(diff, sources, before, readings, coverage, ids)
