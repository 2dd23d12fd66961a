"""The page's charts and headlines: one time axis, marks apart, and what is happening now."""

import re
import time
from itertools import pairwise

from colony.control import only_run
from colony.journal.events import Live, TurnStarted, Waited
from colony.reports.document import Document, Item, Section
from colony.reports.page_details import page_details
from colony.reports.report import report
from colony.reports.status import status, status_document
from colony.ui import charts
from colony.ui.html import page, served_page
from tests.support import nights


def test_a_busy_night_has_one_time_axis_and_marks_that_do_not_touch(tmp_path):
    view = report(nights.large(tmp_path, tasks=200))
    assert view.timeline.start > view.run.started
    timeline, health = re.findall(r'<svg id="(?:timeline|health)".*?</figure>', page(view), re.S)
    ticks = re.findall('<text class="tick.*', timeline)
    assert ticks and [re.sub(r' y="\d+"', "", tick) for tick in ticks] == [
        re.sub(r' y="\d+"', "", tick) for tick in re.findall('<text class="tick.*', health)
    ]
    rows = charts.timeline(view, charts.time_axis(view)).marks
    assert list(rows) == ["landed", "held", "refused"]
    for marks in rows.values():
        assert all(left.x + left.width + 0.5 < right.x for left, right in pairwise(marks))
    counted = (int(mark.label.split()[0]) for marks in rows.values() for mark in marks)
    assert sum(counted) == len(view.timeline.marks)


def test_a_running_turn_reaches_until_now_and_a_paused_run_says_so(tmp_path):
    night = nights.Night(tmp_path)
    night.start()
    night.end("stopped", "A limit was reached.")
    night.now = time.time() - 600
    night.start()
    night.add(TurnStarted(iteration=1, role="implementer", slot=0, agent="a"))
    night.add(Waited(agent="b", until=night.now + 9000, reason="A limit"))
    night.journal.save("live", Live(state="paused"))
    paths = night.save()
    with only_run(paths):
        view = report(paths)
        assert status_document(status(paths)).title == "Paused"
    assert "<h1>Paused</h1>" in page(view) and "Running" not in page(view)
    assert "<h2>How run 2 went</h2>" in page(view)
    lanes = charts.timeline(view, charts.time_axis(view)).lanes
    for (bar,) in lanes["worker 1"], lanes["waits"]:
        assert bar.width > 99 and re.search(", 1[01] min so far$", bar.label)


def test_headlines_have_no_backticks_or_bare_scores_and_a_held_task_is_called_held(tmp_path):
    paths = nights.troubled(tmp_path, lambda said: said.replace("3 tasks", "`colony stop`: 3"))
    view = report(paths, 1)
    text = page(view, details=page_details(paths, view))
    assert '<p class="text lead"><code>colony stop</code>: 3' in text
    assert not [title for title in re.findall("<h3>.*", text) if re.search(r"`|\(0\.\d", title)]
    assert "in progress" not in text and "1 held" in text and "<em>held</em>" in text
    assert status_document(status(paths)).figures[0].note.startswith("1 held, ")


def test_any_text_links_its_tasks_and_output_keeps_its_layout():
    items = [Item("Fix `parse`", facts=["T-1"], text="Run `codex login --device-auth` for T-1.")]
    items.append(Item("Refused", text="assert 4 == 3\n  where 4 = total()"))
    document = Document("", text="It waits for T-1.", sections=[Section("Needs", items)])
    text = served_page(document, ["T-1"])
    assert text.count('<a href="/task?name=T-1">T-1</a>') == 3
    assert "<code>codex login <span>--device-auth</span></code>" in text
    assert "<h3>Fix `parse`</h3>" in text
    assert re.findall('<p class="text output">([^<]*)', text) == [items[1].text]
