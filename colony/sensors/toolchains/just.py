"""The toolchain for `just`: lists a justfile's recipes, and follows what they run."""

import re
from dataclasses import dataclass, field

from colony.sensors.project_files import Files, folder_of, join_path, outwards, text
from colony.sensors.toolchains.toolchain import ProjectTask, ScriptWalk, Toolchain, option_value

JUSTFILES = ("justfile", "Justfile", ".justfile", "JUSTFILE")

_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_ASSIGNMENT = re.compile(r"(?:(export|alias|set)\s+)?([\w-]+)\s*(?::=\s*(.*))?")
_RECIPE = re.compile(r"""@?([\w-]+)((?:"[^"]*"|'[^']*'|[^:"'])*):(?!=)(.*)""")
_PARAMETER = re.compile(r"""([*+]?)\$?([\w-]+)(?:\s*=\s*("[^"]*"|'[^']*'|\([^)]*\)|\S+))?""")
_INCLUDE = re.compile(r"""(?:import|mod\??\s+([\w-]+))\??\s*(?:["'](.*)["'])?""")
_INTERPOLATION = re.compile(r"\{\{([^{}]*)\}\}")


@dataclass
class Recipe:
    attributes: str
    parameters: str
    needs: str
    lines: list[str] = field(default_factory=list)


@dataclass
class Justfile:
    folder: str
    paths: list[str]
    """The file and those that it imports."""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    """Its settings and exported variables, which reach every recipe."""
    modules: dict[str, list[str]] = field(default_factory=dict)
    """By name, the places where each module's file may be."""


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the public recipes that need no argument and ask no question."""
    justfile = _read(files, list(JUSTFILES))
    return [
        ProjectTask(name, f"just {name}", justfile.paths[0])
        for name, recipe in justfile.recipes.items()
        if not name.startswith("_")
        and not re.search(r"\b(private|confirm)\b", recipe.attributes)
        and all(kind == "*" or value for kind, _, value in _PARAMETER.findall(recipe.parameters))
    ]


def _read(files: Files, candidates: list[str]) -> Justfile:
    """Parses the first of the candidate justfiles that exists, without evaluating it."""
    paths = [path for path in candidates if path in files][:1]
    justfile = Justfile(folder_of("".join(paths)), paths)
    for path in paths:  # grows with each import
        recipe, attributes = None, ""
        for raw in text(files, path).replace("\\\n", " ").splitlines():
            line = re.sub(r"(^|\s)@?#(?!!).*", "", raw).strip()
            if not line:
                continue
            if raw[0].isspace():
                if recipe:
                    recipe.lines.append(line)
                continue
            if line.startswith("["):
                attributes += "" if re.match(r"\[(doc|group)\b", line) else line
                continue
            recipe = None
            if head := _RECIPE.fullmatch(line):
                recipe = Recipe(attributes, head[2], head[3])
                is_elsewhere = re.search("windows|macos", attributes)
                if not is_elsewhere or re.search("linux|unix", attributes):
                    justfile.recipes[head[1]] = recipe
            else:
                _declare(justfile, line, folder_of(path))
            attributes = ""
    return justfile


def _declare(justfile: Justfile, line: str, folder: str) -> None:
    """Adds a line outside any recipe to the justfile: an import, module, alias or assignment."""
    if include := _INCLUDE.fullmatch(line):
        name, given = include[1], join_path(folder, include[2] or include[1] or "")
        if name:
            inside = [f"{given}/{file}" for file in ("mod.just", *JUSTFILES)]
            justfile.modules[name] = [given, f"{given}.just", *inside]
        elif given not in justfile.paths:
            justfile.paths.append(given)
    elif assignment := _ASSIGNMENT.fullmatch(line):
        kind, name, value = assignment[1], assignment[2], assignment[3] or "true"
        if kind in ("set", "export"):
            justfile.settings[name] = value
        (justfile.aliases if kind == "alias" else justfile.variables)[name] = value


def _follow_recipes(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Adds the recipes and variables that a `just` command reaches to the walk."""
    given = option_value(arguments, "-f", "--justfile")
    names = [word for word in arguments if not word.startswith("-") and word != given]
    if names and "/" in names[0]:
        subfolder, _, names[0] = names[0].rpartition("/")
        folder = join_path(folder, subfolder)
    nearest = [join_path(around, name) for around in outwards(folder) for name in JUSTFILES]
    wanted = [part for name in names for part in name.split("::")]
    _follow_file(walk, [join_path(folder, given)] if given else nearest, wanted)


def _follow_file(walk: ScriptWalk, candidates: list[str], names: list[str]) -> None:
    justfile = _read(walk.files, candidates)
    walk.origins.update(candidates, justfile.paths)
    if names and names[0] in justfile.modules:
        _follow_file(walk, justfile.modules[names[0]], names[1:])
        return
    names = [justfile.aliases.get(name, name) for name in names] or list(justfile.recipes)[:1]
    seen = set()
    for name in names:  # grows as it is walked
        if name in seen:
            continue
        seen.add(name)
        if "::" in name and (module := justfile.modules.get(name.partition("::")[0])):
            if walk.add_part(f"{justfile.paths[0]}: {name}", name):
                _follow_file(walk, module, name.split("::")[1:])
        elif recipe := justfile.recipes.get(name):
            names += re.findall(r"[\w:-]+", _STRING.sub("", recipe.needs))
            _follow_recipe(walk, justfile, name, recipe)


def _follow_recipe(walk: ScriptWalk, justfile: Justfile, name: str, recipe: Recipe) -> None:
    path, head = justfile.paths[0], f"{recipe.attributes}{recipe.parameters}:{recipe.needs}"
    if not walk.add_part(f"{path}: {name}", "\n".join([head, *recipe.lines])):
        return
    used = re.findall(r"[\w-]+", " ".join([head, *_INTERPOLATION.findall(" ".join(recipe.lines))]))
    used = [*justfile.settings, *used]
    for variable in used:  # grows as it is walked
        value = justfile.variables.get(variable)
        if value and "version" not in variable.lower():
            is_new = walk.add_part(f"{path}: ${variable}", value)
            used += re.findall(r"[\w-]+", _STRING.sub("", value)) if is_new else []
    values = justfile.variables | {n: v for _, n, v in _PARAMETER.findall(recipe.parameters)}

    def expand(use: re.Match[str]) -> str:
        if "just_executable" in use[1]:
            return "just"
        if "directory()" in use[1]:
            return "."
        return " ".join(each[1:-1] for each in _STRING.findall(values.get(use[1].strip(), "")))

    own = re.search(r"""working-directory\W+?["']([^"']*)""", recipe.attributes)
    folder = join_path(justfile.folder, justfile.settings.get("working-directory", "").strip("\"'"))
    folder = join_path(folder, own[1] if own else "")
    lines = [_INTERPOLATION.sub(expand, line)[:10_000].lstrip("@-") for line in recipe.lines]
    is_one_script = "[script" in recipe.attributes or "".join(lines).startswith("#!")
    for script in ["\n".join(lines)] if is_one_script else lines:
        walk.follow(script, folder)


TOOLCHAIN = Toolchain(
    name="just",
    tasks=tasks,
    task_files=(*JUSTFILES, "*.just"),
    missing_command_output=(r"^error: Recipe .* failed.* with exit code 12[67]$",),
    task_runners={"just": _follow_recipes},
)
