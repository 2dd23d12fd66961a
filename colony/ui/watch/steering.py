"""The actions of `colony watch` on the plan and the run. Each returns a line to show."""

from colony import control
from colony.errors import ColonyError
from colony.operations.decisions import Approve, held_change
from colony.operations.requests import perform
from colony.paths import ProjectPaths
from colony.plan.models import Actor, Change, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.reports import phrases
from colony.reports.base import command
from colony.reports.document import Document, Item, Section


class ApproveAsShown(Approve):
    """Approves a held change only if it is still the one that the person was shown.

    While the person reads, a reviewer may send the change back and another may take its place.
    """

    shown: Change

    def apply(self, plan: Plan, actor: Actor) -> str:
        if held_change(plan, self.id) != self.shown:
            raise ColonyError(
                f"The held change of {self.id} is no longer the one that you were shown.",
                "Nothing was approved. Look at it again.",
            )
        return super().apply(plan, actor)


def apply(paths: ProjectPaths, operation: Operation, actor: Actor) -> str:
    store = PlanStore(paths)
    return "\n".join([perform(store, [(0, operation)], actor), *store.healed])


def losses(paths: ProjectPaths, change: Change) -> Document:
    """Returns the question before an approval: what the change gives up, and what follows."""
    quotes = phrases.hold_quotes(change.holds, change.note, whole=True)
    lands = "The running build takes it to the gate, and it lands if it passes."
    if not control.running_build(paths):
        lands = (
            "No build is running. Approved here, it lands with the next `colony build`, if it "
            f"passes the gate. To land it now, cancel and run `{command('approve', change.task)}`."
        )
    return Document(
        f"Approve {phrases.named(change.task, change.title)}?",
        "warn",
        text=lands,
        sections=[Section(f"What it gives up ({len(change.holds):,})", [Item("", quotes=quotes)])],
    )


def approve(paths: ProjectPaths, change: Change, actor: Actor) -> str:
    said = apply(paths, ApproveAsShown(id=change.task or "", shown=change), actor)
    return said if control.running_build(paths) else f"{said} Run `colony build` for that."


def pause(paths: ProjectPaths) -> str:
    control.ask(paths, "pause")
    return "Paused. The current work goes on, and nothing new starts."


def resume(paths: ProjectPaths) -> str:
    control.resume(paths)
    return "Resumed."


STOP = Document(
    "Stop the run?",
    "warn",
    text="Nothing is lost either way, and `colony build` goes on from here.",
)


def stop(paths: ProjectPaths, now: bool) -> str:
    control.ask(paths, "stop-now" if now else "stop")
    return "Stopping now." if now else "Stopping after the current work."
