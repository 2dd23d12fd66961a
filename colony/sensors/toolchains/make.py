"""The toolchain for `make`: lists a Makefile's targets, and follows what they run."""

import re
from dataclasses import dataclass, field

from colony.sensors.project_files import Files, folder_of, join_path, text
from colony.sensors.toolchains.toolchain import ProjectTask, ScriptWalk, Toolchain, option_value

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

_VARIABLE = re.compile(r"((?:(?:export|override)\s+)*)([\w.-]+)\s*[:+?!]*=")
_RULE = re.compile(r"([^:]+)::?([^;]*)(?:;(.*))?")
_MESSAGE = re.compile(r"\$[({](info|warning|error) ")
_CONDITION = re.compile(r"(ifn?eq|ifn?def|else|endif)\b")
_GUARDS = re.compile(r"^(\[(?:if|else)[^\]]*\] )+")
_MAKE_SETTINGS = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".RECIPEPREFIX", ".DEFAULT_GOAL", "PATH")
# These grow with the product, and do not decide what is checked.
_MAKE_INPUTS = re.compile(r"(?!.*test).*(version|src|source|obj|header|hdr|libs|deps).*", re.I)


@dataclass
class Rule:
    """A Makefile target's prerequisites and commands."""

    needs: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


@dataclass
class Makefile:
    rules: dict[str, Rule] = field(default_factory=dict)
    variables: dict[str, list[str]] = field(default_factory=dict)
    """Each variable's assignments, as written."""
    paths: list[str] = field(default_factory=list)
    """The file and those that it includes."""


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the targets that are named like tasks, and not like files."""
    makefile = read_makefile(files, MAKEFILES)
    names = [name for name in makefile.rules if re.fullmatch(r"\w[\w-]*", name)]
    return [ProjectTask(name, f"make {name}", makefile.paths[0]) for name in names]


def read_makefile(files: Files, candidates: tuple[str, ...]) -> Makefile:
    """Returns the rules and variables of the first candidate that exists, unevaluated."""
    makefile = Makefile(paths=[path for path in candidates if files.read(path) is not None][:1])
    for path in makefile.paths:  # grows with each include
        current: list[Rule] = []
        conditions: list[str] = []
        for raw in text(files, path).replace("\\\n", " ").splitlines():
            line = " ".join(re.sub(r"(^|\s)@?#.*", "", raw).split())
            guard = "".join(f"[{condition}] " for condition in conditions)
            if not line:
                continue
            if raw.startswith("\t") and current:
                for rule in current:
                    rule.commands.append(guard + line)
            elif _CONDITION.match(line):
                conditions = conditions[:-1] if line == "endif" else [*conditions, line]
            elif re.match(r"-?include ", line):
                included = [join_path(folder_of(makefile.paths[0]), n) for n in line.split()[1:]]
                makefile.paths += [name for name in included if name not in makefile.paths]
            elif variable := _VARIABLE.match(line):
                assignment = re.sub(r"\s*([:+?!]*=)\s*", r" \1 ", line, count=1)
                makefile.variables.setdefault(variable[2], []).append(guard + assignment)
            elif not _MESSAGE.match(line) and (head := _RULE.match(line)):
                current = [makefile.rules.setdefault(name, Rule()) for name in head[1].split()]
                for rule in current:
                    rule.needs += head[2].split()
                    rule.commands += [head[3].strip()] if head[3] else []
    return makefile


def _follow_targets(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Adds the rules and variables that a `make` command reaches to the walk."""
    subfolder = option_value(arguments, "-C", "--directory")
    given = option_value(arguments, "-f", "--file")
    folder = join_path(folder, subfolder or "")
    names = tuple(join_path(folder, name) for name in ([given] if given else MAKEFILES))
    makefile = read_makefile(walk.files, names)
    walk.origins.update(names, makefile.paths)
    if not makefile.paths:
        return
    rules, variables = makefile.rules, makefile.variables
    targets = [word for word in arguments if word in rules]
    targets = targets or [n for n in _expand("$(.DEFAULT_GOAL)", variables).split() if n in rules]
    targets = targets or [name for name in rules if not name.startswith(".")][:1]
    targets += [name for name in (".IGNORE", ".ONESHELL") if name in rules]
    used = [name for name in variables if name in _MAKE_SETTINGS]
    used += [name for name, lines in variables.items() if "export " in "".join(lines)]
    for target in targets:  # grows as it is walked
        rule = rules[target]
        # Source files come and go; other targets, and assignments, decide what runs.
        needs = [need for need in rule.needs if need in rules or not re.search(r"\.\w+$", need)]
        listed = [name for name in _expand(" ".join(needs), variables).split() if "." not in name]
        targets += [n for n in dict.fromkeys(needs + listed) if n in rules and n not in targets]
        body = "\n".join([" ".join(needs), *rule.commands]).strip() or "(empty)"
        if walk.add_part(f"{makefile.paths[0]}: {target}", body):
            used += _variables_in(body)
            for line in rule.commands:
                command = _GUARDS.sub("", line)
                walk.follow(_expand(command, variables).lstrip("@+-"), folder)
    for name in used:  # grows as it is walked
        value = "\n".join(variables.get(name, []))
        label = f"{makefile.paths[0]}: ${name}"
        if value and not _MAKE_INPUTS.fullmatch(name) and walk.add_part(label, value):
            used += _variables_in(value)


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


TOOLCHAIN = Toolchain(
    name="make",
    tasks=tasks,
    task_files=(*MAKEFILES, "*.mk"),
    missing_command_output=(r"^make(?:\[\d+\])?: \*\*\* .*Error 12[67]$",),
    task_runners={"make": _follow_targets, "gmake": _follow_targets},
)
