"""Lists what a run here would use: the goal, the branch, the set-up and the proven sensors."""

from colony.errors import ColonyError
from colony.gate.proven import ProvenSensors, describe_failures
from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.journal.events import Proved, Record
from colony.loop.build import gate_outside_run
from colony.plan.models import Plan
from colony.preflight.write_settings import write_settings
from colony.project.open import Project
from colony.sensors.detect import Detected, detect
from colony.settings import Settings
from colony.text import join_first, plural


def detected(repo: Repo, plan: Plan | None) -> Detected:
    """Returns what is detected in the commit that the next run would start from."""
    branch = Branch(repo, plan.branch_name, tip_ref(plan)) if plan and plan.branch_name else None
    commit = repo.resolve(branch.ref) if branch and not branch.unused() else None
    commit = commit or repo.resolve("HEAD")
    return detect(repo.snapshot(commit)) if commit else Detected()


def tools(settings: Settings, found: Detected) -> list[tuple[str, str]]:
    """Returns a label and a description for the set-up and each sensor, before any proof."""
    setup = found.setup if settings.workspace.setup is None else settings.workspace.setup
    rows = [("set-up", setup or "none")]
    origin = "from colony.toml" if settings.sensors else "detected"
    for name, sensor in (settings.sensors or found.sensors).items():
        rows.append(("sensor", f"{name} ({sensor.kind}, {sensor.when}, {origin}): {sensor.shell}"))
    if len(rows) == 1:
        rows.append(_no_sensor(settings))
    for name, sensor in found.offers.items():
        if name not in settings.sensors:
            rows.append(
                ("optional", f"add [sensors.{name}] to colony.toml to run: {sensor.command}")
            )
    return rows


class Finding(Record):
    """One line of what `colony init` prints."""

    name: str
    """goal, branch, plan, set-up, sensor, proof, tried, not run, problem, optional or unseen."""
    detail: str


class Survey(Record):
    """What `colony init` found, and the commands to run next."""

    notes: list[str]
    """What was done to open the project, such as archiving an earlier run."""
    findings: list[Finding]
    commands: list[str]
    proof: Proved | None = None
    """None if the sensors could not be tried."""


def survey(project: Project, *, sandboxed: bool, write: bool) -> Survey:
    """Proves the project's sensors, and returns what a run would use. `write` saves them."""
    plan = project.store.read()
    settings = project.settings
    notes = list(project.notes)
    guessed = tools(settings, detected(project.repo, plan))
    evidence = None
    try:
        with gate_outside_run(project, sandboxed=sandboxed) as gate:
            proven = gate.prove()
    except ColonyError as error:
        if write:
            raise
        checks = [*guessed, ("problem", str(error))]
    else:
        evidence = proven.evidence
        checks = _proof_rows(settings, proven) + [row for row in guessed if row[0] == "optional"]
        if write:
            notes.append(write_settings(project.paths, settings, proven))
    rows = [
        ("goal", plan.goal_file),
        ("branch", plan.branch_name),
        ("plan", f"{project.paths.plan} ({plural(len(plan.tasks), 'task')})"),
        *checks,
        *(("unseen", note) for note in project.unseen()),
    ]
    return Survey(
        notes=notes,
        findings=[Finding(name=name, detail=detail) for name, detail in rows],
        commands=["colony build"] if plan.tasks else ["colony bootstrap", "colony build"],
        proof=evidence,
    )


def _proof_rows(settings: Settings, proven: ProvenSensors) -> list[tuple[str, str]]:
    """Returns a row for the set-up, each sensor and its proof, and each thing left unchecked."""
    evidence = proven.evidence
    rows = [("set-up", evidence.setup or "none")]
    for proof in evidence.sensors:
        sensor = proven.sensors[proof.name]
        about = f"{sensor.kind}, {sensor.when}, from {proof.origin}"
        rows += [("sensor", f"{proof.name} ({about}): {proof.command}"), ("proof", proof.summary)]
    if not evidence.sensors and not evidence.untested:
        rows.append(_no_sensor(settings))
    rows += [
        ("tried", describe_failures([failed]).removeprefix("- ")) for failed in evidence.failed
    ]
    for cause, files in evidence.not_run_by_cause().items():
        rows.append(("not run", f"{join_first(files, 10)}: {cause}"))
    if evidence.untested:
        then = "" if settings.sensors or proven.asked else " `colony build` will ask an agent once."
        rows.append(("problem", f"No test passes in {join_first(evidence.untested)}.{then}"))
    if evidence.unseen and evidence.sensors:
        names = join_first(evidence.unseen, 10)
        rows.append(
            (
                "unseen",
                f"No sensor has failed on broken code in {names}, so changes there may be held.",
            )
        )
    return rows


def _no_sensor(settings: Settings) -> tuple[str, str]:
    first = "none, so the first task will set up tests"
    return "sensor", first if settings.gate.require_tests else "none; nothing is tested"
