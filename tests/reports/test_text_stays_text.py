"""Whatever agents and users write is shown, and does nothing."""

import re
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from colony.journal.events import Event
from colony.journal.store import Journal
from colony.plan.store import PlanStore
from colony.reports.event_text import describe_events
from colony.reports.explain import explain, explanation_document
from colony.reports.log import iteration_document, iteration_log, log, log_document
from colony.reports.report import report, report_document
from colony.reports.status import status, status_document
from colony.ui import markdown, progress, terminal
from colony.ui.html import page
from tests.support import nights
from tests.support.screens import screen

TEXTS = [
    '"></title></style><script>alert(1)</script><img src=x onerror=a()> {{ 7*7 }} &lt; <!--',
    "[link](http://localhost/x) ![i](y) **b** _i_ ~~s~~ `c` a|b $x$ www.example.invalid :tada: \\",
    "@octocat @org/team fixes #1 closes a/b#2 GH-3 me@example.invalid",
    "x\n# Heading\n```\n````\n> q\n- [ ] a\n1. b\n---\n===\n    code\n[r]: /u\n\n<details>",
    "[bold red]rich[/] [/nope] [link=file:///x]y[/link] :smile:",
    "\x1b[2J\x1b]8;;file:///x\x07y\x1b]0;title\x07\x9b1m\r\x08\u202e\x1b]open",
    "'; touch pwned; echo '$(touch pwned) `touch pwned` \"!!\" \\",
]


def nights_with(text, folder):
    """The troubled night with this text in every field, and with a harmless one."""
    return (
        nights.troubled(folder / name, lambda said, added=added: f"{added} {said} {added}")
        for name, added in (("odd", text), ("plain", "word"))
    )


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.prose, self._code = [], "", False
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self._code = ("class", "language-sh") in attributes
        if tag != "br":
            self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.prose += "" if self._code else data


def one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("text", TEXTS)
def test_it_adds_no_markup_to_the_page_or_a_pull_request(text, tmp_path):
    odd, plain = map(report, nights_with(text, tmp_path))
    assert Tags(page(odd)).tags == Tags(page(plain)).tags
    github = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    body = Tags(github.render(markdown.body(odd)))
    assert body.tags == Tags(github.render(markdown.body(plain))).tags
    assert not re.search(r"[@#]\w|://|www\.|GH-\d|:tada:", body.prose)
    assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e]", page(odd) + markdown.body(odd))
    if "\x1b" not in text:
        assert one_line(text) in one_line(Tags(page(odd)).prose)
        assert one_line(text) in one_line(body.prose.replace("\u200b", ""))


@pytest.mark.parametrize("text", TEXTS[4:6])
def test_it_does_nothing_in_a_terminal(text, tmp_path):
    paths = next(nights_with(text, tmp_path))
    documents = [
        report_document(report(paths)),
        status_document(status(paths)),
        log_document(log(paths)),
        iteration_document(iteration_log(paths, 2)),
        *(explanation_document(explain(paths, f"T-00{n}")) for n in range(1, 9)),
    ]
    for drawing in (
        *map(terminal.TerminalDocument, documents),
        terminal.closing(paths),
        terminal.health(paths),
    ):
        shown = screen(drawing, width=200)
        assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e]", shown)
        assert "\x1b" in text or "[bold red]rich[/] [/nope]" in shown
    with Journal(paths.state) as journal:
        lines = map(
            progress.progress_line, describe_events(journal.events(*Event.__subclasses__()))
        )
    assert all(line.isprintable() for line in filter(None, lines))


def test_a_suggested_command_is_safe_to_paste(tmp_path):
    paths = next(nights_with(TEXTS[-1], tmp_path))
    shown = screen(terminal.TerminalDocument(report_document(report(paths))), width=40)
    (command,) = (line for line in shown.splitlines() if "colony plan create" in line)
    subprocess.run(["sh", "-ec", command], cwd=paths.checkout, check=True, capture_output=True)
    assert not list(tmp_path.rglob("pwned"))
    assert "$(touch pwned)" in PlanStore(paths).read().tasks[-1].description
