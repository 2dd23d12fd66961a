"""How often a flake's first failure refuses a harmless change: python -m benchmarks.flakes

The figures are exact. A sensor that has long passed is rerun less, so they depend on when it
became flaky.
"""

from functools import cache

from colony.gate.flaky import (
    STEADY,
    RerunCount,
    RerunLimits,
    SufficientReruns,
    enough_reruns,
    finding,
    parent_is_next,
)

RATES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
"""How often the flake fails."""


@cache
def refused(rate, whole, enough):
    """Follows every sequence of results through the gate's own rules."""
    limits = RerunLimits(20, passes=4, failures=8 if whole else 3, enough=enough)

    @cache
    def chance(runs, failed, parent_runs, parent_failed):
        change, parent = RerunCount(runs, failed), RerunCount(parent_runs, parent_failed)
        if runs and (found := finding(change, parent, limits, known=False)):
            return float(found == "broken")
        if parent_is_next(change, parent, limits):
            after = [chance(runs, failed, parent_runs + 1, parent_failed + n) for n in (0, 1)]
        else:
            after = [chance(runs + 1, failed + n, parent_runs, parent_failed) for n in (0, 1)]
        return (1 - rate) * after[0] + rate * after[1]

    return chance(0, 0, 0, 0)


def with_both_sides_rerun(rate, whole):
    """Under the rule that uses nothing remembered, by which regressions are still traced."""
    return refused(rate, whole, SufficientReruns(2, 2) if whole else None)


def at_the_gate(rate, whole, before=0):
    """Under the gate's rule, for a flake that came after the sensor had passed `before` times."""
    total = 0
    for passes in range(1, STEADY + 1):  # It passes once, and then some more before it first fails.
        weight = (1 - rate) ** (passes - 1) * (rate if passes < STEADY else 1)
        total += weight * refused(rate, whole, enough_reruns(whole=whole, passes=before + passes))
    return total


def row(name, values):
    print(f"{name:<36}" + "".join(f"{value:9.3%}" for value in values))


def main():
    for whole in (True, False):
        row("Exit sensor, failing" if whole else "Single test, failing", RATES)
        row("  both sides rerun", [with_both_sides_rerun(rate, whole) for rate in RATES])
        row("  flaky from the start", [at_the_gate(rate, whole) for rate in RATES])
        row("  made flaky later", [at_the_gate(rate, whole, STEADY) for rate in RATES])


if __name__ == "__main__":
    main()
