"""What one `colony plan` call asks for: one command, or the lines of a batch."""

from collections.abc import Iterator
from contextlib import contextmanager

from colony.errors import ColonyError
from colony.operations.commands import Create, LeaveSignal, Update
from colony.plan.dependencies import Cycle, chains
from colony.plan.lifecycle import block_dependents
from colony.plan.limits import BATCH_COMMANDS, BATCH_READS, check_count
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.plan.permissions import is_agent, turn_of
from colony.plan.roles import rules
from colony.plan.tasks import find, number
from colony.text import one_line

Step = tuple[int, Operation]
"""An operation and the line of the batch that asked for it; 0 outside a batch."""

ID_FIELDS = ("id", "after", "not_after")
"""Where an operation may use a name from `create --as`."""


@contextmanager
def at_line(line_number: int) -> Iterator[None]:
    """Puts the batch's line number into any error raised inside."""
    try:
        yield
    except ColonyError as error:
        if not line_number:
            raise
        fix = f"{error.fix} Nothing in the batch was applied.".strip()
        raise ColonyError(f"Line {line_number}: {error.cause}", fix) from error


class Batch(Operation):
    """Several operations, applied all or none."""

    steps: list[Step]

    def apply(self, plan: Plan, actor: Actor) -> str:
        check_count(len(self.steps), "commands in one batch", BATCH_COMMANDS)
        check_count(sum(step.reads_only for _, step in self.steps), "reads", BATCH_READS)
        names: dict[str, str] = {}
        edges: dict[tuple[str, str], int] = {}
        lines = []
        written = False
        tasks = len(plan.tasks)
        for line_number, operation in self.steps:
            with at_line(line_number):
                if not operation.reads_only:
                    turn_of(plan, actor)
                    _check_only_signals(actor, operation)
                    written = True
                elif written:
                    block_dependents(plan)
                operation = _resolved(operation, names)
                if isinstance(operation, Create):
                    lines.append(_create(plan, actor, operation, names))
                else:
                    lines.append(self.apply_step(plan, actor, operation))
                if isinstance(operation, Update):
                    for needed in operation.after:
                        edges[find(plan, operation.id).id, find(plan, needed).id] = line_number
                check_count(len(plan.tasks) - tasks, "new tasks in one batch", BATCH_COMMANDS)
        if edges:
            _refuse_cycle(plan, edges)
        return "\n".join(lines)

    def apply_step(self, plan: Plan, actor: Actor, operation: Operation) -> str:
        """Applies one step other than `create`. A subclass may record it."""
        return operation.apply(plan, actor)


def _check_only_signals(actor: Actor, operation: Operation) -> None:
    if rules(actor.role).only_signals and not isinstance(operation, LeaveSignal):
        raise ColonyError(
            f"A {actor.role} turn only leaves signals.",
            'Use: signal KIND "what and where" --path FILE.',
        )


def _create(plan: Plan, actor: Actor, create: Create, names: dict[str, str]) -> str:
    """Creates a task, or finds its duplicate, and records its `--as` name in `names`."""
    if is_agent(actor) or plan.signals:
        from colony.operations.duplicates import file_task

        task, reply = file_task(plan, actor, create)
    else:
        reply = create.apply(plan, actor)
        task = plan.tasks[-1]
    if (name := create.name) is not None:
        if name in names or number(name[:30]):
            raise ColonyError(f"The name {one_line(name)} is taken, or looks like an id.")
        names[name] = task.id
    return reply


def _refuse_cycle(plan: Plan, edges: dict[tuple[str, str], int]) -> None:
    """Raises if the batch made a cycle, naming the last line that added to it."""
    try:
        chains(plan.tasks)
    except Cycle as cycle:
        with at_line(max(edges.get(edge, 0) for edge in cycle.edges)):
            raise


def _resolved(operation: Operation, names: dict[str, str]) -> Operation:
    """Returns the operation with each name from `create --as` replaced by its task's id."""
    if not names:
        return operation
    ids = {
        field: [names.get(id, id) for id in value]
        if isinstance(value, list)
        else names.get(value, value)
        for field, value in operation
        if field in ID_FIELDS
    }
    return operation.model_copy(update=ids)
