"""Questions to the journal that stay quick on a long one: SQL picks, and few events are parsed."""

import json
from collections.abc import Sequence
from typing import TypeVar

from colony.journal.events import Event
from colony.journal.store import Journal

E = TypeVar("E", bound=Event)


def field(path: str, table: str = "events") -> str:
    """SQL for a field of an event. One that has its default is not stored, and reads as NULL."""
    return f"json_extract({table}.body, '$.{path}')"


def during(run: int) -> str:
    """SQL for a run's events. Those of a later `colony health` have its number, but are not its."""
    end = f"SELECT min(seq) FROM events WHERE kind = 'RunEnded' AND run = {run:d}"
    return f"run = {run:d} AND seq <= coalesce(({end}), 1 << 62)"


def matching(journal: Journal, kind: type[Event], run: int) -> list[int]:
    """The sequence numbers of a run's events of one kind."""
    sql = f"SELECT seq FROM events WHERE kind = ? AND {during(run)} ORDER BY seq"
    return [seq for (seq,) in journal.query(sql, (kind.KIND,))]


def load(journal: Journal, seqs: Sequence[int], *kinds: type[E]) -> list[E]:
    by_name = {kind.KIND: kind for kind in kinds}
    rows = journal.query(
        "SELECT kind, body FROM events WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq",
        (json.dumps(list(seqs)),),
    )
    return [by_name[kind].model_validate_json(body) for kind, body in rows]
