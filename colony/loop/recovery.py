"""Reconciles plan, journal and git after a run that did not end in order."""

from contextlib import suppress
from pathlib import Path

from colony.git.refs import attempt_ref
from colony.jobs.attempt import Attempt
from colony.jobs.slot import Slot
from colony.journal.events import Decided, Noted, RunEnded, TurnEnded
from colony.journal.store import Journal
from colony.loop.apply_events import apply_events
from colony.loop.schedule import VALIDATIONS
from colony.loop.turn_effects import record_end
from colony.loop.unread import ListOldLandings, forget_misses
from colony.plan.lifecycle import release_stale_claims
from colony.plan.models import SELF, Actor, Plan, SignalSettings
from colony.plan.operation import Operation
from colony.project.moved import former_slots, leave_former_slots
from colony.project.open import Project
from colony.project.options import Options
from colony.signals.consensus import reconsider

STRAGGLER_SECONDS = 5


class Resume(Operation):
    """Releases the last run's claims, and resets the counts that a new run starts afresh."""

    last_event: int
    may_evolve: bool = True
    signals: SignalSettings | None = None

    def apply(self, plan: Plan, actor: Actor) -> str:
        # The journal can be behind: a tracked plan that came with a clone has none.
        plan.metadata.last_event = min(plan.metadata.last_event, self.last_event)
        release_stale_claims(plan)
        forget_misses(plan)
        if plan.cadence.failed_validations > VALIDATIONS:  # a person has asked for another go
            plan.cadence.failed_validations, plan.cadence.gap_sought = 0, False
        plan.cadence.empty_scouts = plan.cadence.housekeeping_turns = 0
        plan.cadence.evolving &= self.may_evolve
        if self.signals:
            plan.signal_settings = self.signals
            reconsider(plan)
        return ""


def end_lost_turns(project: Project, options: Options, journal: Journal) -> None:
    """Ends every turn that has no end, saving what its worktree holds."""
    store, limits = project.store, project.settings.limits
    context = project.context(sandboxed=options.sandboxed)
    apply_events(store, journal, limits)
    plan = store.read()
    for turn in plan.turns:
        slot = Slot(context, str(turn.slot))
        ref = attempt_ref(plan, turn.iteration)
        transcript = project.paths.transcript(turn.iteration)
        work = Attempt(context, slot, ref, transcript).save()
        ended = TurnEnded(
            **turn.model_dump(include={"iteration", "role", "task", "slot", "agent"}),
            **work.model_dump(),
            ending="interrupted",
            detail="The run ended while this turn was in flight.",
        )
        record_end(store, journal, ended, work.left_out)
    apply_events(store, journal, limits)


def resume(project: Project, options: Options, journal: Journal) -> None:
    """Readies the plan for a new run, however the last one ended."""
    store = project.store
    context = project.context(sandboxed=options.sandboxed)
    if journal.run > 0 and journal.latest(RunEnded, journal.run) is None:
        _await_stragglers({context.work, *(slot.work for slot in former_slots(context))})
    for problem in leave_former_slots(context, project.paths, store.read()):
        journal.add(Noted(text=problem, warning=True))
    if store.read().metadata.last_event > journal.last:
        store.apply([Resume(last_event=0)], SELF)
    end_lost_turns(project, options, journal)
    if store.read().cadence.reviewed_tip:
        store.apply([ListOldLandings(decisions=journal.events(Decided))], SELF)
    may_evolve = options.evolve or options.scope != "build"
    signals = SignalSettings(**dict(project.settings.signals))
    store.apply([Resume(last_event=journal.last, may_evolve=may_evolve, signals=signals)], SELF)


def _await_stragglers(folders: set[Path]) -> None:
    """Waits for a killed run's jobs, which end by themselves but may write for a moment."""
    import psutil

    reapers = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_reaper = any(word.endswith("reaper.py") for word in process.cmdline()[:4])
            if is_reaper and any(map(Path(process.cwd()).is_relative_to, folders)):
                reapers.append(process)
    psutil.wait_procs(reapers, timeout=STRAGGLER_SECONDS)
