"""From one goal to the next, and what a person does with git in between."""

import json
import shutil
import subprocess
import time

import pytest

from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.journal.events import Noted
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.project.goal import Goal
from colony.project.open import NothingToRun, open_project
from colony.project.options import Options
from colony.project.run_goal import GoalFile, keeps_most, same_title
from colony.project.standing import standing
from colony.reports.diff import diff
from colony.reports.report import report
from colony.reports.status import status
from colony.settings import Settings
from tests.support.colonies import BRANCH, Colony
from tests.support.merges import WAYS, merge
from tests.support.repos import commit, git, write

NEXT = {"goal.md": "# Export to CSV\n\nWrite the ledger as a file.\n"}
ADDED = {"goal.md": "# A small goal\n\nAlso count the greetings.\n"}


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """The folder in which one complete run is kept for the tests to copy."""
    return tmp_path_factory.mktemp("night") / "project"


@pytest.fixture
def built(colony, night, monkeypatch):
    """A project whose goal is met, in two landings that are not merged."""
    if not night.exists():
        colony.tasks("one", "two")
        colony.run("patterns", "import", "-", stdin="- Each test is one shell script\n")
        colony.build()
        colony.run("clean")
        shutil.copytree(colony.path, night)
    shutil.rmtree(colony.path)
    shutil.copytree(night, colony.path)
    colony.configure()
    monkeypatch.chdir(colony.path)
    return colony


def opened(**options):
    """Opens the project as `colony build` does, and returns its plan and what it said."""
    with open_project(Options(**options)) as project:
        return project.store.read(), "\n".join(project.notes)


def refused(outcome="needs-person", **options):
    with pytest.raises(NothingToRun) as caught:
        opened(**options)
    assert caught.value.outcome == outcome
    return str(caught.value)


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("way", ["fast-forward", *WAYS])
def test_a_new_goal_after_any_merge_gets_a_new_plan(built, way, deleted):
    if way != "fast-forward":
        commit(built.path, {"team.txt": "theirs\n"})
    merge(built.path, BRANCH, way)
    commit(built.path, {"T-001.txt": "edited since\n"})
    if deleted:
        built.git("branch", "-D", BRANCH)
    assert "has all the work" in refused("complete")
    assert (status(built.paths).run.merged, status(built.paths).tasks["done"]) == (True, 2)

    (commit if deleted else write)(built.path, NEXT)
    plan, said = opened()
    assert (plan.tasks, plan.branch_name, plan.base_branch) == ([], "colony/export-to-csv", "main")
    assert "Archived" in said and "1 lesson" in said


def test_the_next_goal_is_built_from_head_with_what_the_last_run_learned(built):
    merge(built.path, BRANCH, "retitled squash")
    built.git("switch", "-qc", "exporter")
    write(built.path, NEXT)
    built.agent("on T-001 && echo new > export.txt")
    built.build("--branch", "feat/export")

    assert built.turns() == ["bootstrap", "T-001", "validator"]
    assert "Each test is one shell script" in built.prompt(1)
    assert built.git("rev-parse", "feat/export~") == built.git("rev-parse", "exporter")
    assert built.plan().base_branch == "exporter"


def test_the_proof_carries_over(built):
    def proof():
        with Journal(built.paths.state) as journal:
            (body,) = journal.query("SELECT body FROM states WHERE key = 'gate'")[0]
        return json.loads(body)["proven"]

    earlier = proof()
    assert opened(fresh=True)[0].branch_name == f"{BRANCH}-2"
    assert proof() == earlier and earlier["sensors"]


@pytest.mark.parametrize(("way", "name"), [("merge", BRANCH), ("squash", f"{BRANCH}-2")])
def test_an_addition_keeps_the_plan_and_leaves_squashed_commits_behind(built, way, name):
    merge(built.path, BRANCH, way)
    head, old = commit(built.path, ADDED), built.git("rev-parse", BRANCH)
    plan, _ = opened()

    assert (plan.branch_name, built.statuses()) == (name, ["done", "done"])
    assert built.git("rev-parse", name) == (old if way == "merge" else head)
    assert built.git("rev-parse", BRANCH) == old
    assert opened()[0] == plan


def test_squashed_work_stays_merged_whatever_becomes_of_it(built):
    built.git("switch", "-q", BRANCH)
    commit(built.path, {"T-001.txt": None}, "Not needed after all")
    built.git("switch", "-q", "main")
    merge(built.path, BRANCH, "retitled squash")
    commit(built.path, ADDED)
    opened()
    built.git("switch", "-q", f"{BRANCH}-2")
    commit(built.path, {"more.txt": "mine\n"})
    built.git("switch", "-q", "main")
    now = standing(built.paths, built.plan())
    assert (len(now.in_base), now.removed, now.rewritten, now.merged) == (2, set(), {}, False)

    merge(built.path, f"{BRANCH}-2", "retitled squash")
    assert (opened()[0].branch_name, built.statuses()) == (f"{BRANCH}-3", ["done", "done"])


@pytest.mark.parametrize("checked_out", [False, True])
def test_a_revert_after_a_squash_reaches_the_base_by_the_offered_command(built, checked_out):
    merge(built.path, BRANCH, "squash")
    built.git("switch", "-q", BRANCH if checked_out else "main")
    built.run("revert", "T-002", "--drop")
    told = report(built.paths)
    assert (told.now.state, told.run.branch) == ("unvalidated", BRANCH + "-2" * (not checked_out))

    subprocess.run(told.commands[2], shell=True, cwd=built.path, check=True, capture_output=True)
    assert [name for name in built.files("main") if name.startswith("T-")] == ["T-001.txt"]


@pytest.mark.slow
def test_a_merged_goal_is_not_called_met_until_its_last_landing_is_validated(built):
    built.run("revert", "T-002", "--drop")
    merge(built.path, BRANCH, "squash")
    validations = built.turns().count("validator")

    assert "The goal is met" not in built.build()
    assert built.turns().count("validator") == validations + 1
    assert "The goal is met" in refused("complete")


def test_a_new_goal_beside_unmerged_or_unfinished_work_is_asked_about(built):
    write(built.path, NEXT)
    before = built.paths.plan.read_bytes()
    said = refused(workers=2)
    assert f"git merge {BRANCH} && colony build --workers 2" in said
    assert "--fresh" in said and "--keep-plan" in said
    assert built.paths.plan.read_bytes() == before

    built.git("update-ref", "refs/remotes/origin/main", BRANCH)
    assert "git pull && colony build" in refused()
    merge(built.path, BRANCH, "fast-forward")
    built.tasks("'one for the new goal'")
    assert "1 task left (T-003)" in built.build(code=4)

    assert len(opened(keep_plan=True)[0].tasks) == 3
    assert len(opened()[0].tasks) == 3


def test_a_goal_can_be_stacked_on_the_unmerged_branch(built):
    built.git("switch", "-q", BRANCH)
    write(built.path, NEXT)
    plan, _ = opened()
    assert (plan.tasks, plan.base_branch) == ([], BRANCH)


def test_a_plan_that_kept_no_goal_is_judged_by_its_digest(built):
    def forget():
        with Journal(built.paths.state) as journal:
            journal.query("DELETE FROM states WHERE key LIKE 'goal%'")

    forget()
    assert opened()[0].tasks
    forget()
    write(built.path, NEXT)
    assert "not merged" in refused()
    write(built.path, ADDED)
    assert opened()[0].tasks


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("# Ledger\nKeep accounts.", "# Ledger\nSomething else entirely.", True),
        ("# Goal\nKeep the accounts.", "# Goal\nDraw some charts.", False),
        ("# Goal\nKeep the accounts.", "# Goal\nKeep the accounts. Draw charts.", True),
        ("Add CSV export", "Add JSON export", False),
        ("# Books\n" + "a b c d e f g h", "# Ledger\n" + "a b c d e f g h", True),
        ("# 账本\n记录每一笔收入和支出", "# 图表\n画出每月的趋势", False),
        ("记录每一笔收入和支出", "记录每一笔收入和支出并且汇总", True),
    ],
)
def test_an_edit_is_told_from_another_goal(old, new, same):
    assert (same_title(Goal(old), Goal(new)) or keeps_most(Goal(old), Goal(new))) == same


@pytest.mark.parametrize("how", ["reset", "revert", "delete"])
def test_a_task_whose_commit_is_taken_off_the_branch_is_not_done(built, how):
    if how == "delete":
        commit(built.path, {"team.txt": "theirs\n"})
        built.git("cherry-pick", f"{BRANCH}~")
        built.git("branch", "-D", BRANCH)
    else:
        built.git("switch", "-q", BRANCH)
        built.git(*(["reset", "--hard", "HEAD~"] if how == "reset" else ["revert", "HEAD"]))
        built.git("switch", "-q", "main")

    now = status(built.paths)
    assert (now.tasks["done"], now.tasks["open"], now.run.removed) == (1, 1, ["T-002"])
    assert [need.kind for need in now.needs.items] == ["removed"]
    if how == "revert":
        built.run("revert", "T-002", "--drop")
        assert built.statuses() == ["done", "dropped"]
        return
    assert "no longer has their work: T-002" in opened()[1]
    assert built.statuses() == ["done", "open"]


def test_a_rebase_by_hand_reopens_nothing(built):
    commit(built.path, {"team.txt": "theirs\n"})
    assert [need.kind for need in status(built.paths).needs.items] == ["behind"]
    built.git("rebase", "-q", "main", BRANCH)

    assert status(built.paths).needs.items == []
    shown = diff(built.paths, report(built.paths).landings.items[0].rewritten_as)
    assert (shown.title, shown.changes[0].state) == ("one", "landed")
    opened()
    assert built.statuses() == ["done", "done"]


def test_renamed_branches_are_followed_and_a_deleted_base_is_asked_about(built):
    built.git("branch", "-m", "main", "trunk")
    built.git("branch", "-m", BRANCH, "feat/small")
    plan, said = opened()
    assert (plan.base_branch, plan.branch_name) == ("trunk", "feat/small")
    assert "Archived" not in said

    built.git("switch", "-qc", "develop")
    built.git("branch", "-D", "trunk")
    assert "colony build --base develop" in refused()
    assert opened(base="develop")[0].base_branch == "develop"


def test_the_branch_can_be_named(built):
    tip = built.git("rev-parse", BRANCH)
    for name, cause in (
        ("main", "already a branch"),
        ("a..b", "not a valid"),
        ("main/x", "beside"),
    ):
        for fresh in (False, True):
            with pytest.raises(ColonyError, match=cause):
                opened(branch=name, fresh=fresh)
    assert opened(branch="ABC-12")[0].branch_name == "ABC-12"
    assert built.git("rev-parse", "ABC-12") == tip and not built.git("branch", "--list", BRANCH)

    built.configure('[branch]\nname = "me/{goal}"')
    assert opened(fresh=True)[0].branch_name == "me/a-small-goal"


def test_git_clean_and_stash_lose_neither_the_plan_nor_the_goal_nor_the_settings(built):
    def settings():
        with open_project(Options()) as project:
            return project.settings

    own = settings()
    built.git("rm", "-q", "--cached", "goal.md")
    built.git("commit", "-qm", "Keep the goal out of git")
    built.tasks("'added by hand'")
    built.git("stash", "-u")
    assert "goal.md is gone" in opened()[1] and settings() == own
    built.git("stash", "pop")

    built.git("clean", "-fdxq")
    assert status(built.paths).tasks["done"] == 2
    plan, said = opened()
    assert (plan.branch_name, plan.tasks[2].title) == (BRANCH, "added by hand")
    assert "restored it" in said and "no colony.toml here" in said and settings() == own

    commit(built.path, {"colony.toml": ""})
    assert settings() == Settings()
    commit(built.path, {"colony.toml": None})
    assert "colony.toml" not in opened()[1]


def test_a_run_that_waits_in_the_archive_outlives_git_clean(built):
    built.git("switch", "-qc", "other")
    assert "switching back restores it" in refused()
    built.git("clean", "-fdxq")
    built.git("switch", "-q", "main")
    assert status(built.paths).now.title == "The run is archived"
    assert "Restored" in opened()[1]
    assert built.turns() == ["T-001", "T-002", "validator"]


def test_a_run_keeps_its_goal_whatever_git_puts_in_the_file(built):
    built.git("switch", "-qc", "other")
    commit(built.path, {"goal.md": "# A small goal\n\nBut the other branch's.\n"})
    built.git("switch", "-q", "main")
    write(built.path, ADDED)
    plan, _ = opened()

    def after(*arguments):
        built.git(*arguments)
        time.sleep(0.31)
        return goal.read().text

    with Journal(built.paths.state) as journal:
        goal = GoalFile(built.paths, plan, Repo(built.path, built.path / ".git"), journal)
        own = ADDED["goal.md"].strip()
        assert after("stash") == after("switch", "-q", "other") == own
        built.git("switch", "-q", "main")
        assert after("stash", "pop") == own
        write(built.path, {"goal.md": f"{own}\nAnd more."})
        assert goal.read().text.endswith("And more.")
        assert sum(note.warning for note in journal.events(Noted, last=3)) == 2

    commit(built.path, {"goal.md": f"{own}\nAnd more."})
    built.git("switch", "-q", BRANCH)
    opened()
    with Journal(built.paths.state) as journal:
        goal = GoalFile(built.paths, plan, Repo(built.path, built.path / ".git"), journal)
        assert goal.read().text.endswith("And more.")


def test_a_worktree_with_the_same_goal_shares_the_plan(built, tmp_path, monkeypatch):
    for name, branch in (("reading", [BRANCH]), ("topic", ["-b", "topic"])):
        built.git("worktree", "add", "-q", str(tmp_path / name), *branch)
        monkeypatch.chdir(tmp_path / name)
        assert f"The plan is in {built.path}" in opened()[1]

    assert opened(fresh=True)[0].base_branch == "topic"
    assert PlanStore(ProjectPaths.find()).read().tasks == []
    assert built.statuses() == ["done", "done"]


@pytest.mark.slow
def test_two_worktrees_build_at_once(colony, tmp_path):
    colony.tasks("one")
    colony.agent("""
        on T-001 && echo "$COLONY_PORTS" >> "$SHARED/ports"
        on T-001 && first turn && { touch "$SHARED/begun"; await go; }
    """)
    first = colony.start()
    colony.reached("begun")
    second = Colony.__new__(Colony)
    vars(second).update(vars(colony), path=tmp_path / "second")
    git(colony.path, "worktree", "add", "-q", "-b", "exporter", str(second.path))
    write(second.path, NEXT)
    second.build()
    colony.release("go")

    assert first.wait(60) == 0
    assert json.loads(second.run("status", "--json"))["branch"] == "colony/export-to-csv"
    assert [task.title for task in colony.plan().tasks] == ["one"]
    assert colony.landed() == ["T-001"]
    assert len(set((colony.shared / "ports").read_text().split())) == 2
    assert "T-001.txt" in colony.files("colony/export-to-csv")
