"""Keeps a job to the domains of `sandbox.network`, through a proxy that is its only way out."""

import base64
import socket
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from colony.sandbox import private_ports
from colony.sandbox.private_ports import in_background

CONNECT_SECONDS = 30
IDLE_SECONDS = 0.5
"""How long a listener may outlast its job."""
MOST_HEADER_BYTES = 64 * 1024
_REFUSAL = b"HTTP/1.1 %d %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy:
    """An HTTP proxy, in threads of this process, for one job."""

    def __init__(self, domains: Sequence[str], refused: set[str]) -> None:
        """Takes the allowed `domains`, and a set to which it adds each host that it refuses."""
        self._domains, self._refused = [domain.lower() for domain in domains], refused
        self._ended = False

    @contextmanager
    def serving(self, *, local_services: bool) -> Iterator[list[str]]:
        """Yields what to put before the command, inside a sandbox that has no other network."""
        with ExitStack() as stack:
            stack.callback(setattr, self, "_ended", True)
            listener = socket.create_server(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            url = f"http://127.0.0.1:{port}"
            names = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
            variables = dict.fromkeys(names, url) | {"NO_PROXY": "localhost,127.0.0.1,::1"}
            variables |= {name.lower(): value for name, value in variables.items()}
            prefix = ["/usr/bin/env", "NODE_USE_ENV_PROXY=1"]
            prefix += [f"{name}={value}" for name, value in variables.items()]
            if sys.platform != "linux":
                self._accept(listener, self._serve)
                yield prefix
                return
            # The job has a network of its own, so it makes the listeners and hands them out.
            listener.close()
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="c-", dir="/tmp"))
            channel = socket.create_server(f"{folder}/listeners", family=socket.AF_UNIX)
            stack.callback(_end, channel)
            in_background(lambda: self._take_listeners(channel, port))
            ports = [port, *(private_ports.listening() if local_services else ())]
            yield [*private_ports.handing_out(ports, f"{folder}/listeners"), *prefix]

    def _take_listeners(self, channel: socket.socket, port: int) -> None:
        """Serves the listeners of the first caller, which comes before any of the job's code."""
        with suppress(OSError), channel, channel.accept()[0] as job:
            while descriptors := socket.recv_fds(job, 1, 1)[1]:
                listener = socket.socket(fileno=descriptors[0])
                is_proxy = listener.getsockname()[1] == port
                self._accept(listener, self._serve if is_proxy else private_ports.relay)

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        """Serves each connection to the listener in a thread, until the job has ended."""

        def accept() -> None:
            with suppress(OSError), listener:
                listener.settimeout(IDLE_SECONDS)
                while not self._ended:
                    with suppress(TimeoutError):
                        in_background(serve, listener.accept()[0])

        in_background(accept)

    def _serve(self, client: socket.socket) -> None:
        """Answers one request: refuses its host, or connects the client to it."""
        with client, suppress(OSError, ValueError):
            request, *headers = _read_head(client.makefile("rb", buffering=0))
            method, target, version = request.split()
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            host = url.hostname or ""
            if not any(fnmatchcase(host, domain) for domain in self._domains):
                self._refused.add(host)
                client.sendall(_REFUSAL % (403, b"Not in sandbox.network"))
                return
            upstream = _users_proxy(host, "https" if method == "CONNECT" else "http")
            server_url = upstream or url
            try:
                address = (server_url.hostname, server_url.port or 80)
                server = socket.create_connection(address, CONNECT_SECONDS)
            except OSError:
                client.sendall(_REFUSAL % (502, b"Bad Gateway"))
                return
            with server:
                server.settimeout(None)
                if method == "CONNECT" and not upstream:
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    path = url._replace(scheme="", netloc="").geturl() or "/"
                    lines = [f"{method} {target if upstream else path} {version}"]
                    lines += _forwarded(headers, upstream, keep_open=method == "CONNECT")
                    server.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))
                private_ports.join(client, server)


def _end(listener: socket.socket) -> None:
    """Wakes the thread that waits on a listener, which then closes it."""
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


def _read_head(stream: socket.SocketIO) -> list[str]:
    """Returns a request's first line and its headers."""
    lines, room = [], MOST_HEADER_BYTES
    while line := stream.readline(room).rstrip(b"\r\n"):
        lines.append(line.decode("latin-1"))
        room = max(room - len(line), 0)
    return lines


def _users_proxy(host: str, scheme: str) -> SplitResult | None:
    """Returns the proxy through which the user reaches this host, if there is one."""
    url = urllib.request.getproxies().get(scheme)
    if not url or urllib.request.proxy_bypass(host):
        return None
    return urlsplit(url if "://" in url else f"//{url}")


def _forwarded(headers: list[str], upstream: SplitResult | None, *, keep_open: bool) -> list[str]:
    """Returns the headers to send on. A connection serves one request, as only that is checked."""
    kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
    if upstream and upstream.username:
        login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
        kept.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    return kept if keep_open else [*kept, "Connection: close"]
