"""A short run of benchmarks/signals_simulation.py."""

from collections import Counter

from benchmarks.signals_simulation import simulate_without
from tests.signals.noisy import bad_spell, simulate


def total(without):
    return sum((Counter(simulate_without(seed, without)) for seed in range(4)), Counter())


def test_half_the_waste_of_a_task_for_every_remark_and_nothing_seen_twice_is_dropped():
    ours, naive = total(None), total("anything")
    assert 0 < ours["wasted"] <= naive["wasted"] / 2
    assert ours["seen twice"] > 20 and ours["dropped"] == 0
    assert ours["fixed"] > naive["fixed"]


def test_a_long_run_drops_nothing_though_its_signals_fade():
    figures = simulate(0, iterations=300)
    forgetful = simulate_without(0, "recognising faded signals", 300)
    assert figures["dropped"] == 0 < forgetful["dropped"]


def test_the_throttle_saves_a_budget_in_a_bad_spell_and_costs_a_good_night_nothing():
    assert bad_spell(0, throttled=True)["landed"] > 1.2 * bad_spell(0, throttled=False)["landed"]
    assert bad_spell(0, throttled=True, odds=0.9) == bad_spell(0, throttled=False, odds=0.9)
