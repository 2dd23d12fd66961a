"""Writes the parts of a prompt that describe the code and the worktree, and so need git."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from colony.git.repo import Repo
from colony.git.run import GitError
from colony.git.snapshot import Snapshot
from colony.journal.events import Record
from colony.plan.areas import TOP, covers, tidy
from colony.plan.models import Signal
from colony.sensors.start_commands import start_commands
from colony.sensors.subprojects import is_code
from colony.sensors.toolchains.registry import declared
from colony.signals import lessons
from colony.text import bullets_within, join_first, one_line, plural

# In bytes.
SETUP = 170
MAP = 600
LARGEST_MAPPED = 1_000_000

_DEFINITION = re.compile(
    r"^(?:(?:export|default|pub(?:\(\w+\))?|public|abstract|final|async) )*"
    r"(?:def|class|function\*?|func(?: \([^)\n]*\))?|fn|struct|enum|trait|interface|type|module"
    r"|(?<=export )const) ([A-Za-z]\w*)",
    re.MULTILINE,
)


class Lesson(Record):
    """A lesson for a prompt, unless the code has outdated it."""

    signal: Signal
    learned_on: str | None = None
    """The commit with the files of the last turn that reported it."""


class Handover(Record):
    """The paths and lessons from the plan, which a job turns into notes by reading the code."""

    paths: list[str] | None = None
    """The task's files, folders and globs. None if the turn needs no map."""
    lessons: list[Lesson] = []


def setup_note(files: Snapshot, folder: str, command: str) -> str:
    """Returns the note that set-up has run, if it has a `command`, and how to start the product."""
    parts = [f"Set-up (`{one_line(command, 50)}`) has already run here."] if command else []
    if starts := [f"`{each}`" for each in start_commands(files, folder) if len(each) <= 28]:
        parts.append(f"To start the product: {' or '.join(starts[:2])}.")
    return f"\n{one_line(' '.join(parts), SETUP)}\n" if parts else ""


def map_note(files: Snapshot, paths: Sequence[str], prompt: str = "") -> str:
    """Returns a note of what is at the task's paths, so that a turn need not search for them.

    Of a file's definitions, those that the prompt names come first.
    """
    words = set(re.findall(r"\w+", prompt))
    known = {path: _describe(files, path, words) for path in map(tidy, paths)}
    new = [path for path, line in known.items() if not line]
    lines = [line for line in known.values() if line]
    if new:
        lines.append(f"Not on the branch yet: {join_first(new)}")
    return f"\nWhere to start:\n{bullets_within(lines, MAP)}\n" if files.paths else ""


def _describe(files: Snapshot, path: str, words: set[str]) -> str:
    """Returns one line on what a file, folder or glob contains, or "" if there is none."""
    if path in files:
        if not is_code(path):
            return f"{path}: exists"
        text = files.read(path) or ""
        names = list(dict.fromkeys(_DEFINITION.findall(text[:LARGEST_MAPPED])))
        names.sort(key=lambda name: name not in words)
        defines = f"; defines {join_first(names, 8)}" if names else ""
        return f"{path}: {plural(len(text.splitlines()), 'line')}{defines}"
    inside = [each for each in files.paths if covers(path, each)]
    if not inside:
        return ""
    if path == TOP or files.has_folder(path):
        below = (each.removeprefix(f"{path}/").partition("/") for each in inside)
        names = list(dict.fromkeys(name + slash for name, slash, _ in below))
        names.sort(key=lambda name: (name.startswith("."), not name.endswith("/")))
        return f"{path}/: {join_first(names, 12)}"
    return f"{path}: {join_first(inside, 6)}"


def lessons_note(repo: Repo, tip: str, known: Sequence[Lesson]) -> str:
    """Returns a note of the lessons that are still true of the code at `tip`."""
    listed = lessons.describe(each.signal for each in known if not _is_outdated(repo, tip, each))
    return listed and f"\nEarlier turns learned:\n{listed}\n"


def _is_outdated(repo: Repo, tip: str, lesson: Lesson) -> bool:
    """Returns whether a file or name that the lesson mentions has left the code since.

    A name that it never had, such as a library to avoid, outdates nothing.
    """
    if not (lesson.learned_on and repo.resolve(lesson.learned_on)):
        return False
    signal, then = lesson.signal, lesson.learned_on
    if lessons.is_provisional(signal):
        return any(covers(signal.path or TOP, each.path) for each in repo.changes(then, tip))
    with suppress(GitError):  # A search that takes too long says nothing.
        return any(_lost(repo, then, tip, list(islice(lessons.names(signal), 6))))
    return False


def _lost(repo: Repo, then: str, now: str, names: Sequence[str]) -> Iterator[str]:
    """Yields the names, of files, folders or words in code, that `then` has and `now` lacks."""
    before, after = repo.snapshot(then), repo.snapshot(now)
    run = partial(repo.store.using(GIT_LITERAL_PATHSPECS="0").run, ok=(0, 1), seconds=5)
    # Only in code, since a changelog goes on naming what was removed.
    code = ["--", *declared(lambda toolchain: toolchain.source_files)]
    for name in names:
        if name in before or before.has_folder(name):
            if not (name in after or after.has_folder(name)):
                yield name
        # The first search reads only the files that differ, and mostly spares the second.
        elif (
            run("diff-tree", "-r", "--name-only", f"-S{name}", then, now, *code).out
            and run("grep", "-qIF", "-e", name, now, *code).code
        ):
            yield name
