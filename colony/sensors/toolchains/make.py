"""A Makefile's `test` or `check` target, for projects that nothing else recognises."""

import re
from dataclasses import dataclass, field

from colony.sensors.project_files import Files, text
from colony.sensors.toolchains.toolchain import Found
from colony.settings import Sensor

NAME = "make"
MANIFESTS: tuple[str, ...] = ()
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

_VARIABLE = re.compile(r"((?:(?:export|override)\s+)*)([\w.-]+)\s*[:+?!]*=")
_RULE = re.compile(r"([^:]+)::?([^;]*)(?:;(.*))?")
_CONDITION = re.compile(r"(ifn?eq|ifn?def|else|endif)\b")


@dataclass
class Rule:
    needs: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


@dataclass
class Makefile:
    rules: dict[str, Rule] = field(default_factory=dict)
    variables: dict[str, list[str]] = field(default_factory=dict)
    """Each variable's assignments, as written."""
    paths: list[str] = field(default_factory=list)
    """The file and those that it includes."""


def find(files: Files) -> Found:
    rules = read_makefile(files, MAKEFILES).rules
    target = next((name for name in ("test", "tests", "check") if name in rules), None)
    return Found(tests=Sensor(command=f"make {target}") if target else None)


def read_makefile(files: Files, candidates: tuple[str, ...]) -> Makefile:
    """Rules and variables as written: nothing is evaluated."""
    makefile = Makefile(paths=[path for path in candidates if files.read(path) is not None][:1])
    for path in makefile.paths:
        current: list[Rule] = []
        conditions: list[str] = []
        for raw in text(files, path).replace("\\\n", " ").splitlines():
            line = " ".join(re.sub(r"(^|\s)@?#.*", "", raw).split())
            guard = "".join(f"[{condition}] " for condition in conditions)
            if not line:
                continue
            if raw.startswith("\t") and current:
                for rule in current:
                    rule.recipe.append(guard + line)
            elif _CONDITION.match(line):
                conditions = conditions[:-1] if line == "endif" else [*conditions, line]
            elif re.match(r"-?include ", line):
                makefile.paths += [name for name in line.split()[1:] if name not in makefile.paths]
            elif variable := _VARIABLE.match(line):
                assignment = re.sub(r"\s*([:+?!]*=)\s*", r" \1 ", line, count=1)
                makefile.variables.setdefault(variable[2], []).append(guard + assignment)
            elif head := _RULE.match(line):
                current = [makefile.rules.setdefault(name, Rule()) for name in head[1].split()]
                for rule in current:
                    rule.needs += head[2].split()
                    rule.recipe += [head[3].strip()] if head[3] else []
    return makefile
