"""A short version of benchmarks/chaos.py."""

import random

import pytest

from tests.support.chaos import run_with_kills


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.slow
def test_a_run_survives_kills_at_random_instants(tmp_path, workers):
    chance = random.Random(workers)
    assert run_with_kills(tmp_path, chance, workers=workers, tasks=8, longest=2, most_kills=8)
