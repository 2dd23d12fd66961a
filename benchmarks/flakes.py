"""How often a flake's first failure refuses a harmless change: python -m benchmarks.flakes

The figures are exact. A failure that names a changed file is rerun less, so they depend on how
often a flake does that by chance.
"""

from functools import cache

from colony.gate.flaky import (
    Enough,
    RerunCount,
    RerunLimits,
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
    return refused(rate, whole, Enough(2, 2) if whole else None)


def at_the_gate(rate, whole, pointing):
    """Under the gate's rule, if a share `pointing` of failures name a changed file by chance."""
    total = 0
    for record in range(1, 6):  # It has passed once, and then some more before it first fails.
        weight = (1 - rate) ** (record - 1) * (rate if record < 5 else 1)
        for points, share in ((True, pointing), (False, 1 - pointing)):
            enough = enough_reruns(
                whole=whole, points_at_change=points, refused_before=False, record=record
            )
            total += weight * share * refused(rate, whole, enough)
    return total


def row(name, values):
    print(f"{name:<36}" + "".join(f"{value:9.3%}" for value in values))


def main():
    for whole in (True, False):
        row("Exit sensor, failing" if whole else "Single test, failing", RATES)
        row("  both sides rerun", [with_both_sides_rerun(rate, whole) for rate in RATES])
        for pointing in (0, 0.25, 1):
            rates = [at_the_gate(rate, whole, pointing) for rate in RATES]
            row(f"  {pointing:.0%} name a changed file", rates)


if __name__ == "__main__":
    main()
