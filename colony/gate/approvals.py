"""Finds the holds of a change that has passed, and whether an approval covers them."""

import re
from collections.abc import Sequence

from colony.gate.candidate import Candidate, hold_input
from colony.gate.entry import Entry, Rejection
from colony.gate.noticing import check_noticing, told_nothing
from colony.gate.tip import Tip
from colony.holds.checks import SENSOR_CHECKS, find_holds
from colony.holds.hold import HoldKind, approved, bounded
from colony.holds.unproven import request_for_test, unproven_holds
from colony.plan.models import Change, Hold
from colony.text import join_first, one_line

_NAMED_BY_SUBJECT = (HoldKind.TEST_GONE, HoldKind.TEST_SKIPPED)
_PLACES = re.compile(r"(?<=\.)([a-z]+)(?::\d+)+|\bline \d+|(?<= at )0x[0-9a-f]+")
_CUT = re.compile(r"^[-+ ].*…$|…\Z", re.MULTILINE)
_UNLISTED = re.compile(r"[\d,]+ more \(\w+\)")
GROWTH = 1.1
"""How much a change that was approved for its size may grow."""


def require_approval(tip: Tip, batch: Sequence[Entry], candidate: Candidate) -> list[Hold]:
    """Returns a passing candidate's holds if all are approved, and otherwise raises a Rejection."""
    given = hold_input(tip.runner, tip.state, tip.settings, candidate, batch[0].undoes)
    found = find_holds(SENSOR_CHECKS, given)
    _check_again(tip, batch, candidate)
    listed = [hold for entry in batch for hold in entry.holds]
    if given.unseen:  # The unseen hold says more, and no test could lift the unproven one.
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


def _check_again(tip: Tip, batch: Sequence[Entry], candidate: Candidate) -> None:
    """Checks again what the tests notice of each change, where the first check fell short.

    That is where it reached no verdict, or ran without the sensors that the batch brings.
    """
    runner = tip.runner.apart()
    proven = candidate.coverage.proven or tip.state.now.saved.proven
    for entry in batch:
        found = entry.change.noticing
        is_settled = entry.change.approval and not entry.change.approved_earlier
        if found is None or is_settled:
            continue
        if candidate.new_sensors and (found.unnoticed or found.untried or found.trouble):
            baselines = candidate.baselines_after()
        elif told_nothing(found) and candidate.before:
            baselines = dict(candidate.before)
        else:
            continue
        found = check_noticing(runner, tip, entry.merged, baselines, proven)
        entry.change = entry.change.model_copy(update={"noticing": found})
        others = [hold for hold in entry.holds if hold.kind != HoldKind.UNPROVEN]
        entry.holds = others + unproven_holds(found, tip.settings.gate)


def covered(holds: Sequence[Hold], change: Change) -> bool:
    """Returns whether the change's approval covers every one of the holds.

    An earlier approval covers only the same loss, since the author has edited the change since and
    could have taken more from the same test.
    """
    if not approved(holds, change):
        return False
    if not change.approved_earlier:
        return True
    earlier = {(hold.kind, hold.subject): hold for hold in change.holds}
    return all(_same_loss(earlier[hold.kind, hold.subject], hold) for hold in holds)


def _same_loss(old: Hold, new: Hold) -> bool:
    """Returns whether a hold found now takes away no more than the one that was approved."""
    if new.kind in _NAMED_BY_SUBJECT:
        return True
    sizes = [re.match(r"([\d,]+) lines", hold.detail) for hold in (old, new)]
    if new.kind == HoldKind.LARGE_DIFF and all(sizes):
        was, now = (int(size[1].replace(",", "")) for size in sizes if size)
        return now <= was * GROWTH
    # If the hold is cut short, the part that it does not show may have grown.
    shows_all = not (_CUT.search(new.detail) or _UNLISTED.fullmatch(new.subject))
    return shows_all and _loss(old.detail) == _loss(new.detail)


def _loss(detail: str) -> str:
    """Returns a detail without line numbers, addresses, or the context of its diff."""
    lines = detail.split("\n")
    if any(line[:1] in ("-", "+") for line in lines):
        lines = [line for line in lines if line[:1] != " " and line != "…"]
    return _PLACES.sub("", "\n".join(lines))
