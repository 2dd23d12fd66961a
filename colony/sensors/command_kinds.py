"""Tells what a project's command is for and whether it may run unattended, from what it runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from colony.sensors.outward_commands import reaches_outside
from colony.sensors.project_files import Files, name_of
from colony.sensors.shell_commands import ReachedScripts, SimpleCommand, without_prefixes
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.sensors.toolchains.toolchain import Purpose

_FIXER = re.compile(
    r" --(fix|fix-only|write|apply|apply-unsafe|auto-?correct\S*|in-place|update-?[sS]napshots?"
    r"|snapshot-update)(?![\w=-])|\b(prettier|gofmt|goimports|gofumpt|shfmt)\b.* -w\b"
    r"|\b(jest|vitest)\b.* -u\b|\bgo (fmt|mod tidy(?! -diff))|\bpre-commit run"
    r"|\brubocop\b.* -[aA]\b"
    r"|(^|run |-m )(black|isort|ruff format|cargo fmt|mix format)\b(?!.* (--check|--diff|-c\b))"
)
_WAITS = re.compile(r" --(watch(All)?|ui|pdb|inspect-brk|looponfail)(?![\w-]|[= ]false)| watch\b")
# One machine's share of a suite, or only what differs from some other commit.
_PARTIAL = re.compile(
    r" --(shard\S*|splits|partition|affected|changed\S*|since|onlyChanged|findRelatedTests|testmon"
    r"|lf|last-failed)\b|\bnx affected|--filter[= ]\S*\["
)
_BROWSER = re.compile(
    r"\b(playwright test|cypress (run|open)|wdio|testcafe|nightwatch|protractor)\b"
)
_END_TO_END = re.compile(r"(?<![a-z])(e2e|end.to.end|playwright|cypress|selenium|browser)(?![a-z])")
# Programs that check no code, whatever their step or task is called.
_HOUSEKEEPING = re.compile(
    r"true|false|:|exit|set|export|mkdir|rm|cat|ls|sleep|curl|wget|test|\[|fi"
)
_NAMES = {
    Purpose.TESTS: r"(unit |all )?(tests?|specs?|unittests?|runtests)( .*)?",
    Purpose.LINT: r"lint(ers?|ing)?( .*)?",
    Purpose.TYPES: r"type ?check(ing)?|check types|types",
    Purpose.BUILD: r"build|compile",
    Purpose.SETUP: r"(generate|codegen|gen)( .*)?",
}


@dataclass(frozen=True)
class ToolRun:
    """A simple command whose purpose a toolchain knows."""

    purpose: Purpose
    toolchain: str
    command: SimpleCommand


class CommandKind:
    """What a shell command does, judged from the tasks and scripts that it reaches."""

    def __init__(self, command: str, files: Files, folder: str) -> None:
        self._reached = ReachedScripts(command, files, folder)
        self.scripts = self._reached.scripts
        self.commands = [each for top in self._reached.commands for each in top.walk()]
        self.runs = [run for top in self._reached.commands for run in _tool_runs(top)]
        self._lines = [" ".join(each.words) for each in self.commands]

    @property
    def reaches_outside(self) -> bool:
        """Whether the command may publish, deploy, push, or use a token, root or a cloud."""
        return reaches_outside(self._reached)

    @property
    def runs_unknown_program(self) -> bool:
        """Whether the command leads to a program whose purpose no toolchain knows."""
        known = {id(run.command) for run in self.runs}
        return any(not each.inner and id(each) not in known for each in self.commands)

    @property
    def is_unfit_check(self) -> bool:
        """Whether the command rewrites files, waits for a person, or checks a part that varies."""
        fixes = self._has(_FIXER) and not any("--no-fix" in line for line in self._lines)
        return fixes or self._has(_WAITS) or self._has(_PARTIAL)

    def needs_browser(self, name: str) -> bool:
        """Returns whether the command runs end-to-end tests, going by its tools, paths and name."""
        paths = [
            word
            for run in self.runs
            for before, word in pairwise(run.command.words)
            if "/" in word and not re.search("ignore|exclude|deselect", before + word, re.I)
        ]
        return self._has(_BROWSER) or bool(_END_TO_END.search(" ".join([name, *paths]).lower()))

    def purpose_by_name(self, name: str) -> Purpose | None:
        """Returns the purpose that the command's task and script names imply, or else `name`."""
        last = [each for each in self.commands if not each.inner]
        followed = {label.rpartition(": ")[2] for label in self._reached.parts}
        # A task with nothing in it but `echo` is a placeholder.
        if all(
            _HOUSEKEEPING.fullmatch(each.words[0])
            or (followed and each.words[0] in matchers().task_runners)
            for each in last
        ):
            return None
        words = self.commands[0].words
        is_runner = name_of(words[0]) in matchers().task_runners
        names = [word for word in words[1:] if is_runner and word != "run"][-1:]
        names += [name_of(word).partition(".")[0] for word in words[:2] if re.search("[./]", word)]
        return next(filter(None, map(purpose_of_name, [*names, name])), None)

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(line[:2000]) for line in self._lines)


def purpose_of_name(name: str) -> Purpose | None:
    """Returns what a task, script or step with this name is usually for."""
    plain = re.sub(r"[\W_]+", " ", name.lower()).strip().removeprefix("run ")
    return next((each for each, known in _NAMES.items() if re.fullmatch(known, plain)), None)


def _tool_runs(command: SimpleCommand) -> Iterator[ToolRun]:
    """Yields the innermost commands with a known purpose. An install counts as a whole."""
    own = _tool_run(command)
    inner = [run for each in command.inner for run in _tool_runs(each)]
    if own and (own.purpose == Purpose.SETUP or not inner):
        yield own
    else:
        yield from inner


def _tool_run(command: SimpleCommand) -> ToolRun | None:
    if {"--version", "--help"}.intersection(command.words):
        return None
    bare = without_prefixes(command.words, matchers().command_prefixes)
    for words in filter(None, [command.words, bare]):
        for toolchain in TOOLCHAINS:
            if purpose := toolchain.purpose_of(words):
                return ToolRun(purpose, toolchain.name, command)
    return None
