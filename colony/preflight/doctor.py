"""Checks everything that a run needs, without spending a token or changing the checkout."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from colony.agents.registry import adapter, agent_notes, check_agent
from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.jobs.pool import Logins, empty_sandbox
from colony.journal.events import Record
from colony.loop.agent_picker import AgentPicker, main_agent
from colony.loop.billing import Billing, payer
from colony.loop.notify import undeliverable
from colony.paths import ProjectPaths
from colony.plan.roles import Role
from colony.plan.store import PlanStore
from colony.preflight.survey import detected, tools
from colony.preflight.trials import Runner, run_trials
from colony.project.goal import check_new, choose_goal, read_goal
from colony.project.open import job_context
from colony.project.options import Options
from colony.sandbox.backends import check_sandbox
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.shell import run_shell
from colony.sensors.toolchains.registry import declared
from colony.settings import Settings, load_settings
from colony.text import plural

ROLES = [Role.BOOTSTRAP, Role.IMPLEMENTER, Role.REVIEWER, Role.SIMPLIFIER, Role.VALIDATOR]
TRIAL_SECONDS = 60


class DoctorCheck(Record):
    """One line of what `colony doctor` prints."""

    name: str
    result: Literal["ok", "note", "problem"]
    detail: str


class DoctorFindings(Record):
    """The checks made so far, and whether a run could start."""

    ready: bool = True
    checks: list[DoctorCheck] = []

    def add(self, name: str, detail: str, result: Literal["ok", "note", "problem"] = "ok") -> None:
        self.checks.append(DoctorCheck(name=name, result=result, detail=detail))
        self.ready &= result != "problem"

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """Records a ColonyError from the block as a problem, and goes on."""
        try:
            yield
        except ColonyError as error:
            self.add(name, str(error), "problem")


def examine(paths: ProjectPaths, options: Options) -> DoctorFindings:
    """Checks the settings, plan, goal, repository, set-up, sandbox and agents."""
    findings = DoctorFindings()
    settings = Settings()
    plan = None
    with findings.trying("settings"):
        settings = load_settings(file := paths.settings_in_force)
        findings.add("settings", str(file) if file.exists() else "defaults")
    for text in undeliverable(settings.notify):
        findings.add("notify", text, "note")
    with findings.trying("plan"):
        store = PlanStore(paths)
        plan = store.read() if store.exists() else None
        findings.add("plan", plural(len(plan.tasks), "task") if plan else "none yet")
    with findings.trying("goal"):
        goal = paths.checkout / choose_goal(paths, None, plan.goal_file if plan else None)
        if paths.git is None:
            check_new(paths.checkout, str(goal), settings)
        findings.add("goal", f"{goal}: {read_goal(goal).title}")
    with findings.trying("git"), _repository(paths, findings) as paths:
        context = job_context(paths, settings, sandboxed=options.sandboxed)
        context.repo.check()
        findings.add("git", "can commit unattended")
        found = detected(context.repo, plan)
        for label, text in tools(settings, found):
            findings.add(label, text, "note" if label == "optional" else "ok")
        needed = (found.setup or "").split() if settings.workspace.setup is None else []
        for program in declared(lambda t: t.installers):
            if program in needed and not shutil.which(program):
                fix = "Install it, or set workspace.setup in colony.toml."
                findings.add("set-up", f"It needs {program}, which was not found. {fix}", "problem")
        sandbox = empty_sandbox(context)
        with findings.trying("sandbox"):
            check_sandbox(sandbox)
            findings.add("sandbox", "works" if sandbox.enabled else "off")
            _try_commands(findings, "set-up and sensors", _run_as_sensor, sandbox)
        if advice := paths.work_advice():
            findings.add("folder", advice, "note")
        _examine_agents(findings, options, sandbox)
    return findings


def _examine_agents(findings: DoctorFindings, options: Options, sandbox: Sandbox) -> None:
    """Checks each agent's version, login and commands, and says what would cap the spending."""
    settings = sandbox.settings
    logins: Logins = {}
    for name in AgentPicker(settings, main_agent(options.agent, sandbox)).agents(ROLES):
        cli = adapter(name, settings)
        for note in agent_notes(name, sandbox):
            findings.add("sandbox", note, "note")
        with findings.trying("agent"):
            findings.add("agent", f"{name}: {check_agent(name, sandbox)}")
            with findings.trying("login"):
                logins[name] = [cli.login(sandbox)]
                findings.add("login", f"{name}: paid by {payer(logins[name])}")
            _try_commands(findings, name, cli.run_command, sandbox)
    if caps := Billing(options, settings, lambda: logins).statement():
        findings.add("cap", caps, "note")


def _try_commands(findings: DoctorFindings, whose: str, run: Runner, sandbox: Sandbox) -> None:
    """Runs the trial commands through `run`, and records the results under the name `whose`."""
    passed, errors = run_trials(run, sandbox)
    if passed:
        findings.add("commands", f"{whose}: {', '.join(passed)}")
    for error in errors:
        findings.add("commands", f"{whose}: {error}", "problem")
    if not (passed or errors):
        findings.add("commands", f"{whose}: they cannot be tried without a model", "note")


def _run_as_sensor(script: str, sandbox: Sandbox) -> str:
    return run_shell(script, sandbox, TRIAL_SECONDS, lambda: False).output


@contextmanager
def _repository(paths: ProjectPaths, findings: DoctorFindings) -> Iterator[ProjectPaths]:
    """Yields the user's repository, or an empty one in which to try the sandbox and the agents."""
    if paths.git:
        yield paths
        return
    findings.add("git", "This folder is not a repository yet; `colony build` makes it one.", "note")
    with TemporaryDirectory() as folder:
        Repo.create(Path(folder))
        yield replace(paths, checkout=Path(folder), git=Path(folder, ".git"))
