"""What earlier turns pass on to a prompt, and lessons as Markdown for another repository."""

import re
from collections.abc import Iterable

from colony.errors import ColonyError
from colony.plan.areas import overlap, tidy, zone
from colony.plan.limits import BATCH_COMMANDS, PATH_BYTES, SIGNAL_BYTES, check_count, checked
from colony.plan.models import LESSONS, Actor, Plan, Signal, Task
from colony.plan.operation import Operation
from colony.plan.permissions import require_person
from colony.signals.signals import live, state, strength
from colony.text import one_line, plural

LINE_BYTES = 200
HEADINGS = {"pattern": "Patterns", "dead-end": "Dead ends"}
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+(.*)")
_PLACE = re.compile(r"(.*) \(in `([^`]+)`\)")


def lessons(plan: Plan) -> list[Signal]:
    """Patterns and dead ends, strongest first, and of equals the newest."""
    found = [s for s in reversed(live(plan)) if s.kind in LESSONS and not s.dismissed]
    return sorted(found, key=lambda signal: -strength(plan, signal))


def recall(plan: Plan, task: Task | None, budget: int) -> str:
    """The lessons that bear most on the task, in at most `budget` bytes."""
    paths = [tidy(path) for path in (*task.paths, *task.touched)][:20] if task else []
    zones = set(map(zone, paths))

    def relevance(signal: Signal) -> float:
        if task and task.id in signal.links:
            return 4
        if not signal.path:
            return 1
        if any(overlap(signal.path, path) for path in paths):
            return 4
        return 2 if zone(signal.path) in zones else 0.25

    ranked = sorted(lessons(plan), key=lambda s: -strength(plan, s) * relevance(s))
    return _within((f"{s.kind}{s.path and f' in {s.path}'}: {s.text}" for s in ranked), budget)


def unconfirmed_paths(plan: Plan, budget: int) -> str:
    """Where one source saw a problem, but not what it saw, so that a scout can find it afresh."""
    unconfirmed = [s for s in reversed(live(plan)) if s.path and state(plan, s) == "open"]
    unconfirmed.sort(key=lambda signal: -strength(plan, signal))
    return _within(dict.fromkeys(f"{s.path} ({s.kind})" for s in unconfirmed), budget)


def _within(texts: Iterable[str], budget: int) -> str:
    kept = []
    for text in texts:
        item = f"- {one_line(text, LINE_BYTES)}"
        if (budget := budget - len(item.encode()) - 1) < 0:
            break
        kept.append(item)
    return "\n".join(kept)


def to_markdown(plan: Plan) -> str:
    parts, known = [], lessons(plan)
    for kind, heading in HEADINGS.items():
        items = [f"- {s.text}{s.path and f' (in `{s.path}`)'}" for s in known if s.kind == kind]
        parts += [f"## {heading}\n", *(one_line(item, 2 * SIGNAL_BYTES) for item in items), ""]
    return "\n".join(parts).strip()


def from_markdown(text: str) -> list[tuple[str, str, str]]:
    """The kind, text and path of each list item. Those under "Dead ends" are dead ends."""
    kind, fenced, in_item = "pattern", False, False
    items: list[tuple[str, list[str]]] = []
    for row in map(str.strip, text.splitlines()):
        fenced ^= row.startswith("```")
        if fenced or not row or row.startswith(("#", "```")):
            in_item = False
            if row.startswith("#") and not fenced:
                kind = "dead-end" if re.search(r"dead.?end", row, re.IGNORECASE) else "pattern"
        elif item := _ITEM.fullmatch(row):
            items.append((kind, [item[1]]))
            in_item = True
        elif in_item:
            items[-1][1].append(row)
    joined = [(kind, " ".join(rows)) for kind, rows in items]
    return [
        (kind, placed[1], placed[2]) if (placed := _PLACE.fullmatch(said)) else (kind, said, "")
        for kind, said in joined
    ]


class ImportLessons(Operation):
    markdown: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        from colony.signals.recording import record_signal

        require_person(actor, "import patterns")
        items = from_markdown(self.markdown)
        if not items:
            raise ColonyError("There is no list item to import.", "Start each lesson with `- `.")
        check_count(len(items), "lessons in one import", BATCH_COMMANDS)
        before = len(plan.signals)
        for kind, text, path in items:
            text = checked(text, f"lesson {one_line(text, 40)!r}", SIGNAL_BYTES)
            record_signal(
                plan, actor, kind, text, checked(path, "path", PATH_BYTES, required=False)
            )
        new = len(plan.signals) - before
        return f"Imported {plural(new, 'lesson')}; {len(items) - new:,} already known."
