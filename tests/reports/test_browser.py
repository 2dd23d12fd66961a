"""The page in a real Chromium, at the width of a phone."""

import pytest

from colony.reports.page_details import page_details
from colony.reports.report import report
from colony.ui.html import save
from tests.support import nights
from tests.support.browser import browser
from tests.support.colonies import until

pytestmark = pytest.mark.browser


PROBE = """({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  width: innerWidth,
  background: getComputedStyle(document.body).backgroundColor,
  heading: document.querySelector("h1").innerText,
  active: document.querySelectorAll("script, img, form, a:not([href^='#'])").length,
  cut: [...document.querySelectorAll("#graph summary span")]
    .filter(title => title.scrollWidth > title.clientWidth).length,
  overprinted: [...document.querySelectorAll("#timeline .tick")]
    .map(tick => tick.getBoundingClientRect()).filter(box => box.width)
    .filter((box, index, all) => index && box.left < all[index - 1].right + 4).length,
  black: [...document.querySelectorAll("svg rect")]
    .filter(shape => getComputedStyle(shape).fill === "rgb(0, 0, 0)").length,
  broken: [...document.querySelectorAll("a, code span")]
    .filter(word => word.getClientRects().length > 1).length,
  shapes: ["#timeline .bar", "#timeline .mark", "#health path", "#graph .task", "#graph .arc",
           "#spend .implementer"]
    .map(shapes => [...document.querySelectorAll(shapes)].map(s => s.getBoundingClientRect()))
    .map(boxes => boxes.filter(box => box.width > 1).length),
})"""


def test_the_page_fits_a_phone_in_light_and_dark_and_asks_for_nothing(tmp_path):
    odd = f"<img src=x.png><script>document.write(1)</script> {'w' * 120}"
    paths = nights.troubled(tmp_path / "night", lambda said: f"{said} {odd}")
    view = report(paths)
    view.timeline.turns.items[0].role = "a-role-with-no-colour"
    view.commands += [f"colony {'w' * n} --simplify-every 0" for n in range(20, 40, 4)]
    save(view, file := tmp_path / "report.html", details=page_details(paths, view))
    with browser(tmp_path / "profile") as tab:
        tab.send("Network.enable")
        size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        tab.send("Emulation.setDeviceMetricsOverride", **size)
        tab.open(file.as_uri())
        light = tab.value(PROBE)
        scheme = {"name": "prefers-color-scheme", "value": "dark"}
        tab.send("Emulation.setEmulatedMedia", features=[scheme])
        dark = tab.value(PROBE)
        tab.value("document.querySelector('#landed a').click()")
        until(lambda: "test_rounding" in tab.value("document.querySelector('#graph').innerText"))

    assert light.pop("background") != dark.pop("background")
    expected = {"overflow": 0, "width": 390, "heading": "Needs you", "active": 0}
    expected |= {"cut": 0, "overprinted": 0, "black": 0, "broken": 0}
    assert light == dark == expected | {"shapes": [13, 7, 1, 8, 5, 1]}
    sent = [e["params"] for e in tab.events if e.get("method") == "Network.requestWillBeSent"]
    assert {one["request"]["url"] for one in sent} - {"data:,"} == {file.as_uri()}
    assert tab.complaints == []
