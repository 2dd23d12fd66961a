"""A plan as the bytes of a file and back, and copies of it to change."""

import codecs
import copy
import json
import stat
from collections import Counter
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from colony.errors import ColonyError
from colony.files import MB
from colony.paths import last_good
from colony.plan.dependencies import check_graph
from colony.plan.lifecycle import block_dependents, follow_hand_edits
from colony.plan.limits import PLAN_BYTES
from colony.plan.models import FORMAT_VERSION, Plan, Task
from colony.text import one_line


def load(path: Path) -> bytes | None:
    """Returns the file's bytes, or None if it is missing."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise ColonyError(
                f"{path} is not an ordinary file.",
                "To keep the plan elsewhere, link its folder or set COLONY_PLAN_FILE.",
            )
        check_size(status.st_size, str(path))
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ColonyError(f"Cannot read {path}: {error.strerror}.") from error


def check_size(size: int, what: str) -> None:
    """Raises if a plan of this many bytes is too large."""
    if size > PLAN_BYTES:
        raise ColonyError(
            f"{what} is {size / MB:.1f} MB; the limit is {PLAN_BYTES / MB:g} MB.",
            "Start a new plan with `colony init --fresh`.",
        )


def parse(data: bytes, path: Path, *, checked: bool = False) -> Plan:
    """Parses and checks a plan, and brings its records into line with any edits by hand.

    With `checked`, Colony has written or read these very bytes before.
    """
    try:
        plan = Plan.model_validate_json(data.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise _explain(data, path, error) from error
    _check_version(plan.format_version, path)
    try:
        if not (checked or _contains(last_good(path), data)):
            json.loads(data, object_pairs_hook=_check_keys)
        check_graph(plan)
    except ColonyError as error:
        raise ColonyError(f"{path}: {error.cause}", error.fix) from error
    if "format_version" not in plan.model_fields_set:
        for task in plan.tasks:
            if task.votes:
                task.imported_votes = len(task.votes)
    follow_hand_edits(plan)
    block_dependents(plan)
    return plan


def _contains(path: Path, data: bytes | None) -> bool:
    with suppress(ColonyError):
        return load(path) == data
    return False


def _check_keys(pairs: list[tuple[str, object]]) -> None:
    """Refuses a repeated key. pydantic would keep its last value, and a write lose the rest."""
    if len(dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ColonyError(f'One object has the key "{one_line(key)}" twice.', "Merge the two.")


def _check_version(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ColonyError(
            f"{path} has formatVersion {version}; this Colony reads up to {FORMAT_VERSION}.",
            "Upgrade Colony. The file was left as it is.",
        )


def _explain(data: bytes, path: Path, error: ValidationError) -> ColonyError:
    """Returns the error for bytes that are no valid plan, naming the fault and its place."""
    fix = "Correct the file; Colony has not changed it."
    if (backup := last_good(path)).exists():
        fix += f" The last good copy is {backup}."
    try:
        text = data.decode("utf-8-sig")
        content: Any = json.loads(text)
    except UnicodeDecodeError as bad:
        return ColonyError(f"{path} is not UTF-8 text (byte {bad.start}).", "Save it as UTF-8.")
    except json.JSONDecodeError as bad:
        if not text.strip():
            return ColonyError(f"{path} is empty.", fix)
        where = f"line {bad.lineno}, column {bad.colno}"
        return ColonyError(f"{path} is not valid JSON at {where}: {bad.msg}.", fix)
    except (RecursionError, ValueError):
        content = None  # pydantic's message names the limit that was passed
    if isinstance(content, dict):
        _check_version(content.get("formatVersion"), path)
    return ColonyError(f"{path} is not a valid plan: {first_fault(error)}.", fix)


def first_fault(error: ValidationError) -> str:
    """Returns a validation error's first fault, as one line."""
    fault = error.errors(include_url=False, include_input=False)[0]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
    return one_line(f"{place.lstrip('.')}: {fault['msg']}" if place else fault["msg"], 300)


def editable(plan: Plan, spare: Plan | None = None) -> Plan:
    """Returns a copy of the plan to change, reusing the tasks of `spare` that equal the plan's.

    Votes, comments, log entries and the `Fixed` models are shared, since none is edited in place.
    """
    shell = _with_lists(plan, [], [], []).model_copy(update={"faded": [], "unread": []})
    shell = shell.model_copy(deep=True)
    shell.faded, shell.unread = plan.faded[:], plan.unread[:]
    pairs = zip_longest(plan.tasks, spare.tasks[: len(plan.tasks)] if spare else ())
    tasks = [
        old
        if old is not None
        and old.__dict__ == task.__dict__
        and old.__pydantic_extra__ == task.__pydantic_extra__
        else _copy(task)
        for task, old in pairs
    ]
    return _with_lists(shell, tasks, plan.signals[:], plan.metadata.iteration_log[:])


def _with_lists(plan: Plan, tasks: list[Any], signals: list[Any], log: list[Any]) -> Plan:
    metadata = plan.metadata.model_copy(update={"iteration_log": log})
    other = plan.model_copy(update={"tasks": tasks, "signals": signals, "metadata": metadata})
    vars(other).pop("memo", None)
    return other


def _copy(task: Task) -> Task:
    draft = copy.copy(task)
    fields = vars(draft)
    fields.update({name: value[:] for name, value in fields.items() if type(value) is list})
    if task.approaches:
        draft.approaches = copy.deepcopy(task.approaches)
    return draft


def dump(plan: Plan) -> bytes:
    """Returns the plan as the bytes of its file."""
    data = plan.__pydantic_serializer__.to_json(plan, indent=2) + b"\n"
    check_size(len(data), "The changed plan")
    return data
