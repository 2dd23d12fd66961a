"""Resolves conflicts between insertions where that is sound: keeps both, or reverts one."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile
from pathlib import Path

from colony.git.outline import (
    IMPORT,
    RULE,
    TextLayout,
    TextOutline,
    depths,
    is_comment,
    is_list,
    layout_of,
)
from colony.git.run import Git

Lines = list[str]
_BULLET = re.compile(r"\s*[-*+] ")
_MARKERS = re.compile(r"^[<|=>]+", re.MULTILINE)


@dataclass
class _Hunk:
    """The merged lines up to a conflict, and the conflict's three versions."""

    before: Lines = field(default_factory=list)
    ours: Lines = field(default_factory=list)
    base: Lines = field(default_factory=list)
    theirs: Lines = field(default_factory=list)


@dataclass
class _Section:
    """A heading, with the blank lines above it and the lines below."""

    above: Lines
    heading: Lines
    body: Lines


_Resolve = Callable[[str, list[_Hunk], Sequence[Lines]], Lines | None]


def keep_both(git: Git, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Returns the merged file with both sides' insertions, ours first. None if that is unsound.

    It is unsound if a side also edits or removes a line there, if a line would belong to another
    block, decorator or heading than its author gave it, or if something would be defined twice.
    """
    return _merge_text(git, path, (base, ours, theirs), _resolve)


def take_out(git: Git, path: str, landed: bytes, now: bytes, before: bytes) -> bytes | None:
    """Returns the file as it is `now` without what a landing inserted. None if that is unsound.

    It is sound if later lines stand only beside the landing's, and all belong where they did.
    """
    return _merge_text(git, path, (landed, now, before), _remove)


def _merge_text(git: Git, path: str, files: Sequence[bytes], resolve: _Resolve) -> bytes | None:
    """Merges base, ours and theirs, and calls `resolve` to settle the conflicts."""
    if any(b"\0" in version for version in files):
        return None
    texts = [version.decode(errors="surrogateescape") for version in files]
    newline = "\r\n" if "\r\n" in texts[1] + texts[2] else "\n"
    # Without a last newline, an insertion at the end would look like an edit of the last line.
    was_open, ours_open, theirs_open = ends = [text[-1:] not in "\n" for text in texts]
    texts = [text + newline if is_open else text for text, is_open in zip(texts, ends, strict=True)]
    hunks = _hunks(git, texts)
    if len(hunks) == 1 or (merged := resolve(path, hunks, [*map(_lines, texts)])) is None:
        return None
    text = "".join(merged)
    stays_open = theirs_open if ours_open == was_open else ours_open
    if stays_open:
        text = text.removesuffix("\n").removesuffix("\r")
    return text.encode(errors="surrogateescape")


def _lines(text: str) -> Lines:
    return re.findall(r".*\n", text)


def _is_list(path: str, lines: Lines) -> bool:
    """Returns whether the lines are independent entries: those of a list file, or imports."""
    texts = filter(None, map(str.strip, lines))
    imports = layout_of(path) == TextLayout.CODE
    return is_list(path) or (imports and all(IMPORT.fullmatch(t) or is_comment(t) for t in texts))


def _hunks(git: Git, texts: Sequence[str]) -> list[_Hunk]:
    """Merges base, ours and theirs. The last hunk has only the lines after the last conflict.

    In the diff3 style git leaves each side whole. Otherwise it moves lines that they share, such as
    a closing brace, out of the conflict.
    """
    size = 1 + max(map(len, ["=" * 7, *_MARKERS.findall("".join(texts))]))
    with tempfile.TemporaryDirectory(prefix="colony-") as folder:
        base, ours, theirs = files = [Path(folder, name) for name in ("base", "ours", "theirs")]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text.encode(errors="surrogateescape"))
        command = ("merge-file", "-p", "--diff3", f"--marker-size={size}")
        merged = git.run(*command, str(ours), str(base), str(theirs), ok=tuple(range(128))).out
    hunks = [_Hunk()]
    part = hunks[0].before
    for line in _lines(merged.decode(errors="surrogateescape")):
        if line[0] not in "<|=>" or not line.startswith(line[0] * size):
            part.append(line)
        elif line[0] == ">":
            hunks.append(_Hunk())
            part = hunks[-1].before
        else:
            part = {"<": hunks[-1].ours, "|": hunks[-1].base, "=": hunks[-1].theirs}[line[0]]
    return hunks


def _resolve(path: str, hunks: list[_Hunk], versions: Sequence[Lines]) -> Lines | None:
    """Joins the sides of each hunk in the first order that disturbs neither."""
    if not all(not hunk.base or _appends_items(hunk) for hunk in hunks):
        return None
    if not any(map(str.strip, versions[0])) and not _is_list(path, versions[1] + versions[2]):
        return None  # Each wrote a whole file.
    layout = layout_of(path)
    intended = TextOutline([line for h in hunks for line in h.before + h.ours], layout).places
    intended |= TextOutline([line for h in hunks for line in h.before + h.theirs], layout).places
    base, ours, theirs = (TextOutline(lines, layout).repeated for lines in versions)
    repeated = ours | theirs | (ours + theirs - base)
    for swap in (False, True):
        merged: Lines = []
        for hunk, after in zip(hunks, [*hunks[1:], _Hunk()], strict=True):
            first, second = hunk.ours, hunk.theirs
            if swap or (layout != TextLayout.PROSE and _theirs_sorts_first(hunk, after.before)):
                first, second = second, first
            if hunk.base:
                first, second = [*first[:-1], _with_comma(first[-1])], second[len(hunk.base) :]
                intended |= TextOutline(merged + hunk.before + first, layout).places
            merged += hunk.before + _join(path, first, second)
        outline = TextOutline(merged, layout)
        if outline.places <= intended and not outline.repeated - repeated:
            return merged
    return None


def _remove(path: str, hunks: list[_Hunk], versions: Sequence[Lines]) -> Lines | None:
    """Takes each hunk's base out of our side. A changelog may keep a heading that is now in use."""
    if any(hunk.theirs for hunk in hunks):
        return None
    layout = layout_of(path)
    intended = TextOutline(versions[1], layout).places | TextOutline(versions[2], layout).places
    for keep_headings in (False, True) if is_list(path) else (False,):
        merged: Lines = []
        for hunk in hunks:
            gone = _entries(hunk.base, layout) if keep_headings else hunk.base
            if (rest := _without(hunk.ours, gone)) is None:
                break
            merged += hunk.before + rest
        else:
            if TextOutline(merged, layout).places <= intended:
                return merged
    return None


def _entries(lines: Lines, layout: TextLayout) -> Lines:
    """Returns the lines without the headings and blank lines around them."""
    found = depths(lines, layout)
    entries = [at for at, depth in enumerate(found) if depth is not None and depth >= 0]
    return lines[entries[0] : entries[-1] + 1] if entries else lines


def _without(lines: Lines, part: Lines) -> Lines | None:
    """Returns `lines` with `part` taken out, or None unless `part` is there exactly once."""
    text, gone = "".join(["\n", *lines]), "".join(["\n", *part])
    if (at := text.find(gone)) < 0 or (part and at != text.rfind(gone)):
        return None
    return _lines(text.replace(gone, "\n", 1)[1:])


def _appends_items(hunk: _Hunk) -> bool:
    """Returns whether each side only adds to a list whose last item had no comma, as in JSON."""
    kept = [*hunk.base[:-1], _with_comma(hunk.base[-1])]
    sides = (hunk.ours, hunk.theirs)
    return kept != hunk.base and all(s[: len(kept)] == kept and s != kept for s in sides)


def _with_comma(line: str) -> str:
    text = line.rstrip()
    return f"{text.removesuffix(',')},{line[len(text) :]}"


def _theirs_sorts_first(hunk: _Hunk, after: Lines) -> bool:
    """Returns whether both sides insert into a sorted list, and theirs belongs first."""
    if hunk.base or not (hunk.before and after):
        return False
    lines = [hunk.before[-1], *hunk.theirs, *hunk.ours, after[0]]
    alike = all(map(str.strip, lines)) and len(set(depths(lines, TextLayout.CODE))) == 1
    return alike and lines == sorted(lines, key=str.lower)


def _join(path: str, first: Lines, second: Lines) -> Lines:
    """Puts one insertion after the other. What both put under one heading goes under one."""
    layout = layout_of(path)
    top = min(filter(None, depths(first, layout) + depths(second, layout)), default=0)
    if top >= 0:
        had = set(filter(str.strip, _opening(path, first)))
        opening = _opening(path, second)
        new = [
            line
            for line, below in zip(opening, [*second[1:], ""], strict=False)
            if line not in had or not _may_stand_once(path, line, below)
        ] + second[len(opening) :]
        return first + (new if new == second or any(map(str.strip, new)) else [])
    sections, (start, *others) = _sections(first, layout, top), _sections(second, layout, top)
    sections[0].body = _join(path, sections[0].body, start.body)
    by_heading = {section.heading[0].strip(): section for section in sections[1:]}
    for other in others:
        title = other.heading[0].strip()
        if title in by_heading and not title.startswith("[["):
            by_heading[title].body = _join_bodies(path, by_heading[title].body, other.body)
        else:
            sections.append(other)
    joined: Lines = []
    for section in sections:
        spaced = joined and not joined[-1].strip()
        joined += _skip_blank_lines(section.above) if spaced else section.above
        joined += section.heading + section.body
    return joined


def _opening(path: str, lines: Lines) -> Lines:
    """Returns the first lines, up to one that could change what a repeated line means after it.

    In code, any line but an import or a comment could: a condition, an attribute, the start of a
    string. In an ignore file an exception could, since it undoes only what stands above it.
    """
    if is_list(path):
        return list(takewhile(lambda line: not line.startswith("!"), lines))
    return list(takewhile(lambda line: _is_list(path, [line]), lines))


def _may_stand_once(path: str, line: str, below: str) -> bool:
    """Returns whether a line that both sides insert is a whole import or entry, to be kept once."""
    if layout_of(path) == TextLayout.CODE and IMPORT.fullmatch(line.rstrip()):
        return True
    is_entry = layout_of(path) == TextLayout.CODE or bool(_BULLET.match(line))
    is_whole = not below.strip() or bool(_BULLET.match(below)) or layout_of(path) == TextLayout.CODE
    return is_list(path) and is_entry and is_whole and not line[0].isspace() and below[:1] != " "


def _sections(lines: Lines, layout: TextLayout, top: int) -> list[_Section]:
    """Splits lines at the headings of depth `top`. The first section has no heading."""
    sections = [_Section([], [], [])]
    for line, depth in zip(lines, depths(lines, layout), strict=True):
        last = sections[-1]
        if depth == top:
            above: Lines = []
            while last.body and (not last.body[-1].strip() or RULE.fullmatch(last.body[-1])):
                above.insert(0, last.body.pop())
            sections.append(_Section(above, [line], []))
        elif last.heading and not last.body and RULE.fullmatch(line):
            last.heading.append(line)
        else:
            last.body.append(line)
    return sections


def _join_bodies(path: str, first: Lines, second: Lines) -> Lines:
    """Joins what two sides put under the same heading. Two lists become one."""
    items, end = _skip_blank_lines(second), len(_skip_blank_lines(first[::-1]))
    if not (layout_of(path) == TextLayout.SECTIONS or (items and _BULLET.match(items[0]))):
        return _join(path, first, second)
    return _join(path, first[:end], _skip_blank_lines(items[::-1])[::-1]) + first[end:]


def _skip_blank_lines(lines: Lines) -> Lines:
    """Returns the lines without the blank ones at their start."""
    return list(dropwhile(lambda line: not line.strip(), lines))
