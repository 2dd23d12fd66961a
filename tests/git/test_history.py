"""Finding a branch's work in a history that has merged, squashed, rebased or dropped it."""

import pytest

from colony.git import history
from colony.git.repo import Repo
from tests.support.merges import WAYS, merge
from tests.support.repos import commit, git, make_repo

LINES = "".join(f"line {n}\n" for n in range(30))


class Team:
    """A branch of three landings, the last on the first one's lines, and a main that has moved."""

    def __init__(self, path):
        self.path = make_repo(path, {"shared": LINES})
        self.repo = Repo(path, path / ".git")
        git(path, "switch", "-qc", "work")
        self.landed = []
        self.land({"one": "1\n", "shared": LINES.replace("line 2\n", "ours\n")})
        self.land({"two": "2\n"})
        self.land({"one": "1 again\n"})
        git(path, "switch", "-q", "main")
        commit(path, {"shared": LINES.replace("line 25\n", "theirs\n")})

    def land(self, files):
        number = len(self.landed) + 1
        message = f"Do part {number}\n\nColony-Iteration: {number}"
        self.landed.append(commit(self.path, files, message))

    def head(self, name):
        return git(self.path, "rev-parse", name)

    def shared(self):
        return history.shared_point(self.repo, self.head("work"), self.head("main"))

    def gone(self, head):
        found = history.find_commits(self.repo, self.landed, self.head(head))
        return [self.landed.index(landed) + 1 for landed, now in found.items() if now is None]


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path / "team")


@pytest.mark.parametrize("way", WAYS)
def test_a_merge_of_any_kind_is_found_though_its_lines_are_edited_since(team, way):
    assert team.shared() == team.head("main~")
    assert team.gone("main") == [1, 2, 3]

    merge(team.path, "work", way)
    commit(team.path, {"one": "rewritten\n", "two": None})
    assert team.shared() == team.landed[2]
    assert team.gone("main") == []

    git(team.path, "switch", "-q", "work")
    team.land({"four": "4\n"})
    assert team.shared() == team.landed[2]
    assert team.gone("main") == [4]


@pytest.mark.parametrize("way", [*WAYS, "squash with more"])
def test_what_takes_back_merged_work_is_not_merged(team, way):
    merge(team.path, "work", "retitled squash" if way == "squash with more" else way)
    if way == "squash with more":
        commit(team.path, {"NEWS": "All of it\n"})
        git(team.path, "reset", "-q", "--soft", "HEAD~2")
        git(team.path, "commit", "-qm", "All of it")
    git(team.path, "switch", "-q", "work")
    for files in ({"two": None}, {"shared": LINES}, {"four": "4\n"}, {"four": None}):
        team.land(files)
        assert team.shared() == team.landed[2], files


def test_a_squash_that_has_a_revert_is_merged(team):
    git(team.path, "switch", "-q", "work")
    team.land({"two": None})
    git(team.path, "switch", "-q", "main")
    merge(team.path, "work", "retitled squash")
    commit(team.path, {"two": "2\n"})
    assert team.shared() == team.landed[3]


def test_a_persons_commit_on_top_and_another_plans_numbers_are_not_taken_for_merged(team):
    for number in (1, 2, 3):
        commit(team.path, {"other": str(number)}, f"Do part {number}\n\nColony-Iteration: {number}")
    assert team.shared() == team.head("work~3")

    git(team.path, "cherry-pick", *team.landed)
    git(team.path, "switch", "-q", "work")
    commit(team.path, {"mine": "mine\n"})
    assert team.shared() == team.landed[2]


def test_commits_that_a_person_drops_are_told_from_those_that_they_rewrite(team):
    git(team.path, "switch", "-qc", "rebased")
    git(team.path, "cherry-pick", team.landed[0], team.landed[2])
    assert team.gone("rebased") == [2]
    found = history.find_commits(team.repo, team.landed, team.head("rebased"))
    assert found[team.landed[2]] == team.head("rebased")

    git(team.path, "reset", "-q", "--soft", "main")
    git(team.path, "commit", "-qm", "In my own words")
    assert team.gone("rebased") == [2]
    assert team.gone("work~2") == [2, 3]
    assert history.find_commits(team.repo, ["f" * 40], team.head("main")) == {}


def test_a_revert_by_hand_counts_until_it_is_reverted(team):
    git(team.path, "switch", "-q", "work")
    git(team.path, "revert", "--no-edit", team.landed[1])
    since = [team.head("main")]
    assert history.reverted_by_hand(team.repo, team.head("work"), since) == {team.landed[1]}

    git(team.path, "revert", "--no-edit", "HEAD")
    assert team.landed[1] not in history.reverted_by_hand(team.repo, team.head("work"), since)


def test_a_renamed_branch_is_followed_through_every_name(team):
    git(team.path, "branch", "-m", "main", "trunk")
    git(team.path, "branch", "-m", "trunk", "dev/trunk")
    assert history.renamed_to(team.repo, "main") == "dev/trunk"
    assert history.renamed_to(team.repo, "never") is None
