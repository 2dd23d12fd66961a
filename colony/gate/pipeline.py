"""Takes changes to the branch: screen, merge, run the sensors, ask for approval, land.

`Pipeline.decide` is the place to start reading. Any step may raise a Rejection, which becomes the
change's decision. A batch is never rejected: it is split, and its parts go round again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from colony.gate import batching, breaker, landing, merging
from colony.gate.approvals import require_approval
from colony.gate.batching import Groups
from colony.gate.candidate import (
    Candidate,
    choose_baselines,
    measure,
    require_new_tests_pass,
    require_repairs_first,
    require_sensors,
    require_some_green,
    rerun_failures,
)
from colony.gate.entry import Entry, Rejection, refusing_unreadable
from colony.gate.incoming import Incoming, IncomingMerges, MergeTest
from colony.gate.merging import Resolving
from colony.gate.messages.writer import MessageWriter
from colony.gate.noticing import awaits_check
from colony.gate.races import as_conflict
from colony.gate.screening import Screening
from colony.gate.tip import Tip
from colony.git.diff import Diff
from colony.holds.dropped_side import dropped_sides
from colony.holds.weakened_tests import compare
from colony.journal.events import Decided
from colony.plan.models import Change
from colony.sensors.baseline import starts_all_red


class Pipeline:
    """Takes each change through the gate's steps. It serves one thread at a time."""

    def __init__(
        self, tip: Tip, screening: Screening, incoming: IncomingMerges, messages: MessageWriter
    ) -> None:
        self._tip, self._screening, self._incoming = tip, screening, incoming
        self._repo, self._state, self._settings = tip.repo, tip.state, tip.settings
        self._messages = messages
        self.unchecked: Entry | None = None
        """The last change that passed the sensors while it still awaited its noticing check."""

    @property
    def one_at_a_time(self) -> bool:
        """Whether each change must land before the next is begun."""
        suites = [old for old in self._state.now.baselines.values() if old.reading.tests]
        all_red = bool(suites) and all(map(starts_all_red, suites))
        half_open = breaker.load(self._state.journal).state == "half-open"
        return self._tip.needs_tests or all_red or half_open

    def decide(
        self, changes: Sequence[Change], ahead: Sequence[Resolving], only_checked: bool
    ) -> list[Decided]:
        """Lands the changes that pass, and returns the decisions, as `Gate.submit` describes."""
        self._incoming.follow()
        entries = [self._enter(change) for change in changes]
        admitted = [entry for entry in entries if self._passes(entry, self._screening.screen)]
        waiting = batching.arrange(admitted, self._settings.gate.batch)
        while waiting:
            group = waiting.pop(0)
            tip = self._incoming.follow()
            if commit := group[0].change.merges:
                waiting[:0] = self._land_resolution(tip, group[0], commit)
            else:
                batch, later = self._stack(tip, group, ahead)
                again = self._test_and_land(tip, batch, only_checked) if batch else []
                waiting[:0] = again + later
        return [entry.decided for entry in entries if entry.decided]

    def _enter(self, change: Change) -> Entry:
        """Returns a change's entry, which is `unchecked` if only its noticing check is new."""
        earlier = self.unchecked
        if earlier and earlier.change.model_copy(update={"noticing": change.noticing}) == change:
            return replace(earlier, change=change)
        return self._screening.enter(change)

    def _passes(self, entry: Entry, step: Callable[[Entry], None]) -> bool:
        """Runs a step on one change, and journals the decision if it rejects the change."""
        try:
            with refusing_unreadable("policy"):
                step(entry)
        except Rejection as rejection:
            landing.reject(self._state, entry, rejection)
            return False
        return True

    def _stack(
        self, tip: str, group: list[Entry], ahead: Sequence[Resolving]
    ) -> tuple[list[Entry], Groups]:
        """Merges each change onto the one before it. Returns that batch, and what must wait."""
        one_at_a_time = self.one_at_a_time
        merge = partial(self._screening.merge, ahead=ahead)
        batch: list[Entry] = []
        later: list[Entry] = []
        for entry in group:
            if batch and one_at_a_time:
                later.append(entry)
            elif not self._passes(entry, self._screening.check_breaker):
                continue
            elif not batch:
                if self._passes(entry, partial(merge, onto=tip)):
                    batch.append(entry)
            else:
                try:
                    with refusing_unreadable("policy"):
                        merge(entry, batch[-1].merged.new)
                    batch.append(entry)
                except Rejection:  # Perhaps over another change of the batch that will not land.
                    later.append(entry)
        return batch, [later] if later else []

    def _test_and_land(self, tip: str, batch: list[Entry], only_checked: bool) -> Groups:
        """Lands a merged batch that passes and needs no approval. Returns what must go again."""
        diff = merging.batch_commit(self._repo, tip, batch, self._messages)
        test = BatchTest(self._tip, batch, diff)
        try:
            with refusing_unreadable("baseline"):
                candidate = test.passed()
                if only_checked and awaits_check(batch[0].change, self._settings.gate):
                    self.unchecked = replace(batch[0], passed_on=tip, flaky=candidate.flaky)
                    return []
                holds = require_approval(self._tip, batch, candidate)
        except BatchSplit as split:
            return split.parts
        except Rejection as rejection:
            return self._reject(tip, batch, test.candidate, rejection)
        landed = landing.land(self._tip, self._messages, batch, candidate, holds)
        return [] if landed else [batch]

    def _reject(
        self, tip: str, batch: list[Entry], candidate: Candidate | None, rejection: Rejection
    ) -> Groups:
        """Journals a rejection, unless the tip has moved or it may be another change's fault."""
        if self._tip.branch.tip() != tip:
            return [batch]
        if len(batch) > 1 and rejection.result != "deferred":
            return batching.split_on_rejection(rejection, batch)
        if candidate:
            rejection = as_conflict(self._tip.runner, batch[0], candidate, rejection)
        for entry in batch:
            landing.reject(self._state, entry, rejection, candidate)
        return []

    def _land_resolution(self, tip: str, entry: Entry, commit: str) -> Groups:
        """Decides on a task's merge of `commit`. Returns the task's change if it must go again."""
        repo, settings, regenerate = self._repo, self._settings, self._tip.runner.regenerate
        candidate = None
        try:
            with refusing_unreadable("baseline"):
                diff = merging.merge(repo, entry, tip, self._messages, settings, regenerate)
                assert diff
                incoming = Incoming.of(repo, tip, commit)
                entry.merged = incoming.own_edits(diff.new, settings)
                self._screening.check_policy(entry, entry.merged)
                entry.holds += dropped_sides(repo, incoming.fork, tip, commit, diff.new)
                test = MergeTest(self._tip, incoming, excuses=True)
                candidate = test.passed(diff)
                resolved = test.as_resolved(candidate, entry.merged)
                holds = require_approval(self._tip, [entry], resolved)
        except Rejection as rejection:
            if self._tip.branch.tip() != tip:
                return [[entry]]
            if rejection.result == "deferred" and rejection.step == "sensors":
                rejection.result = "refused"  # The commit to merge will not mend itself.
            landing.reject(self._state, entry, rejection, candidate)
            return []
        return [] if self._incoming.land([entry], candidate, holds) else [[entry]]


class BatchSplit(Exception):
    """Raised when a batch must be tested again in parts, to find the change that spoils it."""

    def __init__(self, parts: Groups) -> None:
        self.parts = parts


@dataclass
class BatchTest:
    """Runs the sensors on the commit of a batch, which may be one change, and judges it."""

    tip: Tip
    batch: list[Entry]
    diff: Diff
    candidate: Candidate | None = None
    """What has been measured so far, which a rejection reports."""

    def passed(self) -> Candidate:
        """Returns the measured commit, or raises a Rejection or a BatchSplit."""
        tip, diff = self.tip, self.diff
        first, alone = self.batch[0], len(self.batch) == 1
        sources = first.sources if alone and diff.old == first.written.old else compare(diff)
        before = choose_baselines(
            tip.runner, tip.state.now.baselines, diff, first.change.must_pass, first.undoes
        )
        read = partial(measure, tip, diff, sources, before)
        candidate = self._judge(replace(read(stop_at_failure=True), flaky=first.flaky))
        if candidate.partial:  # What stopped it was a flake, so the other sensors are still to run.
            candidate = self._judge(replace(read(), flaky=candidate.flaky))
        if not alone:
            if parts := batching.split_on_lost_tests(candidate, self.batch):
                raise BatchSplit(parts)
            candidate, parts = batching.follow_numbers(tip.runner, candidate, self.batch)
            if parts:
                raise BatchSplit(parts)
            self.candidate = candidate
        return candidate

    def _judge(self, candidate: Candidate) -> Candidate:
        """Compares readings with their baselines, and returns them with flakes as passes."""
        tip, first, alone = self.tip, self.batch[0], len(self.batch) == 1
        self.candidate = candidate
        require_sensors(tip, candidate)
        require_repairs_first(candidate, first.change)
        if not alone and (parts := batching.split_on_failure(tip.runner, candidate, self.batch)):
            raise BatchSplit(parts)
        require_some_green(candidate, first.change)
        require_new_tests_pass(candidate)
        own = first.own_commit if alone else None
        self.candidate, failed = rerun_failures(tip.runner, tip.state, tip.settings, candidate, own)
        if failed:
            raise failed
        return self.candidate
