"""The time of each command that reads, on a calm night and on 5,000 tasks with 10,000 iterations.

Run `python -m benchmarks.surfaces [COMMAND...]`. Each is a whole process. The two nights take turns
within a round, so that they see the same load; each figure is a median.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import nights

ROUNDS = 7
TARGET = 3
CALLS = [
    "status",
    "status --json",
    "report",
    "report --json",
    "report --markdown",
    "report --html report.html",
    "diff",
    "diff T-002",
    "log",
    "log 2",
    "explain T-002",
    "explain goal.md",
    "triage",
    "zones",
    "gaps",
    "breaker",
    "plan health",
    "plan stats",
]


def seconds(call, checkout):
    start = time.perf_counter()
    command = [sys.executable, "-m", "colony", *call.split()]
    subprocess.run(command, cwd=checkout, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        os.environ["HOME"] = folder
        os.environ.pop("COLONY_PLAN_FILE", None)
        both = (
            nights.calm(nights.with_commits(Path(folder, "small"), 6)),
            nights.large(nights.with_commits(Path(folder, "large"), 4950)),
        )
        large_files = both[1].plan, both[1].state / "journal.db"
        plan, journal = (path.stat().st_size / 1e6 for path in large_files)
        print(f"Large: a plan of {plan:.0f} MB and a journal of {journal:.0f} MB.")
        print(f"The target for status, triage, report and diff is at most {TARGET}x.")
        print(f"{'':28}{'small':>8}{'large':>8}{'ratio':>8}")
        for call in sys.argv[1:] or CALLS:
            rounds = [[seconds(call, paths.checkout) for paths in both] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{call:28}{small:7.2f}s{large:7.2f}s{large / small:7.1f}x", flush=True)
        for page in filter(Path.exists, (paths.checkout / "report.html" for paths in both)):
            print(f"The {page.parent.name} night's page has {page.stat().st_size / 1e3:,.0f} KB.")


if __name__ == "__main__":
    main()
