"""`colony plan` as a real process."""

import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from colony.cli.plan_batch import command_lines
from colony.operations.inbox import serve
from colony.operations.requests import respond
from tests.plan.support import begin, task
from tests.support.repos import git


def plan(folder, command, stdin="", code=0, **env):
    done = subprocess.run(
        [sys.executable, "-m", "colony", "plan", *shlex.split(command)],
        cwd=folder,
        input=stdin.encode(),
        capture_output=True,
        env=os.environ | env,
    )
    assert done.returncode == code, done.stderr.decode()
    return (done.stdout + done.stderr).decode()


def test_a_plan_needs_no_git(tmp_path):
    assert "colony plan init" in plan(tmp_path, "comment T-001 x", code=1)
    assert not list(tmp_path.iterdir())
    plan(tmp_path, "init")
    assert "already a plan" in plan(tmp_path, "init", code=1)
    plan(tmp_path, "create --title '-v is \x1b[2Jignored [red]' --subtask a --subtask b")
    plan(tmp_path, "vote T-001 -1 '--not needed'")
    plan(tmp_path, "comment t-1 '- a list'")
    (row,) = json.loads(plan(tmp_path, "summary --json"))["tasks"]
    assert (row["id"], row["status"], row["netVotes"]) == ("T-001", "open", -1)
    shown = json.loads(plan(tmp_path, "show t1 --json"))
    assert shown["votes"][0]["reason"] == "--not needed"
    assert shown["comments"] == [{"iteration": 0, "role": "person", "message": "- a list"}]
    assert "T-001  shelved  -1     0/2       -v is ignored [red]" in plan(tmp_path, "summary")


def test_only_the_plan_shows_in_git_and_it_is_found_from_a_subfolder(repo):
    plan(repo, "init")
    (repo / "src").mkdir()
    plan(repo / "src", "create --title One")
    assert git(repo, "status", "--porcelain", "-uall") == ""


def test_a_batch_uses_the_command_lines_grammar(store, tmp_path):
    script = """\ufeff# A comment, and it's ignored
colony plan create --title Parser --as parser --subtask Lex --desc "Two
lines, \\"quoted\\""

create --title=issue#12 --after parser --after t1 \\
    --path 'src/*.py'  # trailing
subtask update parser 0 "-x"
subtask done parser 0
vote parser -1 "Not now"
show T-005
stats --json
health
"""
    output = plan(tmp_path, "batch", script.replace("\n", "\r\n"))
    parser, second = store.read().tasks[3:]
    assert parser.description == 'Two\nlines, "quoted"'
    assert (parser.subtasks[0].description, parser.subtasks[0].done) == ("-x", True)
    assert (second.title, second.paths) == ("issue#12", ["src/*.py"])
    assert second.depends_on == ["T-004", "T-001"]
    assert "Needs T-004, which is shelved" in output and '"totalTasks": 5' in output


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ("claim T-009", "no task T-009"),
        ("vote T-001 2 why", "'+1', '-1'"),
        ("comment T-001 'open", "never closed"),
        ("init", "not a command"),
        ("create --title x --as T-002", "looks like an id"),
    ],
)
def test_a_batch_names_its_failing_line_and_changes_nothing(store, tmp_path, bad, words):
    before = store.path.read_bytes()
    output = plan(tmp_path, "batch", f"comment T-001 'a\nb'\n\n{bad}\n", code=1)
    assert "Line 4: " in output and words in output
    assert store.path.read_bytes() == before


@pytest.mark.parametrize("words", [["a b", "", "it's"], ['"', "\\", "$HOME `x`", "#"], ["\n"]])
def test_a_batch_reads_what_a_shell_would(words):
    assert list(command_lines(shlex.join(words))) == [(1, words)]


def test_the_environment_names_an_agent_as_with_the_shell_tool(tmp_path):
    agent = {"COLONY_ROLE": "implementer", "COLONY_ITERATION": "4"}
    plan(tmp_path, "init")
    script = "create --title A\nclaim T-001\nupdate T-001 --status done\nvote T-001 +1 Yes"
    plan(tmp_path, "batch", script, **agent)
    shown = json.loads(plan(tmp_path, "show T-001 --json"))
    assert (shown["status"], shown["votes"][0]["iteration"]) == ("done", 4)
    assert "COLONY_ITERATION" in plan(tmp_path, "stats", code=1, COLONY_ITERATION="four")


def test_an_iteration_reads_and_writes_through_its_inbox_alone(store, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("remote")
    agent = begin(store, 3, task="T-002")

    def call(*arguments, **options):
        env = {"COLONY_INBOX": str(elsewhere), "COLONY_ROLE": "person"}
        with ThreadPoolExecutor() as pool:
            result = pool.submit(plan, elsewhere, *arguments, **options, **env)
            while not result.done():
                serve(elsewhere, lambda _, request: respond(store, request, agent))
                time.sleep(0.01)
        return result.result()

    call("batch", "vote T-001 -1 'Née'\nupdate T-002 --status done")
    assert store.read().turns[0].claims_done
    (vote,) = task(store, "T-001").votes
    assert (vote.iteration, vote.role, vote.reason) == (3, "implementer", "Née")
    assert "T-001 One (-1)" in call("summary")
    assert "have not claimed T-001" in call("update T-001 --status done", code=1)
    assert not list(elsewhere.iterdir())


def test_a_call_imports_neither_rich_nor_git(store, tmp_path):
    imports = plan(tmp_path, "summary", PYTHONPROFILEIMPORTTIME="1")
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "colony.plan.store" in modules and not modules & {"rich", "git"}
