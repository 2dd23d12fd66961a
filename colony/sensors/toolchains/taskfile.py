"""The toolchain for `task`: lists a Taskfile's tasks, and follows what they run."""

import json
import re
import shlex
from typing import Any

from colony.sensors.project_files import Files, at, folder_of, join_path, outwards, section, strings
from colony.sensors.toolchains.toolchain import ProjectTask, ScriptWalk, Toolchain, option_value
from colony.sensors.yaml_files import as_list, scalar, scalars, yaml_table

TASKFILES = tuple(
    f"{name}{kind}.{end}"
    for kind in ("", ".dist")
    for end in ("yml", "yaml")
    for name in ("Taskfile", "taskfile")
)
"""In the order in which `task` looks for them."""

_TEMPLATE = re.compile(r"\{\{([^{}]*)\}\}")
_FOR_PEOPLE = ("desc", "summary", "label", "silent")


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the tasks that can be called and ask no question."""
    path = next((name for name in TASKFILES if name in files), "")
    return [
        ProjectTask(name, f"task {shlex.quote(name)}", path)
        for name, task in (section(yaml_table(files, path), "tasks") if path else {}).items()
        if not {"internal", "prompt", "requires"} & set(section(task))
    ]


def _follow_tasks(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Adds the tasks and variables that a `task` command reaches to the walk."""
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    subfolder, given = option_value(own, "-d", "--dir"), option_value(own, "-t", "--taskfile")
    folder = join_path(folder, subfolder or "")
    nearest = [join_path(around, name) for around in outwards(folder) for name in TASKFILES]
    path = _first(walk, [join_path(folder, given)] if given else nearest)
    names = [
        w for w in own if not w.startswith("-") and "=" not in w and w not in (subfolder, given)
    ]
    calls = [(path, folder_of(path), name) for name in names or ["default"]]
    seen = set()
    for file, place, name in calls:  # grows as it is walked
        if name.startswith(":"):
            file, place, name = path, folder_of(path), name[1:]
        if file and (file, name) not in seen:
            seen.add((file, name))
            calls += _follow_task(walk, file, place, name)


def _first(walk: ScriptWalk, candidates: list[str]) -> str:
    """Returns the first candidate file that exists, or "". The walk records them all."""
    walk.origins.update(candidates)
    return next((path for path in candidates if path in walk.files), "")


def _follow_task(walk: ScriptWalk, path: str, folder: str, name: str) -> list[tuple[str, str, str]]:
    """Follows one task's commands. Returns the file, folder and name of each task that it calls."""
    taskfile = yaml_table(walk.files, path)
    defined = section(taskfile, "tasks")
    name = next((key for key in defined if name in strings(defined[key], "aliases")), name)
    if name not in defined:
        return _included(walk, path, folder, name)
    task = defined[name] if isinstance(defined[name], dict) else {"cmds": defined[name]}
    body = json.dumps({k: v for k, v in task.items() if k not in _FOR_PEOPLE}, sort_keys=True)
    if not walk.add_part(f"{path}: {name}", body):
        return []
    shared = {key: taskfile[key] for key in ("env", "dotenv", "set") if key in taskfile}
    walk.add_part(f"{path}: env", json.dumps(shared, sort_keys=True) if shared else "")
    for variable, value in section(taskfile, "vars").items():
        if f".{variable}" in body and "version" not in variable.lower():
            walk.add_part(f"{path}: ${variable}", json.dumps(value, sort_keys=True))
    values = scalars(taskfile, "vars") | scalars(task, "vars")
    steps = as_list(task.get("cmds")) + as_list(task.get("cmd"))
    place = join_path(folder, _expand(scalar(task, "dir"), values))
    for step in steps:
        script = step if isinstance(step, str) else scalar(step, "cmd") or scalar(step, "defer")
        walk.follow(_expand(script, values), place)
    called: list[Any] = [at(need, "task") or need for need in as_list(task.get("deps"))]
    called += [at(step, "task") or at(step, "defer", "task") for step in steps]
    return [(path, folder, each) for each in called if isinstance(each, str)]


def _included(walk: ScriptWalk, path: str, folder: str, name: str) -> list[tuple[str, str, str]]:
    """Returns where a task of an included Taskfile is, if the name has such a namespace."""
    namespace, _, rest = name.partition(":")
    calls = []
    for key, include in section(yaml_table(walk.files, path), "includes").items():
        is_flat = scalar(include, "flatten") == "true"
        if is_flat or namespace in (key, *strings(include, "aliases")):
            walk.add_part(f"{path}: includes.{key}", json.dumps(include, sort_keys=True))
            given = include if isinstance(include, str) else scalar(include, "taskfile")
            given = join_path(folder_of(path), given)
            file = _first(walk, [given, *(join_path(given, each) for each in TASKFILES)])
            place = scalar(include, "dir")
            place = join_path(folder_of(path), place) if place else folder
            calls.append((file, place, name if is_flat else rest or "default"))
    return calls


def _expand(script: str, values: dict[str, str]) -> str:
    def value(use: re.Match[str]) -> str:
        name = use[1].partition("|")[0].strip(" .-")
        return values.get(name, "." if name.endswith("_DIR") else "")

    # Twice is enough for a variable that names another, and bounds the growth.
    return _TEMPLATE.sub(value, _TEMPLATE.sub(value, script)[:10_000])[:10_000]


TOOLCHAIN = Toolchain(
    name="task",
    tasks=tasks,
    task_files=TASKFILES,
    missing_command_output=(r"^task: Failed to run task .* exit status 12[67]$",),
    task_runners={"task": _follow_tasks, "go-task": _follow_tasks},
)
