"""The gate, through which every change lands, a revert too.

`submit` screens each change and groups them. `_test_and_land` then merges a group onto the tip
(merging), measures it (candidate), splits it if it fails (batching), looks for holds (colony.holds)
and moves the branch (landing).
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from colony.gate import batching, breaker, landing, merging
from colony.gate.approvals import covered
from colony.gate.batching import Groups
from colony.gate.candidate import (
    Candidate,
    choose_baselines,
    hides_new_faults,
    hold_input,
    measure,
    merge_baselines,
    require_new_tests_pass,
    require_repairs_first,
    require_sensors,
    require_some_green,
    rerun_failures,
)
from colony.gate.entry import Entry, Rejection, refusing_unreadable
from colony.gate.incoming import Incoming, MergeTest
from colony.gate.merging import Resolving
from colony.gate.messages.writer import MessageWriter
from colony.gate.noticing import awaits_check, check_noticing, told_nothing
from colony.gate.policy import Policy
from colony.gate.proven import ProvenSensors, no_test_sensor
from colony.gate.races import as_conflict
from colony.gate.regression import BackgroundSensors
from colony.gate.sensor_runner import Measure, SensorRunner
from colony.gate.state import GateState
from colony.gate.tip import Tip
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.holds.checks import DIFF_CHECKS, EMPTY_CHECKS, SENSOR_CHECKS, find_holds
from colony.holds.diff_checks import why_empty
from colony.holds.dropped_side import dropped_sides
from colony.holds.edited_tests import background_sensors_edited
from colony.holds.hold import HoldKind, bounded
from colony.holds.inputs import DiffInput
from colony.holds.unproven import request_for_test, unproven_holds
from colony.holds.weakened_tests import compare
from colony.jobs.context import Interrupted
from colony.jobs.sensors import SensorJob
from colony.journal.events import BreakerState, Decided, Measured, Noted, SensorState, TurnEnded
from colony.journal.queries import landing_of
from colony.journal.store import Journal
from colony.plan.models import Change, ChangeKind, Hold, Noticing
from colony.sensors.baseline import Baseline, starts_all_red
from colony.sensors.reading import Reading
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor, Settings
from colony.text import join_first, one_line


class Gate:
    """Tests changes, and lands those that pass.

    Safe to share between threads. Only `start`, `check_noticing`, `submit`, `watch` and `health`
    take time.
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
        self._runner = SensorRunner(repo, measure, "gate", self._state)
        self._tip = Tip(repo, branch, self._state, self._runner, settings, scope)
        self._messages = MessageWriter(branch, self._state, measure, secrets)
        self._policy = Policy(settings.gate, repo.checkout, protected, secrets)
        self._background = BackgroundSensors(
            repo, self._state, SensorRunner(repo, measure, "watch", self._state), settings
        )
        self._gate_lock, self._background_lock = threading.Lock(), threading.Lock()
        self._ahead: Sequence[Resolving] = ()
        self._only_checked = False
        self._passed_unchecked: dict[str, Sequence[str]] = {}
        """For the last change that passed before its check: its commit, and the flakes it met."""
        self._unmergeable: tuple[str, str] | None = None
        """The tip and a person's commit that last failed to merge, so as not to try them again."""

    def start(self) -> Measured:
        """Finishes a landing that a crash cut short, measures the tip afresh and returns that."""
        with self._gate_lock:
            landing.recover(self._branch, self._state)
            breaker.move(self._journal, breaker.restarted)
            self._follow(fresh=True)
            self._tip.update_evidence()
            self._messages.learn()
        return self._state.now.health()

    def prove(self) -> ProvenSensors:
        """Measures the tip afresh, proving whatever is not proven yet, and returns the proof."""
        with self._gate_lock:
            self._follow(fresh=True)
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

        diff, now = (
            Diff(self._repo, self._repo.parent(change.commit), change.commit),
            self._state.now,
        )
        runner = SensorRunner(self._repo, measure_unless_withdrawn, slot, self._state)
        try:
            if not self._policy.violations(diff):
                return self._noticing(runner, diff, now.baselines, now.saved.proven)
        except RecursionError:
            pass
        return Noticing(trouble="It breaks a rule of the gate, so nothing was run.")

    def awaits_first_run(self, change: Change) -> bool:
        """Whether the sensors could still refuse a change, and so spare it its check."""
        return not self.needs_tests and change.commit not in self._passed_unchecked

    def submit(
        self,
        changes: Sequence[Change],
        ahead: Sequence[Resolving] = (),
        *,
        only_checked: bool = False,
    ) -> list[Decided]:
        """Lands the changes that pass, and returns one decision for each, in their order.

        A change that would conflict with one of the tasks that are `ahead` is deferred. With
        `only_checked`, a change that passes and awaits its check gets no decision yet.
        """
        with self._gate_lock:
            self._ahead, self._only_checked = ahead, only_checked
            self._follow()
            entries = [self._enter(change) for change in changes]
            admitted = [entry for entry in entries if self._passes(entry, self._screen)]
            waiting = batching.arrange(admitted, self._settings.gate.batch)
            while waiting:
                waiting[:1] = self._test_and_land(waiting[0])
        return [entry.decided for entry in entries if entry.decided]

    def merge(self, commit: str, title: str) -> None:
        """Lands the merge of a commit of the base branch, or raises the Rejection that stops it."""
        with self._gate_lock:
            while not self._repo.is_ancestor(commit, tip := self._follow()):
                self._land_incoming(tip, commit, title, excuses=True)

    def protects(self, path: str) -> bool:
        """Whether agents may not change this file."""
        return self._policy.is_protected(path)

    def watch(self) -> None:
        """Runs the background sensors that have not seen the tip, and journals regressions."""
        with self._background_lock:
            self._background.catch_up()

    def watch_due(self) -> bool:
        """Whether a background sensor has not seen the tip."""
        return bool(self._state.now.background_due())

    def health(self) -> Measured:
        """Brings every sensor up to the tip, and returns what they read."""
        with self._gate_lock:
            self._follow()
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
        own tasks will turn green, and failures that a passing disturbance may explain.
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
        suites = [old for old in self._state.now.baselines.values() if old.reading.tests]
        all_red = bool(suites) and all(map(starts_all_red, suites))
        return self.needs_tests or all_red or self.breaker.state == "half-open"

    @property
    def repairs_only(self) -> bool:
        """Whether only repairs and reverts can land, because a new fault would go unnoticed."""
        baselines = merge_baselines(self._state.now.baselines)
        return self.breaker.state == "open" or any(map(hides_new_faults, baselines.values()))

    def _test_and_land(self, group: list[Entry]) -> Groups:
        """Merges, measures, compares and lands a group. Returns what is still to be decided."""
        if commit := group[0].change.merges:
            return self._land_resolution(group[0], commit)
        runner, state, settings = self._runner, self._state, self._settings
        tip = self._follow()
        batch, later = self._stack(tip, group)
        if not batch:
            return later
        first, alone = batch[0], len(batch) == 1
        diff = merging.batch_commit(self._repo, tip, batch, self._messages)
        candidate = None
        try:
            with refusing_unreadable("baseline"):
                sources = first.sources if alone and tip == first.written.old else compare(diff)
                must_pass = first.change.must_pass
                before = choose_baselines(
                    runner, state.now.baselines, diff, must_pass, first.undoes
                )
                own = first.own_commit if alone else None
                flaky = self._passed_unchecked.get(first.change.commit, ())
                # The sensors after one that fails run only if that turns out to be a flake.
                while candidate is None or candidate.partial:
                    stop = candidate is None
                    candidate = measure(self._tip, diff, sources, before, stop_at_failure=stop)
                    candidate = replace(candidate, flaky=flaky)
                    require_sensors(self._tip, candidate)
                    require_repairs_first(candidate, first.change)
                    if not alone and (parts := batching.split_on_failure(runner, candidate, batch)):
                        return parts + later
                    require_some_green(candidate, first.change)
                    require_new_tests_pass(candidate)
                    candidate, failed = rerun_failures(runner, state, settings, candidate, own)
                    if failed:
                        raise failed
                    flaky = candidate.flaky
                if not alone:
                    if parts := batching.split_on_lost_tests(candidate, batch):
                        return parts + later
                    candidate, parts = batching.follow_numbers(runner, candidate, batch)
                    if parts:
                        return parts + later
                if self._only_checked and awaits_check(first.change, settings.gate):
                    self._passed_unchecked = {first.change.commit: flaky}
                    return later
                holds = self._require_approval(batch, candidate)
        except Rejection as rejection:
            if self._branch.tip() != tip:
                return [batch, *later]
            if not alone and rejection.result != "deferred":
                return batching.split_on_rejection(rejection, batch) + later
            verdict = as_conflict(runner, first, candidate, rejection) if candidate else rejection
            for entry in batch:
                landing.reject(state, entry, verdict, candidate)
            return later
        return later if self._land(batch, candidate, holds) else [batch, *later]

    def _land(self, batch: list[Entry], candidate: Candidate, holds: list[Hold]) -> bool:
        if landed := landing.land(self._branch, self._state, batch, candidate, holds):
            self._messages.warn_of_refusals(candidate.diff.new)
        return landed

    def _enter(self, change: Change) -> Entry:
        commit, parent = change.commit, next(iter(self._repo.parents(change.commit)), change.commit)
        if change.kind == ChangeKind.REVERT:
            backwards = Diff(self._repo, commit, parent)
            return Entry(
                change, backwards, backwards, undoes=landing_of(self._state.journal, commit)
            )
        diff = Diff(self._repo, parent, commit)
        if change.merges:
            diff = Incoming.of(self._repo, parent, change.merges).own_edits(commit, self._settings)
        return Entry(change, diff, diff)

    def _passes(self, entry: Entry, step: Callable[[Entry], None]) -> bool:
        """Runs a step on one change, and journals the decision if it rejects the change."""
        try:
            with refusing_unreadable("policy"):
                step(entry)
        except Rejection as rejection:
            landing.reject(self._state, entry, rejection)
            return False
        return True

    def _screen(self, entry: Entry) -> None:
        """Runs the steps that need neither a merge nor a sensor."""
        self._check_breaker(entry)
        self._check_policy(entry, entry.written)
        self._check_not_reverted(entry, entry.written)
        entry.sources = compare(entry.written)

    def _check_breaker(self, entry: Entry) -> None:
        now = self.breaker
        entry.notes["breaker"] = now.state
        if now.state == "open" and entry.change.kind == ChangeKind.WORK:
            raise Rejection("breaker", "deferred", f"The breaker is open. {now.reason}")

    def _check_policy(self, entry: Entry, diff: Diff) -> None:
        """Refuses a change that breaks policy, and notes the holds that its diff calls for."""
        if entry.change.kind == ChangeKind.REVERT:
            if entry.undoes is None:
                raise Rejection("policy", "refused", "Colony reverts only commits that it landed.")
            return
        if violations := self._policy.violations(diff):
            raise Rejection("policy", "refused", "\n".join(violations))
        given = self._diff_input(diff, entry.change)
        entry.holds = find_holds(DIFF_CHECKS, given)

    def _diff_input(self, diff: Diff, change: Change) -> DiffInput:
        origins = {proof.name: proof.origin for proof in self.proven.evidence.sensors}
        return DiffInput(diff, change, self.sensors, self._settings, origins)

    def _check_not_reverted(self, entry: Entry, diff: Diff) -> None:
        reverted = self._state.now.saved.reverted
        if reverted and diff.files and not entry.undoes and diff.patch_id in reverted:
            title = reverted[diff.patch_id]
            reason = f'This very patch landed as "{title}" and was reverted. Do it another way.'
            raise Rejection("oscillation", "refused", reason)

    def _stack(self, tip: str, group: list[Entry]) -> tuple[list[Entry], Groups]:
        """Merges each change onto the one before it. Returns that batch, and what must wait."""
        one_at_a_time = self.one_at_a_time
        batch: list[Entry] = []
        later: list[Entry] = []
        for entry in group:
            if batch and one_at_a_time:
                later.append(entry)
            elif not self._passes(entry, self._check_breaker):
                continue
            elif not batch:
                if self._passes(entry, lambda first: self._merge(first, tip)):
                    batch.append(entry)
            else:
                try:
                    with refusing_unreadable("policy"):
                        self._merge(entry, batch[-1].merged.new)
                    batch.append(entry)
                except Rejection:  # Perhaps over another change of the batch that will not land.
                    later.append(entry)
        return batch, [later] if later else []

    def _merge(self, entry: Entry, onto: str) -> None:
        """Makes the change a commit on `onto`, and screens it again as it would land."""
        repo, settings = self._repo, self._settings
        merged = merging.merge(repo, entry, onto, self._messages, settings, self._runner.regenerate)
        if merged is None:
            raise self._nothing_to_land(entry)
        entry.merged = merged
        # Git follows renames, so a change can land in other files than it was written in.
        # And a tool may have written anything.
        if merged.paths != entry.written.paths or entry.regenerated:
            self._check_policy(entry, merged)
        # A link that has landed since can make one of the change's lead out, or the reverse.
        if merged.old != entry.written.old or entry.undoes:
            undone = entry.written if entry.undoes else None
            if violations := self._policy.link_violations(merged, undone):
                raise Rejection("policy", "refused", "\n".join(violations))
        self._check_not_reverted(entry, merged)
        merging.require_no_one_ahead(repo, settings, entry, self._ahead)

    def _nothing_to_land(self, entry: Entry) -> Rejection:
        """Returns the rejection for a change that adds nothing to the branch: held, or empty."""
        given = self._diff_input(entry.written, entry.change)
        holds = [] if entry.undoes else bounded(find_holds(EMPTY_CHECKS, given))
        if covered(holds, entry.change):
            return Rejection("merge", "empty", why_empty(entry.written))
        reason = f"{holds[0].detail} That needs a second opinion."
        return Rejection("merge", "held", reason, holds=holds)

    def _noticing(
        self,
        runner: SensorRunner,
        diff: Diff,
        baselines: Mapping[str, Baseline],
        proven: ProvenSensors,
    ) -> Noticing:
        """Checks a diff with the sensors that run tests; a background one if it edits its tests."""
        tests = {proof.name for proof in proven.evidence.sensors if proof.purpose == Purpose.TESTS}
        tests &= {*merge_baselines(baselines), *background_sensors_edited(diff, baselines)}
        chosen = {name: old for name, old in baselines.items() if name in tests}
        return check_noticing(runner, diff, chosen, self._state.now.flaky, self._settings.gate)

    def _check_again(self, batch: Sequence[Entry], candidate: Candidate) -> None:
        """Repeats a check that told nothing, or that lacked the sensors which the batch brings."""
        runner = SensorRunner(self._repo, self._measure, "gate", self._state)
        proven = candidate.coverage.proven or self.proven
        for entry in batch:
            found = entry.change.noticing
            is_settled = entry.change.approval and not entry.change.approved_earlier
            if found is None or is_settled:
                continue
            if candidate.new_sensors and (found.unnoticed or found.untried or found.trouble):
                found = self._noticing(runner, entry.merged, candidate.baselines_after(), proven)
            elif told_nothing(found) and candidate.before:
                found = self._noticing(runner, entry.merged, candidate.before, proven)
            else:
                continue
            entry.change = entry.change.model_copy(update={"noticing": found})
            others = [hold for hold in entry.holds if hold.kind != HoldKind.UNPROVEN]
            entry.holds = others + unproven_holds(found, self._settings.gate)

    def _require_approval(self, batch: Sequence[Entry], candidate: Candidate) -> list[Hold]:
        """Returns a passing candidate's holds, and holds it unless all of them are approved."""
        given = hold_input(self._runner, self._state, self._settings, candidate, batch[0].undoes)
        found = find_holds(SENSOR_CHECKS, given)
        self._check_again(batch, candidate)
        listed = [hold for entry in batch for hold in entry.holds]
        if given.unseen:  # That hold says more, and no test could lift this one.
            listed = [hold for hold in listed if hold.kind != HoldKind.UNPROVEN]
        holds = bounded(listed + found)
        is_unproven = any(hold.kind == HoldKind.UNPROVEN for hold in holds)
        if is_unproven and (request := request_for_test(batch[0].change)):
            raise Rejection("baseline", "returned", request)
        if not covered(holds, batch[0].change):
            names = join_first([f"{hold.kind} {one_line(hold.subject)}" for hold in holds], 10)
            reason = f"It needs approval: {names}."
            raise Rejection("baseline" if found else "policy", "held", reason, holds=holds)
        return holds

    def _follow(self, *, fresh: bool = False) -> str:
        """Returns the measured tip, after merging into it a person's commits that it lacks."""
        tip = self._tip.follow(fresh=fresh)
        head = self._branch.diverged()
        if head is None or (tip, head) == self._unmergeable:
            return tip
        try:
            title = "Merge the commits that were added to the branch"
            self._land_incoming(tip, head, title, excuses=False)
        except Rejection as rejection:
            if self._unmergeable is None or self._unmergeable[1] != head:
                text = f"Your commits on {self._branch.name} are not merged yet. {rejection.reason}"
                self._journal.add(Noted(text=text, warning=True))
            self._unmergeable = tip, head
        return self._tip.follow()

    def _land_incoming(self, tip: str, commit: str, title: str, *, excuses: bool) -> None:
        """Lands the merge of other people's commits if it passes the sensors. Nothing holds it."""
        incoming = Incoming.of(self._repo, tip, commit)
        diff = incoming.merge(title, self._messages, self._settings, self._runner.regenerate)
        self._land_merge([], MergeTest(self._tip, incoming, excuses).passed(diff), [])

    def _land_resolution(self, entry: Entry, commit: str) -> Groups:
        """Decides on a task's merge of `commit`. Returns the task's change if it must go again."""
        repo, settings, tip = self._repo, self._settings, self._follow()
        candidate = None
        try:
            with refusing_unreadable("baseline"):
                diff = merging.merge(
                    repo, entry, tip, self._messages, settings, self._runner.regenerate
                )
                assert diff
                incoming = Incoming.of(repo, tip, commit)
                entry.merged = incoming.own_edits(diff.new, settings)
                self._check_policy(entry, entry.merged)
                entry.holds += dropped_sides(repo, incoming.fork, tip, commit, diff.new)
                test = MergeTest(self._tip, incoming, excuses=True)
                candidate = test.passed(diff)
                holds = self._require_approval([entry], test.as_resolved(candidate, entry.merged))
        except Rejection as rejection:
            if self._branch.tip() != tip:
                return [[entry]]
            if rejection.result == "deferred" and rejection.step == "sensors":
                rejection.result = "refused"  # The commit to merge will not mend itself.
            landing.reject(self._state, entry, rejection, candidate)
            return []
        return [] if self._land_merge([entry], candidate, holds) else [[entry]]

    def _land_merge(self, batch: list[Entry], candidate: Candidate, holds: list[Hold]) -> bool:
        """Lands a merge, after which the sensors are those that it calls for."""
        landed = self._land(batch, candidate, holds)
        if landed and candidate.coverage.proven:
            self._tip.adopt(candidate.coverage.proven)
        return landed
