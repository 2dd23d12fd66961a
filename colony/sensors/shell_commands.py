"""Follows a shell command through package scripts, Makefiles and scripts, without running it."""

import fnmatch
import posixpath
import re
import shlex
from itertools import pairwise

from colony.sensors.project_files import Files, name_of, section, table, text
from colony.sensors.testfiles import is_test_module
from colony.sensors.toolchains.make import MAKEFILES, read_makefile

_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|ruby|perl|source|\.")
_SCRIPT_RUNNERS = {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "concurrently"}
_WORKSPACE_RUNNERS = {"turbo", "lerna", "nx"}
_EVERY_WORKSPACE = re.compile(r"-w|-ws|-r|-F|--(workspaces?|recursive|filter)(=.*)?|workspaces?")
_WRAPPERS = {"env", "exec", "time", "if", "then", "else", "do", "!", "{", "uv", "poetry", "run"}
_MAKE_SETTINGS = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".RECIPEPREFIX", ".DEFAULT_GOAL", "PATH")
# These grow with the product, and do not decide what is checked.
_MAKE_INPUTS = re.compile(r"(?!.*test).*(version|src|source|obj|header|hdr|libs|deps).*", re.I)


def simple_commands(script: str) -> list[list[str]]:
    """The words of each command in a script, without its comments."""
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
    """Everything that a command leads to."""

    def __init__(self, command: str, files: Files) -> None:
        self.words: set[str] = set()
        """Every word of every command, and the last part of each that is a path."""
        self.scripts: set[str] = set()
        """The files that are run."""
        self.parts: dict[str, str] = {}
        """The package scripts and recipes that are run, by label."""
        self.origins: set[str] = set()
        """The files that those parts come from, or would if they existed."""
        self._files = files
        self._follow(command, "")

    def _follow(self, script: str, folder: str) -> None:
        for words in simple_commands(script):
            self.words.update(words, map(name_of, words), (w.partition("=")[2] for w in words))
            while words and (words[0] in _WRAPPERS or re.match(r"\w+=", words[0])):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
                folder = _join(folder, words[1])
            elif words:
                self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> None:
        if "/" in words[0]:
            self._script(words[0], folder)
        for index, word in enumerate(words):
            program, rest = name_of(word), words[index + 1 :]
            if program in _SCRIPT_RUNNERS | _WORKSPACE_RUNNERS:
                self._package_scripts(program, rest, folder)
            elif program in ("make", "gmake"):
                self._make(rest, folder)
            elif _INTERPRETER.fullmatch(program) and (program != "." or index == 0):
                self._interpreted(program, rest, folder)

    def _interpreted(self, program: str, arguments: list[str], folder: str) -> None:
        first = next((word for word in arguments if not word.startswith("-")), None)
        if first is None or "--test" in arguments:
            return
        if program.endswith("sh") and re.fullmatch(r"-\w*c", arguments[0]):
            self._follow(first, folder)
        else:
            self._script(first, folder)

    def _script(self, word: str, folder: str) -> None:
        path = _join(folder, word)
        # A test that is run as a script is still a test, and tests are meant to change.
        if path in self.scripts or is_test_module(path) or path.startswith(("/", "..", "$")):
            return
        self.scripts.add(path)
        source = text(self._files, path)
        if path.endswith(".sh") or re.match(r"#!.*sh\b", source):
            self._follow(source, folder)

    def _package_scripts(self, program: str, arguments: list[str], folder: str) -> None:
        folder = _join(folder, _option(arguments, "--prefix", "--cwd", "--dir", "-C") or "")
        manifests = [_join(folder, "package.json")]
        if program in _WORKSPACE_RUNNERS or any(map(_EVERY_WORKSPACE.fullmatch, arguments)):
            manifests = [p for p in self._files.paths if name_of(p) == "package.json"]
        globs = ["test" if word == "t" else word.removeprefix("npm:") for word in arguments]
        self.origins.update(manifests)
        for manifest in manifests:
            scripts = section(table(self._files, manifest), "scripts")
            called = [name for name in scripts if any(fnmatch.fnmatchcase(name, g) for g in globs)]
            for name in (f"{when}{name}" for name in called for when in ("pre", "", "post")):
                if name in scripts and self._add(f"{manifest}: scripts.{name}", str(scripts[name])):
                    self._follow(str(scripts[name]), posixpath.dirname(manifest))

    def _make(self, arguments: list[str], folder: str) -> None:
        subfolder, given = _option(arguments, "-C"), _option(arguments, "-f", "--file")
        folder = _join(folder, subfolder or "")
        names = tuple(_join(folder, name) for name in ([given] if given else MAKEFILES))
        makefile = read_makefile(self._files, names)
        self.origins.update(names, makefile.paths)
        if not makefile.paths:
            return
        rules, variables = makefile.rules, makefile.variables
        targets = [word for word in arguments if word in rules]
        targets = targets or [name for name in rules if not name.startswith(".")][:1]
        targets += [name for name in (".IGNORE", ".ONESHELL") if name in rules]
        used = [name for name in variables if name in _MAKE_SETTINGS]
        used += [name for name, lines in variables.items() if "export " in "".join(lines)]
        for target in targets:
            rule = rules[target]
            # Source files come and go; other targets, and assignments, decide what runs.
            needs = [need for need in rule.needs if need in rules or not re.search(r"\.\w+$", need)]
            targets += [n for n in needs if n in rules and n not in targets]
            body = "\n".join([" ".join(needs), *rule.recipe]).strip() or "(empty)"
            if self._add(f"{makefile.paths[0]}: {target}", body):
                used += _variables_in(body)
                for line in rule.recipe:
                    self._follow(_expand(line, variables).lstrip("@+-"), folder)
        for name in used:
            value = "\n".join(variables.get(name, []))
            label = f"{makefile.paths[0]}: ${name}"
            if value and not _MAKE_INPUTS.fullmatch(name) and self._add(label, value):
                used += _variables_in(value)

    def _add(self, label: str, part: str) -> bool:
        is_new = label not in self.parts
        self.parts[label] = re.sub(r"[ \t]+", " ", part.strip())
        return is_new


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _option(arguments: list[str], *names: str) -> str | None:
    words = [part for word in arguments for part in word.split("=", 1)]
    return next((value for name, value in pairwise(words) if name in names), None)


def _variables_in(source: str) -> list[str]:
    return re.findall(r"\$[({]([\w.-]+)", source)


def _expand(line: str, variables: dict[str, list[str]]) -> str:
    def value(use: re.Match[str]) -> str:
        if use[1] == "MAKE":
            return "make"
        return variables.get(use[1], [""])[-1].partition("=")[2].strip()

    # Twice is enough for `PYTEST = $(PYTHON) -m pytest`, and bounds the growth.
    pattern = r"\$[({]([\w.-]+)[)}]"
    return re.sub(pattern, value, re.sub(pattern, value, line)[:10_000])
