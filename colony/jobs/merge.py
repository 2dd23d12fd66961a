"""Carries a change onto a newer tip, for the gate or a turn, and resolves what needs no model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from colony.files import MB
from colony.git import changes
from colony.git.insertions import keep_both, take_out
from colony.git.merge import Landed, attributes, describe_landed, label_markers, landed_since
from colony.git.repo import Merged, Repo
from colony.jobs.regenerate import Regeneration, regeneration_of
from colony.sensors.reading import Reading
from colony.settings import Settings
from colony.text import escape_surrogates, join_first, one_line, strip_controls

Regenerate = Callable[[str, Regeneration], Reading]
"""Runs a command on a commit, in the sandbox."""

TEXT_DRIVERS = ("unspecified", "set", "text")
"""With any other value of the attribute `merge`, a file is not merged as text."""
LARGEST = 2 * MB
"""A larger file is not searched for insertions."""
MOST_FILES = 200
"""With more files that conflict, a change goes back as git left it."""


@dataclass
class Carried:
    """The result of applying a change to a newer tip."""

    tree: str
    conflicts: list[str]
    """The files that are left for an agent."""
    kept_both: list[str] = field(default_factory=list)
    regenerated: list[str] = field(default_factory=list)
    generated: dict[str, str] = field(default_factory=dict)
    """The conflicted files that a tool writes, each with its command if that is known."""
    other_side: list[Landed] = field(default_factory=list)
    """The commits that it conflicts with, the latest first."""


def carry(
    repo: Repo,
    settings: Settings,
    commit: str,
    onto: str,
    run: Regenerate | None = None,
    *,
    label: str = "",
    undo: bool = False,
) -> Carried:
    """Applies a commit to `onto`, keeps both sides of insertions, and regenerates with `run`.

    With a `label` for the commit's side, the conflict markers that remain name their sides. With
    `undo`, the commit is taken out of `onto`, also from between later insertions.
    """
    base = repo.parent(commit)
    if undo:
        base, commit = commit, base
    merged = repo.replay(commit, onto, base)
    carried = Carried(merged.tree, list(merged.conflicts))
    if not merged.sides or len(merged.conflicts) > MOST_FILES:
        return carried
    landed = changes.entries(repo.store, repo.tree(base), repo.tree(onto))
    shared = [
        file.path
        for file in repo.changes(base, commit)
        if file.status != "D" and file.path in landed
        if landed[file.path][0] != "D" and landed[file.path][2] != file.blob
    ]
    if not (paths := sorted({*shared, *merged.versions})):
        return carried
    files = repo.snapshot(onto)
    generated = {}
    kept = {}
    found = attributes(repo, merged.tree, paths, "merge", "linguist-generated")
    for path, (driver, marked) in found.items():
        if what := regeneration_of(path, files, settings, marked=marked in ("set", "true")):
            generated[path] = what
        elif driver in TEXT_DRIVERS and (content := _merge_insertions(repo, path, merged, undo)):
            kept[path] = content
    carried.kept_both = [] if undo else list(kept)
    _resolve(repo, carried, kept)
    if run:
        known = {path: what for path, what in generated.items() if what.command and path in shared}
        _regenerate_all(repo, carried, known, (base, onto, commit), run)
    carried.generated = {
        path: what.command and what.shell
        for path, what in generated.items()
        if path in carried.conflicts
    }
    if carried.conflicts:
        carried.other_side = landed_since(repo, base, onto, carried.conflicts)
    if carried.conflicts and label:
        _label(repo, carried, merged, (base, onto), label)
    return carried


def merge_note(carried: Carried) -> str:
    """Returns what a turn is told of the earlier work that was carried into its worktree."""
    lines = []
    if carried.conflicts:
        lines.append(
            f"That work conflicts with what has landed since, in "
            f"{join_first(carried.conflicts, 10)}. Both sides are there between conflict markers: "
            "keep what each was for."
        )
    if carried.other_side:
        lines += ["The side marked `landed` is from:", describe_landed(carried.other_side)]
    for path, command in list(carried.generated.items())[:3]:
        tool = f"`{one_line(command)}`" if command else "its generator"
        lines.append(
            f"Do not merge {path} by hand, since it is generated. Once no other conflict is left, "
            f"restore it from HEAD and run {tool}. Repeat any upgrade of a package."
        )
    if carried.kept_both:
        lines.append(f"Colony kept both sides' insertions in {join_first(carried.kept_both)}.")
    if carried.regenerated:
        lines.append(f"Colony regenerated {join_first(carried.regenerated)}.")
    return strip_controls(escape_surrogates("\n".join(["", *lines, ""]))) if lines else ""


def _resolve(repo: Repo, carried: Carried, contents: dict[str, bytes]) -> None:
    """Puts these contents in the carried tree, and takes their paths off its conflicts."""
    carried.tree = repo.with_contents(carried.tree, contents)
    carried.conflicts = [path for path in carried.conflicts if path not in contents]


def _merge_insertions(repo: Repo, path: str, merged: Merged, undo: bool) -> bytes | None:
    """Returns a conflicted file's content with its insertions resolved, or None if that fails."""
    base, ours, theirs = merged.versions.get(path, [None] * 3)
    if not (ours and theirs and ours.is_file and theirs.is_file):
        return None
    if not base and ours.mode != theirs.mode:
        return None
    blobs = [version.blob for version in (base, ours, theirs) if version]
    if max(repo.sizes(blobs).values()) > LARGEST:
        return None
    old = repo.content(base.blob) if base else b""
    resolve = take_out if undo else keep_both
    return resolve(repo.store, path, old, repo.content(ours.blob), repo.content(theirs.blob))


def _regenerate_all(
    repo: Repo,
    carried: Carried,
    generated: dict[str, Regeneration],
    commits: tuple[str, str, str],
    run: Regenerate,
) -> None:
    """Runs each generating command once, lock files first, since set-up needs those.

    A file that conflicts starts as the tip has it. Where a command fails, git's merge stays.
    """
    commands: dict[str, Regeneration] = {}
    for path, what in sorted(generated.items(), key=lambda item: not item[1].lock_of):
        commands.setdefault(what.shell, what).paths.append(path)
    onto = commits[1]
    for what in commands.values():
        if not what.lock_of and not generated.keys() >= set(carried.conflicts):
            return  # It would read conflict markers in its sources.
        start = repo.overlay(carried.tree, onto, [p for p in carried.conflicts if p in generated])
        written = run(repo.commit(start, [onto], "Before regeneration"), what).written
        sound = {}
        for path, content in written.items():
            blobs = (repo.snapshot(commit).blob(path) for commit in commits)
            base, ours, theirs = (repo.content(blob) if blob else b"" for blob in blobs)
            # A generator that leaves the tip's file as it is does not know of the change.
            is_sound = _keeps_pins(base, ours, theirs, content) if what.lock_of else content != ours
            if is_sound:
                sound[path] = content
        carried.regenerated += sound
        _resolve(repo, carried, sound)


def _keeps_pins(base: bytes, ours: bytes, theirs: bytes, result: bytes) -> bool:
    """Returns whether a regenerated lock file has both sides' upgrades, and no others.

    Lines that both sides have must stay, and lines that one side removed must not come back. At
    least one line that only `theirs` added must be there, or the tool has ignored that change. A
    bracket also ends a line, since a tool may write a short list on one line and a long one on
    many.
    """
    old, left, right, new = (
        Counter(line.strip(b" \t,") for line in re.split(rb"[][\r\n]", text))
        for text in (base, ours, theirs, result)
    )
    undone = (
        line
        for side, other in ((left, right), (right, left))
        for line in old.keys() - side.keys()
        if line in new and other[line] <= old[line]
    )
    added = right.keys() - old.keys() - left.keys()
    is_dropped = bool(added) and added.isdisjoint(new)
    return left.keys() & right.keys() <= new.keys() and not any(undone) and not is_dropped


def _label(repo: Repo, carried: Carried, merged: Merged, span: Sequence[str], label: str) -> None:
    """Names the two sides in the conflict markers. `span` is the change's base and the tip."""
    files, labelled = repo.snapshot(carried.tree), {}
    for path in carried.conflicts:
        if (blob := files.blob(path)) and repo.sizes([blob])[blob] <= LARGEST:
            names = [commit.name for commit in landed_since(repo, span[0], span[1], [path])]
            ours = f"landed: {join_first(names, 2)}".removesuffix(": ")
            labelled[path] = label_markers(repo.content(blob), merged, ours, one_line(label))
    carried.tree = repo.with_contents(carried.tree, labelled)
