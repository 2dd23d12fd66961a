"""Shares out this machine's ports among all the user's workers and projects."""

import fcntl
import os
import threading
from functools import cache

from colony.errors import ColonyError
from colony.jobs.slot import LAST_PORT
from colony.sandbox.cluster_keys import state_folder

_guard = threading.Lock()
_ours: set[int] = set()
"""The kernel's locks keep out other processes, but not this one."""


def reserve(lowest: int, size: int) -> int:
    """The first of `size` ports, which stay reserved for as long as this process lives."""
    with _guard:
        for first in range(lowest, LAST_PORT + 2 - size, size):
            ports = range(first, first + size)
            if _ours.isdisjoint(ports) and _lock(ports):
                _ours.update(ports)
                return first
    raise ColonyError("Its ports have run out.", "Lower first_port or ports in [workspace].")


def _lock(ports: range) -> bool:
    """A port is one byte of a file."""
    try:
        fcntl.lockf(_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, len(ports), ports.start)
    except (BlockingIOError, PermissionError):
        return False
    return True


@cache
def _file() -> int:
    return os.open(state_folder() / "ports", os.O_RDWR | os.O_CREAT, 0o600)
