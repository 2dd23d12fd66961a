"""The page in a real Chromium, at the width of a phone."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from colony.surfaces.html import page
from colony.views.report import report
from tests.support import nights

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# A frame, because a headless window cannot be this narrow. It gives its colour scheme to the page.
PROBE = """<!doctype html><pre id="found"></pre>
<iframe src="report.html" style="width: 390px; border: 0; color-scheme: light"></iframe>
<iframe src="report.html" style="width: 390px; border: 0; color-scheme: dark"></iframe>
<script>
onload = () => found.textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
  const page = frame.document, root = page.documentElement;
  const drawn = shapes => [...page.querySelectorAll(shapes)].filter(s => s.getBBox().width).length;
  return {
    overflow: root.scrollWidth - root.clientWidth,
    background: frame.getComputedStyle(page.body).backgroundColor,
    heading: page.querySelector("h1").innerText,
    active: page.querySelectorAll("script, img, a").length,
    shapes: ["#timeline rect", "#timeline circle", "#health path", "#graph circle", "#graph path",
             "#spend .implementer"].map(drawn),
  };
}));
</script>"""


def test_the_page_fits_a_phone_in_light_and_dark_and_asks_for_nothing(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    odd = f"<img src=x.png><script>document.write(1)</script> {'w' * 120}"
    places = nights.troubled(tmp_path / "night", lambda said: f"{said} {odd}")
    (tmp_path / "report.html").write_text(page(report(places)))
    (tmp_path / "probe.html").write_text(PROBE)
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/probe.html"
        command = [
            chromium,
            *FLAGS,
            f"--user-data-dir={tmp_path / 'profile'}",
            "--dump-dom",
            address,
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        finally:
            server.shutdown()
    light, dark = json.loads(html.unescape(re.search('"found">(.*?)</pre>', done.stdout)[1]))
    assert light.pop("background") != dark.pop("background")
    expected = {"overflow": 0, "heading": "Needs you", "active": 0, "shapes": [13, 7, 1, 8, 5, 1]}
    assert light == dark == expected
    assert asked - {"/favicon.ico"} == {"/probe.html", "/report.html"}


def test_the_page_reloads_only_when_asked(calm):
    view = report(calm)
    assert 'http-equiv="refresh"' not in page(view)
    assert '<meta http-equiv="refresh" content="5">' in page(view, refresh=5)
