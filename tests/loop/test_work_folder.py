"""Where worktrees go on macOS, whose branch is forced here, and in a folder with a space."""

import sys

import platformdirs
import pytest
from platformdirs.macos import MacOS

from colony.journal.events import TurnEnded
from colony.paths import PLAN, ProjectPaths
from tests.released import stored

AS_MACOS = """
import sys, types, platformdirs, platformdirs.macos, colony.paths
platformdirs.PlatformDirs = platformdirs.macos.MacOS
colony.paths.sys = types.SimpleNamespace(platform="darwin")
from colony.cli.main import main
main()
"""


@pytest.fixture
def macos(monkeypatch):
    monkeypatch.setattr(platformdirs, "PlatformDirs", MacOS)
    monkeypatch.setattr("colony.paths.sys", type("sys", (), {"platform": "darwin"}))
    monkeypatch.setattr("tests.support.colonies.COLONY", [sys.executable, "-c", AS_MACOS])
    monkeypatch.setattr("tests.support.colonies.Colony.forked", False)


def paths_of(checkout):
    return ProjectPaths(checkout, checkout / ".git", checkout / PLAN)


def test_on_macos_it_is_short_and_has_no_space(macos, home, tmp_path, monkeypatch):
    paths = paths_of(tmp_path / "My rather long name for a project")
    assert paths.work.parent == home / ".colony"
    assert paths.work.name[:-10] == "My-rather-long-n-"
    assert paths.work_advice() is None

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "my state"))
    assert paths.work.parent == tmp_path / "my state/colony"
    assert "Set XDG_STATE_HOME" in paths.work_advice()


def test_a_space_in_the_projects_name_stays_out_of_it(home, tmp_path):
    work = paths_of(tmp_path / "My project").work
    assert (work.parent, work.name[:-10]) == (home / ".local/state/colony", "My-project-")


def test_a_run_that_the_release_left_on_macos_goes_on_and_then_moves(macos, colony, home):
    colony.forked = False  # A forked command would not take itself for one on macOS.
    stored.restore(colony)
    old = stored.work_folder(colony)
    assert "Application Support" in str(old) and (old / "0/tree/draft.txt").exists()
    (old / "unsaved").mkdir()
    (old / "unsaved/note.txt").write_text("mine")

    assert "After `colony clean`" in colony.build("0", code=3)
    assert "draft.txt" in colony.files(colony.events(TurnEnded)[-2].commit)
    colony.run("clean")

    assert "has a space" not in colony.build("1", code=3)
    assert colony.paths.work.parent == home / ".colony"
    assert (colony.paths.work / "0/tree/greeting.txt").exists()
    assert [file.name for file in old.rglob("*.txt")] == ["note.txt"]
