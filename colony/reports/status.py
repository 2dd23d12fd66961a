"""How the colony stands at this moment."""

from collections import Counter

from colony.control import running_build
from colony.journal.events import Live
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan, Task
from colony.reports import spend
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.health import BreakerView, Health, breaker_in, health_in
from colony.reports.needs import Need, is_shelved, needs
from colony.reports.runs import RunView, build_command, find_run, main_run

ORDER = ("done", "in-progress", "open", "blocked", "shelved", "dropped")


class Status(View):
    project: str
    branch: str
    runner: str | None
    """The process that is running the plan, if one is."""
    run: RunView | None
    live: Live | None
    tasks: dict[str, int]
    """How many there are of each status, with shelved ones apart from open ones."""
    queued: int
    health: Health
    breaker: BreakerView
    spend: spend.Spend
    """Of `run`."""
    needs: Page[Need]
    commands: list[str]


def status(paths: ProjectPaths, limit: int | None = LIMIT) -> Status:
    plan = read_plan(paths)
    tasks = task_counts(plan)
    with Journal(paths.state) as journal:
        run, last = main_run(paths, journal), find_run(paths, journal)
        breaker = breaker_in(journal)
        running = last is not None and last.state == "running"
        run = last if running else run
        return Status(
            project=plan.project or paths.checkout.name,
            branch=plan.branch_name,
            runner=running_build(paths),
            run=run,
            live=journal.load("live", Live) if running else None,
            tasks=tasks,
            queued=len(plan.queue),
            health=health_in(journal),
            breaker=breaker,
            spend=spend.total(spend.of_run(journal, run.number if run else 0).values()),
            needs=needs(plan, last, breaker, limit),
            commands=[*([command("report")] if run else []), *going_on(run, tasks)],
        )


def standing(task: Task) -> str:
    return "shelved" if is_shelved(task) else task.status


def task_counts(plan: Plan) -> dict[str, int]:
    counts = Counter(map(standing, plan.tasks))
    return {name: counts[name] for name in ORDER}


def going_on(run: RunView | None, tasks: dict[str, int]) -> list[str]:
    """The command that starts or resumes the work, if there is any to do."""
    if run and (run.state == "running" or not run.latest):
        return []
    met = run and (run.state, run.scope) == ("complete", "build")
    return [] if met and not (tasks["open"] or tasks["in-progress"]) else [build_command(run)]
