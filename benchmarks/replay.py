"""False alarms: how many of a project's real commits does the gate refuse or hold?

    python benchmarks/replay.py REPOSITORY [--commits 100] [--settings colony.toml] [--mutate 0]

Submits the last first-parent commits one at a time, approves each hold and goes on. Sensors are
detected unless the settings name some. Exits with 1 if a good commit is refused, if more than a
quarter are held, or if more than 3 in 100 are held only for want of evidence. `--mutate` then
compares what Colony said of some landed changes with ordinary mutants (mutants.py).
"""

import argparse
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench import scratch
from gating import Project, git
from mutants import compare_with_mutants

from colony.jobs.sensors import SensorJob
from colony.journal.events import Decided
from colony.plan.models import Approval, Change, Hold
from colony.reports.noticing import noticing_facts
from colony.settings import Settings, load_settings

MOST_HELD, MOST_MORE_HELD = 0.25, 0.03
EVIDENCE_KINDS = {"unproven", "test-uncollected", "check-suppressed"}
EMPTY, RED, STOPPED = "empty diff", "red here", "good but stopped"


def red_here(project: Project, decided: Decided) -> bool:
    """Whether a fresh run, which the gate has no part in, also finds the commit red."""
    sensors = {name: s for name, s in project.gate.sensors.items() if s.when == "merge"}
    before, after = (
        project.measure(SensorJob(commit=commit, sensors=sensors))
        for commit in (project.branch.tip(), decided.change.commit)
    )
    for name, reading in after.items():
        failed = [test for test, result in reading.tests.items() if result == "failed"]
        if any(before[name].tests.get(test) != "failed" for test in failed):
            return True
        if not reading.ok and not failed:
            return True
    return False


@dataclass
class Replayed:
    """What became of one commit."""

    outcome: str
    change: Change | None = None
    holds: list[Hold] = field(default_factory=list)
    reason: str = ""
    extra: float = 0
    """The processor time for seeing whether tests notice it, over that of one run of the suite."""

    @property
    def kinds(self) -> set[str]:
        return {hold.kind for hold in self.holds}

    @property
    def extent(self) -> str:
        return self.change.noticing.extent if self.change and self.change.noticing else "no-code"


def replay(project: Project, commit: str, title: str) -> Replayed:
    """Checks and submits a commit, whose author has been asked for a test already."""
    tree = project.repo.tree(commit)
    if tree == project.repo.tree(project.branch.tip()):
        return Replayed(EMPTY)
    change = project.change(tree, title).model_copy(update={"asked_for_test": True})
    change, seconds = project.checked(change)
    project.costs.clear()
    decided = project.submit(change)
    holds, extra = decided.holds, seconds / project.costs[0][1] if project.costs else 0
    if decided.result == "held":
        decided = project.submit(change.model_copy(update={"holds": holds, "approval": Approval()}))
    if decided.result == "landed":
        return Replayed("held" if holds else "landed", change, holds, extra=extra)
    outcome = RED if red_here(project, decided) else STOPPED
    project.force(change.commit)
    project.gate.submit([])
    return Replayed(outcome, change, reason=f"{decided.result}: {decided.reason}")


def show(commit: str, title: str, one: Replayed) -> None:
    details = [one.reason, *(f"{h.kind} {h.subject}\n{h.detail}" for h in one.holds)]
    if one.change and (facts := noticing_facts(one.change.noticing)):
        details.insert(0, f"{'; '.join(facts)} ({one.extra:.1f} suite runs)")
    print(f"{commit[:8]} {one.outcome}: {title}")
    print(textwrap.indent("".join(f"{d}\n" for d in details if d), "    "), end="", flush=True)


def summarise(results: list[Replayed]) -> int:
    """Prints the figures, and returns the exit code."""
    outcomes = Counter(one.outcome for one in results)
    kinds = Counter(kind for one in results for kind in one.kinds)
    passed = [one for one in results if one.outcome in ("landed", "held")]
    good, held = len(passed) + outcomes[STOPPED], outcomes["held"]
    held_anyway = sum(bool(one.kinds - EVIDENCE_KINDS) for one in passed)
    print(f"\n{len(results)} commits: {dict(outcomes)}")
    print(f"Held {held} of {good} good ones. Commits by kind of hold: {dict(kinds)}")
    print(f"Held without {', '.join(sorted(EVIDENCE_KINDS))}: {held_anyway}")
    print(f"What the tests notice: {dict(Counter(one.extent for one in passed))}")
    with_code = [one for one in passed if one.extent != "no-code"]
    for name, some in (("all", passed), ("changed functions", with_code)):
        if extras := [one.extra for one in some]:
            print(
                f"Extra time in suite runs, {name} ({len(extras)}): "
                f"median {median(extras):.2f}, worst {max(extras):.1f}"
            )
    too_many = held > MOST_HELD * good or held - held_anyway > MOST_MORE_HELD * good
    return int(outcomes[STOPPED] > 0 or too_many)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--last", default="HEAD", help="the last commit to replay")
    parser.add_argument("--settings", type=Path, help="a colony.toml")
    parser.add_argument("--mutate", type=int, default=0, help="how many landed changes to mutate")
    options = parser.parse_args()
    settings = load_settings(options.settings) if options.settings else Settings()
    limit = f"--max-count={options.commits + 1}"
    log = git(options.repository, "log", "--first-parent", limit, "--format=%H %s", options.last)
    (start, _, _), *commits = [row.partition(" ") for row in reversed(log.splitlines())]
    results = []
    with scratch() as folder:
        project = Project(options.repository, start, folder, settings)
        for sensor in project.gate.start().sensors:
            print(f"{sensor.name}: {sensor.result}, {sensor.passed} passed, {sensor.failed} failed")
        for commit, _, title in commits:
            results.append(replay(project, commit, title))
            show(commit, title, results[-1])
        code = summarise(results)
        landed = [one.change for one in results if one.change and not one.reason]
        if options.mutate:
            compare_with_mutants(project, landed, options.mutate)
    return code


if __name__ == "__main__":
    sys.exit(main())
