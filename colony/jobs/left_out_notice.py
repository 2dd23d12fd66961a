"""Tells a running agent which of its files will not land, so that it can fix that in this turn."""

import os
from collections.abc import Sequence

from colony.git.index import literal
from colony.jobs.attempt import Attempt, Prepared, Start
from colony.jobs.left_out import LeftOutFile, shown
from colony.text import join_first


class LeftOutNotice:
    """Tracks which left-out files a turn has been told of, and which it has confirmed."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._told: set[str] = set()
        self._confirmed: set[str] = set()

    def at_start(self, start: Start, prepared: Prepared) -> str:
        """Returns the prompt's note on the left-out files of the task's last turn."""
        note = ""
        if start.left_out and (found := self._attempt.find_left_out()):
            note += (
                "\nAn earlier turn on this task wrote these files. They are in your worktree, but "
                f"will not land as they are:\n{_list(found)}\n"
            )
        if prepared.not_restored:
            note += (
                f"\nAn earlier turn's version of {join_first(prepared.not_restored)} could not "
                f"land, and no longer fits here. Read it with `git show {start.left_out}`.\n"
            )
        return note

    def at_done(self, task: str) -> tuple[str, str]:
        """Returns an objection to `--status done` and a note for its answer; at most one is set."""
        found = self._attempt.find_left_out()
        if not (paths := {each.path for each in found}):
            return "", ""
        if paths <= self._told:
            self._confirmed = paths
            return "", (
                f"It goes to the gate without {join_first([shown(each.path) for each in found])}, "
                "and the owner will be told."
            )
        self._told |= paths
        return (
            f"These files of yours cannot land as they are:\n{_list(found)}\n"
            "Deal with each before you end your turn, and delete any that was only scratch. If "
            "some must stay out and the rest should land, confirm that by running "
            f"`colony plan update {task} --status done` again. Colony then saves them, and tells "
            "the owner how to get them, so they need no task. Otherwise the task gets another turn."
        ), ""

    def is_confirmed(self) -> bool:
        """Returns whether the agent said `done` again after being told of every left-out file."""
        return bool(self._confirmed) and all(
            each.path in self._confirmed for each in self._attempt.find_left_out()
        )


def _list(found: Sequence[LeftOutFile]) -> str:
    """Returns a list of the files that will not land, each with why and what would let it."""
    groups: dict[str, list[str]] = {}
    for each in found:
        groups.setdefault(_remedy(each), []).append(shown(each.path))
    lines = [f"- {join_first(paths)}: {remedy}" for remedy, paths in list(groups.items())[:10]]
    if rest := sum(map(len, list(groups.values())[10:])):
        lines.append(f"- and {rest:,} more (`git status --ignored`)")
    return "\n".join(lines)


def _remedy(found: LeftOutFile) -> str:
    """Returns why a file will not land, and what the agent can do about it."""
    top, rule = shown(found.top), found.rule
    if rule is None:
        return (
            f"inside the submodule {top.rstrip('/')}, where no edit can land. If the task allows, "
            "do the work outside it and undo the edit. Otherwise keep the edit, for the owner to "
            "commit there. If the rest of your change is wrong without it, hold all of it back "
            'with `--status blocked --reason "what the owner must do"`.'
        )
    if found.among_output or not rule.source:
        return (
            f"in {top}, which is for a tool's output and never lands. Move it, or change the "
            "source that it is made from."
        )
    # A rule in a nested .gitignore wins over any in the one at the top.
    is_nested = rule.source.endswith("/.gitignore") and not os.path.isabs(rule.source)
    file = shown(rule.source) if is_nested else ".gitignore"
    line = "!" + literal(top.removeprefix(file.removesuffix(".gitignore")))
    return (
        f"ignored by `{shown(rule.pattern)}` in {shown(rule.source)}. To keep it, add the line "
        f"`{line}` at the end of {file}, or move it."
    )
