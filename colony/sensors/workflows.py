"""Reads the jobs of a repository's GitHub Actions and GitLab CI workflows, as Linux runs them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from colony.sensors.project_files import Files, at, join_path, name_of, section
from colony.sensors.yaml_files import as_list, scalar, scalars, yaml_table

_GITHUB = re.compile(r"\.(?:github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_GITLAB = ".gitlab-ci.yml"
_SHIPS = re.compile(r"(?<![a-z])(release|deploy|publish)|^cd\b|\bpages\b", re.I)
_CHECKS = re.compile(r"(?<![a-z])(ci|tests?|checks?|lint)(?![a-z])", re.I)
_ON_CHANGE = {"push", "pull_request", "pull_request_target", "merge_group"}
_EXPRESSION = re.compile(r"\$\{\{([^{}]*)\}\}")
_SECRET = re.compile(r"\bsecrets[.\[]|\bgithub\.token\b")
_OTHER_SYSTEM = re.compile("windows|macos", re.I)
_COMPARISON = re.compile(r"(.+?)([=!])=(.+)")
TOP = "$GITHUB_WORKSPACE"
"""Stands for the top of the repository in a step's script and variables."""
_KNOWN = {
    "runner.os": "Linux",
    "failure()": "false",
    "github.workspace": TOP,
    "github.ref": "refs/pull/1/merge",  # What runs only on the main branch usually ships it.
}
_SIGNS_IN = re.compile(r"(?<![a-z])(login|auth|credentials|secrets?|vault|ssh)(?![a-z])", re.I)
_MOST_CALLS = 50
"""The most calls of local workflows and actions that one workflow is followed through.

Without a limit, those that call each other would multiply.
"""


@dataclass(frozen=True)
class WorkflowStep:
    """A script that a CI job runs."""

    script: str
    folder: str = ""
    env: dict[str, str] = field(default_factory=dict)
    name: str = ""
    varies: bool = False
    """The script differs across the job's matrix, so this may be one part of a check."""


@dataclass(frozen=True)
class WorkflowJob:
    file: str
    steps: list[WorkflowStep]
    has_services: bool


@dataclass(frozen=True)
class _Context:
    """What a GitHub job or step inherits."""

    values: dict[str, str]
    """What expressions may name, such as `matrix.node`."""
    varying: frozenset[str] = frozenset()
    folder: str = ""
    calls: Iterator[int] = field(default_factory=count)
    """Counts the local workflows and actions that have been read."""

    def fill(self, source: str) -> str:
        """Returns the text with each expression whose value is known replaced by it."""

        def value(use: re.Match[str]) -> str:
            found = [self.value(each) for each in use[1].split("||")]
            return use[0] if found[0] is None else next(filter(None, found), "")[:1000]

        return _EXPRESSION.sub(value, source)

    def value(self, term: str) -> str | None:
        """Returns the value of a literal or a name in an expression, or None if it is unknown."""
        term = term.strip()
        if re.fullmatch(r"'[^']*'|[\d.]+|true|false", term):
            return term.strip("'")
        return self.values.get(term, "" if re.fullmatch(r"(matrix|inputs)\.[\w-]+", term) else None)

    def adding(self, prefix: str, values: dict[str, str]) -> "_Context":
        """Returns a copy that also has these values, each under `prefix.name`."""
        added = {f"{prefix}.{name}": self.fill(value) for name, value in values.items()}
        return replace(self, values=self.values | added)

    def runs(self, item: Any) -> bool:
        """Returns whether a job or step must pass for an ordinary change, as far as is known."""
        condition = re.sub(r"\$\{\{|\}\}", "", scalar(item, "if"))
        if self.fill(scalar(item, "continue-on-error")) == "true":
            return False
        return any(all(map(self._may_hold, way.split("&&"))) for way in condition.split("||"))

    def _may_hold(self, term: str) -> bool:
        """Returns whether one term of an `if` may be true. An unknown term may."""
        term = term.strip()[:500]
        if comparison := _COMPARISON.fullmatch(term):
            left, right = (self.value(comparison[side].strip("() ")) for side in (1, 3))
            if left is None or right is None:
                return True
            return (left.lower() == right.lower()) == (comparison[2] == "=")
        if term.startswith("!"):
            return self.value(term[1:]) != "true"
        is_elsewhere = "refs/tags" in term or ("matrix." in term and _OTHER_SYSTEM.search(term))
        return not is_elsewhere and self.value(term) not in ("false", "")


def is_workflow_file(path: str) -> bool:
    """Returns whether a file may be a workflow, or something that one includes."""
    is_named = path.startswith((".github/", ".gitea/", ".forgejo/", ".gitlab"))
    return (is_named or name_of(path).startswith("action.")) and path.endswith((".yml", ".yaml"))


def workflow_jobs(files: Files) -> list[WorkflowJob]:
    """Returns the jobs that check a change, without the steps that need a secret."""
    paths = [path for path in files.paths if path.startswith(".") and _GITHUB.fullmatch(path)]
    jobs: list[WorkflowJob] = []
    for path in sorted(paths, key=lambda path: (not _CHECKS.search(name_of(path)), path)):
        workflow = yaml_table(files, path)
        on = workflow.get("on")
        events = {str(each) for each in (on if isinstance(on, dict) else as_list(on))} & _ON_CHANGE
        pushed = section(on, "push")
        if events == {"push"} and "tags" in pushed and "branches" not in pushed:
            continue
        if events and not _ships(name_of(path), scalar(workflow, "name")):
            jobs += _github_jobs(files, path, _Context(_KNOWN))
    return jobs + list(_gitlab_jobs(files))


def _ships(*names: str) -> bool:
    """Returns whether a workflow or job is named for releasing or deploying, and not for checks."""
    return any(_SHIPS.search(name) and not _CHECKS.search(name) for name in names)


def _github_jobs(files: Files, path: str, outer: _Context) -> Iterator[WorkflowJob]:
    workflow = yaml_table(files, path)
    for key, job in section(workflow, "jobs").items():
        matrix = _matrix(section(job, "strategy", "matrix"))
        context = outer.adding("matrix", {name: values[0] for name, values in matrix.items()})
        context = context.adding("env", scalars(workflow, "env")).adding("env", scalars(job, "env"))
        folder = scalar(at(job, "defaults", "run"), "working-directory")
        context = replace(
            context,
            varying=frozenset(f"matrix.{name}" for name in matrix if len(set(matrix[name])) > 1),
            folder=folder or scalar(at(workflow, "defaults", "run"), "working-directory"),
        )
        system = context.fill(json.dumps(at(job, "runs-on")))
        if (
            _OTHER_SYSTEM.search(system)
            or _ships(key, scalar(job, "name"))
            or at(job, "environment")
            or not context.runs(job)
        ):
            continue
        if not scalar(job, "uses"):
            steps = list(_github_steps(files, at(job, "steps"), context))
            yield WorkflowJob(path, steps, bool(at(job, "services")))
        elif (called := _local(files, job, context)) and not _ships(name_of(called)):
            inputs = section(yaml_table(files, called), "on", "workflow_call", "inputs")
            yield from _github_jobs(files, called, _with_inputs(context, inputs, job))


def _matrix(matrix: dict[str, Any]) -> dict[str, list[str]]:
    """Returns the values of each of a matrix's names, with those for Linux first."""
    rows = [{k: v} for k in matrix if k not in ("include", "exclude") for v in as_list(matrix[k])]
    found: dict[str, list[str]] = {}
    rows = rows or [section(row) for row in as_list(matrix.get("include"))]
    for row in sorted(rows, key=lambda row: bool(_OTHER_SYSTEM.search(json.dumps(row)))):
        for name, value in row.items():
            fields = {f"{name}.{key}": each for key, each in scalars(value).items()}
            for key, each in ({name: value} if isinstance(value, str) else fields).items():
                found.setdefault(key, []).append(each)
    return found


def _local(files: Files, caller: Any, context: _Context) -> str | None:
    """Returns the file of the repository's own workflow or action that a job or step uses."""
    uses = scalar(caller, "uses")
    if not uses.startswith("./") or next(context.calls) >= _MOST_CALLS:
        return None
    paths = (join_path(uses, name) for name in ("", "action.yml", "action.yaml"))
    return next((path for path in paths if path in files), None)


def _with_inputs(context: _Context, inputs: dict[str, Any], caller: Any) -> _Context:
    defaults = {name: scalar(declared, "default") for name, declared in inputs.items()}
    inner = context.adding("inputs", defaults | scalars(caller, "with"))
    return replace(inner, folder="")


def _github_steps(files: Files, steps: Any, outer: _Context) -> Iterator[WorkflowStep]:
    for step in as_list(steps):
        context = outer.adding("env", scalars(step, "env"))
        if not context.runs(step):
            continue
        if _passes_on_a_secret(step, context):
            return
        if _ships(scalar(step, "name")):
            continue
        if called := _local(files, step, context):
            action = yaml_table(files, called)
            inner = _with_inputs(context, section(action, "inputs"), step)
            yield from _github_steps(files, at(action, "runs", "steps"), inner)
        written = scalar(step, "run")
        script = context.fill(written)
        folder = context.fill(scalar(step, "working-directory") or context.folder)
        env = {name[4:]: value for name, value in context.values.items() if name[:4] == "env."}
        is_shell = scalar(step, "shell").partition(" ")[0] in ("", "bash", "sh")
        if script and is_shell and not _SECRET.search(" ".join([script, *env.values()])):
            varies = any(name in written for name in context.varying)
            place = join_path("", folder.replace(TOP, "."))
            yield WorkflowStep(script, place, env, scalar(step, "name"), varies)


def _passes_on_a_secret(step: Any, context: _Context) -> bool:
    """Returns whether a step signs in, or stores a secret, for the steps after it."""
    script = context.fill(scalar(step, "run"))
    stores = "GITHUB_ENV" in script and _SECRET.search(script)
    return bool(stores or _SIGNS_IN.search(scalar(step, "uses").partition("@")[0]))


def _gitlab_jobs(files: Files) -> Iterator[WorkflowJob]:
    paths = [_GITLAB]
    for path in paths:  # grows with each include
        for include in as_list(yaml_table(files, path).get("include")):
            local = (include if isinstance(include, str) else scalar(include, "local")).lstrip("/")
            paths += [local] if local in files and local not in paths else []
    entries = {
        name: (path, entry)
        for path in reversed(paths)
        for name, entry in yaml_table(files, path).items()
    }
    pipeline = {name: entry for name, (_, entry) in entries.items()}
    for name, (path, _) in entries.items():
        layers = [pipeline, section(pipeline, "default"), *_extended(pipeline, name)]
        job = {key: value for layer in layers for key, value in layer.items()}
        is_optional = job.get("when") == "manual" or job.get("allow_failure") == "true"
        is_shipping = {"environment", "release", "secrets", "id_tokens"} & set(job) - set(pipeline)
        if name.startswith(".") or is_optional or is_shipping or "script" not in job:
            continue
        if _ships(name, scalar(job, "stage")) or _OTHER_SYSTEM.search(f"{name} {job.get('tags')}"):
            continue
        env = {k: v for layer in layers for k, v in scalars(layer, "variables").items()}
        lines = _gitlab_lines(pipeline, [job.get("before_script"), job["script"]])
        # All the lines of a job run in one shell.
        script = "\n".join(lines).replace("$CI_PROJECT_DIR", TOP)
        step = WorkflowStep(script, env=env, name=name, varies="parallel" in job)
        yield WorkflowJob(path, [step], bool(job.get("services")))


def _extended(pipeline: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """Returns a job and the templates that it extends, the job last."""
    names = [name]
    for each in names:  # grows as it is walked
        bases = reversed(as_list(at(pipeline, each, "extends")))
        names += [base for base in bases if isinstance(base, str) and base not in names]
    return [section(pipeline, each) for each in reversed(names)]


def _gitlab_lines(pipeline: dict[str, Any], script: Any) -> Iterator[str]:
    """Yields the lines of nested lists, following a `!reference` one level deep."""
    if isinstance(script, str):
        yield script
    elif isinstance(script, list):
        is_reference = all(isinstance(key, str) for key in script) and at(pipeline, *script[:1])
        if script and is_reference and script[0].startswith("."):
            yield from _gitlab_lines({}, at(pipeline, *script))
        else:
            for item in script:
                yield from _gitlab_lines(pipeline, item)
