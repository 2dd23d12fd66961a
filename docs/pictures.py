"""Redraws the manual's pictures: python -m docs.pictures. It needs Chromium."""

import asyncio
import base64
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from colony.control import only_run
from colony.journal.events import IdleReason, Live, Worker
from colony.plan import models as m
from colony.ui.watch.app import WatchApp
from tests.support import nights
from tests.support.browser import browser
from tests.support.colonies import COLONY

IMAGES = Path(__file__).parent / "images"
WIDTH = 960


def report(folder):
    """The HTML report of `colony demo`, down to the end of the second landing's diff."""
    subprocess.run([*COLONY, "demo"], check=True, stdout=subprocess.DEVNULL)
    (project,) = folder.glob("colony-demo-*/roman")
    subprocess.run([*COLONY, "report", "--html", folder / "report.html"], cwd=project, check=True)
    with browser(folder / "profile") as tab:
        size = {"width": WIDTH, "height": 3000, "deviceScaleFactor": 1, "mobile": False}
        tab.send("Emulation.setDeviceMetricsOverride", **size)
        tab.send("Emulation.setScrollbarsHidden", hidden=True)
        tab.open((folder / "report.html").as_uri())
        tab.value("change = document.querySelectorAll('details.change')[1]; change.open = true")
        height = tab.value("Math.round(change.closest('li').getBoundingClientRect().bottom)")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1}
        return base64.b64decode(tab.send("Page.captureScreenshot", clip=clip)["data"])


def night_under_way(checkout):
    """A made-up night with two landings, a hold, a question and two turns in flight."""
    night = nights.Night(checkout, workers=3)
    night.now = time.time() - 2 * 3600
    night.start()
    parse, store, match, rules, summary, export = map(night.task, nights.TITLES)
    chart = night.task("Chart each category by month", after=[rules])
    night.turn("implementer", parse, minutes=22)
    night.decide(night.change(parse), "refused", "A test of rounding fails.")
    for task, minutes in ((parse, 11), (store, 26)):
        night.turn("implementer", task, minutes=minutes)
        night.land(task)
    night.turn("implementer", summary, minutes=6)
    question = m.Blocked(cause="question", reason="Does a month start on the 1st, or on pay day?")
    summary.status, summary.blocked = "blocked", question
    night.turn("implementer", export, minutes=21)
    gone = m.Hold(kind="test-gone", subject="tests/test_export.py::test_empty_year")
    night.plan.queue.append(night.hold(export, [gone], "An empty year is now an error."))
    export.status = "in-progress"
    doing = ((match, 7, "pytest -q tests/test_transfers.py"), (rules, 3, "edit ledger/rules.py"))
    workers = [
        Worker(
            slot=slot,
            iteration=night.iteration + slot + 1,
            role="implementer",
            task=task.id,
            title=task.title,
            agent=night.agent,
            started=time.time() - 60 * minutes,
            activity=activity,
        )
        for slot, (task, minutes, activity) in enumerate(doing)
    ]
    idle = IdleReason(reason=f"{rules.id} to land", tasks=[chart.id], total=1)
    night.journal.save("live", Live(workers=workers, slots=3, idle=[idle]))
    return night.save()


async def watch(folder):
    """The first tab of `colony watch`, as an SVG that fetches no font."""
    paths = night_under_way(folder / "ledger")
    with only_run(paths):
        async with (app := WatchApp(paths, m.Actor())).run_test(size=(96, 26)) as pilot:
            while app.snapshot is None:
                await pilot.pause(0.1)
            await pilot.pause(0.5)
            picture = app.export_screenshot(simplify=True)
    picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", picture, flags=re.S)
    picture = picture.replace("Fira Code", 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono"')
    return re.sub(r"\s*\n\s*", "\n", picture)


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        os.environ |= {"HOME": folder, "TMPDIR": folder}
        os.environ.pop("COLONY_PLAN_FILE", None)
        (IMAGES / "watch.svg").write_text(asyncio.run(watch(Path(folder))))
        (IMAGES / "report.png").write_bytes(report(Path(folder)))


if __name__ == "__main__":
    main()
