"""Follows a shell command through task runners and scripts, without running it."""

import re
import shlex

from colony.sensors.project_files import Files, join_path, name_of, text
from colony.sensors.testfiles import is_test_module
from colony.sensors.toolchains.registry import matchers

_SHELL_PREFIXES = {"env", "exec", "time", "if", "then", "else", "do", "!", "{"}


def simple_commands(script: str) -> list[list[str]]:
    """Returns the words of each command in a script, without its comments."""
    commands: list[list[str]] = []
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quotation that spans lines
            words = line.split()
        commands.append([])
        for word in words:
            if word.strip(";&|()"):
                commands[-1].append(word)
            else:
                commands.append([])
    return [command for command in commands if command]


class ReachedScripts:
    """The words, scripts and tasks that a shell command leads to."""

    def __init__(self, command: str, files: Files) -> None:
        self.words: set[str] = set()
        """Every word of every command, and the last part of each that is a path."""
        self.scripts: set[str] = set()
        """The files that are run."""
        self.parts: dict[str, str] = {}
        """The definitions of the tasks that are run, by label."""
        self.origins: set[str] = set()
        """The files that those parts come from, or would if they existed."""
        self.files = files
        self.follow(command, "")

    def follow(self, script: str, folder: str) -> None:
        """Walks on through a shell script that runs in `folder`."""
        prefixes = _SHELL_PREFIXES | matchers().command_prefixes
        for words in simple_commands(script):
            self.words.update(words, map(name_of, words), (w.partition("=")[2] for w in words))
            while words and (words[0] in prefixes or re.match(r"\w+=", words[0])):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
                folder = join_path(folder, words[1])
            elif words:
                self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> None:
        if "/" in words[0]:
            self._script(words[0], folder)
        for index, word in enumerate(words):
            program, rest = name_of(word), words[index + 1 :]
            if follow_tasks := matchers().task_runners.get(program):
                follow_tasks(self, rest, folder)
            elif matchers().interpreter.fullmatch(program) and (program != "." or index == 0):
                self._interpreted(program, rest, folder)

    def _interpreted(self, program: str, arguments: list[str], folder: str) -> None:
        first = next((word for word in arguments if not word.startswith("-")), None)
        if first is None or "--test" in arguments:
            return
        if program.endswith("sh") and re.fullmatch(r"-\w*c", arguments[0]):
            self.follow(first, folder)
        else:
            self._script(first, folder)

    def _script(self, word: str, folder: str) -> None:
        path = join_path(folder, word)
        # A test that is run as a script is still a test, and tests are meant to change.
        if path in self.scripts or is_test_module(path) or path.startswith(("/", "..", "$")):
            return
        self.scripts.add(path)
        source = text(self.files, path)
        if path.endswith(".sh") or re.match(r"#!.*sh\b", source):
            self.follow(source, folder)

    def add_part(self, label: str, part: str) -> bool:
        """Records a task's definition. Returns whether it is new to the walk."""
        is_new = label not in self.parts
        self.parts[label] = re.sub(r"[ \t]+", " ", part.strip())
        return is_new
