"""What the gate's findings teach: the signals that they leave, and each kind's track record."""

from colony.journal.events import Decided, Event, Regressed
from colony.plan.consensus import reconsider
from colony.plan.editing import lookup
from colony.plan.learning import learn
from colony.plan.models import Plan
from colony.plan.traces import note, setback
from colony.text import join_first

FLAKY_TESTS = 5


def learn_from(plan: Plan, event: Event) -> None:
    """Call it once the plan reflects the event."""
    match event:
        case Decided():
            _decided(plan, event)
        case Regressed(action="note"):
            text = f"{join_first(event.sensors)} fell, perhaps because of: {event.title}"
            note(plan, plan.metadata.last_iteration, "bug", text, next(iter(event.files), ""))
    reconsider(plan)


def _decided(plan: Plan, decided: Decided) -> None:
    change, result = decided.change, decided.result
    for test in decided.flaky[:FLAKY_TESTS]:
        file, _, name = test.rpartition("::")
        path = file if "/" in file or file.endswith(".py") else ""
        note(plan, change.iteration, "bug", f"{name if path else test} is flaky", path)
    if change.kind == "revert" and result != "landed":
        return
    task = lookup(plan, change.task) if change.task else None
    undone = change.kind == "revert"
    if task and result in ("landed", "refused"):
        learn(plan, task, landed=result == "landed" and not undone)
    files = decided.conflicts or decided.files or (task.touched if task else [])
    if kind := "revert" if undone else {"refused": "refusal", "conflict": "conflict"}.get(result):
        setback(plan, kind, change, files)
