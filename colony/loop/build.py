"""One run, from its checks to its last journal entry: of `build`, or of `approve` and `revert`."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

from colony import control
from colony.errors import ColonyError
from colony.gate.gate import Gate
from colony.gate.noticing import awaits_check
from colony.git.branch import Branch
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.pool import LocalPool, Pool, empty_sandbox
from colony.jobs.sensors import SensorJob
from colony.journal.events import Live, Noted, RunEnded, RunStarted
from colony.journal.store import Journal
from colony.loop.agent_picker import AgentPicker, main_agent, why_not_both_clis
from colony.loop.apply_events import apply_events
from colony.loop.billing import Billing
from colony.loop.budget import Budget
from colony.loop.coordinator import TICK, Coordinator
from colony.loop.first_answer import FirstAnswer
from colony.loop.gate_runner import GateRunner
from colony.loop.live import LiveState
from colony.loop.mailbox import Mailbox
from colony.loop.noticing_runner import NoteNoticing, NoticingRunner
from colony.loop.notify import Notifier, undeliverable
from colony.loop.progress_log import append_progress
from colony.loop.recovery import end_lost_turns, resume
from colony.loop.replanning import AdoptGoal
from colony.loop.schedule import SchedulerInput, waiting
from colony.loop.stop import RunResult, StopFlags
from colony.loop.syncing import Syncer, nothing_to_sync
from colony.loop.throttle import Throttle
from colony.loop.turn_runner import TurnRunner
from colony.plan.models import SELF
from colony.plan.roles import Role
from colony.project.disk import check_disk, full_disk
from colony.project.git_commands import on_branch
from colony.project.next_goal import unfinished
from colony.project.open import Project
from colony.project.options import Options
from colony.project.run_goal import GoalFile
from colony.sandbox.process import keep_awake
from colony.sensors.reading import Reading

EXPECTED = (ColonyError, OSError, sqlite3.Error)

Follow = Callable[[Journal], AbstractContextManager[None]]
"""Shows a run's events to whoever started it, for as long as it is open."""


def build(project: Project, options: Options, follow: Follow) -> RunEnded:
    """Works on the plan with agents until the run ends, and returns how it did."""
    paths, stop = project.paths, StopFlags(project.paths, options.again())
    context = project.context(sandboxed=options.sandboxed)
    check_disk(paths)
    with (
        stop.on_signals(),
        _pool(context, options, stop) as pool,
        project.store.guard(options.sandboxed),
        Journal(paths.state, create=True) as journal,
    ):
        agent = main_agent(options.agent, empty_sandbox(context))
        picker = AgentPicker(project.settings, agent, options.max_quota)
        one_cli = "" if options.cluster else why_not_both_clis(empty_sandbox(context))
        picker.other_cli_reviews &= not one_cli
        pool.check(picker.agents(roles(project, options)))
        billing = Billing(options, project.settings, pool.logins)
        billing.check_caps()
        branch = project.branch()
        branch.ensure()
        notifier = Notifier(project.settings.notify, paths.checkout, journal)
        if options.scope == "build":
            journal.listeners.append(notifier.on_event)
        with keep_awake(), follow(journal):
            _begin_run(project, options, journal, branch, billing.payers(), billing.statement())
            warnings = [*project.unseen(), *undeliverable(project.settings.notify)]
            for text in filter(None, [*warnings, one_cli, paths.work_advice()]):
                journal.add(Noted(text=text, warning=True))
            try:
                loop = _coordinator(
                    project, options, journal, branch, pool, billing, picker, notifier, stop
                )
                result = _work(project, loop)
                if result.outcome == "complete" and options.scope == "build":
                    loop.gate.completed()
                return _end_run(result, project, options, journal, branch)
            except Exception as error:  # the journal has no end to announce
                notifier.send("failed", str(error))
                raise
            finally:
                notifier.finish()
                with suppress(sqlite3.Error):
                    journal.announce()


def land_queue(project: Project, options: Options, follow: Follow) -> RunEnded:
    """Takes the changes that are waiting through the gate, with no agent."""
    store = project.store

    def work(gate: Gate, journal: Journal, stop: StopFlags) -> RunResult:
        gate.start()
        gate.require_test_sensor()
        offered: set[str] = set()
        while stop.reason is None:
            apply_events(store, journal, project.settings.limits)
            facts = SchedulerInput(repairs_only=gate.repairs_only, deferred=offered)
            if not (changes := waiting(store.read(), facts)):
                break
            if unchecked := [c for c in changes if awaits_check(c, project.settings.gate)]:
                found = gate.check_noticing(unchecked[0], "gate")
                store.apply([NoteNoticing(change=unchecked[0], found=found)], SELF)
                continue
            offered |= {change.commit for change in changes}
            gate.submit(changes)
        done = RunResult("stopped", "The gate has decided.", "Go on with `colony build`.")
        return stop.reason or done

    return _gate_run(project, options, follow, work)


def sync_branch(
    project: Project, options: Options, revision: str | None, follow: Follow
) -> RunEnded:
    """Merges the base branch, or else `revision`, through the gate, with no agent."""
    if result := nothing_to_sync(project, revision):
        return RunEnded(outcome=result.outcome, reason=result.reason)

    def work(gate: Gate, journal: Journal, stop: StopFlags) -> RunResult:
        gate.start()
        syncer = Syncer(project, gate, journal)
        found = syncer.look(merge=True, revision=revision)
        text = syncer.record(found, say=False)
        if found.behind:
            has_task = any(task.merges for task in unfinished(project.store.read()))
            return RunResult("needs-person", text, "Go on with `colony build`." if has_task else "")
        validated = project.store.read().cadence.validated_tip in (None, gate.tip)
        return RunResult(
            "complete", text, "" if validated else "`colony build` validates the result."
        )

    return _gate_run(project, options, follow, work)


def _gate_run(
    project: Project,
    options: Options,
    follow: Follow,
    work: Callable[[Gate, Journal, StopFlags], RunResult],
) -> RunEnded:
    """Runs `work` on the gate, as a run of its own that has no agent."""
    store, stop = project.store, StopFlags(project.paths)
    pool, branch = LocalPool(project.context(sandboxed=options.sandboxed)), project.branch()
    check_disk(project.paths)
    with (
        stop.on_signals(),
        store.guard(options.sandboxed),
        Journal(project.paths.state, create=True) as journal,
        follow(journal),
    ):
        pool.check([])
        branch.ensure()
        _begin_run(project, options, journal, branch, {}, "")
        gate = gate_for(project, branch, journal, pool, stop)
        result = _result_of(lambda: work(gate, journal, stop), project, options, stop)
        apply_events(store, journal, project.settings.limits)
        return _end_run(result, project, options, journal, branch)


@contextmanager
def gate_outside_run(project: Project, *, sandboxed: bool) -> Iterator[Gate]:
    """Yields the project's gate, for `colony init` and `colony health`."""
    pool, branch = LocalPool(project.context(sandboxed=sandboxed)), project.branch()
    pool.check([])
    with branch.borrowed(), Journal(project.paths.state, create=True) as journal:
        yield gate_for(project, branch, journal, pool, StopFlags(project.paths))


def roles(project: Project, options: Options) -> list[Role]:
    """Returns the roles that this run may come to fill."""
    planning = [] if project.settings.sensors else [Role.SETUP]
    planning.append(Role.BOOTSTRAP)  # even with a plan, since the goal may change
    if options.scope == "plan":
        return planning
    optional = {Role.SIMPLIFIER: options.simplify_every != 0, Role.SCOUT: options.evolve}
    asked_for = [role for role, setting in optional.items() if setting]
    return [*planning, Role.IMPLEMENTER, Role.REVIEWER, Role.VALIDATOR, *asked_for]


def gate_for(
    project: Project, branch: Branch, journal: Journal, pool: Pool, stop: StopFlags
) -> Gate:
    """Returns the project's gate, whose sensors run in the pool until `stop` ends them."""

    def read_sensors(job: SensorJob) -> dict[str, Reading]:
        readings = pool.run_sensors(job, lambda: stop.ends_sensors(job.slot))
        check_disk(project.paths)  # else a full disk would pass for a failing test
        return readings

    return Gate(
        project.repo,
        branch,
        journal,
        project.settings,
        read_sensors,
        protected=project.protected(),
        secrets=project.context(sandboxed=True).secrets(),
        scope=project.scope(),
    )


def _pool(context: JobContext, options: Options, stop: StopFlags) -> AbstractContextManager[Pool]:
    if options.cluster is None:
        return nullcontext(LocalPool(context))
    from colony.cluster.pool import open_cluster

    return open_cluster(options.cluster, context, stopping=lambda: stop.reason is not None)


def _coordinator(
    project: Project,
    options: Options,
    journal: Journal,
    branch: Branch,
    pool: Pool,
    billing: Billing,
    picker: AgentPicker,
    notifier: Notifier,
    stop: StopFlags,
) -> Coordinator:
    """Puts the parts of the loop together."""
    store, mailbox = project.store, Mailbox()
    gate = gate_for(project, branch, journal, pool, stop)
    budget, throttle = Budget(options, project.settings, time.time()), Throttle(options.workers)
    first_answer = FirstAnswer(options.ready_fd, picker, stop)
    picker.affords = billing.affords
    goal = GoalFile(project.paths, store.read(), project.repo, journal)
    store.apply([AdoptGoal(digest=goal.read().digest)], SELF)
    journal.wake = mailbox.wake
    journal.listeners += [throttle.on_event, billing.on_event, first_answer.on_event]
    turns = TurnRunner(
        paths=project.paths,
        options=options,
        limits=project.settings.limits,
        store=store,
        journal=journal,
        gate=gate,
        pool=pool,
        picker=picker,
        budget=budget,
        billing=billing,
        mailbox=mailbox,
        stop=stop,
    )
    warnings = [pool.notices, billing.notices, store.notices, branch.notices]
    return Coordinator(
        options=options,
        settings=project.settings,
        store=store,
        journal=journal,
        goal=goal,
        gate=gate,
        gate_runner=GateRunner(
            gate, branch, Syncer(project, gate, journal), journal, mailbox, stop
        ),
        noticing=NoticingRunner(gate, store, journal, mailbox, project.settings.gate),
        turns=turns,
        picker=picker,
        budget=budget,
        billing=billing,
        first_answer=first_answer,
        throttle=throttle,
        notifier=notifier,
        live=LiveState(journal, notifier, store.read(), warnings),
        mailbox=mailbox,
        stop=stop,
    )


def _begin_run(
    project: Project,
    options: Options,
    journal: Journal,
    branch: Branch,
    payers: dict[str, str],
    caps: str,
) -> None:
    """Recovers from an earlier run that was killed, and journals the start of this one.

    The project's notes move to the journal, after the lines on who pays and on the caps.
    """
    journal.listeners.append(partial(append_progress, project.paths.progress))
    # Before the new run begins, so that a killed run's last turns are filed under it.
    resume(project, options, journal)
    plan = project.store.read()
    journal.run += 1
    journal.add(
        RunStarted(
            branch=plan.branch_name,
            tip=branch.tip(),
            goal=plan.goal_file,
            agent=", ".join(payers),
            payers=payers,
            workers=options.workers,
            sandboxed=options.sandboxed,
            scope=options.scope,
            again=options.again(),
        )
    )
    for text in filter(None, [caps, *project.notes]):
        journal.add(Noted(text=text))
    project.notes.clear()


def _work(project: Project, loop: Coordinator) -> RunResult:
    """Runs the loop. However it ends, every job ends with it and its work is saved."""
    control.accept_sync(project.paths, loop.options.scope == "build")
    try:
        return _result_of(loop.work, project, loop.options, loop.stop)
    finally:
        control.accept_sync(project.paths, False)
        loop.stop.now(loop.stop.interrupted)
        while loop.mailbox.jobs:
            with suppress(Interrupted, *EXPECTED):
                loop.mailbox.deliver(TICK)
        with suppress(*EXPECTED):  # what cannot be saved now, the next run saves
            end_lost_turns(project, loop.options, loop.journal)
            loop.live.note_warnings()
            if loop.stop.take_sync_request():
                text = "The run ended before it could merge the base. Run `colony sync` again."
                loop.journal.add(Noted(text=text, warning=True))


def _result_of(
    work: Callable[[], RunResult], project: Project, options: Options, stop: StopFlags
) -> RunResult:
    """Runs `work` and returns its result, or a result for the expected error that it raises."""
    try:
        return work()
    except Interrupted:
        return stop.reason or stop.interrupted
    except EXPECTED as error:
        known = full_disk(project.paths, options.again()) or error
        if isinstance(known, ColonyError):
            return RunResult("failed", known.cause, known.fix)
        fix = f"Check the disk; run `{options.again()}`."
        return RunResult("failed", f"Cannot go on: {error}.", fix)


def _end_run(
    result: RunResult, project: Project, options: Options, journal: Journal, branch: Branch
) -> RunEnded:
    """Brings the branch up to what has landed, and journals the run's end."""
    ended = RunEnded(outcome=result.outcome, reason=result.reason, fix=result.fix)
    try:
        if arguments := branch.catch_up():
            ended.catch_up = on_branch(project.paths, branch.name, *arguments)
        ended.tip = branch.tip()
        journal.save("live", Live(slots=options.workers))
        return journal.add(ended)
    except EXPECTED as error:
        raise ColonyError(
            f"{result.reason}\nThe run's end could not be recorded: {error}", result.fix
        ) from error
