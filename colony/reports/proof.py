"""The report's part on what shows that a run's result is good, and on what nothing checked."""

import re

from pydantic import Field

from colony.journal import queries
from colony.journal.events import Measured, Proved, SensorState
from colony.journal.store import Journal
from colony.paths import SETTINGS
from colony.plan.models import Unread
from colony.reports import phrases
from colony.reports.base import Page, View, command, short
from colony.reports.document import Figure, Item, Section, Tone
from colony.reports.health import sensor_item
from colony.text import join_first, one_line, plural

# The validator is told to end its evidence with these words; it may dress them in Markdown.
_NOT_CHECKED = re.compile(r"[*_#]*\s*not checked[*_]*\s*:[*_]*", re.IGNORECASE)


class Validation(View):
    """The validator's last verdict on the goal."""

    run: int
    iteration: int
    passed: bool | None
    """Whether the goal was met. None if the validator gave no verdict, or did not finish."""
    evidence: str
    not_checked: str | None
    """What the validator could not check. None if it did not say."""
    landings_since: int
    """How many changes landed after the verdict, not counting the validator's own."""


class AlreadyFailing(View):
    """Tests that failed before Colony changed anything, and so block nothing."""

    sensor: str
    tests: Page[str]
    command: str


class UnreadLanding(View):
    """A landing that no reviewer has read."""

    commit: str
    task: str | None
    lines: int
    """How much there is to read, in lines of code."""
    failed_reviews: int


class ProofView(View):
    """The sensors at the start and the end of a run, the validation, and the known weak spots."""

    commit: str | None = None
    """The last commit that was measured."""
    first_score: float | None = None
    score: float | None = None
    first_sensors: list[SensorState] = []
    sensors: list[SensorState] = []
    validation: Validation | None = None
    already_red: list[AlreadyFailing] = []
    flaky: Page[str] = Field(default_factory=Page[str])
    unread: Page[UnreadLanding] = Field(default_factory=Page[UnreadLanding])
    """The landings that are unread now, whichever run is reported; the least proven first."""
    trust: Proved | None = None
    """Where each sensor came from, how it was proven, and what none of them checks."""

    @property
    def counts_tests(self) -> bool:
        """Whether any sensor lists its tests, without which "0 tests added" would be a guess."""
        return any(sensor.kind == "junit" for sensor in self.sensors)


def proof(
    unread: list[Unread],
    journal: Journal,
    runs: queries.Runs,
    found_flaky: set[str],
    limit: int | None,
) -> ProofView:
    """Collects the evidence for the result of a run, or of several."""
    proved = queries.load(journal, queries.seqs_of(journal, Proved, runs)[-1:], Proved)
    validation = _validation(journal, queries.last_of(runs))
    view = ProofView(validation=validation, trust=proved[0] if proved else None)
    if seqs := queries.seqs_of(journal, Measured, runs):
        measured = queries.load(journal, [seqs[0], seqs[-1]], Measured)
        first, last = measured[0], measured[-1]
        view.commit = last.commit
        view.first_sensors, view.sensors = first.sensors, last.sensors
        view.first_score = first.score if first.sensors else None
        view.score = last.score if last.sensors else None
    # A sensor is passing while its only failures are those of the baseline.
    view.already_red = [_already_failing(s, limit) for s in view.sensors if s.failed and s.passing]
    flaky = sorted(found_flaky.union(*(sensor.flaky for sensor in view.sensors)))
    view.flaky = Page[str](items=flaky[:limit], total=len(flaky))
    first_unread = [
        UnreadLanding(commit=one.commit, task=one.task, lines=one.lines, failed_reviews=one.misses)
        for one in sorted(unread, key=lambda one: -one.doubt)[:limit]
    ]
    view.unread = Page[UnreadLanding](items=first_unread, total=len(unread))
    return view


def _already_failing(sensor: SensorState, limit: int | None) -> AlreadyFailing:
    """Lists a sensor's old failures, with the command that files a task to repair them."""
    title = f"Repair the failing tests of the {one_line(sensor.name, 40)} sensor"
    if sensor.name == "tests":
        title = "Repair the failing tests"
    elif sensor.kind == "exit":
        title = f"Fix the old findings of the {one_line(sensor.name, 40)} sensor"
    names = ", ".join(one_line(name, 150) for name in sensor.red[:3])
    names += " and the rest" if sensor.failed > len(sensor.red[:3]) else ""
    ask = f"Make them pass without weakening them: {names}"
    return AlreadyFailing(
        sensor=sensor.name,
        tests=Page[str](items=sensor.red[:limit], total=max(sensor.failed, len(sensor.red))),
        command=command("plan", "create", "--title", title, "--desc", ask),
    )


def _validation(journal: Journal, run: int) -> Validation | None:
    """Returns the last validation in this run or before: an idle run has none of its own."""
    turn = queries.last_validation(journal, run)
    if turn is None:
        return None
    verdict = turn.verdict if turn.ending == "finished" else None
    evidence, *rest = _NOT_CHECKED.split(verdict.evidence if verdict else turn.detail)
    return Validation(
        run=turn.run,
        iteration=turn.iteration,
        passed=verdict.passed if verdict else None,
        evidence=evidence.strip(),
        not_checked="\n".join(part.strip() for part in rest).strip() or None,
        landings_since=queries.count_landings_since(journal, turn, run),
    )


def health_figure(proof: ProofView) -> Figure:
    if proof.score is None:
        return Figure("Health", "not measured")
    was, now = proof.first_score, f"{proof.score:.2f}"
    if was is None:
        note = "no sensors at the start"
    else:
        note = "unchanged" if f"{was:.2f}" == now else f"from {was:.2f}"
    return Figure("Health", now, note, "the checks' score, out of 1")


def proof_section(proof: ProofView, whole: bool) -> Section:
    """Lists what proves the result: the sensors and the validator's verdict."""
    first = {sensor.name: sensor for sensor in proof.first_sensors}
    items = [sensor_item(sensor, first.get(sensor.name)) for sensor in proof.sensors]
    proofs = {each.name: each for each in proof.trust.sensors} if proof.trust else {}
    for sensor, item in zip(proof.sensors, items, strict=True):
        if (shown := proofs.get(sensor.name)) and shown.origin != SETTINGS:
            item.facts.append(f"from {shown.origin}")
    text = f"Colony ran the sensors itself, in a clean checkout of {short(proof.commit)}."
    text = text if items else "No tests or other sensors have run."
    items.append(_validation_item(proof.validation, whole))
    return Section("What proves it", items, text, name="proof")


def _validation_item(validation: Validation | None, whole: bool) -> Item:
    if validation is None:
        return Item("No validator checked the result against the goal", "unproven", "warn")
    verdicts: dict[bool | None, tuple[Tone, str, str]] = {
        True: ("good", "pass", "found the goal met"),
        False: ("bad", "fail", "found the goal not met"),
        None: ("warn", "unproven", "gave no verdict"),
    }
    tone, label, found = verdicts[validation.passed]
    facts = [f"run {validation.run}, iteration {validation.iteration}", "an agent's judgement"]
    if _is_nothing(validation.not_checked or ""):
        facts.append("it says that it left nothing unchecked")
    if validation.landings_since:
        facts.append(f"{plural(validation.landings_since, 'change')} landed since")
    return Item(
        f"The validator {found}", label, tone, facts, phrases.cut(validation.evidence, whole)
    )


def _is_nothing(said: str) -> bool:
    return said.lower().strip(". \n") in ("nothing", "none")


def doubts_section(proof: ProofView) -> Section:
    """Lists what is not proven: the unchecked, the already failing and the flaky."""
    items = []
    if proof.validation and proof.validation.passed is not None:
        # Never cut: it is the one part of the evidence that warns.
        said = proof.validation.not_checked or "It did not say."
        if not _is_nothing(said):
            items.append(Item("What the validator could not check", "unchecked", "warn", text=said))
    for red in proof.already_red:
        title = f"{red.sensor}: {red.tests.total:,} already failing"
        text = "They block nothing. To have them repaired:"
        listed = [_listed(red.tests)]
        items.append(Item(title, "red", "warn", listed, text, commands=[red.command]))
    if proof.flaky.total:
        items.append(
            Item("Tests or whole checks that are flaky", "flaky", "warn", [_listed(proof.flaky)])
        )
    items += [_unread_item(proof.unread)] if proof.unread.total else []
    items += _unchecked_items(proof.trust) if proof.trust else []
    return Section("What is not proven", items, name="doubts")


def _unread_item(unread: Page[UnreadLanding]) -> Item:
    names = [one.task or short(one.commit) for one in unread.items]
    facts = [_listed(Page[str](items=names, total=unread.total))]
    if failed := [
        name for name, one in zip(names, unread.items, strict=True) if one.failed_reviews
    ]:
        facts.append(f"the review of {join_first(failed)} broke down")
    return Item(f"{plural(unread.total, 'landing')} that no reviewer read", "unread", "warn", facts)


def _unchecked_items(trust: Proved) -> list[Item]:
    """Lists the test files that did not run, and the projects that no sensor is known to see."""
    items = [
        Item(f"Test files not seen to run ({cause})", "not run", "warn", [join_first(files, 10)])
        for cause, files in trust.not_run_by_cause().items()
    ]
    if trust.unseen and trust.sensors:
        title = "No sensor was seen to fail when this code is broken"
        items.append(Item(title, "unseen", "warn", [join_first(trust.unseen, 10)]))
    return items


def _listed(names: Page[str]) -> str:
    rest = f" and {names.left_out:,} more" if names.left_out else ""
    return ", ".join(map(one_line, names.items)) + rest
