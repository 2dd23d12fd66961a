"""Serves the report as a live page, and other reports as JSON. Read-only, on loopback alone."""

import base64
import errno
import hashlib
import re
import socket
import threading
import time
from collections.abc import Callable
from importlib.resources import files

import uvicorn
from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from colony.errors import ColonyError
from colony.paths import ProjectPaths
from colony.reports.base import LIMIT
from colony.reports.live import JSON_REPORTS, ChangeToken, change_token
from colony.reports.report import Report, report
from colony.reports.status import live_items
from colony.text import strip_controls
from colony.ui import html

ADDRESS = "127.0.0.1"
HOSTS = [ADDRESS, "localhost"]
"""Any other name is a web site that has pointed its own at this machine."""
CLOCK_SECONDS = 10
"""How often the durations on the page of a running build are brought up to date."""

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def listen(port: int) -> socket.socket:
    """Opens a port on loopback."""
    try:
        return socket.create_server((ADDRESS, port))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened by this user"
        raise ColonyError(
            f"Port {port} {why}.", "Choose another with --port, or any free one with --port 0."
        ) from error


def serve(paths: ProjectPaths, listener: socket.socket) -> None:
    """Serves on an open socket until the process is interrupted."""
    config = uvicorn.Config(
        application(paths), log_level="warning", lifespan="off", ws="none", proxy_headers=False
    )
    uvicorn.Server(config).run([listener])


def application(paths: ProjectPaths) -> Starlette:
    """The web application: the page, its script and the JSON routes."""
    script = files("colony.ui").joinpath("templates/live.js").read_text("utf-8")
    return Starlette(
        routes=[
            Route("/", _Page(paths).respond),
            Route("/live.js", lambda _: Response(script, 200, _HEADERS, "text/javascript")),
            *(Route(f"/api/{name}", _answering(paths, name)) for name in JSON_REPORTS),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS, www_redirect=False)],
        exception_handlers={ColonyError: _refusal},
    )


def _answering(paths: ProjectPaths, name: str) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        asked = request.query_params
        limit = None if "all" in asked else LIMIT
        view = JSON_REPORTS[name](paths, asked.get("name", ""), limit)
        text = view.model_dump_json(by_alias=True, ensure_ascii=True)
        return Response(text, 200, _HEADERS, "application/json")

    return respond


def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, ColonyError)
    return JSONResponse(
        {"cause": strip_controls(error.cause), "fix": strip_controls(error.fix)}, 400, _HEADERS
    )


class _Page:
    """The live page, cached because every open tab asks for it every two seconds."""

    def __init__(self, paths: ProjectPaths) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._report: tuple[object, Report] | None = None
        self._drawn: tuple[object, str, dict[str, str]] = (None, "", {})
        templates = Environment(loader=PackageLoader("colony.ui"), autoescape=True)
        self._now = templates.get_template("now.html")

    def respond(self, request: Request) -> Response:
        with self._lock:
            now = change_token(self._paths)
            key = (now, now.live and time.time() // CLOCK_SECONDS)
            if self._drawn[0] != key:
                page = self._draw(now)
                self._drawn = (key, page, _headers(page))
            _, page, headers = self._drawn
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Response(None, 304, headers)
        return HTMLResponse(page, 200, headers)

    def _draw(self, now: ChangeToken) -> str:
        if self._report is None or self._report[0] != now.stamp:
            self._report = (now.stamp, report(self._paths))
        page = html.page(self._report[1])
        # A saved report forbids every script. Here the header's policy takes the place of its own.
        script = '<script src="/live.js" defer></script>'
        page = re.sub('<meta http-equiv="Content-Security-Policy"[^>]*>', script, page, count=1)
        if now.live and (items := live_items(now.live)):
            page = page.replace("</dl>", "</dl>" + self._now.render(items=items), 1)
        return page


def _headers(page: str) -> dict[str, str]:
    """The headers for a page, with a policy that allows only its own style and script."""
    style = page.partition("<style>")[2].partition("</style>")[0]
    allowed = (
        f"script-src 'self'; connect-src 'self'; img-src data:; style-src 'sha256-{_hash(style)}'; "
        "style-src-attr 'unsafe-inline'"
    )
    policy = f"{_POLICY}; {allowed}"
    return _HEADERS | {"Content-Security-Policy": policy, "ETag": f'"{_hash(page)}"'}


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
