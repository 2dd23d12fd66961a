"""The record of every run, in SQLite: events in order, and named states beside them."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from colony.errors import ColonyError
from colony.journal.events import Event

E = TypeVar("E", bound=Event)
M = TypeVar("M", bound=BaseModel)

VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, run INTEGER NOT NULL, kind TEXT NOT NULL,
    task TEXT, iteration INTEGER, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_kind ON events (kind, run);
CREATE INDEX IF NOT EXISTS by_task ON events (task);
CREATE INDEX IF NOT EXISTS by_iteration ON events (iteration);
CREATE TABLE IF NOT EXISTS states (key TEXT PRIMARY KEY, body TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Journal:
    """The journal of one plan. Safe to share between threads; empty if no run has made it."""

    def __init__(self, state: Path, *, create: bool = False) -> None:
        path = state / "journal.db"
        if create:
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = path
        self._lock = threading.RLock()
        self._opener = threading.current_thread()
        self.listeners: list[Callable[[Event], None]] = []
        """Each is called with every new event, in order, on the thread that opened the journal."""
        self.wake: Callable[[], None] = lambda: None
        """Called when another thread has written, so that the opening thread can `announce`."""
        try:
            self._db = _connect(path if path.exists() or create else None, create)
            runs = self.query("SELECT max(run) FROM events WHERE kind = 'RunStarted'")
            self._announced = self.last
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from error
        self.run: int = runs[0][0] or 0
        """The latest run; new events belong to it."""

    def __enter__(self) -> Self:
        return self

    def close(self) -> None:
        self._db.close()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close()
        if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise self._unusable(error) from error

    def _unusable(self, error: BaseException | None) -> ColonyError:
        fix = "Check the free space and the permissions there."
        if not isinstance(error, sqlite3.OperationalError):
            fix = "It is damaged: move it away. The plan and the branch do not depend on it."
        return ColonyError(f"Cannot use the journal {self._path}: {error}.", fix)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def together(self, committed: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Makes all of the writes inside the block happen, or none.

        If this is the outermost transaction, it calls `committed` before any thread can read them.
        """
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
            committed()
        if threading.current_thread() is self._opener:
            self.announce()
        else:
            self.wake()

    def announce(self) -> None:
        """Calls the listeners with the events that any thread or process has added since."""
        if not self.listeners:
            self._announced = self.last
        elif events := self.events(*Event.__subclasses__(), after=self._announced):
            self._announced = events[-1].seq
            for event in events:
                for listener in self.listeners:
                    listener(event)

    @property
    def last(self) -> int:
        """The sequence number of the newest event."""
        return int(self.query("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def add(self, event: E) -> E:
        """Appends the event to the latest run, and returns it with its sequence number."""
        with self.together():
            event.seq, event.run = self.last + 1, self.run
            body = event.model_dump_json(exclude_defaults=True)
            row = (event.seq, event.run, event.KIND, *event.about, body)
            self.query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)
        return event

    def events(
        self,
        *kinds: type[E],
        run: int | None = None,
        task: str | None = None,
        iteration: int | None = None,
        after: int | None = None,
        last: int = -1,
    ) -> list[E]:
        """Returns the events of these kinds, oldest first; with `last`, only the newest so many."""
        by_name = {kind.KIND: kind for kind in kinds}
        asked = {"run =": run, "task =": task, "iteration =": iteration, "seq >": after}
        filters = {test: value for test, value in asked.items() if value is not None}
        # The plus keeps SQLite off the index of kinds where another is far narrower.
        column = "kind" if task is None and iteration is None and after is None else "+kind"
        where = [f"{column} IN ({', '.join('?' * len(kinds))})", *(f"{t} ?" for t in filters)]
        rows = self.query(
            f"SELECT kind, body FROM events WHERE {' AND '.join(where)} ORDER BY seq DESC LIMIT ?",
            (*by_name, *filters.values(), last),
        )
        return [by_name[kind].model_validate_json(body) for kind, body in reversed(rows)]

    def latest(self, kind: type[E], run: int | None = None) -> E | None:
        return next(iter(self.events(kind, run=run, last=1)), None)

    def load(self, key: str, model: type[M]) -> M | None:
        """Returns the state that is saved under this key, if one is."""
        rows = self.query("SELECT body FROM states WHERE key = ?", (key,))
        return model.model_validate_json(rows[0][0]) if rows else None

    def save(self, key: str, state: BaseModel) -> None:
        """Saves a state under this key, in place of any earlier one."""
        self.query("REPLACE INTO states VALUES (?, ?)", (key, state.model_dump_json()))

    def forget(self, key: str) -> None:
        self.query("DELETE FROM states WHERE key = ?", (key,))


def _connect(path: Path | None, create: bool) -> sqlite3.Connection:
    db = sqlite3.connect(
        path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
    )
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise ColonyError(f"{path} was written by a newer Colony.", "Upgrade Colony.")
    if version == 0 and path and not create:  # a run is making it, and a second maker would clash
        db.close()
        return _connect(None, create)
    if version == 0:
        db.execute("PRAGMA journal_mode = WAL").fetchall()
        db.executescript(_SCHEMA)
    return db
