"""What the start and the end of a turn do to the plan."""

from datetime import UTC, datetime

from colony.errors import ColonyError
from colony.git.message import revise, shorten, split_footers
from colony.journal.events import UNCOUNTED, Judged, Noted, TurnEnded
from colony.journal.store import Journal
from colony.loop.attempts import (
    AttemptOutcome,
    attempt_outcome,
    is_claimed_by,
    is_returned,
    is_set_aside,
    reviewed_change,
    submits,
    verdict_of,
)
from colony.loop.fan_out import end_approach
from colony.loop.follow_up import COMMENTED, conversation_left_by, pass_on_comments
from colony.loop.replanning import end_planning
from colony.loop.reviews import SIMPLIFY_FIRST
from colony.loop.unread import end_reading
from colony.operations.decisions import send_back
from colony.plan import lifecycle
from colony.plan.approaches import is_superseded, own_copy
from colony.plan.left_out import left_out_text, restore_command
from colony.plan.models import (
    SELF,
    Actor,
    ApproachResult,
    Approval,
    Change,
    ChangeKind,
    LeftOut,
    LogEntry,
    Noticing,
    Plan,
    Task,
    TaskKind,
    Turn,
)
from colony.plan.operation import Operation
from colony.plan.permissions import judged_by
from colony.plan.roles import Role, rules
from colony.plan.store import PlanStore
from colony.plan.tasks import comment, find, lookup
from colony.sensors.layout import is_product_code
from colony.settings import Limits
from colony.text import join_first

TOUCHED = 50
NOTE_BYTES = 2000
HANDED_TESTS = (
    "The worktree has the new tests of the turn that filed this task. Make this task's pass, keep "
    "those that pass already, and take out the other failing ones: their tasks have them too, and "
    "removing a test that never landed holds nothing."
)
RETURNED = "The last turn called the task done, but its change lacked files that it wrote."
TITLES: dict[str, str] = {
    Role.VALIDATOR: "Test the goal end to end",
    Role.IMPLEMENTER: "Close a gap to the goal",
}


class TakenMeanwhile(ColonyError):
    """A person changed the task between the scheduler's choice and the claim."""


class BeginTurn(Operation):
    """Records a turn in the plan, and claims an implementer's task for it."""

    turn: Turn
    comments: list[str] = []
    """Set by `apply`: what a person has said since the task's last turn began."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn, cadence = self.turn, plan.cadence
        author = Actor(iteration=turn.iteration, role=turn.role)
        task = lookup(plan, turn.task) if turn.task else None
        if turn.approach > 1:
            if task is None or not task.approaches:
                raise TakenMeanwhile(f"{turn.task} has been taken back.")
        elif turn.role == Role.IMPLEMENTER and turn.task:
            if task is None or task.status != "open":
                raise TakenMeanwhile(f"{turn.task} is no longer open.")
            lifecycle.claim(task, author)
            self.comments, task.new_comments = task.new_comments, []
            task.conversation = None
            cadence.housekeeping_turns = cadence.housekeeping_turns + 1 if task.housekeeping else 0
        elif turn.role == Role.SIMPLIFIER:
            cadence.unsimplified = cadence.unsimplified_lines = 0
        elif turn.role == Role.SCOUT:
            cadence.evolving = True
        if task and turn.approach:
            lifecycle.add_approach(task, author)
        cadence.simplified_tip = cadence.simplified_tip or turn.base
        plan.turns.append(turn)
        plan.metadata.last_iteration = max(plan.metadata.last_iteration, turn.iteration)
        return ""


class NoteLeftOut(Operation):
    """Records in a turn what it wrote that cannot land."""

    iteration: int
    left_out: LeftOut

    def apply(self, plan: Plan, actor: Actor) -> str:
        for turn in plan.turns:
            if turn.iteration == self.iteration:
                turn.left_out = self.left_out
        return ""


def record_end(store: PlanStore, journal: Journal, end: TurnEnded, left: LeftOut | None) -> None:
    """Journals the end of a turn, its verdicts, and the files that its commit lacks."""
    if left:
        store.apply([NoteLeftOut(iteration=end.iteration, left_out=left)], SELF)
    verdicts = verdict_events(store.read(), end)
    with journal.together():
        for event in (*verdicts, end):
            journal.add(event)
    if left:
        text = (
            f"Iteration {end.iteration} wrote {left_out_text(left)} To get the saved work back, "
            f"run `{restore_command(left)}` at the top of your checkout."
        )
        # A task's files are among the needs if they are still left out when it is done.
        warning = end.task is None or bool(left.unsaved)
        journal.add(Noted(text=text, warning=warning, task=end.task))


def verdict_events(plan: Plan, end: TurnEnded) -> list[Judged]:
    """Returns an event for each verdict of a finished review of several held changes."""
    return [
        Judged(iteration=end.iteration, role=end.role, task=change.task, verdict=verdict)
        for turn in plan.turns
        if turn.iteration == end.iteration and end.ending == "finished"
        for change in judged_by(plan, turn)
        if change.task and (verdict := turn.verdicts.get(change.task))
    ]


def apply_verdict(plan: Plan, judged: Judged, limits: Limits) -> AttemptOutcome | None:
    """Applies one of a review's several verdicts, and returns the attempt that it ends, if any."""
    attempt = attempt_outcome(plan, judged)
    _settle(plan, judged)
    return _fail(plan, attempt, limits)


def end_turn(plan: Plan, end: TurnEnded, limits: Limits) -> AttemptOutcome | None:
    """Applies the end of a turn, and returns the attempt that it ends, if any."""
    turn = next((turn for turn in plan.turns if turn.iteration == end.iteration), None)
    if turn is None:
        return None
    attempt = attempt_outcome(plan, end)
    if rules(end.role).counted:
        _end_by_role(plan, turn, end, limits)
    elif end.role == Role.BOOTSTRAP:
        end_planning(plan, end)
    plan.turns.remove(turn)
    if turn.approach and turn.task:
        task = find(plan, turn.task)
        result = "failed" if attempt else _approach_result(own_copy(task, turn.iteration), end)
        attempt = end_approach(plan, task, turn.iteration, result, attempt)
    return _fail(plan, attempt, limits)


def _approach_result(own: Task, end: TurnEnded) -> ApproachResult:
    """Returns how far an approach has got whose turn has neither failed nor submitted a change."""
    if own.blocked and own.blocked.cause == "question":
        return "asked"
    # One that has only undone the earlier work, to begin anew, has got nowhere yet.
    has_work = end.edited and (end.files or own.left_out)
    return "unfinished" if has_work or end.ending == "finished" else "nothing"


def _fail(plan: Plan, attempt: AttemptOutcome | None, limits: Limits) -> AttemptOutcome | None:
    if attempt:
        task = find(plan, attempt.task)
        lifecycle.fail_attempt(task, attempt.iteration, attempt.reason, limits.attempts)
    return attempt


def _end_by_role(plan: Plan, turn: Turn, end: TurnEnded, limits: Limits) -> None:
    if end.costs_iteration:
        _log(plan, end)
    if is_superseded(turn):  # Its work stays under its ref.
        return
    end_reading(plan, turn, end)
    if end.role == Role.REVIEWER:
        _end_review(plan, turn, end)
    elif end.role == Role.SCOUT:
        _end_scouting(plan, end)
    elif end.task is None and end.role != Role.SETUP:
        _end_without_task(plan, turn, end)
    elif end.task and (task := lookup(plan, end.task)):  # unless deleted by hand
        _end_task(plan, turn, own_copy(task, end.iteration), end, limits)


def _log(plan: Plan, end: TurnEnded) -> None:
    """Adds the turn to the plan's log of iterations."""
    plan.metadata.total_iterations += 1
    plan.metadata.iteration_log.append(
        LogEntry(
            iteration=end.iteration,
            role=end.role,
            task_worked=end.task,
            context_compacted=end.compacted,
            timestamp=f"{datetime.fromtimestamp(end.at, UTC):%Y-%m-%dT%H:%M:%SZ}",
            idle=not (end.edited or end.planned),
        )
    )


def _end_task(plan: Plan, turn: Turn, task: Task, end: TurnEnded, limits: Limits) -> None:
    """Keeps an implementer's work with its task, and queues it if the task is called done."""
    if task.status == "dropped":  # If it was split, the first part goes on with the work.
        first = next((part for part in plan.tasks if part.split_from == task.id), task)
        first.merges = task.merges
        pass_on_comments(task, first)
        if end.files or turn.left_out:
            _keep(first, turn, end)
    claimed = is_claimed_by(task, end)
    if claimed or task.status in ("open", "blocked"):
        _revise_message(task, turn, end)
        _keep(task, turn, end)
    if not claimed:
        return
    got_nowhere = end.continued and not (end.edited or turn.claims_done)
    stays = not (got_nowhere or is_set_aside(plan, task))
    task.conversation = conversation_left_by(end, task) if stays else None
    if is_returned(plan, end):
        assert task.left_out
        task.left_out = task.left_out.model_copy(update={"returned": True})
        lifecycle.leave_unfinished(task, RETURNED, limits.turns)
    elif submits(plan, end) and task.new_comments:
        task.feedback = COMMENTED
        lifecycle.release(task)
    elif submits(plan, end):
        plan.queue.append(_change(end, task.title, task))
    elif end.ending == "finished" and end.edited and not is_set_aside(plan, task):
        lifecycle.leave_unfinished(task, "The last turn did not mark the task done.", limits.turns)
    else:
        lifecycle.release(task)


def _revise_message(task: Task, turn: Turn, end: TurnEnded) -> None:
    """Adds a turn's last words to its task's commit message, or clears that if no work is left."""
    if end.commit and not end.files:
        task.message = None
    elif end.ending == "finished":
        task.message = revise(task.message, end.summary, edited=end.edited, done=turn.claims_done)


def _keep(task: Task, turn: Turn, end: TurnEnded) -> None:
    """Makes the turn's commit the work that the task's next turn starts from."""
    if end.commit:
        task.work = end.commit if end.files else None
        task.touched = list(dict.fromkeys([*end.files, *task.touched]))[:TOUCHED]
    if end.commit or turn.left_out:
        returned = task.left_out is not None and task.left_out.returned
        task.left_out = turn.left_out and turn.left_out.model_copy(update={"returned": returned})


def _end_review(plan: Plan, turn: Turn, end: TurnEnded) -> None:
    """Settles a review's only held change. Of several, one with no verdict gets its own review."""
    if end.ending not in UNCOUNTED:
        _settle(plan, end)
        for change in judged_by(plan, turn):
            change.judge_alone = True


def _settle(plan: Plan, event: TurnEnded | Judged) -> None:
    """Approves the held change that the reviewer judged, or sends it back."""
    if change := reviewed_change(plan, event):
        if (verdict := verdict_of(event)).passed:
            reason = verdict.evidence
            change.approval = Approval(iteration=event.iteration, role=event.role, reason=reason)
        elif task := send_back(plan, change):
            task.refused = change


def _end_scouting(plan: Plan, end: TurnEnded) -> None:
    """Counts a scout's turn that brought nothing to consensus."""
    authors = (task.created_by for task in plan.tasks if task.signals)
    fruitful = any(author and author.iteration == end.iteration for author in authors)
    if not fruitful and end.ending not in UNCOUNTED:
        plan.cadence.empty_scouts += 1


def _end_without_task(plan: Plan, turn: Turn, end: TurnEnded) -> None:
    """Applies the end of a simplifier, a validator, or an implementer that looked for the gap."""
    cadence = plan.cadence
    if end.ending in UNCOUNTED:
        if end.role == Role.SIMPLIFIER:
            cadence.unsimplified += 1
            cadence.unsimplified_lines += SIMPLIFY_FIRST  # so that it is due again
        if end.files and end.commit:
            cadence.interrupted[end.role] = end.commit
        return
    cadence.interrupted.pop(end.role, None)
    finished = end.ending == "finished"
    if end.role == Role.SIMPLIFIER:
        cadence.simplified_tip = turn.base
        if finished and end.files:
            plan.queue.append(_change(end, f"Simplify {join_first(end.files, 2)}"))
        return
    passed = finished and end.verdict is not None and end.verdict.passed
    if end.role == Role.VALIDATOR:
        cadence.evolving &= end.goal == cadence.validated_goal
        cadence.failed_validations += 1  # until the run is seen to be complete
        cadence.validated_tip = turn.base if passed else None
        cadence.validated_goal = end.goal
    else:
        cadence.gap_sought = True
    if not end.files:
        return
    filed = [
        task
        for task in plan.tasks
        if task.status != "dropped" and task.created_by and not task.housekeeping
        if (task.created_by.iteration, task.created_by.role) == (end.iteration, end.role)
    ]
    if filed and not passed:
        for task in filed:
            _keep(task, turn, end)
            comment(task, SELF, HANDED_TESTS)
    elif finished:
        plan.queue.append(_change(end, TITLES[end.role]))


def _change(end: TurnEnded, title: str, task: Task | None = None) -> Change:
    """Returns the change that a turn hands to the gate."""
    assert end.commit
    earlier = task.approved if task else None
    message = task.message.text if task and task.message else ""
    # A reviewer wants the latest words first, and the earlier ones may be why a test went.
    latest = split_footers(end.summary)[0]
    is_taken_in = latest in message or split_footers(message)[0] in latest
    note = (message or end.summary) if is_taken_in else f"{latest}\n\n{message}"
    is_repair = task and (task.kind == TaskKind.REPAIR or task.merges)
    return Change(
        iteration=end.iteration,
        role=end.role,
        task=task.id if task else None,
        title=title,
        kind=ChangeKind.REPAIR if is_repair else ChangeKind.WORK,
        commit=end.commit,
        agent=end.agent,
        note=shorten(note, NOTE_BYTES),
        message=message,
        must_pass=task.must_pass if task else [],
        noticing=None if any(map(is_product_code, end.files)) else Noticing(),
        asked_for_test=bool(task and task.asked_for_test),
        merges=task.merges if task else None,
        holds=earlier.holds if earlier else [],
        approval=earlier and earlier.approval,
        approved_earlier=earlier is not None,
    )
