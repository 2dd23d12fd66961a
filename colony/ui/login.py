"""Lets only the user who started `colony serve` read it.

The system knows whose program is at the other end of a loopback connection, so that user needs no
secret. Anyone else needs a password. A browser keeps that for one port, unlike a cookie, and it is
never part of an address, which other users can see on a command line.
"""

import base64
import os
import secrets
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

Address = tuple[str, int]

_TABLES = [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]
_REFUSAL = {
    "cause": "This connection does not come from the user who started `colony serve`.",
    "fix": "Connect as that user, or log in with any name and the password that it printed, "
    "as with `curl -u colony`.",
}


class LoginMiddleware:
    """Middleware that refuses a request from another user, unless it has the password."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        allowed = secrets.compare_digest(_password_of(scope), self._password) or (
            scope["client"] and await run_in_threadpool(is_own, scope["client"], scope["server"])
        )
        refusal = JSONResponse(_REFUSAL, 401, {"WWW-Authenticate": 'Basic realm="colony serve"'})
        await (self._app if allowed else refusal)(scope, receive, send)


def _password_of(scope: Scope) -> bytes:
    encoded = Headers(scope=scope).get("Authorization", "").partition(" ")[2]
    with suppress(ValueError):
        return base64.b64decode(encoded).partition(b":")[2]
    return b""


def is_own(client: Address, server: Address) -> bool:
    """Returns whether the client's end of a connection on this machine belongs to this user."""
    return (_in_tables if _TABLES[0].exists() else _in_processes)(client, server)


def _in_tables(client: Address, server: Address) -> bool:
    """Returns whether Linux's socket tables list the connection as this user's.

    They also cover a tunnel through sshd, whose process cannot be inspected.
    """
    local, remote = (
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (client, server)
    )
    for table in filter(Path.exists, _TABLES):
        with table.open() as lines:
            for row in (line.split() for line in lines if local in line):
                # A closed socket has no inode, and is listed as root's.
                is_mine = row[7] == str(os.geteuid()) and row[9] != "0"
                if is_mine and row[1].endswith(local) and row[2].endswith(remote):
                    return True
    return False


def _in_processes(client: Address, server: Address) -> bool:
    """Returns whether one of this user's processes has the connection open.

    Each is asked in turn, since on macOS only root may list all sockets.
    """
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().effective == os.geteuid() and any(
                (one.laddr, one.raddr) == (client, server) for one in process.net_connections("tcp")
            ):
                return True
    return False
