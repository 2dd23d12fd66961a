"""One run, from its checks to its last journal entry."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

from colony.agents.registry import reports
from colony.errors import ColonyError
from colony.gate.gate import Gate
from colony.git.branch import Branch
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.pool import LocalPool, Pool
from colony.jobs.sensors import SensorJob
from colony.journal.events import Live, Noted, RunEnded, RunStarted
from colony.journal.store import Journal
from colony.loop.agent_picker import AgentPicker
from colony.loop.clerk import Clerk
from colony.loop.coordinator import TICK, Coordinator
from colony.loop.mailbox import Mailbox
from colony.loop.notify import Notifier, undeliverable
from colony.loop.recovery import recover, resume
from colony.loop.run import Run
from colony.loop.stop import INTERRUPTED, RunResult, StopFlags
from colony.plan.roles import Role
from colony.project.disk import check_disk, full_disk
from colony.project.open import Project
from colony.project.options import Options
from colony.sandbox.process import keep_awake
from colony.sensors.reading import Reading

EXPECTED = (ColonyError, OSError, sqlite3.Error)


def build(
    project: Project, options: Options, follow: Callable[[Journal], AbstractContextManager[None]]
) -> RunEnded:
    """`follow` shows the run to whoever started it."""
    paths, halt = project.paths, StopFlags(project.paths)
    context = project.context(sandboxed=options.sandboxed)
    staff = picker_for(project, options)
    check_disk(paths)
    with (
        _pool(context, options, halt) as pool,
        project.store.guard(options.sandboxed),
        Journal(paths.state, create=True) as journal,
    ):
        pool.check(staff.agents(roles(project, options)))
        branch = project.branch()
        branch.ensure()
        gate = gate_for(project, branch, journal, pool, halt)
        run = Run(
            paths,
            options,
            project.settings,
            context,
            project.store,
            journal,
            branch,
            gate,
            pool,
            halt,
            Mailbox(),
        )
        notifier = Notifier(project.settings.notify, paths.checkout, journal)
        coordinator = Coordinator(run, staff, Clerk(run, notifier))
        journal.listeners += [run.mailbox.wake]
        journal.listeners += [notifier.hear] if options.scope == "build" else []
        with halt.on_signals(), keep_awake(), follow(journal):
            _open(run, project, staff)
            try:
                return _close(run, _work(run, coordinator))
            except Exception as error:  # the journal has no end to announce
                notifier.send("failed", str(error))
                raise
            finally:
                notifier.finish()


def roles(project: Project, options: Options) -> list[Role]:
    """The roles that this run may come to fill."""
    if options.scope == "gate":
        return []
    planning = [] if project.store.read().tasks else [Role.BOOTSTRAP]
    if options.scope == "plan":
        return planning
    optional = {Role.SIMPLIFIER: options.simplify_every, Role.SCOUT: options.evolve}
    return [
        *planning,
        Role.IMPLEMENTER,
        Role.REVIEWER,
        Role.VALIDATOR,
        *filter(optional.get, optional),
    ]


def picker_for(project: Project, options: Options) -> AgentPicker:
    """Refuses an unknown agent, and a cap that some agent gives no figures for."""
    settings = project.settings
    staff = AgentPicker(settings, options.agent)
    caps = {"cost": options.max_cost, "tokens": options.max_tokens, "quota": options.max_quota}
    for name in staff.agents(roles(project, options)):
        for figure, cap in caps.items():
            if cap is not None and figure not in reports(name, settings):
                usable = [f"--max-{other}" for other in sorted(reports(name, settings))]
                raise ColonyError(
                    f"--max-{figure} cannot be enforced: {name} does not report its {figure}.",
                    f"Use {', '.join([*usable, '--for'])} or a number of iterations instead.",
                )
    return staff


def gate_for(
    project: Project, branch: Branch, journal: Journal, pool: Pool, halt: StopFlags
) -> Gate:
    settings = project.settings

    def read_sensors(job: SensorJob) -> dict[str, Reading]:
        readings = pool.measure(job, lambda: halt.ends_sensors(job.slot))
        check_disk(project.paths)  # else a full disk would pass for a failing test
        return readings

    return Gate(
        project.repo,
        branch,
        journal,
        settings,
        read_sensors,
        protected=project.protected(),
        secrets=project.context(sandboxed=True).secrets(),
    )


def _pool(context: JobContext, options: Options, halt: StopFlags) -> AbstractContextManager[Pool]:
    if options.cluster is None:
        return nullcontext(LocalPool(context))
    from colony.cluster.pool import open_cluster

    return open_cluster(options.cluster, context, stopping=lambda: halt.reason is not None)


def _open(run: Run, project: Project, staff: AgentPicker) -> None:
    journal, plan = run.journal, run.store.read()
    # Before the new run begins, so that a killed run's last turns are filed under it.
    resume(run, crashed=journal.run > 0 and journal.latest(RunEnded, journal.run) is None)
    journal.run += 1
    journal.add(
        RunStarted(
            branch=plan.branch_name,
            tip=run.branch.tip(),
            goal=plan.goal_file,
            agent=", ".join(staff.agents(roles(project, run.options))),
            workers=run.options.workers,
            sandboxed=run.options.sandboxed,
            scope=run.options.scope,
            again=run.options.again(),
        )
    )
    if run.options.scope != "gate":
        for text in [*project.unseen(), *undeliverable(run.settings.notify)]:
            journal.add(Noted(text=text, warning=True))


def _work(run: Run, coordinator: Coordinator) -> RunResult:
    """However the loop ends, every job ends with it and its work is saved."""
    try:
        stop = coordinator.work()
    except Interrupted:
        stop = run.halt.reason or INTERRUPTED
    except EXPECTED as error:
        known = full_disk(run.paths) or error
        if not isinstance(known, ColonyError):
            known = ColonyError(f"Cannot go on: {error}.", "Check the disk; run `colony build`.")
        stop = RunResult("failed", known.cause, known.fix)
    finally:
        run.halt.now(INTERRUPTED)
        while run.mailbox.jobs:
            with suppress(Interrupted, *EXPECTED):
                run.mailbox.deliver(TICK)
        with suppress(*EXPECTED):  # what cannot be saved now, the next run saves
            recover(run)
    return stop


def _close(run: Run, stop: RunResult) -> RunEnded:
    fix = stop.fix.replace("`colony build`", f"`{run.options.again()}`")
    ended = RunEnded(outcome=stop.outcome, reason=stop.reason, fix=fix)
    try:
        if stop.outcome == "complete" and run.options.scope == "build":
            run.gate.completed()
        ended.catch_up, ended.tip = run.branch.catch_up(), run.branch.tip()
        run.journal.save("live", Live(slots=run.options.workers))
        return run.journal.add(ended)
    except EXPECTED as error:
        raise ColonyError(
            f"{stop.reason}\nThe run's end could not be recorded: {error}", stop.fix
        ) from error


def measure(project: Project, *, sandboxed: bool) -> None:
    """Has every sensor look at the branch, outside a run."""
    pool, branch = LocalPool(project.context(sandboxed=sandboxed)), project.branch()
    pool.check([])
    branch.ensure()
    with Journal(project.paths.state, create=True) as journal:
        gate_for(project, branch, journal, pool, StopFlags(project.paths)).health()
