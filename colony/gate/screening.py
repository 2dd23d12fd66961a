"""The gate's steps that run no sensor: breaker, policy, oscillation and merge."""

from collections.abc import Sequence

from colony.gate import breaker, merging
from colony.gate.approvals import covered
from colony.gate.entry import Entry, Rejection
from colony.gate.incoming import Incoming
from colony.gate.merging import Resolving
from colony.gate.messages.writer import MessageWriter
from colony.gate.policy import Policy
from colony.gate.tip import Tip
from colony.git.diff import Diff
from colony.holds.checks import DIFF_CHECKS, EMPTY_CHECKS, find_holds
from colony.holds.diff_checks import why_empty
from colony.holds.hold import bounded
from colony.holds.inputs import DiffInput
from colony.holds.weakened_tests import compare
from colony.journal.queries import landing_of
from colony.plan.models import Change, ChangeKind


class Screening:
    """Checks a change as it was written, and again as it would land. A step raises a Rejection."""

    def __init__(self, tip: Tip, policy: Policy, messages: MessageWriter) -> None:
        self._tip, self._policy, self._messages = tip, policy, messages
        self._repo, self._state, self._settings = tip.repo, tip.state, tip.settings

    def enter(self, change: Change) -> Entry:
        """Returns the entry for a change, with the diff that its author answers for."""
        commit = change.commit
        parent = next(iter(self._repo.parents(commit)), commit)
        if change.kind == ChangeKind.REVERT:
            backwards = Diff(self._repo, commit, parent)
            return Entry(
                change, backwards, backwards, undoes=landing_of(self._state.journal, commit)
            )
        diff = Diff(self._repo, parent, commit)
        if change.merges:
            diff = Incoming.of(self._repo, parent, change.merges).own_edits(commit, self._settings)
        return Entry(change, diff, diff)

    def screen(self, entry: Entry) -> None:
        """Checks a change as it was written, which needs no merge."""
        self.check_breaker(entry)
        self.check_policy(entry, entry.written)
        self._check_not_reverted(entry, entry.written)
        entry.sources = compare(entry.written)

    def merge(self, entry: Entry, onto: str, ahead: Sequence[Resolving]) -> None:
        """Merges the change onto `onto`, unless that is done, and checks it as it would land."""
        repo, settings, regenerate = self._repo, self._settings, self._tip.runner.regenerate
        merged = (
            entry.merged
            if entry.passed_on == entry.merged.old == onto
            else merging.merge(repo, entry, onto, self._messages, settings, regenerate)
        )
        if merged is None:
            raise self._nothing_to_land(entry)
        entry.merged = merged
        # Git follows renames, so a change can land in other files than it was written in.
        # And the tool that regenerated a file may have written anything.
        if merged.paths != entry.written.paths or entry.regenerated:
            self.check_policy(entry, merged)
        # A link that has landed since can make one of the change's lead out, or the reverse.
        if merged.old != entry.written.old or entry.undoes:
            undone = entry.written if entry.undoes else None
            if violations := self._policy.link_violations(merged, undone):
                raise Rejection("policy", "refused", "\n".join(violations))
        self._check_not_reverted(entry, merged)
        merging.require_no_one_ahead(repo, settings, entry, ahead)

    def check_breaker(self, entry: Entry) -> None:
        """Defers ordinary work while the breaker is open."""
        now = breaker.load(self._state.journal)
        entry.notes["breaker"] = now.state
        if now.state == "open" and entry.change.kind == ChangeKind.WORK:
            raise Rejection("breaker", "deferred", f"The breaker is open. {now.reason}")

    def check_policy(self, entry: Entry, diff: Diff) -> None:
        """Refuses a change that breaks policy, and notes the holds that its diff calls for."""
        if entry.change.kind == ChangeKind.REVERT:
            if entry.undoes is None:
                raise Rejection("policy", "refused", "Colony reverts only commits that it landed.")
            return
        if violations := self._policy.violations(diff):
            raise Rejection("policy", "refused", "\n".join(violations))
        entry.holds = find_holds(DIFF_CHECKS, self._diff_input(diff, entry.change))

    def _check_not_reverted(self, entry: Entry, diff: Diff) -> None:
        reverted = self._state.now.saved.reverted
        if reverted and diff.files and not entry.undoes and diff.patch_id in reverted:
            title = reverted[diff.patch_id]
            reason = f'This very patch landed as "{title}" and was reverted. Do it another way.'
            raise Rejection("oscillation", "refused", reason)

    def _nothing_to_land(self, entry: Entry) -> Rejection:
        """Returns the rejection for a change that adds nothing to the branch: held, or empty."""
        given = self._diff_input(entry.written, entry.change)
        holds = [] if entry.undoes else bounded(find_holds(EMPTY_CHECKS, given))
        if covered(holds, entry.change):
            return Rejection("merge", "empty", why_empty(entry.written))
        reason = f"{holds[0].detail} That needs a second opinion."
        return Rejection("merge", "held", reason, holds=holds)

    def _diff_input(self, diff: Diff, change: Change) -> DiffInput:
        proofs = self._state.now.saved.proven.evidence.sensors
        origins = {proof.name: proof.origin for proof in proofs}
        return DiffInput(diff, change, self._tip.sensors, self._settings, origins)
