"""Whether an approval covers a change's holds, if it was given for the task's previous change."""

import re
from collections.abc import Sequence

from colony.holds.hold import HoldKind, approved
from colony.plan.models import Change, Hold

_NAMED_BY_SUBJECT = (HoldKind.TEST_GONE, HoldKind.TEST_SKIPPED)
_PLACES = re.compile(r"(?<=\.)([a-z]+)(?::\d+)+|\bline \d+|(?<= at )0x[0-9a-f]+")
_CUT = re.compile(r"^[-+ ].*…$|…\Z", re.MULTILINE)
_UNLISTED = re.compile(r"[\d,]+ more \(\w+\)")
GROWTH = 1.1
"""How much a change that was approved for its size may grow."""


def covered(holds: Sequence[Hold], change: Change) -> bool:
    """Whether every hold is approved.

    An earlier approval covers only the same loss, since the author has edited the change since and
    could have taken more from the same test.
    """
    if not (approved(holds, change) and change.approved_earlier):
        return approved(holds, change)
    earlier = {(hold.kind, hold.subject): hold for hold in change.holds}
    return all(_same_loss(earlier[hold.kind, hold.subject], hold) for hold in holds)


def _same_loss(old: Hold, new: Hold) -> bool:
    if new.kind in _NAMED_BY_SUBJECT:
        return True
    sizes = [re.match(r"([\d,]+) lines", hold.detail) for hold in (old, new)]
    if new.kind == HoldKind.LARGE_DIFF and all(sizes):
        was, now = (int(size[1].replace(",", "")) for size in sizes if size)
        return now <= was * GROWTH
    # What a hold leaves out may have grown.
    shows_all = not (_CUT.search(new.detail) or _UNLISTED.fullmatch(new.subject))
    return shows_all and _loss(old.detail) == _loss(new.detail)


def _loss(detail: str) -> str:
    """Returns a detail without line numbers, addresses, or the context of its diff."""
    lines = detail.split("\n")
    if any(line[:1] in ("-", "+") for line in lines):
        lines = [line for line in lines if line[:1] != " " and line != "…"]
    return _PLACES.sub("", "\n".join(lines))
