"""Workers with logins of their own, through the real Claude CLI against a scripted model."""

import pytest

from colony.journal.events import TurnEnded
from tests.cluster.support import Dask
from tests.loop.test_first_night import COSTLY
from tests.support.clis import cli_environment
from tests.support.model import Model, say, shell


@pytest.mark.real_cli
def test_each_workers_own_login_decides_what_counts_against_the_default_cap(colony, tmp_path):
    colony.tasks("one", "two")
    steps = [shell("date > $COLONY_TASK.txt"), say("More later.", tokens=COSTLY)]
    with Model(lambda request: request.play(steps)) as model, Dask(tmp_path / "dask") as dask:
        dask.start_scheduler()
        homes = {tmp_path / "subscriber": True, tmp_path / "payer": False}
        envs = [cli_environment(home, model.url, subscription=s) for home, s in homes.items()]
        dask.joined(*[dask.start_worker(env=env) for env in envs])
        output = colony.build("--cluster", dask.address, "--agent", "claude", "--workers=2", code=3)

    assert "subscription" in output and "the key in ANTHROPIC_API_KEY" in output
    turns = colony.events(TurnEnded)
    assert all(turn.usage.cost > 50 and turn.usage.billed != turn.usage.estimated for turn in turns)
    billed = [turn.usage.billed for turn in turns]
    assert billed.count(True) == 1 and False in billed
    assert "The default cap on billed turns, $50, was reached." in output
