"""Closes the user's Unix sockets to jobs, since a service behind one acts with its own rights.

As a script, `sockets.py COMMAND...` runs a command that cannot reach the abstract sockets, which
have no file to hide, of any process outside it. It imports nothing of Colony's.
"""

import ctypes
import os
import re
import signal
import struct
import sys

DATABASES = ("/run/postgresql", "/run/mysqld", "/tmp/.s.PGSQL.5432", "/tmp/mysql.sock")
"""Where local databases listen. They may know the user without a password."""
# Sockets that stay open: those that look up users, and other jobs', which are private anyway.
_LEFT_ALONE = re.compile(r"/var/lib/sss/pipes/nss|/dev/.*|.*/c-\w{8}/.*")
_CREATE_RULESET, _RESTRICT_SELF, _SCOPE_ABSTRACT_SOCKETS, _NO_NEW_PRIVILEGES = 444, 446, 1, 38


def listening() -> set[str]:
    """Returns the addresses of this machine's listening sockets. An abstract one starts with @."""
    try:
        with open("/proc/net/unix", encoding="utf-8", errors="surrogateescape") as table:
            rows = [line.rstrip("\n").split(maxsplit=7) for line in table]
    except OSError:
        return set()
    found = (row[7] for row in rows if len(row) == 8 and row[3] == "00010000")
    return {name for name in found if name[0] in "/@" and not _LEFT_ALONE.fullmatch(name)}


def without_abstract_sockets() -> list[str]:
    """Returns what to put before a command to close abstract sockets to it, if there are any."""
    if any(name.startswith("@") for name in listening()):
        return [sys.executable, "-I", "-S", __file__]
    return []


def _close_abstract_sockets() -> None:
    """Cuts this process off from abstract sockets with Landlock. Before Linux 6.12, it cannot."""
    libc = ctypes.CDLL(None)
    rules = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
    if (ruleset := libc.syscall(_CREATE_RULESET, rules, ctypes.c_size_t(len(rules)), 0)) >= 0:
        libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        libc.syscall(_RESTRICT_SELF, ruleset, 0)


if __name__ == "__main__":
    _close_abstract_sockets()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
