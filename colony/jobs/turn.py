"""One agent turn in one slot: prepare the worktree, run the agent, save what it left."""

import json
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from colony.agents import conversations
from colony.agents.adapter import TurnSpec
from colony.agents.turn import TurnOutcome, run_turn
from colony.errors import ColonyError
from colony.jobs import handover
from colony.jobs.attempt import Attempt, Prepared, Start, Work
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.environment import write_script
from colony.jobs.handover import Handover
from colony.jobs.left_out import shown
from colony.jobs.left_out_notice import LeftOutNotice
from colony.jobs.slot import Slot
from colony.journal.events import Record
from colony.operations.inbox import serve
from colony.operations.requests import with_note
from colony.plan.roles import Role
from colony.sandbox import private_ports
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.secrets import mask
from colony.sensors.subprojects import SetupChoice
from colony.text import join_first, plural

INBOX_SECONDS = 0.02
FILES_SECONDS = 10
PORTS_NOTE = (
    "\nOther turns run beside you, so the plan may be ahead of your worktree. If the project's "
    "tests or server need a fixed port, leave that as it is, and start them as `with-ports "
    "3000,8080 COMMAND`, which gives COMMAND those ports to itself. Keep that out of the "
    "project's files, since the gate does not need it. Never stop a process that you did not "
    "start.\n"
)


class FollowUp(Record):
    """What to tell a task's author, if this machine has its conversation."""

    conversation: str
    slot: int
    """Where the author last worked."""
    message: str


class TurnJob(Record):
    """All that a machine needs to run one agent turn."""

    iteration: int
    role: str
    slot: int
    start: Start
    ref: str
    """Where the attempt is saved."""
    turn: TurnSpec
    follow_up: FollowUp | None = None
    handover: Handover | None = None
    plan_file: str
    setup: SetupChoice = SetupChoice()
    linked_files: dict[str, bytes] = {}
    """The untracked files that the goal refers to, by path."""
    report_files: bool = False
    """Whether other turns run beside it, so that it reports the files that it is changing."""


class TurnResult(Record):
    """How a turn ended, and the work that it left."""

    outcome: TurnOutcome
    work: Work = Work()
    continued: bool = False
    conversation: str | None = None
    """The id of its conversation, if the agent's CLI has stored one."""


_RunAgent = Callable[[str, Path], TurnOutcome]
"""Runs the agent on a prompt, with the folder of its conversation."""


class Answer(Record):
    """The coordinator's reply to one of the agent's plan calls."""

    text: str
    start: Start | None = None
    """Where another task starts from, if the agent has just claimed one."""
    done: str | None = None
    """The task that the agent has just called done."""
    objection: str = ""
    """Why that task is not ready for the gate yet."""


class CoordinatorLink(Protocol):
    """The calls that a running turn makes to the coordinator."""

    @property
    def transcript(self) -> Path: ...

    def ask(self, request_id: str, request: str) -> Answer:
        """Sends one of the agent's plan calls, and returns the reply."""

    def report_activity(self, activity: str) -> None:
        """Reports what the agent is doing now."""

    def report_files(self, files: list[str]) -> None:
        """Reports the files that the agent has changed so far."""

    def cancelled(self) -> bool: ...


def run_turn_job(job: TurnJob, context: JobContext, link: CoordinatorLink) -> TurnResult:
    """Prepares the slot, runs the agent and saves its work."""
    slot = Slot(context, str(job.slot), job.setup)
    attempt = Attempt(context, slot, job.ref, link.transcript)
    judges = job.role in (Role.REVIEWER, Role.VALIDATOR)
    lands = job.role in (Role.IMPLEMENTER, Role.SIMPLIFIER, Role.VALIDATOR)
    try:
        prepared = attempt.begin(job.start, link.cancelled, clean=judges, lands=lands)
    except Interrupted:
        return TurnResult(outcome=TurnOutcome(ending="interrupted"))
    shutil.rmtree(slot.inbox, ignore_errors=True)
    slot.inbox.mkdir(parents=True, exist_ok=True)
    sandbox = slot.sandbox(
        {
            "COLONY_PLAN_FILE": job.plan_file,
            "COLONY_INBOX": str(slot.inbox),
            "COLONY_ITERATION": str(job.iteration),
            "COLONY_ROLE": job.role,
            "COLONY_REPORT": str(slot.scratch / "report.xml"),  # so that checks run as written
            "COLONY_TASK": job.start.task or "",
        }
    )
    sandbox = replace(
        sandbox,
        path=(_colony_command_folder(context), *sandbox.path),
        writable=(*sandbox.writable, slot.inbox),
    )
    linked = slot.add_files(_not_hidden(job.linked_files, sandbox))
    notice = LeftOutNotice(attempt)
    notes = _worktree_notes(prepared, linked) + notice.at_start(job.start, prepared)
    if job.start.task and ".gitmodules" in (files := context.repo.snapshot(job.start.tip)):
        notes += _submodules_note(list(files.submodules))

    def run(prompt: str, conversation: Path) -> TurnOutcome:
        turn = job.turn.model_copy(update={"prompt": prompt, "conversation": conversation})
        return run_turn(turn, sandbox, link.transcript, link.cancelled, link.report_activity)

    with _serving_plan_calls(job, slot, attempt, notice, link, sandbox.secrets()):
        result = _continue(job, slot, notes, run) or _start_fresh(job, slot, prepared, notes, run)
    outcome, work = result.outcome, attempt.save()
    conversations.prune(conversations.store_in(context.work), context.settings.limits.logs_mb)
    if work.left_out and notice.is_confirmed():
        work.left_out = work.left_out.model_copy(update={"confirmed": True})
    if work.problem:
        outcome = outcome.model_copy(update={"ending": "crashed", "detail": work.problem})
    return result.model_copy(update={"outcome": outcome, "work": work})


def _continue(job: TurnJob, slot: Slot, notes: str, run: _RunAgent) -> TurnResult | None:
    """Runs the turn as a follow-up. None if the conversation is gone, or cannot be continued."""
    if (follow_up := job.follow_up) is None:
        return None
    folder = conversations.store_in(slot.context.work) / follow_up.conversation
    if not conversations.reopen(folder):
        return None
    outcome = run(follow_up.message + _state_note(job, slot, follow_up) + notes, folder)
    if outcome.ending in ("fatal", "crashed", "overflow") and not outcome.usage.tokens:
        return None
    return TurnResult(outcome=outcome, continued=True, conversation=conversations.close(folder))


def _start_fresh(
    job: TurnJob, slot: Slot, prepared: Prepared, notes: str, run: _RunAgent
) -> TurnResult:
    """Runs the turn with its whole prompt, in a new conversation."""
    repo, tip = slot.context.repo, job.start.tip
    if known := job.handover:
        setup = "" if prepared.broken_setup else slot.installed().setup.command
        notes += handover.setup_note(repo.snapshot(tip), job.setup.scope, setup)
        if known.paths is not None:
            paths = known.paths or [job.setup.scope or "."]
            notes += handover.map_note(repo.snapshot(tip), paths, job.turn.prompt)
        notes += handover.lessons_note(repo, tip, known.lessons)
    folder = conversations.create(conversations.store_in(slot.context.work))
    outcome = run(job.turn.prompt + notes + (PORTS_NOTE if job.report_files else ""), folder)
    return TurnResult(outcome=outcome, conversation=conversations.close(folder))


def _state_note(job: TurnJob, slot: Slot, follow_up: FollowUp) -> str:
    """Returns the note that tells an author how its worktree differs from the one that it left."""
    repo, start = slot.context.repo, job.start
    note = "\n\nYour worktree has been set up again"
    if follow_up.slot != job.slot:
        note += f", at a new path: {slot.worktree.path}. The old one is no longer yours"
    note += ". Your temporary files and processes are gone. "
    if not (start.work and repo.resolve(start.work)):
        return f"{note}It has the branch as it is now, and no unlanded work.\n"
    base = repo.parent(start.work)
    if not (landed := repo.first_parents(base, start.tip)):
        return f"{note}Your change is there as you left it.\n"
    return (
        f"{note}Your change is there, uncommitted, on top of {plural(len(landed), 'new commit')} "
        f"(`git log {base[:10]}..HEAD`), so read a file again before you edit it.\n"
    )


def _not_hidden(files: dict[str, bytes], sandbox: Sandbox) -> dict[str, bytes]:
    """Returns those of the checkout's files that `sandbox.hide` does not cover."""
    hidden = sandbox.resolve_all(sandbox.settings.sandbox.hide)
    return {
        path: content
        for path, content in files.items()
        if not any(map((sandbox.checkout / path).resolve().is_relative_to, hidden))
    }


def _worktree_notes(prepared: Prepared, linked: list[str]) -> str:
    """Returns a prompt's notes on what only the worktree shows."""
    notes = ""
    if linked:
        notes += (
            f"\nThe goal refers to files that git does not track: {join_first(linked, 10)}. They "
            "are here for you to read. They never land, and the checks run without them.\n"
        )
    notes += prepared.merge_note
    if broken_setup := prepared.broken_setup:
        notes += f"\nThe project's set-up fails in this worktree:\n{broken_setup[-500:]}\n"
    return notes


def _submodules_note(paths: list[str]) -> str:
    if not paths:
        return ""
    return (
        f"\nThis project has submodules: {join_first([shown(path) for path in paths], 10)}. An "
        "edit inside one cannot land. If your task needs one, make it, and confirm when the answer "
        "to `--status done` asks. Colony saves it and tells the owner, so it needs no task.\n"
    )


def _colony_command_folder(context: JobContext) -> Path:
    """Returns a folder with Colony's commands alone, so that its Python hides no other."""
    script = context.work / "bin" / "colony"
    # -E and -P: the project's modules must not shadow Colony's either.
    write_script(script, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -E -P -m colony "$@"\n')
    with_ports = shlex.join(private_ports.command_line())
    write_script(script.with_name("with-ports"), f'#!/bin/sh\nexec {with_ports} "$@"\n')
    return script.parent


def _not_done_yet(reply: str, task: str, objections: list[str]) -> str:
    """Returns the reply to `--status done` with objections in place of "will be done"."""
    lines = json.loads(reply)["output"].split("\n")
    rest = "\n".join(line for line in lines if not line.startswith(f"{task} will be done"))
    opening = f"{task} is not ready for the gate yet. " + "\n\n".join(objections)
    return json.dumps({"output": f"{opening}\n\n{rest}".strip()})


@contextmanager
def _serving_plan_calls(
    job: TurnJob,
    slot: Slot,
    attempt: Attempt,
    notice: LeftOutNotice,
    link: CoordinatorLink,
    secrets: list[str],
) -> Iterator[None]:
    """Carries the agent's plan calls to the coordinator for as long as it runs."""
    over = threading.Event()
    # The plan may be tracked, and its words go into prompts, reports and commit messages.
    as_json = [json.dumps(secret)[1:-1] for secret in secrets]

    def answer(request_id: str, request: str) -> str:
        reply = link.ask(request_id, mask(request, as_json))
        if reply.start:
            attempt.switch(reply.start)
        if not reply.done:
            return reply.text
        of_files = note = ""
        with suppress(ColonyError):  # The call has been applied, and the turn's end looks again.
            of_files, note = notice.at_done(reply.done)
        if objections := list(filter(None, [reply.objection, of_files])):
            return _not_done_yet(reply.text, reply.done, objections)
        return with_note(reply.text, note)

    def poll() -> None:
        looked = time.monotonic()
        while not over.wait(INBOX_SECONDS):
            # The agent's own call reports a missing answer, and the next one may get through.
            with suppress(ColonyError, OSError, Interrupted):
                serve(slot.inbox, answer)
                if job.report_files and time.monotonic() - looked > FILES_SECONDS:
                    looked = time.monotonic()
                    link.report_files(slot.worktree.changing())

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
