"""Lists what a run here would use: the goal, the branch, the set-up command and the sensors."""

from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.journal.events import Record
from colony.plan.models import Plan
from colony.project.open import Project
from colony.sensors.detect import Detected, detect
from colony.settings import Settings
from colony.text import plural


def detected(repo: Repo, plan: Plan | None) -> Detected:
    """Returns what is detected in the commit that the next run would start from."""
    branch = Branch(repo, plan.branch_name, tip_ref(plan)) if plan and plan.branch_name else None
    commit = repo.resolve(branch.ref) if branch and not branch.unused() else None
    commit = commit or repo.resolve("HEAD")
    return detect(repo.snapshot(commit)) if commit else Detected()


def tools(settings: Settings, found: Detected) -> list[tuple[str, str]]:
    """Returns a label and a description for the set-up command and each sensor."""
    setup = found.setup if settings.workspace.setup is None else settings.workspace.setup
    rows = [("set-up", setup or "none")]
    origin = "from colony.toml" if settings.sensors else "detected"
    for name, sensor in (settings.sensors or found.sensors).items():
        rows.append(
            ("sensor", f"{name} ({sensor.kind}, {sensor.when}, {origin}): {sensor.command}")
        )
    if len(rows) == 1:
        first = "none, so the first task will set up tests"
        rows.append(("sensor", first if settings.gate.require_tests else "none; nothing is tested"))
    for name, sensor in found.offers.items():
        if name not in settings.sensors:
            rows.append(
                ("optional", f"add [sensors.{name}] to colony.toml to run: {sensor.command}")
            )
    return rows


class Finding(Record):
    """One line of what `colony init` prints."""

    name: str
    """goal, branch, plan, set-up, sensor, optional or unseen."""
    detail: str


class Survey(Record):
    """What `colony init` found, and the commands to run next."""

    notes: list[str]
    """What was done to open the project, such as archiving an earlier run."""
    findings: list[Finding]
    commands: list[str]


def survey(project: Project) -> Survey:
    """Returns what a run of this project would use."""
    plan = project.store.read()
    rows = [
        ("goal", plan.goal_file),
        ("branch", plan.branch_name),
        ("plan", f"{project.paths.plan} ({plural(len(plan.tasks), 'task')})"),
        *tools(project.settings, detected(project.repo, plan)),
        *(("unseen", note) for note in project.unseen()),
    ]
    return Survey(
        notes=project.notes,
        findings=[Finding(name=name, detail=detail) for name, detail in rows],
        commands=["colony build"] if plan.tasks else ["colony bootstrap", "colony build"],
    )
