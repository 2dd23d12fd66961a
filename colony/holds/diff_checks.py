"""The checks for holds that need only a change's diff."""

import posixpath
import re
from collections import Counter

from colony.files import MB
from colony.git.changes import MOST_COUNTED
from colony.git.diff import Diff
from colony.holds.hold import FoundHold, HoldKind, few_lines, first_lines
from colony.holds.inputs import DiffInput
from colony.holds.parsing import unparsed
from colony.plan.roles import Role
from colony.sensors.definition import definition
from colony.sensors.detect import detect
from colony.text import join_first, plural

_LOCK_FILE = re.compile(r"(\.lock|\.lockb|\.lockfile|-lock\.(json|yaml)|shrinkwrap\.json|go\.sum)$")
_PROSE = re.compile(r"\.(md|rst|txt|adoc)$|^\.github/")
# Code that can see the test run, and so pass it or rewrite its report without being right.
_RIGGING = re.compile(
    r"COLONY_REPORT|PYTEST_CURRENT_TEST|JEST_WORKER_ID|NODE_TEST_CONTEXT|\bxmlpath\b"
    r"""|pytest['"] +(not +)?in +sys\.modules|sys\.modules(\.get\(|\[)['"]_?pytest"""
    r"|def pytest_(runtest_(makereport|call|protocol|logreport)|pyfunc_call|runtestloop)\b"
    r"|\.(runtest|makereport|from_item_and_call) *=[^=]|['\"]--junit-?xml"
)
# Under these attributes a checkout holds other text than the commit, and policy reads the commit.
_REWRITES = re.compile(r"\s(filter|working-tree-encoding)=")
_STANDS_IN = re.compile(r"(src/)?(_?pytest|unittest|(site|user)customize)(\.py|/__\w+__\.py)")


def runner_touched(given: DiffInput) -> list[FoundHold]:
    """Holds each file that gains code which can see or steer the test run."""
    holds = []
    for file in given.diff.present:
        if file.binary:
            continue
        found = [] if _PROSE.search(file.path) else given.diff.added_lines(file, _RIGGING)
        if file.status in "AR" and _STANDS_IN.fullmatch(file.path):
            found.append("Python would load this file in place of the test runner's own code.")
        if found:
            detail = "It can see or steer the test run:\n" + first_lines(found)
            holds.append(FoundHold(HoldKind.RUNNER_TOUCHED, file.path, detail))
    return holds


def attributes_changed(given: DiffInput) -> list[FoundHold]:
    """Holds each .gitattributes that gains a rule under which git rewrites files on checkout."""
    holds = []
    for file in given.diff.present:
        if posixpath.basename(file.path).casefold() != ".gitattributes":
            continue
        old = given.diff.texts(file)[0] if file.status == "M" else ""
        if added := _new_rewriting_rules(old, given.diff.new_text(file)):
            detail = "Git would check out other text than was checked here:\n" + first_lines(added)
            holds.append(FoundHold(HoldKind.ATTRIBUTES_CHANGED, file.path, detail))
    return holds


def _new_rewriting_rules(old: str, new: str) -> list[str]:
    rules = [row for row in new.split("\n") if not row.lstrip().startswith("#")]
    macros = {
        row.split()[0].removeprefix("[attr]")
        for row in rules
        if row.startswith("[attr]") and _REWRITES.search(row)
    }
    known = set(map(str.strip, old.split("\n")))
    return [
        row
        for row in map(str.strip, rules)
        if row not in known and (_REWRITES.search(row) or macros.intersection(row.split()[1:]))
    ]


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILE.search(path))


def large_diff(given: DiffInput) -> list[FoundHold]:
    """Holds a change of more lines than `gate.max_diff_lines`, lock files aside.

    Every file counts as a line at least, so that a flood of empty or binary ones is held too.
    """
    diff, limit = given.diff, given.settings.gate.max_diff_lines
    lines = Counter(
        {f.path: max(f.added + f.removed, 1) for f in diff.files if not is_lock_file(f.path)}
    )
    if diff.new_bytes > MOST_COUNTED:
        detail = f"{diff.new_bytes / MB:,.0f} MB in {plural(len(diff.files), 'file')}."
    elif lines.total() > limit:
        detail = (
            f"{lines.total():,} lines in {plural(len(lines), 'file')}; the limit is {limit:,} "
            f"(gate.max_diff_lines). Most are in {_largest_parts(lines)}."
        )
    else:
        return []
    return [FoundHold(HoldKind.LARGE_DIFF, "the whole change", detail)]


def _largest_parts(lines: Counter[str]) -> str:
    """Names the five files with the most lines, or the top folders if those have under half."""
    most = lines.most_common(5)
    if sum(number for _, number in most) < lines.total() / 2:
        folders: Counter[str] = Counter()
        for path, number in lines.items():
            folders["".join(path.partition("/")[:2])] += number
        most = folders.most_common(5)
    return ", ".join(f"{path} ({number:,})" for path, number in most)


def unparsed_tests(given: DiffInput) -> list[FoundHold]:
    """Holds a change that has too much test code to compare all of it with its earlier version."""
    if not (paths := sorted(unparsed(given.diff))):
        return []
    detail = f"There is too much test code to check all for weakened tests: {join_first(paths)}."
    return [FoundHold(HoldKind.LARGE_DIFF, "its test code", detail)]


def sensor_changed(given: DiffInput) -> list[FoundHold]:
    """Holds each edit to a script or setting that decides what a sensor runs."""
    diff, holds = given.diff, []
    for name, sensor in given.sensors.items():
        old = definition(sensor, diff.before, diff.paths)
        new = definition(sensor, diff.after, diff.paths)
        for label in sorted(old.keys() | new.keys()):
            if old.get(label) != new.get(label):
                lines = few_lines(old.get(label, ""), new.get(label, ""))
                detail = f"This decides what sensor {name} runs.\n{lines}"
                holds.append(FoundHold(HoldKind.SENSOR_CHANGED, label, detail))
    return holds


def sensor_dropped(given: DiffInput) -> list[FoundHold]:
    """Holds a change that takes a sensor's command out of the file that it was found in.

    The next run would otherwise go by whatever stands in its place.
    """
    diff = given.diff
    edited = {name: file for name, file in given.origins.items() if file in diff.path_set}
    projects = detect(diff.after).projects if edited else ()
    left = {guess.sensor.shell for p in projects for check in p.checks for guess in check.guesses}
    return [
        FoundHold(
            HoldKind.SENSOR_CHANGED,
            file,
            f"Sensor {name} (`{sensor.shell}`) is no longer there.\n"
            + few_lines(diff.before.read(file) or "", diff.after.read(file) or ""),
        )
        for name, file in edited.items()
        if (sensor := given.sensors.get(name)) and sensor.shell not in left
    ]


def no_change(given: DiffInput) -> list[FoundHold]:
    """Holds an implementer's change that leaves nothing to land, since it would finish a task."""
    change = given.change
    if change.role != Role.IMPLEMENTER:
        return []
    detail = f"The task is called done. {why_empty(given.diff)}"
    return [FoundHold(HoldKind.NO_CHANGE, change.task or change.title, detail)]


def why_empty(written: Diff) -> str:
    """Says why a change, as its author wrote it, adds nothing to the branch."""
    return "All that it changes is on the branch." if written.files else "It changes nothing."
