"""Chooses the lessons that go into a prompt, and exports and imports lessons as Markdown."""

import re
from collections.abc import Iterable, Iterator

from colony.errors import ColonyError
from colony.plan.areas import overlap, tidy, zone
from colony.plan.limits import BATCH_COMMANDS, PATH_BYTES, SIGNAL_BYTES, check_count, checked
from colony.plan.models import LESSONS, Actor, Plan, Signal, Task
from colony.plan.operation import Operation
from colony.plan.permissions import require_person
from colony.signals.recording import record_signal
from colony.signals.signals import live, state, strength
from colony.text import bullets_within, one_line, plural

MEMORY = 400
"""The bytes of lessons in a prompt."""
LINE = 200
"""The bytes of one lesson in a prompt, unless it is the only one."""
RECALLED = 10
_LAST_WORD = re.compile(r"( \S{0,30})?…$")
HEADINGS = {"pattern": "Patterns", "dead-end": "Dead ends"}
_DEAD_END = re.compile(r"dead.?end", re.IGNORECASE)
_WORD = re.compile(r"`([\w./-]{3,})(?:\(\))?`|([\w./-]*\w)(\(?)")
_LIKE_CODE = re.compile(r"\w[_/]\w|[a-z][A-Z]|\w\w\.[a-z]")
_PROVISIONAL = re.compile(r"\b(yet|for now|so far|currently)\b", re.IGNORECASE)
_WITH_PATH = re.compile(r"(.*) \(in `([^`]+)`\)")


def lessons(plan: Plan) -> list[Signal]:
    """Returns the patterns and dead ends, strongest first, and of equals the newest."""
    found = [s for s in reversed(live(plan)) if s.kind in LESSONS and not s.dismissed]
    return sorted(found, key=lambda signal: -strength(plan, signal))


def recall(plan: Plan, task: Task | None) -> list[Signal]:
    """Returns the lessons that bear most on the task.

    It returns more than a prompt has room for, since some may prove to be outdated.
    """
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

    return sorted(lessons(plan), key=lambda s: -strength(plan, s) * relevance(s))[:RECALLED]


def describe(recalled: Iterable[Signal]) -> str:
    """Lists as many of the lessons as a prompt has room for."""
    found = list(recalled)
    room = MEMORY - len("- \n") if len(found) == 1 else LINE
    return bullets_within((_line(lesson, room) for lesson in found), MEMORY, room)


def _line(lesson: Signal, room: int) -> str:
    """Returns a lesson on one line. A long one is cut, and ends with the command that shows it."""
    text = f"{lesson.kind}{lesson.path and f' in {lesson.path}'}: {lesson.text}"
    if not (shown := one_line(text, room)).endswith("…"):
        return shown
    rest = f"… (`colony plan show {lesson.id}`)"
    return _LAST_WORD.sub("", one_line(text, room - len(rest.encode()))) + rest


def names(lesson: Signal) -> Iterator[str]:
    """Yields the lesson's path, and the words of its text that look like files or names in code."""
    yield from lesson.paths
    for quoted, word, call in _WORD.findall(lesson.text):
        if quoted or call or _LIKE_CODE.search(word):
            yield tidy(quoted or word)


def is_provisional(lesson: Signal) -> bool:
    """Returns whether a lesson is about the moment only, as in "there is no parser yet"."""
    return bool(_PROVISIONAL.search(lesson.text))


def unconfirmed_paths(plan: Plan, budget: int) -> str:
    """Lists the paths and kinds of problems that one source saw, in at most `budget` bytes.

    Their text is left out, so that a scout who reports one is an independent source.
    """
    unconfirmed = [s for s in reversed(live(plan)) if s.path and state(plan, s) == "open"]
    unconfirmed.sort(key=lambda signal: -strength(plan, signal))
    return bullets_within(dict.fromkeys(f"{s.path} ({s.kind})" for s in unconfirmed), budget)


def to_markdown(plan: Plan) -> str:
    """Returns the plan's lessons as Markdown that `from_markdown` reads back."""
    parts, known = [], lessons(plan)
    for kind, heading in HEADINGS.items():
        items = [f"- {s.text}{s.path and f' (in `{s.path}`)'}" for s in known if s.kind == kind]
        parts += [f"## {heading}\n", *(one_line(item, 2 * SIGNAL_BYTES) for item in items), ""]
    return "\n".join(parts).strip()


def from_markdown(text: str) -> list[tuple[str, str, str]]:
    """Returns the kind, text and path of each list item. One under "Dead ends" is a dead end."""
    from colony.signals.markdown_lists import read_outline  # a run needs no Markdown parser

    found = []
    for item in read_outline(text).items:
        # A lesson may itself start with `#` or `1.`, which is then its text and not markup.
        words = " ".join(item.text.split()) if item.starts_with_paragraph else item.first_line
        shares_a_line = item.parents and item.parents[-1].span.start == item.span.start
        if not words or shares_a_line:
            continue
        kind = "dead-end" if item.headings and _DEAD_END.search(item.headings[-1]) else "pattern"
        with_path = _WITH_PATH.fullmatch(words)
        found.append((kind, with_path[1], with_path[2]) if with_path else (kind, words, ""))
    return found


class ImportLessons(Operation):
    """Records each list item of a Markdown text as a lesson from a person."""

    markdown: str

    def apply(self, plan: Plan, actor: Actor) -> str:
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
