"""A plan as the bytes of a file, and back."""

import codecs
import json
import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from colony.errors import ColonyError
from colony.files import MB
from colony.plan.dependencies import block_dependents, check_graph
from colony.plan.limits import PLAN_BYTES
from colony.plan.models import FORMAT_VERSION, Actor, ChangeKind, Done, Plan
from colony.plan.tasks import block, reopen, take_back
from colony.text import one_line


def load(path: Path) -> bytes | None:
    """The file's bytes, or None if it is missing."""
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
    if size > PLAN_BYTES:
        raise ColonyError(
            f"{what} is {size / MB:.1f} MB; the limit is {PLAN_BYTES / MB:g} MB.",
            "Start a new plan with `colony init --fresh`.",
        )


def parse(data: bytes, path: Path, *, checked: bool = False) -> Plan:
    """`checked`: Colony has written or read these very bytes before."""
    try:
        plan = Plan.model_validate_json(data.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise _explain(data, path, error) from error
    _check_version(plan.format_version, path)
    try:
        if not (checked or _holds(last_good(path), data)):
            json.loads(data, object_pairs_hook=_check_keys)
        check_graph(plan)
    except ColonyError as error:
        raise ColonyError(f"{path}: {error.cause}", error.fix) from error
    if "format_version" not in plan.model_fields_set:
        for task in plan.tasks:
            if task.votes:
                task.imported_votes = len(task.votes)
    _follow_hand_edits(plan)
    block_dependents(plan)
    return plan


def _holds(path: Path, data: bytes | None) -> bool:
    with suppress(ColonyError):
        return load(path) == data
    return False


def _check_keys(pairs: list[tuple[str, object]]) -> None:
    """pydantic would keep a repeated key's last value, and the next write would lose the rest."""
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
    fault = error.errors(include_url=False, include_input=False)[0]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
    return one_line(f"{place.lstrip('.')}: {fault['msg']}" if place else fault["msg"], 300)


def last_good(path: Path) -> Path:
    return path.with_name(f"{path.name}.last-good")


def _follow_hand_edits(plan: Plan) -> None:
    """A person who edits a status leaves the records around it as they were; bring them along."""
    adopted = plan.id is not None
    queued = {change.task for change in plan.queue if change.kind != ChangeKind.REVERT}
    for task in plan.tasks:
        status = task.status
        if (task.done and status != "done") or (task.blocked and status != "blocked"):
            reopen(task)
            task.status = status
        if status == "done":
            if adopted and task.done is None:
                take_back(plan, task)
                task.done = Done(by="person")
        elif status == "blocked" and task.blocked is None:
            take_back(plan, task)
            block(task, "question", "Blocked by hand.")
        elif adopted and status != "in-progress" and (task.claimed_by or task.id in queued):
            take_back(plan, task)
        elif adopted and status == "in-progress" and not (task.claimed_by or task.id in queued):
            task.claimed_by = Actor()
    if plan.turns or plan.queue:
        known = {None, *(task.id for task in plan.tasks)}
        plan.queue = [change for change in plan.queue if change.task in known]
        for turn in plan.turns:
            if turn.task not in known:
                turn.task, turn.claims_done = None, False
