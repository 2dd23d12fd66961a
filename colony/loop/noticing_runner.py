"""Checks whether the tests notice each queued change, side by side, in the workers' slots."""

from collections.abc import Collection
from functools import partial

from colony.gate.gate import Gate
from colony.gate.noticing import awaits_check
from colony.jobs.context import Interrupted
from colony.journal.events import TurnEnded
from colony.journal.store import Journal
from colony.loop.mailbox import Mailbox
from colony.plan.models import SELF, Actor, Change, Noticing, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.settings import GateSettings


class NoteNoticing(Operation):
    """Records with a queued change what the tests notice of it, which frees it for the gate."""

    change: Change
    found: Noticing

    def apply(self, plan: Plan, actor: Actor) -> str:
        for queued in filter(self.change.same_as, plan.queue):
            queued.noticing = self.found
        return ""


class NoticingRunner:
    """Starts the checks, and keeps track of them. Only the coordinator's thread calls it.

    Nothing of a check is stored but its result, so one that a crash cuts short is simply repeated.
    """

    def __init__(
        self,
        gate: Gate,
        store: PlanStore,
        journal: Journal,
        mailbox: Mailbox,
        settings: GateSettings,
    ) -> None:
        self._gate, self._store, self._journal = gate, store, journal
        self._mailbox, self._settings = mailbox, settings
        self.running: dict[int, Change] = {}
        """The changes that are being checked, by slot."""
        self.kept: list[int] = []
        """The slot that is kept for the check of a change which the gate runs first."""
        self._withdrawn: set[int] = set()

    @property
    def activity(self) -> str:
        """What is being checked, for people."""
        names = ", ".join(change.task or change.role for change in self.running.values())
        return f"seeing whether tests notice {names}" if names else ""

    def feed(self, waiting: list[Change], idle_slots: Collection[int]) -> list[Change]:
        """Starts the checks for which there is a slot. Returns the changes for the gate.

        A change that waits alone goes to the gate first. If it fails there it needs no check, and
        if it passes, that run still counts when it comes back.
        """
        idle_slots, self.kept = [*idle_slots, *self.kept], []
        for slot, change in self.running.items():
            if not any(map(change.same_as, self._store.read().queue)):
                self._withdrawn.add(slot)
        for change in (change for change in waiting if awaits_check(change, self._settings)):
            free = [slot for slot in idle_slots if slot not in self.running]
            if free and not any(map(change.same_as, self.running.values())):
                own = self._slot_of_author(change)
                slot = own if own in free else free[0]
                if len(waiting) == 1 and self._gate.awaits_first_run(change):
                    self.kept = [slot]
                    return waiting
                self.running[slot] = change.model_copy(deep=True)
                work = partial(self._check, self.running[slot], slot)
                self._mailbox.start(work, partial(self._ended, slot))
        return [change for change in waiting if not awaits_check(change, self._settings)]

    def _slot_of_author(self, change: Change) -> int | None:
        """Returns the slot in which the change was written, and so is installed and built."""
        ends = self._journal.events(TurnEnded, iteration=change.iteration, last=1)
        return ends[0].slot if ends else None

    def _check(self, change: Change, slot: int) -> Noticing | None:
        try:
            return self._gate.check_noticing(change, str(slot), lambda: slot in self._withdrawn)
        except Interrupted:
            if slot not in self._withdrawn:
                raise
            return None

    def _ended(self, slot: int, found: Noticing | None) -> None:
        change = self.running.pop(slot)
        self._withdrawn.discard(slot)
        if found is not None:
            self._store.apply([NoteNoticing(change=change, found=found)], SELF)
