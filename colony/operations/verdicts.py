"""The operations with which a validator judges the goal, and a reviewer its held changes."""

from colony.errors import ColonyError
from colony.plan.limits import checked
from colony.plan.models import Actor, Plan, Turn, Verdict
from colony.plan.operation import Operation
from colony.plan.permissions import is_agent, judged_by, turn_of
from colony.plan.promises import without_evidence
from colony.plan.roles import Role
from colony.plan.tasks import find
from colony.text import join_first


class GiveVerdict(Operation):
    """Records a validator's or a reviewer's pass or fail."""

    passed: bool
    evidence: str
    task: str | None = None

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn = turn_of(plan, actor)
        if not turn or not (turn.role == Role.VALIDATOR or judged_by(plan, turn)):
            raise ColonyError(
                "Only a running validator, or the reviewer of a held change, gives a verdict.",
                "" if is_agent(actor) else "A person uses `colony approve` or `colony reject`.",
            )
        verdict = Verdict(passed=self.passed, evidence=checked(self.evidence, "evidence"))
        word = "pass" if self.passed else "fail"
        task = _judged_task(plan, turn, self.task) if self.task else None
        if not turn.judges:
            turn.verdict = verdict
            left_out = _unanswered(plan, turn.iteration) if turn.role == Role.VALIDATOR else ""
            return f"Verdict recorded: {word}.{left_out}"
        if task is None:
            raise ColonyError(
                f"You judge several held changes: {_names(plan, turn)}.",
                "Say which this verdict is for, with --task ID.",
            )
        turn.verdicts[task] = verdict
        left = [str(c.task) for c in judged_by(plan, turn) if c.task not in turn.verdicts]
        return f"Verdict on {task} recorded: {word}. Still to judge: {', '.join(left) or 'none'}."


class CheckOut(Operation):
    """Swaps another of a reviewer's held changes into its worktree."""

    id: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn = turn_of(plan, actor)
        if not turn or not judged_by(plan, turn):
            raise ColonyError("Only the reviewer of a held change checks one out.")
        turn.task = _judged_task(plan, turn, self.id)
        return f"The change of {turn.task} is in your worktree: `git diff HEAD`."


def _unanswered(plan: Plan, iteration: int) -> str:
    """Returns a reminder of the promises and bugs that a validator has not answered yet."""
    from colony.signals.bugs import open_bugs

    left = {
        "The report will list these promises as not shown": [
            str(promise.index) for promise in without_evidence(plan, iteration)
        ],
        "The report will list these open bugs, unless you `create --signal ID` their tasks "
        "(`colony plan show ID`)": [signal.id for signal in open_bugs(plan)],
    }
    return "".join(f"\n{what}: {join_first(ids, 20)}." for what, ids in left.items() if ids)


def _judged_task(plan: Plan, turn: Turn, id: str) -> str:
    """Returns the task's own id; raises unless the turn judges its held change."""
    task = find(plan, id).id
    if all(change.task != task for change in judged_by(plan, turn)):
        names = _names(plan, turn)
        fix = f"Yours: {names}." if names else "A verdict on the goal takes no --task."
        raise ColonyError(f"{task} has no held change for you to judge.", fix)
    return task


def _names(plan: Plan, turn: Turn) -> str:
    return ", ".join(str(change.task) for change in judged_by(plan, turn))
