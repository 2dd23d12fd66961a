"""Copying and writing out a plan, at a cost that follows what has changed since the last time."""

import copy
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from colony.plan.models import Model, Plan, Task
from colony.plan.parsing import check_size


def editable(plan: Plan, spare: Plan | None = None) -> Plan:
    """A copy to change. It takes over those of `spare`'s tasks that are equal to the plan's.

    Votes, comments, log entries and the `Fixed` models are shared, since none is edited in place.
    """
    shell = _with_lists(plan, [], [], []).model_copy(update={"faded": []}).model_copy(deep=True)
    shell.faded = plan.faded[:]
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
    return draft


def dump(plan: Plan) -> bytes:
    data = _json(plan) + b"\n"
    check_size(len(data), "The changed plan")
    return data


def _json(model: Model) -> bytes:
    return model.__pydantic_serializer__.to_json(model, indent=2)


class Writer:
    """Gives what `dump` gives, but remembers the text of each item of the three long lists."""

    def __init__(self) -> None:
        self._lists: dict[bytes, tuple[Sequence[Model], dict[int, bytes]]] = {}

    def dump(self, plan: Plan) -> bytes:
        """Nothing in the plan may be edited afterwards."""
        log = plan.metadata.iteration_log
        frame = dump(_with_lists(plan, plan.tasks[:1], plan.signals[:1], log[:1]))
        lists: list[tuple[bytes, bytes, Sequence[Model]]] = [
            (b'\n  "tasks": [', b"\n  ", plan.tasks[1:]),
            (b'\n  "signals": [', b"\n  ", plan.signals[1:]),
            (b'\n  "metadata": {', b"\n    ", log[1:]),
        ]
        pieces, start = [], 0
        for key, margin, rest in lists:
            if rest:
                # No string holds a raw newline, so this is the bracket that closes the list.
                end = frame.index(margin + b"]", frame.index(key, start))
                pieces += [frame[start:end], *self._texts(key, rest, margin + b"  ")]
                start = end
        data = b"".join([*pieces, frame[start:]])
        check_size(len(data), "The changed plan")
        return data

    def _texts(self, key: bytes, items: Sequence[Model], margin: bytes) -> list[bytes]:
        _, known = self._lists.get(key, ((), {}))
        texts = [
            known.get(id(item)) or b"," + (b"\n" + _json(item)).replace(b"\n", margin)
            for item in items
        ]
        # Holding the items keeps their ids from being used again.
        self._lists[key] = items, dict(zip(map(id, items), texts, strict=True))
        return texts
