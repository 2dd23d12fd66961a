"""Sends a task back to its author: when a conversation goes on, and a person's late comments.

Whatever sends a change back puts its reason in the task's `feedback`. The next turn gets that as a
short follow-up if it can continue the last turn's conversation, and else in a fresh prompt.
"""

import hashlib

from colony.journal.events import TurnEnded
from colony.loop.agent_picker import Choice
from colony.plan.approaches import own_copy
from colony.plan.models import SELF, Actor, Conversation, Plan, Task
from colony.plan.operation import Operation
from colony.plan.tasks import add_follow_up, comment, find
from colony.text import clip, strip_controls

COMMENTS_BYTES = 3000
COMMENTED = "A person commented during the last turn, so its change was kept from the gate."


def conversation_left_by(end: TurnEnded, task: Task) -> Conversation | None:
    """Returns the conversation that a turn leaves to its task, if it is worth continuing."""
    if end.conversation is None or end.ending != "finished" or end.compacted:
        return None
    return Conversation(
        id=end.conversation,
        agent=end.agent,
        model=end.model,
        slot=end.slot,
        goal=end.goal,
        wording=_wording(task),
    )


def conversation_to_continue(task: Task, choice: Choice, goal: str) -> Conversation | None:
    """Returns the task's conversation, unless its agent, model, goal or wording has changed."""
    last, now = task.conversation, (choice.agent, choice.model, goal, _wording(task))
    return last if last and (last.agent, last.model, last.goal, last.wording) == now else None


def _wording(task: Task) -> str:
    wording = [task.title, task.description, *(each.description for each in task.subtasks)]
    return hashlib.sha256(ascii(wording).encode()).hexdigest()[:16]


def quote_comments(task: str, comments: list[str]) -> str:
    """Returns a person's comments as a list for their task's author."""
    listed = strip_controls("\n".join("- " + text.replace("\n", "\n  ") for text in comments))
    shown = clip(listed, COMMENTS_BYTES)
    return shown if shown == listed else f"{shown}\nRead the rest: `colony plan show {task}`."


def comments_objection(task: Task) -> str:
    """Returns the answer to `--status done` from an author who has not seen the new comments."""
    return (
        "A person has commented on it since you began:\n"
        f"{quote_comments(task.id, task.new_comments)}\nAct on that, then run "
        f"`colony plan update {task.id} --status done` again, even if nothing had to change."
    )


class HeedComments(Operation):
    """Clears the first `count` new comments of a task, which its author has now answered."""

    task: str
    iteration: int
    count: int

    def apply(self, plan: Plan, actor: Actor) -> str:
        del own_copy(find(plan, self.task), self.iteration).new_comments[: self.count]
        return ""


def pass_on_comments(task: Task, successor: Task) -> None:
    """Moves the comments that no agent has seen to the task that goes on in this one's place."""
    unseen, task.new_comments = task.new_comments, []
    if successor is not task:
        for text in unseen:
            comment(successor, Actor(), text)


def file_late_comments(plan: Plan, task: Task) -> None:
    """Makes a task, for the same author, of the comments that came while a change was gated."""
    text = f"A person commented on {task.id} too late for its change. Do what the comment asks."
    successor = add_follow_up(plan, SELF, task, text)
    successor.feedback = f"{task.id} was accepted before a person's comment reached its author."
    if last := task.conversation:
        successor.conversation = last.model_copy(update={"wording": _wording(successor)})
    pass_on_comments(task, successor)
