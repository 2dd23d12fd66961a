"""Ordinary mutants of a landed change's lines: how many do its project's tests kill?

Used by `replay.py --mutate`. A mutant swaps one operator, flips a truth value, adds one to a
number, or drops one call. One that does not build is left out.
"""

import difflib
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from posixpath import splitext

from gating import Project

from colony.gate.changed_functions import ChangedCode
from colony.git.diff import Diff
from colony.git.trees import with_files
from colony.jobs.sensors import SensorJob
from colony.plan.models import Change
from colony.sensors import syntax
from colony.sensors.baseline import failing
from colony.sensors.reading import Reading
from colony.sensors.runners import does_not_build

EACH = 4
PAIRS = "== != === !== < >= > <= + - && || and or True False true false".split()  # noqa: SIM905
SWAPS = dict(zip(PAIRS[::2], PAIRS[1::2], strict=True))
SWAPS |= {new: old for old, new in SWAPS.items()}
CALLS = ("call", "call_expression")


def mutants_of(path: str, old: str, new: str) -> Iterator[str]:
    """Yields each text that differs from `new` in one place, on a line that `old` lacks."""
    matcher = difflib.SequenceMatcher(None, old.split("\n"), new.split("\n"), autojunk=False)
    rows = {r for tag, _, _, a, b in matcher.get_opcodes() if tag != "equal" for r in range(a, b)}
    source, waiting = new.encode(), [syntax.parse(splitext(path)[1], new)]
    while node := waiting and waiting.pop():
        waiting += node.children
        text = syntax.text_of(node) if node.start_point[0] in rows else ""
        if text and node.type == "expression_statement" and node.children[0].type in CALLS:
            other = "pass" if path.endswith(".py") else "{}"
        elif text.isdigit() and node.type in ("integer", "number", "int_literal"):
            other = str(int(text) + 1)
        elif text == node.type.replace("true", text).replace("false", text) and text in SWAPS:
            if "type" in node.parent.type:
                continue
            other = SWAPS[text]
        else:
            continue
        yield (source[: node.start_byte] + other.encode() + source[node.end_byte :]).decode()


def read(project: Project, commit: str, seconds: float) -> list[Reading]:
    sensors = project.gate.sensors.items()
    limited = {name: s.model_copy(update={"timeout_seconds": seconds}) for name, s in sensors}
    job = SensorJob(commit=commit, sensors=limited, setup=project.gate.proven.setup)
    return list(project.measure(job).values())


def kills(project: Project, change: Change) -> list[bool]:
    """Returns, for a seeded sample of the change's mutants, whether the tests kill each."""
    repo = project.repo
    diff = Diff(repo, repo.parent(change.commit), change.commit)
    paths = {function.path for function in ChangedCode.of(diff).functions}
    files = [file for file in diff.files if file.path in paths]
    mutants = [(file, text) for file in files for text in mutants_of(file.path, *diff.texts(file))]
    random.Random(repo.tree(change.commit)).shuffle(mutants)
    clean = read(project, change.commit, 1800) if mutants else []
    red = {test for reading in clean for test in failing(reading)}
    limit, found = 10 + 5 * sum(reading.seconds for reading in clean), []
    for file, text in mutants[: 2 * EACH]:
        tree = with_files(repo, change.commit, {file.path: (file.mode, text)})
        readings = read(project, repo.commit(tree, [change.commit], "A mutant"), limit)
        failed = {test for reading in readings for test in failing(reading)} - red
        hangs = any(reading.seconds >= limit for reading in readings)
        said = "\n".join(reading.output for reading in readings)
        is_broken = not (failed or red or hangs) and not all(r.ok for r in readings)
        if not is_broken and not (does_not_build(said) and not any("::" in t for t in failed)):
            found.append(bool(failed) or hangs)
        if len(found) == EACH:
            break
    return found


def compare_with_mutants(project: Project, landed: Sequence[Change], wanted: int) -> None:
    """Prints the kills for the newest changes that have mutants, by what Colony said of each."""
    by_extent: dict[str, list[list[bool]]] = defaultdict(list)
    print()
    for change in reversed(landed):
        if sum(map(len, by_extent.values())) < wanted and (found := kills(project, change)):
            extent = change.noticing.extent
            by_extent[extent].append(found)
            print(f"{extent}: {sum(found)} of {len(found)} killed: {change.title}", flush=True)
    for extent, changes in by_extent.items():
        killed, total = sum(map(sum, changes)), sum(map(len, changes))
        print(f"Noticed {extent}: {len(changes)} changes, {killed} of {total} mutants killed")
