"""Follows a shell command through task runners and scripts, without running it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from colony.sensors.project_files import Files, join_path, name_of, text
from colony.sensors.testfiles import is_test_module
from colony.sensors.toolchains.registry import matchers

_SHELL_PREFIXES = {"env", "exec", "time", "if", "then", "else", "do", "!", "{"}
_PRINTERS = {"echo", "printf", "which"}
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<![^\s;&|(])#.*""")
_DEEPEST = 30


@dataclass
class SimpleCommand:
    """One program with its arguments, and the commands of the tasks and scripts that it runs."""

    words: list[str]
    """Without the variables and shell keywords that stand before the program."""
    folder: str
    inner: "list[SimpleCommand]" = field(default_factory=list)

    def walk(self) -> "Iterator[SimpleCommand]":
        """Yields this command and all that it leads to."""
        yield self
        for command in self.inner:
            yield from command.walk()


def _split(script: str) -> Iterator[list[str]]:
    """Yields the words of each command in a script, and each parenthesis on its own."""
    for line in script.replace("\\\n", " ").splitlines():
        line = _QUOTED_OR_COMMENT.sub(r"\1", line)
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.commenters = ""  # It would also start one inside a word.
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quotation that spans lines
            words = line.split()
        command: list[str] = []
        for word in [*words, ";"]:
            if word.strip(";&|()"):
                command.append(word)
            elif word:
                yield command
                yield from ([mark] for mark in word if mark in "()")
                command = []


def without_prefixes(words: list[str], prefixes: set[str]) -> list[str]:
    """Returns a command without the variables and `prefixes` that stand before its program."""
    starts = (i for i, word in enumerate(words) if word not in prefixes and not _is_variable(word))
    return words[next(starts, len(words)) :]


def _is_variable(word: str) -> bool:
    return bool(re.match(r"\w+=", word))


class ReachedScripts:
    """The words, scripts and tasks that a shell command leads to."""

    def __init__(self, command: str, files: Files, folder: str = "") -> None:
        self.words: set[str] = set()
        """Every word of every command, and the last part of each that is a path."""
        self.paths: set[str] = set()
        """Every word, taken as a path from the top of the repository."""
        self.scripts: set[str] = set()
        """The files that are run."""
        self.unfollowed: set[str] = set()
        """The files that are run and are no shell scripts, so that the walk ends there."""
        self.implied: set[str] = set()
        """Commands that a task runner may also start, run from the top. They are not followed."""
        self.parts: dict[str, str] = {}
        """The definitions of the tasks that are run, by label."""
        self.origins: set[str] = set()
        """The files that those parts come from, or would if they existed."""
        self.commands: list[SimpleCommand] = []
        """The command's own simple commands. A task that runs twice is followed once."""
        self.files = files
        self._callers: list[SimpleCommand] = []
        self.follow(command, folder)

    def follow(self, script: str, folder: str) -> None:
        """Adds the commands of a shell script that runs in `folder`, and all that they run."""
        earlier: list[str] = []
        for written in _split(script) if len(self._callers) < _DEEPEST else ():
            values = [word.partition("=")[2] for word in written]
            self.words.update(written, map(name_of, written), values)
            self.paths.update(join_path(folder, word) for word in written + values if word)
            words = without_prefixes(written, _SHELL_PREFIXES)
            if not words:
                continue
            if words[0] in ("(", "pushd"):
                earlier.append(folder)
            if words[0] in (")", "popd"):
                folder = earlier.pop() if earlier else folder
            elif words[0] in ("cd", "pushd"):
                if words[1:] and "$" not in words[1]:
                    folder = join_path(folder, words[1])
            elif words[0] != "(" and words[0] not in _PRINTERS:
                command = SimpleCommand(words, folder)
                (self._callers[-1].inner if self._callers else self.commands).append(command)
                self._callers.append(command)
                self._command(without_prefixes(words, matchers().command_prefixes), folder)
                self._callers.pop()

    def _command(self, words: list[str], folder: str) -> None:
        if words and "/" in words[0]:
            self._script(words[0], folder)
        for index, word in enumerate(words):
            program = name_of(word)
            if follow_tasks := matchers().task_runners.get(program):
                follow_tasks(self, words[index + 1 :], folder)
            elif matchers().interpreter.fullmatch(program) and (program != "." or index == 0):
                self._interpreted(program, words[index + 1 :], folder)

    def _interpreted(self, program: str, arguments: list[str], folder: str) -> None:
        first = next((word for word in arguments if not word.startswith("-")), None)
        # With these, the file is what is checked, and not what does the checking.
        if first is None or "--test" in arguments or arguments[0] in ("--check", "-n"):
            return
        if program.endswith("sh") and re.fullmatch(r"-\w*c", arguments[0]):
            self.follow(first, folder)
        else:
            self._script(first, folder)

    def _script(self, word: str, folder: str) -> None:
        path = join_path(folder, word)
        # A test that is run as a script is still a test, and tests are meant to change.
        is_outside = word.startswith("$") or path.startswith(("/", ".."))
        if path in self.scripts or is_test_module(path) or is_outside:
            return
        self.scripts.add(path)
        source = text(self.files, path)
        if path.endswith(".sh") or re.match(r"#!.*sh\b", source):
            self.follow(source, folder)
        else:
            self.unfollowed.add(path)

    def add_part(self, label: str, part: str) -> bool:
        """Records a task's definition. Returns whether it is new to the walk."""
        is_new = label not in self.parts
        self.parts[label] = re.sub(r"[ \t]+", " ", part.strip())
        return is_new
