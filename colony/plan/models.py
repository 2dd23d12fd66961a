"""What plan.json holds."""

from enum import StrEnum
from functools import cached_property
from operator import not_
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

FORMAT_VERSION = 1
PERSON = "person"
COLONY = "colony"
FIRST_WEIGHT = 0.5
HALF_LIFE = 30
"""Iterations in which a signal loses half its strength. One sighting lasts a default run."""
OPEN_PROPOSALS = 10

Status = Literal["open", "in-progress", "done", "blocked", "dropped"]
FINISHED = ("done", "dropped")

ApproachResult = Literal[
    "submitted",  # its change is at the gate, or next for it
    "running",
    "returned",  # the gate found a conflict, or that no test notices it
    "held",
    "unfinished",
    "asked",  # it has a question for a person
    "refused",
    "failed",  # its turn broke down, or brought nothing
    "nothing",  # it was cut short before it changed anything
]
"""How far one approach of a fan-out has got. The most promising comes first."""

SignalKind = Literal["bug", "test-gap", "duplication", "performance", "docs", "dead-end", "pattern"]

PROBLEMS = ("bug", "test-gap", "duplication", "performance", "docs")
"""The kinds of signal that can become tasks."""
LESSONS = ("dead-end", "pattern")
"""The kinds of signal that go into prompts instead."""


class TaskKind(StrEnum):
    """The kinds of task that Colony makes itself. A signal's kind is one too, once it is a task."""

    GOAL = "goal"
    REPAIR = "repair"
    CLEANUP = "cleanup"


class ChangeKind(StrEnum):
    """Why a change goes through the gate."""

    WORK = "work"
    REPAIR = "repair"
    REVERT = "revert"


T = TypeVar("T")
Sparse = Annotated[T, Field(exclude_if=not_)]
"""One of Colony's own keys, which the file leaves out while it is empty."""


class Model(BaseModel):
    """A part of the plan. Keys are camelCase in the file, and unknown ones are kept."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="allow",
        defer_build=True,
    )


class Fixed(Model):
    """A part that is replaced rather than edited, since versions of a plan share it."""

    model_config = ConfigDict(frozen=True)


class Actor(Model):
    """Who did something: an iteration in its role, a person, or Colony itself."""

    iteration: int = 0
    role: str = PERSON


SELF = Actor(role=COLONY)
"""Colony itself, as the author of a change to the plan."""


class Outsider(Actor):
    """An agent that Colony did not start, named by COLONY_ROLE and COLONY_ITERATION alone."""


class Subtask(Fixed):
    description: str
    done: bool = False


class Vote(Actor):
    value: int
    reason: str = ""


class Comment(Actor):
    message: str


class Blocked(Fixed):
    """Why a task cannot go on."""

    cause: Literal["attempts", "question", "dependency"]
    reason: str


class Done(Fixed):
    """Why a task counts as done."""

    by: Literal["landing", "review", "person", "import"]
    commit: str | None = None
    iteration: int = 0


class LeftOut(Fixed):
    """Files that a turn wrote and that cannot land: ignored sources, and edits in a submodule."""

    ref: str
    commit: str
    """Its difference from its parent is those files."""
    files: list[str]
    """The first few of the files' paths."""
    total: int
    unsaved: Sparse[list[str]] = Field(default_factory=list)
    """The first few of the files that were too large to save, or that hold a secret."""
    confirmed: Sparse[bool] = False
    """The author was shown them, and called the task done again."""
    returned: Sparse[bool] = False
    """The task has had another turn for their sake, and gets no second one."""


class Message(Fixed):
    """What the authors of a task's unlanded work say of it: the body and footers of its commit."""

    text: str
    complete: Sparse[bool] = False
    """It was written for a change that was called done, so later turns do not add to it."""


class Conversation(Fixed):
    """The conversation of a task's last turn, which its next turn may continue."""

    id: str = Field(pattern=r"^[0-9a-f-]{36}$")
    """Its name on the machine that stores it."""
    agent: str
    model: Sparse[str | None] = None
    slot: int = 0
    goal: str = ""
    """A digest of the goal that its author knows."""
    wording: str = ""
    """A digest of the task's title, description and subtasks as its author knows them."""


class Origin(Fixed):
    """The item that a task was imported from."""

    keys: list[str]
    """Digests by which a later import knows the item."""
    state: str
    """Its state at the last import."""


class Hold(Model):
    """One thing that a change may do only with a second opinion."""

    kind: str
    """Such as test-gone. It is text, so that a kind from another version still reads."""
    subject: str
    """The test, file or sensor."""
    detail: str = ""
    """Exactly what is lost: a failure message, or a few lines of diff."""


class Approval(Actor):
    """Who allowed a held change, and why."""

    reason: str = ""


class Approved(Fixed):
    """Some holds, and their approval."""

    holds: list[Hold]
    approval: Approval


class Approach(Model):
    """One of the turns that try a task side by side, and how far it has got."""

    iteration: int
    task: "Task"
    """Its own copy of the task, without the votes and comments."""
    result: ApproachResult = "running"
    change: Sparse["Change | None"] = None
    """Its change while that waits outside the queue: behind another approach's, or held."""
    failure: Sparse[str] = ""
    """Why it was refused, or failed."""


class Task(Model):
    """One piece of work, with its votes, comments and state."""

    # Factories, because pydantic deep-copies a plain default, which shows in a large plan.
    id: str
    title: str
    description: str = ""
    subtasks: list[Subtask] = Field(default_factory=list)
    votes: list[Vote] = Field(default_factory=list)
    comments: list[Comment] = Field(default_factory=list)
    status: Status = "open"
    created_by: Actor | None = None
    claimed_by: Actor | None = None
    split_from: str | None = None

    depends_on: Sparse[list[str]] = Field(default_factory=list)
    paths: Sparse[list[str]] = Field(default_factory=list)
    kind: str = Field(default=TaskKind.GOAL.value, exclude_if=TaskKind.GOAL.__eq__)
    """goal, repair, or anything else, which is housekeeping."""
    blocked: Sparse[Blocked | None] = None
    done: Sparse[Done | None] = None
    attempts: Sparse[int] = 0
    """Failed attempts since it was created or last retried."""
    turns: Sparse[int] = 0
    """Turns that ended in partial work or a conflict, since it was created or last retried."""
    failed_at: Sparse[int | None] = None
    """The iteration of the last failed attempt."""
    approaches: Sparse[list[Approach]] = Field(default_factory=list)
    """The turns that try it side by side, until one lands or all have ended."""
    fanned_out_after: Sparse[int] = 0
    """How many attempts had failed when it last fanned out. It does so once for each."""
    feedback: Sparse[str] = ""
    """Why the last attempt did not land; it goes into the next prompt."""
    work: Sparse[str | None] = None
    """The commit with the unlanded work that the next attempt starts from."""
    left_out: Sparse[LeftOut | None] = None
    """What its last turn wrote beside that commit. The next turn gets it too."""
    message: Sparse[Message | None] = None
    conversation: Sparse[Conversation | None] = None
    new_comments: Sparse[list[str]] = Field(default_factory=list)
    """What a person has said since its author's turn began."""
    asked_for_test: Sparse[bool] = False
    """It has been sent back because no test noticed its change, which happens only once."""
    touched: Sparse[list[str]] = Field(default_factory=list)
    """Files that earlier attempts changed."""
    conflicts: Sparse[int] = 0
    conflicts_with: Sparse[list[str]] = Field(default_factory=list)
    """Tasks that it must not run beside."""
    contested: Sparse[list[str]] = Field(default_factory=list)
    """The files and folders of its conflict, until the gate has judged the resolved change."""
    approved: Sparse[Approved | None] = None
    """What was approved of its last change, which then did not land."""
    refused: Sparse["Change | None"] = None
    """The last change that a reviewer refused, which a person may still approve. Never edited."""
    must_pass: Sparse[list[str]] = Field(default_factory=list)
    """Watch sensors that its next change must pass before it lands."""
    merges: Sparse[str | None] = None
    """The commit of the base branch that it merges in, and that its landing has as a parent."""
    signals: Sparse[list[str]] = Field(default_factory=list)
    """The signals that it was made from."""
    imported_votes: Sparse[int] = 0
    """How many of its first votes came from the shell tool, whose iteration numbers repeat."""
    origin: Sparse[Origin | None] = None

    @property
    def housekeeping(self) -> bool:
        """Whether the goal can be met without it."""
        return self.kind not in (TaskKind.GOAL, TaskKind.REPAIR)


class Verdict(Model):
    """A validator's or a reviewer's pass or fail."""

    passed: bool
    evidence: str


class Turn(Model):
    """An iteration in flight, and its lease: without one, an agent's writes are refused."""

    iteration: int
    role: str
    slot: int = 0
    agent: str = ""
    task: str | None = None
    """The task that an implementer holds, or whose held change is in a reviewer's worktree."""
    base: str = ""
    """The tip that its worktree started from."""
    approach: Sparse[int] = 0
    """Its number, from 1, among the turns that try its task side by side."""
    claims_done: bool = False
    verdict: Verdict | None = None
    reads: Sparse[list[str]] = []
    """The commits of the landings that it is to read, the least proven first."""
    judges: Sparse[list[str]] = []
    """The tasks whose held changes a reviewer judges, if there are several."""
    verdicts: Sparse[dict[str, Verdict]] = {}
    """Its verdicts on those, by task."""
    left_out: Sparse[LeftOut | None] = None
    """Set once its work is saved, just before its end is journalled."""


class Noticing(Model):
    """What the tests were seen to notice of a change. A function is named `path::name`."""

    noticed: Sparse[list[str]] = []
    """The functions that a test fails without."""
    unnoticed: Sparse[list[str]] = []
    """The functions that can be emptied with no test failing, and those that are stubs."""
    untried: Sparse[list[str]] = []
    """The functions that were left out of the sample, or whose runs told nothing."""
    unlisted: Sparse[int] = 0
    """How many more functions there are than the three lists name."""
    fails_without: bool | None = None
    """Whether its own tests fail without the rest of it. None if that was not seen either way."""
    other_languages: Sparse[list[str]] = []
    """The endings of its code files in which functions cannot be emptied, such as `.rb`."""
    trouble: Sparse[str] = ""
    """Why a run told nothing."""

    @property
    def extent(self) -> Literal["none", "unknown", "some", "all", "no-code"]:
        """How much of the change the tests notice. `no-code` is docs, settings or tests alone."""
        if self.noticed or self.fails_without:
            return "some" if self.unnoticed or self.untried or self.unlisted else "all"
        if self.unnoticed or (self.other_languages and self.fails_without is False):
            return "none"
        return "unknown" if self.untried or self.other_languages else "no-code"


class Change(Model):
    """Work on its way through the gate."""

    iteration: int
    role: str
    task: str | None = None
    title: str
    kind: ChangeKind = ChangeKind.WORK
    commit: str
    """One commit on the tip that it was written on; for a revert, the landed commit to undo."""
    note: str = ""
    """The author's own account, or the reason for a revert."""
    message: Sparse[str] = ""
    """The body and footers of its commit, if they are not the note."""
    must_pass: list[str] = []
    merges: Sparse[str | None] = None
    """The commit whose merge it resolves."""
    drops_task: Sparse[bool] = False
    """It is a revert whose task is to be given up, and not done again."""
    holds: list[Hold] = []
    approval: Approval | None = None
    """Covers the listed holds and no others."""
    approved_earlier: Sparse[bool] = False
    """The holds and their approval are those of the task's previous change."""
    needs_person: Sparse[bool] = False
    """No reviewer may approve it."""
    held_after: Sparse[int] = 0
    """The last iteration that began before it was held. Only a later reviewer has seen why."""
    judge_alone: Sparse[bool] = False
    """A review of several changes gave it no verdict, so it gets a review of its own."""
    agent: Sparse[str] = ""
    """The agent that wrote it."""
    noticing: Sparse[Noticing | None] = None
    """What the tests notice of it. Unset until checked, which reverts and repairs never are."""
    asked_for_test: Sparse[bool] = False
    """Its task has been sent back once because no test noticed it, so now it is held."""

    @property
    def held(self) -> bool:
        """Whether it waits for a second opinion."""
        return bool(self.holds) and self.approval is None

    def same_as(self, other: "Change") -> bool:
        """Returns whether both are the same submission, whatever has been decided about either."""
        return (self.iteration, self.kind, self.commit) == (
            other.iteration,
            other.kind,
            other.commit,
        )


class Unread(Fixed):
    """A landing that no reviewer has read."""

    commit: str
    task: Sparse[str | None] = None
    agent: Sparse[str] = ""
    """The agent that wrote it."""
    lines: int = 0
    """How much there is to read, in lines of code."""
    doubt: Sparse[int] = 0
    """How little the gate proved of it. The highest is read first."""
    remarks: Sparse[str] = ""
    """What its reader is told."""
    misses: Sparse[int] = 0
    """The reviews of it that have broken down in this run."""


class Pause(Model):
    """An area or a kind for which no work but repairs is dispatched."""

    path: str | None = None
    kind: str | None = None
    reason: str = ""
    until_task: str | None = None
    """The repair whose end lifts the pause; without one, a person lifts it."""


class Sighting(Actor):
    """One report of a signal."""

    text: Sparse[str] = ""
    """Its own words, where they differ from the signal's."""


class Refusal(Model):
    """Why a confirmed signal did not become a task."""

    check: Literal["duplicate", "lookalike", "dismissed", "reverted", "paused", "cap"]
    detail: str
    at: int


class Signal(Fixed):
    """An observation that fades unless it is confirmed."""

    id: str
    kind: str
    """A problem, a lesson, or one of Colony's own setbacks: refusal, conflict and revert."""
    text: str
    path: Sparse[str] = ""
    strength: float = Field(ge=0, le=1)
    at: int
    """The count of iterations when it had that strength."""
    seen_by: list[Sighting] = Field(min_length=1)
    task: Sparse[str | None] = None
    """The task that it became, or that already covered it."""
    resembles: Sparse[str] = ""
    """Another source's report that may be of the same thing, but could not be merged with it."""
    differs_from: Sparse[list[str]] = Field(default_factory=list)
    """The signals that it resembled, and that were judged to be of something else."""
    dismissed: Sparse[str] = ""
    """A person's reason."""
    not_reproduced: Sparse[str] = ""
    """Why a validator found no such bug. A later sighting takes that back."""
    refusals: Sparse[list[Refusal]] = Field(default_factory=list)
    links: Sparse[list[str]] = Field(default_factory=list)
    """Related signals and tasks."""

    @property
    def paths(self) -> list[str]:
        return [self.path] if self.path else []

    @property
    def wordings(self) -> list[str]:
        return [self.text, *(seen.text for seen in self.seen_by if seen.text)]


class Promise(Fixed):
    """One thing that the goal promises, or that the planner assumed where the goal is unclear."""

    index: int
    """Its number, from 0, which stays the same when another is removed."""
    text: str
    assumed: Sparse[bool] = False
    tests: Sparse[list[str]] = Field(default_factory=list)
    """The tests that are said to show it, as they were spelled."""
    tried: Sparse[str] = ""
    """What a validator did by hand, and saw."""
    tried_in: Sparse[int] = 0
    """That validator's iteration."""


class SignalSettings(Model):
    """`[signals]` of colony.toml as the last run found it, so that no command has to read that."""

    half_life: int = Field(default=HALF_LIFE, gt=0)
    open_proposals: int = Field(default=OPEN_PROPOSALS, ge=0)


class TrackRecord(Model):
    """How the tasks of one kind have fared."""

    weight: float = FIRST_WEIGHT
    landings: int = 0
    failures: list[str] = []
    """The task of each of its latest failures, since its last landing."""


class Cadence(Model):
    """What the scheduler must remember between iterations."""

    unreviewed: int = 0
    """Like `reviewed_tip`, set only by Colony 0.1.0. A run turns them into the plan's `unread`."""
    unsimplified: int = 0
    """Landings since the simplifier's last turn."""
    unsimplified_lines: Sparse[int] = 0
    """The size of those landings, in lines of code."""
    reviewed_tip: str | None = None
    simplified_tip: str | None = None
    interrupted: dict[str, str] = {}
    """By role, the work of a turn without a task that was cut short; its next turn goes on."""
    merged_alone: Sparse[list[str]] = []
    """The files in which Colony has lately merged two changes itself. No task waits for those."""
    housekeeping_turns: int = 0
    """Turns in a row that went to housekeeping."""
    failed_validations: int = 0
    """Validator turns in a row that did not complete the run."""
    gap_sought: bool = False
    validated_tip: str | None = None
    validated_goal: str | None = None
    """A digest of the goal that the validator passed."""
    planned_goal: Sparse[str | None] = None
    """A digest of the goal that the tasks and the promises were written for."""
    unplanned_goal: Sparse[str | None] = None
    """A digest of a later goal, on which a planner's turn broke down in this run."""
    evolving: bool = False
    """The goal was validated and scouts have gone on from there."""
    empty_scouts: int = 0
    """Scouting turns in a row that brought nothing to consensus."""


class LogEntry(Model):
    """One counted turn."""

    iteration: int
    role: str
    task_worked: str | None = None
    context_compacted: bool = False
    timestamp: Sparse[str | None] = None
    idle: bool | None = Field(default=None, exclude_if=lambda idle: idle is None)
    """It changed neither code nor plan. Unknown in plans of the shell tool."""


class Metadata(Model):
    created_at: str = ""
    total_iterations: int = 0
    iteration_log: list[LogEntry] = []
    last_iteration: Sparse[int] = 0
    """The highest number handed out. A launch lost to a limit has a number but does not count."""
    last_signal: Sparse[int] = 0
    """The highest number given to a signal."""
    promises_made: Sparse[int] = 0
    """How many indexes have been given to promises and assumptions."""
    problems_reported: Sparse[int] = 0
    """How many signals, faded ones included, could have become tasks."""
    last_event: Sparse[int] = 0
    """The last journal event that the plan reflects."""


class Plan(Model):
    format_version: int = FORMAT_VERSION
    project: str = ""
    branch_name: str = ""
    goal_file: str = "goal.md"
    id: Sparse[str | None] = None
    """Names the plan's git refs. Unset until `build` or `init` first meets the plan."""
    base_branch: Sparse[str | None] = None
    tasks: list[Task]
    promises: Sparse[list[Promise]] = []
    turns: Sparse[list[Turn]] = []
    queue: Sparse[list[Change]] = []
    unread: Sparse[list[Unread]] = []
    pauses: Sparse[list[Pause]] = []
    signals: Sparse[list[Signal]] = []
    faded: Sparse[list[Signal]] = []
    """The last unconfirmed problems to fade, kept only to recognise one that is seen again."""
    signal_settings: SignalSettings = Field(
        default_factory=SignalSettings, exclude_if=lambda it: it == SignalSettings()
    )
    kinds: Sparse[dict[str, TrackRecord]] = {}
    cadence: Cadence = Field(default_factory=Cadence, exclude_if=lambda it: it == Cadence())
    metadata: Metadata = Field(default_factory=Metadata)

    @cached_property
    def memo(self) -> dict[str, Any]:
        """Indexes that spare each line of a batch a pass over the plan. Never saved."""
        return {}
