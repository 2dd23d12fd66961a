"""What one review is given, and how much makes a review or a simplifier worth a turn. Pure."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from colony.plan.models import Change, Plan, Unread
from colony.plan.permissions import judged_by
from colony.text import one_line

# In lines of code.
REVIEW_FIRST = 500
"""With this much unread, a review goes before the next task."""
REVIEW_IF_IDLE = 250
"""With this much unread, a review takes a worker that has nothing else to do."""
REVIEW_AT_END = 10
"""With less than this unread at the end, the validator reads it instead of a reviewer."""
SIMPLIFY_FIRST = 1500
SIMPLIFY_IF_IDLE = 750

HOLDS = 4
"""The most held changes in one review."""
MISSES = 2
"""After so many reviews of a landing have broken down, the run goes on without one."""


@dataclass(frozen=True)
class Capacity:
    """How much one turn is given to read."""

    landings: int
    lines: int
    prompt_bytes: int
    largest: int = sys.maxsize
    """A landing counts for no more lines than this, so that a very large one fits too."""


REVIEW = Capacity(12, 800, 1800, largest=700)
BESIDE_HOLDS = Capacity(6, 300, 200)
BESIDE_VALIDATION = Capacity(12, REVIEW_AT_END - 1, 300)


def unassigned(plan: Plan) -> list[Unread]:
    """Returns the unread landings that no turn has, the least proven first, then the oldest."""
    taken = {commit for turn in plan.turns for commit in turn.reads}
    free = (each for each in plan.unread if each.commit not in taken and each.misses < MISSES)
    return sorted(free, key=lambda each: -each.doubt)


def portion(landings: Sequence[Unread], capacity: Capacity) -> list[Unread]:
    """Returns the landings that fit in one turn. One whose review broke down counts double."""
    taken: list[Unread] = []
    places, lines, room = capacity.landings, capacity.lines, capacity.prompt_bytes
    for each in landings:
        weight = 1 + each.misses
        size, text = min(each.lines * weight, capacity.largest), len(entry(each).encode()) + 1
        if weight <= places and size <= lines and text <= room:
            taken.append(each)
            places, lines, room = places - weight, lines - size, room - text
        if not places:
            break
    return taken


def total_lines(landings: Sequence[Unread]) -> int:
    return sum(each.lines for each in landings)


def entry(landing: Unread) -> str:
    """Returns a landing's line in a prompt."""
    name = f"- {landing.commit[:10]} {one_line(landing.task or '', 20)}".rstrip()
    return f"{name}: {one_line(landing.remarks, 400)}" if landing.remarks else name


def holds_to_judge(plan: Plan, held: Sequence[Change], *, one_author: bool) -> list[Change]:
    """Returns the held changes for the next review.

    While one review of holds runs, further ones gather for the next, until they would fill it.
    """
    taken = [change.task for turn in plan.turns for change in judged_by(plan, turn)]
    free = [change for change in held if change.task not in taken]
    if not free or (taken and len(free) < HOLDS):
        return []
    if free[0].judge_alone:
        return free[:1]
    same = [change for change in free if not one_author or change.agent == free[0].agent]
    return [change for change in same if not change.judge_alone][:HOLDS]
