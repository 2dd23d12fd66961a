"""What the journal holds: events, which only accumulate, and a few current states."""

import time
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from colony.plan.models import Change, Hold, Signal, Verdict

Ending = Literal[
    "finished",  # the agent ended its turn
    "crashed",  # these four are the attempt's own failure
    "timeout",
    "idle",
    "overflow",
    "usage-limit",  # these six cost no iteration and no attempt
    "outage",
    "fatal",
    "budget",
    "interrupted",
    "lost",
]
UNCOUNTED: tuple[Ending, ...] = ("usage-limit", "outage", "fatal", "budget", "interrupted", "lost")

DecisionAction = Literal[
    "approve",
    "overrule",  # approved what a reviewer had refused
    "reject",
    "retry",
    "change",  # asked for a change to a task that is done
    "revert",
    "accept",
    "dismiss",
    "pause",
    "resume",
    "status",
]
StepName = Literal["breaker", "policy", "oscillation", "merge", "sensors", "baseline", "land"]
"""The gate's steps, in order."""
Outcome = Literal["complete", "failed", "stopped", "needs-person", "interrupted"]
EXIT_CODES: dict[Outcome, int] = {
    "complete": 0,
    "failed": 1,
    "stopped": 3,
    "needs-person": 4,
    "interrupted": 130,
}


WEEK_MINUTES = 7 * 24 * 60


class Record(BaseModel):
    """Plain data that is stored or sent as JSON."""

    model_config = ConfigDict(defer_build=True)


class Usage(Record):
    """What a turn spent. None is unknown, which is not zero."""

    input_tokens: int | None = None
    """The input tokens, cached ones included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    estimated: bool = False
    """Whether the cost is only the list price, because a subscription paid."""
    billed: bool | None = None
    """Whether its tokens cost money: a key paid, or a subscription's paid overage."""
    tokens_before_overage: int = 0
    """The tokens that the subscription covered, in a turn that went over to paid overage."""

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Quota(Record):
    """One window of a subscription."""

    used: float
    """The fraction of the window that is used, from 0 to 1."""
    minutes: int | None = None
    resets_at: float | None = None

    @property
    def weekly(self) -> bool:
        """Whether it lasts a week or more, and so is too long to sleep through."""
        return (self.minutes or 0) >= WEEK_MINUTES


class SensorState(Record):
    """One sensor on one commit, in brief."""

    name: str
    kind: Literal["junit", "exit", "number"]
    when: Literal["merge", "watch"] = "merge"
    result: Literal["held", "failed", "could-not-run"]
    """The result against the baseline. Tests that were already red do not make it fail."""
    score: float = 0
    """From 0 to 1."""
    weight: float = 1
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    value: float | None = None
    target: float | None = None
    direction: Literal["higher", "lower"] = "higher"
    red: list[str] = []
    """The first of the tests that fail."""
    flaky: list[str] = []
    detail: str = ""
    seconds: float = 0

    @property
    def passing(self) -> bool:
        """Whether it is as good as its baseline. The journal stores that as "held"."""
        return self.result == "held"


class Step(Record):
    """One step of the gate, and whether a change passed it."""

    name: StepName
    passed: bool
    detail: str = ""


class Evidence(Record):
    """One reason to suspect a commit, and its weight."""

    name: str
    points: float


class Event(Record):
    """Something that happened, as the journal stores it."""

    KIND: ClassVar[str]
    """The name that it is stored under, which must never change."""

    seq: int = 0
    run: int = 0
    at: float = Field(default_factory=time.time)

    @property
    def about(self) -> tuple[str | None, int | None]:
        """The task and the iteration under which the journal files it."""
        return getattr(self, "task", None), getattr(self, "iteration", None)


class RunStarted(Event):
    """A run has begun."""

    KIND = "RunStarted"

    branch: str
    tip: str
    goal: str
    agent: str
    workers: int
    sandboxed: bool
    scope: Literal["build", "plan", "gate"] = "build"
    """plan: it only made the plan. gate: it only landed what a person approved or reverted."""
    again: str = "colony build"
    """The command that goes on with the same options."""
    payers: dict[str, str] = {}
    """Who pays for each agent, in words."""


class RunEnded(Event):
    """A run has ended, and why."""

    KIND = "RunEnded"

    outcome: Outcome
    reason: str
    fix: str = ""
    tip: str = ""
    catch_up: str = ""
    """The command that brings the branch up to the tip, if a local edit was in the way."""


class TurnStarted(Event):
    """An agent has been launched."""

    KIND = "TurnStarted"

    iteration: int
    role: str
    task: str | None = None
    title: str = ""
    slot: int
    agent: str
    model: str | None = None
    reads: list[str] = []
    """The commits of the landings that it is to read."""
    approach: int = 0
    """Its number, from 1, among the turns that try its task side by side."""


class TurnEnded(Event):
    """An agent's turn has ended, and its work is saved."""

    KIND = "TurnEnded"

    iteration: int
    role: str
    task: str | None = None
    slot: int
    agent: str
    model: str | None = None
    seconds: float = 0
    ending: Ending
    detail: str = ""
    """Why it ended so, in the CLI's or Colony's words."""
    summary: str = ""
    """The agent's last message."""
    usage: Usage = Usage()
    compacted: bool = False
    verdict: Verdict | None = None
    commit: str | None = None
    """Everything in its worktree, as one commit on the tip it started from."""
    files: list[str] = []
    """What that commit changes."""
    edited: bool = False
    """Whether it changed something beyond the work that it was handed."""
    planned: bool = False
    """Whether it wrote to the plan."""
    goal: str = ""
    """A digest of the goal that it was given."""
    continued: bool = False
    """Whether it went on with the conversation of the task's last turn."""
    conversation: str | None = None
    """The id under which its conversation is stored, if that can be continued."""
    superseded: bool = False
    """Whether it was an approach of a fan-out, and was stopped because the fan-out was over."""

    @property
    def costs_iteration(self) -> bool:
        """Whether it counts towards the run's limit, if its role does."""
        return self.ending not in UNCOUNTED or self.superseded


class Judged(Event):
    """A reviewer's verdict on one of several held changes. A sole verdict is in `TurnEnded`."""

    KIND = "Judged"

    iteration: int
    role: str
    task: str
    verdict: Verdict


class Decided(Event):
    """What the gate made of one change."""

    KIND = "Decided"

    change: Change
    result: Literal[
        "landed",
        "empty",  # nothing to land, and no second opinion is owed
        "held",
        "refused",  # its author must fix it
        "returned",  # no test notices it, and its author is asked for one
        "conflict",
        "deferred",  # not its fault: it stays in the queue
    ]
    reason: str = ""
    """Why it did not land, written for the next prompt."""
    steps: list[Step] = []
    holds: list[Hold] = []
    commit: str | None = None
    """The task's own commit on the branch."""
    parent: str | None = None
    """The tip that it was judged against."""
    tip: str | None = None
    """The tested commit that the branch moved to: `commit`, or a batch's merge."""
    files: list[str] = []
    added: int = 0
    removed: int = 0
    to_read: int | None = None
    """How much a reviewer has to read, in lines of code. Colony 0.1.0 did not count that."""
    tests_added: int = 0
    before: list[SensorState] = []
    after: list[SensorState] = []
    flaky: list[str] = []
    """Tests newly found to be flaky."""
    conflicts: list[str] = []
    """Files that did not merge. For a lost race, the files and folders that it may be about."""
    conflicts_with: list[str] = []
    """The tasks whose landings it conflicts with. If it is deferred, the task that goes first."""
    kept_both: list[str] = []
    """Files in which it inserts where another change did, and Colony kept both insertions."""
    regenerated: list[str] = []
    """Lock files and generated files that another change altered too, and Colony made again."""

    @property
    def about(self) -> tuple[str | None, int | None]:
        return self.change.task, self.change.iteration


class PersonDecided(Event):
    """A person's decision, from the command line, `colony watch` or MCP."""

    KIND = "PersonDecided"

    action: DecisionAction
    task: str | None = None
    title: str = ""
    iteration: int | None = None
    """The turn whose change it approves, rejects or reverts; None if that change is a revert."""
    reason: str = ""
    """In the person's own words."""
    reply: str = ""
    """What the command answered, such as "T-003 is dropped."."""


class Measured(Event):
    """The health of the tip."""

    KIND = "Measured"

    commit: str
    score: float
    sensors: list[SensorState]


class SensorProof(Record):
    """What one sensor was seen to do before it was trusted."""

    name: str
    purpose: str
    """tests, lint, types, build or coverage."""
    command: str
    origin: str
    """Where it came from: colony.toml, a workflow, a task file, a default, or the setup turn."""
    reading: str = ""
    """How it did on the code as it is, in words."""
    failed: bool = False
    """Whether it was seen to fail on a broken file."""
    runs_tests_of: list[str] = []
    may_run_tests_of: list[str] = []
    """The projects whose tests were broken along with others' when it failed, naming none."""
    sees: list[str] = []
    """The projects for which it is the sensor that fails when their code is broken."""

    @property
    def summary(self) -> str:
        """The proof in words."""
        failed = "fails on broken code" if self.failed else "not seen to fail"
        return f"{self.reading}; {failed}"


class FailedGuess(Record):
    """A set-up command or a sensor that was tried, and is not used."""

    purpose: str
    command: str
    origin: str
    cause: str


class Proved(Event):
    """The sensors that a run trusts, and what they leave unchecked."""

    KIND = "Proved"

    setup: str = ""
    """The set-up of all the projects, as one command."""
    sensors: list[SensorProof] = []
    failed: list[FailedGuess] = []
    untested: list[str] = []
    """The projects that have tests, of which no sensor has been seen to pass one."""
    unseen: list[str] = []
    """The projects whose code no sensor has been seen to fail on."""
    not_run: dict[str, str] = {}
    """The first of the test files in which no test was seen to run, each with the cause."""
    not_run_total: int = 0

    def not_run_by_cause(self) -> dict[str, list[str]]:
        """Returns the test files that did not run, grouped by cause."""
        groups: dict[str, list[str]] = {}
        for path, cause in self.not_run.items():
            groups.setdefault(cause, []).append(path)
        if rest := self.not_run_total - len(self.not_run):
            groups["too many to list"] = [f"{rest:,} more"]
        return groups


class Regressed(Event):
    """A sensor fell on commits that were already on the branch."""

    KIND = "Regressed"

    sensors: list[str]
    detail: str
    action: Literal["revert", "repair", "note"]
    score: float
    evidence: list[Evidence] = []
    commit: str | None = None
    """The suspect."""
    task: str | None = None
    title: str = ""
    files: list[str] = []


class BreakerMoved(Event):
    """The circuit breaker has changed state."""

    KIND = "BreakerMoved"

    state: Literal["closed", "open", "half-open"]
    cause: Literal["health", "reverts", "attempts"] | None = None
    reason: str = ""


class BreakerState(Record):
    """The circuit breaker's state, which the journal saves under "breaker"."""

    state: Literal["closed", "open", "half-open"] = "closed"
    cause: Literal["health", "reverts", "attempts"] | None = None
    reason: str = ""
    scores: list[float] = []
    """Health at each landing in the window, oldest first."""
    reverts: list[bool] = []
    """Whether each landing in the window was a revert."""
    failures: list[str] = []
    """The task of each attempt that has failed since the last one that did not."""
    good: int = 0
    """Landings since it half-opened."""


class Faded(Event):
    """Signals that have left the plan."""

    KIND = "Faded"

    signals: list[Signal]


class Waited(Event):
    """An agent must wait, after a usage limit or an outage."""

    KIND = "Waited"

    agent: str
    until: float
    reason: str


class Noted(Event):
    """A remark or a warning for people."""

    KIND = "Noted"

    text: str
    warning: bool = False
    task: str | None = None


class Worker(Record):
    """One turn in flight, for people."""

    slot: int
    iteration: int
    role: str
    task: str | None = None
    title: str = ""
    agent: str
    started: float
    activity: str = ""


class IdleReason(Record):
    """One thing that keeps a free worker from starting a turn."""

    reason: str
    """What is waited for, as the object of "waiting for"."""
    tasks: list[str] = []
    """The first of the tasks that it holds up. None are named if it holds up all alike."""
    total: int = 0


class Live(Record):
    """What the coordinator is doing now. It means nothing once the run has ended."""

    workers: list[Worker] = []
    slots: int = 1
    idle: list[IdleReason] = []
    """Why the other slots have no turn, the most direct reason first."""
    gate: str = ""
    state: str = "running"
    """The word "running", or why nothing new is launched: paused, stopping, waiting for a reset."""
