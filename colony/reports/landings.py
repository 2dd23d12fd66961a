"""The report's part on what went through the gate: landings and approvals."""

import json
from collections import Counter

from colony.journal import queries
from colony.journal.events import Decided, SensorState
from colony.journal.store import Journal
from colony.plan.models import Hold, Noticing
from colony.project.standing import Standing
from colony.reports import phrases, spend
from colony.reports.base import Page, View, newest, short
from colony.reports.document import Item, Quote, Section, Tone
from colony.reports.event_text import reading, who
from colony.reports.noticing import noticing_facts
from colony.text import one_line, plural


class LandingView(View):
    """One change that landed, with what it took."""

    at: float
    task: str | None
    iteration: int
    role: str
    title: str
    commit: str | None
    files: int
    added: int
    removed: int
    tests_added: int
    """New tests that pass."""
    noticing: Noticing | None = None
    sensor_changes: list[str]
    attempts: int
    """Its authors' turns in any run, follow-ups included, except those that were cut short."""
    spend: spend.Spend
    """The spend of those turns and of their reviews."""
    reverted: bool
    removed_by_hand: bool = False
    """A person has taken it off the branch."""
    rewritten_as: str | None = None
    """The commit that has it now, if a person has rebased or squashed the branch."""


class ApprovalView(View):
    """A held change that a reviewer or a person approved."""

    at: float
    task: str | None
    iteration: int
    title: str
    by: str
    reason: str
    holds: list[Hold]
    author_reason: str
    result: str
    """The gate's result for the change after the approval."""


class OtherCommit(View):
    """A commit on the branch that Colony did not land, such as a person's."""

    commit: str
    subject: str


class Totals(View):
    """The report's counts. Lines and tests are those of the landings that the branch still has."""

    landed: int
    reverted: int
    removed_by_hand: int = 0
    refused: int
    conflicts: int = 0
    added: int
    removed: int
    tests_added: int


class GateDecisions:
    """What the gate decided in one run or on the whole branch, sorted by result."""

    def __init__(self, journal: Journal, run: int | None, branch: Standing | None) -> None:
        """Reads one `run`, or with None all runs.

        For all runs, the landings that the base has already are left out, unless that is every one.
        """
        self._journal = journal
        every = range(min(journal.run, 1), journal.run + 1)
        self.runs: queries.Runs = every if run is None else run
        self.all = queries.decided_rows(journal, self.runs)
        self.left_out: set[str] = set()
        if run is None and branch and branch.in_base:
            self._leave_out(branch)
        self.landed = [one for one in self.all if one.result == "landed" and not one.undoes]
        self.reverts = [one for one in self.all if one.result == "landed" and one.undoes]
        self.conflicts = [one.seq for one in self.all if one.result == "conflict"]
        by_gate = [one.seq for one in self.all if one.result == "refused"]
        self.refusals = [*by_gate, *queries.refused_holds(journal, self.runs)]
        """The sequence numbers of the refusals by the gate, a reviewer or a person."""
        later = queries.reverted_after(journal, queries.last_of(self.runs))
        self._undone = {one.undoes for one in self.reverts} | later
        self._removed = branch.removed - self._undone if branch else set()
        self._rewritten = branch.rewritten if branch else {}

    def _leave_out(self, branch: Standing) -> None:
        """Drops the merged landings, and the runs whose work is all in the base."""
        merged = branch.in_base
        landings = [one for one in self.all if one.result == "landed"]
        done = [one.run for one in landings if one.commit in merged]
        to_merge = [one.run for one in landings if branch.commit_of(one.commit or "")]
        if to_merge and done:
            first = min(to_merge[0], done[-1] + 1)
            self.runs, self.left_out = range(first, self._journal.run + 1), merged
            self.all = [one for one in self.all if one.run >= first and one.commit not in merged]

    def landed_by_run(self) -> Counter[int]:
        return Counter(one.run for one in self.landed)

    def totals(self) -> Totals:
        standing = [one for one in self.landed if one.commit not in self._undone]
        kept = [one for one in standing if one.commit not in self._removed]
        return Totals(
            landed=len(self.landed),
            reverted=len(self.landed) - len(standing),
            removed_by_hand=len(standing) - len(kept),
            refused=len(self.refusals),
            conflicts=len(self.conflicts),
            added=sum(one.added for one in kept),
            removed=sum(one.removed for one in kept),
            tests_added=sum(one.tests_added for one in kept),
        )

    def flaky(self) -> set[str]:
        """Returns the tests that the runs found to be flaky."""
        return {name for one in self.all if one.flaky for name in json.loads(one.flaky)}

    def landings(self, limit: int | None) -> Page[LandingView]:
        events = queries.load(
            self._journal, [one.seq for one in newest(self.landed, limit)], Decided
        )
        return Page[LandingView](items=list(map(self._landing, events)), total=len(self.landed))

    def approvals(self, limit: int | None) -> Page[ApprovalView]:
        """Returns the newest held changes that were approved, each once."""
        # A change that the gate put off comes back with the same approval.
        seqs = sorted({one.iteration: one.seq for one in self.all if one.approved}.values())
        items = [
            ApprovalView(
                at=event.at,
                task=change.task,
                iteration=change.iteration,
                title=change.title,
                by=who(change.approval),
                reason=change.approval.reason,
                holds=change.holds,
                author_reason=change.note,
                result=event.result,
            )
            for event in queries.load(self._journal, newest(seqs, limit), Decided)
            for change in [event.change]
            if change.approval
        ]
        return Page[ApprovalView](items=items, total=len(seqs))

    def _landing(self, event: Decided) -> LandingView:
        change = event.change
        return LandingView(
            at=event.at,
            task=change.task,
            iteration=change.iteration,
            role=change.role,
            title=change.title,
            commit=event.commit,
            files=len(event.files),
            added=event.added,
            removed=event.removed,
            tests_added=event.tests_added,
            noticing=change.noticing,
            sensor_changes=sensor_changes(event.before, event.after),
            attempts=max(queries.count_author_turns(self._journal, event), 1),
            spend=spend.of_landing(self._journal, event),
            reverted=event.commit in self._undone,
            removed_by_hand=event.commit in self._removed,
            rewritten_as=self._rewritten.get(event.commit or ""),
        )


def sensor_changes(before: list[SensorState], after: list[SensorState]) -> list[str]:
    """Returns one line for each sensor whose reading changed, such as "tests: 40 → 46 passed"."""
    earlier = {sensor.name: sensor for sensor in before}
    changes = []
    for new in after:
        old = earlier.get(new.name)
        if old is None:
            changes.append(f"{new.name}: {reading(new)}")
        elif reading(old) == reading(new):
            continue
        elif new.kind == "junit" and "could-not-run" not in (old.result, new.result):
            counts = [
                (n, getattr(old, n), getattr(new, n)) for n in ("passed", "failed", "skipped")
            ]
            moved = (f"{was:,} → {now:,} {name}" for name, was, now in counts if was != now)
            changes.append(f"{new.name}: {', '.join(moved)}")
        else:
            changes.append(f"{new.name}: {reading(old)} → {reading(new)}")
    return changes


def landings_section(landings: Page[LandingView], how: str, *, counts_tests: bool) -> Section:
    items = [_landing_item(landing, counts_tests) for landing in landings.items]
    title = f"What landed ({landings.total:,})"
    return Section(title, items, more=phrases.more(landings, how), name="landed")


def landing_label(one: LandingView) -> tuple[str, Tone]:
    """Returns the commit that has a landing now, or the word for what became of it."""
    if one.reverted or one.removed_by_hand:
        return "reverted" if one.reverted else "removed", "bad"
    return short(one.rewritten_as or one.commit), "good"


def tests_added_facts(added: int, counts_tests: bool) -> list[str]:
    """Returns a phrase such as "3 tests added"; nothing for none, unless a sensor counts tests."""
    return [f"{plural(added, 'test')} added"] if added or counts_tests else []


def _landing_item(one: LandingView, counts_tests: bool) -> Item:
    moved = one.reverted or one.removed_by_hand or one.rewritten_as
    facts = [
        *([f"landed as {short(one.commit)}"] if moved else []),
        *([] if one.task else [f"by the {one.role}"]),
        f"+{one.added:,} -{one.removed:,} in {plural(one.files, 'file')}",
        *tests_added_facts(one.tests_added, counts_tests),
        *noticing_facts(one.noticing),
        *one.sensor_changes,
        f"written in {plural(one.attempts, 'turn')}",
        one.spend.text,
    ]
    title = phrases.named(one.task, one.title)
    return Item(title, *landing_label(one), facts, diff=one.commit or "")


def other_commits(branch: Standing | None, limit: int | None) -> Page[OtherCommit]:
    """Returns the commits that a merge would bring besides the landings, oldest first."""
    if branch is None:
        return Page[OtherCommit]()
    shown = [*branch.others.items()][:limit][::-1]
    items = [OtherCommit(commit=commit, subject=subject) for commit, subject in shown]
    return Page[OtherCommit](items=items, total=branch.other_count)


def other_commits_section(commits: Page[OtherCommit]) -> Section:
    items = [Item(one_line(one.subject), short(one.commit), "warn") for one in commits.items]
    text = "A merge brings these too. Colony did not land them."
    title, more = f"Other commits ({commits.total:,})", phrases.more(commits, "git log")
    return Section(title, items, text if items else "", more=more)


def approvals_section(
    approvals: Page[ApprovalView], how: str, detailed: int, whole: bool = False
) -> Section:
    """Lists the approved changes: the newest `detailed` with their evidence, the rest by name."""
    brief = len(approvals.items) - detailed
    items = [
        _approval_in_brief(one) if index < brief else _approval_item(one, whole)
        for index, one in enumerate(approvals.items)
    ]
    title = f"Approved exceptions ({approvals.total:,})"
    return Section(title, items, more=phrases.more(approvals, how))


def _approval_in_brief(one: ApprovalView) -> Item:
    facts = [f"by {one.by}", phrases.hold_names(one.holds)]
    return Item(phrases.named(one.task, one.title), "approved", "warn", facts)


def _approval_item(one: ApprovalView, whole: bool) -> Item:
    quotes = phrases.hold_quotes(one.holds, one.author_reason, whole)
    if one.reason:
        quotes.append(Quote("The approver's reason", phrases.cut(one.reason, whole)))
    after = {"landed": "then landed", "empty": "nothing to land"}.get(one.result)
    facts = [f"by {one.by}", after or f"then {one.result} at the gate"]
    return Item(phrases.named(one.task, one.title), "approved", "warn", facts, quotes=quotes)
