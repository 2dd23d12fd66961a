"""`colony status`: what is running, how the plan stands and what needs a person."""

import time
from collections import Counter

from colony.control import running_build
from colony.journal.events import Live
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import FINISHED, Plan
from colony.plan.summary import states
from colony.plan.tasks import lookup
from colony.reports import phrases, spend
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.document import Document, Figure, Item, Section
from colony.reports.headline import Headline, headline
from colony.reports.health import BreakerView, Health, breaker_in, health_in
from colony.reports.needs import Need, needs, needs_section
from colony.reports.runs import (
    RunView,
    build_command,
    find_run,
    main_run,
    run_facts,
)
from colony.reports.spend import spend_figure
from colony.text import one_line, plural

ORDER = ("done", "in-progress", "open", "blocked", "shelved", "dropped")
IDLE_REASONS = 4


class Status(View):
    """The JSON of `colony status`."""

    project: str
    branch: str
    runner: str | None
    """The process that is running the plan, if one is."""
    run: RunView | None
    now: Headline
    live: Live | None
    tasks: dict[str, int]
    """How many tasks have each status, with shelved ones apart from open ones."""
    held: int = 0
    """How many of those in progress wait for a second opinion."""
    queued: int
    health: Health
    breaker: BreakerView
    spend: spend.Spend
    """The spend of `run`."""
    needs: Page[Need]
    commands: list[str]


def status(paths: ProjectPaths, limit: int | None = LIMIT) -> Status:
    """Reads the current state of the plan and of the latest run."""
    plan = read_plan(paths)
    tasks = task_counts(counted_states(plan))
    with Journal(paths.state) as journal:
        run, last = main_run(paths, journal), find_run(paths, journal)
        breaker = breaker_in(journal)
        running = last is not None and last.state == "running"
        run = last if running else run
        now = headline(paths, plan, journal, run)
        return Status(
            project=plan.project or paths.checkout.name,
            branch=plan.branch_name,
            runner=running_build(paths),
            run=run,
            now=now,
            live=journal.load("live", Live) if running else None,
            tasks=tasks,
            held=len(held_tasks(plan)),
            queued=len(plan.queue),
            health=health_in(journal),
            breaker=breaker,
            spend=spend.total(spend.of_run(journal, run.number if run else 0).values()),
            needs=needs(plan, last, breaker, limit),
            commands=[*([command("report")] if run else []), *resume_commands(run, now, tasks)],
        )


def counted_states(plan: Plan) -> dict[str, str]:
    """Returns the state that each task is counted under, by id: its status, or shelved."""
    return {
        task.id: state if state in ORDER else task.status
        for state, tasks in states(plan).items()
        for task in tasks
    }


def shown_states(plan: Plan) -> dict[str, str]:
    """Returns the counted states, with "held" for a task whose change is held."""
    return counted_states(plan) | dict.fromkeys(held_tasks(plan), "held")


def held_tasks(plan: Plan) -> list[str]:
    """Returns the ids of the tasks in progress whose change waits for a second opinion."""
    tasks = (lookup(plan, change.task) for change in plan.queue if change.held and change.task)
    return [task.id for task in tasks if task and task.status == "in-progress"]


def task_counts(task_states: dict[str, str]) -> dict[str, int]:
    """Returns how many tasks there are in each counted state."""
    counts = Counter(task_states.values())
    return {name: counts[name] for name in ORDER}


def resume_commands(run: RunView | None, now: Headline, tasks: dict[str, int]) -> list[str]:
    """Returns the command that starts or resumes the work, if there is any to do."""
    if run and (run.state == "running" or not run.latest):
        return []
    finished = now.state in ("complete", "merged") and not now.goal_edited
    met = run and run.scope == "build" and finished
    return [] if met and not (tasks["open"] or tasks["in-progress"]) else [build_command(run)]


def status_document(view: Status, whole: bool = False) -> Document:
    run = view.run
    tone, title, reason = view.now.tone, view.now.title, view.now.reason
    if view.runner and not (run and run.state == "running"):
        tone, title, reason, run = "plain", "Starting", "", None
    figures = [tasks_figure(view.tasks, view.held)] if any(view.tasks.values()) else []
    if view.queued:
        figures.append(Figure("At the gate", plural(view.queued, "change")))
    if view.health.score is not None:
        figures.append(Figure("Health", f"{view.health.score:.2f}", view.health.trend or ""))
    if view.breaker.state != "closed":
        figures.append(Figure("Breaker", view.breaker.state, view.breaker.meaning))
    if view.spend.turns:
        figures.append(spend_figure(view.spend))
    sections = [
        Section("Now", live_items(view.live) if view.live else []),
        needs_section(view.needs, command("status", "--all"), whole),
        Section("Next", commands=[] if title == "Starting" else view.commands),
    ]
    facts = [view.project, *run_facts(run), view.runner or ""]
    return Document(title, tone, facts, reason, figures, sections)


def tasks_figure(counts: dict[str, int], held: int = 0) -> Figure:
    counts = {"held": held, **counts, "in-progress": counts["in-progress"] - held}
    wanted = sum(counts.values()) - counts["dropped"]
    left = {name: n for name, n in counts.items() if n and name not in FINISHED}
    rest = (f"{n:,} {name.replace('-', ' ')}" for name, n in left.items())
    return Figure("Tasks done", f"{counts['done']:,} of {wanted:,}", ", ".join(rest))


def idle_lines(live: Live) -> list[str]:
    """Returns why workers are idle: a line for each of the first few reasons."""
    lines = []
    for each in live.idle[:IDLE_REASONS]:
        more = f" and {each.total - 3:,} more" if each.total > 3 else ""
        subject = f"{', '.join(each.tasks[:3])}{more} {'waits' if each.total == 1 else 'wait'}"
        lines.append(one_line(f"{subject if each.total else 'waiting'} for {each.reason}", 300))
    return lines


def live_items(live: Live) -> list[Item]:
    """Returns one item for each worker and for the gate, saying what it is doing."""
    items = [
        Item(
            phrases.named(worker.task, worker.title) or f"iteration {worker.iteration}",
            worker.role,
            facts=[phrases.duration(time.time() - worker.started), one_line(worker.activity, 120)],
        )
        for worker in live.workers
    ]
    if reasons := idle_lines(live):
        idle = plural(live.slots - len(live.workers), "worker")
        items.append(Item(f"{idle}: {reasons[0]}", "idle", text="\n".join(reasons[1:])))
    if live.gate:
        items.append(Item(one_line(live.gate), "gate"))
    if live.state != "running":
        items.append(Item(one_line(live.state), "run", "warn"))
    return items
