"""False alarms: how many of a project's real commits does the gate refuse or hold?

    python benchmarks/replay.py REPOSITORY [--commits 100] [--settings colony.toml]

Submits the last first-parent commits one at a time, approves each hold and goes on. Sensors are
detected unless the settings name some. Exits with 1 if a good commit is refused, or if more than
a quarter are held.
"""

import argparse
import sys
import textwrap
from collections import Counter
from pathlib import Path

from bench import scratch
from gating import Project, git

from colony.jobs.sensors import SensorJob
from colony.journal.events import Decided
from colony.plan.models import Approval, Hold
from colony.settings import Settings, load_settings

MOST_HELD = 0.25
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


def replay(project: Project, commit: str, title: str) -> tuple[str, list[Hold], str]:
    """Submits a commit, and returns its result, its holds and the reason for any refusal."""
    tree = project.repo.tree(commit)
    if tree == project.repo.tree(project.branch.tip()):
        return EMPTY, [], ""
    change = project.change(tree, title)
    decided = project.submit(change)
    holds = decided.holds
    if decided.result == "held":
        decided = project.submit(change.model_copy(update={"holds": holds, "approval": Approval()}))
    if decided.result == "landed":
        return "held" if holds else "landed", holds, ""
    outcome = RED if red_here(project, decided) else STOPPED
    project.force(change.commit)
    return outcome, [], f"{decided.result}: {decided.reason}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--last", default="HEAD", help="the last commit to replay")
    parser.add_argument("--settings", type=Path, help="a colony.toml")
    options = parser.parse_args()
    settings = load_settings(options.settings) if options.settings else Settings()
    limit = f"--max-count={options.commits + 1}"
    log = git(options.repository, "log", "--first-parent", limit, "--format=%H %s", options.last)
    (start, _, _), *commits = [row.partition(" ") for row in reversed(log.splitlines())]
    outcomes: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    with scratch() as folder:
        project = Project(options.repository, start, folder, settings)
        for sensor in project.gate.start().sensors:
            print(f"{sensor.name}: {sensor.result}, {sensor.passed} passed, {sensor.failed} failed")
        for commit, _, title in commits:
            outcome, holds, reason = replay(project, commit, title)
            outcomes[outcome] += 1
            kinds.update({hold.kind for hold in holds})
            details = [reason, *(f"{h.kind} {h.subject}\n{h.detail}" for h in holds)]
            print(f"{commit[:8]} {outcome}: {title}")
            print(textwrap.indent("".join(f"{d}\n" for d in details if d), "    "), end="")
            sys.stdout.flush()
    good = outcomes["landed"] + outcomes["held"] + outcomes[STOPPED]
    print(f"\n{len(commits)} commits: {dict(outcomes)}")
    print(f"Held {outcomes['held']} of {good} good ones. Commits by kind of hold: {dict(kinds)}")
    return int(outcomes[STOPPED] > 0 or outcomes["held"] > MOST_HELD * good)


if __name__ == "__main__":
    sys.exit(main())
