"""Observes what users' scripts can rely on, from the command line and the published schemas.

The recording and the tests share these functions, so that both look in the same way.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.released import stored
from tests.support.colonies import Colony

DOCS = Path(__file__).parents[2] / "docs"

# Commands that print JSON. `health` and `init` also settle the killed run, so they come last.
READERS = [
    *("plan summary", "plan stats", "plan health", "plan signals", "plan show S-001"),
    *(f"plan show T-{n:03}" for n in range(1, 11)),
    *(f"explain T-{n:03} --all" for n in range(1, 11)),
    *("explain S-002", "explain greeting.txt --all", "explain T-003.txt --all"),
    *("status --all", "triage --all", "zones --all", "gaps", "breaker"),
    *("log --all", "log 1 --all", "log 6 --all", "log 7 --all", "log 10 --all", "log 11 --all"),
    *("report --all", "report --all --run 1", "report --all --run 2", "report --all --run 3"),
    *("doctor", "health", "init"),
]
SAMPLE_READERS = [
    *("status --all", "triage --all", "gaps", "breaker", "report --all"),
    *("log --all", "log 90 --all", "explain T-010 --all"),
]

# `python -m colony`, once for each line on stdin.
_EACH_LINE = """
import runpy, sys
for line in sys.stdin.read().splitlines():
    sys.argv[1:], code = line.split(), 0
    try:
        runpy.run_module("colony", run_name="__main__")
    except SystemExit as ending:
        code = ending.code or 0
    print(end=f"\\0{code}\\0", flush=True)
"""


def outputs(colony, lines):
    """Maps each command line to its output. They share a process, as starting one is the cost."""
    done = subprocess.run(
        [sys.executable, "-c", _EACH_LINE],
        cwd=colony.path,
        env=os.environ | {"COLUMNS": "200"},
        input="\n".join(lines),
        text=True,
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    parts = done.stdout.split("\0")
    codes = dict(zip(lines, parts[1::2], strict=True))
    assert {line: code for line, code in codes.items() if code != "0"} == {}, done.stderr
    return dict(zip(lines, parts[:-1:2], strict=True))


def answers(colony, commands):
    """Maps each command to what it prints with `--json`."""
    printed = outputs(colony, [f"{command} --json" for command in commands])
    return dict(zip(commands, map(json.loads, printed.values()), strict=True))


def key_paths(value, path=""):
    """Returns the path of every key in a JSON value, such as `.tasks[].id`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        below = (key_paths(item, f"{path}.{key}") for key, item in value.items())
        return {f"{path}.{key}" for key in value}.union(*below)
    return set()


def json_keys(answers):
    """Maps each command to its key paths, pooled over the tasks, runs or iterations asked about."""
    keys = {}
    for command, answer in answers.items():
        keys.setdefault(re.sub(r"\d+", "N", command), set()).update(key_paths(answer))
    return {command: sorted(paths) for command, paths in keys.items()}


def documented_commands():
    """Maps each command in the reference to its options."""
    sections = re.split(r"^#+ `colony ", (DOCS / "commands.md").read_text(), flags=re.M)[1:]
    commands = {"": ["--install-completion", "--version"]}
    for section in sections:
        name = re.match(r"[a-z]+( [a-z]+(?=[ `]))*", section)[0]
        commands[name] = re.findall(r"^- `(--[a-z-]+)", section, flags=re.M)
    return commands


def settings():
    """Maps each setting, such as `sensors.NAME.kind`, to its default and its choices."""
    schema = json.loads((DOCS / "schemas" / "settings.json").read_text())

    def walk(field, path):
        shape = field.get("anyOf", [field])[0]
        if "$ref" in shape:
            shape = schema["$defs"][shape["$ref"].rpartition("/")[2]]
        if "properties" in shape:
            for key, inner in shape["properties"].items():
                yield from walk(inner, [*path, key])
        elif isinstance(shape.get("additionalProperties"), dict):
            yield from walk(shape["additionalProperties"], [*path, "NAME"])
        else:
            choices = {"choices": shape["enum"]} if "enum" in shape else {}
            yield ".".join(path), {"default": field.get("default"), **choices}

    return dict(walk(schema, []))


def endings(colony):
    """Ends a command in each documented way. Returns the exit codes, and an agent's variables."""

    def code(*arguments):
        return colony.start(*arguments).wait(120)

    codes = {"misspelt": code("--no-such-option"), "could not run": code("--goal", "missing.md")}
    with (colony.path / "colony.toml").open("a") as file:
        file.write('[roles.validator]\nmodel = "some-model"\neffort = "high"\n')
    colony.tasks("one")
    colony.agent("""
        env | grep ^COLONY_ > "$SHARED/variables-$COLONY_ROLE"
        on T-001 && first hang && { touch "$SHARED/working"; await never; }
        on T-001 && { colony plan update T-001 --status blocked --reason Why; exit; }
    """)
    codes["stopped"] = code("0")
    build = colony.start()
    colony.reached("working")
    build.terminate()
    codes["interrupted"] = build.wait(120)
    codes["needs a person"] = code()
    colony.run("plan", "update", "T-001", "--status", "dropped", "--reason", "Needless")
    codes["complete"] = code()
    variables = {}
    for role in ("implementer", "validator"):
        lines = (colony.shared / f"variables-{role}").read_text().splitlines()
        variables[role] = dict(stored.masked(colony, line).split("=", 1) for line in lines)
    return codes, variables


def snapshot(release, scratch):
    """Returns the interface of the Colony that is running, for `interface.json`."""
    real, sampled, new = (Colony(scratch / name) for name in ("real", "sampled", "new"))
    stored.restore(real, release)
    stored.restore(sampled, release)
    stored.add_samples(sampled, release)
    try:
        codes, variables = endings(new)
    finally:
        new.close()
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    documented = set(re.findall(r"COLONY_[A-Z_]+", manual))
    return {
        "commands": documented_commands(),
        "settings": settings(),
        "exit codes": codes,
        "variables": {
            role: {name: given[name] for name in sorted(documented & given.keys())}
            for role, given in variables.items()
        },
        "json": json_keys(answers(real, READERS)),
        "json of samples": json_keys(answers(sampled, SAMPLE_READERS)),
    }
