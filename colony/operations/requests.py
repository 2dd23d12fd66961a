"""Carries out a `colony plan` call, here or through an inbox."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from colony.errors import ColonyError
from colony.operations import commands, findings, promises
from colony.operations.batch import Batch, Step
from colony.operations.commands import LeaveSignal
from colony.operations.queries import Query
from colony.operations.verdicts import CheckOut, GiveVerdict
from colony.plan.limits import REQUEST_BYTES
from colony.plan.models import PERSON, Actor
from colony.plan.operation import Operation
from colony.plan.parsing import first_fault

if TYPE_CHECKING:
    from colony.plan.store import PlanStore

AGENT_OPERATIONS: tuple[type[Operation], ...] = (
    Query,
    commands.Create,
    commands.Update,
    commands.Claim,
    commands.CastVote,
    commands.AddComment,
    commands.EditSubtask,
    commands.Split,
    GiveVerdict,
    CheckOut,
    LeaveSignal,
    findings.NotReproduced,
    findings.JudgeMatch,
    promises.ListPromises,
    promises.AddPromise,
    promises.EditPromise,
    promises.NameTests,
    promises.NoteTried,
)
"""The only operations that an inbox accepts."""


def perform(store: "PlanStore", steps: Sequence[Step], actor: Actor) -> str:
    """Applies the steps as this actor, and returns what to print."""
    batch = Batch.model_construct(steps=list(steps))
    if all(operation.reads_only for _, operation in steps):
        return batch.apply(store.read(), actor)
    if actor.role == PERSON and any(operation.is_decision for _, operation in steps):
        from colony.operations.journaling import decide  # agents' calls need not load SQLite

        return decide(store, steps, actor)
    return store.apply([batch], actor)[0]


def encode(steps: Sequence[Step]) -> str:
    """Returns the steps as a request for an inbox."""
    return json.dumps([[line, type(step).__name__, dict(step)] for line, step in steps])


def send(inbox: Path, steps: Sequence[Step]) -> str:
    """Has the coordinator perform the steps of an agent, through its inbox."""
    from colony.operations.inbox import ask

    reply = json.loads(ask(inbox, encode(steps)))
    if "cause" in reply:
        raise ColonyError(reply["cause"], reply.get("fix", ""))
    return str(reply["output"])


def respond(store: "PlanStore", request: str, actor: Actor) -> str:
    """Performs an agent's request as `actor`, whom the coordinator names and never the request."""
    try:
        return json.dumps({"output": perform(store, _decode(request), actor)})
    except ColonyError as error:
        return refusal(error)


def marks_done(request: str, reply: str) -> bool:
    """Returns whether a request was carried out, and set a task's status to done."""
    return "output" in json.loads(reply) and any(
        isinstance(step, commands.Update) and step.status == "done" for _, step in _decode(request)
    )


def with_note(reply: str, note: str) -> str:
    """Returns a successful reply, with a paragraph added to what it prints."""
    return json.dumps({"output": f"{json.loads(reply)['output']}\n{note}"}) if note else reply


def refusal(error: ColonyError) -> str:
    """Returns the reply that makes the agent's command fail with this error."""
    return json.dumps({"cause": error.cause, "fix": error.fix})


def _decode(request: str) -> list[Step]:
    allowed = {operation.__name__: operation for operation in AGENT_OPERATIONS}
    try:
        if len(request) > REQUEST_BYTES:
            raise ValueError("too long")
        return [
            (int(line), allowed[name].model_validate(fields))
            for line, name, fields in json.loads(request)
        ]
    except ValidationError as error:
        raise ColonyError(f"The request is not valid: {first_fault(error)}.") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise ColonyError(
            "That is not a request that an agent can make.", "Use the `colony plan` commands."
        ) from error
