"""The registry of checks that hold a change for a second opinion.

To add a kind of hold: name it in `HoldKind`, write a function that returns its `FoundHold`s, and
list that function here. Then add its row to the table in docs/gate.md.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from colony.holds import diff_checks, lost_tests, suppressions, uncollected_tests, unproven, unseen
from colony.holds.hold import FoundHold
from colony.holds.inputs import DiffInput, SensorInput

Input = TypeVar("Input", DiffInput, SensorInput)
Checks = Sequence[Callable[[Input], list[FoundHold]]]

DIFF_CHECKS: Checks[DiffInput] = [
    diff_checks.attributes_changed,
    diff_checks.runner_touched,
    diff_checks.large_diff,
    diff_checks.unparsed_tests,
    diff_checks.sensor_changed,
    diff_checks.sensor_dropped,
    suppressions.check_suppressed,
    unproven.unproven,
]
"""The checks that run before any sensor, on each change but a revert.

A change that they hold is tested alone, and is offered for approval only if it passes.
"""

EMPTY_CHECKS: Checks[DiffInput] = [diff_checks.no_change]
"""The checks that run when merging a change, other than a revert, leaves nothing to land."""

SENSOR_CHECKS: Checks[SensorInput] = [
    lost_tests.lost_tests,
    uncollected_tests.uncollected_tests,
    unseen.unseen,
]
"""The checks that run once the sensors have passed, on a revert too. A held batch is split."""


def find_holds(checks: Checks[Input], given: Input) -> list[FoundHold]:
    """Runs the checks, and returns all that they find."""
    return [hold for check in checks for hold in check(given)]
