"""Reads the findings that a linter or type checker lists, so as to tell old ones from new."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from colony.sensors.project_files import join_path
from colony.sensors.toolchains.registry import declared
from colony.text import one_line, strip_controls

# A path and a line, as in `a.py:3:1: text`, `a.ts(3,1): text` and ` --> a.rs:3:1`.
_LOCATED = re.compile(r"(?P<path>[^\s:(]+)(?::\d+(?::\d+)?|\(\d+,\d+\))[:\s-]*(?P<text>.*)")
# Under a line that names the file, as in ESLint's `  3:1  error  text  rule`.
_UNDER_FILE = re.compile(r"\s*\d+:\d+\s+(?P<text>.+)")
_NOT_A_FAULT = re.compile(r"(?i)\W*(warning|note|info|help)\b")
# What changes when a finding moves: line numbers, and a rule that is drawn up to the margin.
_POSITIONS = re.compile(r"(?i)\b(lines? |:)\d+|[─━=-]{3,}")


def read_findings(outputs: Sequence[str], root: Path, folder: str) -> dict[str, int] | None:
    """Returns how often each finding is listed, as `path: text`; None if none is.

    A finding names a file of the worktree. Line numbers are left out, since an edit above an old
    finding moves it. A line that names only a file, as a formatter's does, is a finding too.
    A folder of installed packages counts as one finding, so that a new package adds none.
    The `outputs` may overlap.
    """
    found: Counter[str] = Counter()
    for output in outputs:
        found |= _findings_in(output, root, folder)
    return dict(found) or None


def _findings_in(output: str, root: Path, folder: str) -> Counter[str]:
    found: Counter[str] = Counter()
    heading, previous = None, ""
    installed = re.compile(
        rf"(.*?/)?({'|'.join(map(re.escape, declared(lambda t: t.dependency_folders)))})(?=/)"
    )
    for line in strip_controls(output).replace(f"{root}/", "/").splitlines():
        path, text = None, ""
        if heading and (under := _UNDER_FILE.fullmatch(line)):
            found.pop(heading, None)  # the line that named the file was no finding
            path, text = heading, under["text"]
        elif (place := _LOCATED.search(line)) and (path := _file(place["path"], root, folder)):
            # Some tools put the text on the line before, and some before the place.
            text = place["text"] or line[: place.start()].strip(" ->") or previous
        elif named := [file for word in line.split()[-3:] if (file := _file(word, root, folder))]:
            heading = named[-1]
            if len(line.split()) <= 3:
                path = heading
                text = line.replace(f"/{heading}", "").replace(heading, "")
        if path and (packages := installed.match(path)):
            found[f"{packages[0]}: installed packages have findings"] = 1
        elif path and not _NOT_A_FAULT.match(text):
            found[f"{path}: {one_line(_POSITIONS.sub('', text), 300)}".rstrip(": ")] += 1
        previous = line
    return found


def _file(word: str, root: Path, folder: str) -> str | None:
    """Returns the path of the worktree's file that a word names, if it names one."""
    if "." not in word or len(word) > 255 or "\0" in word:
        return None
    path = word[1:] if word.startswith("/") else join_path(folder, word)
    return path if not path.startswith(("..", "/")) and (root / path).is_file() else None


def new_findings(
    old: Mapping[str, int], new: Mapping[str, int], files: Container[str]
) -> list[str]:
    """Returns the findings that `old` does not account for.

    The old findings of a file that is gone from `files` may have moved to any other file.
    """
    moved: Counter[str] = Counter()
    for finding, count in old.items():
        path, _, text = finding.partition(": ")
        if finding not in new and path not in files:
            moved[text] += count
    found = []
    for finding, count in (Counter(new) - Counter(old)).items():
        text = finding.partition(": ")[2]
        moved[text] -= count
        if moved[text] < 0:
            found.append(finding)
    return found
