"""What the votes on a task add up to."""

from typing import NamedTuple

from colony.plan.models import FINISHED, PERSON, Task, TaskKind
from colony.plan.roles import Role

SHELVED_AT = -2


class Tally(NamedTuple):
    """The sum of a task's votes, and whether they shelve it."""

    net: int
    person: int
    """The person's latest vote, or 0."""
    shelved: bool


NO_VOTES = Tally(0, 0, False)


def tally(task: Task) -> Tally:
    """Adds up a task's votes: each voter's latest, and every imported one."""
    if not task.votes:
        return NO_VOTES
    person = agents = 0
    since_validator = None
    voters = set()
    position = len(task.votes)
    for vote in reversed(task.votes):
        position -= 1
        if vote.role == PERSON:
            person = person or vote.value
        elif position < task.imported_votes or vote.iteration not in voters:
            voters.add(vote.iteration)
            if since_validator is None and vote.role == Role.VALIDATOR and vote.value > 0:
                since_validator = agents
            agents += vote.value
    # A validator's +1 takes a task off the shelf, and only later votes can put it back.
    against = agents if since_validator is None else max(agents, since_validator)
    by_agents = against <= SHELVED_AT and task.kind != TaskKind.REPAIR
    voted_out = person < 0 if person else by_agents
    return Tally(agents + person, person, voted_out and task.status not in FINISHED)
