"""Tells a flaky test from a broken one, from as few reruns as will do. Pure."""

from dataclasses import dataclass
from math import comb
from typing import Literal

Finding = Literal[
    "broken",  # it fails significantly more often on the change
    "flaky",  # it passes and fails, whatever the change
    "unseen",  # it has not failed again
    "stale",  # it no longer passes on the parent either
]

# The counts are looked at after every rerun, so the level is well below the usual 5%.
SIGNIFICANT = 0.005
SIGNIFICANT_IF_KNOWN = 0.001
SIGNIFICANT_IF_NEVER_PASSED = 0.05


@dataclass(frozen=True)
class Patience:
    limit: int
    """The most reruns on either side."""
    passes: int
    """Passes in a row, with no failure, that end the reruns."""
    failures: int
    """Failures on both sides, with no pass, that end them."""
    plain: int | None = None
    """Failures against as many passes on the parent that convict before the exact test can."""


@dataclass
class Tally:
    """Reruns on one commit."""

    runs: int = 0
    failed: int = 0

    def add(self, passed: bool) -> None:
        self.runs += 1
        self.failed += not passed


def chance(failed: int, runs: int, parent_failed: int, parent_runs: int) -> float:
    """Fisher's exact test, one-sided: that a change which did no harm would look this bad."""
    failures = failed + parent_failed
    worse = range(failed, min(failures, runs) + 1)
    ways = sum(comb(runs, k) * comb(parent_runs, failures - k) for k in worse)
    return ways / comb(runs + parent_runs, failures)


def parent_is_next(change: Tally, parent: Tally) -> bool:
    """The parent matters only once the test has failed again."""
    return change.failed > 0 and parent.runs < change.runs


def finding(change: Tally, parent: Tally, patience: Patience, known: bool) -> Finding | None:
    """What the reruns show of a test that passed on the parent and then failed on the change."""
    if change.failed == 0:
        return "unseen" if change.runs >= (1 if known else patience.passes) else None
    never_passed = change.failed == change.runs
    odds = chance(change.failed + 1, change.runs + 1, parent.failed, parent.runs + 1)
    if odds <= (SIGNIFICANT_IF_KNOWN if known else SIGNIFICANT):
        return "broken"
    if not never_passed and (known or parent.failed):
        return "flaky"
    if never_passed and not known and not parent.failed and parent.runs == patience.plain:
        return "broken"
    if parent.failed == parent.runs >= patience.failures:
        return "stale"
    if parent.runs < patience.limit:
        return None
    if not never_passed:
        return "flaky"
    return "broken" if odds <= SIGNIFICANT_IF_NEVER_PASSED else "stale"
