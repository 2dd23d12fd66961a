"""The goal and the settings, as people really save and type them."""

from unicodedata import normalize

import pytest

from colony.errors import ColonyError
from colony.project.goal import LIMIT, read_goal
from colony.settings import load_settings

GOAL = "# Café menu\n\nList it.\n"


@pytest.mark.parametrize("text", ["\ufeff" + GOAL.replace("\n", "\r\n"), normalize("NFD", GOAL)])
def test_a_goal_saved_another_way_is_the_same_goal(tmp_path, text):
    (tmp_path / "clean").write_bytes(GOAL.encode())
    (tmp_path / "other").write_bytes(text.encode())
    clean, other = read_goal(tmp_path / "clean"), read_goal(tmp_path / "other")

    assert (other.digest, other.slug) == (clean.digest, "cafe-menu")


def test_a_goal_past_the_limit_is_refused(tmp_path):
    (tmp_path / "goal.md").write_text("x" * (LIMIT + 1))
    with pytest.raises(ColonyError, match=r"limit is 0\.5 MB"):
        read_goal(tmp_path / "goal.md")


def test_a_command_copied_from_a_web_page_is_refused_with_the_cause(tmp_path):
    (tmp_path / "colony.toml").write_bytes('[sensors.a]\ncommand = "make\xa0test"'.encode())
    with pytest.raises(ColonyError, match=r"sensors\.a\.command: it has a no-break space"):
        load_settings(tmp_path / "colony.toml")


def test_a_file_to_copy_from_outside_the_project_is_refused(colony):
    colony.configure(f'[workspace]\ncopy = ["{colony.shared}/agent.sh"]')
    assert "Cannot copy" in colony.build(code=1)
