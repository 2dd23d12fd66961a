"""A person's decisions on signals, kinds and areas."""

from colony.errors import ColonyError
from colony.plan import consensus, editing
from colony.plan.areas import tidy
from colony.plan.limits import checked, checked_path
from colony.plan.models import PROBLEMS, Actor, Pause, Plan
from colony.plan.operation import Operation
from colony.plan.ranking import paused
from colony.plan.rules import require_person
from colony.plan.signals import find_signal, now, revise, state
from colony.text import one_line, plural


class Accept(Operation):
    id: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "accept a signal")
        signal = find_signal(plan, self.id)
        if signal.kind not in PROBLEMS:
            raise ColonyError(
                f"{signal.id} is a {signal.kind}, and those do not become tasks.",
                "`colony plan create` adds a task in your own words.",
            )
        if state(plan, signal) in ("taken", "resolved"):
            return f"{signal.id} is already task {signal.task}."
        task = consensus.make_task(plan, signal, actor)
        pause = paused(task, plan)
        waits = f" It waits while {pause.kind or pause.path} is paused." if pause else ""
        return f"{signal.id} is now task {task.id}.{waits}"


class Dismiss(Operation):
    id: str
    reason: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "dismiss a signal")
        signal = find_signal(plan, self.id)
        reason = checked(self.reason, "reason", required=False).strip() or "A person dismissed it."
        # At full strength, so that it is remembered for as long as any signal.
        revise(plan, signal, dismissed=reason, strength=1.0, at=now(plan))
        task = editing.lookup(plan, signal.task) if signal.task else None
        if task and signal.id in task.signals and task.housekeeping and task.status != "done":
            editing.take_back(plan, task)
            task.status, task.blocked = "dropped", None
            editing.comment(task, actor, f"{signal.id} was dismissed: {reason}")
            consensus.reconsider(plan)
            return f"Dismissed {signal.id} and dropped {task.id}."
        return f"Dismissed {signal.id}."


class _Pausing(Operation):
    kind: str | None = None
    path: str | None = None

    def _target(self, actor: Actor) -> tuple[str | None, str | None]:
        require_person(actor, "pause or resume work")
        kind, path = self.kind or None, checked_path(self.path or "") or None
        if (kind is None) == (path is None):
            raise ColonyError("Give one of --kind and --path.")
        return kind, path


class PauseWork(_Pausing):
    def apply(self, plan: Plan, actor: Actor) -> str:
        kind, path = self._target(actor)
        kinds = sorted({*PROBLEMS, "cleanup", "goal", *(t.kind for t in plan.tasks)} - {"repair"})
        if kind is not None and kind not in kinds:
            raise ColonyError(
                f"{one_line(kind)} is not a kind to pause.", f"Use {', '.join(kinds)}."
            )
        pause = Pause(kind=kind, path=path, reason="A person paused it.")
        if pause not in plan.pauses:
            plan.pauses.append(pause)
        waiting = sum(task.status == "open" and bool(paused(task, plan)) for task in plan.tasks)
        return (
            f"Paused {kind or path}; repairs go on. Waiting for a pause: {plural(waiting, 'task')}."
        )


class ResumeWork(_Pausing):
    def apply(self, plan: Plan, actor: Actor) -> str:
        kind, path = self._target(actor)
        kept = [p for p in plan.pauses if (p.kind, p.path and tidy(p.path)) != (kind, path)]
        if len(kept) == len(plan.pauses):
            names = ", ".join(sorted({one_line(p.kind or p.path or "") for p in plan.pauses}))
            raise ColonyError(
                f"{one_line(kind or path or '')} is not paused.", names and f"Paused: {names}."
            )
        plan.pauses = kept
        if kind in plan.kinds:
            plan.kinds[kind].failures = []
        consensus.reconsider(plan)
        return f"Resumed {kind or path}."
