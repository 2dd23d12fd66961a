"""Shares out this machine's ports among the slots of all this user's runs and workers."""

import fcntl
import os
import threading
from collections.abc import Hashable
from functools import cache

from colony.errors import ColonyError
from colony.sandbox.cluster_keys import state_folder

LAST_PORT = 65535

_guard = threading.Lock()
_reserved: dict[Hashable, range] = {}
"""This process's own ranges, since the kernel's locks keep out only other processes."""


def reserve_ports(owner: Hashable, lowest: int, size: int) -> range:
    """Reserves the first free range of `size` ports from `lowest` on, and returns it.

    The owner gets the same range on each call. It is free again when this process ends.
    """
    key = owner, lowest, size
    with _guard:
        if key in _reserved:
            return _reserved[key]
        ours = {port for ports in _reserved.values() for port in ports}
        for first in range(lowest, LAST_PORT + 2 - size, size):
            if ours.isdisjoint(ports := range(first, first + size)) and _lock(ports):
                _reserved[key] = ports
                return ports
    raise ColonyError(
        f"A slot's ports would go past {LAST_PORT}.", "Lower first_port or ports in [workspace]."
    )


def _lock(ports: range) -> bool:
    """Tries to lock the ports against other processes. A port is one byte of a file."""
    file = _ports_file()
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, len(ports), ports.start)
    except (BlockingIOError, PermissionError):
        return False
    return True


@cache
def _ports_file() -> int:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(state_folder() / "ports", os.O_RDWR | os.O_CREAT, 0o600)
