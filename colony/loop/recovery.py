"""Reconciles plan, journal and git after a run that did not end in order."""

from contextlib import suppress
from pathlib import Path

from colony.git.refs import attempt_ref
from colony.jobs.attempt import Attempt
from colony.jobs.slot import Slot
from colony.journal.events import TurnEnded
from colony.loop.apply_events import apply_events
from colony.loop.run import Run
from colony.loop.schedule import VALIDATIONS
from colony.plan.models import PERSON, SELF, Actor, Plan, SignalSettings
from colony.plan.operation import Operation
from colony.plan.tasks import release
from colony.signals.consensus import reconsider

STRAGGLER_SECONDS = 5


class Resume(Operation):
    last_event: int
    may_evolve: bool = True
    signals: SignalSettings | None = None

    def apply(self, plan: Plan, actor: Actor) -> str:
        # The journal can be behind: a tracked plan that came with a clone has none.
        plan.metadata.last_event = min(plan.metadata.last_event, self.last_event)
        queued = {change.task for change in plan.queue}
        for task in plan.tasks:
            by_person = task.claimed_by is not None and task.claimed_by.role == PERSON
            if task.status == "in-progress" and task.id not in queued and not by_person:
                release(task)
        if plan.cadence.failed_validations > VALIDATIONS:  # a person has asked for another go
            plan.cadence.failed_validations, plan.cadence.gap_sought = 0, False
        plan.cadence.empty_scouts = plan.cadence.housekeeping_turns = 0
        plan.cadence.evolving &= self.may_evolve
        if self.signals:
            plan.signal_settings = self.signals
            reconsider(plan)
        return ""


def recover(run: Run) -> None:
    """Ends every turn that has no end, saving what its worktree holds."""
    apply_events(run.store, run.journal, run.settings.limits)
    plan = run.store.read()
    for turn in plan.turns:
        slot = Slot(run.context, str(turn.slot))
        work = Attempt(run.context, slot, attempt_ref(plan, turn.iteration)).save()
        run.journal.add(
            TurnEnded(
                **turn.model_dump(include={"iteration", "role", "task", "slot", "agent"}),
                **work.model_dump(),
                ending="interrupted",
                detail="The run ended while this turn was in flight.",
            )
        )
    apply_events(run.store, run.journal, run.settings.limits)


def resume(run: Run, *, crashed: bool) -> None:
    if crashed:
        _await_stragglers(run.context.work)
    if run.store.read().metadata.last_event > run.journal.last:
        run.store.apply([Resume(last_event=0)], SELF)
    recover(run)
    may_evolve = run.options.evolve or run.options.scope != "build"
    signals = SignalSettings(**dict(run.settings.signals))
    step = Resume(last_event=run.journal.last, may_evolve=may_evolve, signals=signals)
    run.store.apply([step], SELF)


def _await_stragglers(work: Path) -> None:
    """A killed run's jobs end by themselves, but may write to their slots for a moment first."""
    import psutil

    reapers = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_reaper = any(word.endswith("reaper.py") for word in process.cmdline()[:4])
            if is_reaper and Path(process.cwd()).is_relative_to(work):
                reapers.append(process)
    psutil.wait_procs(reapers, timeout=STRAGGLER_SECONDS)
