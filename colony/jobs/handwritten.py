"""Tells the source files that an agent wrote under an ignore rule from what tools left there.

The transcript is the best evidence: a file that the agent typed is its work, wherever it lies.
Moved and scaffolded files are not in it, nor is anything that a custom agent did, so the rest is
judged by the ignored folder's name, place and contents.
"""

import json
import os
import re
import stat
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from colony.files import MB
from colony.git import folders
from colony.git.snapshot import Snapshot
from colony.jobs.ignored_files import has_secret_name
from colony.sensors.project_files import folder_of, is_within, name_of, named
from colony.sensors.toolchains.registry import declared, matchers

LARGEST = MB
"""Nobody writes a larger file by hand."""
MOST_ENTRIES = 2000
"""A folder with more entries than this, or a rule that matches more paths, is taken for output."""
SECONDS = 10


def _endings(endings: str) -> Callable[[str], bool]:
    return named(*(f"*.{ending}" for ending in endings.split()))


_is_other_source = _endings(
    "css scss sass less html htm sql graphql gql proto prisma j2 jinja jinja2 erb ejs hbs twig "
    "njk tmpl mdx pyi pyx tf cmake rake bash ps1"
)
_is_data = _endings("json yaml yml toml ini xml csv tsv txt md rst svg png jpg gif webp ico typed")
_has_local_name = named(".env*", "env.*", "local[._-]*", "*[._-]local.*", "*.log")
_is_compiled = named(
    *("*.map", "*.min.js", "*.min.css", "*.o", "*.a", "*.so", "*.class", "*.jar", "*.whl"),
    *("*.wasm", "*.dll", "CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "lcov.info", "METADATA"),
)
_is_build_file = named(
    *(
        "*.config.*",
        "tsconfig*.json",
        "*codegen*",
        "buf.gen.*",
        "*.prisma",
        "*.cmake",
        "*.sh",
        ".babelrc",
    ),
    *("gulpfile.*", "Gruntfile.*", "build.*", "gen*.*", "mkdocs.yml", "angular.json"),
)
_OUTPUT_ANYWHERE = re.compile(
    r"\.(?!github).*|_(build|site|book|deps|output)|dist([-_].*)?|.*[-_]dist|gen|.*generated.*"
    r"|htmlcov|(test|playwright|allure|lcov)-(report|results)|storybook-static|cmake-build-.*"
    r"|staticfiles|site-packages|bower_components|Pods"
)
_OUTPUT_AT_TOP = re.compile(
    r"build([-_].*)?|out|output|target|obj|site|public|vendor|deps|coverage|reports?|te?mp|logs?"
    r"|cache|var|storage|uploads|media|instance|v?env"
)
_GENERATED = re.compile(
    rb"@generated|(auto|automatically |(code|file) (was |is |has been )?)[- ]?generated"
    rb"|^\W*generated (by|from|with|using)|do not (edit|modify)|should not be edited"
    rb"|sourceMappingURL=",
    re.IGNORECASE | re.MULTILINE,
)
_COMPILED_FROM = {
    "js": ("ts", "tsx", "jsx", "coffee"),
    "d.ts": ("ts", "tsx", "js"),
    "css": ("scss", "sass", "less"),
    "c": ("pyx", "y", "l"),
    "h": ("h.in",),
    "html": ("md", "rst"),
}
_WORD = re.compile(r"[\w.@+-]+")


@dataclass
class Typed:
    """What an agent was seen to type: the paths that it edited, and its commands."""

    edits: str = ""
    commands: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, transcript: Path | None) -> "Typed":
        texts: dict[str, list[str]] = {"edit": [], "command": []}
        if transcript and transcript.exists():
            with transcript.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError):  # The agent still runs, so it may be half written.
                        entry = json.loads(line)
                        texts.get(entry["kind"], []).append(entry["text"])
        return cls("".join(f"{text}, " for text in texts["edit"]), texts["command"])

    @cached_property
    def _commands_by_word(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for command in self.commands:
            for word in set(_WORD.findall(command)):
                found.setdefault(word, []).append(command)
        return found

    def wrote(self, root: Path, path: str) -> bool:
        """Returns whether the agent edited the file, or typed most of it in a command naming it.

        Words are compared rather than lines, which the shell's quoting would alter.
        """
        if f"{root / path}, " in self.edits or f", {path}, " in f", {self.edits}":
            return True
        if not (commands := self._commands_by_word.get(name_of(path))):
            return False
        words = set(_WORD.findall(_content(root / path).decode(errors="replace")))
        return len(words) > 2 and any(
            len(words.intersection(_WORD.findall(command))) > 0.9 * len(words)
            for command in commands
        )


class Handwritten:
    """Picks an agent's source files out of the ignored paths of one worktree."""

    def __init__(
        self,
        root: Path,
        tracked: Snapshot,
        typed: Typed,
        made: Sequence[str] = (),
        known: Sequence[str] = (),
    ) -> None:
        """Takes the paths that set-up `made`, among which only a typed file counts.

        `known` are the files that an earlier turn was found to have written.
        """
        self._root, self._tracked, self._typed, self._known = root, tracked, typed, set(known)
        self._made = tuple(f"{path.rstrip('/')}/" for path in made)
        self._pruned = {".git", *declared(lambda t: t.dependency_folders + t.cache_folders)}
        self._deadline = time.monotonic() + SECONDS
        self._projects = {"": True}
        self._build_texts: dict[PurePosixPath, str] = {}

    def among(self, rules: dict[str, str]) -> Iterator[tuple[str, str, bool]]:
        """Yields each source file, the ignored path around it, and whether tools write there.

        `rules` has the pattern that ignores each path. A folder's path ends in a slash.
        """
        matches = Counter(rules.values())
        likely = {
            top: matches[rule] <= MOST_ENTRIES and self._may_hold_source(top, rule)
            for top, rule in rules.items()
        }
        for top in sorted(rules, key=lambda top: not likely[top]):
            if time.monotonic() > self._deadline:
                return
            if not self._pruned.isdisjoint(top.split("/")):
                continue
            entries = list(islice(self._walk(top), MOST_ENTRIES + 1))
            files = [path for path in entries if path[-1] != "/"]
            typed = {path for path in files if self._was_written(path)}
            is_candidate = likely[top] and len(entries) <= MOST_ENTRIES
            sources = self._sources(top, rules[top], files) if is_candidate else []
            has_other_code = any(is_source(path) for path in files if path not in typed)
            is_output = top[-1] == "/" and not sources and (has_other_code or not is_candidate)
            for path in typed.union(sources):
                if not self._is_local(path, top):
                    yield path, top, is_output

    def is_new_work(self, path: str) -> bool:
        """Returns whether a new file that no rule ignores is the agent's, and not a build's."""
        if not folders.reachable(self._root, path) or self._is_local(path, ""):
            return False
        is_own = _is_data(path) or (is_source(path) and self._is_original(path))
        return self._was_written(path) or (is_own and self._may_hold_source(path, path))

    def _was_written(self, path: str) -> bool:
        return path in self._known or self._typed.wrote(self._root, path)

    def _walk(self, top: str) -> Iterator[str]:
        """Yields the small regular files and the folders at a path, the nearest first."""
        waiting = deque([top.rstrip("/")] if folders.reachable(self._root, top) else [])
        while waiting and time.monotonic() < self._deadline:
            path = waiting.popleft()
            with suppress(OSError):
                status = os.lstat(self._root / path)
                if stat.S_ISDIR(status.st_mode):
                    with os.scandir(self._root / path) as inside:
                        names = [entry.name for entry in islice(inside, MOST_ENTRIES + 1)]
                    waiting += [f"{path}/{name}" for name in names if name not in self._pruned]
                    yield f"{path}/"
                elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST:
                    yield path

    def _may_hold_source(self, top: str, rule: str) -> bool:
        """Returns False if set-up made the path, or its folders' names mark it as a tool's."""
        if f"{top.rstrip('/')}/".startswith(self._made):
            return False
        for folder in map(str, PurePosixPath(f"{top}x").parents[:-1]):
            name = name_of(folder)
            is_ignored = f"{folder}/" == top or name in rule.split("/")
            is_output = _OUTPUT_ANYWHERE.fullmatch(name) or (
                is_ignored
                and _OUTPUT_AT_TOP.fullmatch(name)
                and self._is_project(folder_of(folder))
            )
            if is_output and folder not in self._source_folders:
                return False
        return True

    def _sources(self, top: str, rule: str, files: list[str]) -> list[str]:
        """Returns the source files in an ignored path, with the data that lies among them."""
        files = [path for path in files if self._may_hold_source(path, rule)]
        code = [path for path in files if is_source(path) and not name_of(path).startswith(".")]
        if not code or any(map(_is_compiled, files)) or os.path.lexists(self._root / top / ".git"):
            return []
        own = [path for path in code if self._is_original(path)]
        if 4 * len(own) <= 3 * len(code):  # Generators often sign only some of their files.
            return []
        # `lib/` catches `web/src/lib/` by accident. A rule is meant for a path that it spells out.
        is_meant = (
            "/" in rule.strip("/")
            or rule.lstrip("/") == name_of(top)
            or self._is_project(folder_of(top.rstrip("/")))
        )
        if is_meant and (
            own != code or self._is_named_by_build(top) or self._mirrors_sources(top, own)
        ):
            return []
        return own + [path for path in files if _is_data(path)]

    def _is_original(self, path: str) -> bool:
        """Returns whether a file is text that no tool has generated, minified or compiled."""
        content, stem = _content(self._root / path), _stem(path)
        return not (
            b"\0" in content
            or _GENERATED.search(content[:1000] + content[-200:])
            or len(content) > 500 * (content.count(b"\n") + 1)
            or any(
                os.path.exists(self._root / f"{stem}.{ending}")
                for ending in _COMPILED_FROM.get(path.removeprefix(f"{stem}."), ())
            )
        )

    def _is_local(self, path: str, top: str) -> bool:
        """Returns whether a file is one machine's settings, by its name or a tracked example.

        A source file's name counts only if a rule picks out the file: `lib/password.ts` is code.
        """
        name = name_of(path).lower()
        if (has_secret_name(name) or _has_local_name(name)) and (
            path == top or not is_source(path)
        ):
            return True
        stem, _, ending = path.rpartition(".")
        return any(
            f"{path}.{word}" in self._paths or f"{stem}.{word}.{ending}" in self._paths
            for word in ("example", "sample", "template", "dist")
        )

    def _is_project(self, folder: str) -> bool:
        """Returns whether the folder is the top of the repository, or has a manifest."""
        if folder not in self._projects:
            with suppress(OSError):
                self._projects[folder] = any(
                    map(matchers().is_marker, os.listdir(self._root / folder))
                )
        return self._projects.get(folder, False)

    def _is_named_by_build(self, top: str) -> bool:
        """Returns whether a manifest, task file or tool's settings above the path name it."""
        for folder in PurePosixPath(top).parents:
            name = re.escape(str(PurePosixPath(top).relative_to(folder)))
            if not top.endswith("/"):  # A file's folder is often a variable.
                name = rf"(?:\S{{0,200}}/)?{re.escape(name_of(top))}"
            value = re.compile(rf"""[\s"'=](?:\./)?{name}(?:/(?!\*)|["'](?!\s*:)|[\s;)]|$)""")
            if value.search(self._build_text(folder)):
                return True
        return False

    def _build_text(self, folder: PurePosixPath) -> str:
        """Returns the text of a folder's manifests, task files and build settings."""
        if folder not in self._build_texts:
            tests = (matchers().is_marker, matchers().is_task_file, _is_build_file)
            files = [*(self._root / folder).glob("*"), *(self._root / folder).glob("scripts/*")]
            texts = [_content(file) for file in files if any(test(file.name) for test in tests)]
            self._build_texts[folder] = b"\n".join(texts).decode(errors="replace")
        return self._build_texts[folder]

    def _mirrors_sources(self, top: str, files: list[str]) -> bool:
        """Returns whether most of a folder's files are named after nearby sources, as output is."""
        around = folder_of(top.rstrip("/"))
        if top[-1] != "/":
            return False
        stems = {
            name_of(_stem(path))
            for path in self._paths
            if is_within(path, around) and is_source(path) and os.path.lexists(self._root / path)
        }
        return 2 * sum(name_of(_stem(path)) in stems for path in files) > len(files)

    @cached_property
    def _paths(self) -> set[str]:
        return set(self._tracked.paths)

    @cached_property
    def _source_folders(self) -> set[str]:
        """The folders with tracked source files in them or below them, and the top."""
        direct = {folder_of(path) for path in self._paths if is_source(path)}
        return {"", *direct, *(str(up) for each in direct for up in PurePosixPath(each).parents)}


def is_source(path: str) -> bool:
    """Returns whether a file is code, a style sheet, a template or a schema, by its ending."""
    return matchers().is_code(path) or _is_other_source(path)


def _stem(path: str) -> str:
    """Returns a path without its ending, which for a TypeScript declaration has two parts."""
    return path.rpartition(".")[0].removesuffix(".d")


def read_file(file: Path, limit: int = LARGEST) -> bytes | None:
    """Returns a regular file's content. None for a larger one, a link or anything else."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError):
        status = file.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            with open(os.open(file, flags), "rb") as opened:
                return opened.read(limit)
    return None


def _content(file: Path) -> bytes:
    return read_file(file) or b""
