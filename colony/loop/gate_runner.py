"""Keeps the gate supplied: the queue in one thread, the watch sensors in another."""

from functools import partial

from colony.jobs.context import Interrupted
from colony.journal.events import Decided
from colony.loop.gate_effects import same
from colony.loop.run import Run
from colony.plan.models import Change

FOLLOWING = "measuring your commits"


class GateRunner:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.doing = ""
        """What the gate is busy with; empty when it is free."""
        self.watching = False
        self.checked = False
        """Every sensor has seen the branch as it is, and nothing has happened since."""
        self._deferred: dict[str, tuple[str, str]] = {}
        self._batch: list[Change] = []
        self._submitted = 0
        """The journal's last event when that batch went to the gate."""

    def start(self) -> None:
        self.doing = "measuring the starting point"
        self._run.mailbox.start(self._run.gate.start, self._free)

    def feed(self, waiting: list[Change]) -> None:
        run = self._run
        if not self.watching and not run.halt.reason and run.gate.watch_due():
            self.watching, self.checked = True, False
            run.mailbox.start(run.gate.watch, self._watched)
        if self.doing:
            run.halt.batch = run.halt.batch or self._withdrawn()
            return
        if batch := [change.model_copy(deep=True) for change in waiting[: run.settings.gate.batch]]:
            self.doing = "testing " + ", ".join(change.task or change.role for change in batch)
            self.checked = False
            self._batch, self._submitted = batch, run.journal.last
            run.mailbox.start(
                lambda: self._submit(batch), partial(self._decided, self._circumstances())
            )

    def catching_up(self, *, dependent: bool) -> bool:
        """Whether a launch must wait for the gate to take in what a person has committed.

        While the gate is busy, only a task with dependencies waits: they may be in those commits.
        """
        run = self._run
        if dependent and self.doing and run.branch.tip() != run.gate.tip:
            return True
        if not self.doing and run.branch.tip() != run.gate.tip:
            self.doing, self.checked = FOLLOWING, False
            run.mailbox.start(lambda: run.gate.submit([]), self._free)
        return self.doing == FOLLOWING

    def check(self) -> None:
        """Has every sensor look at the branch, with whatever a person has added to it."""
        if not self.doing and not self.watching:
            self.doing, self.checked = "checking the branch", True
            self._run.mailbox.start(self._run.gate.health, self._free)

    def deferred(self) -> set[str]:
        """A deferred change is offered again only once the tip or the breaker has moved."""
        return {commit for commit, then in self._deferred.items() if then == self._circumstances()}

    def _circumstances(self) -> tuple[str, str]:
        return self._run.gate.tip, self._run.gate.breaker.state

    def _submit(self, batch: list[Change]) -> list[Decided]:
        try:
            return self._run.gate.submit(batch)
        except Interrupted:
            if self._run.halt.everything or not self._run.halt.batch:
                raise
            return []  # what is still in the queue is offered again

    def _withdrawn(self) -> bool:
        """Whether a person has taken back a change that is being tested."""
        queue = self._run.store.read().queue
        gone = [ours for ours in self._batch if not any(same(ours, other) for other in queue)]
        decisions = self._run.journal.events(Decided, after=self._submitted) if gone else []
        return not all(any(same(ours, decided.change) for decided in decisions) for ours in gone)

    def _decided(self, then: tuple[str, str], decisions: list[Decided]) -> None:
        deferred = [decided.change for decided in decisions if decided.result == "deferred"]
        if len(deferred) == len(decisions) and then == self._circumstances():
            self._deferred |= {change.commit: then for change in deferred}
        self._free()

    def _free(self, *_: object) -> None:
        self.doing, self._batch, self._run.halt.batch = "", [], False

    def _watched(self, _: object) -> None:
        self.watching = False
