"""What went through the gate in one run."""

import json
from typing import NamedTuple

from colony.journal.events import UNCOUNTED, Decided, SensorState
from colony.journal.queries import field, load
from colony.journal.store import Journal
from colony.plan.models import Hold
from colony.reports import spend
from colony.reports.base import Page, View, newest
from colony.reports.event_text import reading, who


class LandingView(View):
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
    sensor_changes: list[str]
    attempts: int
    """The turns that it took its authors, in any run, but none lost to a limit or an outage."""
    spend: spend.Spend
    """Of those turns and their reviews."""
    reverted: bool


class Approved(View):
    at: float
    task: str | None
    iteration: int
    title: str
    by: str
    reason: str
    holds: list[Hold]
    author_reason: str
    result: str
    """What the gate then made of it."""


class Totals(View):
    """Lines and tests are those of the landings that have not been reverted since."""

    landed: int
    reverted: int
    refused: int
    added: int
    removed: int
    tests_added: int


class Decision(NamedTuple):
    """The few fields of a Decided that totals need; a run can have thousands."""

    seq: int
    iteration: int
    at: float
    result: str
    undoes: str | None
    commit: str | None
    approved: bool
    flaky: str | None
    """A list, as JSON."""
    added: int
    removed: int
    tests_added: int


class Decisions:
    def __init__(self, journal: Journal, run: int) -> None:
        self._journal = journal
        sizes = ", ".join(f"ifnull({field(n)}, 0)" for n in ("added", "removed", "tests_added"))
        rows = journal.query(
            f"""SELECT seq, iteration, {field("at")}, {field("result")},
                CASE {field("change.kind")} WHEN 'revert' THEN {field("change.commit")} END,
                {field("commit")}, {field("change.approval")} IS NOT NULL,
                {field("flaky")}, {sizes}
            FROM events WHERE kind = 'Decided' AND run = ? ORDER BY seq""",
            (run,),
        )
        self.all = [Decision(*row) for row in rows]
        self.landed = [one for one in self.all if one.result == "landed" and not one.undoes]
        self.reverts = [one for one in self.all if one.result == "landed" and one.undoes]
        self.refused = [one for one in self.all if one.result in ("refused", "conflict")]
        later = journal.query(
            f"""SELECT {field("change.commit")} FROM events WHERE kind = 'Decided' AND run > ?
            AND {field("change.kind")} = 'revert' AND {field("result")} = 'landed' """,
            (run,),
        )
        self._undone = {one.undoes for one in self.reverts} | {commit for (commit,) in later}

    def totals(self) -> Totals:
        kept = [one for one in self.landed if one.commit not in self._undone]
        return Totals(
            landed=len(self.landed),
            reverted=len(self.landed) - len(kept),
            refused=len(self.refused),
            added=sum(one.added for one in kept),
            removed=sum(one.removed for one in kept),
            tests_added=sum(one.tests_added for one in kept),
        )

    def flaky(self) -> set[str]:
        return {name for one in self.all if one.flaky for name in json.loads(one.flaky)}

    def landings(self, limit: int | None) -> Page[LandingView]:
        events = load(self._journal, [one.seq for one in newest(self.landed, limit)], Decided)
        return Page[LandingView](items=list(map(self._landing, events)), total=len(self.landed))

    def approvals(self, limit: int | None) -> Page[Approved]:
        # A change that the gate put off comes back with the same approval.
        seqs = sorted({one.iteration: one.seq for one in self.all if one.approved}.values())
        items = [
            Approved(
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
            for event in load(self._journal, newest(seqs, limit), Decided)
            for change in [event.change]
            if change.approval
        ]
        return Page[Approved](items=items, total=len(seqs))

    def _landing(self, event: Decided) -> LandingView:
        change = event.change
        column, value = ("task", change.task) if change.task else ("iteration", change.iteration)
        turns = spend.by_role(self._journal, f"{column} = ? AND seq < ?", (value, event.seq))
        (attempts,) = self._journal.query(
            f"""SELECT count(*) FROM events WHERE {column} = ? AND seq < ? AND +kind = 'TurnEnded'
            AND {field("role")} = ? AND {field("ending")} NOT IN {UNCOUNTED}""",
            (value, event.seq, change.role),
        )[0]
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
            sensor_changes=sensor_changes(event.before, event.after),
            attempts=max(attempts, 1),
            spend=spend.total(turns.values()),
            reverted=event.commit in self._undone,
        )


def sensor_changes(before: list[SensorState], after: list[SensorState]) -> list[str]:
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
