"""Serves the report and its tasks as live pages, and reports as JSON. Read-only, on loopback."""

import base64
import errno
import hashlib
import socket
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from colony.errors import ColonyError
from colony.journal.events import Live
from colony.paths import ProjectPaths, file_signature
from colony.plan.tasks import find
from colony.reports.base import LIMIT, read_plan
from colony.reports.diff import diff
from colony.reports.document import Document, Item, Section
from colony.reports.explain import explain, explanation_document
from colony.reports.live import JSON_REPORTS, change_token
from colony.reports.page_details import PageDetails, found_tasks, page_details
from colony.reports.report import Report, report
from colony.reports.status import live_items
from colony.text import strip_controls
from colony.ui import html
from colony.ui.login import LoginMiddleware

ADDRESS = "127.0.0.1"
HOSTS = [ADDRESS, "localhost"]
"""The host names that are served. Any other would be a web site's, through DNS rebinding."""
CLOCK_SECONDS = 10
"""How often the durations on the page of a running build are brought up to date."""

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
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


def serve(paths: ProjectPaths, listener: socket.socket, password: str) -> None:
    """Serves on an open socket until the process is interrupted."""
    app = application(paths, password)
    # With proxy headers, a client could say who it is.
    config = uvicorn.Config(
        app, log_level="warning", lifespan="off", ws="none", proxy_headers=False
    )
    uvicorn.Server(config).run([listener])


def application(paths: ProjectPaths, password: str) -> Starlette:
    """Returns the web application: the pages, their script and the JSON routes."""
    script = files("colony.ui").joinpath("templates/live.js").read_text("utf-8")
    pages = _Pages(paths)
    return Starlette(
        routes=[
            *(Route(path, pages.respond) for path in ("/", "/task", "/tasks", "/diff")),
            Route("/live.js", lambda _: Response(script, 200, _HEADERS, "text/javascript")),
            *(Route(f"/api/{name}", _answering(paths, name)) for name in JSON_REPORTS),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS, www_redirect=False),
            Middleware(LoginMiddleware, password=password),
        ],
        exception_handlers={ColonyError: _refusal},
    )


def _answering(paths: ProjectPaths, name: str) -> Callable[[Request], Response]:
    """Returns the handler that serves the named report as JSON."""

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


class _Pages:
    """The live pages, cached because every open tab asks for its own every two seconds."""

    def __init__(self, paths: ProjectPaths) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._stamp = ""
        self._live: Live | None = None
        self._drawn = lru_cache(maxsize=8)(self._draw)
        self._report = lru_cache(maxsize=1)(self._read_report)

    def respond(self, request: Request) -> Response:
        asked = request.query_params
        name = asked.get("name") or asked.get("find", "")
        try:
            with self._lock:
                now = change_token(self._paths)
                self._live = now.live
                live = now.live and (now.live.model_dump_json(), time.time() // CLOCK_SECONDS)
                self._stamp = repr((now.stamp, file_signature(self._paths.settings)))
                page, headers = self._drawn(request.url.path, name, (self._stamp, live))
        except ColonyError as error:
            # A page like the others, so that it turns into the right one once the cause is gone.
            page = html.served_page(Document("Cannot show this page", "bad", text=str(error)))
            return HTMLResponse(page, 400, _headers(page))
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Response(None, 304, headers)
        return HTMLResponse(page, 200, headers)

    def _draw(self, path: str, name: str, _version: object) -> tuple[str, dict[str, str]]:
        """Returns a page and its headers. `_version` only serves as the cache's key."""
        page = self._report_page() if path == "/" else self._other_page(path, name)
        return page, _headers(page)

    def _report_page(self) -> str:
        view, details = self._report(self._stamp)
        live = self._live
        return html.page(view, details=details, now=live_items(live) if live else [])

    def _read_report(self, _version: object) -> tuple[Report, PageDetails]:
        view = report(self._paths)
        return view, page_details(self._paths, view)

    def _other_page(self, path: str, name: str) -> str:
        paths, plan = self._paths, read_plan(self._paths)
        tasks = {task.id for task in plan.tasks}
        if path == "/tasks":
            return html.served_page(found_tasks(paths, name), tasks, search=name)
        if path == "/task":
            task = find(plan, name)
            document = explanation_document(explain(paths, name))
            if task.description:
                asked = Section("What was asked", [Item("", text=task.description)], name="asked")
                document.sections.insert(0, asked)
            return html.served_page(document, tasks - {task.id}, diff(paths, name).changes)
        view = diff(paths, name)
        text = "" if view.changes else "It has no change to show."
        document = Document(view.name, facts=[view.title], text=text)
        return html.served_page(document, tasks, view.changes)


def _headers(page: str) -> dict[str, str]:
    """Returns a page's headers, with a policy that allows only its own style and script."""
    style = page.partition("<style>")[2].partition("</style>")[0]
    allowed = (
        f"script-src 'self'; connect-src 'self'; img-src data:; style-src 'sha256-{_hash(style)}'; "
        "style-src-attr 'unsafe-inline'"
    )
    policy = f"{_POLICY}; {allowed}"
    return _HEADERS | {"Content-Security-Policy": policy, "ETag": f'"{_hash(page)}"'}


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
