"""What a change may not do whatever the tests say, and what it may do only with approval."""

import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from colony.files import MB
from colony.gate.leaks import find_leak
from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.hold import FoundHold, few_lines
from colony.paths import FOLDER, SETTINGS
from colony.sensors.definition import definition
from colony.settings import GateSettings, Sensor

SYMLINK, SUBMODULE = "120000", "160000"
_MARKER = re.compile(r"(?:<{7}|>{7})(?: .*)?")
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


@dataclass
class Ruling:
    faults: list[str] = field(default_factory=list)
    holds: list[FoundHold] = field(default_factory=list)


def _fold(path: str) -> str:
    """As a file system that ignores case and Unicode form sees it."""
    return unicodedata.normalize("NFC", path).casefold()


class Policy:
    def __init__(
        self, limits: GateSettings, checkout: Path, protected: Sequence[str], secrets: Sequence[str]
    ) -> None:
        self._limits, self.secrets = limits, secrets
        named = [SETTINGS, FOLDER, *protected]
        # Where a protected path is a link, the file behind it is the one that Colony reads.
        named += [
            os.path.relpath((checkout / path).resolve(), checkout.resolve()) for path in named
        ]
        self._paths = {_fold(posixpath.normpath(path)) for path in named}
        self._globs = GitIgnoreSpec.from_lines(map(_fold, limits.protected))
        self._may_hold_keys = GitIgnoreSpec.from_lines(limits.allow_secrets)

    def check(self, edit: Diff, sensors: Mapping[str, Sensor]) -> Ruling:
        ruling = Ruling()
        ruling.faults += [
            f"{path} is protected: leave it as it was." for path in edit.paths if self._guards(path)
        ]
        present = [file for file in edit.files if file.status != "D" and file.mode != SUBMODULE]
        sizes = edit.repo.sizes([file.blob for file in present])
        for file in present:
            size = sizes[file.blob] / MB
            if size <= self._limits.max_file_mb:
                self._read(file, edit, ruling)
            elif file.status != "R" or file.added or file.removed:
                ruling.faults.append(
                    f"{file.path} is {size:.1f} MB; the limit is {self._limits.max_file_mb:g} MB "
                    "(gate.max_file_mb)."
                )
        if not ruling.faults:
            ruling.holds += self._oversized(edit) + _redefined(edit, sensors)
        return ruling

    def _guards(self, path: str) -> bool:
        """A file or link in the place of a protected path's folder would replace it too."""
        path = _fold(path)
        return self._globs.match_file(path) or any(
            f"{path}/".startswith(f"{guarded}/") or guarded.startswith(f"{path}/")
            for guarded in self._paths
        )

    def _read(self, file: FileChange, edit: Diff, ruling: Ruling) -> None:
        old, new = edit.texts(file)
        if file.mode == SYMLINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), new))
            if self._guards(target):
                ruling.faults.append(f"{file.path} is a link to {target}, which is protected.")
        if file.binary:
            new = edit.after.read(file.path) or ""
        shapes = not self._may_hold_keys.match_file(file.path)
        if leak := find_leak(old, new, self.secrets, shapes=shapes):
            ruling.faults.append(f"{file.path} holds {leak}. Take it out.")
        if _fold(posixpath.basename(file.path)) == ".gitattributes":
            ruling.holds += _rewriting(file.path, old if file.status == "M" else "", new)
        if file.binary:
            return
        added = list(Counter(new.splitlines()) - Counter(old.splitlines()))
        if any(map(_MARKER.fullmatch, added)):
            ruling.faults.append(f"{file.path} still has conflict markers.")
        rigging = [] if _PROSE.search(file.path) else list(filter(_RIGGING.search, added))
        if file.status in "AR" and _STANDS_IN.fullmatch(file.path):
            rigging.append("Python would load this file in place of the test runner's own code.")
        if rigging:
            detail = "It can see or steer the test run:\n" + "\n".join(rigging[:5])
            ruling.holds.append(FoundHold("runner-touched", file.path, detail))

    def _oversized(self, edit: Diff) -> list[FoundHold]:
        lines = Counter(
            {f.path: f.added + f.removed for f in edit.files if not _LOCK_FILE.search(f.path)}
        )
        if lines.total() <= self._limits.max_diff_lines:
            return []
        most = ", ".join(f"{path} ({number:,})" for path, number in lines.most_common(5))
        detail = (
            f"{lines.total():,} lines; the limit is {self._limits.max_diff_lines:,} "
            f"(gate.max_diff_lines). Most are in {most}."
        )
        return [FoundHold("large-diff", "the whole change", detail)]


def _rewriting(path: str, old: str, new: str) -> list[FoundHold]:
    rules = [row for row in new.split("\n") if not row.lstrip().startswith("#")]
    macros = {
        row.split()[0].removeprefix("[attr]")
        for row in rules
        if row.startswith("[attr]") and _REWRITES.search(row)
    }
    known = set(map(str.strip, old.split("\n")))
    added = [
        row
        for row in map(str.strip, rules)
        if row not in known and (_REWRITES.search(row) or macros.intersection(row.split()[1:]))
    ]
    detail = "Git would check out other text than was checked here:\n" + "\n".join(added[:5])
    return [FoundHold("attributes-changed", path, detail)] if added else []


def _redefined(edit: Diff, sensors: Mapping[str, Sensor]) -> list[FoundHold]:
    holds = []
    for name, sensor in sensors.items():
        old = definition(sensor, edit.before, edit.paths)
        new = definition(sensor, edit.after, edit.paths)
        for label in sorted(old.keys() | new.keys()):
            if old.get(label) != new.get(label):
                diff = few_lines(old.get(label, ""), new.get(label, ""))
                detail = f"This decides what sensor {name} runs.\n{diff}"
                holds.append(FoundHold("sensor-changed", label, detail))
    return holds
