"""Remembers facts about git objects, which never change, in bounded memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sized
from typing import Generic, TypeVar

Value = TypeVar("Value", bound=Sized)
_OVERHEAD = 8
ENTRIES = 48
"""The most values in a cache. Only the latest commits are asked about again."""


class Cache(Generic[Value]):
    """A thread-safe cache of at most `ENTRIES` values and `capacity` in total length.

    It drops what was used longest ago. The latest value stays whatever its length, since the
    largest are the dearest to find again.
    """

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, find: Callable[[], Value]) -> Value:
        """Returns the value for `key`, calling `find` if it is not kept."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = find()
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._room -= len(value) + _OVERHEAD
            while len(self._values) > (1 if self._room < 0 else ENTRIES):
                self._room += len(self._values.popitem(last=False)[1]) + _OVERHEAD
        return value
