"""Builds a turn's prompt, with the text that never changes first so that providers can cache it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template, TemplateError

from colony.errors import ColonyError
from colony.files import MB, read_text, shipped
from colony.gate.proven import ProvenSensors, describe_failures
from colony.git.message import split_subject
from colony.loop.follow_up import quote_comments
from colony.loop.plan_notes import landed_dependencies, other_tasks
from colony.loop.review_prompt import review_section
from colony.plan.models import Change, Hold, Plan, Task, Turn
from colony.plan.permissions import judged_by
from colony.plan.roles import Role
from colony.plan.summary import task_brief
from colony.project.goal import Goal
from colony.settings import Sensor
from colony.signals.lessons import unconfirmed_paths
from colony.text import clip, join_first, one_line, strip_controls

# In bytes. With the shipped prompts and an agent's `summary` they come to less than 8 KB.
TASK = 2000
"""The task's brief, including the holds and the author's note if its change is held."""
LOSSES = 1200
"""The holds of a held change, including the landings that the same review reads."""
FINDINGS = 1500
NOTE = 350
CHECKS = 300
MESSAGE = 500
"""The commit message from the task's earlier turn, which counts towards `TASK`."""
FEEDBACK = 4000
"""Why the last change did not land, in a follow-up."""
LEADS = 500

PARTS = (
    "common",
    Role.IMPLEMENTER,
    Role.REVIEWER,
    Role.SIMPLIFIER,
    Role.VALIDATOR,
    Role.BOOTSTRAP,
    Role.SCOUT,
)


class Prompts:
    """The shipped prompts, with the project's own versions and notes."""

    def __init__(self, folder: Path) -> None:
        """Loads the prompts. Files in prompts/ of the plan's `folder` replace the shipped ones."""
        self._parts = {name: _part(folder, name) for name in (*PARTS, "gap", Role.SETUP)}
        patterns = folder / "patterns.txt"
        self._patterns = _patterns(patterns) if patterns.exists() else ""
        self._assignment = _template(folder, "assignment")
        self._follow_up = _template(folder, "follow-up")
        self._fan_out = _template(folder, "fan-out")

    def render(
        self,
        plan: Plan,
        turn: Turn,
        task: Task | None,
        goal: Goal,
        *,
        sensors: Mapping[str, Sensor],
        needs_tests: bool = False,
        folder: str = "",
        verdict: str = "",
        gaps: str = "",
    ) -> str:
        """Returns the whole prompt of one turn."""
        # The review's own section lists several held changes.
        held = None if turn.judges else held_change(plan, turn)
        task = None if turn.judges else task
        since = plan.cadence.simplified_tip if turn.role == Role.SIMPLIFIER else None
        checks = [f"    {sensor.shell}" for sensor in sensors.values() if sensor.when == "merge"]
        review = review_section(plan, turn)
        approach = self._fan_out.render(approach=turn.approach).strip() if turn.approach else ""
        taken = len((review + approach).encode())
        losses = _losses(held.holds, turn.task, LOSSES - taken) if held else ""
        note = one_line(held.note, NOTE) if held else ""
        if task and held and held.asked_for_test:  # That request was for the author.
            task = task.model_copy(update={"feedback": ""})
        if task and turn.approach:  # The claim may bear the number of another approach's turn.
            task = task.model_copy(update={"claimed_by": None})
        own = task if turn.role == Role.IMPLEMENTER else None
        message = clip(_message(own), MESSAGE) if own and turn.approach < 2 else ""
        room = TASK - taken - len((losses + note + message).encode())
        assignment = self._assignment.render(
            iteration=turn.iteration,
            role=turn.role,
            checks=_whole_lines(checks, CHECKS),
            needs_tests=needs_tests,
            folder=one_line(folder),
            since=_recent(since, turn.base),
            held=losses,
            note=note,
            carried=not turn.judges and starting_work(plan, turn, task) is not None,
            task=task_brief(task, room) if task else "",
            task_id=turn.task,
            approach=turn.approach,
            verdict=clip(verdict, FINDINGS),
            gaps=clip(gaps, FINDINGS),
            message=message.replace("\n", "\n  "),
            dependencies=landed_dependencies(plan, own) if own else "",
            others=other_tasks(plan, own) if own else "",
            memory="",  # A project's own template may have it. The job adds the lessons.
            leads=unconfirmed_paths(plan, LEADS) if turn.role == Role.SCOUT else "",
        )
        assignment = "\n".join(filter(None, [assignment, review, approach]))
        part = "gap" if turn.role == Role.IMPLEMENTER and task is None else turn.role
        parts = [self._parts["common"], self._parts[part], f"# The goal\n\n{goal.text}"]
        return "\n\n".join(filter(None, [*parts, self._patterns, strip_controls(assignment)]))

    def render_follow_up(self, turn: Turn, task: Task, comments: list[str]) -> str:
        """Returns the short message that continues the conversation of a task's last turn."""
        text = self._follow_up.render(
            iteration=turn.iteration,
            task_id=task.id,
            title=one_line(task.title),
            feedback=clip(task.feedback, FEEDBACK),
            comments=quote_comments(task.id, comments),
            message=one_line(_message(task), 120),
        )
        return strip_controls(text).strip()

    def render_setup(self, turn: Turn, proven: ProvenSensors) -> str:
        """Returns the prompt of the turn that proposes set-up and sensors, without the goal."""
        evidence = proven.evidence
        working = [
            f"- {proof.name}: `{one_line(proof.command, 300)}` ({proof.reading})"
            for proof in evidence.sensors
        ]
        parts = [
            self._parts[Role.SETUP],
            self._patterns,
            f"# Your assignment\n\nIteration {turn.iteration}, as {turn.role}.",
            f"No test has been seen to pass in: {join_first(evidence.untested, 20)}.",
            f"What Colony tried:\n{describe_failures(evidence.failed)}",
            "Colony's set-up, which has run in your worktree: "
            + (f"`{one_line(evidence.setup, 1000)}`" if evidence.setup else "none."),
            "Colony's sensors:\n" + ("\n".join(working[:40]) or "- none"),
        ]
        return strip_controls("\n\n".join(filter(None, parts)))


def held_change(plan: Plan, turn: Turn) -> Change | None:
    """Returns the held change in a reviewer's worktree."""
    return next((change for change in judged_by(plan, turn) if change.task == turn.task), None)


def starting_work(plan: Plan, turn: Turn, task: Task | None) -> str | None:
    """Returns the commit whose changes the turn finds in its worktree."""
    if held := held_change(plan, turn):
        return held.commit
    return task.work if task else plan.cadence.interrupted.get(turn.role)


def _part(folder: Path, name: str) -> str:
    own = folder / "prompts" / f"{name}.md"
    return read_text(own if own.exists() else shipped("prompts") / own.name, MB).strip()


def _template(folder: Path, name: str) -> Template:
    try:
        jinja = Environment(undefined=StrictUndefined, trim_blocks=True)
        return jinja.from_string(_part(folder, name))
    except TemplateError as error:
        raise ColonyError(f"{folder}/prompts/{name}.md: {error}") from error


def _message(task: Task) -> str:
    return split_subject(task.message.text)[1] if task.message and task.work else ""


def _patterns(path: Path) -> str:
    text = read_text(path, MB).strip()
    more = f"\nThe rest is in {path}." if len(text.encode()) > 4096 else ""
    return f"# The owner's notes on this project\n\n{clip(text, 4096)}{more}" if text else ""


def _recent(earlier: str | None, tip: str) -> str:
    return earlier[:12] if earlier and earlier != tip else ""


def _whole_lines(lines: Sequence[str], budget: int) -> str:
    """Returns the lines that fit in `budget` bytes, uncut, as half a command would mislead."""
    kept = []
    for text in lines:
        if (size := len(text.encode()) + 1) <= budget:
            kept.append(text)
            budget -= size
    return "\n".join(kept)


def _losses(holds: Sequence[Hold], task: str | None, budget: int) -> str:
    listed = "\n".join(f"- {hold.kind}: {hold.subject}\n{hold.detail}".rstrip() for hold in holds)
    shown = clip(listed, budget)
    return shown if shown == listed else f"{shown}\nRead the rest: `colony plan show {task}`."
