"""What an implementer's prompt says of the other tasks, so that it need not ask."""

from heapq import nsmallest

from colony.plan.areas import tidy, zone
from colony.plan.models import FINISHED, Plan, Task
from colony.plan.tasks import lookup
from colony.text import bullets_within, join_first, one_line

# In bytes.
OTHERS = 700
DEPENDENCIES = 400


def other_tasks(plan: Plan, task: Task) -> str:
    """Lists the other unfinished tasks, the nearest to this one first.

    Neither the lines nor their order show votes, so that the turn's own are independent.
    """
    zones = {zone(tidy(path)) for path in task.paths}
    others = [each for each in plan.tasks if each.status not in FINISHED and each.id != task.id]

    def distance(other: Task) -> tuple[bool, bool]:
        near = bool(zones) and any(zone(tidy(path)) in zones for path in other.paths[:5])
        return task.id not in other.depends_on, not near

    listed = bullets_within(map(_line, nsmallest(OTHERS // 10, others, key=distance)), OTHERS)
    more = len(others) - len(listed.splitlines())
    return f"{listed}\nand {more:,} more: `colony plan summary`" if more else listed


def _line(task: Task) -> str:
    after = f"after {join_first(task.depends_on, 3)}" if task.depends_on else ""
    remarks = "; ".join(filter(None, ["" if task.status == "open" else task.status, after]))
    return f"{task.id} {one_line(task.title, 90)}" + (remarks and f" ({remarks})")


def landed_dependencies(plan: Plan, task: Task) -> str:
    """Lists the commit and the files of each task that this one waited for, the latest first."""
    needed = filter(None, (lookup(plan, id) for id in reversed(task.depends_on)))
    return bullets_within(
        (
            f"{each.id} {one_line(each.title, 60)} (`git show {each.done.commit[:10]}`): "
            + join_first(each.touched, 4)
            for each in needed
            if each.done and each.done.commit
        ),
        DEPENDENCIES,
    )
