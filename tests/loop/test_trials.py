"""What `colony doctor` makes of everyday commands that fail in a sandbox."""

import shutil
from dataclasses import replace

import pytest

from colony.jobs.pool import empty_sandbox
from colony.paths import ProjectPaths
from colony.preflight.trials import run_trials
from colony.project.open import job_context
from colony.sandbox.shell import run_shell
from colony.settings import Settings

EVERYDAY = ["a here-document", "mktemp", "a Unix socket"]


@pytest.fixture
def sandbox(repo):
    return empty_sandbox(job_context(ProjectPaths.find(repo), Settings(), sandboxed=True))


def confined(script, sandbox):
    return run_shell(script, sandbox, 60, lambda: False).output


def test_a_sandbox_that_confines_nothing_is_found_out_and_nothing_is_left(sandbox, home):
    passed, errors = run_trials(lambda s, box: confined(s, replace(box, enabled=False)), sandbox)

    assert passed == EVERYDAY
    assert [error.cause for error in errors] == [
        f"A command could write to {sandbox.git / 'objects'}",
        f"A command could read a file in {home}",
    ]
    assert not [*home.glob(".colony-doctor-*"), *sandbox.git.glob("objects/.colony-doctor-*")]


def test_each_command_that_fails_has_its_own_fix(sandbox, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("zsh") or pytest.skip("zsh is not installed"))
    broken = "export TMPDIR=/nowhere TMPPREFIX=/nowhere/zsh\n"
    passed, errors = run_trials(lambda script, box: confined(broken + script, box), sandbox)

    assert passed == ["a refused write", "a refused read"]
    for error, word in zip(errors, ["TMPPREFIX", "sandbox.writable", "TMPDIR=/tmp"], strict=True):
        assert word in error.fix
    assert "/nowhere" in errors[1].cause


def test_silence_is_no_pass(sandbox):
    passed, (error,) = run_trials(lambda script, box: "bwrap: No permissions", sandbox)
    assert not passed and error.cause == "No command runs: bwrap: No permissions"
