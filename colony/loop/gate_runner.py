"""Runs the gate beside the coordinator: the queue in one thread, background sensors in another."""

from collections.abc import Callable
from enum import Enum
from functools import partial

from colony.gate.gate import Gate
from colony.gate.merging import Resolving
from colony.git.branch import Branch
from colony.jobs.context import Interrupted
from colony.journal.events import Decided, TurnEnded
from colony.journal.store import Journal
from colony.loop.mailbox import Mailbox
from colony.loop.stop import StopFlags
from colony.loop.syncing import Sync, Syncer
from colony.plan.conflicts import resolving
from colony.plan.models import Change, Plan


class GateJob(Enum):
    """What the gate's thread is doing. The values are shown to people."""

    STARTING = "measuring the starting point"
    PROVING = "proving what the setup turn proposed"
    TESTING = "testing"
    FOLLOWING = "measuring your commits"
    SYNCING = "looking at the base branch"
    CHECKING = "checking the branch"


class GateRunner:
    """Starts the gate's jobs and keeps track of them. Only the coordinator's thread calls it."""

    def __init__(
        self,
        gate: Gate,
        branch: Branch,
        syncer: Syncer,
        journal: Journal,
        mailbox: Mailbox,
        stop: StopFlags,
    ) -> None:
        self._syncer = syncer
        self._gate, self._branch, self._journal = gate, branch, journal
        self._mailbox, self._stop = mailbox, stop
        self.job: GateJob | None = None
        self.in_background = False
        """The background sensors are running."""
        self.checked = False
        """Every sensor has seen the branch as it is, and nothing has happened since."""
        self._deferred: dict[str, object] = {}
        self._behind: dict[str, str] = {}
        """By a deferred change's commit: the task that is resolving a conflict, and goes first."""
        self._batch: list[Change] = []
        self._submitted = 0
        """The journal's last event when that batch went to the gate."""
        self._reading_branch = False
        self._branch_tip: str | None = None
        """Where the branch was a moment ago. It serves one round of launches."""

    @property
    def busy(self) -> bool:
        """Whether a job is under way that the run must wait for."""
        return self.job is not None or self._reading_branch

    @property
    def activity(self) -> str:
        """What the gate is doing, for people."""
        if self.job is None:
            return "watching" if self.in_background else ""
        names = ", ".join(change.task or change.role for change in self._batch)
        return f"{self.job.value} {names}".strip()

    def start(self) -> None:
        """Has every sensor measure the starting point."""
        self._begin(GateJob.STARTING, self._gate.start)

    def take_proposal(self, turn: TurnEnded) -> None:
        """Has the gate prove what a `setup` turn proposed."""
        self._begin(GateJob.PROVING, lambda: self._gate.take_proposal(turn))

    def feed(self, waiting: list[Change], plan: Plan) -> None:
        """Gives a free gate the `waiting` changes; ends a test of one that has left the queue."""
        if not self.in_background and not self._stop.reason and self._gate.watch_due():
            self.in_background, self.checked = True, False
            self._mailbox.start(self._gate.watch, self._background_ended)
        if self.job:
            if self._was_withdrawn(plan.queue):
                self._stop.cancel_batch(True)
        elif waiting:
            batch = self._batch = [change.model_copy(deep=True) for change in waiting]
            self.job, self.checked, self._submitted = GateJob.TESTING, False, self._journal.last
            then = partial(self._decided, self._gate.circumstances)
            ahead = [Resolving(task.id, task.work, task.contested[:]) for task in resolving(plan)]
            self._mailbox.start(lambda: self._submit(batch, ahead), then)

    def ready_for_launch(self, *, dependent: bool) -> bool:
        """Returns whether a turn may start from the gate's tip, or awaits a person's commits.

        While the gate is busy only a task with dependencies waits, as they may be in those
        commits. Git is asked in a thread, whose answer wakes the coordinator to ask again.
        """
        if self.job in (GateJob.FOLLOWING, GateJob.SYNCING):
            return False
        if self.job and not dependent:
            return True
        if self._branch_tip is None:
            if not self._reading_branch:
                self._reading_branch = True
                self._mailbox.start(self._branch.tip, self._branch_read)
            return False
        if self._branch_tip != self._gate.tip and not self.job:
            self.checked = False
            self._begin(GateJob.FOLLOWING, lambda: self._gate.submit([]))
        return self._branch_tip == self._gate.tip

    def end_launches(self, *, launched: bool) -> None:
        """Forgets what was known of the branch, at the end of a round of launches."""
        self._branch_tip = None
        self.checked = self.checked and not launched

    def sync(self, *, asked: bool = False) -> None:
        """Has a free gate merge the base branch in. A person who `asked` is always answered."""

        def look() -> Sync:
            found = self._syncer.look(merge=True)
            found.news |= asked and bool(found.text)
            return found

        self.job, self.checked = GateJob.SYNCING, False
        self._mailbox.start(look, self._synced)

    def check(self, *, merge: bool) -> None:
        """Has every sensor look at the branch, with whatever a person has done to it.

        With `merge`, the base branch is merged in first.
        """

        def look() -> Sync:
            found = self._syncer.look(merge=merge)
            self._gate.health()
            return found

        if not self.job and not self.in_background:
            self.job, self.checked = GateJob.CHECKING, True
            self._mailbox.start(look, self._synced)

    def deferred(self, plan: Plan) -> set[str]:
        """Returns the commits of the deferred changes.

        Each waits for the task that is ahead of it, or else until the tip or the breaker has moved.
        """
        if self._behind:
            ahead = {task.id for task in resolving(plan)}
            self._behind = {commit: task for commit, task in self._behind.items() if task in ahead}
        now = self._gate.circumstances
        return {*self._behind, *(commit for commit, then in self._deferred.items() if then == now)}

    def _begin(self, job: GateJob, work: Callable[[], object]) -> None:
        self.job = job
        self._mailbox.start(work, self._ended)

    def _submit(self, batch: list[Change], ahead: list[Resolving]) -> list[Decided]:
        try:
            return self._gate.submit(batch, ahead, only_checked=True)
        except Interrupted:
            if self._stop.everything or not self._stop.batch:
                raise
            return []  # what is still in the queue is offered again

    def _was_withdrawn(self, queue: list[Change]) -> bool:
        """Returns whether a person has taken back a change that is being tested."""
        gone = [ours for ours in self._batch if not any(map(ours.same_as, queue))]
        decisions = self._journal.events(Decided, after=self._submitted) if gone else []
        return not all(any(ours.same_as(each.change) for each in decisions) for ours in gone)

    def _decided(self, then: object, decisions: list[Decided]) -> None:
        """Records which changes of a batch were deferred. `then` is the gate's state before it."""
        deferred = [decided for decided in decisions if decided.result == "deferred"]
        self._behind |= {d.change.commit: task for d in deferred for task in d.conflicts_with}
        if len(deferred) == len(decisions) and then == self._gate.circumstances:
            self._deferred |= {d.change.commit: then for d in deferred if not d.conflicts_with}
        self._ended()

    def _ended(self, *_: object) -> None:
        self.job, self._batch = None, []
        self._stop.cancel_batch(False)

    def _synced(self, found: Sync) -> None:
        self._syncer.record(found)
        self._ended()

    def _background_ended(self, _: object) -> None:
        self.in_background = False

    def _branch_read(self, tip: str) -> None:
        self._reading_branch, self._branch_tip = False, tip
