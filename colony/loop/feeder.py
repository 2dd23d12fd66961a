"""Keeps the gate supplied: the queue in one thread, the watch sensors in another."""

from colony.loop.run import Run
from colony.plan.models import Change
from colony.records import Decided


class Feeder:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.doing = ""
        """What the gate is busy with; empty when it is free."""
        self.watching = False
        self.checked = False
        """Every sensor has seen the branch as it is, and nothing has happened since."""
        self._deferred: dict[int, tuple[str, str]] = {}

    def start(self) -> None:
        self.doing = "measuring the starting point"
        self._run.mailbox.start(self._run.gate.start, self._free)

    def feed(self, waiting: list[Change]) -> None:
        run = self._run
        if not self.watching and not run.halt.reason and run.gate.watch_due():
            self.watching, self.checked = True, False
            run.mailbox.start(run.gate.watch, self._watched)
        if self.doing:
            return
        if batch := [change.model_copy(deep=True) for change in waiting[: run.settings.gate.batch]]:
            self.doing = "testing " + ", ".join(change.task or change.role for change in batch)
            self.checked = False
            run.mailbox.start(lambda: run.gate.submit(batch), self._decided)

    def check(self) -> None:
        """Has every sensor look at the branch, with whatever a person has added to it."""
        if not self.doing and not self.watching:
            self.doing, self.checked = "checking the branch", True
            self._run.mailbox.start(self._run.gate.health, self._free)

    def deferred(self) -> set[int]:
        """A deferred change is offered again only once the tip or the breaker has moved."""
        return {number for number, then in self._deferred.items() if then == self._circumstances()}

    def _circumstances(self) -> tuple[str, str]:
        return self._run.gate.tip, self._run.gate.breaker.state

    def _decided(self, decisions: list[Decided]) -> None:
        deferred = [decided.change for decided in decisions if decided.result == "deferred"]
        if len(deferred) == len(decisions):
            self._deferred |= {change.iteration: self._circumstances() for change in deferred}
        self._free()

    def _free(self, *_: object) -> None:
        self.doing = ""

    def _watched(self, _: object) -> None:
        self.watching = False
