"""The steps that a change passes before any sensor runs. Each raises Stop if it does not."""

from dataclasses import dataclass

from colony.gate import breaker, merging
from colony.gate.entry import Entry, Rejection
from colony.gate.policy import Policy
from colony.gate.state import GateState
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.plan.models import Change, ChangeKind


@dataclass
class Admission:
    repo: Repo
    memory: GateState
    rules: Policy

    def enter(self, change: Change) -> Entry:
        commit, parent = change.commit, next(iter(self.repo.parents(change.commit)), change.commit)
        if change.kind == ChangeKind.REVERT:
            backwards = Diff(self.repo, commit, parent)
            return Entry(change, backwards, backwards, undoes=self.memory.landing_of(commit))
        edit = Diff(self.repo, parent, commit)
        return Entry(change, edit, edit)

    def breaker(self, entry: Entry) -> None:
        state = breaker.load(self.memory.journal)
        entry.notes["breaker"] = state.state
        if state.state == "open" and entry.change.kind == ChangeKind.WORK:
            raise Rejection("breaker", "deferred", f"The breaker is open. {state.reason}")

    def policy(self, entry: Entry, edit: Diff) -> None:
        if entry.change.kind == ChangeKind.REVERT:
            if entry.undoes is None:
                raise Rejection("policy", "refused", "Colony reverts only commits that it landed.")
            return
        ruling = self.rules.check(edit, self.memory.ledger.sensors)
        if ruling.faults:
            raise Rejection("policy", "refused", "\n".join(ruling.faults[:20]))
        entry.holds = ruling.holds

    def oscillation(self, entry: Entry, edit: Diff) -> None:
        reverted = self.memory.ledger.reverted
        if reverted and edit.files and not entry.undoes and edit.patch_id in reverted:
            title = reverted[edit.patch_id]
            reason = f'This very patch landed as "{title}" and was reverted. Do it another way.'
            raise Rejection("oscillation", "refused", reason)

    def merge(self, entry: Entry, onto: str) -> None:
        entry.merged = merging.merge(self.repo, entry, onto, self.rules.secrets)
        # Git follows renames, so a change can land in other files than it was written in.
        if entry.merged.paths != entry.written.paths:
            self.policy(entry, entry.merged)
        self.oscillation(entry, entry.merged)
