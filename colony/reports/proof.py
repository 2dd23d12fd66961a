"""What shows that a run's result is good, and what nothing checked."""

import re

from pydantic import Field

from colony.journal.events import Measured, SensorState, TurnEnded
from colony.journal.queries import field, load, matching
from colony.journal.store import Journal
from colony.reports.base import Page, View, command
from colony.text import one_line

# The validator is told to end its evidence with these words; it may dress them in Markdown.
_NOT_CHECKED = re.compile(r"[*_#]*\s*not checked[*_]*\s*:[*_]*", re.IGNORECASE)


class Validation(View):
    run: int
    iteration: int
    passed: bool | None
    """None if it gave no verdict, or did not finish its turn."""
    evidence: str
    not_checked: str | None
    """None if it did not say."""
    landings_since: int
    """Changes of others that landed later, which it did not see."""


class Red(View):
    """Tests that failed before Colony changed anything, and so block nothing."""

    sensor: str
    tests: Page[str]
    command: str


class Proof(View):
    commit: str | None = None
    """The last one that was measured."""
    first_score: float | None = None
    score: float | None = None
    first_sensors: list[SensorState] = []
    sensors: list[SensorState] = []
    validation: Validation | None = None
    already_red: list[Red] = []
    flaky: Page[str] = Field(default_factory=Page[str])


def proof(journal: Journal, run: int, found_flaky: set[str], limit: int | None) -> Proof:
    view = Proof(validation=_validation(journal, run))
    if seqs := matching(journal, Measured, run):
        measured = load(journal, [seqs[0], seqs[-1]], Measured)
        first, last = measured[0], measured[-1]
        view.commit = last.commit
        view.first_score, view.first_sensors = first.score if first.sensors else None, first.sensors
        view.score, view.sensors = last.score if last.sensors else None, last.sensors
    # A sensor holds while its only failures are those of the baseline.
    view.already_red = [_red(s, limit) for s in view.sensors if s.failed and s.result == "held"]
    flaky = sorted(found_flaky.union(*(sensor.flaky for sensor in view.sensors)))
    view.flaky = Page[str](items=flaky[:limit], total=len(flaky))
    return view


def _red(sensor: SensorState, limit: int | None) -> Red:
    title = f"Repair the failing tests of the {one_line(sensor.name, 40)} sensor"
    if sensor.name == "tests":
        title = "Repair the failing tests"
    names = ", ".join(one_line(name, 150) for name in sensor.red[:3])
    names += " and the rest" if sensor.failed > len(sensor.red[:3]) else ""
    ask = f"Make them pass without weakening them: {names}"
    return Red(
        sensor=sensor.name,
        tests=Page[str](items=sensor.red[:limit], total=max(sensor.failed, len(sensor.red))),
        command=command("plan", "create", "--title", title, "--desc", ask),
    )


def _validation(journal: Journal, run: int) -> Validation | None:
    """The last one up to this run: a run with nothing to do rests on an earlier verdict."""
    rows = journal.query(
        f"""SELECT seq FROM events WHERE kind = 'TurnEnded' AND run <= ?
        AND {field("role")} = 'validator' ORDER BY run DESC, seq DESC LIMIT 1""",
        (run,),
    )
    if not rows:
        return None
    (turn,) = load(journal, rows[0], TurnEnded)
    verdict = turn.verdict if turn.ending == "finished" else None
    evidence, *rest = _NOT_CHECKED.split(verdict.evidence if verdict else turn.detail)
    (later,) = journal.query(
        f"""SELECT count(*) FROM events WHERE seq > ? AND +kind = 'Decided' AND run <= ?
        AND (iteration != ? OR {field("change.kind")} = 'revert') AND {field("result")} = 'landed'
        """,
        (turn.seq, run, turn.iteration),
    )[0]
    return Validation(
        run=turn.run,
        iteration=turn.iteration,
        passed=verdict.passed if verdict else None,
        evidence=evidence.strip(),
        not_checked="\n".join(part.strip() for part in rest).strip() or None,
        landings_since=later,
    )
