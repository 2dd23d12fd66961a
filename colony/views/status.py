"""How the colony stands at this moment."""

from collections import Counter

from colony.control import runner
from colony.journal import Journal
from colony.places import Places
from colony.plan.models import Plan, Task
from colony.records import Live
from colony.views import spend
from colony.views.base import LIMIT, Some, View, command, read_plan
from colony.views.health import Breaker, Health, breaker_in, health_in
from colony.views.needs import Need, is_shelved, needs
from colony.views.runs import Run, find_run

ORDER = ("done", "in-progress", "open", "blocked", "shelved", "dropped")


class Status(View):
    project: str
    branch: str
    runner: str | None
    """The process that is running the plan, if one is."""
    run: Run | None
    live: Live | None
    tasks: dict[str, int]
    """How many there are of each status, with shelved ones apart from open ones."""
    queued: int
    health: Health
    breaker: Breaker
    spend: spend.Spend
    """Of the latest run."""
    needs: Some[Need]
    commands: list[str]


def status(places: Places, limit: int | None = LIMIT) -> Status:
    plan = read_plan(places)
    with Journal(places.state) as journal:
        run = find_run(places, journal)
        breaker = breaker_in(journal)
        running = run is not None and run.state == "running"
        return Status(
            project=plan.project or places.checkout.name,
            branch=plan.branch_name,
            runner=runner(places),
            run=run,
            live=journal.load("live", Live) if running else None,
            tasks=task_counts(plan),
            queued=len(plan.queue),
            health=health_in(journal),
            breaker=breaker,
            spend=spend.total(spend.of_run(journal, journal.run).values()),
            needs=needs(plan, run, breaker, limit),
            commands=[*([command("report")] if run else []), *going_on(run)],
        )


def standing(task: Task) -> str:
    return "shelved" if is_shelved(task) else task.status


def task_counts(plan: Plan) -> dict[str, int]:
    counts = Counter(map(standing, plan.tasks))
    return {name: counts[name] for name in ORDER}


def going_on(run: Run | None) -> list[str]:
    """The command that starts or resumes the work, if there is any to do."""
    over = run is not None and (run.state in ("running", "complete") or not run.latest)
    return [] if over else [command("build")]
